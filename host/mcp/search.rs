//! `serve --search`: two tools that never change, one to find a tool and one to call it. For clients
//! that never read the list again, and for catalogs too large for a model's context.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::catalog::{Caller, Outcome, Served, Snapshot};
use crate::plugin::{Reply, ToolResult, invalid_arguments, text_block};

pub const SEARCH: &str = "search_tools";
pub const CALL: &str = "call_tool";
const MOST_FOUND: usize = 10;
const MOST_WORDS: usize = 32;

pub fn tools() -> Value {
    let search = json!({
        "name": SEARCH,
        "description": "Finds tools by keywords, and gives their descriptions and input schemas. Tools come and go, so search before concluding that one is missing. An empty query lists them all, a page at a time.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": { "type": "string", "description": "Words for what the tool should do" },
                "offset": { "type": "integer", "minimum": 0, "description": "How many matches to pass over" },
            },
        },
        "annotations": { "readOnlyHint": true },
    });
    let call = json!({
        "name": CALL,
        "description": "Calls a tool that search_tools has found.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The tool's name" },
                "arguments": { "type": "object", "properties": {}, "additionalProperties": true, "description": "Arguments that fit the tool's input schema" },
            },
            "required": ["name"],
        },
    });
    json!({ "tools": [search, call] })
}

/// Reads the arguments of one of the two tools, with the leniency that every tool has.
fn read<T: for<'a> Deserialize<'a>>(
    tool: usize,
    arguments: Map<String, Value>,
) -> Result<T, Box<Outcome>> {
    let (mut arguments, tool) = (Value::from(arguments), &tools()["tools"][tool]);
    let read = crate::plugin::coerce(&mut arguments, &tool["inputSchema"]).and_then(|_| {
        serde_json::from_str(&arguments.to_string()).map_err(|error| error.to_string())
    });
    read.map_err(|why| {
        Outcome::unrun(Err(invalid_arguments(tool["name"].as_str().unwrap_or_default(), &why)))
            .into()
    })
}

#[derive(Deserialize)]
pub struct Wrapped {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

pub fn unwrap_call(arguments: Map<String, Value>) -> Result<Wrapped, Box<Outcome>> {
    read(1, arguments)
}

pub fn search(snapshot: &Snapshot, caller: &Caller, arguments: Map<String, Value>) -> Outcome {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Search {
        query: String,
        offset: usize,
    }
    let Search { query, offset } = match read(0, arguments) {
        Ok(search) => search,
        Err(outcome) => return *outcome,
    };
    let query = query.to_lowercase();
    let words: Vec<&str> = query
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(MOST_WORDS)
        .collect();
    let score = |served: &Served| {
        let name = format!("{} {}", served.plugin.name, served.name).to_lowercase();
        let description = served.definition().description().to_lowercase();
        let found = words.iter().map(|word| {
            word.len()
                * (3 * usize::from(name.contains(word)) + usize::from(description.contains(word)))
        });
        if served.name.eq_ignore_ascii_case(query.trim()) { usize::MAX } else { found.sum() }
    };
    let mut found: Vec<(usize, &Served)> =
        snapshot.tools.iter(caller).map(|served| (score(served), served)).collect();
    found.retain(|(score, _)| *score > 0 || words.is_empty());
    found.sort_by_key(|(score, _)| Reverse(*score));

    let page: Vec<_> =
        found.iter().skip(offset).take(MOST_FOUND).map(|(_, served)| served.listed()).collect();
    let json = serde_json::value::to_raw_value(&json!({ "matches": found.len(), "tools": page }))
        .expect("it is JSON");
    let content = vec![text_block(json.get().to_owned())];
    Outcome::unrun(Ok(Reply::Tool(ToolResult {
        content,
        structured: Some(json),
        ..ToolResult::default()
    })))
}
