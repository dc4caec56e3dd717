//! The state of a translation, and its blocks and statements.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Item, Local, Pat, Stmt};

use super::count::Count;
use super::expression::bare;
use super::signature::{Binding, Signature, plain_name, value_type};
use crate::report::Report;
use crate::root::PRIVATE;
use crate::tokens::local;

pub struct Translator<'a> {
    pub signature: &'a Signature<'a>,
    pub report: &'a mut Report,
    pub count: Count,
    /// The names in scope, innermost last.
    pub names: Vec<(Ident, Binding)>,
    /// For each loop around the code being translated, whether it has a `break`.
    pub loops: Vec<bool>,
}

/// An expression that gives a `Var`.
pub struct Code {
    pub tokens: TokenStream,
    /// Control never leaves it, so its type is whatever is wanted.
    pub diverges: bool,
}

impl From<TokenStream> for Code {
    fn from(tokens: TokenStream) -> Self {
        Self {
            tokens,
            diverges: false,
        }
    }
}

impl ToTokens for Code {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

/// A call on the emitter, whose type errors point at `span`.
pub fn emit(span: Span, method: &str, arguments: TokenStream) -> TokenStream {
    let (emitter, method) = (local("emitter"), Ident::new(method, span));
    let private = PRIVATE.at(span);
    quote_spanned!(span=> #private::elemental::Emitter::#method(#emitter, #arguments))
}

/// The type of a handle on a `ty`.
pub fn var(ty: impl ToTokens) -> TokenStream {
    quote!(#PRIVATE::elemental::Var<#ty>)
}

impl<'a> Translator<'a> {
    pub fn new(signature: &'a Signature<'a>, report: &'a mut Report) -> Self {
        let parameters = signature.parameters.iter();
        let names = parameters
            .filter_map(|it| Some((it.name?.clone(), it.binding)))
            .collect();
        Self {
            signature,
            report,
            count: Count::default(),
            names,
            loops: Vec::new(),
        }
    }

    /// How `expression` is bound, if it is a local name.
    pub fn binding(&self, expression: &Expr) -> Option<Binding> {
        let Expr::Path(path) = expression else {
            return None;
        };
        let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
        self.names
            .iter()
            .rev()
            .find(|(known, _)| known == name)
            .map(|(_, binding)| *binding)
    }

    /// Reports that `what` is outside the language.
    pub fn refuse(&mut self, on: impl ToTokens, what: &str) -> TokenStream {
        self.report
            .error(on, format!("an elemental function cannot use {what}"));
        TokenStream::new()
    }

    /// An attribute such as `#[cfg]` would apply to the Rust and not to the C.
    pub fn refuse_attribute(&mut self, on: &impl ToTokens) {
        let mut tokens = on.to_token_stream().into_iter();
        if let Some(TokenTree::Punct(pound)) = tokens.next().filter(|it| it.to_string() == "#") {
            let attribute = tokens.next();
            self.refuse(quote!(#pound #attribute), "an attribute inside its body");
        }
    }

    /// Translates code that runs `times` for each run of the code around it.
    pub fn repeated<T>(&mut self, times: f64, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.count.frequency;
        self.count.frequency = (outside * times).min(1e30);
        let code = translate(self);
        self.count.frequency = outside;
        code
    }

    pub fn block(&mut self, block: &Block) -> Code {
        let outer_names = self.names.len();
        let (tail, statements) = match block.stmts.split_last() {
            Some((Stmt::Expr(tail, None), rest)) => (Some(tail), rest),
            _ => (None, &block.stmts[..]),
        };
        let statements: Vec<_> = statements.iter().map(|it| self.statement(it)).collect();
        let last = match tail {
            Some(tail) => {
                self.refuse_attribute(tail);
                self.value(tail)
            }
            None if statements.iter().any(|it| it.diverges) => never(block.span()),
            None => emit(block.span(), "constant", quote!(())).into(),
        };
        self.names.truncate(outer_names);
        Code {
            tokens: quote!({ #(#statements)* #last }),
            diverges: last.diverges,
        }
    }

    fn statement(&mut self, statement: &Stmt) -> Code {
        if !matches!(statement, Stmt::Item(_)) {
            self.refuse_attribute(statement);
        }
        match statement {
            Stmt::Local(local) => self.binding_statement(local).into(),
            Stmt::Item(item @ (Item::Const(_) | Item::Use(_))) => quote!(#item).into(),
            Stmt::Item(item) => self
                .refuse(item, "an inner item, other than `const` and `use`")
                .into(),
            Stmt::Macro(it) => self.refuse(&it.mac, "a macro").into(),
            Stmt::Expr(expression, semicolon) => {
                let Code { tokens, diverges } = self.value(expression);
                let ty = if diverges || semicolon.is_none() {
                    var(quote!(()))
                } else {
                    quote!(_)
                };
                Code {
                    tokens: quote!(let _: #ty = #tokens;),
                    diverges,
                }
            }
        }
    }

    fn binding_statement(&mut self, local: &Local) -> TokenStream {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, var(value_type(&typed.ty, self.report))),
            pattern => (pattern, quote!(_)),
        };
        let span = pattern.span();
        let source = local.init.as_ref().map(|it| bare(&it.expr));
        let binding = source.and_then(|it| self.binding(it));
        let variable = match &local.init {
            Some(init) => {
                if let Some((token, _)) = &init.diverge {
                    self.refuse(token, "`let` with `else`");
                }
                self.value(&init.expr).tokens
            }
            None => {
                let (name, variable) = (
                    self.name(pattern, Binding::Value),
                    emit(span, "variable", quote!()),
                );
                return quote!(let #name: #ty = #variable;);
            }
        };
        let value = self::local("initial");
        let binding = binding.filter(|it| *it == Binding::Shared);
        let bindings = self.bind(pattern, quote!(#value), binding.unwrap_or(Binding::Value));
        quote!(let #value: #ty = #variable; #bindings)
    }

    /// Statements that give a pattern's names their parts of `value`.
    pub fn bind(&mut self, pattern: &Pat, value: TokenStream, binding: Binding) -> TokenStream {
        match pattern {
            Pat::Reference(it) if binding == Binding::Shared => {
                self.bind(&it.pat, value, Binding::Value)
            }
            Pat::Slice(it) if binding != Binding::Exclusive => self.take_apart(it, &value, binding),
            _ => {
                let is_mutable = matches!(pattern, Pat::Ident(it) if it.mutability.is_some());
                let copy = emit(
                    pattern.span(),
                    if is_mutable { "mutable" } else { "copy" },
                    value,
                );
                let name = self.name(pattern, binding);
                quote!(let #name = #copy;)
            }
        }
    }

    /// The function's body, after its parameters' patterns.
    pub fn body(&mut self, block: &Block) -> TokenStream {
        let parameters = self.signature.parameters.iter();
        let arrays = parameters.filter_map(|it| Some((it.array?, &it.pattern, it.binding)));
        let bindings: Vec<_> = arrays
            .map(|(pattern, whole, binding)| self.bind(pattern, whole.clone(), binding))
            .collect();
        let block = self.block(block);
        quote!({ #(#bindings)* #block })
    }

    /// Brings a pattern's name into scope, and returns the pattern without its `mut`.
    fn name(&mut self, pattern: &Pat, binding: Binding) -> TokenStream {
        let name = plain_name(pattern, self.report);
        self.names.extend(name.map(|name| (name.clone(), binding)));
        name.map_or(quote!(_), ToTokens::to_token_stream)
    }
}

pub fn never(span: Span) -> Code {
    Code {
        tokens: emit(span, "zero", quote!()),
        diverges: true,
    }
}
