//! A plugin of the usual size. The harness makes new versions of it by overwriting the tool's name.

use toolcell_sdk::tool;

/// Adds two integers.
#[tool]
fn pxxxx_add0(a: i64, b: i64) -> i64 {
    a.wrapping_add(b)
}
