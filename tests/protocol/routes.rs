//! A plain `tools/call` takes a direct route, and one to a plugin that may ask questions goes
//! through rmcp. A client must not be able to tell which.

use serde_json::{Value, json};

use super::harness::{ALL_QUESTIONS, Peer, Server, Way, audit, call};
use crate::support::{Home, eventually};

const MIRROR: &str = r#"
import { audio, image, link, resource, result } from "toolcell";
export const mirror = (value) => ({ value });
export const raw = (value) => result(value);
export const media = () => [
  image("AAEC", "image/png"),
  audio("AAEC", "audio/wav"),
  link("test://a", { name: "A", description: "about", mimeType: "text/plain" }),
  resource("test://b", "text", "text/plain"),
  resource("test://c", new Uint8Array([1, 2]), "application/octet-stream"),
];
"#;

const NUMBERS: &str = "[18446744073709551615,18446744073709551616,-9223372036854775809,\
    340282366920938463463374607431768211456,9007199254740993,0.1,1.5e+300,5e-324,-1.25]";

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn requests() -> Vec<Value> {
    let annotations =
        json!({ "audience": ["user"], "priority": 0.3, "lastModified": "2026-01-02T03:04:05Z" });
    let meta = json!({ "own/numbers": parsed(NUMBERS) });
    let block = json!({ "type": "text", "text": "a", "annotations": annotations, "_meta": meta });
    let linked =
        json!({ "type": "resource_link", "uri": "test://a", "name": "a", "title": "A", "size": 3 });
    let wants_news = json!({ "progressToken": "t", "io.modelcontextprotocol/logLevel": "debug" });
    // The direct route finds the arguments of a long message without parsing them.
    let long = "}\"{\\\n é\\".repeat(2000);
    let decoy = json!({ "arguments": { "text": "decoy" }, "own": long });
    vec![
        call("mirror", json!({ "value": parsed(NUMBERS) })),
        call("mirror", json!({ "value": { "arguments": { "a": [long, {}] } } })),
        call("add", json!({ "a": long, "b": "1" })),
        json!({ "_meta": decoy, "name": "echo", "arguments": { "text": "real" } }),
        json!({ "name": "echo", "arguments": null, "_meta": decoy }),
        call("mirror", parsed(r#"{"value":{"z":1.0,"a":[1e2,0.10,-0.0,null,true,{}]}}"#)),
        call("raw", json!({ "value": { "content": [block, linked], "_meta": meta } })),
        call("raw", json!({ "value": { "content": [], "structuredContent": { "z": 1, "a": 2 } } })),
        call("raw", json!({ "value": { "content": [], "isError": true } })),
        call("media", json!({})),
        call("echo", json!({ "text": "\"\\\n\u{0}\u{2028}é😀" })),
        call("add", json!({ "a": 9_007_199_254_740_993_i64, "b": "1" })),
        call("add", parsed(r#"{"a":5.0,"b":1e2}"#)),
        call("add", parsed(r#"{"a":18446744073709551616,"b":1}"#)),
        call("add", json!({ "a": 0.5, "b": 1 })),
        call("add", json!({ "a": i64::MAX, "b": 1 })),
        call("add", json!({ "a": 1 })),
        call("add", json!([1, 2])),
        call("counter", Value::Null),
        json!({ "name": "counter" }),
        json!({ "name": "counter", "_meta": { "own": 1, "progressToken": 7 } }),
        json!({ "name": "steps", "arguments": { "n": 2 }, "_meta": wants_news }),
        call("records", json!({ "n": 2 })),
        call("spin", json!({})),
        call("panic", json!({ "message": "no" })),
        call("no_such_tool", json!({})),
    ]
}

/// All that each kind of client hears for each request, and the arguments that reached the plugins.
fn transcript(grant: &str) -> (Vec<(String, Value)>, Vec<String>) {
    let home = Home::with(&["probe"]);
    home.write("home/plugins/mirror.js", MIRROR);
    home.config(&format!(
        "audit.arguments = true\n[plugins.mirror]\n{grant}\n[plugins.probe]\nlimits.fuel = 5_000_000\n{grant}"
    ));
    let server = Server::start(&home, &[]);
    server.at.settle();
    let mut peers = Peer::all(&home, &[], &server.at, &json!({}));
    peers.push(Peer::http(&server.at, Way::Sse, "2024-11-05", &json!({})));

    let (mut heard, mut calls) = (Vec::new(), 0);
    for peer in &mut peers {
        // Until its plugin has loaded, any call takes the general route.
        peer.result("tools/list", json!({}));
        for request in requests() {
            let mut response = peer.request("tools/call", request.clone());
            calls += usize::from(response["error"].is_null());
            if let Some(usage) = response.pointer_mut("/result/_meta/toolcell~1usage") {
                *usage = usage.as_object().unwrap().keys().cloned().collect();
            }
            let mut news = std::mem::take(&mut peer.unread);
            news.retain(|news| !news["method"].as_str().unwrap().ends_with("list_changed"));
            // `Value` does not compare the order of keys, and a model reads them in order.
            let ordered = response["result"]["structuredContent"].to_string();
            heard.push((format!("{} {request}", peer.name()), json!([response, news, ordered])));
        }
    }
    let lines =
        eventually("the audit trail", || Some(audit(&home)).filter(|lines| lines.len() == calls));
    let mut arguments = Vec::from_iter(lines.iter().map(|line| line["arguments"].to_string()));
    arguments.sort();
    (heard, arguments)
}

#[test]
fn both_routes_give_equal_answers_on_every_transport() {
    let (direct, general) = (transcript(""), transcript(ALL_QUESTIONS));
    let pairs = direct.0.iter().zip(&general.0);
    let differences: Vec<_> = pairs
        .filter(|(direct, general)| direct != general)
        .map(|((case, direct), (_, general))| {
            format!("{case}\n direct: {direct}\ngeneral: {general}")
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(direct.1, general.1);
    for answers in direct.0.chunks(requests().len()) {
        let (case, answer) = &answers[0];
        assert_eq!(answer[2], format!(r#"{{"value":{NUMBERS}}}"#), "{case}");
    }
}
