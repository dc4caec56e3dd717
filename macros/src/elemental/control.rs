//! Branches, loops and jumps.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Block, Expr, ExprForLoop, ExprIf, ExprLoop, ExprRange, ExprReturn, ExprWhile, Label};

use super::count::Kind;
use super::expression::bare;
use super::signature::Binding;
use super::translator::{Code, Translator, emit, never, var};
use crate::tokens::local;

/// How often a loop is taken to run, when its bounds are not literals.
const USUAL_TRIPS: f64 = 16.0;
/// How long an array is taken to be.
const USUAL_LENGTH: f64 = 4.0;

impl Translator<'_> {
    pub fn branch(&mut self, it: &ExprIf) -> Code {
        let (span, condition) = (it.if_token.span, self.value(&it.cond));
        self.count.add(Kind::Branch);
        let (then, otherwise) = self.repeated(0.5, |this| {
            let then = this.block(&it.then_branch);
            match &it.else_branch {
                Some((_, otherwise)) => (then, this.value(otherwise)),
                None => (then, emit(span, "constant", quote!(())).into()),
            }
        });
        Code {
            tokens: emit(span, "branch", quote!(#condition, || #then, || #otherwise)),
            diverges: then.diverges && otherwise.diverges,
        }
    }

    /// `left && right`, or with `decisive` true, `left || right`.
    pub fn lazy(&mut self, span: Span, left: &Expr, right: &Expr, decisive: bool) -> TokenStream {
        let (left, right) = (
            self.value(left),
            self.repeated(0.5, |this| this.value(right)),
        );
        self.count.add(Kind::Simple);
        let decided = emit(span, "constant", quote!(#decisive));
        match decisive {
            true => emit(span, "branch", quote!(#left, || #decided, || #right)),
            false => emit(span, "branch", quote!(#left, || #right, || #decided)),
        }
    }

    pub fn endless_loop(&mut self, it: &ExprLoop) -> Code {
        let span = it.loop_token.span;
        let (body, breaks) = self.loop_body(it.label.as_ref(), &it.body, USUAL_TRIPS);
        let always = emit(span, "constant", quote!(true));
        let tokens = emit(span, "repeat_while", quote!(|| #always, || #body));
        if breaks {
            return tokens.into();
        }
        let never = never(span);
        Code {
            tokens: quote!({ #tokens; #never }),
            diverges: true,
        }
    }

    pub fn while_loop(&mut self, it: &ExprWhile) -> TokenStream {
        let condition = self.repeated(USUAL_TRIPS, |this| this.value(&it.cond));
        let (body, _) = self.loop_body(it.label.as_ref(), &it.body, USUAL_TRIPS);
        emit(
            it.while_token.span,
            "repeat_while",
            quote!(|| #condition, || #body),
        )
    }

    pub fn for_loop(&mut self, it: &ExprForLoop) -> TokenStream {
        let span = it.expr.span();
        if let Expr::Range(ExprRange {
            start: Some(start),
            end: Some(end),
            limits,
            ..
        }) = bare(&it.expr)
        {
            let inclusive = matches!(limits, syn::RangeLimits::Closed(_));
            let trips = literal(start).zip(literal(end));
            let trips = trips.map_or(USUAL_TRIPS, |(start, end)| {
                (end - start + f64::from(inclusive)).max(0.0)
            });
            let (start, end) = (self.value(start), self.value(end));
            let body = self.for_body(it, Binding::Value, trips);
            return emit(span, "repeat_for", quote!(#start, #end, #inclusive, #body));
        }
        let Some((array, binding)) = self.elements(&it.expr) else {
            let what = "`for` over anything but `a..b`, `a..=b` or an array";
            return self.refuse(&it.expr, what);
        };
        let body = self.for_body(it, binding, USUAL_LENGTH);
        emit(span, "repeat_each", quote!(#array, #body))
    }

    /// The body as a closure of the loop's item.
    fn for_body(&mut self, it: &ExprForLoop, binding: Binding, trips: f64) -> TokenStream {
        let (outer_names, item) = (self.names.len(), local("item"));
        let bindings = self.bind(&it.pat, quote!(#item), binding);
        let (body, _) = self.loop_body(it.label.as_ref(), &it.body, trips);
        self.names.truncate(outer_names);
        quote!(|#item| { #bindings #body })
    }

    /// The body, and whether it breaks out of this loop.
    fn loop_body(&mut self, label: Option<&Label>, body: &Block, trips: f64) -> (Code, bool) {
        if let Some(label) = label {
            self.refuse(label, "a label: set a flag, or `return`");
        }
        self.loops.push(false);
        let body = self.repeated(trips, |this| {
            this.count.add(Kind::Branch);
            this.block(body)
        });
        (body, self.loops.pop() == Some(true))
    }

    pub fn jump(&mut self, span: Span, is_break: bool) -> Code {
        if let Some(breaks) = self.loops.last_mut() {
            *breaks |= is_break;
        }
        let method = if is_break {
            "break_loop"
        } else {
            "continue_loop"
        };
        Code {
            tokens: emit(span, method, quote!()),
            diverges: true,
        }
    }

    pub fn early_return(&mut self, it: &ExprReturn) -> Code {
        let span = it.return_token.span;
        let value = match &it.expr {
            Some(value) => self.value(value).tokens,
            None => emit(span, "constant", quote!(())),
        };
        let (returned, ty) = (local("returned"), var(&self.signature.output));
        let leave = emit(span, "leave", quote!(#returned));
        Code {
            tokens: quote!({ let #returned: #ty = #value; #leave }),
            diverges: true,
        }
    }
}

fn literal(expression: &Expr) -> Option<f64> {
    match bare(expression) {
        Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Int(integer),
            ..
        }) => integer.base10_parse().ok(),
        _ => None,
    }
}
