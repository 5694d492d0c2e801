//! Removing takes the plugin and its grants, and nothing that cannot be had again.

use serde_json::json;

use super::{fails, greeter, succeeds};
use crate::support::{Home, assert_has, text};

#[test]
fn grants_and_names_go_and_data_stays_until_it_is_purged() {
    let home = Home::new();
    home.config("# Mine\n[plugins.other]\ndata = true\n");
    succeeds(&home, &["add", "builtin:calculator"]);
    succeeds(&home, &["grant", "calculator", "--data", "--host", "example.com"]);
    text(&home.call("add", json!({ "a": 2, "b": 3 })));
    home.write("home/data/plugins/calculator/saved", "kept");

    assert_has(&succeeds(&home, &["remove", "calculator"]), "--purge");
    assert_eq!(home.read("home/toolcell.toml"), "# Mine\n[plugins.other]\ndata = true\n");
    assert_eq!(std::fs::read_dir(home.path("home/plugins")).unwrap().count(), 0);
    assert!(!home.read("home/data/names.jsonl").contains("calculator"));
    assert_eq!(home.read("home/data/plugins/calculator/saved"), "kept");

    assert_has(&succeeds(&home, &["add", "builtin:calculator"]), "an earlier plugin of this name");
    succeeds(&home, &["remove", "calculator"]);
    succeeds(&home, &["remove", "calculator", "--purge"]);
    assert!(!home.path("home/data/plugins/calculator").exists());
    fails(&home, &["remove", "calculator"], 2, "no plugin named `calculator`");
}

#[test]
fn source_that_may_be_the_only_copy_survives() {
    let (home, script) = (Home::new(), greeter("Greets.", "mine"));
    home.write("home/plugins/written.js", &script);
    assert_has(&succeeds(&home, &["remove", "written"]), "is kept in");
    assert_eq!(home.read("home/data/removed/written-1/written.js"), script);

    home.write("work/index.js", &script);
    std::os::unix::fs::symlink(home.path("work"), home.path("home/plugins/linked")).unwrap();
    succeeds(&home, &["remove", "linked", "--purge"]);
    home.config("[plugins.elsewhere]\npath = '../work'\n");
    assert_has(&succeeds(&home, &["remove", "elsewhere", "--purge"]), "and stays");
    assert_eq!(home.read("work/index.js"), script);
    assert_eq!(home.run(&["list", "--json"]).json()["plugins"], json!([]));
}

#[test]
fn a_mistake_removes_nothing() {
    let home = Home::with(&["calculator"]);
    home.write("home/data/plugins/other/saved", "kept");
    fails(&home, &["remove", "calculater"], 2, "did you mean `calculator`?");
    for name in ["", ".", "..", "other/", "../plugins"] {
        fails(&home, &["remove", name, "--purge"], 2, "not a plugin's name");
    }
    home.config("[limits");
    fails(&home, &["remove", "calculator"], 2, "toolcell.toml");
}
