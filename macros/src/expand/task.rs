//! A task component, and the table entry of one of its variants.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{GenericParam, Type};

use super::attributes::{allowances, lint_levels};
use super::condition::Scope;
use super::lend::{Glue, pass, receive, slot};
use super::parts::Parts;
use super::{condition, declaration, gather, hint, inferred, judged, optional, result_of};
use crate::check::{Borrows, Checked};
use crate::parse::{Access, Parameter};
use crate::root::{PRIVATE, ROOT};
use crate::tokens::{bare, find, has_lifetime, local, named, text};

pub fn implementation(parts: &Parts, accesses: &[Option<Access>]) -> TokenStream {
    let (mut slots, mut inputs, mut given) = (Vec::new(), Vec::new(), Vec::new());
    let parameters = parts.component.function.parameters.iter().zip(&parts.names);
    for ((parameter, name), &access) in parameters.zip(accesses) {
        let Parameter { ty, attributes, .. } = parameter;
        if parameter.captures() {
            let input = super::captures::input(ty);
            slots.push(super::captures::slot(ty));
            inputs.push(quote!(#name: #input + 'call));
            given.push(super::captures::given(name));
            continue;
        }
        let (slot, levels) = (slot(access), lint_levels(attributes));
        if let Some(borrows) = access.and(Borrows::of(ty)) {
            let slot = gather::slot(borrows, quote!(#PRIVATE::#slot));
            let slot = if_container(parts, borrows.operand(), slot);
            let ty = gather::for_call(borrows);
            inputs.push(quote!(#levels #name: #ty));
            given.push(gather::argument(borrows, &slot, name));
            slots.push(slot);
        } else {
            slots.push(quote!(#PRIVATE::#slot<#ty>));
            inputs.push(quote!(#levels #name: #ty));
            given.push(judged(&inferred(ty), quote!(TaskValue), "owned", name));
        }
    }
    let (own, run) = (local("own"), super::run::run(parts, accesses));
    let sharing = super::sharing::items(parts.component);
    let entries = parts.variants.iter().map(|checked| {
        let (cfgs, entry) = (
            checked.variant.cfgs(),
            entry(checked, &parts.path_of(checked), &parts.names),
        );
        let allowed = allowances(&checked.variant.item.attrs);
        quote!(#(#cfgs)* #allowed #own.add(#entry);)
    });
    let (output, measure, measured) = (&parts.output, parts.measure(None), local("measure"));
    let header = parts.header(quote!(#PRIVATE::TaskComponent for));
    let extensible = parts.header(quote!(#PRIVATE::OfTask for));
    let (inherent, pinning) = (parts.header(quote!()), parts.pinning());
    let labels = parts.names.iter().map(|name| name.unraw().to_string());
    let (visibility, own_use) = (parts.component.companion_visibility(), &parts.own_use);
    quote! {
        // SAFETY: each declaration and its glue are made from the same annotations.
        #own_use
        unsafe #header {
            type Parameters = (#(#slots,)*);
            type Output = #output;
            const PARAMETERS: &'static [&'static str] = &[#(#labels),*];

            #sharing

            fn own(#own: &mut #PRIVATE::Entries<Self>) {
                #(#entries)*
            }
        }

        #[diagnostic::do_not_recommend]
        #own_use
        unsafe #extensible {
            type Offer = #PRIVATE::TaskOffer<Self>;
        }

        #[allow(dead_code, clippy::too_many_arguments, clippy::needless_lifetimes)]
        #own_use
        #inherent {
            /// Starts a call that can be given options, explained or verified.
            #[inline]
            #[track_caller]
            #visibility fn call<'call>(#(#inputs),*) -> #ROOT::Call<'call, Self> {
                let #measured = #measure;
                #PRIVATE::call::<Self>((#(#given,)*), #measured)
            }

            #run

            /// The variants: the component's own, then those added with `of`, by name.
            #visibility fn variants() -> &'static [#ROOT::VariantInfo] {
                #PRIVATE::task_variants::<Self>()
            }

            #pinning
        }
    }
}

/// `slot`, behind a check that gives the only error if `operand` is no container. A constant
/// cannot name a generic parameter, and the usual containers are not worth its time.
fn if_container(parts: &Parts, operand: &Type, slot: TokenStream) -> TokenStream {
    let is_usual = ["Vector", "Scalar", "Matrix"]
        .iter()
        .any(|name| named(operand, name).is_some());
    let mut generics = parts.component.signature.generics.params.iter();
    let is_generic = generics.any(|parameter| match parameter {
        GenericParam::Type(it) => find(operand, &it.ident.to_string()).is_some(),
        GenericParam::Const(it) => find(operand, &it.ident.to_string()).is_some(),
        GenericParam::Lifetime(it) => has_lifetime(operand, &it.lifetime.ident.to_string()),
    });
    // A macro may expand to anything.
    if is_usual || is_generic || text(operand).contains('!') {
        return slot;
    }
    quote!(#PRIVATE::Provided<#slot, { <#operand as #PRIVATE::Container>::IS_ONE }>)
}

/// The arguments that add the variant which `path` calls to a table.
pub fn entry(checked: &Checked, path: &TokenStream, names: &[&Ident]) -> TokenStream {
    let (variant, arguments) = (
        checked.variant,
        checked.arguments.as_deref().unwrap_or_default(),
    );
    let (ambient, seen) = (local("ambient"), local("seen"));
    let bind = |index: usize, parameter: &Parameter| {
        let field = syn::Index::from(index);
        match (arguments[index].annotation.usage, bare(&parameter.ty)) {
            // SAFETY (of the generated block): the runtime gave it to this condition.
            (Some(_), _) => quote!(unsafe { #PRIVATE::Seen::inspect(#seen.#field) }),
            (None, Type::Reference(_)) => quote!(#seen.#field.get()),
            (None, _) => condition::peek(quote!(#seen.#field.get())),
        }
    };
    let scope = Scope {
        checked,
        fallback: names,
        surroundings: quote!(#ambient),
        bind: Box::new(bind),
    };
    let condition = condition::of_variant(&scope, true);
    let condition = optional(condition.map(|body| quote!(|#ambient, #seen| { #body })));
    let kind = local("hint");
    let hints =
        optional(hint::values(&scope, &kind).map(|body| quote!(|#kind, #ambient, #seen| #body)));

    let parameters = &variant.function.parameters;
    let glue = Glue::new(
        &Vec::from_iter(arguments),
        Vec::new(),
        |position, annotation, loan| receive(annotation, &inferred(&parameters[position].ty), loan),
    );
    let signature = &variant.item.sig;
    let (pass, all) = (pass(), local("loans"));
    let body = glue.body(&pass, variant.function.gpu.is_some(), |arguments| {
        judged(
            &result_of(variant),
            quote!(Outcome<_>),
            "into_result",
            quote!(#path(#(#arguments),*)),
        )
    });
    let (loans, count, declaration) = (&glue.loans, arguments.len(), declaration(checked));
    let taken = match signature.inputs.is_empty() {
        true => inferred(&signature.ident),
        false => inferred(&signature.inputs),
    };
    let all_loans = judged(&taken, quote!(Arity<#count>), "same", &all);
    quote! {
        #declaration,
        #condition,
        #hints,
        |#pass, #all| {
            let (#(#loans,)*) = #all_loans;
            #body
        },
    }
}
