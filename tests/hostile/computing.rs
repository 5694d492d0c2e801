//! Plugins that need no import to do harm.

use serde_json::json;

use super::arena::Arena;
use super::{BRIEF, component};
use crate::support::{assert_has, failure};

#[track_caller]
fn stopped(wat: &str, config: &str, kind: &str, says: &str) {
    assert_has(&failure(&Arena::wat(wat, config).call("run", json!({})), kind), says);
}

#[test]
fn endless_loop() {
    let wat = component("(func $run (loop (br 0)))");
    stopped(&wat, "limits = { fuel = 50_000_000 }", "fuel", "fuel limit of 50000000");
}

#[test]
fn endless_start_function() {
    let wat = component("(func $run) (func $start (loop (br 0))) (start $start)");
    stopped(&wat, BRIEF, "timeout", "500ms");
}

#[test]
fn endless_tail_calls() {
    stopped(&component("(func $run (return_call $run))"), BRIEF, "timeout", "500ms");
}

#[test]
fn endless_recursion() {
    stopped(&component("(func $run (call $run))"), "", "trap", "call stack exhausted");
}

#[test]
fn loop_around_memory_fill() {
    let fill = "(memory.fill (i32.const 0) (i32.const 1) (i32.const 0x4000000))";
    let wat = component(&format!("(memory 1024) (func $run (loop {fill} (br 0)))"));
    stopped(&wat, BRIEF, "timeout", "500ms");
}

/// The runtime copies and checks the string, which burns no fuel.
#[test]
fn loop_passing_a_long_string_between_components() {
    let wat = r#"(component
      (component $callee
        (core module $m
          (memory (export "memory") 512)
          (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 0))
          (func (export "take") (param i32 i32)))
        (core instance $i (instantiate $m))
        (func (export "take") (param "text" string)
          (canon lift (core func $i "take") (memory (core memory $i "memory")) (realloc (core func $i "realloc")))))
      (component $caller
        (import "take" (func $take (param "text" string)))
        (core module $store (memory (export "memory") 512))
        (core instance $store (instantiate $store))
        (core func $take (canon lower (func $take) (memory (core memory $store "memory"))))
        (core module $m
          (import "" "take" (func $take (param i32 i32)))
          (func (export "run") (loop (call $take (i32.const 0) (i32.const 0x2000000)) (br 0))))
        (core instance $i (instantiate $m (with "" (instance (export "take" (func $take))))))
        (func (export "run") (canon lift (core func $i "run"))))
      (instance $callee (instantiate $callee))
      (instance $caller (instantiate $caller (with "take" (func $callee "take"))))
      (export "run" (func $caller "run")))"#;
    stopped(wat, BRIEF, "timeout", "500ms");
}

#[test]
fn memory_that_grows_without_end() {
    let grow = "(memory.fill (i32.shl (memory.grow (i32.const 64)) (i32.const 16)) (i32.const 1) (i32.const 0x400000))";
    let wat = component(&format!("(memory 1) (func $run (loop {grow} (br 0)))"));
    stopped(&wat, "limits = { memory = '128 MiB' }", "memory", "128 MiB");
}

#[test]
fn memory_that_starts_huge() {
    stopped(&component("(memory 65536) (func $run)"), "", "memory", "256 MiB");
}

#[test]
fn memory_of_64_bits() {
    let wat = component("(memory i64 1) (func $run (drop (memory.grow (i64.const 0x100000000))))");
    stopped(&wat, "", "memory", "256 MiB");
}

#[test]
fn many_memories_that_are_each_within_the_limit() {
    stopped(&component(&("(memory 3000)".repeat(20) + "(func $run)")), "", "memory", "256 MiB");
}

#[test]
fn many_empty_memories_that_reserve_address_space() {
    stopped(
        &component(&("(memory 0)".repeat(100) + "(func $run)")),
        "",
        "trap",
        "memory count too high",
    );
}

