//! As much of HTTP/1.1 as MCP's three transports need, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::cases::{Case, INITIALIZE, INITIALIZED, Link, MODERN_META, id_of};
use crate::socket::{self, Socket};

const MODERN: &str = "mcp-protocol-version: 2026-07-28\r\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// Streamable HTTP of revision 2026-07-28, which is stateless.
    Modern,
    /// Streamable HTTP with a session.
    Legacy,
    /// HTTP+SSE.
    Sse,
}

pub struct Connection {
    socket: BufReader<Socket>,
    port: u16,
    line: String,
    session: Option<String>,
    is_events: bool,
    /// Of the current response; none if it comes in chunks.
    length: Option<usize>,
    /// Body that has been read and not yet taken as events.
    pending: Vec<u8>,
}

impl Connection {
    fn open(port: u16) -> Self {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("connect");
        socket.set_nodelay(true).expect("no delay");
        Self {
            socket: BufReader::with_capacity(64 << 10, Socket::new(socket)),
            port,
            line: String::new(),
            session: None,
            is_events: false,
            length: None,
            pending: Vec::new(),
        }
    }

    /// Sends a request, and reads the head of its response.
    fn request(&mut self, method: &str, path: &str, headers: &str, body: &str) {
        self.send(method, path, headers, body);
        self.read_head();
    }

    fn send(&mut self, method: &str, path: &str, headers: &str, body: &str) {
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: 127.0.0.1:{}\r\n\
             accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n{headers}\r\n{body}",
            self.port,
            body.len()
        );
        self.socket.get_mut().stream.write_all(request.as_bytes()).expect("write to the server");
    }

    fn read_head(&mut self) {
        let refusal = Some(self.read_line()).filter(|line| !line.starts_with("HTTP/1.1 2"));
        let refusal = refusal.map(str::to_owned);
        (self.length, self.is_events) = (None, false);
        while !self.read_line().is_empty() {
            let (name, value) = self.line.split_once(':').expect("a header");
            if name.eq_ignore_ascii_case("content-length") {
                self.length = value.trim().parse().ok();
            } else if name.eq_ignore_ascii_case("content-type") {
                self.is_events = value.contains("text/event-stream");
            } else if name.eq_ignore_ascii_case("mcp-session-id") {
                self.session = Some(value.trim().to_owned());
            }
        }
        if self.is_events {
            self.socket.get_ref().acknowledge();
        }
        if let Some(status) = refusal {
            self.read_body();
            panic!("{status}: {:.300}", String::from_utf8_lossy(&self.pending));
        }
    }

    fn read_line(&mut self) -> &str {
        self.line.clear();
        let read = self.socket.read_line(&mut self.line).expect("read from the server");
        assert!(read > 0, "the server closed the connection");
        self.line.trim_end()
    }

    fn read_bytes(&mut self, count: usize) {
        let start = self.pending.len();
        self.pending.resize(start + count, 0);
        self.socket.read_exact(&mut self.pending[start..]).expect("read a body");
    }

    /// False at the end of the body.
    fn read_chunk(&mut self) -> bool {
        let size = usize::from_str_radix(self.read_line(), 16).expect("the size of a chunk");
        self.read_bytes(size);
        self.read_line();
        size > 0
    }

    fn read_body(&mut self) {
        self.pending.clear();
        match self.length {
            Some(length) => self.read_bytes(length),
            None => while self.read_chunk() {},
        }
    }

    /// The next data of an event stream that stays open.
    fn read_event(&mut self) -> Vec<u8> {
        loop {
            while let Some(end) = self.pending.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.pending.drain(..=end).collect();
                if let Some(data) = line.strip_prefix(b"data:") {
                    return data.trim_ascii().to_vec();
                }
            }
            assert!(self.read_chunk(), "the stream ended");
        }
    }
}

pub struct Client {
    transport: Transport,
    posts: Connection,
    path: String,
    headers: String,
    /// The response to the last POST has yet to be read.
    is_due: bool,
    /// Where HTTP+SSE sends its answers.
    events: Option<Connection>,
}

impl Client {
    pub fn open(transport: Transport, port: u16) -> Self {
        let (posts, path) = (Connection::open(port), "/mcp".to_owned());
        let mut client =
            Self { transport, posts, path, headers: String::new(), is_due: false, events: None };
        match transport {
            Transport::Modern => return client,
            Transport::Legacy => {
                client.ask(INITIALIZE);
                let session = client.posts.session.as_ref().expect("a session");
                client.headers =
                    format!("mcp-protocol-version: 2025-06-18\r\nmcp-session-id: {session}\r\n");
            }
            Transport::Sse => {
                let mut events = Connection::open(port);
                events.request("GET", "/sse", "", "");
                client.path = String::from_utf8(events.read_event()).expect("an endpoint");
                client.events = Some(events);
                client.ask(INITIALIZE);
            }
        }
        client.send(INITIALIZED, None);
        client.read_response();
        client
    }

    fn read_response(&mut self) {
        if std::mem::take(&mut self.is_due) {
            self.posts.read_head();
            self.posts.read_body();
        }
    }

    /// Leaves only the stream on which this client would hear of changes.
    pub fn listen(mut self) -> Connection {
        match self.transport {
            Transport::Modern => {
                let headers = format!("{MODERN}mcp-method: subscriptions/listen\r\n");
                let params =
                    format!(r#"{{{MODERN_META}"notifications":{{"toolsListChanged":true}}}}"#);
                let body = format!(
                    r#"{{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{params}}}"#
                );
                self.posts.request("POST", &self.path, &headers, &body);
                let first = String::from_utf8(self.posts.read_event()).expect("UTF-8");
                assert!(first.contains("acknowledged"), "not listening: {first:.300}");
            }
            Transport::Legacy => self.posts.request("GET", &self.path, &self.headers, ""),
            Transport::Sse => {}
        }
        let stream = self.events.unwrap_or(self.posts);
        assert!(stream.is_events, "not an event stream");
        stream
    }
}

impl Link for Client {
    fn send(&mut self, message: &str, case: Option<&Case>) {
        if let Some(Case { method, name, .. }) = case.filter(|_| self.is_modern()) {
            self.headers = format!("{MODERN}mcp-method: {method}\r\nmcp-name: {name}\r\n");
        }
        self.posts.send("POST", &self.path, &self.headers, message);
        self.is_due = true;
    }

    fn receive(&mut self, message: &mut Vec<u8>) {
        self.read_response();
        if let Some(events) = &mut self.events {
            *message = events.read_event();
        } else if self.posts.is_events {
            let body = std::str::from_utf8(&self.posts.pending).expect("UTF-8");
            let data = body.lines().filter_map(|line| line.strip_prefix("data:"));
            let answer = data.rev().find(|data| id_of(data).is_some());
            *message = answer.expect("an answer among the events").into();
            self.posts.pending.clear();
        } else {
            *message = std::mem::take(&mut self.posts.pending);
            assert!(!message.is_empty(), "no answer");
        }
    }

    fn ready(links: &mut [Self]) -> Vec<usize> {
        socket::completed(links.iter_mut().map(|link| link.posts.socket.get_mut()).collect())
    }

    fn is_modern(&self) -> bool {
        self.transport == Transport::Modern
    }
}
