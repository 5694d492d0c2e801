//! A tool of the command kind.

use std::io::{read_to_string, stdin};

const TOOLS: &str = r#"[{
    "name": "echo",
    "description": "Returns its text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
}]"#;

#[derive(serde::Deserialize)]
struct Echo {
    text: String,
}

fn main() -> std::io::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("list") {
        print!("{TOOLS}");
    } else {
        let Echo { text } = serde_json::from_str(&read_to_string(stdin())?)?;
        print!("{text}");
    }
    Ok(())
}
