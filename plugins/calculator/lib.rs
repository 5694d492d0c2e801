//! Integer arithmetic: the smallest useful plugin.

use toolcell_sdk::{Result, tool};

/// Adds two integers.
#[tool(read_only)]
fn add(
    /// The first integer.
    a: i64,
    /// The second integer.
    b: i64,
) -> Result<i64> {
    a.checked_add(b).ok_or_else(|| overflow(a, '+', b))
}

/// Adds y to x.
#[tool(read_only)]
fn add_tool(
    /// The integer to add to.
    x: i64,
    /// The integer to add.
    y: i64,
) -> Result<i64> {
    add(x, y)
}

/// Subtracts y from x.
#[tool(read_only)]
fn sub_tool(
    /// The integer to subtract from.
    x: i64,
    /// The integer to subtract.
    y: i64,
) -> Result<i64> {
    x.checked_sub(y).ok_or_else(|| overflow(x, '-', y))
}

fn overflow(left: i64, operator: char, right: i64) -> toolcell_sdk::Error {
    let (min, max) = (i64::MIN, i64::MAX);
    format!("Integer overflow: {left} {operator} {right} is not between {min} and {max}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_and_subtracts() {
        assert_eq!(add(10, 5), Ok(15));
        assert_eq!(add_tool(5, 8), Ok(13));
        assert_eq!(sub_tool(5, 8), Ok(-3));
    }

    #[test]
    fn overflow_is_an_error() {
        for result in [add(i64::MAX, 1), add_tool(i64::MIN, -1), sub_tool(i64::MIN, 1)] {
            assert!(result.unwrap_err().message().contains("overflow"));
        }
    }
}
