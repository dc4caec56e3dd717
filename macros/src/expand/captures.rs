//! A skeleton's function: the parameter `#[captures(scalars)] f: F`, for which a caller gives a `Function`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Type;

use crate::root::{PRIVATE, ROOT};
use crate::tokens::ends;

/// The type that callers see.
pub fn input(ty: &Type) -> TokenStream {
    // An error about the argument then quotes this parameter, and not the whole component.
    let (span, root) = (ends(ty).0, ROOT.at(ends(ty).0));
    quote_spanned!(span=> impl #root::skeleton::Function<Elemental = #ty>)
}

/// The type that stands for the parameter.
pub fn slot(ty: &Type) -> TokenStream {
    quote!(#PRIVATE::Captured<#ty>)
}

/// What a call is given. The argument's type must outlive the call's lifetime.
pub fn given(name: &Ident) -> TokenStream {
    // SAFETY (of the generated block): that bound keeps the scalars borrowed.
    quote!(unsafe { #PRIVATE::elemental::capture(#name) })
}
