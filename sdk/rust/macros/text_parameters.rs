//! The parameters of prompts and URI templates, which arrive as text and can be completed.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Result, parse_quote};

use crate::function::{Function, Parameter, description, inside_option};
use crate::optional;

/// An expression for the SDK's `&[Blank]`, and a closure that parses the blanks and makes the call.
pub fn adapt(function: &Function) -> Result<(TokenStream, TokenStream)> {
    let adapted = function.parameters.iter().map(adapt_one);
    let (blanks, bindings): (Vec<_>, Vec<_>) = adapted.collect::<Result<_>>()?;
    let call = function.call();
    Ok((quote!(&[#(#blanks),*]), quote!(|__filled, __context| { #(#bindings)* Ok(#call.into()) })))
}

fn adapt_one(parameter: &Parameter) -> Result<(TokenStream, TokenStream)> {
    let Parameter { ident, local, owned, attributes } = parameter;
    for attribute in attributes {
        let known = ["doc", "default", "rename", "complete"];
        if !known.iter().any(|name| attribute.path().is_ident(name)) {
            let message = "this parameter takes only `default`, `rename` and `complete`";
            return Err(Error::new_spanned(attribute, message));
        }
    }
    let own_name = ident.unraw().to_string();
    let name = parameter.attribute("rename")?.unwrap_or(parse_quote!(#own_name));
    let (required, value) = match (parameter.default()?, inside_option(owned)) {
        (Some(default), _) => {
            (false, quote!(__filled.optional(#name)?.unwrap_or_else(|| #default)))
        }
        (None, Some(_)) => (false, quote!(__filled.optional(#name)?)),
        (None, None) => (true, quote!(__filled.required(#name)?)),
    };
    let description = description(attributes);
    let complete = optional(parameter.attribute("complete")?);
    let blank = quote! {
        __sdk::Blank {
            name: #name,
            description: #description,
            required: #required,
            complete: #complete,
        }
    };
    Ok((blank, quote!(let #local: #owned = #value;)))
}
