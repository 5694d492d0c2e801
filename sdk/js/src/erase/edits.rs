//! Changes to source text that move nothing to another line.

use oxc_span::Span;

pub struct Edits<'a> {
    source: &'a str,
    edits: Vec<(Span, String)>,
}

impl<'a> Edits<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, edits: Vec::new() }
    }

    pub fn blank(&mut self, span: Span) {
        self.replace(span, "");
    }

    pub fn insert(&mut self, at: u32, text: impl Into<String>) {
        self.replace(Span::empty(at), text);
    }

    /// `text` must be one line. The span's line breaks stay, and it is padded to the span's width.
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.edits.push((span, text.into()));
    }

    /// Blanks the tokens in `gap` that are among `unwanted`.
    pub fn blank_tokens(&mut self, gap: Span, unwanted: &[&str]) {
        for token in self.tokens(gap) {
            if unwanted.contains(&token.source_text(self.source)) {
                self.blank(token);
            }
        }
    }

    /// Blanks an item of a list, and its comma.
    pub fn blank_item(&mut self, item: Span) {
        self.blank(item);
        let rest = Span::new(item.end, self.source.len() as u32);
        if let Some(next) = self.tokens(rest).next() {
            self.blank_tokens(next, &[","]);
        }
    }

    /// Ends a statement whose last token was just blanked, lest it run on into the next line.
    pub fn terminate(&mut self, statement: Span) {
        if self.edits.last().is_some_and(|(span, text)| span.end == statement.end && text != ";") {
            self.insert(statement.end, ";");
        }
    }

    /// The words and single punctuation marks in `gap`, which must hold no strings.
    fn tokens(&self, gap: Span) -> impl Iterator<Item = Span> + use<'a> {
        let mut rest = gap.source_text(self.source);
        std::iter::from_fn(move || {
            rest = skip_comments(rest);
            let word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
            let length = word.max(rest.chars().next()?.len_utf8());
            let token = Span::sized(gap.end - rest.len() as u32, length as u32);
            rest = &rest[length..];
            Some(token)
        })
    }

    pub fn apply(mut self) -> String {
        // The sort is stable, so insertions at one place keep their order.
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let mut output = String::with_capacity(self.source.len());
        let mut done = 0;
        for (span, text) in &self.edits {
            let (start, end) = (done.max(span.start as usize), done.max(span.end as usize));
            output.push_str(&self.source[done..start]);
            output.push_str(text);
            for (index, c) in self.source[start..end].chars().enumerate() {
                match c {
                    '\n' | '\r' => output.push(c),
                    _ if index >= text.len() => output.push(' '),
                    _ => {}
                }
            }
            done = end;
        }
        output + &self.source[done..]
    }
}

fn skip_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}
