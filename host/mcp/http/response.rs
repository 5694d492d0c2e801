//! Bodies in both directions: a bounded one in, and JSON or a stream of events out.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, StatusCode};
use http_body::{Body, Frame};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, BodyStream, Full, LengthLimitError, Limited, StreamBody};
use hyper::body::Incoming;
use serde_json::json;
use tokio::time::{Instant, Interval};

use crate::mcp::MOST_MESSAGE_BYTES;
use crate::mcp::outlet::Inlet;
use crate::support::text::size;

const BODY_TIME: Duration = Duration::from_secs(60);
/// Keeps proxies from closing a quiet stream, and shows when its client has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub type Response = http::Response<BoxBody<Bytes, Infallible>>;

/// An HTTP error, with a JSON-RPC error as its body.
pub struct Refusal(Box<Response>);

impl Refusal {
    pub fn new(status: StatusCode, why: impl AsRef<str>) -> Self {
        let error = json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32600, "message": why.as_ref() } });
        Self(Box::new(json(status, error.to_string().into())))
    }

    pub fn with(mut self, name: HeaderName, value: &str) -> Self {
        self.0.headers_mut().extend(HeaderValue::from_str(value).map(|value| (name, value)));
        self
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        *refusal.0
    }
}

pub fn typed(
    status: StatusCode,
    media_type: &'static str,
    body: BoxBody<Bytes, Infallible>,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub fn plain(status: StatusCode, text: &'static str) -> Response {
    typed(status, "text/plain; charset=utf-8", Full::from(text).boxed())
}

pub fn json(status: StatusCode, body: Vec<u8>) -> Response {
    typed(status, "application/json", Full::from(body).boxed())
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub async fn read_json(head: &http::request::Parts, body: Incoming) -> Result<Bytes, Refusal> {
    let media_type =
        head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type
        .is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("application/json"))
    {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send the header Content-Type: application/json",
        ));
    }
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The message is over the limit of {}", size(MOST_MESSAGE_BYTES as u64)),
        )
    };
    if body.size_hint().lower() > MOST_MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIME, Limited::new(body, MOST_MESSAGE_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "The body broke off")),
        Err(_) => {
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body took too long to arrive"))
        }
    }
}

/// The answer to a POST: plain JSON where the response is all there is, and else a stream up to it.
pub async fn answer(mut inlet: Inlet) -> Response {
    match inlet.next().await {
        None => empty(StatusCode::ACCEPTED),
        Some(first) if first.is_response => {
            // Only a message that could not be read at all is answered without an id.
            let is_unreadable = first.bytes.starts_with(br#"{"jsonrpc":"2.0","id":null"#);
            json(if is_unreadable { StatusCode::BAD_REQUEST } else { StatusCode::OK }, first.bytes)
        }
        Some(first) => events(event("message", &first.bytes), inlet, true),
    }
}

pub fn event(name: &str, data: &[u8]) -> Bytes {
    [b"event: ", name.as_bytes(), b"\ndata: ", data, b"\n\n"].concat().into()
}

/// When the client goes, this is dropped, and with it `inlet`; that cancels what was feeding it.
pub fn events(first: Bytes, inlet: Inlet, ends_with_response: bool) -> Response {
    let keep_alive = tokio::time::interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE);
    let body = Events { first: Some(first), inlet: Some(inlet), ends_with_response, keep_alive };
    let mut response = typed(StatusCode::OK, "text/event-stream", body.boxed());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// A stream can last for days, so it is cut off before the first frame that is no longer `allowed`.
pub fn stream_while(
    response: Response,
    allowed: impl Fn() -> bool + Send + Sync + 'static,
) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    response.map(|body| {
        let frames = BodyStream::new(body);
        StreamBody::new(futures::StreamExt::take_while(frames, move |_| {
            std::future::ready(allowed())
        }))
        .boxed()
    })
}

pub const COMMENT: Bytes = Bytes::from_static(b":\n\n");

struct Events {
    first: Option<Bytes>,
    inlet: Option<Inlet>,
    ends_with_response: bool,
    keep_alive: Interval,
}

impl Body for Events {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let this = self.get_mut();
        let bytes = match (this.first.take(), &mut this.inlet) {
            (Some(first), _) => Some(first),
            (_, None) => None,
            (_, Some(inlet)) => match inlet.poll_next(cx) {
                Poll::Ready(message) => message.map(|message| {
                    this.inlet.take_if(|_| message.is_response && this.ends_with_response);
                    event("message", &message.bytes)
                }),
                Poll::Pending => {
                    ready!(this.keep_alive.poll_tick(cx));
                    Some(COMMENT)
                }
            },
        };
        Poll::Ready(bytes.map(|bytes| Ok(Frame::data(bytes))))
    }
}
