//! Reading files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toolcell_sdk::{Content, Result, tool};

use crate::folders::{cannot, readable};

const UNSAFE_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'?');

/// Reads a UTF-8 text file: all of it, or only its first or last lines.
#[tool(read_only, open_world = false)]
fn read_text_file(
    /// The file to read.
    path: &str,
    /// Read only this many lines from the start.
    head: Option<usize>,
    /// Read only this many lines from the end.
    tail: Option<usize>,
) -> Result<String> {
    let path = readable(path)?;
    let text = match (head, tail) {
        (None, None) => fs::read_to_string(&path),
        (Some(count), None) => lines(&path).and_then(|lines| join(lines.take(count))),
        (None, Some(count)) => lines(&path).and_then(|lines| last(lines, count)),
        (Some(_), Some(_)) => return Err("Give head or tail, not both".into()),
    };
    text.map_err(cannot("read", &path))
}

/// Reads several text files. One that cannot be read is reported, and the rest are still read.
#[tool(read_only, open_world = false)]
fn read_multiple_files(
    /// The files to read.
    #[schemars(length(min = 1))]
    paths: &[String],
) -> String {
    let read = |path: &String| match read_text_file(path, None, None) {
        Ok(text) => format!("{path}:\n{text}"),
        Err(error) => error.message().into(),
    };
    Vec::from_iter(paths.iter().map(read)).join("\n---\n")
}

/// Reads a picture or a sound. A file of any other kind is given as a binary resource.
#[tool(read_only, open_world = false)]
fn read_media_file(
    /// The file to read.
    path: &str,
) -> Result<Content> {
    let path = readable(path)?;
    let bytes = fs::read(&path).map_err(cannot("read", &path))?;
    let mime_type = mime_type(&path);
    Ok(match mime_type.split_once('/') {
        Some(("image", _)) => Content::image(bytes, mime_type),
        Some(("audio", _)) => Content::audio(bytes, mime_type),
        _ => {
            let path = path.to_string_lossy();
            let uri = format!("file://{}", utf8_percent_encode(&path, UNSAFE_IN_URI));
            Content::resource(&uri, mime_type, bytes)
        }
    })
}

fn mime_type(path: &Path) -> &'static str {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match extension.to_str().unwrap_or_default() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "bmp" => "image/bmp",
        "svg" => "image/svg+xml",
        "mp3" => "audio/mpeg",
        "wav" => "audio/wav",
        "ogg" => "audio/ogg",
        "flac" => "audio/flac",
        "pdf" => "application/pdf",
        _ => "application/octet-stream",
    }
}

/// A file's lines with their endings, one at a time, so that it may be larger than memory.
pub fn lines(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
    let mut reader = BufReader::with_capacity(64 * 1024, File::open(path)?);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.read_until(b'\n', &mut line);
        length.map(|length| (length > 0).then_some(line)).transpose()
    }))
}

fn last(lines: impl Iterator<Item = io::Result<Vec<u8>>>, count: usize) -> io::Result<String> {
    let mut kept = VecDeque::new();
    for line in lines {
        kept.push_back(line?);
        if kept.len() > count {
            kept.pop_front();
        }
    }
    join(kept.into_iter().map(Ok))
}

fn join(lines: impl Iterator<Item = io::Result<Vec<u8>>>) -> io::Result<String> {
    io::read_to_string(lines.collect::<io::Result<Vec<_>>>()?.concat().as_slice())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scratch;

    #[test]
    fn head_and_tail_keep_line_endings() {
        let path = scratch(&[("día.txt", "one\r\ntwo\r\nthree")]);
        let read = |head, tail| read_text_file(&path("día.txt"), head, tail);
        assert_eq!(read(Some(1), None).unwrap(), "one\r\n");
        assert_eq!(read(None, Some(2)).unwrap(), "two\r\nthree");
        assert_eq!(read(None, Some(9)), read(None, None));
        assert!(read(Some(1), Some(1)).is_err());
    }

    #[test]
    fn bytes_are_not_passed_off_as_text() {
        let path = scratch(&[]);
        fs::write(path("a.PNG"), [0xff]).unwrap();
        let error = read_text_file(&path("a.PNG"), Some(1), None).unwrap_err();
        assert!(error.message().contains("read_media_file"));
        assert_eq!(read_media_file(&path("a.PNG")), Ok(Content::image([0xff], "image/png")));
    }

    #[test]
    fn one_missing_file_does_not_stop_the_others() {
        let path = scratch(&[("b", "bee")]);
        let text = read_multiple_files(&[path("a"), path("b")]);
        assert!(text.starts_with("Cannot read") && text.ends_with(":\nbee"), "{text}");
    }
}
