//! Compiles `lib/` to QuickJS bytecode, which loads many times faster than source.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::WriteOptions;
use rquickjs::{CatchResultExt, Context, Ctx, Module, Runtime};
use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=lib");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut table = String::new();
    for (index, entry) in WalkDir::new("lib").sort_by_file_name().into_iter().enumerate() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|ending| ending == "js") {
            let name =
                format!("toolcell:/{}", path.strip_prefix("lib")?.display()).replace('\\', "/");
            fs::write(out.join(index.to_string()), compile(&name, &path)?)?;
            table += &format!("({name:?}, include_bytes!(\"{index}\")),\n");
        }
    }
    Ok(fs::write(out.join("bytecode.rs"), format!("&[\n{table}]"))?)
}

fn compile(name: &str, path: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let source = fs::read(path)?;
    let runtime = Runtime::new()?;
    runtime.set_loader(EmptyModules, EmptyModules);
    Context::full(&runtime)?.with(|ctx| {
        let options = WriteOptions { strip_source: true, ..Default::default() };
        let bytecode =
            Module::declare(ctx.clone(), name, source).and_then(|module| module.write(options));
        Ok(bytecode.catch(&ctx).map_err(|error| error.to_string())?)
    })
}

/// QuickJS loads a module's imports as it compiles, but looks into them only when it runs.
struct EmptyModules;

impl Resolver for EmptyModules {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        _: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        Ok(name.to_owned())
    }
}

impl Loader for EmptyModules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        Module::declare(ctx.clone(), name, "")
    }
}
