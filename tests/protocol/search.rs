//! `serve --search`: two fixed tools in front of a catalog that changes.

use serde_json::{Value, json};

use super::harness::{Peer, Server, accept, answers_all, call, each};
use crate::support::{Home, assert_has, eventually, failure, text, tool_error};

fn found(peer: &mut Peer, arguments: Value) -> Value {
    peer.call("search_tools", arguments)["structuredContent"].take()
}

#[test]
fn a_new_plugin_is_found_and_called_with_no_change_to_the_list() {
    let home = Home::with(&["calculator"]);
    let server = Server::start(&home, &["--search"]);
    let mut peers = Peer::all(&home, &["--search"], &server.at, &json!({}));
    let stock = call("get_stock", json!({ "sku": "pen-001" }));
    let lists = Vec::from_iter(peers.iter_mut().map(|peer| {
        peer.subscribe(&[]);
        assert_eq!(found(peer, json!({ "query": "stock" }))["matches"], 0);
        assert_has(&tool_error(&peer.call("call_tool", stock.clone())), "Unknown tool: get_stock");
        peer.result("tools/list", json!({}))
    }));

    home.copy("inventory", "inventory");
    for (peer, list) in peers.iter_mut().zip(lists) {
        let tool = eventually("the new tool", || {
            found(peer, json!({ "query": "units in STOCK" }))["tools"]
                .get(0)
                .filter(|tool| tool["name"] == "get_stock")
                .cloned()
        });
        assert_eq!(tool["inputSchema"]["required"], json!(["sku"]));
        assert_eq!(peer.call("call_tool", stock.clone())["structuredContent"]["quantity"], 18);
        assert_eq!(each(&list["tools"], "name"), ["search_tools", "call_tool"]);
        assert_eq!(peer.result("tools/list", json!({})), list);
        assert!(!peer.has_heard("notifications/tools/list_changed"), "{}", peer.name());
    }
}

#[test]
fn a_wrapped_call_has_the_checks_limits_and_questions_of_any_call() {
    let home = Home::with(&["probe"]);
    home.config("[plugins.probe]\nask = ['user']\nlimits.fuel = 5_000_000");
    let server = Server::start(&home, &["--search"]);
    for mut peer in Peer::on_http(&server.at, &answers_all()) {
        let as_text = call("add", r#"{"a": "18", "b": 9007199254740993}"#.into());
        assert_eq!(text(&peer.call("call_tool", as_text)), "9007199254741011");
        failure(&peer.call("call_tool", call("add", json!({ "a": 1 }))), "arguments");
        assert_has(&failure(&peer.call("call_tool", json!({})), "arguments"), "name");
        failure(&peer.call("call_tool", call("spin", Value::Null)), "fuel");
        let asking = call("call_tool", json!({ "name": "ask_name" }));
        let response = peer.converse("tools/call", asking, |_| accept(json!({ "name": "Ada" })));
        assert_eq!(text(&response["result"]), "Hello, Ada!");
    }
}

#[test]
fn the_exact_name_comes_first_and_an_empty_query_pages_through_everything() {
    let home = Home::with(&["probe"]);
    let mut peer = Peer::stdio(&home, &["--search"], "2025-11-25", &json!({}));
    let names =
        |found: &Value| Vec::from_iter(each(&found["tools"], "name").into_iter().map(String::from));
    assert_eq!(
        names(&found(&mut peer, json!({ "query": "records" }))),
        ["records", "count_records"]
    );
    let mut all = Vec::new();
    while let page @ [_, ..] = &names(&found(&mut peer, json!({ "offset": all.len() })))[..] {
        assert!(page.len() <= 10);
        all.extend_from_slice(page);
    }
    assert_eq!(all, home.serve(&[]).tools());
}
