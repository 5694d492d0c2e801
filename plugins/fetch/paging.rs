//! Cutting a long text into parts.

/// Up to `length` characters from `start`, and a note on how to go on if there are more.
pub fn part(text: &str, start: usize, length: usize) -> Result<String, String> {
    let total = text.chars().count();
    if start >= total && start > 0 {
        return Err(format!(
            "There is nothing at start_index {start}: the page has {total} characters"
        ));
    }
    let part: String = text.chars().skip(start).take(length).collect();
    let end = start.saturating_add(length);
    Ok(if end < total {
        format!(
            "{part}\n\n[Stopped at character {end} of {total}. Fetch again with start_index {end} for more.]"
        )
    } else {
        part
    })
}

#[cfg(test)]
mod tests {
    use super::part;

    #[test]
    fn parts_count_characters_and_say_how_to_go_on() {
        let first = part("añb中c", 0, 2).unwrap();
        assert!(first.starts_with("añ\n\n") && first.contains("start_index 2"), "{first}");
        assert_eq!(part("añb中c", 2, 3).unwrap(), "b中c");
    }

    #[test]
    fn starting_past_the_end_is_an_error_but_an_empty_page_is_not() {
        assert!(part("abc", 3, 10).unwrap_err().contains("has 3 characters"));
        assert_eq!(part("", 0, 10).unwrap(), "");
    }
}
