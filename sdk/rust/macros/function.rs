//! What all three attributes read from a function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, Expr, FnArg, Ident, ItemFn, Pat, Result, ReturnType, Type, parse_quote,
};

use crate::optional;
use crate::options::Options;

pub struct Function {
    ident: Ident,
    description: TokenStream,
    /// The parameters that the client fills: all but the context.
    pub parameters: Vec<Parameter>,
    /// What to pass for each parameter, given `__context` and each `Parameter::local`.
    passed: Vec<TokenStream>,
    returns: Type,
}

pub struct Parameter {
    pub ident: Ident,
    /// Where the adapter keeps the value. Its own name could shadow the function's.
    pub local: Ident,
    /// The type that holds the value: `String` for a `&str`.
    pub owned: Type,
    pub attributes: Vec<Attribute>,
}

impl Function {
    /// Also strips the parameters' attributes, which the compiler would refuse.
    pub fn take_from(item: &mut ItemFn) -> Result<Self> {
        let signature = &mut item.sig;
        let mut inputs = Vec::new();
        for input in &mut signature.inputs {
            let FnArg::Typed(input) = input else {
                return Err(Error::new_spanned(input, "use a free function, not a method"));
            };
            inputs.push((std::mem::take(&mut input.attrs), &*input.pat, &*input.ty));
        }
        if let Some(keyword) = signature.asyncness {
            let message = "remove `async`: each call has its own instance, so it may block";
            return Err(Error::new_spanned(keyword, message));
        }
        if !signature.generics.params.is_empty() {
            let message = "remove the generics: a schema needs concrete types";
            return Err(Error::new_spanned(&signature.generics, message));
        }

        let (mut parameters, mut passed) = (Vec::new(), Vec::new());
        for (attributes, pattern, ty) in inputs {
            if is_context(ty) {
                passed.push(quote!(__context));
                continue;
            }
            let Pat::Ident(pattern) = pattern else {
                let message = "give this parameter a plain name: clients fill it by that name";
                return Err(Error::new_spanned(pattern, message));
            };
            let local = format_ident!("__argument_{}", parameters.len());
            let (owned, pass) = hold(ty, &local);
            passed.push(pass);
            let ident = pattern.ident.clone();
            parameters.push(Parameter { ident, local, owned, attributes });
        }
        Ok(Self {
            ident: signature.ident.clone(),
            description: description(&item.attrs),
            parameters,
            passed,
            returns: match &signature.output {
                ReturnType::Default => parse_quote!(()),
                ReturnType::Type(_, ty) => (**ty).clone(),
            },
        })
    }

    /// An expression for the SDK's `About`.
    pub fn about(&self, options: &mut Options) -> TokenStream {
        let own_name = self.ident.unraw().to_string();
        let name = options.take("name").unwrap_or(parse_quote!(#own_name));
        let title = optional(options.take("title"));
        let description = &self.description;
        quote! {
            __sdk::About {
                name: #name,
                title: #title,
                description: #description,
                position: (module_path!(), line!()),
            }
        }
    }

    /// An expression for the SDK's `Returns` of this function.
    pub fn returns(&self) -> TokenStream {
        let returns = &self.returns;
        quote!(__sdk::Returns::<#returns>::NEW)
    }

    /// An expression that makes the call, and leaves the adapter if it fails.
    pub fn call(&self) -> TokenStream {
        let Self { ident, passed, .. } = self;
        let returns = self.returns();
        quote!(#returns.settle(#ident(#(#passed),*))?)
    }
}

impl Parameter {
    /// The value in `#[name(value)]`.
    pub fn attribute(&self, name: &str) -> Result<Option<Expr>> {
        let mut attributes = self.attributes.iter();
        let found = attributes.find(|attribute| attribute.path().is_ident(name));
        found.map(Attribute::parse_args).transpose()
    }

    /// The value in `#[default(value)]`, as the type that holds it.
    pub fn default(&self) -> Result<Option<TokenStream>> {
        Ok(self.attribute("default")?.map(|value| match value {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => quote!(#text.into()),
            value => value.into_token_stream(),
        }))
    }
}

/// A doc comment as an `Option<&str>` expression, which also works for `#[doc = include_str!(..)]`.
pub fn description(attributes: &[Attribute]) -> TokenStream {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let mut lines = docs.filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(line), .. }) => {
            let line = line.value();
            Some(line.strip_prefix(' ').unwrap_or(&line).to_token_stream())
        }
        computed => Some(computed.to_token_stream()),
    });
    optional(lines.next().map(|first| quote!(concat!(#first #(, "\n", #lines)*))))
}

/// The `T` of an `Option<T>`.
pub fn inside_option(ty: &Type) -> Option<&Type> {
    let syn::PathArguments::AngleBracketed(generics) = &named(ty, "Option")?.arguments else {
        return None;
    };
    match generics.args.first()? {
        syn::GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

/// The type that can hold a parameter, and how to pass it from `local`.
fn hold(ty: &Type, local: &Ident) -> (Type, TokenStream) {
    if let Some(owned) = owner_of(ty) {
        (owned, quote!(&#local))
    } else if let Some(owned) = inside_option(ty).and_then(owner_of) {
        let borrow = quote!(::std::borrow::Borrow::borrow);
        (parse_quote!(Option<#owned>), quote!(#local.as_ref().map(#borrow)))
    } else {
        (ty.clone(), quote!(#local))
    }
}

fn owner_of(ty: &Type) -> Option<Type> {
    let Type::Reference(reference) = ty else {
        return None;
    };
    Some(match &*reference.elem {
        Type::Slice(syn::TypeSlice { elem, .. }) => parse_quote!(Vec<#elem>),
        borrowed if named(borrowed, "str").is_some() => parse_quote!(String),
        borrowed if named(borrowed, "Path").is_some() => parse_quote!(::std::path::PathBuf),
        borrowed => borrowed.clone(),
    })
}

fn is_context(ty: &Type) -> bool {
    matches!(ty, Type::Reference(reference) if named(&reference.elem, "Context").is_some())
}

fn named<'a>(ty: &'a Type, name: &str) -> Option<&'a syn::PathSegment> {
    match ty {
        Type::Path(ty) => ty.path.segments.last().filter(|last| last.ident == name),
        // What `macro_rules!` makes of a `$ty`.
        Type::Group(group) => named(&group.elem, name),
        _ => None,
    }
}
