//! Mends a request that some clients send and rmcp refuses.

use serde::Deserialize;
use serde_json::value::RawValue;

/// The message with `{}` for its `"arguments": null`, if it has that.
pub fn null_arguments(message: &[u8]) -> Option<Vec<u8>> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let arguments = serde_json::from_slice::<Outline>(message).ok()?.params.arguments.get();
    let at = arguments.as_ptr().addr() - message.as_ptr().addr();
    (arguments == "null")
        .then(|| [&message[..at], b"{}", &message[at + arguments.len()..]].concat())
}
