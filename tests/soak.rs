//! A small run of `scripts/soak`.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::support::{Run, assert_has, repo};

#[test]
fn no_call_is_lost_over_reloads_and_a_killed_host_restarts() {
    let mut soak = Command::new(repo("scripts/soak"));
    soak.args(["--binary", env!("CARGO_BIN_EXE_toolcell")]);
    // So short a run is all warm-up.
    soak.args("--calls 3000 --reloads 20 --kills 6 --growth 50".split(' '));
    let report = Run::of(&mut soak).ends(0);
    assert_has(&report, "3000 calls and 20 reloads");
    assert_has(&report, "6 kills and restarts");
}
