//! `toolcell/heavy.rs`, for ACT.

use act_sdk::prelude::*;

#[act_component]
mod component {
    use super::*;

    #[act_tool(description = "Hashes a repeated text.")]
    fn hash(text: String, times: u32) -> ActResult<String> {
        Ok(work::hash(&text, times))
    }

    #[act_tool(description = "Parses and prints JSON.")]
    fn reprint(text: String, times: u32) -> ActResult<usize> {
        work::reprint(&text, times).map_err(ActError::invalid_args)
    }

    #[act_tool(description = "Counts the matches of a regular expression.")]
    fn search(text: String, times: u32) -> ActResult<usize> {
        work::search(&text, times).map_err(ActError::invalid_args)
    }
}
