//! Tools that spend their time computing.

use toolcell_sdk::tool;

/// Hashes a repeated text.
#[tool]
fn hash(text: String, times: u32) -> String {
    work::hash(&text, times)
}

/// Parses and prints JSON.
#[tool]
fn reprint(text: String, times: u32) -> Result<usize, String> {
    work::reprint(&text, times)
}

/// Counts the matches of a regular expression.
#[tool]
fn search(text: String, times: u32) -> Result<usize, String> {
    work::search(&text, times)
}
