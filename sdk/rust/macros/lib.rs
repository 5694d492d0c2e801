//! The attributes of `toolcell-sdk`. Each leaves its function as it was written, and registers an
//! adapter beside it that the SDK finds at run time.

mod function;
mod options;
mod prompt;
mod resource;
mod text_parameters;
mod tool;

use proc_macro::TokenStream;
use quote::quote;

use function::Function;
use options::Options;

/// Serves a function as a tool, described by its doc comment and those of its parameters.
///
/// Options: `name = "..."`, `title = "..."`; the hints `read_only`, `destructive`, `idempotent`
/// and `open_world`, each bare or `= false`; `input_schema` and `output_schema`, whose JSON text
/// replaces the derived schema.
///
/// A parameter takes `#[default(value)]`, and any field attribute of serde and schemars.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item, tool::register)
}

/// Serves a function as a resource: `#[resource(uri = "notes://{id}")]`.
///
/// Each `{variable}` of the URI is a parameter; `{+variable}` may span slashes. Further options:
/// `name`, `title`, `mime_type`. A parameter takes `#[complete(function)]`.
#[proc_macro_attribute]
pub fn resource(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item, resource::register)
}

/// Serves a function as a prompt, whose arguments are its parameters.
///
/// Options: `name`, `title`. A parameter takes `#[default(value)]`, `#[rename("...")]` and
/// `#[complete(function)]`.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item, prompt::register)
}

type Register = fn(&Function, &mut Options) -> syn::Result<proc_macro2::TokenStream>;

fn expand(options: TokenStream, item: TokenStream, register: Register) -> TokenStream {
    let mut item = syn::parse_macro_input!(item as syn::ItemFn);
    let registration = Function::take_from(&mut item)
        .and_then(|function| {
            let mut options = syn::parse::<Options>(options)?;
            let registration = register(&function, &mut options)?;
            options.finish()?;
            Ok(registration)
        })
        .unwrap_or_else(syn::Error::into_compile_error);
    quote! {
        #item
        const _: () = {
            use ::toolcell_sdk::__private as __sdk;
            use __sdk::{AsJson as _, CannotFail as _};
            #registration
        };
    }
    .into()
}

/// `Some(value)` or `None`, as source code.
fn optional(value: Option<impl quote::ToTokens>) -> proc_macro2::TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}
