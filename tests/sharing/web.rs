//! Adding from a URL, against an https server on loopback with a certificate of its own.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::{assert_refused, calculator, command, digest, fails, files, greeter, greeting};
use crate::support::{Home, Run, assert_has, eventually, text};

#[derive(Default)]
struct Site {
    /// Whole responses, by path.
    pages: HashMap<String, Vec<u8>>,
    served: Vec<String>,
}

struct Server {
    port: u16,
    site: Arc<Mutex<Site>>,
}

impl Server {
    /// Leaves its certificate in the home's folder.
    fn start(home: &Home) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        home.write("certificate.pem", made.cert.pem());
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let tls = ServerConfig::builder_with_provider(toolcell::support::cryptography().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into());
        let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let server = Self { port: listener.local_addr().unwrap().port(), site: Arc::default() };
        let site = server.site.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                // A client that hangs up is part of several tests.
                let _ = answer(stream, &site);
            }
        });
        server
    }

    fn respond(&self, path: &str, head: &str, body: impl AsRef<[u8]>) -> String {
        let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
        let response = [head.as_bytes(), body.as_ref()].concat();
        self.site.lock().unwrap().pages.insert(path.into(), response);
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    fn file(&self, path: &str, body: impl AsRef<[u8]>) -> String {
        self.respond(path, &format!("200 OK\r\ncontent-length: {}", body.as_ref().len()), body)
    }

    fn redirect(&self, path: &str, to: &str) -> String {
        self.respond(path, &format!("302 Found\r\ncontent-length: 0\r\nlocation: {to}"), "")
    }
}

/// A path with `stalls` in it stays open until the client hangs up.
fn answer(mut stream: impl Read + Write, site: &Mutex<Site>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let Some(path) = head.split(' ').nth(1) else { return Ok(()) };
    let page = site.lock().unwrap().pages[path].clone();
    stream.write_all(&page).and_then(|()| stream.flush())?;
    site.lock().unwrap().served.push(path.into());
    if path.contains("stalls") {
        stream.read_to_end(&mut Vec::new())?;
    }
    Ok(())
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
    for signal in [rustix::process::Signal::INT, rustix::process::Signal::KILL] {
        let home = Home::new();
        let server = Server::start(&home);
        let url = server.respond("/stalls.wasm", "200 OK\r\ncontent-length: 999", "\0asm");
        let (mut command, before) = (trusting(&home, &["add", &url]), files(&home));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        eventually("the download to begin", || server.site.lock().unwrap().served.pop());
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        assert_eq!(files(&home), before);
    }
}
