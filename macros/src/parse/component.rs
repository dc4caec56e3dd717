//! A component, whose body is its list of variants, and one variant.

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Generics, ItemFn, LitStr, Meta, Safety, Visibility};

use super::item::{Statement, statements};
use super::options::{ComponentOptions, VariantOptions};
use super::rewrite::name_impl_traits;
use super::sharing::{self, Shared};
use super::{Function, Owner, Predicates, arguments, extract, is, target_features};
use crate::report::Report;
use crate::tokens::fingerprint;

pub struct Component {
    pub options: ComponentOptions,
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub written: syn::Signature,
    /// That of a free function, with a type parameter for each `impl Trait`.
    pub signature: syn::Signature,
    /// Its `impl`, if it is in one.
    pub owner: Option<Rc<Owner>>,
    pub function: Function,
    /// Its parameters with `#[reduce]` or `#[commute]`.
    pub shared: Vec<Shared>,
    pub variants: Vec<Variant>,
    /// Imports, constants and helpers that stand beside the variants.
    pub items: Vec<TokenStream>,
}

pub struct Variant {
    pub options: VariantOptions,
    /// The function without our attributes. For a method it has a free function's signature.
    pub item: ItemFn,
    /// The method as it was written, if it is one.
    pub method: Option<ItemFn>,
    pub function: Function,
    /// What its `#[target_feature]`s enable.
    pub features: Vec<LitStr>,
    /// The `#[variant]` attributes that were taken off it.
    pub attributes: Vec<Attribute>,
    /// Whether it parsed without a mistake.
    pub is_well_formed: bool,
}

impl Component {
    pub fn parse(
        mut options: TokenStream,
        mut item: ItemFn,
        owner: Option<&Rc<Owner>>,
        predicates: &mut Predicates,
        report: &mut Report,
    ) -> Self {
        predicates.expand(&mut item.attrs, &mut item.sig);
        let shared = sharing::shared(&mut item.sig, report);
        let mut written = item.sig.clone();
        Function::parse(&mut Vec::new(), &mut written, &mut Report::default());
        if let Some(owner) = owner {
            options = owner.options(options, &written);
            item.sig = owner.free(&item.sig);
        }
        name_impl_traits(&mut item.sig);
        let options = ComponentOptions::parse(options, report);
        // Annotations here are one mistake, however they are spelled; the check reports it.
        let function = Function::parse(&mut item.attrs, &mut item.sig, &mut Report::default());
        let (mut variants, mut items, mut stray) = (Vec::new(), Vec::new(), None);
        let (statements, is_readable) =
            report.passes(|report| report.take(statements(&item.block)));
        for statement in statements.into_iter().flatten() {
            match statement {
                Statement::Function(mut inner, tokens) => {
                    predicates.expand(&mut inner.attrs, &mut inner.sig);
                    if !has(&inner, "variant") && !has(&inner, "flow") {
                        items.push(tokens);
                        continue;
                    }
                    if !has(&inner, "variant") {
                        let message = "write `#[variant]` above this function: inside a \
                                       component, `#[flow]` is for variants";
                        report.error(&inner.sig.ident, message);
                    }
                    variants.push(match owner {
                        Some(owner) => Variant::of_method(owner, *inner, report),
                        None => Variant::parse(None, *inner, report),
                    });
                }
                Statement::Item(tokens) => items.push(tokens),
                Statement::Code(tokens) => stray = stray.or(Some(tokens)),
            }
        }
        match stray {
            Some(statement) => report.error(
                statement,
                "a component's body is its list of variants: move this code into a \
                 `#[variant] fn` inside it",
            ),
            None if is_readable && variants.is_empty() => report.error(
                &item.sig.ident,
                "a component needs a variant: write a `#[variant] fn` in its body",
            ),
            None => {}
        }
        Self {
            options,
            attributes: item.attrs,
            visibility: item.vis,
            written,
            signature: item.sig,
            owner: owner.cloned(),
            function,
            shared,
            variants,
            items,
        }
    }

    /// What messages and saved models call it.
    pub fn name(&self) -> String {
        let name = self.signature.ident.unraw();
        match &self.owner {
            Some(owner) => format!("{}::{name}", owner.label),
            None => name.to_string(),
        }
    }

