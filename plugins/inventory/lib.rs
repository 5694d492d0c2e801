//! A stock look-up, which shows a structured result and a tool error.

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Result, tool};

const STOCK: [(&str, u32); 2] = [("PEN-001", 18), ("BOOK-002", 0)];

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Stock {
    /// The product's code, in its usual form.
    sku: String,
    /// How many units are in stock.
    quantity: u32,
}

/// Looks up how many units of a product are in stock.
#[tool(read_only)]
fn get_stock(
    /// The product's code, such as PEN-001, in any case.
    sku: &str,
) -> Result<Stock> {
    let sku = sku.trim().to_uppercase();
    match STOCK.iter().find(|(known, _)| *known == sku) {
        Some(&(_, quantity)) => Ok(Stock { sku, quantity }),
        None => Err(format!("Unknown SKU: {sku}").into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_trimmed_and_upper_cased() {
        let sku = "PEN-001".into();
        assert_eq!(get_stock(" pen-001\n"), Ok(Stock { sku, quantity: 18 }));
    }

    #[test]
    fn sold_out_is_not_the_same_as_unknown() {
        assert_eq!(get_stock("BOOK-002").unwrap().quantity, 0);
        assert_eq!(get_stock("cup-9").unwrap_err().message(), "Unknown SKU: CUP-9");
    }
}
