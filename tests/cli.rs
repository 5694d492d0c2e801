//! `list`, `call`, `inspect` and `check`.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Home, Run, assert_has, failure, text};

#[test]
fn call_prints_the_result_alone_on_stdout_and_its_status_tells_how_it_went() {
    let home = Home::with(&["probe"]);
    let run = home.run(&["call", "steps", "n=2"]);
    assert_eq!((run.status, &*run.stdout), (0, "2\n"));
    ["progress 1/2", "info: ", " fuel and "].iter().for_each(|part| assert_has(&run.stderr, part));

    assert_has(&home.run(&["call", "panic", "message=oops"]).ends(1), "oops");
    let refused = home.run(&["call", "add", "a=one", "b=2", "--json"]);
    assert_eq!(refused.status, 1);
    failure(&refused.json(), "arguments");
    home.write("broken.json", "{\"text\": 1,}");
    for (arguments, says) in [
        (&["call", "ecko"][..], "did you mean `echo`?"),
        (&["call", "probe.echo"], "the tools of the plugin `probe` are"),
        (&["call", "get_stock"], "--demo adds the bundled ones"),
        (&["call", "echo", "--text", "hi"], "as text=VALUE"),
        (&["call", "echo", "--args", "@broken.json"], "@broken.json is not a JSON object"),
        (&["call", "echo", "--args", "broken.json"], "put @ before its name"),
        (&["inspect", "echo"], "a tool of the plugin `probe`"),
        (&["add", "files"], "builtin:files"),
        (&["call", "echo", "hello"], "is not KEY=VALUE"),
        (&["call", "echo", "text=a", "text=b"], "given twice"),
        (&["call", "echo", "--args", "{text:hi}"], "not a JSON object"),
        (&["call", "echo", "--timeout", "soon"], "like \"30s\""),
        (&["inspect", "prob"], "did you mean `probe`?"),
        (&["list", "--plugins", "missing"], "no such file or folder"),
        (&["cal"], "call"),
    ] {
        assert_has(&home.run(arguments).ends(2), says);
    }
}

#[test]
fn arguments_come_as_pairs_json_a_file_or_stdin() {
    let home = Home::with(&["probe"]);
    home.write("my args.json", "\u{FEFF}{\r\n  \"a\": 9007199254740993\r\n}\r\n");
    assert_eq!(
        home.run(&["call", "add", "b=-1", "--args", "@my args.json"]).stdout,
        "9007199254740992\n"
    );
    let mut piped = home.command(&["call", "add", "b=0", "--args", "-"]);
    assert_eq!(
        Run::of(piped.stdin(fs::File::open(home.path("my args.json")).unwrap())).stdout,
        "9007199254740993\n"
    );
    assert_eq!(home.run(&["call", "echo", "text={\"a\"= 1}"]).stdout, "{\"a\"= 1}\n");
}

#[test]
fn a_plugins_text_gives_no_orders_to_a_terminal() {
    let home = Home::with(&["probe"]);
    home.write("home/plugins/bad\u{1b}[2J.wasm", "broken");
    let order = "a\u{1b}]0;title\u{7}\u{9b}2J";
    let (as_text, as_message) = (format!("text={order}"), format!("message={order}"));
    for arguments in [
        &["call", "echo", &as_text][..],
        &["call", "echo", &as_text, "--json"],
        &["call", "panic", &as_message],
        &["list"],
        &["check"],
    ] {
        let run = home.run(arguments);
        assert!(
            !format!("{}{}", run.stdout, run.stderr).contains(['\u{1b}', '\u{7}', '\u{9b}']),
            "{arguments:?}"
        );
    }
    assert_eq!(text(&home.call("echo", json!({ "text": order }))), order);
}

#[test]
fn images_are_saved_without_overwriting() {
    let home = Home::with(&["conformance"]);
    home.write("test_image_content-1.png", "mine");
    assert_has(&home.run(&["call", "test_image_content"]).ends(0), "test_image_content-2.png");
    assert!(fs::read(home.path("test_image_content-2.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(home.read("test_image_content-1.png"), "mine");
}

#[test]
fn list_inspect_and_check_describe_what_is_served() {
    let home = Home::new();
    assert_has(&home.run(&["list"]).ends(0), "No plugins yet");
    home.copy("inventory", "inventory");
    assert_has(&home.run(&["list"]).ends(0), "  get_stock  Looks up");
    let digest = ring::digest::digest(
        &ring::digest::SHA256,
        &fs::read(home.path("home/plugins/inventory.wasm")).unwrap(),
    );
    let digest: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let inspected = home.run(&["inspect", "inventory"]).ends(0);
    [&*format!("sha256:{digest}"), "outputSchema", "readOnlyHint", "wasi:io/streams"]
        .iter()
        .for_each(|part| assert_has(&inspected, part));

    assert_eq!(home.run(&["check"]).ends(0), "1 plugin with 1 tool: 0 errors, 0 warnings\n");
    home.config("[plugins.inventroy]\ndata = true");
    assert_has(&home.run(&["check"]).ends(0), "applies to no plugin; did you mean `inventory`?");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(Home::with(&["probe"]).command(&["list"]).stdout(Stdio::from(writer)));
    assert_eq!(run.ends(0), "");
}

#[test]
fn completions_and_the_configs_schema_are_printed() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(&home.run(&["completions", shell]).ends(0), "inspect");
    }
    let schema = jsonschema::validator_for(&home.run(&["schema"]).json()).unwrap();
    assert!(schema.is_valid(
        &json!({ "limits": { "memory": "1 GiB" }, "plugins": { "a": { "ask": ["user"] } } })
    ));
    assert!(!schema.is_valid(&json!({ "limits": { "memroy": "1 GiB" } })));
}

#[test]
fn a_mistyped_optional_argument_does_not_pass_unnoticed() {
    let home = Home::new();
    home.write("home/plugins/hi.js", "export const hi = (name = 'you') => name");
    assert_has(&home.run(&["call", "hi", "nmae=Ada"]).stderr, "no parameter `nmae`; it has name");
    assert!(!home.run(&["call", "hi", "name=Ada"]).stderr.contains("warning"));
}

#[test]
fn what_was_meant_as_a_plugin_but_is_none_is_pointed_out() {
    let home = Home::new();
    for file in ["weather/main.py", "notes.ts.txt", "README.txt", ".git/hook.py"] {
        home.write(&format!("home/plugins/{file}"), "");
    }
    for command in ["list", "check"] {
        let said = home.run(&[command]).ends(0);
        assert_has(&said, "weather is not served: a folder starts at its server.py; give main.py");
        assert_has(&said, "rename it to notes.ts");
        assert_eq!(said.matches("is not served").count(), 2, "{said}");
    }
    assert_has(&home.run(&["build", "home/plugins/weather"]).ends(2), "give main.py that name");
}

#[test]
fn build_says_that_a_dotenv_file_is_not_read_until_variables_are_granted() {
    let home = Home::new();
    home.write("hi/index.js", "export const hi = () => process.env.KEY");
    home.write("hi/.env", "KEY=1");
    assert_has(&home.run(&["build", "hi"]).ends(0), "cannot read the .env");
    home.run(&["grant", "hi", "--env", "KEY=1"]).ends(0);
    assert!(!home.run(&["build", "hi"]).ends(0).contains(".env"));
}
