//! The ways in which the host ends a call. A tool's own error is a result, not one of these.

use std::fmt;

use crate::support::text::size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Arguments,
    Fuel,
    Memory,
    Timeout,
    Output,
    Disk,
    Trap,
    Busy,
}

impl FailureKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Arguments => "arguments",
            Self::Fuel => "fuel",
            Self::Memory => "memory",
            Self::Timeout => "timeout",
            Self::Output => "output",
            Self::Disk => "disk",
            Self::Trap => "trap",
            Self::Busy => "busy",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The plugin did something that its interface forbids.
    pub fn protocol(what: impl fmt::Display) -> Self {
        Self::new(
            FailureKind::Trap,
            format!("The plugin broke the protocol: {what}. Its author has to fix that."),
        )
    }

    pub(super) fn full() -> Self {
        let message = "The host is running all the calls that it can. Try again shortly.";
        Self::new(FailureKind::Busy, message)
    }

    pub fn output(limit: u64) -> Self {
        let message = format!(
            "The result is larger than the output limit of {}. Ask for less at a time.",
            size(limit)
        );
        Self::new(FailureKind::Output, message)
    }

    pub(super) fn limit(kind: FailureKind, value: impl fmt::Display) -> Self {
        Self::new(kind, format!("The call was stopped at its {} limit of {value}.", kind.name()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
