//! The component that runs JavaScript and TypeScript plugins.
//!
//! Rust does what needs a parser or WASI: it finds and compiles modules, reads signatures, and
//! gives the engine a few primitives. Everything that scripts see is JavaScript, in `lib/`.

mod engine;
mod erase;
mod modules;
mod native;
mod signature;
mod source;
mod wire;

mod bindings {
    wit_bindgen::generate!({
        path: ["../../wit", "../script.wit"],
        inline: "
            package toolcell:javascript;
            world runtime {
                include toolcell:plugin/tool-plugin@0.1.0;
                export toolcell:script/loader@0.1.0;
            }
        ",
        world: "toolcell:javascript/runtime",
        generate_all,
    });

    use super::Runtime;
    export!(Runtime);
}

use rquickjs::convert::List;

use bindings::exports::toolcell::plugin::tools::{self, Context, Outcome, Tool};
use bindings::exports::toolcell::script::loader;

struct Runtime;

impl loader::Guest for Runtime {
    fn load(entry: String) -> Result<(), String> {
        engine::call("load", (entry,))
    }
}

impl tools::Guest for Runtime {
    fn list_tools() -> Result<Vec<Tool>, String> {
        engine::call("listTools", ())
    }

    fn call_tool(name: String, arguments: String, context: Context) -> Outcome {
        let can_ask = context.can_ask.bits();
        let outcome = match context.state {
            None => {
                engine::call("callTool", (name, has_long_number(&arguments), arguments, can_ask))
            }
            Some(state) => {
                let answers: Vec<_> = context.answers.into_iter().map(List).collect();
                engine::call(
                    "resume",
                    (String::from_utf8_lossy(&state).into_owned(), answers, can_ask),
                )
            }
        };
        outcome.unwrap_or_else(|error| wire::text_result(error, true))
    }
}

/// Whether JSON might hold an integer beyond 2^53, which has 16 digits.
fn has_long_number(json: &str) -> bool {
    // Any run of 16 covers a multiple of 16, so most bytes need no look.
    let bytes = json.as_bytes();
    (0..bytes.len()).step_by(16).any(|at| {
        let after = bytes[at..].iter().take(16).take_while(|byte| byte.is_ascii_digit()).count();
        let before =
            bytes[..at].iter().rev().take(16).take_while(|byte| byte.is_ascii_digit()).count();
        before + after >= 16
    })
}
