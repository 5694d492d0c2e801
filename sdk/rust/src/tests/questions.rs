use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context;
use crate::bindings::Plugin;
use crate::bindings::tools::{Guest, Outcome};
use crate::{Answer, Context, Level, NeedsInput, tool};

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[tool]
fn interview(context: &Context) -> Result<String, Box<dyn std::error::Error>> {
    context.log(Level::Debug, "interviewing");
    context.set_state("kept");
    let (person, roots) = (context.elicit("who", "Name?"), context.roots("where"));
    let Answer::Accepted(Person { name }) = person? else {
        return Ok("nobody".into());
    };
    let folders = roots?.len();
    Ok(format!("{} {name}, {folders}", context.sample("hello", "Greet", 9)?))
}

fn round(answers: &[(&str, Value)]) -> Outcome {
    Plugin::call_tool("interview".into(), "{}".into(), context(answers))
}

fn keys_asked(answers: &[(&str, Value)]) -> Vec<String> {
    let Outcome::NeedsInput(needs) = round(answers) else {
        panic!("nothing was asked");
    };
    assert_eq!(needs.state.unwrap(), b"kept");
    needs.questions.into_iter().map(|(key, _)| key).collect()
}

#[test]
fn a_call_asks_until_it_has_every_answer() {
    let answers = [
        ("who", json!({ "action": "accept", "content": { "name": "Ada" } })),
        ("where", json!({ "roots": [{ "uri": "file:///a" }] })),
        ("hello", json!({ "content": { "type": "text", "text": "Hi" } })),
    ];
    assert_eq!(keys_asked(&[]), ["who", "where"]);
    assert_eq!(keys_asked(&answers[..2]), ["hello"]);
    assert_eq!(round(&answers), Outcome::Done("Hi Ada, 1".into()));
}

#[test]
fn an_answer_that_does_not_fit_is_asked_again() {
    let answers =
        [("who", json!({ "action": "accept", "content": { "name": 5 } })), ("where", json!(7))];
    assert_eq!(keys_asked(&answers), ["who", "where"]);
}

#[test]
fn a_unit_test_can_supply_answers() {
    assert!(interview(&Context::default()).unwrap_err().is::<NeedsInput>());
    let context = Context::default().with_answer("who", json!({ "action": "decline" }));
    assert_eq!(interview(&context).unwrap(), "nobody");
}
