//! Matching a URI against a template.

use percent_encoding::percent_decode_str;

use crate::Filled;

/// A piece of a URI template.
pub enum Part {
    Literal(&'static str),
    Variable { name: &'static str, spans_slashes: bool },
}

/// The decoded value of each variable, if the URI fits. Earlier variables take as much as they can.
pub(crate) fn fit(parts: &[Part], uri: &str) -> Option<Filled> {
    match parts {
        [] => uri.is_empty().then(Filled::default),
        [Part::Literal(text), later @ ..] => fit(later, uri.strip_prefix(text)?),
        [Part::Variable { name, spans_slashes }, later @ ..] => {
            let delimiter = uri.bytes().position(|byte| !spans_slashes && b"/?#".contains(&byte));
            (1..=delimiter.unwrap_or(uri.len())).rev().find_map(|length| {
                let (value, rest) = uri.split_at_checked(length)?;
                let mut filled = fit(later, rest)?;
                let value = percent_decode_str(value).decode_utf8().ok()?;
                filled.0.push(((*name).into(), value.into()));
                Some(filled)
            })
        }
    }
}