#[test]
fn table_that_grows_without_end() {
    let grow = "(drop (table.grow (ref.null func) (i32.const 100000)))";
    let wat = component(&format!("(table 0 funcref) (func $run (loop {grow} (br 0)))"));
    stopped(&wat, "", "memory", "elements in one table");
}

#[test]
fn garbage_collected_objects_that_are_never_let_go() {
    let wat = component(
        "(type $bytes (array i8)) (type $link (struct (field anyref) (field (ref $bytes))))
         (func $run (local $all anyref)
           (loop (local.set $all (struct.new $link (local.get $all) (array.new_default $bytes (i32.const 1000000)))) (br 0)))",
    );
    stopped(&wat, "limits = { memory = '64 MiB' }", "memory", "64 MiB");
}

#[test]
fn many_core_instances() {
    let wat = component("(func $run)").replace(
        "(core instance $i",
        &("(core instance (instantiate $m))".repeat(500) + "(core instance $i"),
    );
    stopped(&wat, "", "trap", "instance count too high");
}

#[test]
fn handles_that_are_never_dropped() {
    let wat = r#"(component
      (type $thing (resource (rep i32)))
      (core func $new (canon resource.new $thing))
      (core module $m
        (import "" "new" (func $new (param i32) (result i32)))
        (func (export "run") (loop (drop (call $new (i32.const 1))) (br 0))))
      (core instance $i (instantiate $m (with "" (instance (export "new" (func $new))))))
      (func (export "run") (canon lift (core func $i "run"))))"#;
    stopped(wat, "", "trap", "handle");
}

#[test]
fn read_past_the_end_of_memory() {
    let wat = component("(memory 1) (func $run (drop (i32.load (i32.const 0x10000))))");
    stopped(&wat, "", "trap", "out of bounds");
}

/// A tool that returns `length` items of type `result` at address 8, where memory is filled with
/// the word `fill`.
fn returning(result: &str, length: u32, fill: u64) -> String {
    format!(
        r#"(component
          (core module $m
            (memory (export "memory") 256)
            (func (export "run") (result i32) (local $at i32)
              (loop
                (i64.store (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i64.const {fill}))
                (br_if 0 (i32.lt_u (local.get $at) (i32.const 0x100000))))
              (i32.store (i32.const 0) (i32.const 8))
              (i32.store (i32.const 4) (i32.const {length}))
              (i32.const 0)))
          (core instance $i (instantiate $m))
          (func (export "run") (result {result}) (canon lift (core func $i "run") (memory (core memory $i "memory")))))"#
    )
}

#[test]
fn result_that_points_outside_memory() {
    stopped(&returning("string", 1 << 30, 0), "", "trap", "out of bounds");
}

#[test]
fn result_that_is_not_utf8() {
    stopped(&returning("string", 8, u64::MAX), "", "trap", "utf-8");
}

/// Each item is the same 1 MiB of zeroes, at 2 MiB.
const SHARED_MIB: u64 = (1 << 20 << 32) | (2 << 20);

#[test]
fn result_of_100_gib_in_one_mib() {
    stopped(&returning("(list string)", 100_000, SHARED_MIB), "", "output", "8 MiB");
}

#[test]
fn result_that_escaping_makes_six_times_larger() {
    stopped(&returning("(list string)", 120, SHARED_MIB), "", "output", "8 MiB");
}

#[test]
fn memory_held_by_many_calls_leaves_some_for_the_neighbour() {
    let wat = component("(memory 16) (func $run (loop (br 0)))");
    let config = "limits = { timeout = '10m', fuel = 9_000_000_000_000_000, concurrency = 20 }\n[host]\nmemory = '16 MiB'";
    let mut arena = Arena::wat(&wat, config);
    let calls: Vec<u64> = (0..20).map(|_| arena.client.begin_call("run", json!({}))).collect();
    let refused = arena
        .until(|arena| arena.client.unread.iter().find(|message| message["id"].is_u64()).cloned());
    assert_has(&failure(&refused["result"], "memory"), "host's memory limit of 16 MiB");
    for id in calls {
        arena.client.notify("notifications/cancelled", json!({ "requestId": id }));
    }
}
