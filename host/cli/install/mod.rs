//! `toolcell install`

mod clients;
mod format;
mod launch;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use self::clients::Client;
use self::format::{Change, Setting};
use super::terminal::{remark, show, warn};
use crate::config::Options;
use crate::support::files::{BOM, read_if_present, saved_like, write_atomically};
use crate::support::text::shell_word;

/// The name that the server is registered under.
const SERVER: &str = "toolcell";

/// Register toolcell with an MCP client, in the client's user-level config
#[derive(Args)]
#[command(after_help = "\
Examples:
  toolcell install claude-code
  toolcell install cursor --plugins ./tools --timeout 10s
  toolcell install codex --print

The client starts `toolcell serve` with the shared options that are given here.")]
pub struct Install {
    client: Client,
    /// Only show the entry
    #[arg(long)]
    print: bool,
    /// Serve two fixed tools that search and call the rest, for a client that reads the list only once
    #[arg(long)]
    search: bool,
}

impl Install {
    pub fn run(self, options: &Options) -> Result<()> {
        let (variables, file) = (launch::config_variables(options)?, self.client.file()?);
        for path in options.plugins.iter().filter(|path| !path.exists()) {
            warn(&format!("there is nothing at {} yet", path.display()));
        }
        let entry = if self.print {
            let changes = self.changes(&Value::Null, options)?;
            show(self.client.format().apply("", &changes)?.trim())?;
            remark(&format!("{} reads this from {}", self.client.title(), file.display()));
            Value::Null
        } else {
            self.register(&file, options)?
        };
        for name in variables {
            if entry["env"][&name].is_null() && !texts(&entry["env_vars"]).contains(&name) {
                warn(&format!(
                    "toolcell's config reads the variable {name}, which {} has to pass on: in the `{SERVER}` entry, {}",
                    self.client.title(),
                    self.client.how_to_pass(&name),
                ));
            }
        }
        Ok(())
    }

    /// Returns the entry as it then is.
    fn register(&self, file: &Path, options: &Options) -> Result<Value> {
        let (title, format) = (self.client.title(), self.client.format());
        let entry_in =
            |text: &str| anyhow::Ok(format.read(text)?[self.client.servers_key()][SERVER].clone());
        let before = read_if_present(file)?.unwrap_or_default();
        let edit = || {
            let text = before.trim_start_matches(BOM);
            let old = entry_in(text)?;
            let after = format.apply(text, &self.changes(&old, options)?)?;
            anyhow::Ok((old, entry_in(&after)?, after))
        };
        let (old, new, after) = edit().with_context(|| {
            format!(
                "{} is left as it was; correct it and try again, or paste in what --print shows",
                file.display()
            )
        })?;
        if old == new {
            show(&format!("{title} has toolcell already, in {}", file.display()))?;
        } else {
            write_atomically(file, saved_like(&before, after).as_bytes())?;
            show(&format!("Registered toolcell in {}", file.display()))?;
            show(&format!("  runs  {}", command_line(&new)))?;
            if old["command"].is_string() && command_line(&old) != command_line(&new) {
                show(&format!("  was   {}", command_line(&old)))?;
            }
            show(&format!("Restart {title} to use it."))?;
        }
        if let Some(home) = new["env"]["TOOLCELL_HOME"].as_str()
            && !launch::folder_variables()?.iter().any(|(name, _)| *name == "TOOLCELL_HOME")
        {
            warn(&format!(
                "the entry sets TOOLCELL_HOME to {home} and this shell does not, so {title} sees other plugins"
            ));
        }
        Ok(new)
    }

    /// What differs between the `old` entry and the one that is wanted.
    fn changes(&self, old: &Value, options: &Options) -> Result<Vec<Change>> {
        ensure!(
            old["url"].is_null() && old["httpUrl"].is_null(),
            "its `{SERVER}` entry connects to a URL, and would have to be renamed or removed"
        );
        let mut arguments = vec!["serve".to_owned()];
        arguments.extend(launch::shared_flags(options)?);
        arguments.extend(launch::other_arguments(&texts(&old["args"])));
        if self.search && !arguments.iter().any(|word| word == "--search") {
            arguments.push("--search".into());
        }

        let mut changes = Vec::new();
        let mut want = |inner: Option<&'static str>, key, setting: Setting| {
            if !setting.is(&inner.map_or(old, |inner| &old[inner])[key]) {
                let tables = [self.client.servers_key(), SERVER].into_iter().chain(inner).collect();
                changes.push(Change { tables, key, setting });
            }
        };
        if self.client.names_transport() {
            want(None, "type", Setting::Text("stdio".into()));
        }
        want(None, "command", Setting::Text(launch::command()?));
        want(None, "args", Setting::List(arguments));
        for (name, value) in launch::folder_variables()? {
            want(Some("env"), name, Setting::Text(value));
        }
        Ok(changes)
    }
}

fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
}

fn command_line(entry: &Value) -> String {
    let arguments = texts(&entry["args"]);
    let words = entry["command"].as_str().into_iter().chain(arguments.iter().map(String::as_str));
    words.map(shell_word).collect::<Vec<_>>().join(" ")
}
