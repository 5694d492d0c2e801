//! Finds what an import names, by the rules of Node.js and of TypeScript.

use std::fs;

use super::builtin;
use super::package::{Package, Redirect};
use crate::source::ROOT;

const ENDINGS: &[&str] = &[".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", ".json"];

/// The modules that Node.js lets one import without `node:`, and that a sandbox goes without.
const ABSENT_FROM_NODE: &[&str] = &[
    "assert",
    "async_hooks",
    "child_process",
    "cluster",
    "dgram",
    "dns",
    "http",
    "http2",
    "https",
    "net",
    "perf_hooks",
    "querystring",
    "readline",
    "stream",
    "string_decoder",
    "tls",
    "tty",
    "v8",
    "vm",
    "worker_threads",
    "zlib",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Import,
    Require,
    /// An import that may also name a declaration file.
    Types,
}

pub enum Target {
    File(String),
    /// A module of `lib/`, or `node:name`.
    Builtin(String),
}

impl Target {
    /// The name under which the engine knows the module.
    pub fn into_name(self) -> String {
        let (Self::File(name) | Self::Builtin(name)) = self;
        name
    }
}

/// An error gives the reason and the remedy, but not the place.
pub fn resolve(importer: &str, specifier: &str, purpose: Purpose) -> Result<Target, String> {
    let folder = parent(importer);
    match specifier {
        "toolcell" => return Ok(Target::Builtin("toolcell:/toolcell.js".into())),
        _ if specifier.starts_with(builtin::SCHEME) => {
            return Ok(Target::Builtin(specifier.into()));
        }
        _ if is_relative(specifier) && importer.starts_with(builtin::SCHEME) => {
            return Ok(Target::Builtin(join(folder, specifier)));
        }
        _ => {}
    }
    let found = match specifier.strip_prefix("file://").unwrap_or(specifier) {
        path if is_relative(path) || path.starts_with('/') => file_or_folder(&join(folder, path), purpose).ok_or(
            "there is no such file; a single script sees only itself, so put files that belong together \
             in a folder with an index.js or index.ts"
                .into(),
        ),
        name => return bare(folder, name, purpose).map_err(|reason| format!("cannot import \"{specifier}\": {reason}")),
    };
    found
        .map(for_browsers)
        .map_err(|reason: String| format!("cannot import \"{specifier}\": {reason}"))
}

fn bare(folder: &str, specifier: &str, purpose: Purpose) -> Result<Target, String> {
    let node_name = specifier.strip_prefix("node:").unwrap_or(specifier);
    if builtin::node_modules().any(|name| name == node_name) {
        return Ok(Target::Builtin(format!("node:{node_name}")));
    }
    if let Some(package) = Package::around(folder) {
        if specifier.starts_with('#') {
            let target = package
                .import(specifier, purpose)
                .ok_or("it is not among the \"imports\" of package.json")?;
            return resolve(&join(&package.folder, "package.json"), &target, purpose);
        }
        if let Some(redirect) = package.redirect_module(specifier) {
            return redirected(&package, redirect)
                .ok_or_else(|| "its replacement for browsers is missing".into());
        }
    }

    let name_length = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    let (name, subpath) = specifier.split_at(name_length.map_or(specifier.len(), |(at, _)| at));
    let mut places = ancestors(folder).map(|folder| format!("{folder}/node_modules/{name}"));
    let Some(place) = places.find(|place| fs::metadata(place).is_ok()) else {
        return Err(why_absent(specifier, name));
    };
    let path = match Package::at(&place).filter(Package::has_exports) {
        Some(package) => package
            .export(&format!(".{subpath}"), purpose)
            .and_then(|target| file(&join(&place, &target), purpose)),
        None => file_or_folder(&format!("{place}{subpath}"), purpose),
    };
    path.map(for_browsers).ok_or_else(|| format!("the package {name} does not export it"))
}

fn why_absent(specifier: &str, package: &str) -> String {
    if specifier.starts_with("node:") || ABSENT_FROM_NODE.contains(&package) {
        let modules = builtin::node_modules().collect::<Vec<_>>().join(", ");
        format!("the sandbox has no such module; it has fetch, and from Node.js {modules}")
    } else if specifier.contains(':') {
        "only files, npm packages and built-in modules can be imported; download it into the script's folder".into()
    } else if package.starts_with("@modelcontextprotocol/") {
        "toolcell is the MCP server; remove the SDK and export each tool as a function".into()
    } else {
        format!(
            "the package {package} is not installed; name it in a package.json beside index.js and run `toolcell build`"
        )
    }
}

/// Packages replace the files that need more of Node.js than a sandbox has.
fn for_browsers(path: String) -> Target {
    let package = path.contains("/node_modules/").then(|| Package::around(parent(&path))).flatten();
    let replaced = package.and_then(|package| redirected(&package, package.redirect_file(&path)?));
    replaced.unwrap_or(Target::File(path))
}

fn redirected(package: &Package, redirect: Redirect) -> Option<Target> {
    match redirect {
        Redirect::Nothing => Some(Target::Builtin("toolcell:/empty.js".into())),
        Redirect::To(path) if is_relative(&path) => {
            file(&join(&package.folder, &path), Purpose::Require).map(Target::File)
        }
        Redirect::To(name) => bare(parent(&package.folder), &name, Purpose::Require).ok(),
    }
}

fn file_or_folder(path: &str, purpose: Purpose) -> Option<String> {
    let index = |folder: &str| file(&format!("{folder}/index"), purpose);
    let main = || {
        let main = join(path, Package::at(path)?.main()?);
        file(&main, purpose).or_else(|| index(&main))
    };
    file(path, purpose).or_else(main).or_else(|| index(path))
}

/// The path itself, the path with an ending, or the TypeScript file that `name.js` stands for.
fn file(path: &str, purpose: Purpose) -> Option<String> {
    // A published package may ship its sources beside what was built from them.
    let in_package = path.contains("/node_modules/");
    let endings = ENDINGS.iter().filter(|ending| !(in_package && ending.ends_with("ts")));
    let stem = path
        .strip_suffix("js")
        .filter(|stem| [".", ".m", ".c"].iter().any(|start| stem.ends_with(start)));
    let declarations =
        (purpose == Purpose::Types).then(|| format!("{}.d.ts", path.trim_end_matches(".js")));
    std::iter::once(path.to_owned())
        .chain(stem.map(|stem| format!("{stem}ts")))
        .chain(endings.map(|ending| format!("{path}{ending}")))
        .chain(declarations)
        .find(|path| fs::metadata(path).is_ok_and(|found| found.is_file()))
}

fn is_relative(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("." | ".."))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A folder and those above it, as far up as the script's own.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| folder.starts_with(ROOT).then(|| parent(folder)))
}

pub fn join(folder: &str, path: &str) -> String {
    let mut parts: Vec<_> = if path.starts_with('/') { "" } else { folder }.split('/').collect();
    for part in path.split('/') {
        match part {
            ".." => parts.truncate(1.max(parts.len() - 1)),
            "" | "." => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
