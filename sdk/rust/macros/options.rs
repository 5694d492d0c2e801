//! The `key` and `key = value` list inside an attribute.

use proc_macro2::Span;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Result, Token, parse_quote};

pub struct Options {
    given: Vec<(Ident, Expr)>,
    known: Vec<&'static str>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let option = |input: ParseStream| {
            let key = input.parse()?;
            match input.parse::<Option<Token![=]>>()? {
                Some(_) => Ok((key, input.parse()?)),
                None => Ok((key, parse_quote!(true))),
            }
        };
        Ok(Self {
            given: Vec::from_iter(input.parse_terminated(option, Token![,])?),
            known: Vec::new(),
        })
    }
}

impl Options {
    pub fn take(&mut self, key: &'static str) -> Option<Expr> {
        self.known.push(key);
        let index = self.given.iter().position(|(given, _)| given == key)?;
        Some(self.given.remove(index).1)
    }

    pub fn require(&mut self, key: &'static str) -> Result<Expr> {
        self.take(key)
            .ok_or_else(|| Error::new(Span::call_site(), format!("add `{key} = \"...\"`")))
    }

    /// Refuses whatever nobody took.
    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.given.first() else {
            return Ok(());
        };
        let known = self.known.join(", ");
        let message = format!("`{key}` is unknown or repeated; the options are {known}");
        Err(Error::new(key.span(), message))
    }
}
