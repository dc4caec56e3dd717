//! What each macro does with its input: parses, checks and expands.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::{DeriveInput, Item, ItemFn, ItemForeignMod};

use crate::parse::{self, Predicates};
use crate::report::Report;
use crate::root::{self, Home, ROOT};
use crate::{check, expand, grouping};

pub fn component(
    options: TokenStream,
    item: TokenStream,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    if let Ok(function) = function(&item) {
        if !check::is_free(&options, &function, report) {
            let (visibility, signature) = (&function.vis, &function.sig);
            return quote!(#[allow(unused)] #visibility #signature { ::core::unreachable!() });
        }
        let component = parse::Component::parse(options, function, None, predicates, report);
        let plan = check::component(&component, report);
        let expand::Expansion { function, rest } = expand::component(&component, plan.as_ref());
        return quote!(#function #rest);
    }
    let Some(block) = parse::Block::parse(item.clone(), predicates, report) else {
        let message = "`#[component]` goes on a function, or on an `impl` and its functions";
        return misplaced(item, message, report);
    };
    if !options.is_empty() {
        let message = "on an `impl`, `#[component]` takes only `crate`: put these on a method's";
        report.error(options, message);
    }
    expand::block(&block, |component| check::component(component, report))
}

pub fn variant(
    options: TokenStream,
    item: TokenStream,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    let Ok(mut function) = function(&item) else {
        return misplaced(item, "`#[variant]` goes on a function", report);
    };
    predicates.expand(&mut function.attrs, &mut function.sig);
    let variant = parse::Variant::parse(Some(options), function, report);
    let checked = check::standalone(&variant, report);
    expand::outside_variant(&variant, checked.as_ref())
}

pub fn elemental(
    options: TokenStream,
    item: TokenStream,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    let Ok(mut function) = function(&item) else {
        return misplaced(item, "`#[elemental]` goes on a function", report);
    };
    predicates.expand(&mut function.attrs, &mut function.sig);
    crate::elemental::expand(options, &function, report)
}

pub fn flow(
    lists: TokenStream,
    item: TokenStream,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    if let Ok(function) = function(&item) {
        return flow_function(&lists, function, predicates, report);
    }
    let Ok(block) = syn::parse2(grouping::throughout(item.clone())) else {
        let message = "`#[flow]` goes on a function or an `extern` block";
        return misplaced(item, message, report);
    };
    if !lists.is_empty() {
        let message = "write `#[flow]` alone here, and a signature on each function inside";
        report.error(&lists, message);
    }
    flow_block(block, predicates, report)
}

fn flow_function(
    lists: &TokenStream,
    mut function: ItemFn,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    let own: syn::Attribute = syn::parse_quote!(#[#ROOT::flow(#lists)]);
    let is_outer = |it: &syn::Attribute| parse::is(it, "variant") || parse::is(it, "component");
    // The other attribute reads this one, so it has to come first.
    if let Some(outer) = function.attrs.iter().position(is_outer) {
        function.attrs.insert(outer + 1, own);
        return function.into_token_stream();
    }
    function.attrs.insert(0, own);
    predicates.expand(&mut function.attrs, &mut function.sig);
    let parsed = parse::Function::parse(&mut function.attrs, &mut function.sig, report);
    let wrappers = check::wrappers(&parsed, &function.attrs, &function.sig, report);
    expand::wrapped_function(function, &parsed, &wrappers)
}

fn flow_block(
    mut block: ItemForeignMod,
    predicates: &mut Predicates,
    report: &mut Report,
) -> TokenStream {
    let (items, mut wrapped) = (std::mem::take(&mut block.items), quote!());
    let empty = block.clone();
    for mut item in items {
        if let syn::ForeignItem::Fn(function) = &mut item {
            predicates.expand(&mut function.attrs, &mut function.sig);
            let parsed = parse::Function::parse(&mut function.attrs, &mut function.sig, report);
            if parsed.is_annotated {
                let wrappers = check::wrappers(&parsed, &function.attrs, &function.sig, report);
                wrapped.extend(expand::wrapped_foreign(
                    &empty, function, &parsed, &wrappers,
                ));
                continue;
            }
        }
        block.items.push(item);
    }
    quote!(#block #wrapped)
}

pub fn flow_call(input: TokenStream) -> TokenStream {
    let mut report = Report::default();
    let call = root::within(Home::Variflow, input, &mut report, |input, report| {
        let call = parse::CallInput::parse(input, report);
        let checked = call.and_then(|call| Some((check::call(&call, report)?, call)));
        match checked {
            Some((arguments, call)) => expand::call(&call, &arguments),
            None => quote!(#ROOT::Result::Ok(())),
        }
    });
    let expansion = report.before(call);
    quote!({ #expansion })
}

pub fn operand(item: TokenStream) -> TokenStream {
    let mut report = Report::default();
    let Some(mut item) = report.take(syn::parse2::<DeriveInput>(grouping::throughout(item))) else {
        return report.before(quote!());
    };
    let attributes = parse::extract(&mut item.attrs, "operand");
    let options = attributes.iter();
    let options = options.filter_map(|it| report.take(parse::arguments(it)));
    let options = quote!(#(#options),*);
    let expansion = root::within(Home::Variflow, options, &mut report, |others, report| {
        if !others.is_empty() {
            report.error(others, "`#[operand]` takes only `crate = path`");
        }
        let fields = check::operand(&item, report);
        fields.map_or(quote!(), |fields| expand::operand(&item, fields))
    });
    report.before(expansion)
}

fn function(item: &TokenStream) -> syn::Result<ItemFn> {
    parse::function.parse2(grouping::outside_bodies(item.clone()))
}

/// Leaves alone an item that an attribute does not apply to.
fn misplaced(item: TokenStream, message: &str, report: &mut Report) -> TokenStream {
    if report.take(syn::parse2::<Item>(item.clone())).is_some() {
        report.error(quote!(), message);
    }
    item
}
