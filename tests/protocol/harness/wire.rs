//! HTTP/1.1 by hand, so that a test can send any header, stop halfway, or not read.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use super::MODERN;
use crate::support::{PATIENCE, eventually, hello, message, modern};

/// An address, and the headers that go with each request to it.
#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    headers: Vec<(String, String)>,
}

impl Endpoint {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, headers: Vec::new() }
            .with("host", &address.to_string())
            .with("connection", "close")
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream")
    }

    pub fn without(&self, name: &str) -> Self {
        let mut endpoint = self.clone();
        endpoint.headers.retain(|(other, _)| other != name);
        endpoint
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut endpoint = self.without(name);
        endpoint.headers.push((name.into(), value.into()));
        endpoint
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    /// With the headers in which a modern client repeats parts of its request.
    pub fn announcing(&self, request: &Value) -> Self {
        let endpoint = self
            .with("mcp-protocol-version", MODERN)
            .with("mcp-method", request["method"].as_str().unwrap());
        match request["params"]["name"].as_str().or(request["params"]["uri"].as_str()) {
            Some(name) => endpoint.with("mcp-name", name),
            None => endpoint,
        }
    }

    /// Sends the head of a request, such as `GET /sse`.
    pub fn begin(&self, route: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let head = format!("{route} HTTP/1.1\r\n{}\r\n", headers.collect::<String>());
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    /// Sends a whole request, and does not wait.
    pub fn dispatch(&self, route: &str, body: impl ToString) -> TcpStream {
        let body = body.to_string();
        let mut stream = self.with("content-length", &body.len().to_string()).begin(route);
        // A server may refuse a request by its head.
        let _ = stream.write_all(body.as_bytes());
        stream
    }

    #[track_caller]
    pub fn send(&self, route: &str, body: impl ToString) -> Reply {
        Reply::read(self.dispatch(route, body)).expect("the server answers")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), "")
    }

    /// One modern request.
    #[track_caller]
    pub fn stateless(&self, method: &str, params: Value) -> Reply {
        let request = message(1, method, modern(params));
        self.announcing(&request).send("POST /mcp", request)
    }

    /// The result of a modern `tools/call`.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.stateless("tools/call", super::call(tool, arguments)).result()
    }

    /// Returns the endpoint of the new session.
    #[track_caller]
    pub fn initialize(&self, version: &str, capabilities: &Value) -> Self {
        let reply = self.send("POST /mcp", message(0, "initialize", hello(version, capabilities)));
        let session = self.with("mcp-session-id", &reply.header("mcp-session-id"));
        assert_eq!(reply.result()["protocolVersion"], version);
        session.with("mcp-protocol-version", version)
    }

    /// Waits until the plugins have loaded.
    pub fn settle(&self) {
        eventually("readiness", || (self.get("/readyz").status == 200).then_some(()));
    }

    /// The sum of the series of `/metrics` that have all of `parts`.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let text = self.get("/metrics").text();
        let series = text.lines().filter(|line| !line.starts_with('#'));
        let wanted = series.filter(|line| parts.iter().all(|part| line.contains(part)));
        wanted.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// The first line and the headers of a request or a response.
pub struct Head(pub Vec<String>);

impl Head {
    pub(super) fn read(input: &mut impl BufRead) -> Option<Self> {
        let lines = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        Some(Self(lines.collect())).filter(|head| !head.0.is_empty())
    }

    /// The path of a request, or the status of a response.
    pub(super) fn second_word(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> String {
        let mut headers = self.0.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).unwrap_or_default().1.into()
    }
}

/// A response whose body is still to be read.
pub struct Reply {
    pub status: u16,
    head: Head,
    body: Box<dyn BufRead + Send>,
}

impl Reply {
    pub fn read(stream: TcpStream) -> Option<Self> {
        let mut input = BufReader::new(stream);
        let head = Head::read(&mut input)?;
        let body: Box<dyn BufRead + Send> = match head.header("content-length").parse() {
            Ok(length) => Box::new(input.take(length)),
            Err(_) => Box::new(BufReader::new(Chunks(input.take(0)))),
        };
        Some(Self { status: head.second_word().parse().unwrap(), head, body })
    }

    pub fn header(&self, name: &str) -> String {
        self.head.header(name)
    }

    pub fn text(self) -> String {
        std::io::read_to_string(self.body).unwrap()
    }

    /// The data of the next event, or the JSON body.
    pub fn data(&mut self) -> Option<String> {
        let is_stream = self.header("content-type") == "text/event-stream";
        let prefix = if is_stream { "data: " } else { "" };
        let mut lines = (&mut self.body).lines().map_while(Result::ok);
        lines.find_map(|line| line.strip_prefix(prefix).map(Into::into))
    }

    pub fn message(&mut self) -> Option<Value> {
        let data = self.data()?;
        Some(serde_json::from_str(&data).unwrap_or_else(|_| panic!("{}: {data}", self.status)))
    }

    /// The last message.
    #[track_caller]
    pub fn json(mut self) -> Value {
        std::iter::from_fn(|| self.message()).last().expect("there is a body")
    }

    #[track_caller]
    pub fn result(self) -> Value {
        let (status, mut response) = (self.status, self.json());
        assert!(status == 200 && response["error"].is_null(), "{status}: {response}");
        response["result"].take()
    }

    /// Checks the status, and returns the JSON-RPC error.
    #[track_caller]
    pub fn error(self, status: u16) -> Value {
        let (found, mut response) = (self.status, self.json());
        assert!(found == status && response["error"].is_object(), "{found}: {response}");
        response["error"].take()
    }

    /// Checks the status, and returns the message of the error.
    #[track_caller]
    pub fn refusal(self, status: u16) -> String {
        self.error(status)["message"].as_str().unwrap().into()
    }
}

struct Chunks(std::io::Take<BufReader<TcpStream>>);

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.0.limit() == 0 {
            let mut lines = self.0.get_mut().lines();
            let size = lines.find(|line| !line.as_ref().is_ok_and(String::is_empty));
            // A stream that stays silent has not ended, and a test must not take it for ended.
            if let Some(Err(error)) = &size {
                assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the stream is silent");
            }
            let size = size.transpose()?.map_or(0, |size| u64::from_str_radix(&size, 16).unwrap());
            self.0.set_limit(size);
        }
        self.0.read(buffer)
    }
}
