//! `toolcell/native.rs`, for hyper-mcp.

use extism_pdk::{Error, FnResult, plugin_fn};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, from_str, json};
use work::Record;

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

#[derive(Deserialize)]
struct Add {
    a: i64,
    b: i64,
}

#[derive(Deserialize)]
struct Echo {
    text: String,
}

#[derive(Deserialize)]
struct Restock {
    records: Vec<Record>,
}

#[plugin_fn]
pub fn list_tools(_: ()) -> FnResult<String> {
    let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
    Ok(json!({ "tools": Value::from_iter(["add", "echo", "restock"].map(tool)) }).to_string())
}

#[plugin_fn]
pub fn call_tool(input: String) -> FnResult<String> {
    let Request { name, arguments } = from_str::<Input>(&input)?.request;
    let text = match name {
        "add" => from_str(arguments.get()).map(|Add { a, b }| a.wrapping_add(b).to_string())?,
        "echo" => from_str::<Echo>(arguments.get())?.text,
        "restock" => {
            serde_json::to_string(&work::restock(from_str::<Restock>(arguments.get())?.records))?
        }
        _ => return Err(Error::msg("no such tool").into()),
    };
    Ok(format!(r#"{{"content":[{{"type":"text","text":{}}}]}}"#, serde_json::to_string(&text)?))
}
