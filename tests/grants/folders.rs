use std::os::unix::fs::symlink;

use serde_json::json;

use super::granting;
use crate::support::{assert_has, denials, eventually, failure, text, tool_error};

#[test]
fn a_plugin_sees_only_its_folders_and_writes_only_where_it_may() {
    let home = granting(
        "probe",
        "dirs = [{ host = '../my nötes' }, { host = '../out', guest = '/work/out', write = true }]",
    );
    home.write("my nötes/a.txt", "first");
    home.write("out/old.txt", "old");
    home.write("private.txt", "private");
    symlink("a.txt", home.path("my nötes/link")).unwrap();
    let mut client = home.serve(&[]);

    for path in ["/my nötes/a.txt", "/my nötes/link"] {
        assert_eq!(text(&client.call("read", json!({ "path": path }))), "first");
    }
    tool_error(&client.call("read", json!({ "path": home.path("private.txt") })));
    text(&client.call("write", json!({ "path": "/work/out/new.txt", "text": "new" })));
    assert_eq!(home.read("out/new.txt"), "new");

    let refused = client.call("write", json!({ "path": "/my nötes/a.txt", "text": "x" }));
    assert_has(&tool_error(&refused), "writing `a.txt` in a read-only folder");
    assert_eq!(denials(&refused), "writing `a.txt` in a read-only folder");
    assert!(!refused.to_string().contains("toolcell grant"), "{refused}");
    client.logged("toolcell grant probe --dir FOLDER --write");
    assert_eq!(home.read("my nötes/a.txt"), "first");
}

#[test]
fn data_is_a_private_lasting_working_directory() {
    let home = granting("probe", "data = true\n[plugins.other]\ndata = true");
    text(&home.call("write", json!({ "path": "state.txt", "text": "kept" })));
    assert_eq!(home.read("home/data/plugins/probe/state.txt"), "kept");

    home.copy("probe", "other");
    let mut client = home.serve(&[]);
    for path in ["state.txt", "./state.txt", "/data/state.txt"] {
        assert_eq!(text(&client.call("read", json!({ "path": path }))), "kept");
    }
    for path in ["state.txt", "../probe/state.txt", "/data/../probe/state.txt"] {
        tool_error(&client.call("other__read", json!({ "path": path })));
    }
}

#[test]
fn the_disk_limit_is_for_each_call_even_in_a_kept_instance() {
    let home = granting("probe", "data = true\ninstance = 'kept'\nlimits = { disk = '64 KiB' }");
    let mut client = home.serve(&[]);
    let mut write =
        |kib: usize| client.call("write", json!({ "path": "a", "text": "x".repeat(kib << 10) }));
    (0..3).for_each(|_| drop(text(&write(60))));
    assert_has(&failure(&write(65), "disk"), "disk limit of 64 KiB");
    assert!(home.read("home/data/plugins/probe/a").len() <= 64 << 10);
    text(&write(60));
}

#[test]
fn folders_that_would_let_a_plugin_grant_itself_more_are_refused() {
    let home = granting("probe", "");
    home.write("keys/token", "0123456789");
    symlink(home.path("home/plugins"), home.path("shortcut")).unwrap();
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_toolcell")).parent().unwrap();
    let list = |host: &str, write: bool| {
        home.config(&format!(
            "[plugins.probe]\ndirs = [{{ host = '{host}', guest = '/x', write = {write} }}]\n\
             [plugins.other]\nsecrets.KEY = {{ file = '../keys/token', hosts = ['api.test'] }}"
        ));
        home.run(&["list"])
    };
    for (host, write, overlaps) in [
        (".", true, "the config"),
        ("..", false, "the config"),
        ("plugins", true, "the plugin folder"),
        ("plugins/inside", true, "the plugin folder"),
        ("../shortcut", true, "the plugin folder"),
        ("cache", true, "the cache"),
        ("data", true, "the data folder"),
        ("data/plugins/other", false, "the data folder"),
        ("../keys", false, "the file of a secret"),
        (binary.to_str().unwrap(), true, "the toolcell binary"),
    ] {
        assert_has(&list(host, write).ends(2), &format!("overlaps {overlaps}"));
    }
    assert_has(&list("plugins", false).ends(0), "echo");
}

#[test]
fn a_plugin_whose_folder_is_missing_loads_when_it_appears() {
    let home = granting("probe", "dirs = [{ host = '../later' }]");
    let mut client = home.serve(&[]);
    client.logged("later does not exist; create it");
    home.write("later/a.txt", "here");
    eventually("the plugin", || (!client.tools().is_empty()).then_some(()));
    assert_eq!(text(&client.call("read", json!({ "path": "/later/a.txt" }))), "here");
}

#[test]
fn an_instance_that_was_made_ahead_sees_its_folder_as_it_is_at_the_call() {
    let home = granting("probe", "dirs = [{ host = '../notes' }]");
    home.write("notes/a.txt", "old");
    let mut client = home.serve(&[]);
    for round in 0..3 {
        (0..5).for_each(|_| assert_eq!(text(&client.call("counter", json!({}))), "1"));
        std::fs::rename(home.path("notes"), home.path(&format!("moved-{round}"))).unwrap();
        let gone = client.call("read", json!({ "path": "/notes/a.txt" }));
        assert_has(&failure(&gone, "trap"), "folder /notes cannot be opened");
        home.write("notes/a.txt", round.to_string());
        assert_eq!(
            text(&client.call("read", json!({ "path": "/notes/a.txt" }))),
            round.to_string()
        );
    }
}
