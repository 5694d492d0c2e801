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
