//! The error that any other converts into.

use std::fmt::Display;

use crate::bindings::types;

/// A `Result` whose error is [`Error`] unless said otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. `?` makes one from anything that implements `Display`, which is why it
/// cannot implement `Display` itself: use [`message`](Self::message).
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    /// There is no such resource or prompt.
    NotFound,
    /// The request is wrong; the text says how.
    Invalid(String),
    /// The plugin could not do it; the text says why.
    Failed(String),
}

impl Error {
    /// What the client is told.
    pub fn message(&self) -> &str {
        match self {
            Self::NotFound => "not found",
            Self::Invalid(message) | Self::Failed(message) => message,
        }
    }
}

impl<E: Display> From<E> for Error {
    fn from(error: E) -> Self {
        // The alternate form is the one in which anyhow and its kin list their causes.
        Self::Failed(format!("{error:#}"))
    }
}

impl From<Error> for types::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound => Self::NotFound,
            Error::Invalid(message) => Self::Invalid(message),
            Error::Failed(message) => Self::Failed(message),
        }
    }
}
