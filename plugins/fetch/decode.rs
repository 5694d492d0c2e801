//! From a response's bytes to text.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use toolcell_sdk::http::Response;

/// How far into a page browsers look for its `<meta charset>`.
const SNIFFED_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Document {
    pub text: String,
    pub is_html: bool,
}

pub fn document(response: &Response) -> Result<Document, String> {
    let header = |name| response.header(name).unwrap_or_default().to_ascii_lowercase();
    let compression = header("content-encoding");
    if !matches!(compression.as_str(), "" | "identity") {
        return Err(format!("the server compressed it with {compression}, though asked not to"));
    }
    let (content_type, body) = (header("content-type"), &response.body);
    let start =
        String::from_utf8_lossy(&body[..body.len().min(SNIFFED_BYTES)]).to_ascii_lowercase();
    let is_html = content_type.contains("html")
        || (content_type.is_empty()
            && (start.contains("<html") || start.contains("<!doctype html")));

    let in_markup = || charset(&start).filter(|_| is_html).map(Encoding::output_encoding);
    let declared = charset(&content_type).or_else(in_markup);
    let guessed = || if std::str::from_utf8(body).is_ok() { UTF_8 } else { WINDOWS_1252 };
    // A byte order mark overrides either.
    let (text, _, _) = declared.unwrap_or_else(guessed).decode(body);

    if text.contains('\0') && !is_html || text.starts_with("%PDF-") {
        let size = body.len();
        return Err(format!("it is not text ({size} bytes, content type {content_type:?})"));
    }
    Ok(Document { text: text.into_owned(), is_html })
}

fn charset(text: &str) -> Option<&'static Encoding> {
    let value = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    let label = value.split(['"', '\'', ';', ' ', '/', '>']).next()?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::response;

    fn read(content_type: &str, body: &[u8]) -> Result<Document, String> {
        document(&response(200, &[("Content-Type", content_type)], body))
    }

    #[test]
    fn finds_the_encoding() {
        let cases: [(&str, &[u8], &str); 6] = [
            ("text/plain", "café".as_bytes(), "café"),
            ("text/plain", b"caf\xe9", "café"),
            ("text/plain; charset=\"GBK\"", b"\xd6\xd0", "中"),
            ("text/html", b"<meta charset=koi8-r>\xc4\xc1", "<meta charset=koi8-r>да"),
            ("text/plain; charset=latin1", b"\xef\xbb\xbf\xc3\xa9", "é"),
            ("text/plain", b"\xff\xfeh\0i\0", "hi"),
        ];
        for (content_type, body, text) in cases {
            assert_eq!(read(content_type, body).unwrap().text, text);
        }
    }

    #[test]
    fn the_content_type_says_what_is_html_and_else_the_content() {
        assert!(read("", b"<!DOCTYPE html><p>").unwrap().is_html);
        assert!(!read("text/plain", b"<html>").unwrap().is_html);
    }

    #[test]
    fn binary_and_compressed_bodies_are_refused() {
        assert!(read("image/png", b"\x89PNG\0\0").unwrap_err().contains("image/png"));
        let compressed = response(200, &[("content-encoding", "gzip")], "");
        assert!(document(&compressed).unwrap_err().contains("gzip"));
    }
}
