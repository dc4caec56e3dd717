//! Checks a component's own signature.

use syn::{ReturnType, Type};

use super::borrows::{Borrows, borrow, mistake};
use super::ordinary_function;
use crate::parse::{Component, Parameter, is};
use crate::report::Report;
use crate::tokens::{bare, first_argument, named, text};

pub fn own_signature(component: &Component, report: &mut Report) {
    let attributes = &component.attributes;
    ordinary_function(&component.signature, "a component", report);
    if let Some(naked) = attributes.iter().find(|it| is(it, "naked")) {
        report.error(naked, "a component cannot be `naked`, but a variant can");
    }
    if let Some(token) = &component.signature.constness {
        report.error(
            token,
            "a component cannot be `const`: it chooses at run time",
        );
    }
    if let ReturnType::Type(_, ty) = &component.signature.output
        && let Type::Never(_) = bare(ty)
    {
        report.error(
            ty,
            "a component cannot return `!`: a call is timed when it returns",
        );
    }
    if let Some(gpu) = &component.function.gpu {
        report.error(
            gpu,
            "only a GPU variant takes `&Gpu`: remove it from the component",
        );
    }
    for parameter in &component.function.parameters {
        if parameter.name().is_none() {
            let message = "give this parameter a plain name; a variant may take it apart";
            report.error(&parameter.pattern, message);
        }
    }
}

pub fn task_signature(component: &Component, report: &mut Report) {
    if let Some(lifetime) = component.signature.generics.lifetimes().next() {
        let message = "a task outlives its call, so it has no lifetime parameters: remove this one";
        report.error(lifetime, message);
    }
    if let ReturnType::Type(_, ty) = &component.signature.output {
        if named(ty, "Result").is_some() {
            report.error(
                ty,
                "declare only the type of success: a variant may return `Result<T, E>` for a \
                 component's `T`, and its error comes from `Task::wait`",
            );
        } else if named(ty, "Task").is_some() {
            let message = "declare the type that the variants return: the `Task` is added for you";
            report.error(ty, message);
        } else if borrow(ty).is_some() {
            report.error(
                ty,
                "a view lasts only as long as its call: return an owned value",
            );
        }
    }
    for Parameter { ty, .. } in &component.function.parameters {
        if let Some(message) = mistake(ty) {
            report.error(ty, message);
        } else if let Some(owned) = Borrows::of(ty).and_then(|it| not_a_container(it.operand())) {
            let message = format!(
                "a task runs after its call returns, so it borrows only containers: {owned}"
            );
            report.error(ty, message);
        }
    }
}

/// What to write instead of a borrow of one of the standard types.
fn not_a_container(ty: &Type) -> Option<String> {
    const PRIMITIVES: [&str; 16] = [
        "f32", "f64", "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64",
        "i128", "isize", "bool", "char",
    ];
    let is_primitive = |ty: &Type| PRIMITIVES.iter().any(|name| named(ty, name).is_some());
    let element = match bare(ty) {
        Type::Slice(slice) => Some(&*slice.elem),
        other => named(other, "Vec").and_then(first_argument),
    };
    if let Some(element) = element.filter(|it| is_primitive(it)).map(text) {
        Some(format!(
            "borrow a `Vector<{element}>`, or take a `Vec<{element}>` as a value"
        ))
    } else if is_primitive(ty) {
        let ty = text(ty);
        Some(format!(
            "borrow a `Scalar<{ty}>`, or take `{ty}` as a value"
        ))
    } else if named(ty, "str").or(named(ty, "String")).is_some() {
        Some("take a `String`, which a variant can receive as `&str`".into())
    } else {
        None
    }
}
