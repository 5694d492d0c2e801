//! `#[prompt]`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::function::Function;
use crate::options::Options;
use crate::text_parameters;

pub fn register(function: &Function, options: &mut Options) -> syn::Result<TokenStream> {
    let about = function.about(options);
    let (blanks, get) = text_parameters::adapt(function)?;
    Ok(quote! {
        __sdk::inventory::submit!(__sdk::Prompt { about: #about, blanks: #blanks, get: #get });
    })
}
