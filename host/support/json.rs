//! JSON text that passes through the host without becoming a tree, which costs ten times its size.

use jsonschema::json::JsonText;
use serde_json::value::RawValue;

/// Checks a plugin's JSON as strictly as a client will read it, and puts it on one line.
pub fn checked(mut text: String) -> Result<Box<RawValue>, serde_json::Error> {
    JsonText::parse(text.as_bytes())?;
    // In valid JSON a line break can only be white space.
    if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
        text = text.replace(['\n', '\r'], " ");
    }
    RawValue::from_string(text)
}

pub fn is_object(json: &RawValue) -> bool {
    json.get().starts_with('{')
}

/// The length of the object that `json` starts with. Only quotes and braces are looked at, so this
/// is many times quicker than a parser, and says nothing of whether the object is valid.
pub fn object_length(json: &[u8]) -> Option<usize> {
    let (mut depth, mut is_quoted) = (0, false);
    let inside = json.strip_prefix(b"{")?;
    for at in memchr::memchr3_iter(b'"', b'{', b'}', inside) {
        let backslashes = || inside[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        match inside[at] {
            b'"' => is_quoted ^= backslashes() % 2 == 0,
            _ if is_quoted => {}
            b'{' => depth += 1,
            _ if depth == 0 => return Some(at + "{}".len()),
            _ => depth -= 1,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn any_object(random: &mut fastrand::Rng, depth: usize) -> Value {
        let text = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(..6))
                .filter_map(|_| random.choice(['"', '\\', '{', '}', 'é']))
                .collect()
        };
        let members = (0..random.usize(..depth)).map(|_| match random.bool() {
            true => (text(random), text(random).into()),
            false => (text(random), json!([any_object(random, depth - 1)])),
        });
        Value::from_iter(members)
    }

    #[test]
    fn an_object_ends_where_a_parser_says_and_a_part_of_one_does_not_end() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let object = any_object(&mut random, 5).to_string();
            assert_eq!(object_length(format!("{object},\"}}").as_bytes()), Some(object.len()));
            assert_eq!(object_length(&object.as_bytes()[..random.usize(..object.len())]), None);
        }
    }
}
