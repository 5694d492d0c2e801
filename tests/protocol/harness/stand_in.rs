//! An HTTP server on loopback that the test answers for.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::wire::Head;
use crate::support::{PATIENCE, call, eventually};

pub struct StandIn {
    listener: TcpListener,
    pub url: String,
}

/// A request that waits for its answer.
pub struct Visit {
    pub head: Head,
    pub body: Value,
    stream: TcpStream,
}

impl StandIn {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { url: format!("http://{}", listener.local_addr().unwrap()), listener }
    }

    /// The table that lets the probe plugin come here. More keys may follow.
    pub fn grant(&self) -> String {
        format!("[plugins.probe]\nlimits.timeout = '10m'\nhosts = ['{}']\n", self.url)
    }

    /// The params of a call to the probe plugin that runs until its visit is answered.
    pub fn held_call(&self) -> Value {
        call("http", json!({ "method": "GET", "url": self.url }))
    }

    #[track_caller]
    pub fn visit(&self) -> Visit {
        Visit::read(eventually("a visit", || self.listener.accept().ok()).0).unwrap()
    }

    /// Answers every visit from now on: with the document for its path, or else 404.
    pub fn serve(self, document: impl Fn(&str) -> Option<Value> + Send + 'static) {
        self.listener.set_nonblocking(false).unwrap();
        std::thread::spawn(move || {
            for visit in self.listener.incoming().flatten().filter_map(Visit::read) {
                match document(visit.path()) {
                    Some(document) => visit.answer(document),
                    None => visit.respond(404, Value::Null),
                }
            }
        });
    }
}

impl Visit {
    fn read(stream: TcpStream) -> Option<Self> {
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut input = BufReader::new(&stream);
        let head = Head::read(&mut input)?;
        let body = input.take(head.header("content-length").parse().unwrap_or(0));
        Some(Self { head, body: serde_json::from_reader(body).unwrap_or_default(), stream })
    }

    pub fn path(&self) -> &str {
        self.head.second_word()
    }

    pub fn answer(self, body: Value) {
        self.respond(200, body);
    }

    fn respond(mut self, status: u16, body: Value) {
        let body = body.to_string();
        let headers = format!("connection: close\r\ncontent-length: {}", body.len());
        let response = format!("HTTP/1.1 {status} \r\n{headers}\r\n\r\n{body}");
        self.stream.write_all(response.as_bytes()).unwrap();
    }

    /// Waits for the visitor to hang up.
    #[track_caller]
    pub fn was_abandoned(mut self) -> bool {
        let read = self.stream.read_to_end(&mut Vec::new());
        !read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    }
}
