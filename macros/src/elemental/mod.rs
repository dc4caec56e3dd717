//! `#[elemental]`: keeps a function as Rust, and writes a companion that emits it as CUDA C.
//!
//! A macro cannot see types, and C needs them all. So the companion is the same function again with
//! each operation replaced by a call on an emitter, over typed handles. rustc infers the same types
//! for it as for the original, and running it prints the C.

mod array;
mod control;
mod count;
mod expression;
mod method;
mod signature;
mod translator;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ItemFn;
use syn::ext::IdentExt;

use crate::expand::attributes::{allow_own_use, allowances, of_companion};
use crate::grouping;
use crate::report::Report;
use crate::root::{PRIVATE, ROOT};
use crate::tokens::local;
use signature::Signature;
use translator::Translator;

pub fn expand(options: TokenStream, function: &ItemFn, report: &mut Report) -> TokenStream {
    if !options.is_empty() {
        report.error(options, "`#[elemental]` takes no options");
    }
    let Some(signature) = Signature::check(function, report) else {
        return quote!(#function);
    };
    let ((body, operations), is_valid) = report.passes(|report| {
        let mut translator = Translator::new(&signature, report);
        let block = syn::parse2(grouping::throughout(function.block.to_token_stream()));
        let block = translator.report.take(block);
        (block.map(|it| translator.body(&it)), translator.count)
    });
    // After a mistake the companion is still made, so that its uses add no further errors.
    let (body, operations) = match is_valid {
        true => (body, operations),
        false => (
            Some(quote!(::core::unreachable!())),
            count::Count::default(),
        ),
    };

    let (name, visibility, output) = (signature.name, &function.vis, &signature.output);
    let (text, emitter, input) = (name.unraw().to_string(), local("emitter"), local("input"));
    let markers = signature.parameters.iter().map(|it| it.marker());
    let patterns = signature.parameters.iter().map(|it| &it.pattern);
    let indices = (0..signature.parameters.len()).map(syn::Index::from);
    let private = quote!(#PRIVATE::elemental);
    let about = format!("The elemental function [`{text}()`], as a value for the skeletons.");
    let attributes = &function.attrs;
    let (shared, own_use) = (of_companion(attributes), allow_own_use(attributes));
    let allowed = allowances(attributes);
    let inlining = signature.inlining(attributes);
    quote! {
        #inlining
        // It has neither iterators nor the methods of slices.
        #[allow(clippy::needless_range_loop, clippy::manual_swap, clippy::manual_memcpy)]
        #[allow(clippy::inline_always)]
        #function

        #[doc = #about]
        #shared
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        #visibility struct #name {}

        #own_use
        #[allow(dead_code)]
        impl #name {
            /// The function, with its CUDA C and its count of operations.
            #visibility const fn elemental() -> Self {
                Self {}
            }
        }

        #allowed
        #[allow(unused, non_snake_case, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            // Evaluating this makes functions that call each other in a circle an error.
            const _: #private::Operations = <#name as #ROOT::skeleton::Elemental>::OPERATIONS;

            // SAFETY: `emit` is a translation of safe Rust, and no code of the user's sees the emitter.
            unsafe impl #private::Generated for #name {}

            impl #ROOT::skeleton::Elemental for #name {
                type Input = (#(#markers,)*);
                type Output = #output;
                const OPERATIONS: #private::Operations = #operations;

                #[inline(always)]
                fn apply(self, #input: #private::Passed<'_, Self::Input>) -> #output {
                    #name(#(#input.#indices),*)
                }

                fn emit(
                    #emitter: &#private::Emitter,
                    #input: #private::Vars<Self::Input>,
                ) -> #private::Var<#output> {
                    #emitter.call::<Self>(#text, #input, |#emitter, (#(#patterns,)*)| #body)
                }
            }
        };
    }
}
