//! How a task's parameter borrows its containers.

use syn::{Expr, Type, TypeReference};

use crate::tokens::{bare, first_argument, named, text};

/// A parameter that is no value.
#[derive(Clone, Copy)]
pub struct Borrows<'a> {
    /// The outermost reference.
    pub outer: &'a TypeReference,
    pub form: Form<'a>,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// `&O`.
    Whole,
    /// `Option<&O>`.
    Optional,
    /// `&[&O]` or `&Vec<&O>` or, with a length, `&[&O; N]`.
    List(&'a TypeReference, Option<&'a Expr>),
}

impl<'a> Borrows<'a> {
    pub fn of(ty: &'a Type) -> Option<Self> {
        if let Some(outer) = optional(ty).and_then(borrow) {
            let form = Form::Optional;
            return Some(Self { outer, form });
        }
        let outer = borrow(ty)?;
        let list = list(&outer.elem).and_then(|(item, len)| Some(Form::List(borrow(item)?, len)));
        let form = list.unwrap_or(Form::Whole);
        Some(Self { outer, form })
    }

    /// What the innermost reference is to.
    pub fn operand(self) -> &'a Type {
        match self.form {
            Form::List(item, _) => &item.elem,
            _ => &self.outer.elem,
        }
    }
}

/// What is wrong with the references in a parameter's type, and what to write.
pub fn mistake(ty: &Type) -> Option<String> {
    let Some(borrows) = Borrows::of(ty) else {
        let item = borrow(list(ty)?.0)?;
        return Some(format!(
            "a task borrows a list of references: write `{}`",
            list_of(item.mutability.is_some(), &item.elem)
        ));
    };
    if has_borrow(borrows.operand()) {
        let forms = "`&C`, `Option<&C>` or `&[&C]`, or the same with each `&` as `&mut`";
        return Some(format!("a task borrows a container `C` as {forms}"));
    }
    match borrows.form {
        Form::List(item, _) if item.mutability.is_some() != borrows.outer.mutability.is_some() => {
            Some(format!(
                "a list is borrowed as its containers are: write `{}` to read them, or `{}` to \
                 write them",
                list_of(false, &item.elem),
                list_of(true, &item.elem),
            ))
        }
        _ => None,
    }
}

fn list_of(is_exclusive: bool, operand: &Type) -> String {
    let reference = if is_exclusive { "&mut " } else { "&" };
    format!("{reference}[{reference}{}]", text(operand))
}

fn has_borrow(ty: &Type) -> bool {
    let inner = optional(ty).or(list(ty).map(|it| it.0));
    borrow(ty).is_some() || inner.is_some_and(has_borrow)
}

fn optional(ty: &Type) -> Option<&Type> {
    named(ty, "Option").and_then(first_argument)
}

/// The items of a slice, a `Vec` or an array, and an array's length.
fn list(ty: &Type) -> Option<(&Type, Option<&Expr>)> {
    match bare(ty) {
        Type::Slice(slice) => Some((&slice.elem, None)),
        Type::Array(array) => Some((&array.elem, Some(&array.len))),
        other => Some((first_argument(named(other, "Vec")?)?, None)),
    }
}

/// A reference that is not `&'static`, which is a value like any other.
pub fn borrow(ty: &Type) -> Option<&TypeReference> {
    let Type::Reference(reference) = bare(ty) else {
        return None;
    };
    let is_static = reference
        .lifetime
        .as_ref()
        .is_some_and(|it| it.ident == "static");
    (!is_static).then_some(reference)
}
