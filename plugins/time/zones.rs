//! Finding a time zone by its name.

use jiff::tz::{TimeZone, db};
use toolcell_sdk::Result;

/// The zone of this name; with no name, the one that the operator has put in `TZ`, or UTC.
pub fn find(name: Option<&str>) -> Result<TimeZone> {
    let configured = || std::env::var("TZ").unwrap_or_else(|_| "UTC".into());
    let name = name.map(str::trim).filter(|name| !name.is_empty());
    let name = name.map_or_else(configured, String::from);
    TimeZone::get(&name).map_err(|_| match zone_of_city(&name) {
        Some(zone) => format!("Unknown time zone {name:?}: did you mean {zone}?").into(),
        None => {
            format!("Unknown time zone {name:?}: use an IANA name, such as Europe/Paris").into()
        }
    })
}

pub fn name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("UTC")
}

/// Models often give a city alone, or under the wrong continent.
fn zone_of_city(name: &str) -> Option<String> {
    let city =
        |name: &str| name.rsplit('/').next().map(|city| city.replace(' ', "_").to_lowercase());
    let wanted = city(name);
    let zone = db().available().find(|zone| city(zone.as_str()) == wanted)?;
    Some(zone.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case() {
        assert_eq!(name(&find(Some(" asia/tokyo ")).unwrap()), "Asia/Tokyo");
    }

    #[test]
    fn an_unknown_name_gets_a_hint() {
        let hint = |name| find(Some(name)).unwrap_err().message().to_owned();
        assert!(hint("new york").contains("did you mean America/New_York?"));
        assert!(hint("Mars/Olympus").contains("IANA"));
    }
}
