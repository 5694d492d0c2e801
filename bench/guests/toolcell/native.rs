//! Small tools of the native kind.

use toolcell_sdk::tool;
use work::Record;

/// Adds two integers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a.wrapping_add(b)
}

/// Returns its text.
#[tool]
fn echo(text: String) -> String {
    text
}

/// Adds one to the count of every record.
#[tool]
fn restock(records: Vec<Record>) -> Vec<Record> {
    work::restock(records)
}
