//! The official conformance suite, against an ordinary plugin.

use std::fs;

use serde_json::Value;

use super::harness::{Server, each, node};
use crate::support::{Home, Run, assert_has, built, repo};

fn passes(revision: &str, scenarios: usize) {
    let (home, suite) = (Home::new(), repo("node_modules/@modelcontextprotocol/conformance"));
    let server = Server::of(
        home.command(&["serve", "--http", "127.0.0.1:0", "--plugins"])
            .arg(built("plugins/conformance.wasm"))
            .arg("--config")
            .arg(repo("tests/conformance.toml")),
    );
    // The suite's time limits do not allow for compiling.
    server.at.settle();
    // With a list of expected failures, a warning fails the run too.
    home.write("expected.yml", "server: []\n");
    let output = Run::of(
        node()
            .arg(suite.join("dist/index.js"))
            .args(["server", "--url", &format!("http://{}/mcp", server.at.address)])
            .args(["--requirements", revision, "--expected-failures", "expected.yml"])
            .args(["--output-dir", "results"])
            .current_dir(home.path("")),
    )
    .ends(0);

    // The suite also runs scenarios that the revision does not require, such as those of tasks.
    let requirements =
        fs::read_to_string(suite.join(format!("requirements/{revision}.yaml"))).unwrap();
    let lines = requirements
        .lines()
        .skip_while(|line| *line != "server:")
        .take_while(|line| *line != "client:");
    let required: Vec<_> = lines.filter_map(|line| line.strip_prefix("  - ")).collect();
    assert_eq!(required.len(), scenarios);
    for scenario in required {
        assert_has(&output, &format!("✓ {scenario}: "));
        let mut results = fs::read_dir(home.path("results")).unwrap().map(|entry| entry.unwrap());
        let start = format!("server-{scenario}-2");
        let folder = results.find(|entry| entry.file_name().to_str().unwrap().starts_with(&start));
        let checks = fs::read(folder.unwrap().path().join("checks.json")).unwrap();
        let checks: Value = serde_json::from_slice(&checks).unwrap();
        let statuses = each(&checks, "status");
        let is_clean = statuses.iter().all(|status| matches!(*status, "SUCCESS" | "INFO"));
        assert!(is_clean && statuses.contains(&"SUCCESS"), "{scenario}: {checks:#}");
    }
}

#[test]
fn all_30_scenarios_of_2025_11_25_pass_with_no_warning() {
    passes("2025-11-25", 30);
}

#[test]
fn all_37_scenarios_of_2026_07_28_pass_with_no_warning() {
    passes("2026-07-28", 37);
}
