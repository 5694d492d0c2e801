//! A call's line to the client.

use std::cell::RefCell;

use serde::Serialize;
use serde_json::Value;

use crate::bindings::{IN_CELL, host, types};
use crate::{Level, Listing, QuestionKinds};

/// Reports to the client and asks it questions. Any tool, resource or prompt can take a `&Context`
/// parameter, which clients do not see.
///
/// In a unit test, make one with [`default`](Self::default) and [`with_answer`](Self::with_answer).
/// Its reports then go nowhere, except that the log goes to stderr.
#[derive(Debug)]
pub struct Context {
    pub(crate) answers: Vec<(String, String)>,
    pub(crate) questions: RefCell<Vec<(String, types::Question)>>,
    state: RefCell<Option<Vec<u8>>>,
    can_ask: QuestionKinds,
}

impl Context {
    /// Tells the client how far the call has come. `done` must grow from one report to the next.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        if IN_CELL {
            host::progress(done, total, message);
        }
    }

    /// Sends text, or any other value, to the client's log.
    pub fn log(&self, level: Level, data: impl Serialize) {
        let json = serde_json::to_string(&data).unwrap_or_else(|error| {
            Value::from(format!("cannot log this value: {error}")).to_string()
        });
        if IN_CELL {
            host::log(level, &json);
        } else {
            eprintln!("{level:?}: {json}");
        }
    }

    /// Makes the host list again after this call, and notify its clients.
    pub fn list_changed(&self, listing: Listing) {
        if IN_CELL {
            host::list_changed(listing);
        }
    }

    /// Notifies the clients that have subscribed to one of this plugin's resources.
    pub fn resource_updated(&self, uri: &str) {
        if IN_CELL {
            host::resource_updated(uri);
        }
    }

    /// Whether the operator has granted these questions and the client can answer them. Asking
    /// any other fails the call.
    pub fn can_ask(&self, kinds: QuestionKinds) -> bool {
        self.can_ask.contains(kinds)
    }

    /// What [`set_state`](Self::set_state) last stored, in this round of questions or an earlier one.
    pub fn state(&self) -> Option<Vec<u8>> {
        self.state.borrow().clone()
    }

    /// Keeps bytes for the later rounds of this call. The client can neither read nor change them.
    pub fn set_state(&self, state: impl Into<Vec<u8>>) {
        self.state.replace(Some(state.into()));
    }

    /// For unit tests: gives the client's result for the question under `key`.
    #[must_use]
    pub fn with_answer(mut self, key: &str, result: Value) -> Self {
        self.answers.push((key.into(), result.to_string()));
        self
    }

    /// The questions that the call asked in vain. If there are any, it ends with them whatever it
    /// returned, so that `?` works with every error type.
    pub(crate) fn open_questions(self) -> Option<types::NeedsInput> {
        let (questions, state) = (self.questions.into_inner(), self.state.into_inner());
        (!questions.is_empty()).then_some(types::NeedsInput { questions, state })
    }
}

impl From<types::Context> for Context {
    fn from(context: types::Context) -> Self {
        Self {
            answers: context.answers,
            questions: RefCell::default(),
            state: context.state.into(),
            can_ask: context.can_ask,
        }
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::from(types::Context {
            answers: Vec::new(),
            state: None,
            can_ask: QuestionKinds::all(),
        })
    }
}
