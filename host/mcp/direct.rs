//! The short way for a plain `tools/call`.
//!
//! rmcp buffers a message five times over before a handler sees it, which costs more than a sandboxed
//! call does. This decodes the request in one pass and enters the same call path. Whatever is unusual
//! or wrong is left to rmcp, so no rule of the protocol is written twice. A test holds both ways equal.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use rmcp::ErrorData;
use rmcp::model::{LoggingLevel, ProgressToken, ProtocolVersion, RequestId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::outlet::{Message, Outlet};
use super::render::CallResult;
use super::session::{Session, Terms, notification};
use crate::catalog::Served;
use crate::plugin::{Request, no_questions};
use crate::support::json::{is_object, object_length};

/// In a longer message the arguments are passed over, and first parsed by the check against their
/// schema. Malformed ones then fail as arguments, under the request's id.
const MOST_PARSED_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    arguments: Option<&'a RawValue>,
    #[serde(default, borrow, rename = "_meta")]
    meta: Meta<'a>,
}

#[derive(Default, Deserialize)]
struct Meta<'a> {
    #[serde(rename = "progressToken")]
    progress: Option<ProgressToken>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<&'a str>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    log_level: Option<LoggingLevel>,
}

pub struct DirectCall {
    pub id: RequestId,
    pub served: Served,
    arguments: String,
    terms: Terms,
}

impl DirectCall {
    pub fn decode(message: &[u8], session: &Session) -> Option<Self> {
        let long = (message.len() > MOST_PARSED_BYTES).then(|| Self::decode_long(message, session));
        long.flatten().or_else(|| Some(Self::decode_whole(message, session)?.0))
    }

    /// Guesses where the arguments are, and decodes the rest with `{}` in their place. The guess
    /// was right if that is where the parser finds them.
    fn decode_long(message: &[u8], session: &Session) -> Option<Self> {
        let key = memchr::memmem::find(message, br#""arguments""#)?;
        let start = key + memchr::memchr(b'{', &message[key..])?;
        let end = start + object_length(&message[start..])?;
        let rest = [&message[..start], b"{}", &message[end..]].concat();
        let (call, arguments) = Self::decode_whole(&rest, session)?;
        if !std::ptr::eq(arguments.as_ptr(), &rest[start]) {
            return None;
        }
        Some(Self { arguments: str::from_utf8(&message[start..end]).ok()?.to_owned(), ..call })
    }

    /// Also returns the arguments as they lie in `message`.
    fn decode_whole<'a>(message: &'a [u8], session: &Session) -> Option<(Self, &'a str)> {
        let Envelope { jsonrpc: "2.0", id, method: "tools/call", params } =
            serde_json::from_slice(message).ok()?
        else {
            return None;
        };
        let Params { name, arguments, meta } = params;
        let modern = ProtocolVersion::V_2026_07_28;
        let version = match meta.version {
            None => session.version.get()?.clone(),
            Some(version)
                if version == modern.as_str() && meta.capabilities.is_some_and(is_object) =>
            {
                modern
            }
            Some(_) => return None,
        };
        let snapshot = session.server.catalog.snapshot();
        let served = snapshot.tools.get(&name, &session.caller)?;
        let is_plain = !session.server.searches
            && served.plugin.settings.grants.ask.is_empty()
            && arguments.is_none_or(is_object);
        let arguments = arguments.map_or("{}", RawValue::get);
        is_plain.then(|| {
            let terms = session.terms(version, meta.progress, meta.log_level);
            (Self { id, served: served.clone(), arguments: arguments.to_owned(), terms }, arguments)
        })
    }

    pub async fn answer(self, session: Arc<Session>, outlet: Outlet) {
        #[derive(Serialize)]
        struct Response<'a> {
            jsonrpc: &'static str,
            id: &'a RequestId,
            result: &'a CallResult,
        }
        let Self { id, served, arguments, terms } = self;
        let notifications = outlet.clone();
        let listener = terms.listener(move |method, params| {
            notifications.notify(&notification(method, Some(params)))
        });
        let request = Request::CallTool { name: served.definition().declared.clone(), arguments };
        let invoked = session.server.catalog.invoke(
            &served,
            &session.caller,
            request,
            no_questions(),
            listener,
        );
        let Ok(outcome) = AssertUnwindSafe(invoked).catch_unwind().await else {
            return outlet.fail(
                Some(&id),
                &ErrorData::internal_error("toolcell failed; please report this", None),
            );
        };
        let result = CallResult::new(outcome, terms.version);
        let mut bytes = Vec::with_capacity(result.length());
        serde_json::to_writer(&mut bytes, &Response { jsonrpc: "2.0", id: &id, result: &result })
            .expect("a result is JSON");
        outlet.push(Message { bytes, is_response: true });
    }
}
