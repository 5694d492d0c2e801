//! A component that never heard of toolcell, with a function for every kind of WIT value.

// Native linkers refuse the names of a component's exports.
#![cfg(target_family = "wasm")]

use std::cell::Cell;

use exports::example::shapes::values::{self, Access, Colour, Figure, Person, Point};

wit_bindgen::generate!({ path: "shapes.wit" });

struct Shapes;

export!(Shapes);

impl Guest for Shapes {
    fn add(a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }

    fn echo(text: String) -> String {
        text
    }
}

macro_rules! identities {
    ($($name:ident: $ty:ty,)*) => {
        $(fn $name(value: $ty) -> $ty { value })*
    };
}

impl values::Guest for Shapes {
    type Counter = Counter;

    identities! {
        same_u8: u8, same_u16: u16, same_u32: u32, same_u64: u64,
        same_s8: i8, same_s16: i16, same_s32: i32, same_s64: i64,
        same_f32: f32, same_f64: f64, same_char: char, same_bool: bool, same_string: String,
        same_bytes: Vec<u8>, same_list: Vec<Point>, same_tuple: (String, i32, bool),
        same_record: Person, same_variant: Figure, same_enum: Colour, same_flags: Access,
        same_option: Option<u32>, same_nested_option: Option<Option<u32>>,
        same_result: Result<u32, String>,
    }

    fn attempt(text: String, should_fail: bool) -> Result<String, String> {
        if should_fail { Err(text) } else { Ok(text) }
    }

    fn discard(_text: String) {}
}

struct Counter(Cell<u32>);

impl values::GuestCounter for Counter {
    fn new() -> Self {
        Self(Cell::new(0))
    }

    fn increment(&self) -> u32 {
        self.0.update(|count| count + 1);
        self.0.get()
    }
}
