//! The `tools` export.

use serde::de::DeserializeOwned;

use crate::bindings::tools::{self, Annotations, Outcome};
use crate::bindings::{Plugin, types};
use crate::registry::{About, in_source_order};
use crate::{Context, Error, Result, ToolResult};

/// What `#[tool]` registers. The schemas are functions, so that only listing pays for them.
pub struct Tool {
    pub about: About,
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
    pub input_schema: fn() -> String,
    pub output_schema: fn() -> Option<String>,
    pub call: fn(&str, &Context) -> Result<ToolResult>,
}

inventory::collect!(Tool);

impl Tool {
    fn definition(&self) -> tools::Tool {
        tools::Tool {
            name: self.about.name.into(),
            description: self.about.description(),
            input_schema: (self.input_schema)(),
            output_schema: (self.output_schema)(),
            annotations: Annotations {
                read_only: self.read_only,
                destructive: self.destructive,
                idempotent: self.idempotent,
                open_world: self.open_world,
                title: self.about.title.map(String::from),
            },
            extra: self.about.extra(),
        }
    }
}

impl tools::Guest for Plugin {
    fn list_tools() -> Result<Vec<tools::Tool>, String> {
        let tools = in_source_order(|tool: &Tool| &tool.about);
        Ok(tools.into_iter().map(Tool::definition).collect())
    }

    fn call_tool(name: String, arguments: String, context: types::Context) -> Outcome {
        let context = Context::from(context);
        let result = match inventory::iter::<Tool>().find(|tool| tool.about.name == name) {
            Some(tool) => (tool.call)(&arguments, &context),
            None => Err(format!("this plugin has no tool named {name}").into()),
        };
        match context.open_questions() {
            Some(questions) => Outcome::NeedsInput(questions),
            None => {
                Outcome::Done(result.unwrap_or_else(|error| ToolResult {
                    is_error: true,
                    ..error.message().into()
                }))
            }
        }
    }
}

pub fn parse_arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    if json.len() > 16 << 10 {
        // Grows the memory once. The parser's buffer then doubles in place, and leaves no copies.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(2 * json.len())));
    }
    serde_json::from_str(json)
        .map_err(|error| Error::Invalid(format!("Invalid arguments: {error}")))
}
