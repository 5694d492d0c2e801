//! Running the user's compilers and package managers.

use std::io::{self, ErrorKind};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};

/// Runs `command`, whose messages go to stderr as it writes them, and returns its stdout.
/// `how_to_get` is the error if it is not installed.
pub fn run(command: &mut Command, how_to_get: &str) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = match command.stdin(Stdio::null()).stderr(io::stderr()).output() {
        Ok(output) => output,
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(Missing(how_to_get.into())),
        Err(error) => bail!("cannot run {program}: {error}"),
    };
    ensure!(output.status.success(), "{program} failed, so the plugin folder is as it was");
    Ok(output.stdout)
}

/// What `command` prints, if it exists and succeeds.
pub fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A toolchain is not installed; the text says how to get it.
#[derive(Debug)]
pub struct Missing(String);

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Missing {}
