//! The `prompts` export.

use crate::bindings::prompts::{self, Argument, Outcome, PromptResult};
use crate::bindings::{Plugin, types};
use crate::blanks::Blank;
use crate::registry::{About, in_source_order};
use crate::{Content, Context, Error, Filled, Message, Result, Role};

/// What `#[prompt]` registers.
pub struct Prompt {
    pub about: About,
    pub blanks: &'static [Blank],
    pub get: fn(&Filled, &Context) -> Result<Conversation>,
}

inventory::collect!(Prompt);

impl Prompt {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        inventory::iter::<Self>().find(|prompt| prompt.about.name == name)
    }

    fn definition(&self) -> prompts::Prompt {
        let argument = |blank: &Blank| Argument {
            name: blank.name.into(),
            description: blank.description.map(String::from),
            required: blank.required,
        };
        prompts::Prompt {
            name: self.about.name.into(),
            description: self.about.description(),
            arguments: self.blanks.iter().map(argument).collect(),
            extra: self.about.extra(),
        }
    }
}

impl prompts::Guest for Plugin {
    fn list_prompts() -> Result<Vec<prompts::Prompt>, String> {
        let prompts = in_source_order(|prompt: &Prompt| &prompt.about);
        Ok(prompts.into_iter().map(Prompt::definition).collect())
    }

    fn get_prompt(
        name: String,
        arguments: Vec<(String, String)>,
        context: types::Context,
    ) -> Result<Outcome, types::Error> {
        let prompt = Prompt::named(&name).ok_or(Error::NotFound)?;
        let context = Context::from(context);
        let conversation = (prompt.get)(&Filled(arguments), &context);
        Ok(match context.open_questions() {
            Some(questions) => Outcome::NeedsInput(questions),
            None => Outcome::Done(PromptResult {
                description: prompt.about.description(),
                messages: conversation?.0,
            }),
        })
    }
}

/// What a prompt's return value converts into.
pub struct Conversation(Vec<Message>);

impl From<Vec<Message>> for Conversation {
    fn from(messages: Vec<Message>) -> Self {
        Self(messages)
    }
}

impl From<Message> for Conversation {
    fn from(message: Message) -> Self {
        Self(vec![message])
    }
}

impl Message {
    /// Something that the user says.
    pub fn user(content: impl Into<Content>) -> Self {
        Self { role: Role::User, content: content.into() }
    }

    /// Something that the model says.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self { role: Role::Assistant, content: content.into() }
    }
}
