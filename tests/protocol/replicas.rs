//! Two replicas behind nginx, with the configs of `examples/deploy/`.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde_json::json;

use super::harness::{ALICE, Endpoint, Peer, Server, StandIn, accept, answers_all, call};
use super::questions::{answered, round};
use crate::support::{Client, Home, assert_has, built, eventually, repo, text};

struct Deployment {
    replicas: [Server; 2],
    front: Endpoint,
    gate: StandIn,
    _nginx: Client,
    _home: Home,
}

fn example(name: &str) -> String {
    fs::read_to_string(repo("examples/deploy").join(name)).unwrap()
}

fn deploy() -> Deployment {
    let (home, gate) = (Home::with(&["probe"]), StandIn::new());
    home.config(&format!("{}\n{}ask = ['user']", example("toolcell.toml"), gate.grant()));
    let replicas = [(); 2].map(|()| {
        let mut command = home.command(&["serve", "--http", "127.0.0.1:0"]);
        command.env("TOOLCELL_TOKEN", ALICE).env("TOOLCELL_STATE_KEY", "k".repeat(32));
        let mut replica = Server::of(&mut command);
        replica.at = replica.at.bearing(ALICE);
        replica.at.settle();
        replica
    });

    // nginx cannot choose a port itself.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut site = example("nginx.conf");
    for (port, address) in
        [(8080, address), (8001, replicas[0].at.address), (8002, replicas[1].at.address)]
    {
        let written = format!("127.0.0.1:{port};");
        assert_has(&site, &written);
        site = site.replace(&written, &format!("{address};"));
    }
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path {name};"))
        .concat();
    let process = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    home.write(
        "nginx/nginx.conf",
        format!("{process} http {{ access_log off; {folders}\n{site} }}"),
    );
    let mut nginx = Client::start(
        Command::new(built("tools/nginx/usr/sbin/nginx"))
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(home.path("nginx")),
    );
    eventually("nginx to listen", || {
        assert!(nginx.child.try_wait().unwrap().is_none(), "{}", nginx.log());
        home.path("nginx/nginx.pid").exists().then_some(())
    });
    let front = Endpoint::new(address).with("host", "mcp.example.com").bearing(ALICE);
    Deployment { replicas, front, gate, _nginx: nginx, _home: home }
}

/// Ends the load however the test ends.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn a_replica_stops_under_load_with_no_call_lost_and_the_other_ends_its_question() {
    let Deployment { replicas: [first, second], front, gate, _nginx, _home } = deploy();
    let retry = answered(&front, json!({ "name": "ask_name" }));
    let has_asked = first.at.metric(&[r#"outcome="question""#]) == 1.0;
    let (mut leaving, staying) = if has_asked { (first, second) } else { (second, first) };

    // nginx takes the replicas in turn, so each gets one of these.
    let [.., mut peer] = Peer::on_http(&front, &json!({}));
    let held = [(); 2].map(|()| (peer.begin("tools/call", gate.held_call()), gate.visit()));

    let (calls, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let wait_for_more = |more: u64| {
        let until = calls.load(Relaxed) + more;
        eventually("more calls", || (calls.load(Relaxed) >= until).then_some(()));
    };
    let load = || {
        while !is_over.load(Relaxed) {
            let reply = front.stateless("tools/call", call("sleep", json!({ "ms": 5 })));
            assert_eq!(reply.status, 200);
            assert_eq!(text(&reply.result()), "slept 5 ms");
            calls.fetch_add(1, Relaxed);
        }
    };
    std::thread::scope(|scope| {
        let _ends = Raise(&is_over);
        for _ in 0..8 {
            scope.spawn(load);
        }
        wait_for_more(100);
        assert!(leaving.at.metric(&["calls_total", "sleep"]) > 0.0);
        leaving.terminate();
        leaving.process.logged("finishing the running calls");
        wait_for_more(100);
        for (id, visit) in held {
            visit.answer(json!("finished"));
            assert_has(&text(&peer.response(id)["result"]), "finished");
        }
        assert_eq!(leaving.exit(), Some(0));
        wait_for_more(100);
    });

    assert_eq!(text(&round(&front, retry).result()), "Hello, Ada!");
    assert_eq!(staying.at.metric(&["calls_total", "ask_name"]), 1.0);
    assert_eq!(staying.at.metric(&["calls_total", "\"http\""]), 1.0);
}

#[test]
fn older_clients_stay_with_the_replica_that_has_their_session() {
    let Deployment { replicas, front, .. } = &deploy();
    for mut peer in Peer::on_http(front, &answers_all()) {
        for _ in 0..2 {
            let answer = |_: &_| accept(json!({ "name": "Ada" }));
            let response = peer.converse("tools/call", json!({ "name": "ask_name" }), answer);
            assert_eq!(text(&response["result"]), "Hello, Ada!", "{}", peer.name());
        }
    }
    // Meanwhile each of the modern client's questions was asked by one replica and ended by the other.
    let count =
        |outcome| replicas.each_ref().map(|replica| replica.at.metric(&["calls_total", outcome]));
    let (asked, ended) = (count("\"question\""), count("\"ok\""));
    assert_eq!([0, 1].map(|at| (asked[at] - ended[at]).abs()), [2.0, 2.0]);
}
