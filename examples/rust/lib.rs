//! A small plugin: one tool with a structured result, and one prompt.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Result, prompt, tool};

#[derive(Debug, Serialize, JsonSchema)]
struct WordCount {
    /// How many words the text has.
    words: usize,
    /// The most frequent words, in lower case, most frequent first.
    commonest: Vec<String>,
}

/// Counts the words in a text.
#[tool(read_only)]
fn count_words(
    /// The text, with spaces between its words.
    text: &str,
    /// How many of the commonest words to list.
    #[default(3)]
    top: usize,
) -> Result<WordCount> {
    let mut counts = BTreeMap::<String, usize>::new();
    for word in text.split_whitespace() {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        if !word.is_empty() {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    if counts.is_empty() {
        return Err("The text has no words".into());
    }
    let mut ranked = Vec::from_iter(counts);
    ranked.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    Ok(WordCount {
        words: ranked.iter().map(|(_, count)| count).sum(),
        commonest: ranked.into_iter().take(top).map(|(word, _)| word).collect(),
    })
}

/// Asks for a shorter version of a text.
#[prompt]
fn shorten(
    /// The text to shorten.
    text: &str,
    /// The most words that the new version may have.
    #[default(50)]
    words: u32,
) -> String {
    format!("Rewrite this in at most {words} words, and check with count_words:\n\n{text}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_words_whatever_their_case() {
        let count = count_words("The cat saw the dog. The dog ran!", 2).unwrap();
        assert_eq!(count.words, 8);
        assert_eq!(count.commonest, ["the", "dog"]);
    }

    #[test]
    fn a_text_without_words_is_an_error() {
        assert!(count_words(" ... ", 3).is_err());
    }
}
