//! Real clients: the programs of `examples/clients/`, and the Inspector.

use std::process::Command;

use serde_json::json;

use super::harness::{ALICE, Server, StandIn, each, node, two_callers};
use crate::support::{Home, Run, assert_has, built, repo, text};

const TOOLCELL: &str = env!("CARGO_BIN_EXE_toolcell");

/// What each example prints after its first line and the list of tools.
const ANSWERS: &str = r#"add: 15
add_tool: 13
sub_tool: -3
get_stock: {"sku":"PEN-001","quantity":18}
get_stock: {"sku":"BOOK-002","quantity":0}
get_stock failed: Unknown SKU: CUP-9
"#;

fn python(environment: &str, program: &str) -> Command {
    let mut command = Command::new(built(&format!("tools/{environment}/bin/python")));
    command.arg(repo(program));
    command
}

fn typescript(program: &str) -> Command {
    let mut command = node();
    command.arg(repo(program));
    command
}

fn urls(server: &Server) -> [String; 2] {
    server.at.settle();
    ["mcp", "sse"].map(|path| format!("http://{}/{path}", server.at.address))
}

fn works_everywhere(client: impl Fn() -> Command, greeting: &str) {
    let home = Home::new();
    let server = Server::start(&home, &["--demo"]);
    let [streamable, sse] = urls(&server);
    let [calculator, inventory] = ["calculator", "inventory"]
        .map(|name| built(&format!("plugins/{name}.wasm")).display().to_string());
    for target in [
        &[&*streamable][..],
        &[&*sse],
        &[TOOLCELL, "serve", "--demo"],
        &[TOOLCELL, "serve", "--plugins", &calculator, "--plugins", &inventory],
    ] {
        let run = Run::of(client().args(target).env("TOOLCELL_HOME", home.path("home")));
        run.ends(0);
        let [first, tools, answers] = run.stdout.splitn(3, '\n').collect::<Vec<_>>()[..] else {
            panic!("{target:?}: {}", run.stdout)
        };
        assert_eq!((first, answers), (greeting, ANSWERS), "{target:?}");
        for tool in ["add", "add_tool", "sub_tool", "get_stock"] {
            assert!(tools.split(' ').any(|listed| listed == tool), "{target:?}: {tools}");
        }
    }
}

#[test]
fn python_mcp_1() {
    works_everywhere(|| python("mcp1", "examples/clients/mcp1.py"), "MCP 2025-11-25");
}

#[test]
fn python_mcp_2() {
    works_everywhere(|| python("mcp2", "examples/clients/mcp2.py"), "MCP 2026-07-28");
}

#[test]
fn typescript_sdk_1() {
    works_everywhere(|| typescript("examples/clients/sdk1.ts"), "server: toolcell");
}

#[test]
fn typescript_client_2() {
    works_everywhere(|| typescript("examples/clients/client2.ts"), "MCP 2026-07-28");
}

#[test]
fn the_inspector_finds_the_schemas_portable_and_calls_a_tool() {
    let home = Home::new();
    home.config(two_callers(&home));
    let server = Server::start(&home, &["--demo"]);
    let [streamable, sse] = urls(&server);
    let inspect = |target: &[&str], flags: &[&str]| {
        let run = Run::of(
            node()
                .arg(repo("node_modules/.bin/mcp-inspector"))
                .arg("--cli")
                .args(target)
                .arg("--")
                .args(flags)
                .env("HOME", home.path("")),
        );
        run.ends(0);
        run.json()
    };
    let (token, own_home) = (
        format!("Authorization: Bearer {ALICE}"),
        format!("TOOLCELL_HOME={}", home.path("home").display()),
    );
    let add = ["--method", "tools/call", "--tool-name", "add", "--tool-arg", "a=10", "b=5"];
    for (target, flags) in [
        (&[&*streamable][..], &["--header", &token, "--protocol-era", "modern"][..]),
        (&[&*sse], &["--header", &token]),
        (&[TOOLCELL, "serve", "--demo"], &["-e", &own_home]),
    ] {
        assert_eq!(text(&inspect(target, &[flags, &add].concat())), "15");
    }
    let listed =
        inspect(&[&streamable], &["--header", &token, "--method", "tools/list", "--strict"]);
    assert!(each(&listed["tools"], "name").contains(&"get_stock"));
}

#[test]
fn the_python_client_answers_a_question_in_both_eras() {
    let home = Home::with(&["probe"]);
    home.config("[plugins.probe]\nask = ['user']");
    let server = Server::start(&home, &[]);
    let run = Run::of(python("mcp2", "tests/protocol/answer.py").arg(&urls(&server)[0]));
    run.ends(0);
    let conversation = "[probe] What is your name?\nHello, Ada!\n";
    assert_eq!(run.stdout, format!("2025-11-25\n{conversation}2026-07-28\n{conversation}"));
}

#[test]
fn a_chat_model_gets_the_tools_as_functions_and_their_results_as_messages() {
    let (home, api) = (Home::new(), StandIn::new());
    let server = Server::start(&home, &["--demo"]);
    let mut chat = python("mcp2", "examples/clients/chat.py");
    chat.args(["How many pens are there?", &urls(&server)[0]])
        .env("OPENAI_BASE_URL", format!("{}/v1/", api.url))
        .env("OPENAI_API_KEY", "stand-in")
        .env("OPENAI_MODEL", "any");
    let chat = std::thread::spawn(move || Run::of(&mut chat));
    let saying = |message| json!({ "choices": [{ "message": message }] });

    let first = api.visit();
    assert_eq!(first.path(), "/v1/chat/completions");
    assert_eq!(first.head.header("authorization"), "Bearer stand-in");
    assert_eq!(
        first.body["messages"],
        json!([{ "role": "user", "content": "How many pens are there?" }])
    );
    let mut functions =
        first.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let stock = functions.find(|function| function["name"] == "get_stock").unwrap();
    assert_eq!(stock["parameters"]["required"], json!(["sku"]));
    let calls = [("get_stock", r#"{"sku":"pen-001"}"#), ("invented", "{}"), ("add", "{")].map(|(name, arguments)| {
        json!({ "id": name, "type": "function", "function": { "name": name, "arguments": arguments } })
    });
    first.answer(saying(json!({ "role": "assistant", "content": null, "tool_calls": calls })));

    let second = api.visit();
    let results = json!(second.body["messages"].as_array().unwrap()[2..]);
    assert_eq!(each(&results, "tool_call_id"), ["get_stock", "invented", "add"]);
    let contents = each(&results, "content");
    assert_eq!(contents[0], r#"{"sku":"PEN-001","quantity":18}"#);
    assert_has(contents[1], "Unknown tool");
    assert_has(contents[2], "Error");
    second.answer(saying(json!({ "role": "assistant", "content": "There are 18." })));
    let run = chat.join().unwrap();
    run.ends(0);
    assert_eq!(run.stdout, "There are 18.\n");
}
