//! What a `package.json` says about where its modules are.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::resolve::{Purpose, ancestors, join};
use crate::source;

/// A sandbox is most like a web worker. Code for Node.js is the last resort.
const ENVIRONMENTS: [&[&str]; 2] =
    [&["worker", "browser", "default"], &["node", "import", "require", "default"]];

thread_local! {
    /// Each folder's manifest, if it has one. The script's files never change.
    static MANIFESTS: RefCell<BTreeMap<String, Option<Rc<Value>>>> = RefCell::default();
}

pub struct Package {
    pub folder: String,
    manifest: Rc<Value>,
}

/// An entry of the `browser` field.
pub enum Redirect {
    Nothing,
    To(String),
}

impl Package {
    pub fn at(folder: &str) -> Option<Self> {
        let read =
            || serde_json::from_str(&source::read(&format!("{folder}/package.json")).ok()?).ok();
        let manifest = MANIFESTS.with_borrow_mut(|all| {
            all.entry(folder.to_owned()).or_insert_with(|| read().map(Rc::new)).clone()
        })?;
        Some(Self { folder: folder.to_owned(), manifest })
    }

    /// The package that a folder is part of. A manifest that only sets the module type is not one.
    pub fn around(folder: &str) -> Option<Self> {
        let is_package = |package: &Self| {
            ["name", "imports"].iter().any(|key| package.manifest.get(key).is_some())
        };
        ancestors(folder).filter_map(Self::at).find(is_package)
    }

    pub fn main(&self) -> Option<&str> {
        ["browser", "main", "module"].iter().find_map(|key| self.manifest[key].as_str())
    }

    pub fn has_exports(&self) -> bool {
        !self.manifest["exports"].is_null()
    }

    /// The file behind `.` or `./subpath`.
    pub fn export(&self, subpath: &str, purpose: Purpose) -> Option<String> {
        let exports = &self.manifest["exports"];
        if exports.as_object().is_some_and(|map| map.keys().any(|key| key.starts_with('.'))) {
            mapped(exports, subpath, purpose)
        } else {
            choose(exports, purpose).filter(|_| subpath == ".").map(String::from)
        }
    }

    /// The specifier behind `#name`.
    pub fn import(&self, name: &str, purpose: Purpose) -> Option<String> {
        mapped(&self.manifest["imports"], name, purpose)
    }

    pub fn redirect_module(&self, name: &str) -> Option<Redirect> {
        self.redirect(|key| key == name)
    }

    pub fn redirect_file(&self, path: &str) -> Option<Redirect> {
        self.redirect(|key| {
            key.contains('.')
                && join(&self.folder, key).trim_end_matches(".js") == path.trim_end_matches(".js")
        })
    }

    fn redirect(&self, matches: impl Fn(&str) -> bool) -> Option<Redirect> {
        let (_, target) =
            self.manifest["browser"].as_object()?.iter().find(|(key, _)| matches(key))?;
        Some(target.as_str().map_or(Redirect::Nothing, |target| Redirect::To(target.to_owned())))
    }
}

/// Looks a name up in `exports` or `imports`. Of the patterns that fit, the longest counts.
fn mapped(map: &Value, name: &str, purpose: Purpose) -> Option<String> {
    if let Some(target) = map.get(name) {
        return choose(target, purpose).map(String::from);
    }
    let patterns = map.as_object()?.iter().filter_map(|(pattern, target)| {
        let (before, after) = pattern.split_once('*')?;
        Some(((before.len(), after.len()), name.strip_prefix(before)?.strip_suffix(after)?, target))
    });
    let (_, wildcard, target) = patterns.max_by_key(|(lengths, ..)| *lengths)?;
    Some(choose(target, purpose)?.replace('*', wildcard))
}

fn choose(target: &Value, purpose: Purpose) -> Option<&str> {
    let syntax = if purpose == Purpose::Require { "require" } else { "import" };
    ENVIRONMENTS.iter().find_map(|conditions| {
        first_match(target, &|key| key == syntax || conditions.contains(&key))
    })
}

fn first_match<'v>(target: &'v Value, holds: &dyn Fn(&str) -> bool) -> Option<&'v str> {
    match target {
        Value::Array(choices) => choices.iter().find_map(|choice| first_match(choice, holds)),
        Value::Object(choices) => choices
            .iter()
            .filter(|(key, _)| holds(key))
            .find_map(|(_, choice)| first_match(choice, holds)),
        _ => target.as_str(),
    }
}
