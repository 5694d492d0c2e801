//! `#[resource]`. The URI template is taken apart here, so that a wrong one does not compile.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Error, LitStr};

use crate::function::Function;
use crate::options::Options;
use crate::{optional, text_parameters};

pub fn register(function: &Function, options: &mut Options) -> syn::Result<TokenStream> {
    let uri: LitStr = syn::parse2(options.require("uri")?.into_token_stream())?;
    let about = function.about(options);
    let mime_type = optional(options.take("mime_type"));
    let (blanks, read) = text_parameters::adapt(function)?;
    let parameters =
        function.parameters.iter().map(|parameter| parameter.ident.unraw().to_string());
    let parts = parts(&uri.value(), parameters.collect())
        .map_err(|message| Error::new(uri.span(), message))?;
    Ok(quote! {
        __sdk::inventory::submit!(__sdk::Resource {
            about: #about,
            uri: #uri,
            parts: &[#(#parts),*],
            mime_type: #mime_type,
            blanks: #blanks,
            read: #read,
        });
    })
}

/// Expressions for the SDK's `Part`s. The variables and the parameters must pair off.
fn parts(template: &str, mut unused: Vec<String>) -> Result<Vec<TokenStream>, String> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((literal, after)) = rest.split_once('{') {
        let (variable, after) = after.split_once('}').ok_or("close this `{` with a `}`")?;
        let spans_slashes = variable.starts_with('+');
        let name = variable.strip_prefix('+').unwrap_or(variable);
        let index = unused.iter().position(|parameter| parameter == name).ok_or(format!(
            "`{{{variable}}}` needs a parameter of its own; write `{{parameter}}` or `{{+parameter}}`"
        ))?;
        unused.remove(index);
        parts.push(quote!(__sdk::Part::Literal(#literal)));
        parts.push(quote!(__sdk::Part::Variable { name: #name, spans_slashes: #spans_slashes }));
        rest = after;
    }
    if let Some(name) = unused.first() {
        return Err(format!("nothing fills `{name}`; add `{{{name}}}` to the URI"));
    }
    parts.push(quote!(__sdk::Part::Literal(#rest)));
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::parts;

    #[test]
    fn a_template_that_does_not_fit_its_function_is_refused() {
        let refusal = |template| parts(template, vec!["id".into()]).unwrap_err();
        assert!(refusal("notes://all").contains("add `{id}`"));
        assert!(refusal("notes://{id").contains("close this"));
        assert!(refusal("notes://{id}/{id}").contains("a parameter of its own"));
        assert!(refusal("notes://all{?id}").contains("`{+parameter}`"));
    }
}
