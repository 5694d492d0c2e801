//! Output for people. Whatever a plugin or a file put into it is shown as text, never obeyed.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::support::lock;
use crate::support::text::{one_line, printable};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Stdout could not be written, which a closed pipe makes no fault.
#[derive(Debug)]
pub struct OutputError(pub io::Error);

impl std::fmt::Display for OutputError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cannot write the output: {}", self.0)
    }
}

impl std::error::Error for OutputError {}

fn paint_for(stream: &impl IsTerminal, style: Style, text: &str) -> String {
    let has_colour =
        stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if has_colour {
        format!("{style}{}{style:#}", one_line(text))
    } else {
        one_line(text).into_owned()
    }
}

/// One line of `text` for stdout, escaped, and styled if that is a terminal.
pub fn paint(style: Style, text: &str) -> String {
    paint_for(&io::stdout(), style, text)
}

/// Writes a line to stdout as it is: what is not ours in it must have been escaped or painted.
pub fn say(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}").map_err(OutputError)?)
}

/// Writes text of any origin to stdout.
pub fn show(text: &str) -> Result<()> {
    say(&printable(text))
}

pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    // JSON escapes the first block of control characters, but not the second.
    let json = serde_json::to_string_pretty(value)?;
    say(&crate::support::text::escape_controls(&json, |c| format!("\\u{:04x}", u32::from(c))))
}

/// Writes a line to stderr, above the progress display if there is one.
pub fn aside(line: &str) {
    let write = || drop(writeln!(io::stderr(), "{line}"));
    lock(&SHOWN).clone().map_or_else(write, |bar| bar.suspend(write));
}

/// A remark on stderr that is not the command's result.
pub fn remark(text: &str) {
    aside(&paint_for(&io::stderr(), DIM, text));
}

pub fn warn(text: &str) {
    aside(&format!("{} {}", paint_for(&io::stderr(), YELLOW, "warning:"), printable(text)));
}

pub fn complain(text: &str) {
    aside(&format!("{} {}", paint_for(&io::stderr(), RED, "error:"), printable(text)));
}

pub fn indent(text: &str, by: usize) -> String {
    printable(text).replace('\n', &format!("\n{:by$}", ""))
}

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Shows on a terminal that something is going on, until it is dropped.
pub struct Spinner(pub ProgressBar);

impl Spinner {
    pub fn start(message: &str) -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}")
            .expect("the template is valid");
        let bar = ProgressBar::new_spinner()
            .with_style(style)
            .with_message(one_line(message).into_owned());
        bar.enable_steady_tick(Duration::from_millis(100));
        *lock(&SHOWN) = Some(bar.clone());
        Self(bar)
    }

    /// A bar that counts bytes, up to `length` if that is known.
    pub fn transfer(message: &str, length: Option<u64>) -> Self {
        let spinner = Self::start(message);
        let template = match length {
            Some(_) => "{msg} {wide_bar} {bytes}/{total_bytes}",
            None => "{spinner} {msg} {bytes}",
        };
        spinner.0.set_length(length.unwrap_or_default());
        spinner.0.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        spinner
    }

    /// Names the next step. Without a terminal, each step is a line.
    pub fn step(&self, message: &str) {
        if self.0.is_hidden() {
            remark(message)
        } else {
            self.0.set_message(one_line(message).into_owned())
        }
    }

    /// Appears only if `work` takes long enough for someone to wonder.
    pub async fn during<T>(message: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(done) = tokio::time::timeout(Duration::from_millis(400), &mut work).await {
            return done;
        }
        let _spinner = Self::start(message);
        work.await
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        lock(&SHOWN).take();
        self.0.finish_and_clear();
    }
}
