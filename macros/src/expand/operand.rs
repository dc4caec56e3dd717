//! `#[derive(Operand)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{DeriveInput, Fields};

use super::locals;
use crate::root::{PRIVATE, ROOT};
use crate::tokens::ends;

pub fn operand(item: &DeriveInput, fields: &Fields) -> TokenStream {
    let (name, visibility) = (&item.ident, &item.vis);
    let members: Vec<_> = fields.members().collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let (values, count) = (locals("field", types.len()), types.len());

    // The one place that asks for the fields to be containers.
    let bounds = types.iter().map(|ty| {
        let (span, private) = (ends(ty).1, PRIVATE.at(ends(ty).1));
        quote_spanned!(span=> #ty: #private::Field)
    });
    let theirs = item
        .generics
        .where_clause
        .iter()
        .flat_map(|it| &it.predicates);
    let where_clause = quote!(where #(#theirs,)* #(#bounds,)* Self: ::core::marker::Send + 'static);
    let (parameters, arguments, _) = item.generics.split_for_impl();

    let facts: Vec<_> = (0..count).map(|index| format_ident!("F{index}")).collect();
    let visibilities = fields.iter().map(|field| &field.vis);
    let definition = match fields {
        Fields::Named(_) => quote!({ #(#visibilities #members: #facts),* }),
        _ => quote!((#(#visibilities #facts),*);),
    };
    let (root, private) = (ROOT, PRIVATE);
    quote! {
        const _: () = {
            #[allow(dead_code)]
            #visibility struct __Facts<#(#facts),*> #definition

            // SAFETY: it shares and visits exactly its fields. The copy that `share` makes reaches
            // no code of the user's, since the type has no `Drop`.
            unsafe impl #parameters #root::Operand for #name #arguments #where_clause {
                type Held = Self;

                unsafe fn share(&self) -> Self {
                    // SAFETY: the caller's promise covers each field.
                    unsafe { Self { #(#members: #root::Operand::share(&self.#members)),* } }
                }

                fn buffers(
                    &self,
                    access: #root::Access,
                    visit: &mut impl ::core::ops::FnMut(&#private::Buffer, #root::Access),
                ) {
                    #(#root::Operand::buffers(&self.#members, access, visit);)*
                }
            }

            #[diagnostic::do_not_recommend]
            impl #parameters #private::Inspect for #name #arguments #where_clause {
                type Facts<'a> = __Facts<#(<#types as #private::Inspect>::Facts<'a>),*>;

                fn facts(&self, reader: #private::Reader) -> Self::Facts<'_> {
                    __Facts { #(#members: #private::Inspect::facts(&self.#members, reader)),* }
                }
            }

            // `for<'a>` keeps a field that cannot be copied from being an error here.
            impl #parameters #private::Replicate for #name #arguments
                #where_clause, #(for<'a> #types: #private::Replicate<Held = #types>),*
            {
                fn replicate(&self, objects: &mut #private::Objects) -> Self {
                    Self { #(#members: #private::Replicate::replicate(&self.#members, objects)),* }
                }
            }

            // SAFETY: it gives each field once.
            unsafe impl #parameters #private::Fields for #name #arguments #where_clause {
                type Types = (#(#types,)*);

                fn fields(&self) -> <Self::Types as #private::Borrowed>::Each<'_> {
                    let Self { #(#members: #values),* } = self;
                    (#(#values,)*)
                }
            }

            // A second handle is dropped on a worker, where `Drop` could reach shared memory.
            trait AnOperandMustNotImplementDrop {}
            #[allow(drop_bounds)]
            impl<T: ::core::ops::Drop> AnOperandMustNotImplementDrop for T {}
            impl #parameters AnOperandMustNotImplementDrop for #name #arguments #where_clause {}
        };
    }
}
