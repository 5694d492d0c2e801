//! Tools that misbehave, for `tests/hostile/`. They call WASI directly, so that no library in
//! between makes their requests harmless. Every target is an argument: a file or a server of the
//! test's own.

mod files;
mod floods;
mod network;
mod settings;

fn failed(code: impl std::fmt::Debug) -> String {
    format!("{code:?}")
}
