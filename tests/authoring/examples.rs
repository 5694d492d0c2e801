//! Every example answers.

use std::fs;

use serde_json::json;

use super::home_with_python;
use crate::support::{Client, Home, assert_has, built, repo, text, tool_error};

fn serve_script(path: &str) -> (Home, Client) {
    let home = home_with_python();
    home.run(&["build", repo("examples").join(path).to_str().unwrap()]).ends(0);
    let client = home.serve(&[]);
    (home, client)
}

/// Builds another toolchain's component beside its WIT, and returns what that printed too.
fn serve_component(example: &str) -> (Home, Client, String) {
    let home = Home::new();
    home.write("made.wasm", fs::read(built(&format!("plugins/{example}.wasm"))).unwrap());
    home.write(
        "wit/world.wit",
        fs::read(repo(&format!("examples/{example}/wit/world.wit"))).unwrap(),
    );
    // Compiling an interpreter takes long on a busy machine.
    home.config("[host]\ncompile_timeout = '10m'");
    let said = home.run(&["build", "made.wasm"]).ends(0);
    assert_has(&home.run(&["check"]).ends(0), "0 errors, 0 warnings");
    let client = home.serve(&[]);
    (home, client, said)
}

#[test]
fn rust() {
    let result = Home::with(&["rust"]).call("count_words", json!({ "text": "b a B", "top": 1 }));
    assert_eq!(result["structuredContent"], json!({ "words": 3, "commonest": ["b"] }));
}

#[test]
fn python() {
    let (_home, mut client) = serve_script("python/notes.py");
    text(&client.call("add_note", json!({ "title": "Shopping", "text": "Buy tea" })));
    assert_has(&text(&client.call("search_notes", json!({ "query": "TEA" }))), "Shopping");
}

#[test]
fn javascript() {
    let (_home, mut client) = serve_script("javascript/words.js");
    assert_eq!(text(&client.call("slugify", json!({ "title": "Héllo, World" }))), "hello-world");
}

#[test]
fn typescript() {
    let (_home, mut client) = serve_script("typescript/tasks");
    text(&client.call("add_task", json!({ "title": "Buy tea" })));
    assert_eq!(client.call("finish_task", json!({ "id": 1 }))["structuredContent"]["done"], true);
}

#[test]
fn c() {
    let home = Home::with(&["c"]);
    let mut client = home.serve(&[]);
    let label = "\"é\" \\ 😀\n";
    // The first member holds what a careless reader would take for the others.
    let decoy = json!([{ "numbers": [9] }, "\"numbers\": [9], \\", null]);
    let arguments = json!({ "x": decoy, "numbers": [1, -2.5, 1.05e1], "label": label });
    assert_eq!(
        client.call("summarize_numbers", arguments)["structuredContent"],
        json!({ "label": label, "count": 3, "mean": 3, "least": -2.5, "greatest": 10.5 })
    );
    let empty = client.call("summarize_numbers", json!({ "numbers": [] }));
    assert_eq!(tool_error(&empty), "There are no numbers.");

    // Spelled as Python's clients spell it.
    client.write(
        r#"{"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": {"name": "summarize_numbers", "arguments": { "\u006cabel" : "\u00e9\u20ac\ud83d\ude00\/" , "numbers" : [ 1 , 2 ] }}}"#,
    );
    client.write("\n");
    let summary = &client.finish(99)["structuredContent"];
    assert_eq!((&summary["label"], &summary["count"]), (&json!("é€😀/"), &json!(2)));
}

#[test]
fn go() {
    let home = Home::with(&["go"]);
    let mut client = home.serve(&[]);
    let mut convert = |csv: &str| client.call("csv_to_markdown", json!({ "csv": csv }));
    assert_eq!(text(&convert("a,b\r\n1,\"x|y\"")), "| a | b |\n|---|---|\n| 1 | x\\|y |\n");
    assert_eq!(text(&convert(&"one,two\n".repeat(30_000))).lines().count(), 30_001);
    assert_has(&tool_error(&convert("a,b\n1")), "wrong number of fields");
}

#[test]
fn componentize_py() {
    assert!(built("plugins/componentize-py.wasm").metadata().unwrap().len() > 15 << 20);
    let (_home, mut client, said) = serve_component("componentize-py");
    assert_has(&said, "Compares two texts line by line.");
    let mut tools = client.tools();
    tools.sort();
    assert_eq!(tools, ["closest_word", "compare_texts"]);
    assert_eq!(
        client.call("compare_texts", json!({ "before": "a\nb", "after": "a\nc" }))["structuredContent"],
        json!({ "likeness": 0.5, "changed_lines": ["- b", "+ c"] })
    );
    let mut closest =
        |word| client.call("closest_word", json!({ "word": word, "choices": ["tea"] }));
    assert_eq!(text(&closest("teas")), "tea");
    assert_eq!(tool_error(&closest("milk")), "Nothing is like 'milk'.");
}

#[test]
fn jco() {
    let (_home, mut client, said) = serve_component("jco");
    assert_has(&said, "Splits a URL into its parts.");
    assert_eq!(client.tools(), ["parse_url"]);
    assert_eq!(
        client.call("parse_url", json!({ "url": "https://example.com:81/a?b=c" }))["structuredContent"],
        json!({ "host": "example.com", "port": 81, "path": "/a", "query": [["b", "c"]] })
    );
    assert_eq!(tool_error(&client.call("parse_url", json!({ "url": "x" }))), "x is not a URL.");
}
