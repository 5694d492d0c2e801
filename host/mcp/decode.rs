//! Reads a message into rmcp's types, and says what is wrong with one that cannot be read. rmcp's own
//! transport would drop it without a word.

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::mend;

pub enum Decoded {
    Message(Box<ClientJsonRpcMessage>),
    /// What to answer, under the request's id where that can be read.
    Refused(Option<RequestId>, ErrorData),
    /// A notification gets no answer, not even an error.
    MalformedNotification,
}

pub fn parse_error(error: &serde_json::Error) -> ErrorData {
    ErrorData::parse_error(format!("Parse error: {error}"), None)
}

pub fn decode(message: &[u8]) -> Decoded {
    #[derive(Default, Deserialize)]
    struct Outline {
        id: Option<Value>,
        method: Option<Value>,
    }
    let notification =
        match serde_json::from_slice(mend::null_arguments(message).as_deref().unwrap_or(message)) {
            // A request with an id that rmcp cannot read passes for one.
            Ok(notification @ JsonRpcMessage::Notification(_)) => Some(notification),
            Ok(message) => return Decoded::Message(Box::new(message)),
            Err(_) => None,
        };
    let Outline { id, method } = match serde_json::from_slice::<&RawValue>(message) {
        Ok(json) => serde_json::from_str(json.get()).unwrap_or_default(),
        Err(error) => return Decoded::Refused(None, parse_error(&error)),
    };
    match (id, notification) {
        (None, Some(notification)) => Decoded::Message(Box::new(notification)),
        (None, None)
            if method
                .as_ref()
                .and_then(Value::as_str)
                .is_some_and(|method| method.starts_with("notifications/")) =>
        {
            Decoded::MalformedNotification
        }
        (id, _) => {
            let why = r#"Invalid request: it needs "jsonrpc": "2.0", a string or integer id, a method, and an object as params"#;
            Decoded::Refused(
                id.and_then(|id| serde_json::from_value(id).ok()),
                ErrorData::invalid_request(why, None),
            )
        }
    }
}
