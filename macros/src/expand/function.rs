//! The function that callers see. Its signature is the one that was written.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{FnArg, GenericParam, Generics};

use super::attributes::{allow_own_use, is_exported, lint_levels};
use super::generics::argument;
use super::parts::{Parts, output};
use crate::check::Kind;
use crate::parse::{Component, is};
use crate::root::{PRIVATE, ROOT};

pub fn function(parts: &Parts, kind: &Kind) -> TokenStream {
    let component = parts.component;
    let Component {
        attributes,
        visibility,
        written,
        ..
    } = component;
    let mut generics = written.generics.clone();
    let (returns, finish, start) = match kind {
        Kind::Plain => (
            written.output.to_token_stream(),
            quote!(#PRIVATE::finish_plain),
            quote!(__start::<true>),
        ),
        Kind::Task(_) => {
            require_static(&mut generics);
            let output = output(&written.output);
            let returns = quote!(-> #ROOT::Task<#output>);
            (returns, quote!(#ROOT::Call::submit), quote!(call))
        }
    };

    let parameters = written.inputs.iter().zip(&parts.names);
    let (inputs, arguments): (Vec<_>, Vec<_>) = parameters
        .map(|(input, name)| match input {
            FnArg::Receiver(receiver) => {
                let mut receiver = receiver.clone();
                receiver.mutability = None;
                (quote!(#receiver), receiver.self_token.to_token_stream())
            }
            FnArg::Typed(typed) => {
                let (levels, ty) = (lint_levels(&typed.attrs), &typed.ty);
                let ty = match typed.attrs.iter().any(|it| is(it, "captures")) {
                    true => super::captures::input(ty),
                    false => quote!(#ty),
                };
                (quote!(#levels #name: #ty), quote!(#name))
            }
        })
        .unzip();
    // The types of `impl Trait` parameters are inferred.
    let all = component.signature.generics.params.iter();
    let named = component.named_generics();
    let instance = all.filter_map(argument).enumerate();
    let instance = instance.map(|(at, it)| if at < named { quote!(#it) } else { quote!(_) });
    let companion = component.companion();
    let mut call = quote!(#finish(#companion::<#(#instance),*>::#start(#(#arguments),*)));
    if component.is_unsafe() {
        call = quote!(unsafe { #call });
    }

    let (safety, abi, name) = (&written.safety, &written.abi, &written.ident);
    let (levels, own_use) = (lint_levels(attributes), allow_own_use(attributes));
    let (added, where_clause) = (added_attributes(component), &generics.where_clause);
    let attributes = attributes.iter().filter(|it| !is(it, "expect"));
    quote! {
        #(#attributes)*
        #levels
        #added
        #[allow(dead_code, clippy::multiple_bound_locations)]
        #visibility #safety #abi fn #name #generics(#(#inputs),*) #returns #where_clause {
            #own_use
            #call
        }
    }
}

/// `#[inline]` and `#[track_caller]`, where the user has not decided and the function can have them.
fn added_attributes(component: &Component) -> TokenStream {
    let has = |name| component.attributes.iter().any(|it| is(it, name));
    let is_own = !is_exported(&component.attributes);
    let inline = (is_own && !has("inline")).then(|| quote!(#[inline]));
    // The caller's location is a hidden argument, which foreign code would not pass.
    let tracks = is_own && component.signature.abi.is_none() && !has("track_caller");
    let tracks = tracks.then(|| quote!(#[track_caller]));
    quote!(#inline #tracks)
}

/// A task outlives its call, so its type arguments cannot borrow.
pub fn require_static(generics: &mut Generics) {
    let names = generics.params.iter().filter_map(|it| match it {
        GenericParam::Type(it) => Some(it.ident.clone()),
        _ => None,
    });
    for mut name in names.collect::<Vec<_>>() {
        name.set_span(name.span().resolved_at(Span::call_site()));
        generics
            .make_where_clause()
            .predicates
            .push(syn::parse_quote!(#name: 'static));
    }
}
