//! Named bearer tokens, and what keeps their callers apart.

use serde_json::{Value, json};

use super::harness::{
    ALICE, BOB, Endpoint, Peer, Server, StandIn, Way, audit, call, each, message, two_callers,
};
use crate::support::{Home, assert_has, eventually, text, tool_error};

/// `config` follows bob's table.
fn serve(config: &str) -> (Home, Server, Endpoint, Endpoint) {
    let home = Home::with(&["probe", "conformance"]);
    home.config(&format!("{}{config}", two_callers(&home)));
    let server = Server::start(&home, &[]);
    let (alice, bob) = (server.at.bearing(ALICE), server.at.bearing(BOB));
    (home, server, alice, bob)
}

fn wait_for_status(at: &Endpoint, status: u16) {
    let is_so = || at.stateless("tools/list", json!({})).status == status;
    eventually(&format!("status {status}"), || is_so().then_some(()));
}

#[test]
fn every_route_but_the_probes_needs_a_token() {
    let (_home, server, alice, _) = serve("");
    for route in
        ["POST /mcp", "GET /mcp", "DELETE /mcp", "GET /sse", "POST /messages", "GET /metrics"]
    {
        for (at, challenge) in [
            (server.at.clone(), r#"Bearer realm="toolcell""#),
            (
                server.at.with("authorization", &format!("Basic {ALICE}")),
                r#"Bearer realm="toolcell""#,
            ),
            (server.at.bearing(&ALICE[1..]), r#"Bearer realm="toolcell", error="invalid_token""#),
        ] {
            let reply = at.send(&format!("{route}?access_token={ALICE}"), "");
            assert_eq!((reply.status, &*reply.header("www-authenticate")), (401, challenge));
        }
    }
    assert_eq!(server.at.get("/healthz").status, 200);
    server.at.settle();
    assert_eq!(
        alice.with("authorization", &format!("bearer  {ALICE}")).get("/metrics").status,
        200
    );
    for mut peer in Peer::on_http(&alice, &json!({})) {
        assert_eq!(text(&peer.call("add", json!({ "a": 1, "b": 2 }))), "3");
    }
}

#[test]
fn a_server_does_not_start_open_to_the_network_or_with_unfit_secrets() {
    let home = Home::new();
    assert_has(&home.run(&["serve", "--http", "0.0.0.0:0"]).ends(2), "needs authentication");
    home.write("home/short", "guessable");
    home.write("home/token", ALICE);
    for (config, says) in [
        ("tokens.a.file = 'short'", "under 16 characters"),
        ("tokens.a.file = 'missing'", "cannot read"),
        ("tokens.a.env = 'TOOLCELL_TEST_UNSET'", "TOOLCELL_TEST_UNSET is not set"),
        ("tokens = { a.file = 'token', b.file = 'token' }", "the same token"),
        ("state_keys = [{ file = 'short' }]", "too short for a key"),
        ("oauth = { issuer = 'http://id.test', audience = 'https://a.test' }", "must use https"),
    ] {
        home.config(&format!("[http]\n{config}"));
        for command in [&["serve", "--http", "127.0.0.1:0"][..], &["check"]] {
            let output = home.run(command).ends(2);
            assert_has(&output, says);
            assert!(!output.contains("guessable") && !output.contains(ALICE), "{output}");
        }
    }
}

#[test]
fn a_confined_token_finds_no_trace_of_other_plugins() {
    let (home, _server, alice, bob) = serve("plugins = ['probe']");
    let reference = json!({ "type": "ref/prompt", "name": "test_prompt_with_arguments" });
    let requests = [
        ("tools/call", json!({ "name": "test_simple_text" })),
        ("prompts/get", json!({ "name": "test_simple_prompt" })),
        ("resources/read", json!({ "uri": "test://static-text" })),
        ("resources/read", json!({ "uri": "test://template/1/data" })),
        (
            "completion/complete",
            json!({ "ref": reference, "argument": { "name": "arg1", "value": "" } }),
        ),
    ];
    for mut peer in Peer::on_http(&bob, &json!({})) {
        for list in ["tools", "prompts", "resources", "resources/templates"] {
            let listed = peer.result(&format!("{list}/list"), json!({})).to_string();
            assert!(!listed.contains("test_") && !listed.contains("test:"), "{listed}");
        }
        for (method, params) in &requests {
            alice.stateless(method, params.clone()).result();
            assert!(peer.request(method, params.clone())["error"].is_object(), "{method}");
        }
        let hint = peer.request("tools/call", json!({ "name": "test_simple_tex" })).to_string();
        assert!(!hint.contains("test_simple_text"), "{hint}");
        assert_eq!(text(&peer.call("counter", json!({}))), "1");
    }
    assert_has(&bob.get("/metrics").refusal(403), "confined");

    let searching = Server::start(&home, &["--search"]);
    let bob = searching.at.bearing(BOB);
    let found = bob.call("search_tools", json!({ "query": "text" }));
    assert!(each(&found["structuredContent"]["tools"], "name").contains(&"echo"));
    assert!(!found.to_string().contains("test_"), "{found}");
    assert_has(
        &tool_error(&bob.call("call_tool", json!({ "name": "test_simple_text" }))),
        "Unknown",
    );
}

#[test]
fn a_session_is_invisible_to_another_caller() {
    let (_home, _server, alice, bob) = serve("");
    let (session, ping) =
        (alice.initialize("2025-11-25", &json!({})), message(1, "ping", json!({})));
    for route in ["POST /mcp", "GET /mcp", "DELETE /mcp"] {
        assert_has(&session.bearing(BOB).send(route, &ping).refusal(404), "no such session");
    }
    assert_eq!(session.send("POST /mcp", &ping).status, 200);

    let mut stream = alice.get("/sse");
    let route = format!("POST {}", stream.data().unwrap());
    assert_eq!([bob, alice].map(|at| at.send(&route, &ping).status), [404, 202]);
}

#[test]
fn each_caller_has_a_kept_instance_of_its_own_on_every_transport() {
    let (home, _server, alice, bob) =
        serve("[plugins.probe]\ninstance = 'kept'\n[plugins.conformance]\ninstance = 'kept'");
    for at in [&alice, &bob] {
        let counts =
            Peer::on_http(at, &json!({})).map(|mut peer| text(&peer.call("counter", json!({}))));
        assert_eq!(counts, ["1", "2", "3"]);
    }
    let lines =
        eventually("the audit trail", || Some(audit(&home)).filter(|lines| lines.len() == 6));
    assert_eq!(each(&Value::from(lines), "caller")[2..4], ["token:alice", "token:bob"]);

    alice.settle();
    let mut peers = [&alice, &bob].map(|at| Peer::http(at, Way::Sse, "2025-11-25", &json!({})));
    for peer in &mut peers {
        peer.subscribe(&["test://watched-resource"]);
    }
    alice.call("test_trigger_resource_update", json!({}));
    alice.call("test_trigger_prompt_change", json!({}));
    let heard = peers.map(|mut peer| {
        peer.hear("notifications/prompts/list_changed");
        peer.has_heard("notifications/resources/updated")
    });
    assert_eq!(heard, [true, false]);
}

#[test]
fn a_token_reaches_no_plugin_and_no_record() {
    let (home, api) = (Home::with(&["probe"]), StandIn::new());
    home.config(&format!(
        "audit.arguments = true\nhttp.tokens.alice.env = 'TOKEN'\n{}",
        api.grant()
    ));
    let mut command = home.command(&["serve", "--http", "127.0.0.1:0"]);
    let mut server = Server::of(command.env("TOKEN", ALICE).env("TOOLCELL_LOG", "trace"));
    let [.., mut peer] = Peer::on_http(&server.at.bearing(ALICE), &json!({}));
    tool_error(&peer.result("tools/call", call("env", json!({ "name": "TOKEN" }))));
    let id = peer.begin("tools/call", api.held_call());
    let visit = api.visit();
    let sent = visit.head.0.join("\n");
    visit.answer(json!({}));
    text(&peer.response(id)["result"]);
    server.terminate();
    server.exit();
    for seen in [sent, server.process.log(), home.read("home/data/audit.jsonl")] {
        assert!(!seen.contains(ALICE), "{seen}");
    }
}

#[test]
fn a_reload_revokes_a_token_and_its_open_streams() {
    let (home, server, alice, bob) = serve("");
    alice.settle();
    let listen = json!({ "notifications": { "promptsListChanged": true } });
    let open = |at: &Endpoint| {
        let mut listening = at.stateless("subscriptions/listen", listen.clone());
        listening.message().unwrap();
        let session = at.initialize("2025-11-25", &json!({}));
        [listening, session.get("/mcp")]
    };
    let (alices, bobs) = (open(&alice), open(&bob));

    let renewed = BOB.repeat(2);
    home.write("home/bob.token", &renewed);
    wait_for_status(&bob, 401);
    wait_for_status(&bob.bearing(&renewed), 200);
    alice.call("test_trigger_prompt_change", json!({}));
    assert_eq!(alices.map(|mut stream| stream.message().is_some()), [true, true]);
    assert_eq!(bobs.map(|mut stream| stream.message()), [None, None]);

    // With the last token gone the server is locked, not open.
    home.config("# nobody");
    wait_for_status(&alice, 401);
    wait_for_status(&server.at, 401);
}

#[test]
fn a_reload_confines_a_token_and_its_sessions_end() {
    let (home, _server, _, bob) = serve("");
    let session = bob.initialize("2025-11-25", &json!({}));
    home.config(&format!("{}plugins = []", two_callers(&home)));
    let is_empty = || bob.stateless("tools/list", json!({})).result()["tools"] == json!([]);
    eventually("the new config", || is_empty().then_some(()));
    let request = message(1, "tools/call", json!({ "name": "counter" }));
    assert_eq!(session.send("POST /mcp", request).status, 404);
}
