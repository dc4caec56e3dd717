//! The input of `flow_call!`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Expr, ExprClosure, ExprMethodCall, Pat, Type, parse_quote};

use super::function::is_annotation;
use super::item::verbatim;
use super::{Annotation, gpu_of, is};
use crate::grouping;
use crate::report::Report;

pub struct CallInput {
    pub callee: Callee,
    /// Whether the callee takes a leading `&Gpu`, which is not among the arguments.
    pub takes_gpu: bool,
    pub arguments: Vec<Passed>,
}

pub enum Callee {
    Function(Expr),
    /// Without its annotations.
    Closure(ExprClosure),
    /// `kernel(..).launch(..)`, without the tuple that ends its arguments.
    Kernel(ExprMethodCall),
}

pub struct Passed {
    pub annotation: Annotation,
    /// The container, or the value.
    pub expression: Expr,
    /// What it is received as, if the call says.
    pub ty: Option<Type>,
}

const FORMS: &str = "`flow_call!` takes a call, as in `f(R(x), W(y), n)`; a closure, as in \
                     `|#[R] x, #[W] y| ..`; or `kernel(SOURCE, \"f\").launch(n, (GR(x), n))`";

impl CallInput {
    pub fn parse(input: TokenStream, report: &mut Report) -> Option<Self> {
        let expression = match closure_with_block(input.clone()) {
            Some(closure) => Ok(Expr::Closure(closure)),
            None => syn::parse2(grouping::throughout(input)),
        };
        let expression = expression.map_err(|error| syn::Error::new(error.span(), FORMS));
        let (call, is_valid) = report.passes(|report| match ungroup(report.take(expression)?) {
            Expr::Call(call) => {
                let mut arguments = call.args.into_iter().map(ungroup).peekable();
                Some(Self {
                    callee: Callee::Function(*call.func),
                    takes_gpu: arguments.next_if(is_gpu).is_some(),
                    arguments: arguments.filter_map(|it| passed(it, report)).collect(),
                })
            }
            Expr::Closure(closure) => Some(Self::closure(closure, report)),
            Expr::MethodCall(launch) if starts_with_kernel(&launch) => Self::kernel(launch, report),
            other => {
                report.error(other, FORMS);
                None
            }
        });
        call.filter(|_| is_valid)
    }

    fn closure(mut closure: ExprClosure, report: &mut Report) -> Self {
        let (mut takes_gpu, mut arguments) = (false, Vec::new());
        for (position, input) in closure.inputs.iter_mut().enumerate() {
            refuse_cfg(&*input, report);
            let (attributes, name, ty) = match input {
                Pat::Type(typed) if position == 0 && gpu_of(&typed.ty).is_some() => {
                    takes_gpu = true;
                    continue;
                }
                Pat::Type(typed) => match &*typed.pat {
                    Pat::Ident(name) => (&mut typed.attrs, &name.ident, Some(*typed.ty.clone())),
                    other => {
                        report.error(other, NAME_IT);
                        continue;
                    }
                },
                Pat::Ident(name) => (&mut name.attrs, &name.ident, None),
                other => {
                    report.error(other, NAME_IT);
                    continue;
                }
            };
            let marks: Vec<_> = attributes.extract_if(.., |it| is_annotation(it)).collect();
            let [mark] = &marks[..] else {
                let message = format!("`{name}` needs one flow annotation, as in `#[R] {name}`");
                report.error(name, message);
                continue;
            };
            let annotation = mark.path().require_ident().and_then(Annotation::new);
            arguments.extend(report.take(annotation).map(|annotation| Passed {
                annotation,
                expression: parse_quote!(#name),
                ty,
            }));
        }
        Self {
            callee: Callee::Closure(closure),
            takes_gpu,
            arguments,
        }
    }

    fn kernel(mut launch: ExprMethodCall, report: &mut Report) -> Option<Self> {
        let Some(Expr::Tuple(arguments)) = launch.args.pop().map(ungroup) else {
            let message = "end this with the kernel's arguments in a tuple, as in `(GR(x), n)`";
            report.error(&launch.method, message);
            return None;
        };
        let arguments = arguments.elems.into_iter().map(ungroup);
        Some(Self {
            callee: Callee::Kernel(launch),
            takes_gpu: true,
            arguments: arguments.filter_map(|it| passed(it, report)).collect(),
        })
    }
}

/// A closure that ends in a block, which stays unopened.
fn closure_with_block(input: TokenStream) -> Option<ExprClosure> {
    let mut head: Vec<_> = input.into_iter().collect();
    let Some(TokenTree::Group(body)) = head.pop() else {
        return None;
    };
    // An inner attribute has to stay first in its block.
    let starts_plainly = body
        .stream()
        .into_iter()
        .next()
        .is_none_or(|it| it.to_string() != "#");
    if body.delimiter() != Delimiter::Brace || !starts_plainly {
        return None;
    }
    let head = grouping::throughout(head.into_iter().collect());
    let mut closure: ExprClosure = syn::parse2(quote!(#head {})).ok()?;
    match &mut *closure.body {
        Expr::Block(it) => it.block.stmts = verbatim(body.stream()),
        _ => return None,
    }
    Some(closure)
}

/// The signature has one annotation for each argument, whatever the build.
fn refuse_cfg(argument: impl ToTokens, report: &mut Report) {
    let leading = |input: ParseStream| {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    for attribute in leading
        .parse2(argument.into_token_stream())
        .into_iter()
        .flatten()
    {
        if is(&attribute, "cfg") {
            let message = "`#[cfg]` can remove a whole `flow_call!`, but not one parameter";
            report.error(attribute, message);
        }
    }
}

const NAME_IT: &str = "give this parameter the name of the container that it receives";

/// Reads `R(x)`, `R(x) as Type` or a value.
fn passed(expression: Expr, report: &mut Report) -> Option<Passed> {
    refuse_cfg(&expression, report);
    let (inner, ty) = match &expression {
        Expr::Cast(cast) => (ungroup(*cast.expr.clone()), Some(*cast.ty.clone())),
        other => (other.clone(), None),
    };
    if let Expr::Call(call) = &inner
        && let Expr::Path(path) = &ungroup(*call.func.clone())
        && let Some(name) = path.path.get_ident().filter(|it| Annotation::resembles(it))
    {
        let annotation = report.take(Annotation::new(name))?;
        if call.args.len() != 1 {
            report.error(
                call,
                format!("`{name}` annotates one argument, as in `{name}(x)`"),
            );
        }
        let expression = call.args.first()?.clone();
        return Some(Passed {
            annotation,
            expression,
            ty,
        });
    }
    if is_gpu(&expression) {
        report.error(&expression, "`&Gpu` must be the first argument");
    }
    Some(Passed {
        annotation: Annotation::value(),
        expression,
        ty: None,
    })
}

fn is_gpu(expression: &Expr) -> bool {
    matches!(expression, Expr::Reference(reference) if is_named(&reference.expr, "Gpu"))
}

fn is_named(expression: &Expr, name: &str) -> bool {
    matches!(expression, Expr::Path(path) if path.path.is_ident(name))
}

fn starts_with_kernel(call: &ExprMethodCall) -> bool {
    match &*call.receiver {
        Expr::MethodCall(earlier) => starts_with_kernel(earlier),
        Expr::Call(root) => is_named(&root.func, "kernel"),
        _ => false,
    }
}

/// An expression without the invisible parentheses that `macro_rules!` adds.
fn ungroup(expression: Expr) -> Expr {
    match expression {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}
