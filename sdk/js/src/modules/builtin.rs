//! The modules of `lib/`, compiled into the component.

use rquickjs::{Ctx, Error, Module, Result};

use crate::native::Native;

pub const SCHEME: &str = "toolcell:";
const NODE_FOLDER: &str = "toolcell:/node/";

static BYTECODE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bytecode.rs"));

pub fn declare<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Module<'js>> {
    if name == "toolcell:/native.js" {
        return Module::declare_def::<Native, _>(ctx.clone(), name);
    }
    let (_, bytecode) = BYTECODE
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| Error::new_loading(name))?;
    // SAFETY: build.rs wrote this bytecode with the same version of QuickJS.
    unsafe { Module::load(ctx.clone(), bytecode) }
}

/// The modules of Node.js that there are, such as `fs/promises`.
pub fn node_modules() -> impl Iterator<Item = &'static str> {
    BYTECODE.iter().filter_map(|(name, _)| name.strip_prefix(NODE_FOLDER)?.strip_suffix(".js"))
}
