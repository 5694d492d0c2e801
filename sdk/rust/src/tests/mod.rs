//! The attributes' code, driven through the exports as the host would drive it.

mod prompts_and_resources;
mod questions;
mod schemas;
mod tools;

use serde_json::Value;

use crate::bindings::tools::{Guest, Outcome, Tool};
use crate::bindings::{Plugin, types};
use crate::{QuestionKinds, ToolResult};

fn context(answers: &[(&str, Value)]) -> types::Context {
    types::Context {
        answers: answers.iter().map(|(key, result)| ((*key).into(), result.to_string())).collect(),
        state: None,
        can_ask: QuestionKinds::all(),
    }
}

fn call(name: &str, arguments: Value) -> ToolResult {
    match Plugin::call_tool(name.into(), arguments.to_string(), context(&[])) {
        Outcome::Done(result) => result,
        Outcome::NeedsInput(questions) => panic!("{name} asked {questions:?}"),
    }
}

fn definition(name: &str) -> Tool {
    Plugin::list_tools().unwrap().into_iter().find(|tool| tool.name == name).unwrap()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}