    /// The type that has its builder and its table.
    pub fn companion(&self) -> Ident {
        let name = &self.signature.ident;
        match (&self.options.builder, &self.owner) {
            (Some(builder), _) => builder.name.clone(),
            (None, None) => name.clone(),
            (None, Some(owner)) => {
                let (ty, implemented) = (&owner.ty, &owner.implemented);
                let header = fingerprint(quote!(#implemented for #ty));
                format_ident!("__{}_{header:x}", name, span = Span::call_site())
            }
        }
    }

    pub fn companion_visibility(&self) -> &Visibility {
        match (&self.options.builder, &self.owner) {
            (Some(builder), _) => &builder.visibility,
            (None, None) => &self.visibility,
            (None, Some(_)) => &Visibility::Inherited,
        }
    }

    pub fn is_unsafe(&self) -> bool {
        matches!(self.signature.safety, Safety::Unsafe(_))
    }

    /// How many types and constants its `impl` is generic over.
    pub fn outer_generics(&self) -> usize {
        let owner = self.owner.as_ref();
        owner.map_or(0, |it| types_and_constants(&it.generics))
    }

    /// Those and its own, not counting `impl Trait`.
    pub fn named_generics(&self) -> usize {
        self.outer_generics() + types_and_constants(&self.written.generics)
    }

    /// What makes its variants conditional, for a message.
    pub fn kinds_of_condition(&self) -> &'static str {
        match self.variants.iter().all(|it| it.features.is_empty()) {
            true => "`valid_if`",
            false => "`valid_if` or `#[target_feature]`",
        }
    }
}

impl Variant {
    /// `options` are those of the attribute being expanded, if the variant stands alone.
    pub fn parse(options: Option<TokenStream>, mut item: ItemFn, report: &mut Report) -> Self {
        let attributes = extract(&mut item.attrs, "variant");
        let ((options, function), is_well_formed) = report.passes(|report| {
            let allowed = usize::from(options.is_none());
            if let Some(second) = attributes.get(allowed) {
                report.error(second, "put all the options in one `#[variant(..)]`");
            }
            for (_, attribute) in sharing::extract(&mut item.sig) {
                let message = "this goes on the component's parameter, so that it holds for every \
                               variant; here the parameter is just `RW` or `GRW`";
                report.error(attribute, message);
            }
            let options = options.or_else(|| report.take(arguments(attributes.first()?)));
            (
                VariantOptions::parse(options.unwrap_or_default(), report),
                Function::parse(&mut item.attrs, &mut item.sig, report),
            )
        });
        Self {
            options,
            features: target_features(&item.attrs),
            item,
            method: None,
            function,
            attributes,
            is_well_formed,
        }
    }

    fn of_method(owner: &Owner, mut written: ItemFn, report: &mut Report) -> Self {
        let mut item = written.clone();
        for attribute in item.attrs.iter_mut().filter(|it| is(it, "variant")) {
            if let Meta::List(list) = &mut attribute.meta {
                list.tokens = owner.options(list.tokens.clone(), &written.sig);
            }
        }
        item.sig = owner.free(&written.sig);
        // Under its own name it would hide a function that a body calls.
        let place = Span::call_site().located_at(item.sig.ident.span());
        item.sig.ident = format_ident!("__variant_{}", item.sig.ident, span = place);
        let variant = Self::parse(None, item, report);
        written.attrs.clone_from(&variant.item.attrs);
        Self {
            method: Some(written),
            ..variant
        }
    }

    pub fn name(&self) -> &Ident {
        &self.method.as_ref().unwrap_or(&self.item).sig.ident
    }

    /// Whether there may be a call that it cannot run.
    pub fn is_conditional(&self) -> bool {
        self.options.valid_if.is_some() || !self.features.is_empty()
    }

    /// Whether both are certain to define one name. Two under `#[cfg]` may be alternatives.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let always = |variant: &Self| variant.cfgs().next().is_none();
        self.name() == other.name() && (always(self) || always(other))
    }

    /// The attributes that may remove it at compile time.
    pub fn cfgs(&self) -> impl Iterator<Item = &Attribute> {
        self.item
            .attrs
            .iter()
            .filter(|attribute| is(attribute, "cfg"))
    }
}

fn types_and_constants(generics: &Generics) -> usize {
    generics.params.len() - generics.lifetimes().count()
}

fn has(item: &ItemFn, name: &str) -> bool {
    item.attrs.iter().any(|attribute| is(attribute, name))
}
