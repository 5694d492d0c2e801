//! Adding from a URL, against an https server on loopback with a certificate of its own.

use std::collections::HashMap;
use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::json;

use super::{assert_refused, calculator, command, digest, fails, files, greeter, greeting};
use crate::support::{Client, Home, Run, Site, assert_has, eventually, text};

#[derive(Default)]
struct Pages {
    /// Whole responses, by path.
    responses: HashMap<String, Vec<u8>>,
    served: Vec<String>,
}

struct Server {
    site: Site,
    pages: Arc<Mutex<Pages>>,
}

impl Server {
    /// Leaves its certificate in the home's folder. A response to a path with `stalls` in it stays
    /// open until the client hangs up.
    fn start(home: &Home) -> Self {
        let pages = Arc::<Mutex<Pages>>::default();
        let shared = pages.clone();
        let site = Site::start_secure("127.0.0.1", move |visit| {
            let response = shared.lock().unwrap().responses[visit.target].clone();
            visit.stream.write_all(&response)?;
            visit.stream.flush()?;
            shared.lock().unwrap().served.push(visit.target.into());
            if visit.target.contains("stalls") {
                visit.hang()?;
            }
            Err(io::ErrorKind::ConnectionAborted.into())
        });
        home.write("certificate.pem", site.certificate.as_ref().unwrap());
        Self { site, pages }
    }

    fn respond(&self, path: &str, head: &str, body: impl AsRef<[u8]>) -> String {
        let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
        let response = [head.as_bytes(), body.as_ref()].concat();
        self.pages.lock().unwrap().responses.insert(path.into(), response);
        self.site.url(path)
    }

    fn file(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        self.respond(path, &format!("200 OK\r\ncontent-length: {}", body.as_ref().len()), body)
    }

    fn redirect(&self, path: &str, to: &str) -> String {
        self.respond(path, &format!("302 Found\r\ncontent-length: 0\r\nlocation: {to}"), "")
    }
}

fn trusting(home: &Home, arguments: &[&str]) -> Command {
    let mut command = command(home, arguments);
    command.env("SSL_CERT_FILE", home.path("certificate.pem")).env_remove("SSL_CERT_DIR");
    command
}

#[test]
fn a_plugin_is_downloaded_through_redirects() {
    let home = Home::new();
    let server = Server::start(&home);
    let url = server.redirect("/my%20sums.wasm?v=1", &server.file("/blob", calculator()));
    Run::of(&mut trusting(&home, &["add", &url, "--digest", &digest(calculator())])).ends(0);
    assert!(home.path("home/plugins/my sums.wasm").exists());
    assert_eq!(text(&home.call("add", json!({ "a": 2, "b": 3 }))), "5");
}

#[test]
fn an_update_downloads_again_and_survives_a_broken_download() {
    let home = Home::new();
    let server = Server::start(&home);
    let url = server.file("/hello.ts", greeter("Greets.", "one"));
    Run::of(&mut trusting(&home, &["add", &url])).ends(0);

    server.respond("/hello.ts", "200 OK\r\ncontent-length: 999", greeter("Greets.", "cut"));
    assert_refused(&home, &mut trusting(&home, &["update", "--yes"]), 1, "broke off");
    server.file("/hello.ts", greeter("Greets.", "two"));
    assert_has(&Run::of(&mut trusting(&home, &["update", "--yes"])).ends(0), "are the same");
    assert_eq!(greeting(&home), "two");
}

#[test]
fn a_download_that_fails_leaves_nothing_behind() {
    let home = Home::new();
    let server = Server::start(&home);
    let good = server.file("/good.wasm", calculator());
    fails(&home, &["add", &good], 1, "certificate");
    let mut wrong = trusting(&home, &["add", &good, "--digest", &digest("other")]);
    assert_refused(&home, &mut wrong, 1, &digest(calculator()));

    let html = "200 OK\r\ncontent-type: text/html\r\ncontent-length: 7";
    for (url, says) in [
        (server.respond("/gone.wasm", "404 Not Found\r\ncontent-length: 0", ""), "404 Not Found"),
        (server.respond("/cut.wasm", "200 OK\r\ncontent-length: 999", "\0asm"), "broke off"),
        (server.respond("/huge.wasm", "200 OK\r\ncontent-length: 999999999", ""), "128 MiB"),
        (server.respond("/page.js", html, "\n<html>"), "it is a web page"),
        (server.redirect("/down.wasm", &good.replace("https", "http")), "which is not https"),
        (server.redirect("/loop.wasm", "/loop.wasm"), "without end"),
    ] {
        assert_refused(&home, &mut trusting(&home, &["add", &url]), 1, says);
    }
}

#[test]
fn a_download_that_is_interrupted_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::KILL] {
        let home = Home::new();
        let server = Server::start(&home);
        let url = server.respond("/stalls.wasm", "200 OK\r\ncontent-length: 999", "\0asm");
        let (mut command, before) = (trusting(&home, &["add", &url]), files(&home));
        let mut adding = Client::start(&mut command);
        eventually("the download to begin", || server.pages.lock().unwrap().served.pop());
        adding.signal(signal);
        assert_ne!(adding.exit(), Some(0));
        assert_eq!(files(&home), before);
    }
}
