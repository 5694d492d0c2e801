//! A 0.2 command that does whatever a test asks. command.c is the same as a preview 1 module.

use std::hint::black_box;
use std::io::{Write, stdin, stdout};
use std::{env, fs, io, process, thread, time};

use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let words: Vec<String> = env::args().skip(1).collect();
    if words == ["list"] {
        let counted = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
        println!("{}", json!([{ "name": "act" }, { "name": "count", "outputSchema": counted }]));
        return Ok(());
    }
    let input = io::read_to_string(stdin())?;
    let arguments: Value = serde_json::from_str(&input)?;
    for (action, value) in arguments.as_object().into_iter().flatten() {
        let text = value.as_str().unwrap_or_default();
        match action.as_str() {
            "echo" => print!("{} {input}", words.join(" ")),
            "stdout" => print!("{text}"),
            "stderr" => eprint!("{text}"),
            "variable" => print!("{}", env::var(text).unwrap_or("unset".into())),
            "read" => print!("{}", fs::read_to_string(text)?),
            "write" => fs::write(text, "written")?,
            "bytes" => stdout().write_all(&serde_json::from_value::<Vec<u8>>(value.clone())?)?,
            "flood" => loop {
                print!("flood ");
            },
            "spin" => while black_box(true) {},
            "sleep" => thread::sleep(time::Duration::from_secs(600)),
            "hog" => loop {
                black_box(Vec::<u8>::with_capacity(1 << 20).leak());
            },
            _ => {}
        }
    }
    stdout().flush()?;
    if arguments.get("abort").is_some() {
        process::abort();
    }
    arguments["exit"].as_i64().map_or(Ok(()), |status| process::exit(status as i32))
}
