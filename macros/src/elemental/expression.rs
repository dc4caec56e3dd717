//! Expressions: values, places, operators and calls.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprCall, ExprStruct, Lit, Member, UnOp};

use super::count::Kind;
use super::signature::Binding;
use super::translator::{Code, Translator, emit, var};
use crate::root::ROOT;
use crate::tokens::local;

impl Translator<'_> {
    /// Code that evaluates `expression` into a value which nothing later changes.
    pub fn value(&mut self, expression: &Expr) -> Code {
        let expression = bare(expression);
        let span = expression.span();
        if is_literal(expression) {
            return emit(span, "constant", quote!(#expression)).into();
        }
        if self.binding(expression) == Some(Binding::Exclusive) {
            let what = "a `&mut` parameter as a value: write `*` before it";
            return self.refuse(expression, what).into();
        }
        let tokens = match expression {
            Expr::Block(it) if it.label.is_none() => return self.block(&it.block),
            Expr::If(it) => return self.branch(it),
            Expr::Loop(it) => return self.endless_loop(it),
            Expr::Return(it) => return self.early_return(it),
            Expr::Break(it) if it.label.is_none() && it.expr.is_none() => {
                return self.jump(span, true);
            }
            Expr::Continue(it) if it.label.is_none() => return self.jump(span, false),
            Expr::While(it) => self.while_loop(it),
            Expr::ForLoop(it) => self.for_loop(it),

            Expr::Path(_) if self.binding(expression).is_none() => emit(
                span,
                "constant",
                quote_spanned!(span=> const { #expression }),
            ),
            Expr::Const(_) => emit(span, "constant", quote!(#expression)),
            Expr::Path(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary {
                op: UnOp::Deref(_), ..
            }) => emit(span, "copy", self.place(expression)),
            Expr::Unary(it) => {
                self.count.add(Kind::Simple);
                let method = if matches!(it.op, UnOp::Not(_)) {
                    "not"
                } else {
                    "negate"
                };
                emit(it.op.span(), method, self.value(&it.expr).tokens)
            }
            Expr::Binary(it) => self.binary(it),
            Expr::Assign(it) => self.assign(&it.left, &it.right, |_, value| value),
            Expr::Cast(it) => self.cast(&it.expr, &it.ty),
            Expr::Call(it) => self.call(it),
            Expr::MethodCall(it) if it.method == "len" && it.args.is_empty() => {
                emit(it.method.span(), "length", self.place(&it.receiver))
            }
            Expr::MethodCall(it) if is_iterator(expression) => {
                self.refuse(it, "an iterator: write a `for` loop")
            }
            Expr::MethodCall(it) => {
                let receiver = self.borrowed(&it.receiver);
                self.method(
                    &it.method,
                    emit(it.method.span(), "copy", receiver),
                    &it.args,
                )
            }
            Expr::Struct(it) => self.structure(it),
            Expr::Array(it) => self.list(it),
            Expr::Repeat(it) => self.filled(it),
            other => self.refuse(other, describe(other)),
        };
        tokens.into()
    }

    /// Code for the variable, field or element that `expression` names, or else for its value.
    pub fn place(&mut self, expression: &Expr) -> TokenStream {
        match bare(expression) {
            name if self.binding(name).is_some() => quote!(#name),
            Expr::Field(it) => field(self.place(&it.base), &it.member),
            Expr::Index(it) => self.element(it),
            Expr::Unary(syn::ExprUnary {
                op: UnOp::Deref(_),
                expr,
                ..
            }) => match self.binding(bare(expr)) {
                Some(Binding::Shared | Binding::Exclusive) => self.place(expr),
                _ => self.refuse(expression, "`*` on anything but a reference parameter"),
            },
            other => self.value(other).tokens,
        }
    }

    /// An argument or a receiver: the only places where a borrow may be written or passed on.
    fn borrowed(&mut self, expression: &Expr) -> TokenStream {
        match bare(expression) {
            Expr::Reference(it) => self.place(&it.expr),
            name if self.binding(name) == Some(Binding::Exclusive) => quote!(#name),
            other => self.value(other).tokens,
        }
    }

    /// Stores what `combine` makes of the place and the value. As in Rust, the value comes first.
    fn assign(
        &mut self,
        left: &Expr,
        right: &Expr,
        combine: impl FnOnce(TokenStream, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (value, evaluated) = (local("value"), self.value(right));
        let store = self.store(left, quote!(#value), combine);
        quote!({ let #value = #evaluated; #store })
    }

    /// The same for a `value` that has been evaluated. `left` may take it apart.
    pub fn store(
        &mut self,
        left: &Expr,
        value: TokenStream,
        combine: impl FnOnce(TokenStream, TokenStream) -> TokenStream,
    ) -> TokenStream {
        match bare(left) {
            Expr::Array(it) => self.store_apart(it, &value),
            Expr::Struct(_) => self.refuse(left, "a struct left of `=`: assign each field"),
            name if self.binding(name).is_some_and(|it| it != Binding::Value) => {
                self.refuse(left, "an assignment to a reference: write `*` before it")
            }
            _ => {
                let (place, found) = (local("place"), self.place(left));
                let stored = combine(quote!(#place), value);
                let store = emit(left.span(), "assign", quote!(#place, #stored));
                quote!({ let #place = #found; #store })
            }
        }
    }

    fn binary(&mut self, it: &ExprBinary) -> TokenStream {
        use BinOp::*;
        let span = it.op.span();
        let (method, name) = match it.op {
            And(_) => return self.lazy(span, &it.left, &it.right, false),
            Or(_) => return self.lazy(span, &it.left, &it.right, true),
            Add(_) | AddAssign(_) => ("number", "add"),
            Sub(_) | SubAssign(_) => ("number", "sub"),
            Mul(_) | MulAssign(_) => ("number", "mul"),
            Div(_) | DivAssign(_) => ("number", "div"),
            Rem(_) | RemAssign(_) => ("number", "rem"),
            BitAnd(_) | BitAndAssign(_) => ("bitwise", "&"),
            BitOr(_) | BitOrAssign(_) => ("bitwise", "|"),
            BitXor(_) | BitXorAssign(_) => ("bitwise", "^"),
            Shl(_) | ShlAssign(_) => ("shift", "shl"),
            Shr(_) | ShrAssign(_) => ("shift", "shr"),
            Eq(_) => ("compare", "=="),
            Ne(_) => ("compare", "!="),
            Lt(_) => ("compare", "<"),
            Le(_) => ("compare", "<="),
            Gt(_) => ("compare", ">"),
            Ge(_) => ("compare", ">="),
            _ => return self.refuse(it.op, "this operator"),
        };
        self.count.add(if matches!(name, "div" | "rem") {
            Kind::Division
        } else {
            Kind::Simple
        });
        let apply = |left, right| emit(span, method, quote!(#name, #left, [#right]));
        let operator = it.op;
        if method != "compare" && quote!(#operator).to_string().ends_with('=') {
            return self.assign(&it.left, &it.right, apply);
        }
        apply(self.value(&it.left).tokens, self.value(&it.right).tokens)
    }

    pub fn cast(&mut self, operand: &Expr, ty: impl quote::ToTokens) -> TokenStream {
        self.count.add(Kind::Simple);
        let (result, span, ty) = (local("result"), ty.span(), var(&ty));
        let cast = emit(span, "cast", self.value(operand).tokens);
        quote!({ let #result: #ty = #cast; #result })
    }

    fn call(&mut self, it: &ExprCall) -> TokenStream {
        let path = match bare(&it.func) {
            callee @ Expr::Path(path) if path.qself.is_none() && self.binding(callee).is_none() => {
                &path.path
            }
            _ => return self.refuse(&it.func, "a call of anything but a named function"),
        };
        if let Some(code) = self.associated_function(path, &it.args) {
            return code;
        }
        if path.is_ident(self.signature.name) {
            return self.refuse(
                it,
                "recursion: a GPU thread has little stack, so write a loop",
            );
        }
        let last = path
            .segments
            .last()
            .map(|last| last.ident.to_string())
            .unwrap_or_default();
        if last.starts_with(char::is_uppercase) {
            let what = "a constructor call: write a tuple struct as `Name { 0: a, 1: b }`";
            return self.refuse(it, what);
        }
        self.count.add_call(path);
        let arguments: Vec<_> = it
            .args
            .iter()
            .map(|argument| self.borrowed(argument))
            .collect();
        let (emitter, root) = (local("emitter"), ROOT.at(path.span()));
        quote_spanned! {path.span()=>
            <#path as #root::skeleton::Elemental>::emit(#emitter, (#(#arguments,)*))
        }
    }

    /// The literal itself stays, in a closure that is never called, to give the types.
    fn structure(&mut self, it: &ExprStruct) -> TokenStream {
        let (path, span, whole) = (&it.path, it.path.span(), local("whole"));
        let members: Vec<_> = it.fields.iter().map(|field| &field.member).collect();
        let names: Vec<_> = (0..members.len())
            .map(|index| local(format!("field{index}")))
            .collect();
        let values = it.fields.iter().map(|field| {
            self.refuse_attribute(field);
            self.value(&field.expr)
        });
        let values: Vec<_> = values.collect();
        let (start, rest) = match &it.rest {
            Some(rest) => (
                emit(span, "copy", self.value(rest).tokens),
                quote!(..#whole.witness()),
            ),
            None => (emit(span, "variable", quote!()), quote!()),
        };
        let stores = members.iter().zip(&names).map(|(member, name)| {
            let field = field(quote!(#whole), member);
            emit(span, "assign", quote!(#field, #name))
        });
        quote!({
            let (#(#names,)*) = (#(#values,)*);
            let #whole = #start;
            #whole.is(|| #path { #(#members: #names.witness(),)* #rest });
            #(#stores;)*
            #whole
        })
    }
}

fn field(base: TokenStream, member: &Member) -> TokenStream {
    let whole = local("of");
    emit(
        member.span(),
        "field",
        quote!(#base, |#whole| &raw const #whole.#member),
    )
}

/// An expression without its parentheses, or the invisible ones that `macro_rules!` adds.
pub fn bare(mut expression: &Expr) -> &Expr {
    loop {
        expression = match expression {
            Expr::Group(group) => &group.expr,
            Expr::Paren(paren) => &paren.expr,
            _ => return expression,
        };
    }
}

/// Left whole for Rust to evaluate, since a sign or a cast decides what type a literal has.
fn is_literal(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Lit(it) => matches!(
            it.lit,
            Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_)
        ),
        Expr::Unary(it) => !matches!(it.op, UnOp::Deref(_)) && is_literal(&it.expr),
        Expr::Cast(it) => is_literal(&it.expr),
        Expr::Tuple(it) => it.elems.is_empty(),
        _ => false,
    }
}

/// Whether it is a chain of methods that begins by iterating.
fn is_iterator(expression: &Expr) -> bool {
    matches!(bare(expression), Expr::MethodCall(it)
        if ["iter", "iter_mut", "into_iter"].iter().any(|name| it.method == name)
            || is_iterator(&it.receiver))
}

fn describe(expression: &Expr) -> &'static str {
    match expression {
        Expr::Block(_) | Expr::Continue(_) => "a label",
        Expr::Break(_) => "`break` with a label or a value: assign to a variable first",
        Expr::Closure(_) => "a closure: write another elemental function",
        Expr::Let(_) | Expr::Match(_) => "pattern matching: write `if` and `else`",
        Expr::Lit(_) => "text",
        Expr::Macro(_) => "a macro",
        Expr::Range(_) => "a range outside `for`",
        Expr::Reference(_) | Expr::RawAddr(_) => "a borrow, except as the argument of a call",
        Expr::Tuple(_) => "a tuple: use a `Pod` struct",
        Expr::Unsafe(_) => "`unsafe`",
        _ => "this kind of expression",
    }
}
