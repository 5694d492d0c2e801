//! Replacing passages of a text, leaving every other byte as it was.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    /// The passage to replace. Whole lines are found even if their indentation differs.
    old_text: String,
    /// What to put in its place.
    new_text: String,
}

pub fn apply(original: &str, edits: &[Edit]) -> Result<String, String> {
    let body = original.trim_start_matches('\u{feff}');
    let byte_order_mark = &original[..original.len() - body.len()];
    let mut text = body.to_owned();
    for (edit, number) in edits.iter().zip(1..) {
        let (place, replacement) = edit
            .locate(&text)
            .map_err(|cause| format!("No edit was made: the oldText of edit {number} {cause}"))?;
        text.replace_range(place, &replacement);
    }
    text.insert_str(0, byte_order_mark);
    Ok(text)
}

impl Edit {
    /// The one place in `text` that this edit means, and what to put there.
    fn locate(&self, text: &str) -> Result<(Range<usize>, String), String> {
        // Models write "\n" whatever the file has.
        let uses_crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
        let ending = if uses_crlf { "\r\n" } else { "\n" };
        let [old, new] = [&self.old_text, &self.new_text].map(|passage| {
            passage.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\n', ending)
        });
        if old.is_empty() {
            return Err("is empty. Quote the text to replace, or use write_file".into());
        }
        let mut found = match (text.find(&old), text.rfind(&old)) {
            (Some(first), Some(last)) if first == last => {
                return Ok((first..first + old.len(), new));
            }
            (Some(_), _) => return Err(AMBIGUOUS.into()),
            _ => similar_lines(text, &old),
        };
        let place =
            found.pop().ok_or("is not in the file. Read the file again and quote it exactly")?;
        if !found.is_empty() {
            return Err(AMBIGUOUS.into());
        }
        let (quoted, actual) = (indentation(&old), indentation(&text[place.clone()]));
        let reindent = |line: &str| match line.strip_prefix(quoted) {
            Some(rest) if !line.trim().is_empty() => format!("{actual}{rest}"),
            _ => line.to_owned(),
        };
        Ok((place, new.split_inclusive('\n').map(reindent).collect()))
    }

    #[cfg(test)]
    pub fn new(old: &str, new: &str) -> Self {
        Self { old_text: old.into(), new_text: new.into() }
    }
}

const AMBIGUOUS: &str = "occurs more than once. Quote more of the lines around it";

/// The runs of whole lines that equal `passage` but for white space at their ends.
fn similar_lines(text: &str, passage: &str) -> Vec<Range<usize>> {
    let wanted = Vec::from_iter(passage.lines().map(str::trim));
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut places = Vec::new();
    let mut start = 0;
    for run in lines.windows(wanted.len()) {
        if run.iter().map(|line| line.trim()).eq(wanted.iter().copied()) {
            let run = run.concat();
            // The last line's ending is replaced only if it was quoted.
            let unended = run.strip_suffix("\r\n").or(run.strip_suffix('\n'));
            let quoted = unended.filter(|_| !passage.ends_with('\n')).unwrap_or(&run);
            places.push(start..start + quoted.len());
        }
        start += run[0].len();
    }
    places
}

/// That of the first line that is not blank.
fn indentation(passage: &str) -> &str {
    let line = passage.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, old: &str, new: &str) -> Result<String, String> {
        apply(text, &[Edit::new(old, new)])
    }

    #[test]
    fn each_edit_sees_the_last_one() {
        assert_eq!(apply("a b", &[Edit::new("a", "ü"), Edit::new("ü b", "$0")]).unwrap(), "$0");
    }

    #[test]
    fn line_endings_and_the_byte_order_mark_survive() {
        let text = edited("\u{feff}a\r\nb\r\nc\r\nd\n", "a\nb", "x\ny\nz");
        assert_eq!(text.unwrap(), "\u{feff}x\r\ny\r\nz\r\nc\r\nd\n");
    }

    #[test]
    fn lines_quoted_with_other_indentation_take_the_files() {
        let text = "top\r\n\tif a:\r\n\t  b\r\nend\r\n";
        let replaced = edited(text, "if a:\n  b", "if c:\n\n  d").unwrap();
        assert_eq!(replaced, "top\r\n\tif c:\r\n\r\n\t  d\r\nend\r\n");
        assert_eq!(edited(text, "if a:\n  b\n", "").unwrap(), "top\r\nend\r\n");
    }

    #[test]
    fn a_passage_must_occur_exactly_once() {
        for (text, old, cause) in [
            ("a", "b", "is not in the file"),
            ("a", "", "is empty"),
            ("aaa", "aa", "more than once"),
            ("\ta\n\ta\n", "  a", "more than once"),
        ] {
            assert!(edited(text, old, "x").unwrap_err().contains(cause), "{old:?} in {text:?}");
        }
    }
}
