//! Runs the scripts of `sdk/python` with the user's own Python. They are ours; no plugin's code is.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::terminal::Spinner;

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk/python");
pub static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/wit");
const SCRIPT_WIT: &str = include_str!("../../sdk/script.wit");

/// Each line that `script` prints is a step of the progress display.
pub fn run(script: &str, arguments: &[&OsStr], spinner: &Spinner) -> Result<()> {
    let unpacked = tempfile::tempdir()?;
    for (files, place) in [(&SDK, "sdk/python"), (&WIT, "wit")] {
        let folder = unpacked.path().join(place);
        fs::create_dir_all(&folder).and_then(|()| files.extract(&folder))?;
    }
    fs::write(unpacked.path().join("sdk/script.wit"), SCRIPT_WIT)?;

    let errors = tempfile::NamedTempFile::new()?;
    let mut child = Command::new(interpreter()?)
        .arg(unpacked.path().join("sdk/python").join(script))
        .args(arguments)
        // `python -m` imports from the working directory, which may be a stranger's project.
        .current_dir(unpacked.path())
        .env("PYTHONUNBUFFERED", "1")
        .env("PYTHONUTF8", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(errors.reopen()?)
        .spawn()?;
    for line in BufReader::new(child.stdout.take().expect("stdout is piped")).lines() {
        spinner.step(&line?);
    }
    ensure!(
        child.wait()?.success(),
        "{}",
        String::from_utf8_lossy(&fs::read(errors.path())?).trim()
    );
    Ok(())
}

fn interpreter() -> Result<&'static str> {
    let works = |name: &&str| {
        Command::new(name).arg("--version").output().is_ok_and(|output| output.status.success())
    };
    let found = ["python3", "python"].into_iter().find(works);
    found.context(
        "this needs Python 3 with pip on the PATH; get it from your package manager or python.org",
    )
}
