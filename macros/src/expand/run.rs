//! A task component's `run`, which takes borrowed data.

use proc_macro2::TokenStream;
use quote::quote;

use super::attributes::lint_levels;
use super::gather;
use super::parts::Parts;
use crate::check::{Borrows, Form};
use crate::parse::{Access, Parameter};
use crate::root::{PRIVATE, ROOT};
use crate::tokens::local;

/// `call` evaluates the options on stand-ins, and the real operands then take their places.
pub fn run(parts: &Parts, accesses: &[Option<Access>]) -> TokenStream {
    let [mut inputs, mut shown, mut kept, mut given] = [const { Vec::new() }; 4];
    let [mut loans, mut handles, mut checks, mut returns] = [(); 4].map(|()| quote!());
    let parameters = parts.component.function.parameters.iter().zip(&parts.names);
    for ((parameter, name), access) in parameters.zip(accesses) {
        let Parameter { ty, attributes, .. } = parameter;
        let ty = &match parameter.captures() {
            true => syn::Type::Verbatim(super::captures::input(ty)),
            false => ty.clone(),
        };
        let levels = lint_levels(attributes);
        let borrows = access.and(Borrows::of(ty));
        let Some(whole) = borrows.filter(|it| matches!(it.form, Form::Whole)) else {
            let ty = borrows.map_or(quote!(#ty), gather::for_call);
            inputs.push(quote!(#levels #name: #ty));
            for list in [&mut shown, &mut kept, &mut given] {
                list.push(quote!(#name));
            }
            // SAFETY (of the generated block): the parameter's borrows outlast this function.
            let extended = quote!(let #name = unsafe { #PRIVATE::Handles::extend(#name) };);
            handles.extend(borrows.map(|_| extended));
            continue;
        };
        let (mutability, operand) = (&whole.outer.mutability, &whole.outer.elem);
        let role = match mutability {
            Some(_) => quote!(#PRIVATE::Output<'call, #operand>),
            None => quote!(#PRIVATE::Input<'call, #operand>),
        };
        let loan = local(format_args!("loan{}", inputs.len()));
        let argument = quote!(#PRIVATE::Argument::<&#mutability #operand>);
        inputs.push(quote!(#levels #name: impl #role));
        loans.extend(quote!(let #mutability #loan = <_ as #role>::lend(#name);));
        shown.push(quote!(#argument::shown(&#mutability #loan)));
        kept.push(quote!(_));
        given.push(quote!(#argument::operand(&#mutability #loan)));
        checks.extend(mutability.map(|_| quote!(#argument::check_shown(&#loan)?;)));
        returns.extend(mutability.map(|_| quote!(#argument::finish(#loan)?;)));
    }
    let (visibility, output) = (parts.component.companion_visibility(), &parts.output);
    let (request, result) = (local("request"), local("result"));
    quote! {
        /// Makes the call on containers or on borrowed slices and views, and waits for it.
        #[inline]
        #[track_caller]
        #[allow(clippy::missing_errors_doc, clippy::let_unit_value)]
        #visibility fn run<'call>(#(#inputs),*) -> #ROOT::Result<#output> {
            #loans
            let ((#(#kept,)*), #request) = #PRIVATE::take_apart(Self::call(#(#shown),*));
            #handles
            #checks
            // SAFETY: each stand-in has its operand's shape.
            let #result = unsafe { #PRIVATE::run_call::<Self>((#(#given,)*), #request) }?;
            #returns
            ::core::result::Result::Ok(#result)
        }
    }
}
