//! Decides at compile time what to make of a function's return type.
//!
//! `Result` and `String` are themselves `Serialize`, so one trait cannot treat them apart from the
//! rest. Instead each special case is an inherent method, which Rust prefers wherever it applies,
//! and the general case is a trait method of the same name.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Result, ToolResult, schema};

pub struct Returns<R>(PhantomData<R>);

impl<R> Returns<R> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T, E> Returns<Result<T, E>> {
    pub fn success(self) -> Returns<T> {
        Returns::NEW
    }

    pub fn settle(self, returned: Result<T, E>) -> Result<T>
    where
        E: Into<Error>,
    {
        returned.map_err(E::into)
    }
}

pub trait CannotFail<T>: Sized {
    fn success(self) -> Self {
        self
    }

    fn settle(self, returned: T) -> Result<T> {
        Ok(returned)
    }
}

impl<T> CannotFail<T> for Returns<T> {}

impl<T: Into<ToolResult>> Returns<T> {
    pub fn reply(self, value: T) -> Result<ToolResult> {
        Ok(value.into())
    }

    pub fn schema(self) -> Option<String> {
        None
    }
}

pub trait AsJson<T>: Sized {
    fn reply(self, value: T) -> Result<ToolResult>
    where
        T: Serialize,
    {
        ToolResult::json(&value)
    }

    fn schema(self) -> Option<String>
    where
        T: JsonSchema,
    {
        schema::output_schema::<T>().map(|schema| schema.to_string())
    }
}

impl<T> AsJson<T> for Returns<T> {}
