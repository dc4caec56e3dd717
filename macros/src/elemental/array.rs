//! Arrays: literals, patterns, indexing, and loops over their elements.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprArray, ExprIndex, ExprRepeat, PatSlice};

use super::count::Kind;
use super::expression::bare;
use super::signature::Binding;
use super::translator::{Translator, emit, var};
use crate::tokens::local;

impl Translator<'_> {
    /// `[a, b, c]`.
    pub fn list(&mut self, it: &ExprArray) -> TokenStream {
        let items = it.elems.iter().map(|item| {
            self.refuse_attribute(item);
            self.value(item)
        });
        let items: Vec<_> = items.collect();
        emit(it.span(), "array", quote!([#(#items),*]))
    }

    /// `[item; len]`.
    pub fn filled(&mut self, it: &ExprRepeat) -> TokenStream {
        let (array, len) = (local("array"), &it.len);
        let filled = emit(it.span(), "filled", self.value(&it.expr).tokens);
        let ty = var(quote!([_; #len]));
        quote!({ let #array: #ty = #filled; #array })
    }

    /// The place `array[index]`.
    pub fn element(&mut self, it: &ExprIndex) -> TokenStream {
        self.count.add(Kind::Simple);
        let (array, index) = (self.place(&it.expr), self.value(&it.index));
        emit(it.span(), "element", quote!(#array, #index))
    }

    /// Binds the pattern `[a, b, c]`.
    pub fn take_apart(
        &mut self,
        it: &PatSlice,
        array: &TokenStream,
        binding: Binding,
    ) -> TokenStream {
        let items = it.elems.iter().enumerate().map(|(index, pattern)| {
            let index = emit(it.span(), "constant", quote!(#index));
            let element = emit(it.span(), "element", quote!(#array, #index));
            self.bind(pattern, element, binding)
        });
        items.collect()
    }

    /// `[a, _, c] = array`.
    pub fn store_apart(&mut self, it: &ExprArray, array: &TokenStream) -> TokenStream {
        let items = it.elems.iter().enumerate();
        let items = items.filter(|(_, left)| !matches!(bare(left), Expr::Infer(_)));
        let stores = items.map(|(index, left)| {
            let index = emit(it.span(), "constant", quote!(#index));
            let element = emit(it.span(), "element", quote!(#array, #index));
            self.store(left, element, |_, value| value)
        });
        let stores: Vec<_> = stores.collect();
        let unit = emit(it.span(), "constant", quote!(()));
        quote!({ #(#stores;)* #unit })
    }

    /// The array that a `for` goes over, and how the loop's name stands to an element. `None` if
    /// `iterator` cannot be an array or a shared borrow of one.
    pub fn elements(&mut self, iterator: &Expr) -> Option<(TokenStream, Binding)> {
        Some(match bare(iterator) {
            Expr::Reference(it) if it.mutability.is_none() => {
                (self.place(&it.expr), Binding::Shared)
            }
            Expr::MethodCall(it) if it.method == "iter" && it.args.is_empty() => {
                (self.place(&it.receiver), Binding::Shared)
            }
            Expr::MethodCall(it) if it.method == "iter_mut" => self.refuse_to_write(it),
            Expr::Reference(it) => self.refuse_to_write(it),
            Expr::MethodCall(_) | Expr::Range(_) => return None,
            array => {
                let binding = self.binding(array).unwrap_or(Binding::Value);
                (self.value(array).tokens, binding)
            }
        })
    }

    fn refuse_to_write(&mut self, borrow: impl ToTokens) -> (TokenStream, Binding) {
        let what = "`for` over `&mut` elements: write `for i in 0..array.len()`";
        (self.refuse(borrow, what), Binding::Exclusive)
    }
}
