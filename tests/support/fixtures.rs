//! Plugins small enough to write in a test.

/// A component in WAT whose tools take nothing and answer with a number each.
pub fn answering(tools: &[(&str, u32)]) -> String {
    let each = |line: fn(&str, u32) -> String| {
        tools.iter().map(|(name, answer)| line(name, *answer)).collect::<String>()
    };
    let core =
        each(|name, answer| format!(r#"(func (export "{name}") (result i32) i32.const {answer})"#));
    let lifted = each(|name, _| {
        format!(r#"(func (export "{name}") (result u32) (canon lift (core func $i "{name}")))"#)
    });
    format!("(component (core module $m {core}) (core instance $i (instantiate $m)) {lifted})")
}

pub fn answering_wasm(tools: &[(&str, u32)]) -> Vec<u8> {
    wat::parse_str(answering(tools)).unwrap()
}
