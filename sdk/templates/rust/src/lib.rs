//! A toolcell plugin. Each function with `#[tool]` is a tool, which its doc comments describe.

use toolcell_sdk::{Result, tool};

/// Greets someone.
#[tool(read_only)]
fn starter_greet(
    /// Who to greet.
    #[default("world")]
    name: String,
) -> Result<String> {
    if name.is_empty() {
        return Err("The name is empty.".into());
    }
    Ok(format!("Hello, {name}!"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greets_by_name() {
        assert_eq!(starter_greet("Ada".into()).unwrap(), "Hello, Ada!");
    }

    #[test]
    fn an_empty_name_is_an_error() {
        assert!(starter_greet(String::new()).is_err());
    }
}
