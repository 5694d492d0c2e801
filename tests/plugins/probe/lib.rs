//! Tools that exercise each limit and grant, for the host's end-to-end tests.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcell_sdk::http::Request;
use toolcell_sdk::{Answer, Context, Level, Result, tool};

const MIB: usize = 1 << 20;

/// Returns the text.
#[tool(read_only)]
fn echo(text: String) -> String {
    text
}

/// Adds two integers.
#[tool(read_only)]
fn add(a: i64, b: i64) -> Result<i64> {
    Ok(a.checked_add(b).ok_or("overflow")?)
}

/// Computes for ever.
#[tool]
fn spin() {
    loop {
        black_box(());
    }
}

/// Waits for this many milliseconds.
#[tool]
fn sleep(ms: u64) -> String {
    std::thread::sleep(Duration::from_millis(ms));
    format!("slept {ms} ms")
}

/// Fills this many MiB of memory, and traps if refused.
#[tool]
fn hog(mib: usize) -> String {
    black_box(vec![1_u8; mib.saturating_mul(MIB)]);
    format!("held {mib} MiB")
}

/// Reserves this many MiB of memory, and succeeds even if refused.
#[tool]
fn try_hog(mib: usize) -> String {
    let mut memory = Vec::<u8>::new();
    let reserved = memory.try_reserve_exact(mib.saturating_mul(MIB));
    black_box(memory);
    let verb = if reserved.is_ok() { "held" } else { "refused" };
    format!("{verb} {mib} MiB")
}

/// Panics with the message.
#[tool]
fn panic(message: &str) {
    panic!("{message}");
}

/// Returns this many bytes of text.
#[tool]
fn big(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Writes the text as a line to both stdout and stderr.
#[tool]
fn print(text: &str) -> &'static str {
    println!("{text}");
    eprintln!("{text}");
    "printed"
}

/// Counts the calls that this instance has seen, this one included.
#[tool]
fn counter() -> u64 {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

/// Reports progress and logs at the info level, n times each.
#[tool]
fn steps(context: &Context, n: u32) -> u32 {
    for step in 1..=n {
        let message = format!("step {step}");
        context.progress(step.into(), Some(n.into()), Some(&message));
        context.log(Level::Info, message);
    }
    n
}

/// Reads an environment variable.
#[tool]
fn env(name: &str) -> Result<String, String> {
    std::env::var(name).map_err(|error| format!("{name}: {error}"))
}

/// Reads a text file.
#[tool]
fn read(path: &str) -> Result<String, String> {
    std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))
}

/// Writes a text file.
#[tool]
fn write(path: &str, text: &str) -> Result<String> {
    std::fs::write(path, text).map_err(|error| format!("{path}: {error}"))?;
    Ok(format!("wrote {} bytes", text.len()))
}

#[derive(Serialize, JsonSchema)]
struct Response {
    status: u16,
    headers: BTreeMap<String, String>,
    body: String,
}

/// Sends an HTTP request.
#[tool]
fn http(
    method: &str,
    url: &str,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
) -> Result<Response> {
    let mut request = Request::new(method, url);
    for (name, value) in headers.unwrap_or_default() {
        request = request.header(&name, &value);
    }
    if let Some(body) = body {
        request = request.body(body);
    }
    let response = request.send()?;
    Ok(Response {
        status: response.status,
        body: response.text()?.into(),
        headers: response.headers.into_iter().collect(),
    })
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

/// Asks the user's name and greets them.
#[tool]
fn ask_name(context: &Context) -> Result<String> {
    Ok(match context.elicit("name", "What is your name?")? {
        Answer::Accepted(Person { name }) => format!("Hello, {name}!"),
        Answer::Declined | Answer::Cancelled => "Hello, stranger!".into(),
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Record {
    id: u32,
    name: String,
    active: bool,
}

#[derive(Serialize, JsonSchema)]
struct Records {
    records: Vec<Record>,
}

/// Returns n small records.
#[tool(read_only)]
fn records(n: u32) -> Records {
    let record = |id| Record { id, name: format!("record {id}"), active: id % 2 == 0 };
    Records { records: (0..n).map(record).collect() }
}

/// Counts records.
#[tool(read_only)]
fn count_records(records: &[Record]) -> usize {
    records.len()
}
