//! The blanks in prompts and URI templates, and the `completions` export that helps to fill them.

use std::fmt::Display;
use std::str::FromStr;

use crate::bindings::completions::{self, Target};
use crate::bindings::{Plugin, types};
use crate::prompts::Prompt;
use crate::resources::Resource;
use crate::{Error, Result};

/// A parameter of a prompt or a resource.
pub struct Blank {
    pub name: &'static str,
    pub description: Option<&'static str>,
    pub required: bool,
    pub complete: Option<Complete>,
}

type Complete = fn(&str, &Filled) -> Result<Vec<String>>;

/// The blanks that have a value so far. A function in `#[complete(..)]` is given what the user has
/// typed and these: `fn(&str, &Filled) -> Result<Vec<String>>`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filled(pub Vec<(String, String)>);

impl Filled {
    /// The text in the blank of this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, text) = self.0.iter().find(|(filled, _)| filled == name)?;
        Some(text)
    }

    /// The parsed value, if there is one. Clients send a blank that was left alone as empty text.
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let filled = self.get(name).is_some_and(|text| !text.is_empty());
        filled.then(|| self.required(name)).transpose()
    }

    /// The parsed value.
    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        let text =
            self.get(name).ok_or_else(|| Error::Invalid(format!("`{name}` needs a value")))?;
        text.parse()
            .map_err(|error| Error::Invalid(format!("`{name}` cannot be `{text}`: {error}")))
    }
}

impl completions::Guest for Plugin {
    fn complete(
        target: Target,
        argument: String,
        typed: String,
        others: Vec<(String, String)>,
    ) -> Result<Vec<String>, types::Error> {
        let blanks = match target {
            Target::Prompt(name) => Prompt::named(&name).map(|prompt| prompt.blanks),
            Target::Template(uri) => Resource::listed_as(&uri).map(|resource| resource.blanks),
        };
        let blank = blanks.ok_or(Error::NotFound)?.iter().find(|blank| blank.name == argument);
        match blank.and_then(|blank| blank.complete) {
            Some(complete) => Ok(complete(&typed, &Filled(others))?),
            None => Ok(Vec::new()),
        }
    }
}
