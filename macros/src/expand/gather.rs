//! A task's container parameters, however they borrow: whole, as an option, or as a list.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Type;

use crate::check::{Borrows, Form};
use crate::root::PRIVATE;
use crate::tokens::bare;

/// The parameter's type, borrowing for `'call`.
pub fn for_call(borrows: Borrows) -> TokenStream {
    let (mutability, target) = (&borrows.outer.mutability, &borrows.outer.elem);
    let reference = quote!(&'call #mutability #target);
    match borrows.form {
        Form::Optional => quote!(::core::option::Option<#reference>),
        _ => reference,
    }
}

/// The type that stands for the parameter, given that of its `access`.
pub fn slot(borrows: Borrows, access: TokenStream) -> TokenStream {
    let operand = borrows.operand();
    let owned = match (borrows.form, bare(operand)) {
        (Form::Whole, _) => return quote!(#access<#operand>),
        (Form::Optional, Type::Slice(slice)) => {
            let item = &slice.elem;
            quote!(::core::option::Option<::std::vec::Vec<#item>>)
        }
        (Form::Optional, _) => quote!(::core::option::Option<#operand>),
        (Form::List(_, Some(len)), _) => quote!([#operand; #len]),
        (Form::List(_, None), _) => quote!([#operand]),
    };
    quote!(#PRIVATE::Gathered<#access<#owned>>)
}

/// What a call gives for the parameter. If `slot` is in error, this adds no error of its own.
pub fn argument(borrows: Borrows, slot: &TokenStream, name: &Ident) -> TokenStream {
    match borrows.form {
        Form::Whole => quote!(#name),
        _ => quote!(<#slot as #PRIVATE::Gather<'call, _>>::gather(#name)),
    }
}
