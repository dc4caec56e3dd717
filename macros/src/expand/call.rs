//! `flow_call!`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprMethodCall, Pat};

use super::inferred;
use super::lend::{Glue, immediate, receive};
use crate::check::Argument;
use crate::parse::{Annotation, CallInput, Callee, Form, Passed};
use crate::root::{PRIVATE, ROOT};
use crate::tokens::{ends, local, text};

pub fn call(call: &CallInput, arguments: &[Argument]) -> TokenStream {
    let (containers, values): (Vec<_>, Vec<_>) = arguments
        .iter()
        .partition(|it| it.annotation.usage.is_some());

    // Values come first, so that `y.len()` can stand beside `W(y)`.
    let (mut names, mut early) = (Vec::new(), Vec::new());
    let mut hoist = |expression: &Expr| {
        if let Expr::Closure(_) | Expr::Path(_) | Expr::Lit(_) = expression {
            // These take their types from the callee.
            return expression.to_token_stream();
        }
        let name = local(format_args!("value{}", names.len()));
        early.push(expression.clone());
        names.push(name.clone());
        name.into_token_stream()
    };
    let mut callee = None;
    if let Callee::Kernel(launch) = &call.callee {
        callee = Some(kernel(launch, &mut hoist));
    }
    let values = values
        .iter()
        .map(|it| (it.position, hoist(&call.arguments[it.position].expression)));
    let glue = Glue::new(
        &containers,
        values.collect(),
        |position, annotation, loan| {
            receive(
                annotation,
                &view(&call.callee, &call.arguments[position]),
                loan,
            )
        },
    );

    let operands = containers.iter().map(|it| {
        let container = &call.arguments[it.position].expression;
        let (_, place) = ends(container);
        let container = match container {
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => quote!(#container),
            _ => quote!((#container)),
        };
        match it.annotation.writes() {
            true => quote_spanned!(place=> #container.__lend_exclusively()),
            false => quote_spanned!(place=> #container.__lend()),
        }
    });
    let operands: Vec<_> = operands.collect();
    let label = match &call.callee {
        Callee::Function(path @ Expr::Path(_)) => text(path),
        _ => "flow_call!".into(),
    };
    let invoke = |arguments: &[TokenStream]| {
        let returned = match (&call.callee, arguments) {
            (Callee::Function(function), _) => quote!(#function(#(#arguments),*)),
            (Callee::Closure(closure), _) => {
                // Bound as a tuple first, the parameters have their types when the body is checked.
                let (all, output) = (local("arguments"), &closure.output);
                let body = match &*closure.body {
                    Expr::Block(it) if it.label.is_none() && it.attrs.is_empty() => it
                        .block
                        .stmts
                        .iter()
                        .map(ToTokens::to_token_stream)
                        .collect(),
                    // As a statement, `if a { b } else { c } - d` would be two.
                    it @ (Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)) => quote!((#it)),
                    other => other.to_token_stream(),
                };
                let (patterns, types): (Vec<_>, Vec<_>) = closure.inputs.iter().map(split).unzip();
                let capture = &closure.capture;
                quote!({
                    let #all: (#(#types,)*) = (#(#arguments,)*);
                    (#capture || #output { let (#(#patterns,)*) = { #all };
                    #body })()
                })
            }
            (Callee::Kernel(_), _) => {
                let (gpu, arguments) = (&arguments[..1], &arguments[1..]);
                let (name, all) = (local("gpu"), local("arguments"));
                quote!(match (#(#gpu)*, (#(#arguments,)*)) {
                    (#name, #all) => (|| -> #ROOT::Result<_> { #callee })(),
                })
            }
        };
        quote!(#PRIVATE::Returned(#returned).into_outcome())
    };
    let run = immediate(
        &label,
        call.takes_gpu,
        &containers,
        &operands,
        &glue.loans,
        |pass| glue.body(pass, call.takes_gpu, invoke),
    );
    quote! {
        #[allow(unused_imports)]
        use #PRIVATE::{IntoOutcome as _, Lend as _};
        match (#(#early,)*) {
            (#(#names,)*) => #run,
        }
    }
}

/// A closure's parameter, and its type.
fn split(input: &Pat) -> (&Pat, TokenStream) {
    match input {
        Pat::Type(typed) => (&typed.pat, typed.ty.to_token_stream()),
        other => (other, quote!(_)),
    }
}

/// The type that an argument is received as.
fn view(callee: &Callee, passed: &Passed) -> TokenStream {
    match (callee, &passed.ty) {
        (Callee::Closure(_), Some(ty)) => inferred(ty),
        (_, Some(ty)) => ty.to_token_stream(),
        (Callee::Kernel(_), None) => quote!(#PRIVATE::Address),
        (Callee::Closure(_), None) => usual_view(&passed.annotation),
        (Callee::Function(_), None) => {
            let Passed {
                annotation,
                expression,
                ..
            } = passed;
            inferred(quote!(#annotation #expression))
        }
    }
}

/// What a closure's parameter with no type receives.
fn usual_view(annotation: &Annotation) -> TokenStream {
    let Some(usage) = annotation.usage else {
        return quote!(_);
    };
    let place = annotation.name.span();
    let root = ROOT.at(place);
    match (usage.form, usage.on_device, annotation.writes()) {
        (Form::Whole, false, false) => quote_spanned!(place=> &[_]),
        (Form::Whole, false, true) => quote_spanned!(place=> &mut [_]),
        (Form::Whole, true, false) => quote_spanned!(place=> #root::gpu::GpuSlice<'_, _>),
        (Form::Whole, true, true) => quote_spanned!(place=> #root::gpu::GpuSliceMut<'_, _>),
        (Form::Begin, false, false) => quote_spanned!(place=> ::core::slice::Iter<'_, _>),
        (Form::Begin, false, true) => quote_spanned!(place=> ::core::slice::IterMut<'_, _>),
        (_, _, false) => quote_spanned!(place=> *const _),
        (_, _, true) => quote_spanned!(place=> *mut _),
    }
}

/// `gpu.kernel(..)?.launch(.., arguments)`, with each expression on the way hoisted.
fn kernel(launch: &ExprMethodCall, hoist: &mut impl FnMut(&Expr) -> TokenStream) -> TokenStream {
    fn receiver(expression: &Expr, hoist: &mut impl FnMut(&Expr) -> TokenStream) -> TokenStream {
        match expression {
            Expr::MethodCall(call) => {
                let (before, method) = (receiver(&call.receiver, hoist), &call.method);
                let arguments = call.args.iter().map(hoist);
                quote!(#before.#method(#(#arguments),*))
            }
            Expr::Call(root) => {
                let (gpu, method, arguments) =
                    (local("gpu"), &root.func, root.args.iter().map(hoist));
                quote!(#gpu.#method(#(#arguments),*)?)
            }
            other => other.to_token_stream(),
        }
    }
    let (before, method) = (receiver(&launch.receiver, hoist), &launch.method);
    let (arguments, all) = (launch.args.iter().map(hoist), local("arguments"));
    quote!(#before.#method(#(#arguments,)* #all))
}
