//! `#[reduce(..)]` and `#[commute]`, on a component's parameter.

use proc_macro2::{Ident, TokenStream};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, FnArg, Meta, Path, Token};

use super::arguments;
use crate::grouping;
use crate::report::{Report, nearest};

const NAMED: [&str; 3] = ["sum", "min", "max"];
const EXPECTED: &str = "write `#[reduce(sum)]`, `#[reduce(min)]`, `#[reduce(max)]` or \
                        `#[reduce(with = f, identity = e)]`";

/// One parameter's attribute.
pub struct Shared {
    pub parameter: usize,
    pub attribute: Attribute,
    pub sharing: Sharing,
}

pub enum Sharing {
    Commute,
    /// `sum`, `min` or `max`.
    Named(Ident),
    With(Path, Box<Expr>),
}

/// Takes the attributes off a function's parameters, with each parameter's position.
pub fn extract(signature: &mut syn::Signature) -> Vec<(usize, Attribute)> {
    let is_ours =
        |it: &mut Attribute| it.path().is_ident("reduce") || it.path().is_ident("commute");
    let mut found = Vec::new();
    for (position, input) in signature.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(input) = input {
            found.extend(input.attrs.extract_if(.., is_ours).map(|it| (position, it)));
        }
    }
    found
}

/// Takes them off a component, and reads them.
pub fn shared(signature: &mut syn::Signature, report: &mut Report) -> Vec<Shared> {
    let mut all: Vec<Shared> = Vec::new();
    for (parameter, attribute) in extract(signature) {
        if all.iter().any(|it| it.parameter == parameter) {
            let message = "a parameter takes one `#[reduce]` or `#[commute]`: remove this one";
            report.error(attribute, message);
        } else if let Some(sharing) = report.take(Sharing::parse(&attribute)) {
            all.push(Shared {
                parameter,
                attribute,
                sharing,
            });
        }
    }
    all
}

impl Sharing {
    fn parse(attribute: &Attribute) -> syn::Result<Self> {
        if attribute.path().is_ident("commute") {
            return match attribute.meta {
                Meta::Path(_) => Ok(Self::Commute),
                _ => Err(syn::Error::new_spanned(
                    attribute,
                    "`#[commute]` takes no arguments",
                )),
            };
        }
        let tokens: TokenStream = grouping::throughout(arguments(attribute)?);
        if let Ok(name) = syn::parse2::<Ident>(tokens.clone()) {
            let text = name.to_string();
            let message = match nearest(&text, &NAMED) {
                _ if NAMED.contains(&text.as_str()) => return Ok(Self::Named(name)),
                Some(guess) => format!("`{text}` is not an operator; did you mean `{guess}`?"),
                None => format!("`{text}` is not an operator: {EXPECTED}"),
            };
            return Err(syn::Error::new(name.span(), message));
        }
        let missing = |message: String| Err(syn::Error::new_spanned(attribute, message));
        match options.parse2(tokens)? {
            (Some(function), Some(identity)) => Ok(Self::With(function, Box::new(identity))),
            (Some(_), None) => missing(
                "add `identity = ..`: the value that each copy starts at, which changes nothing \
                 that it is combined with"
                    .into(),
            ),
            (None, _) => missing(format!("a reduction needs an operator: {EXPECTED}")),
        }
    }
}

fn options(input: ParseStream) -> syn::Result<(Option<Path>, Option<Expr>)> {
    let (mut function, mut identity) = (None, None);
    while !input.is_empty() {
        let unexpected = input.error(EXPECTED);
        let key = input.parse::<Ident>().map_err(|_| unexpected.clone())?;
        input.parse::<Token![=]>().map_err(|_| unexpected.clone())?;
        match key.to_string().as_str() {
            "with" if function.is_none() => {
                let message = "`with` takes the name of an `#[elemental]` function";
                let wrong = input.error(message);
                function = Some(input.parse().map_err(|_| wrong.clone())?);
                if !input.is_empty() && !input.peek(Token![,]) {
                    return Err(wrong);
                }
            }
            "identity" if identity.is_none() => identity = Some(input.parse()?),
            _ => return Err(unexpected),
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok((function, identity))
}
