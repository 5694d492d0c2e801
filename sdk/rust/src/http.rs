//! Blocking HTTP requests to the hosts that the operator has granted.
//!
//! A plugin that never sends a request does not import `wasi:http`. Redirects are not followed.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
};
use wasip2::io::streams::{InputStream, StreamError};

use crate::bindings::IN_CELL;

/// Sends a `GET` request.
pub fn get(url: &str) -> Result<Response, Error> {
    Request::new("GET", url).send()
}

/// Why there is no response. A status such as 404 is a response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A request that has yet to be sent.
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

impl Request {
    /// A request for an `http://` or `https://` URL, which must already be percent-encoded.
    pub fn new(method: &str, url: &str) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
        }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &impl Serialize) -> serde_json::Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(body)?))
    }

    /// Sends the request and reads the whole response.
    pub fn send(self) -> Result<Response, Error> {
        self.exchange()
            .map_err(|cause| Error(format!("{} {} failed: {cause}", self.method, self.url)))
    }

    fn exchange(&self) -> Result<Response, String> {
        let (scheme, authority, path) =
            split_url(&self.url).ok_or("the URL must start with http:// or https:// and a host")?;
        if !IN_CELL {
            return Err("requests can be sent only from inside toolcell".into());
        }
        let request = OutgoingRequest::new(self.fields()?);
        request
            .set_method(&Method::Other(self.method.clone()))
            .or(Err("the method is not valid"))?;
        request.set_scheme(Some(&scheme)).or(Err("the scheme is not valid"))?;
        request.set_authority(Some(authority)).or(Err("the host or port is not valid"))?;
        request
            .set_path_with_query(Some(&path))
            .or(Err("the path is not valid; percent-encode it"))?;
        let body = request.body().expect("a new request has its body");

        let pending = outgoing_handler::handle(request, None).map_err(explain)?;
        let sent = write_body(body, self.body.as_deref().unwrap_or_default());
        pending.subscribe().block();
        // A refusal or an early response also breaks the upload, and explains more than that does.
        match pending.get().and_then(Result::ok).expect("the response is ready and not yet taken") {
            Ok(response) if sent.is_ok() || response.status() >= 300 => Response::read(&response),
            Ok(_) => Err("the connection closed before the whole body was sent".into()),
            Err(code) => Err(explain(code)),
        }
    }

    fn fields(&self) -> Result<Fields, String> {
        const LENGTH: &str = "content-length";
        // Without a length the body goes in chunks, which many servers refuse.
        let has_length = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(LENGTH));
        let body = self.body.as_ref().filter(|_| !has_length);
        let length = body.map(|body| (LENGTH.into(), body.len().to_string()));
        let fields = Fields::new();
        for (name, value) in self.headers.iter().chain(&length) {
            fields.append(name, value.as_bytes()).map_err(|_| {
                format!("the header `{name}` is malformed or reserved for the host")
            })?;
        }
        Ok(fields)
    }
}

/// A response, read to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values; a name may repeat.
    pub headers: Vec<(String, String)>,
    /// The body as it was sent.
    pub body: Vec<u8>,
}

impl Response {
    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The body as UTF-8.
    pub fn text(&self) -> Result<&str, std::str::Utf8Error> {
        std::str::from_utf8(&self.body)
    }

    /// The body parsed as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.body)
    }

    fn read(response: &IncomingResponse) -> Result<Self, String> {
        let headers = response.headers().entries().into_iter();
        let body = response.consume().expect("a new response has its body");
        let stream = body.stream().expect("a new body has its stream");
        Ok(Self {
            status: response.status(),
            headers: headers.map(|(name, value)| (name, header_text(value))).collect(),
            body: read_to_end(&stream)?,
        })
    }
}

/// The scheme, the authority, and the path with its query.
fn split_url(url: &str) -> Option<(Scheme, &str, Cow<'_, str>)> {
    let (scheme, rest) = url.split('#').next()?.split_once("://")?;
    let scheme = match scheme.to_ascii_lowercase().as_str() {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        _ => return None,
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = if path.starts_with('/') { path.into() } else { format!("/{path}").into() };
    (!authority.is_empty()).then_some((scheme, authority, path))
}

/// UTF-8 where it is valid, else Latin-1 as in HTTP of old, so that no byte is lost.
fn header_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect())
}

fn write_body(body: OutgoingBody, bytes: &[u8]) -> io::Result<()> {
    body.write().expect("a new body has its stream").write_all(bytes)?;
    OutgoingBody::finish(body, None).map_err(|code| io::Error::other(explain(code)))
}

fn read_to_end(stream: &InputStream) -> Result<Vec<u8>, String> {
    const CHUNK: u64 = 64 * 1024;
    let mut body = Vec::new();
    loop {
        match stream.blocking_read(CHUNK) {
            Ok(chunk) => body.extend(chunk),
            Err(StreamError::Closed) => return Ok(body),
            Err(StreamError::LastOperationFailed(error)) => {
                let code = wasip2::http::types::http_error_code(&error);
                return Err(code.map_or_else(|| error.to_debug_string(), explain));
            }
        }
    }
}

fn explain(code: ErrorCode) -> String {
    match code {
        ErrorCode::HttpRequestDenied => "this plugin has not been granted that host".into(),
        ErrorCode::DestinationIpProhibited => {
            "the host has a private address, which this plugin has not been granted".into()
        }
        ErrorCode::DnsError(_) | ErrorCode::DestinationNotFound => "the host was not found".into(),
        ErrorCode::ConnectionRefused => "the connection was refused".into(),
        ErrorCode::TlsCertificateError => "the server's certificate is not trusted".into(),
        ErrorCode::HttpResponseBodySize(_) => "the response is larger than the host allows".into(),
        ErrorCode::InternalError(Some(message)) => message,
        other => format!("{other:?}").replace("ErrorCode::", ""),
    }
}

#[cfg(test)]
mod tests {
    use super::split_url;

    #[test]
    fn a_url_is_split_and_loses_its_fragment() {
        let split = |url| split_url(url).map(|(_, authority, path)| format!("{authority} {path}"));
        assert_eq!(split("HTTPS://a.test:8/b?c=/d#e").unwrap(), "a.test:8 /b?c=/d");
        assert_eq!(split("http://[::1]?q").unwrap(), "[::1] /?q");
        for url in ["a.test/b", "ftp://a.test", "http:///b"] {
            assert_eq!(split(url), None, "{url}");
        }
    }
}
