use super::context;
use crate::bindings::completions::{Guest as _, Target};
use crate::bindings::prompts::{self, Guest as _};
use crate::bindings::resources::{self, Guest as _};
use crate::bindings::{Plugin, types};
use crate::{Error, Filled, Message, ResourceBody, Result, prompt, resource};

#[prompt]
fn haiku(
    /// What about.
    #[complete(topics)]
    topic: &str,
    #[rename("howMany")]
    #[default(1)]
    count: u8,
    mood: Option<String>,
) -> String {
    format!("{count} {mood:?} {topic}")
}

fn topics(typed: &str, others: &Filled) -> Result<Vec<String>> {
    Ok(vec![format!("{typed}ain, {}", others.get("mood").unwrap_or("plain"))])
}

#[resource(uri = "notes://{user}/{+path}.md")]
fn note(user: &str, #[complete(topics)] path: &str) -> Result<String> {
    (user != "nobody").then(|| format!("{user}: {path}")).ok_or(Error::NotFound)
}

#[resource(uri = "notes://all/index.md", mime_type = "text/markdown")]
fn index() -> Vec<u8> {
    vec![1]
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, text)| (name.into(), text.into())).collect()
}

fn get(arguments: &[(&str, &str)]) -> Result<Vec<Message>, types::Error> {
    match Plugin::get_prompt("haiku".into(), pairs(arguments), context(&[]))? {
        prompts::Outcome::Done(result) => Ok(result.messages),
        other => panic!("{other:?}"),
    }
}

fn read(uri: &str) -> Result<ResourceBody, types::Error> {
    match Plugin::read_resource(uri.into(), context(&[]))? {
        resources::Outcome::Done(mut contents) => Ok(contents.remove(0).body),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_prompts_parameters_are_its_arguments() {
    let arguments = Plugin::list_prompts().unwrap().remove(0).arguments;
    let listed = arguments.iter().map(|argument| (argument.name.as_str(), argument.required));
    assert!(listed.eq([("topic", true), ("howMany", false), ("mood", false)]));
    assert_eq!(arguments[0].description.as_deref(), Some("What about."));
}

#[test]
fn a_prompts_arguments_are_parsed() {
    assert_eq!(get(&[("topic", "tea"), ("mood", "")]), Ok(vec![Message::user("1 None tea")]));
    assert_eq!(get(&[("topic", "tea"), ("howMany", "3")]), Ok(vec![Message::user("3 None tea")]));
    let refusal = get(&[("topic", "tea"), ("howMany", "lots")]).unwrap_err();
    assert!(matches!(refusal, types::Error::Invalid(text) if text.contains("howMany")));
}

#[test]
fn templates_are_listed_apart_from_fixed_resources() {
    let names =
        |infos: Vec<types::ResourceInfo>| Vec::from_iter(infos.into_iter().map(|info| info.name));
    assert_eq!(names(Plugin::list_resources().unwrap()), ["index"]);
    assert_eq!(names(Plugin::list_templates().unwrap()), ["note"]);
}

#[test]
fn a_uri_finds_its_resource() {
    assert_eq!(read("notes://all/index.md"), Ok(vec![1].into()));
    assert_eq!(read("notes://J%C3%B6rg/a.md/日記.md"), Ok("Jörg: a.md/日記".into()));
    for uri in ["notes://nobody/a.md", "notes:///a.md", "notes://me/a.txt"] {
        assert_eq!(read(uri), Err(types::Error::NotFound), "{uri}");
    }
}

#[test]
fn blanks_are_completed() {
    let complete = |target, blank: &str| {
        Plugin::complete(target, blank.into(), "r".into(), pairs(&[("mood", "sad")]))
    };
    let template = Target::Template("notes://{user}/{+path}.md".into());
    assert_eq!(complete(Target::Prompt("haiku".into()), "topic").unwrap(), ["rain, sad"]);
    assert_eq!(complete(template.clone(), "path").unwrap(), ["rain, sad"]);
    assert_eq!(complete(template, "user"), Ok(Vec::new()));
    assert_eq!(complete(Target::Prompt("ode".into()), "topic"), Err(types::Error::NotFound));
}
