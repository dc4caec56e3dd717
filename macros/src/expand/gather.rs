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

/// The type that stands for the parameter, given that of its `access`, and what a call gives for it.
pub fn slot(borrows: Borrows, access: TokenStream, name: &Ident) -> (TokenStream, TokenStream) {
    let operand = borrows.operand();
    let owned = match (borrows.form, bare(operand)) {
        (Form::Whole, _) => return (quote!(#access<#operand>), quote!(#name)),
        (Form::Optional, Type::Slice(slice)) => {
            let item = &slice.elem;
            quote!(::core::option::Option<::std::vec::Vec<#item>>)
        }
        (Form::Optional, _) => quote!(::core::option::Option<#operand>),
        (Form::List(_, Some(len)), _) => quote!([#operand; #len]),
        (Form::List(_, None), _) => quote!([#operand]),
    };
    (
        quote!(#PRIVATE::Gathered<#access<#owned>>),
        quote!(#PRIVATE::Gather::gather(#name)),
    )
}
