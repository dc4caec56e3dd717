//! From tokens to what the user meant. Mistakes go to the report, and parsing goes on.

mod annotation;
mod block;
mod call;
mod cfg;
mod component;
mod feature;
mod function;
mod item;
mod options;
mod owner;
mod rewrite;
mod sharing;
mod tune;

pub use annotation::{Access, Annotation, Form, Use};
pub use block::{Block, Member};
pub use call::{CallInput, Callee, Passed};
pub use cfg::{Predicates, parameter_attributes};
pub use component::{Component, Variant};
pub use feature::target_features;
pub use function::{Function, Parameter, Signature, gpu_of};
pub use item::function;
pub use owner::Owner;
pub use sharing::{Shared, Sharing};
pub use tune::Tuned;

use proc_macro2::TokenStream;
use syn::{Attribute, Meta};

/// Whether `attribute` is `#[name]`, by any path, or `#[unsafe(name)]`.
pub fn is(attribute: &Attribute, name: &str) -> bool {
    if attribute.path().is_ident("unsafe") {
        return attribute
            .parse_args()
            .is_ok_and(|it: Meta| it.path().is_ident(name));
    }
    let last = attribute.path().segments.last();
    last.is_some_and(|segment| segment.ident == name)
}

/// Takes the attributes called `name` out of a list.
pub fn extract(attributes: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    let found = attributes.extract_if(.., |attribute| is(attribute, name));
    found.collect()
}

/// What stands between an attribute's parentheses.
pub fn arguments(attribute: &Attribute) -> syn::Result<TokenStream> {
    match &attribute.meta {
        Meta::Path(_) => Ok(TokenStream::new()),
        Meta::List(list) => Ok(list.tokens.clone()),
        Meta::NameValue(pair) => Err(syn::Error::new_spanned(
            pair.eq_token,
            "put this attribute's arguments in parentheses",
        )),
    }
}
