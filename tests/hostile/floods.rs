//! Too much of the host calls that need no grant.

use serde_json::{Value, json};

use super::arena::Arena;
use super::{BRIEF, ONE_TOOL, PRINT_DATA, command};
use crate::support::{assert_has, failure, text, tool_error};

#[track_caller]
fn stopped(tool: &str, arguments: Value, config: &str, kind: &str, says: &str) {
    assert_has(&failure(&Arena::rust(config).call(tool, arguments), kind), says);
}

#[test]
fn host_resources_that_are_never_dropped() {
    stopped("hoard_timers", json!({}), "", "trap", "1024");
}

#[test]
fn a_terabyte_of_random_bytes() {
    stopped("random_loop", json!({ "bytes": 1_u64 << 40 }), "", "trap", "exceeds limit 1048576");
}

#[test]
fn loop_around_random_bytes() {
    stopped("random_loop", json!({ "bytes": 1 << 20 }), BRIEF, "timeout", "500ms");
}

#[test]
fn loop_around_a_long_poll() {
    stopped("poll_loop", json!({}), BRIEF, "timeout", "500ms");
}

#[test]
fn loop_around_a_large_copy() {
    stopped("copy_loop", json!({}), BRIEF, "timeout", "500ms");
}

#[test]
fn one_huge_copy() {
    stopped("huge_copy", json!({}), "", "output", "8 MiB");
}

#[test]
fn result_of_many_empty_blocks() {
    stopped(
        "forge",
        json!({ "blocks": 40_000 }),
        "limits = { output = '1 MiB' }",
        "output",
        "1 MiB",
    );
}

#[test]
fn result_that_forges_the_hosts_fields() {
    let meta = json!({ "toolcell/usage": 0, "toolcell/denied": ["x"], "own": 1 }).to_string();
    let meta = Arena::rust("").call("forge", json!({ "blocks": 1, "meta": meta }))["_meta"].take();
    assert!(
        meta["own"] == 1 && meta["toolcell/usage"].is_object() && meta["toolcell/denied"].is_null(),
        "{meta}"
    );
}

#[test]
fn floods_of_stdout_blank_lines_and_wasi_logging() {
    let mut arena = Arena::rust("");
    let floods = [
        ("print_flood", json!({ "line": "{\"jsonrpc\":\"2.0\"}\n", "mib": 20 })),
        ("print_flood", json!({ "line": "no end ", "mib": 20 })),
        ("print_flood", json!({ "line": "\n", "mib": 20 })),
        ("wasi_log", json!({ "text": "x".repeat(1000), "times": 10_000 })),
    ];
    for (done, (tool, arguments)) in floods.into_iter().enumerate() {
        text(&arena.call(tool, arguments));
        arena.until(|arena| {
            (arena.client.log().matches("is not logged").count() > done).then_some(())
        });
    }
    assert!(arena.client.log().len() < 4 * (80 << 10));
    assert!(arena.client.unread.iter().all(|message| message["method"].is_string()));
}

#[test]
fn floods_of_progress_log_messages_and_list_changes() {
    let mut arena = Arena::rust("");
    arena.client.result("logging/setLevel", json!({ "level": "debug" }));
    arena.client.hear("notifications/tools/list_changed");
    let id = arena
        .client
        .begin("tools/call", json!({ "name": "message_flood", "_meta": { "progressToken": 1 } }));
    text(&arena.finish(id));
    arena.client.hear("notifications/tools/list_changed");
    let count = |method: &str| {
        arena.client.unread.iter().filter(|message| message["method"] == method).count()
    };
    assert_eq!(count("notifications/message"), 1001);
    assert!((1000..1400).contains(&count("notifications/progress")));
    assert_eq!(count("notifications/tools/list_changed"), 0);
}

fn run(data: &[u8], call: &str, config: &str) -> Value {
    Arena::wat(&command(ONE_TOOL, data, call), config).call("run", json!({}))
}

#[test]
fn command_that_prints_without_end() {
    let result = run(&[b'x'; 10_000], &format!("(loop {PRINT_DATA} (br 0))"), "");
    assert_has(&failure(&result, "output"), "8 MiB");
}

#[test]
fn command_that_fails_with_32_mib_on_stderr() {
    let call = "(call $write (i32.const 2) (i32.const 0x2000000) (i32.const 0x1f00000)) (call $exit (i32.const 1))";
    let said = tool_error(&run(b"", call, ""));
    assert!(said.starts_with("[earlier output left out]") && said.len() < 200_000);
}

#[test]
fn command_that_loops_around_a_write() {
    let call =
        "(loop (call $write (i32.const 2) (i32.const 0x2000000) (i32.const 0x100000)) (br 0))";
    failure(&run(b"", call, BRIEF), "timeout");
}

#[test]
fn command_that_asks_for_32_mib_of_random_bytes() {
    let call = "(drop (call $random (i32.const 0x2000000) (i32.const 0x2000000)))";
    assert_has(&failure(&run(b"", call, ""), "trap"), "exceeds limit");
}

#[test]
fn command_that_prints_bytes_that_are_not_text() {
    assert_has(&failure(&run(b"\xff\xfe", PRINT_DATA, ""), "trap"), "not UTF-8");
}

#[test]
fn command_that_writes_orders_to_the_terminal() {
    let wat = command(
        ONE_TOOL,
        b"\x1b]0;title\x07\r2030 ERROR forged\xc2\x9b",
        "(call $print_data (i32.const 2)) (call $exit (i32.const 1))",
    );
    let mut arena = Arena::wat(&wat, "");
    tool_error(&arena.call("run", json!({})));
    for shown in [arena.client.logged("forged"), arena.home.run(&["call", "run"]).ends(1)] {
        assert_has(&shown, r"\u{1b}]0;title\u{7}\r2030 ERROR forged\u{9b}");
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}']), "{shown:?}");
    }
}
