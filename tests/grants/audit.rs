use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{get, granting};
use crate::support::{Client, Home, Site, assert_has, text};

const TRAIL: &str = "home/data/audit.jsonl";

fn records(home: &Home) -> Vec<Value> {
    home.read(TRAIL).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn add(client: &mut Client, times: u32) {
    let ids: Vec<u64> =
        (0..times).map(|a| client.begin_call("add", json!({ "a": a, "b": 1 }))).collect();
    ids.into_iter().for_each(|id| drop(text(&client.finish(id))));
}

#[test]
fn each_call_has_a_line_without_its_arguments_by_the_time_the_host_exits() {
    let (home, site) = (granting("probe", "limits = { fuel = 5_000_000 }"), Site::echo());
    let mut client = home.serve(&[]);
    let echoed = client.call("echo", json!({ "text": "confidential" }));
    client.call("spin", json!({}));
    client.call("add", json!({}));
    get(&mut client, &site.url("/confidential"), json!({}));
    assert_eq!(client.hang_up(), 0);
    home.run(&["call", "counter"]).ends(0);

    let records = records(&home);
    let outcomes: Vec<_> =
        records.iter().map(|record| [&record["tool"], &record["outcome"]]).collect();
    assert_eq!(
        json!(outcomes),
        json!([
            ["echo", "ok"],
            ["spin", "fuel"],
            ["add", "arguments"],
            ["http", "error"],
            ["counter", "ok"]
        ])
    );
    let first = &records[0];
    assert_eq!([&first["caller"], &first["plugin"]], ["local", "probe"]);
    assert_eq!(first["digest"], home.run(&["inspect", "probe", "--json"]).json()["digest"]);
    assert_eq!(first["usage"], echoed["_meta"]["toolcell/usage"]);
    humantime::parse_rfc3339(first["time"].as_str().unwrap()).unwrap();
    assert_has(records[3]["denials"][0].as_str().unwrap(), &site.url(""));
    assert!(!home.read(TRAIL).contains("confidential"));
    assert_eq!(fs::metadata(home.path(TRAIL)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn arguments_are_recorded_if_asked_for_and_nothing_is_if_it_is_off() {
    let home = granting("probe", "[audit]\nenabled = false");
    text(&home.call("counter", json!({})));
    assert!(!home.path(TRAIL).exists());

    home.config("[audit]\narguments = true");
    text(&home.call("echo", json!({ "text": "two\nlines" })));
    text(&home.call("echo", json!({ "text": "x".repeat(100_000) })));
    let records = records(&home);
    assert_eq!(records[0]["arguments"], json!({ "text": "two\nlines" }));
    assert_has(records[1]["arguments"].as_str().unwrap(), "too large to record");
}

#[test]
fn the_trail_is_written_when_a_signal_stops_the_host() {
    for signal in [Signal::TERM, Signal::INT] {
        let home = granting("probe", "");
        let mut client = home.serve(&[]);
        client.begin_call("sleep", json!({ "ms": 600_000 }));
        add(&mut client, 50);
        client.signal(signal);
        client.exit();
        let count = |outcome: &str| {
            records(&home).iter().filter(|record| record["outcome"] == outcome).count()
        };
        assert_eq!((count("ok"), count("cancelled")), (50, 1));
    }
}

#[test]
fn the_trail_keeps_the_newest_calls_within_its_size() {
    let home = granting("probe", "[audit]\nsize = '16 KiB'");
    let mut client = home.serve(&[]);
    add(&mut client, 500);
    client.call("counter", json!({}));
    client.hang_up();
    let kept = home.read("home/data/audit.1.jsonl") + &home.read(TRAIL);
    assert!((7 << 10..=16 << 10).contains(&kept.len()), "{} bytes", kept.len());
    assert!(kept.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert_eq!(records(&home).pop().unwrap()["tool"], "counter");
}

#[test]
fn calls_do_not_wait_for_a_trail_that_cannot_be_written() {
    let home = granting("probe", "");
    home.write(TRAIL, r#"{"time":"cut short"#);
    let turn = fs::File::create(home.path("home/data/audit.lock")).unwrap();
    turn.lock().unwrap();
    let mut client = home.serve(&[]);
    (0..20).for_each(|_| add(&mut client, 10));
    assert_eq!(home.read(TRAIL).lines().count(), 1);
    turn.unlock().unwrap();
    client.hang_up();
    assert_eq!(
        home.read(TRAIL).lines().filter(|line| line.starts_with(r#"{"time":"2"#)).count(),
        200
    );

    fs::remove_file(home.path(TRAIL)).unwrap();
    fs::create_dir(home.path(TRAIL)).unwrap();
    assert_has(&home.run(&["call", "counter"]).ends(0), "calls are missing from the audit trail");
}
