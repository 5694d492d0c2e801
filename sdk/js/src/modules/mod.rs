//! Loads modules into the engine.

pub mod builtin;
mod package;
pub mod resolve;

use std::cell::RefCell;
use std::collections::BTreeMap;

use oxc_allocator::Allocator;
use rquickjs::context::EvalOptions;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Function, Module, Object, Result};

use crate::engine;
use crate::erase::erase;
use crate::source::{self, Project};
use resolve::{Purpose, parent, resolve};

/// A static import, resolved while its line was at hand.
struct Link {
    target: String,
    place: String,
    names: Vec<String>,
}

thread_local! {
    /// By importer and specifier.
    static LINKS: RefCell<BTreeMap<(String, String), Vec<Link>>> = RefCell::default();
}

pub struct Modules;

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        importer: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let key = (importer.to_owned(), specifier.to_owned());
        match LINKS.with_borrow(|links| Some(links.get(&key)?.first()?.target.clone())) {
            Some(target) => Ok(target),
            None => find(ctx, importer, specifier, Purpose::Import),
        }
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        if name.starts_with(builtin::SCHEME) {
            return builtin::declare(ctx, name);
        }
        let is_script = !name.starts_with("node:") && !name.ends_with(".json");
        let compiled = is_script.then(|| compile(ctx, name)).transpose()?;
        let Some(Compiled::Module(code)) = compiled else {
            let facade: String = engine::call_within(ctx, "facade", (name,))?;
            return Module::declare(ctx.clone(), name, facade);
        };
        let module = Module::declare(ctx.clone(), name, code)?;
        let meta = module.meta()?;
        meta.set("url", format!("file://{name}"))?;
        meta.set("filename", name)?;
        meta.set("dirname", parent(name))?;
        Ok(module)
    }
}

/// The name of the module that a specifier stands for.
pub fn find(ctx: &Ctx, importer: &str, specifier: &str, purpose: Purpose) -> Result<String> {
    let target = resolve(importer, specifier, purpose)
        .map_err(|reason| Exception::throw_message(ctx, &reason))?;
    Ok(target.into_name())
}

/// Runs an ES module to its end, at once, and gives its exports.
pub fn import_now<'js>(ctx: Ctx<'js>, name: String) -> Result<Object<'js>> {
    let code =
        format!("import * as all from {}; export {{ all }};", serde_json::Value::from(&*name));
    let (module, finished) = Module::declare(ctx.clone(), "toolcell:/importer", code)?.eval()?;
    let waits = || {
        format!(
            "{} awaits at its top level, so use `import`, not `require`",
            source::display(&name)
        )
    };
    finished.result::<()>().unwrap_or_else(|| Err(Exception::throw_message(&ctx, &waits())))?;
    module.get("all")
}

/// The function whose body is this CommonJS file, or nothing if it is an ES module.
pub fn compile_commonjs<'js>(ctx: Ctx<'js>, path: String) -> Result<Option<Function<'js>>> {
    let Compiled::CommonJs(code) = compile(&ctx, &path)? else { return Ok(None) };
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(path);
    ctx.eval_with_options(
        format!("(function (exports, require, module, __filename, __dirname) {{{code}\n}})"),
        options,
    )
}

/// Where an export is imported. The engine reports a missing one without saying.
pub fn place_of_import(name: String, module: String) -> Option<String> {
    LINKS.with_borrow(|links| {
        // The engine cuts long module names short.
        let mut links = links.values().flatten();
        links
            .find(|link| link.target.starts_with(&module) && link.names.contains(&name))
            .map(|link| link.place.clone())
    })
}

enum Compiled {
    Module(String),
    CommonJs(String),
}

fn compile(ctx: &Ctx, path: &str) -> Result<Compiled> {
    let arena = Allocator::default();
    let project = Project::new(&arena);
    let syntax_error = |message: String| Exception::throw_syntax(ctx, &message);
    let file = project.file(path).map_err(syntax_error)?;
    let erased = erase(&project, file).map_err(syntax_error)?;
    for import in erased.imports {
        let (specifier, place) =
            (import.source.value.as_str(), file.locate(import.source.span.start));
        let target = resolve(path, specifier, Purpose::Import)
            .map_err(|reason| Exception::throw_message(ctx, &format!("{place}: {reason}")))?;
        let link = Link {
            target: target.into_name(),
            place,
            names: import.names.into_iter().map(String::from).collect(),
        };
        LINKS.with_borrow_mut(|links| {
            links.entry((path.into(), specifier.into())).or_default().push(link)
        });
    }
    Ok(if file.program.source_type.is_module() {
        Compiled::Module(erased.code)
    } else {
        Compiled::CommonJs(erased.code)
    })
}
