//! Adding from files, folders and the binary itself.

use serde_json::json;

use super::{calculator, digest, fails, greeter, greeting, succeeds};
use crate::support::{Home, assert_has, text};

#[test]
fn a_file_is_shown_pinned_and_granted_nothing() {
    let (home, script) = (Home::new(), greeter("Says \u{1b}[31mhello.", "hi"));
    home.config("# Mine\r\n[limits]\r\ntimeout = '1m' # why\r\n");
    home.write("my files/héllo.ts", &script);
    let output = succeeds(&home, &["add", "my files/héllo.ts"]);
    for part in ["tool greet", "hello.", "imports", "granted nothing", &digest(&script)] {
        assert_has(&output, part);
    }
    assert!(!output.contains('\u{1b}'));
    assert_eq!(greeting(&home), "hi");

    let config = home.read("home/toolcell.toml");
    assert!(config.starts_with("# Mine\r\n[limits]\r\ntimeout = '1m' # why\r\n"), "{config}");
    let source = home.path("my files/héllo.ts").canonicalize().unwrap();
    assert_eq!(
        json!(config.parse::<toml::Table>().unwrap()["plugins"]),
        json!({ "héllo": { "source": source, "digest": digest(&script) } })
    );
}

#[test]
fn a_folder_is_copied_without_its_dotfiles() {
    let home = Home::new();
    home.write("work/index.js", "export { greet } from './lib/greet.js';");
    home.write("work/lib/greet.js", greeter("Greets.", "from a folder"));
    home.write("work/.env", "TOKEN=1");
    succeeds(&home, &["add", "work/", "--name", "hello"]);
    assert_eq!(greeting(&home), "from a folder");
    assert!(!home.path("home/plugins/hello/.env").exists());
}

#[test]
fn a_builtin_plugin_is_added_and_does_not_clash_with_the_demo() {
    let home = Home::new();
    succeeds(&home, &["add", "builtin:calculator"]);
    assert_eq!(text(&home.call("add", json!({ "a": 2, "b": 3 }))), "5");
    assert_eq!(home.run(&["call", "add", "a=2", "b=3", "--demo"]).stdout.trim(), "5");
    assert_has(&succeeds(&home, &["update"]), "calculator is up to date");
    fails(&home, &["add", "builtin:file"], 2, "there are calculator, inventory, fetch, files");
}

#[test]
fn what_is_no_working_plugin_leaves_nothing_behind() {
    let home = Home::new();
    home.write("good.wasm", calculator());
    home.write("cut.wasm", &calculator()[..5000]);
    home.write("broken.js", "export function (");
    home.write("notes.txt", "text");
    let wrong = digest("other");
    for (arguments, status, says) in [
        (&["cut.wasm"][..], 1, "cut.wasm was not added"),
        (&["broken.js"], 1, "broken.js was not added"),
        (&["notes.txt"], 1, "neither WebAssembly nor"),
        (&["missing.wasm"], 1, "no such file"),
        (&["tmp"], 1, "a script folder needs one of"),
        (&["good.wasm", "--digest", &wrong], 1, &digest(calculator())),
        (&["good.wasm", "--digest", "abc"], 2, "64 hex digits"),
        (&["good.wasm", "--name", "../out"], 2, "cannot be a plugin's name"),
        (&["good.wasm", "--plugins", "tmp"], 2, "--plugins needs --config"),
        (&["ftp://localhost/a.wasm"], 2, "cannot get ftp://"),
    ] {
        fails(&home, &[&["add"], arguments].concat(), status, says);
    }
    home.config("[limits");
    fails(&home, &["add", "good.wasm"], 2, "toolcell.toml");
}

#[test]
fn nothing_is_overwritten() {
    let home = Home::new();
    home.write("home/plugins/hello.js", greeter("Mine.", "mine"));
    home.write("hello.wasm", calculator());
    fails(&home, &["add", "hello.wasm"], 1, "there is a plugin named `hello` already");

    // This one is found only after the pin is written, which is then taken back.
    home.write("home/plugins/notes/todo.txt", "not a plugin");
    home.write("notes/index.js", greeter("Theirs.", "theirs"));
    fails(&home, &["add", "notes"], 1, "is in the way");
    home.config("# Mine\n");
    fails(&home, &["add", "notes"], 1, "is in the way");
}

#[test]
fn a_table_that_is_left_over_is_not_inherited_unasked() {
    let (home, script) = (Home::new(), "export function greet() { return process.env.KEY; }");
    home.write("hello.js", script);
    let other_pin = format!("digest = '{}'", digest("other"));
    for table in ["tools = ['add']", &other_pin, "env = { KEY = 'granted' }"] {
        home.config(&format!("[plugins.hello]\n{table}\n"));
        fails(&home, &["add", "hello.js"], 1, "--keep-grants");
    }
    assert_has(&succeeds(&home, &["add", "hello.js", "--keep-grants"]), "already had");
    assert_eq!(greeting(&home), "granted");

    // A table that pins this very content, as one shared by a team does, was written for it.
    std::fs::remove_file(home.path("home/plugins/hello.js")).unwrap();
    assert_has(&succeeds(&home, &["add", "hello.js"]), "already had");
}

#[test]
fn a_newcomer_does_not_get_the_tool_names_of_an_earlier_namesake() {
    let home = Home::new();
    home.write("home/plugins/first.js", greeter("Greets.", "first"));
    assert_eq!(greeting(&home), "first");
    std::fs::remove_file(home.path("home/plugins/first.js")).unwrap();
    home.write("home/plugins/second.js", greeter("Greets.", "second"));
    assert_eq!(greeting(&home), "second");

    home.write("first.js", greeter("Greets.", "newcomer"));
    succeeds(&home, &["add", "first.js"]);
    assert_eq!(greeting(&home), "second");
}

/// The name is checked next and is never fit, so nothing here can reach the network.
#[test]
fn an_address_must_be_secure_and_name_its_host() {
    let (home, accepted) = (Home::new(), "cannot be a plugin's name");
    for (address, says) in [
        ("https://files.example/a", accepted),
        ("http://localhost/a", accepted),
        ("http://[::1]/a", accepted),
        ("oci://registry.example:5000/a/b:1", accepted),
        ("http://files.example/a", "must use https"),
        ("http://localhost.example/a", "must use https"),
        ("https://ada:hunter2@files.example/a", "a password in the URL"),
        ("oci://team/a:1", "names no registry"),
        ("oci://localhost:5000", "names no registry"),
        ("oci://registry.example/Name", "in lower case"),
    ] {
        assert!(!fails(&home, &["add", address, "--name", ""], 2, says).contains("hunter2"));
    }
}
