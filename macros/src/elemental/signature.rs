//! The signature of an elemental function.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, FnArg, ItemFn, Pat, ReturnType, Type};

use crate::check;
use crate::parse::is;
use crate::report::Report;
use crate::root::ROOT;
use crate::tokens::{bare, find, local, named};

const MOST_PARAMETERS: usize = 8;

pub const NUMBERS: &str = "f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize";

pub struct Signature<'a> {
    pub name: &'a Ident,
    pub parameters: Vec<Parameter<'a>>,
    pub output: TokenStream,
}

pub struct Parameter<'a> {
    pub name: Option<&'a Ident>,
    /// What the companion calls it, or `_`.
    pub pattern: TokenStream,
    /// The pattern that takes it apart, if it has one.
    pub array: Option<&'a Pat>,
    pub binding: Binding,
    /// The type, without its reference.
    value: &'a Type,
}

/// How a name stands to its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Value,
    Shared,
    Exclusive,
}

impl<'a> Signature<'a> {
    pub fn check(function: &'a ItemFn, report: &mut Report) -> Option<Self> {
        let (attributes, signature) = (&function.attrs, &function.sig);
        let (checked, is_valid) = report.passes(|report| {
            check::no_test(attributes, "an elemental function", report);
            check::no_cfg_parameters(signature, "an elemental function", report);
            if let Some(features) = attributes.iter().find(|it| is(it, "target_feature")) {
                let message = "an elemental function cannot have `#[target_feature]`: the \
                               skeletons call it on any processor";
                report.error(features, message);
            }
            if !signature.generics.params.is_empty() {
                let message = "an elemental function cannot be generic: write one for each type";
                report.error(&signature.generics, message);
            }
            if let Some(token) = &signature.asyncness {
                report.error(token, "an elemental function cannot be `async`");
            }
            if let syn::Safety::Unsafe(token) = &signature.safety {
                report.error(token, "an elemental function cannot be `unsafe`");
            }
            if let Some(extra) = signature.inputs.iter().nth(MOST_PARAMETERS) {
                let message = format!(
                    "an elemental function takes at most {MOST_PARAMETERS} parameters: gather some \
                     in a `Pod` struct"
                );
                report.error(extra, message);
            }
            let output = match &signature.output {
                ReturnType::Default => quote!(()),
                ReturnType::Type(_, ty) => value_type(ty, report).to_token_stream(),
            };
            let parameters = signature
                .inputs
                .iter()
                .enumerate()
                .filter_map(|(position, it)| Parameter::check(it, position, report));
            Self {
                name: &signature.ident,
                parameters: parameters.collect(),
                output,
            }
        });
        is_valid.then_some(checked)
    }

    /// A skeleton's loop is vectorised only with the function inside it, and one that goes over a
    /// window is longer than the compiler would inline unasked. The author's own attributes come first.
    pub fn inlining(&self, attributes: &[Attribute]) -> Option<TokenStream> {
        let is_decided = |attribute: &Attribute| {
            let words = ["inline", "cold", "no_mangle", "export_name", "link_section"];
            words.iter().any(|word| find(attribute, word).is_some())
        };
        // An alias may stand for an array.
        let is_number = |it: &Parameter| {
            NUMBERS
                .split(' ')
                .any(|name| named(it.value, name).is_some())
        };
        let attribute = match self.parameters.iter().all(is_number) {
            true => quote!(#[inline]),
            false => quote!(#[inline(always)]),
        };
        (!attributes.iter().any(is_decided)).then_some(attribute)
    }
}

impl<'a> Parameter<'a> {
    fn check(argument: &'a FnArg, position: usize, report: &mut Report) -> Option<Self> {
        let FnArg::Typed(typed) = argument else {
            report.error(
                argument,
                "an elemental function is a free function, with no `self`",
            );
            return None;
        };
        let (binding, value) = match bare(&typed.ty) {
            Type::Reference(it) if it.mutability.is_some() => (Binding::Exclusive, &*it.elem),
            Type::Reference(it) => (Binding::Shared, &*it.elem),
            other => (Binding::Value, other),
        };
        let array = match &*typed.pat {
            Pat::Slice(_) => Some(&*typed.pat),
            Pat::Reference(it) if matches!(*it.pat, Pat::Slice(_)) => Some(&*typed.pat),
            _ => None,
        };
        let name = array.map_or_else(|| plain_name(&typed.pat, report), |_| None);
        let pattern = match array {
            Some(_) => local(format_args!("array{position}")).to_token_stream(),
            None => name.map_or(quote!(_), ToTokens::to_token_stream),
        };
        Some(Self {
            name,
            pattern,
            array,
            binding,
            value: value_type(value, report),
        })
    }

    /// The type that stands for it in `Elemental::Input`.
    pub fn marker(&self) -> TokenStream {
        let (value, span) = (self.value, self.value.span());
        let root = ROOT.at(span);
        match self.binding {
            Binding::Value => quote!(#value),
            Binding::Shared => quote_spanned!(span=> #root::skeleton::Ref<#value>),
            Binding::Exclusive => quote_spanned!(span=> #root::skeleton::Mut<#value>),
        }
    }
}

/// The name that a pattern binds; `None` for `_`, or after reporting anything else.
pub fn plain_name<'a>(pattern: &'a Pat, report: &mut Report) -> Option<&'a Ident> {
    match pattern {
        Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => return Some(&it.ident),
        Pat::Wild(_) => {}
        Pat::Rest(_) => report.error(
            pattern,
            "an elemental function cannot use `..` in a pattern: write `_` for each element",
        ),
        _ => report.error(
            pattern,
            "an elemental function binds only plain names, `_`, and arrays of them that it does not write through",
        ),
    }
    None
}

/// Reports a type that cannot be a value whatever its names mean. rustc judges the rest.
pub fn value_type<'a>(ty: &'a Type, report: &mut Report) -> &'a Type {
    match bare(ty) {
        Type::Path(_) | Type::Infer(_) | Type::Array(_) | Type::Macro(_) => {}
        Type::Tuple(unit) if unit.elems.is_empty() => {}
        _ => report.error(
            ty,
            "an elemental function holds only numbers, `bool`, arrays and `Pod` structs; a \
             parameter may be a reference to one",
        ),
    }
    ty
}
