//! What `#[reduce]` and `#[commute]` add to a task component's `impl`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Type;

use super::judged;
use crate::parse::{Component, Sharing};
use crate::root::PRIVATE;
use crate::tokens::{bare, ends, local};

pub fn items(component: &Component) -> TokenStream {
    if component.shared.is_empty() {
        return quote!();
    }
    let (parameter, held) = (local("parameter"), local("held"));
    let (mut sharings, mut accumulators) = (Vec::new(), Vec::new());
    for shared in &component.shared {
        let (position, field) = (shared.parameter, syn::Index::from(shared.parameter));
        let container = match bare(&component.function.parameters[position].ty) {
            Type::Reference(reference) => &*reference.elem,
            other => other,
        };
        let sharing = match &shared.sharing {
            Sharing::Commute => quote!(#PRIVATE::Sharing::Commute),
            Sharing::Named(name) => judged(
                &quote!(#container),
                quote!(Numbers),
                &name.to_string(),
                quote!(),
            ),
            Sharing::With(function, identity) => {
                let span = ends(function).1;
                let private = PRIVATE.at(span);
                quote_spanned! {span=>
                    #private::reduce_with::<#container, _>(#function::elemental(), #identity)
                }
            }
        };
        sharings.push(quote!(#position => ::core::option::Option::Some(#sharing),));
        if !matches!(shared.sharing, Sharing::Commute) {
            accumulators
                .push(quote!(#position => ::core::option::Option::Some(&mut #held.#field),));
        }
    }
    let reduces = !accumulators.is_empty();
    quote! {
        const SHARES: bool = true;
        const REDUCES: bool = #reduces;

        fn sharing(#parameter: ::core::primitive::usize) -> ::core::option::Option<#PRIVATE::Sharing> {
            match #parameter {
                #(#sharings)*
                _ => ::core::option::Option::None,
            }
        }

        #[allow(unused_variables, clippy::match_single_binding)]
        fn accumulator(
            #held: &mut #PRIVATE::Held<Self>,
            #parameter: ::core::primitive::usize,
        ) -> ::core::option::Option<&mut dyn ::core::any::Any> {
            match #parameter {
                #(#accumulators)*
                _ => ::core::option::Option::None,
            }
        }
    }
}
