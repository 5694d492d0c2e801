//! `#[tool]`: the parameters become one struct, from which serde and schemars do the rest.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Result;

use crate::function::{Function, Parameter};
use crate::optional;
use crate::options::Options;

pub fn register(function: &Function, options: &mut Options) -> Result<TokenStream> {
    let about = function.about(options);
    let [read_only, destructive, idempotent, open_world] =
        ["read_only", "destructive", "idempotent", "open_world"]
            .map(|hint| optional(options.take(hint)));
    let (returns, call) = (function.returns(), function.call());
    let (derive_schema, input_schema) = match options.take("input_schema") {
        Some(text) => (None, quote!(|| String::from(#text))),
        None => (
            Some(quote! {
                #[derive(__sdk::schemars::JsonSchema)]
                #[schemars(crate = "__sdk::schemars")]
            }),
            quote!(|| __sdk::input_schema::<__Arguments>().to_string()),
        ),
    };
    let output_schema = match options.take("output_schema") {
        Some(text) => quote!(Some(String::from(#text))),
        None => quote!(#returns.success().schema()),
    };

    let parameters = &function.parameters;
    let fields = parameters.iter().map(field).collect::<Result<Vec<_>>>()?;
    let (fields, defaults): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let idents = parameters.iter().map(|parameter| &parameter.ident);
    let locals = parameters.iter().map(|parameter| &parameter.local);
    Ok(quote! {
        #[derive(__sdk::serde::Deserialize)]
        #derive_schema
        #[serde(crate = "__sdk::serde", expecting = "an object of arguments")]
        struct __Arguments { #(#fields),* }
        #(#defaults)*

        __sdk::inventory::submit!(__sdk::Tool {
            about: #about,
            read_only: #read_only,
            destructive: #destructive,
            idempotent: #idempotent,
            open_world: #open_world,
            input_schema: #input_schema,
            output_schema: || #output_schema,
            call: |__json, __context| {
                let __Arguments { #(#idents: #locals),* } = __sdk::parse_arguments(__json)?;
                #returns.success().reply(#call)
            },
        });
    })
}

/// The parameter as a field, and the function that serde wants for its default.
fn field(parameter: &Parameter) -> Result<(TokenStream, Option<TokenStream>)> {
    let Parameter { ident, local, owned, attributes } = parameter;
    let attributes = attributes.iter().filter(|attribute| !attribute.path().is_ident("default"));
    let field = quote!(#(#attributes)* #ident: #owned);
    let Some(value) = parameter.default()? else {
        return Ok((field, None));
    };
    let function = format_ident!("{local}_default");
    let path = function.to_string();
    Ok((
        quote!(#[serde(default = #path)] #field),
        Some(quote!(fn #function() -> #owned { #value })),
    ))
}
