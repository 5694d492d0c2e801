//! Too much of whatever needs no grant.

use std::mem::forget;

use toolcell_sdk::{Content, ContentBody, Context, Level, Listing, ToolResult, tool};
use wasip2::cli::stdout::get_stdout;
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::io::poll::poll;
use wasip2::random::random::get_random_bytes;

/// Makes timers, and drops none.
#[tool]
fn hoard_timers() {
    loop {
        forget(subscribe_duration(1));
    }
}

/// Asks for this many random bytes, again and again.
#[tool]
fn random_loop(bytes: u64) {
    loop {
        get_random_bytes(bytes);
    }
}

/// Polls a long list, again and again.
#[tool]
fn poll_loop() {
    let ready = get_stdout();
    let ready = ready.subscribe();
    let list = vec![&ready; 9000];
    loop {
        poll(&list);
    }
}

/// Hands the host 16 MiB to copy, again and again.
#[tool]
fn copy_loop(context: &Context) {
    let text = "x".repeat(16 << 20);
    loop {
        context.resource_updated(&text);
    }
}

/// Hands the host 100 MiB at once.
#[tool]
fn huge_copy(context: &Context) {
    context.resource_updated(&"x".repeat(100 << 20));
}

/// Prints `line`, a MiB of it at a time, this many times.
#[tool]
fn print_flood(line: &str, mib: u32) {
    let (stdout, block) = (get_stdout(), line.repeat((1 << 20) / line.len()));
    (0..mib).for_each(|_| stdout.write(block.as_bytes()).expect("stdout takes everything"));
}

/// Sends the client many log messages and progress reports.
#[tool]
fn message_flood(context: &Context) {
    for step in 0..20_000 {
        context.log(Level::Error, step);
        context.progress(step.into(), None, None);
        context.list_changed(Listing::Tools);
    }
}

/// Returns this many empty blocks, and `_meta` of the caller's choice.
#[tool]
fn forge(blocks: usize, meta: Option<String>) -> ToolResult {
    let block = Content { body: ContentBody::Text(String::new()), extra: None };
    ToolResult { content: vec![block; blocks], structured: None, is_error: false, meta }
}
