//! Makes the code. It cannot fail, and it leaves the logic to `variflow::__private`.

pub mod attributes;
mod block;
mod call;
mod captures;
mod component;
mod condition;
mod extensible;
mod feature;
mod function;
mod gather;
mod generics;
mod hint;
mod lend;
mod method;
mod operand;
mod outside;
mod parts;
mod plain;
mod run;
mod sharing;
mod task;
mod verify;
mod wrapper;

pub use block::block;
pub use call::call;
pub use component::{Expansion, component};
pub use operand::operand;
pub use outside::outside_variant;
pub use wrapper::{wrapped_foreign, wrapped_function};

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, ReturnType};

use crate::check::Checked;
use crate::parse::Variant;
use crate::root::PRIVATE;
use crate::tokens::{ends, fingerprint, local, reprinted};

const ECHO: &str = "__echo";

/// Repeats attributes that a macro has consumed, to no effect, so that their imports count as used.
fn echo<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> TokenStream {
    let mut paths: Vec<_> = attributes.into_iter().map(Attribute::path).collect();
    paths.sort_by_cached_key(|path| path.to_token_stream().to_string());
    paths.dedup_by_key(|path| path.to_token_stream().to_string());
    let marker = Ident::new(ECHO, proc_macro2::Span::call_site());
    quote!(#(#[#paths(#marker)] const _: () = ();)*)
}

/// Whether an attribute with these arguments is such a repeat.
pub fn is_echo(arguments: &proc_macro::TokenStream) -> bool {
    arguments.to_string() == ECHO
}

/// A type for rustc to infer. An error about it points at `tokens`.
fn inferred(tokens: impl ToTokens) -> TokenStream {
    let (first, last) = ends(tokens);
    let close = quote_spanned!(last=> >);
    let private = PRIVATE.at(first);
    quote_spanned!(first=> #private::Same<_ #close)
}

/// `<Type as Trait>::method(argument)`, for a trait of the hidden module. If the type does not have
/// the trait, rustc gives that trait's message, once, on the type's tokens.
fn judged(
    ty: &TokenStream,
    judge: TokenStream,
    method: &str,
    argument: impl ToTokens,
) -> TokenStream {
    let (first, last) = ends(ty);
    let method = Ident::new(method, last);
    // Only the trait's name moves: its arguments may be the user's.
    let mut judge: Vec<_> = judge.into_iter().collect();
    judge[0].set_span(last);
    let private = PRIVATE.at(last);
    let rest = quote_spanned!(last=> as #private::#(#judge)*>::#method(#argument));
    quote_spanned!(first=> <#ty #rest)
}

/// A variant's result type, or its name if it has none.
fn result_of(variant: &Variant) -> TokenStream {
    match &variant.item.sig.output {
        ReturnType::Default => inferred(variant.name()),
        ReturnType::Type(_, ty) => inferred(ty),
    }
}

/// `count` local variables.
fn locals(stem: &str, count: usize) -> Vec<Ident> {
    (0..count)
        .map(|index| local(format_args!("{stem}{index}")))
        .collect()
}

/// A variant's row in the table.
fn declaration(checked: &Checked) -> TokenStream {
    let variant = checked.variant;
    let (name, hints) = (hint::name(checked), hint::declaration(checked));
    let flow = lend::flow(checked.arguments.as_deref().into_iter().flatten());
    let (on_gpu, parallel) = (checked.is_for_gpu(), variant.options.parallel);
    let condition = optional(condition::description(variant));
    let item = &variant.item;
    let (signature, body) = (&item.sig, reprinted::<syn::Block>(&item.block));
    let features = &variant.features;
    let fingerprint = fingerprint(quote!(#flow #signature #body #parallel #(#features)*));
    quote! {
        #PRIVATE::declare(
            #name, #flow, #on_gpu, #parallel, #condition, #fingerprint,
            ::core::cfg!(debug_assertions),
        )#hints
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
