//! Checks a component, and its variants against it and each other.

use quote::ToTokens;
use syn::GenericParam;

use super::signature::{own_signature, task_signature};
use super::{Borrows, Checked, method, variant};
use crate::parse::{Access, Annotation, Component, Parameter, Use, Variant};
use crate::report::{Report, counted};
use crate::tokens::text;

/// What to make of a component. Variants with mistakes are left out.
pub struct Plan<'a> {
    pub kind: Kind,
    pub variants: Vec<Checked<'a>>,
}

pub enum Kind {
    Plain,
    /// With the access to each parameter; `None` for a value.
    Task(Vec<Option<Access>>),
}

/// `None` if the component's own signature is wrong.
pub fn component<'a>(component: &'a Component, report: &mut Report) -> Option<Plan<'a>> {
    let annotated = component
        .variants
        .iter()
        .find(|it| it.function.is_annotated);
    let ((), is_valid) = report.passes(|report| {
        own_signature(component, report);
        if annotated.is_some() && report.passes(|report| method::task(component, report)).1 {
            task_signature(component, report);
        }
    });
    if component.function.is_annotated {
        let message = "flow annotations go on the variants, not on the component";
        match component.function.attributes.first() {
            Some(attribute) => report.error(attribute, message),
            None => report.error(&component.signature.ident, message),
        }
    }

    let mut variants: Vec<Checked> = Vec::new();
    for (index, inner) in component.variants.iter().enumerate() {
        let (checked, fits) = report.passes(|report| {
            let checked = variant::variant(inner, Some(component), report)?;
            belongs(inner, &component.variants[..index], annotated, report);
            if is_valid && same_shape(&checked, component, report) {
                same_access(&checked, variants.first(), component, report);
            }
            Some(checked)
        });
        variants.extend(checked.filter(|_| fits));
    }

    let kind = if annotated.is_some() {
        Kind::Task(
            match variants.first().and_then(|it| it.arguments.as_ref()) {
                Some(arguments) => arguments.iter().map(|it| it.annotation.access()).collect(),
                None => component.function.parameters.iter().map(lent).collect(),
            },
        )
    } else {
        let all = &component.variants;
        if !all.is_empty() && all.iter().all(Variant::is_conditional) {
            let message = format!(
                "a plain component needs one variant without {}, so that every call has \
                 something to run",
                component.kinds_of_condition()
            );
            report.error(&component.signature.ident, message);
        }
        Kind::Plain
    };
    let is_valid = is_valid
        && report
            .passes(|it| super::sharing::sharing(component, &kind, it))
            .1;
    let variants = variants.iter().flat_map(Checked::rows).collect();
    is_valid.then_some(Plan { kind, variants })
}

/// The most that a parameter's type lets a variant do.
fn lent(parameter: &Parameter) -> Option<Access> {
    if parameter.captures() {
        return Some(Access::Read);
    }
    Borrows::of(&parameter.ty).map(|it| match it.outer.mutability {
        Some(_) => Access::ReadWrite,
        None => Access::Read,
    })
}

fn belongs(inner: &Variant, earlier: &[Variant], annotated: Option<&Variant>, report: &mut Report) {
    let name = inner.name();
    if let Some(of) = inner.options.of.first() {
        report.error(
            of,
            "`of` is for a variant outside its component's body: remove it",
        );
    }
    if earlier.iter().any(|other| inner.clashes_with(other)) {
        report.error(
            name,
            format!("there is a variant named `{name}` already: rename one"),
        );
    }
    if let Some(other) = annotated.filter(|_| !inner.function.is_annotated) {
        let other = other.name();
        let message =
            format!("`{name}` needs a `#[flow(..)]` signature, because `{other}` has one");
        report.error(name, message);
    }
}

/// Whether the variant has as many parameters as the component, and generics that it can give.
fn same_shape(checked: &Checked, component: &Component, report: &mut Report) -> bool {
    let (own, theirs) = (&checked.variant.item.sig, &component.signature);
    let (name, wanted) = (&theirs.ident, component.function.parameters.len());
    let generics = |signature: &syn::Signature| {
        let all = signature.generics.params.iter();
        all.filter(|it| !matches!(it, GenericParam::Lifetime(_)))
            .count()
    };
    if checked.arity() != wanted {
        let names: Vec<_> = component
            .function
            .parameters
            .iter()
            .map(Parameter::label)
            .collect();
        let message = format!(
            "this variant takes {}, but `{name}({})` passes {wanted}: a variant takes all of its \
             component's parameters, in order",
            counted(checked.arity(), "parameter"),
            names.join(", "),
        );
        match own.inputs.is_empty() {
            true => report.error(&own.ident, message),
            false => report.error(&own.inputs, message),
        }
        return false;
    }
    let untuned = generics(own) - checked.variant.options.tune.len();
    let (outer, named) = (component.outer_generics(), component.named_generics());
    if ![outer, named, generics(theirs)].contains(&untuned) {
        let message = format!(
            "this variant has {}, but `{name}` has {}: give it the same ones",
            counted(untuned - outer, "generic parameter"),
            named - outer,
        );
        let written = checked.variant.method.as_ref().map_or(own, |it| &it.sig);
        report.error(&written.generics.params, message);
    }
    true
}

fn same_access(
    checked: &Checked,
    first: Option<&Checked>,
    component: &Component,
    report: &mut Report,
) {
    let parameters = &component.function.parameters;
    for (index, argument) in checked
        .arguments
        .as_deref()
        .into_iter()
        .flatten()
        .enumerate()
    {
        let annotation = &argument.annotation;
        let disagreement = || {
            let first = first?;
            let theirs = &first.arguments.as_ref()?[index].annotation;
            let (usage, access) = (annotation.usage?, theirs.access()?);
            (usage.access != access).then(|| {
                format!(
                    "`{}` is `{}` here but `{}` in `{}`: all variants give a parameter the same \
                     access, so write `{}`, or change both",
                    parameters[index].label(),
                    annotation.name,
                    theirs.name,
                    first.variant.name(),
                    Use { access, ..usage },
                )
            })
        };
        if let Some(message) = misfit(annotation, &parameters[index]).or_else(disagreement) {
            report.error(annotation, message);
        }
    }
}

/// Why a parameter of the component cannot have this annotation.
fn misfit(annotation: &Annotation, parameter: &Parameter) -> Option<String> {
    let (name, written) = (parameter.label(), &annotation.name);
    let ty = text(parameter.ty.to_token_stream());
    Some(match (annotation.access(), lent(parameter)) {
        (None, Some(_)) => format!(
            "`NA` is for values, and the component borrows `{name}` as a container, `{ty}`: \
             write `R`, `W` or `RW`, or have the component take a value without the `&`"
        ),
        (Some(_), None) => format!(
            "`{written}` is for containers, which a component takes as `&` or `&mut`, and `{name}` \
             is the value `{ty}`: write `NA`, or borrow a container"
        ),
        (Some(_), Some(Access::Read)) if annotation.writes() => format!(
            "`{written}` writes `{name}`, but the component only borrows it, as `{ty}`: make that \
             `&mut`, or write `{}`",
            Use {
                access: Access::Read,
                ..annotation.usage?
            },
        ),
        _ => return None,
    })
}
