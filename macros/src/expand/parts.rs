//! What plain and task components build their `impl`s from.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ReturnType;

use super::attributes::lint_levels;
use super::generics::{Divided, argument};
use super::{condition, hint, inferred, judged, optional};
use crate::check::Checked;
use crate::parse::Component;
use crate::root::{PRIVATE, ROOT};
use crate::tokens::{fingerprint, local, reprinted, text};

pub struct Parts<'a> {
    pub component: &'a Component,
    pub variants: &'a [Checked<'a>],
    pub generics: Divided,
    pub names: Vec<&'a Ident>,
    pub output: TokenStream,
    /// What goes on each `impl` of the companion.
    pub own_use: Option<TokenStream>,
}

impl Parts<'_> {
    /// The component's parameters, as a function declares them.
    pub fn inputs(&self) -> TokenStream {
        let parameters = &self.component.function.parameters;
        let levels = parameters.iter().map(|it| lint_levels(&it.attributes));
        let (names, types) = (&self.names, parameters.iter().map(|it| &it.ty));
        quote!(#(#levels #names: #types),*)
    }

    /// `impl<..> Trait for companion<..> where ..`, given `Trait for`.
    pub fn header(&self, trait_for: TokenStream) -> TokenStream {
        let name = self.component.companion();
        let (parameters, arguments, where_clause) = self.generics.companion.split_for_impl();
        quote!(impl #parameters #trait_for #name #arguments #where_clause)
    }

    /// The path that calls one of the component's own variants.
    pub fn path_of(&self, checked: &Checked) -> TokenStream {
        let parameters = self.generics.companion.params.iter();
        hint::path(checked, parameters.filter_map(argument))
    }

    /// `pin` and `unpin`.
    pub fn pinning(&self) -> TokenStream {
        let visibility = self.component.companion_visibility();
        quote! {
            /// Has every call run the variant of this name wherever it is valid, untimed. It is an
            /// error if there is none.
            #[allow(clippy::missing_errors_doc)]
            #visibility fn pin(variant: &::core::primitive::str) -> #ROOT::Result<()> {
                #PRIVATE::pin::<Self>(Self::variants(), ::core::option::Option::Some(variant))
            }

            /// Ends a pin, one from `VARIFLOW_PIN` too.
            #visibility fn unpin() {
                let _ = #PRIVATE::pin::<Self>(Self::variants(), ::core::option::Option::None);
            }
        }
    }

    /// Evaluates `requires`, and if that holds, `work` and `class`, unless `skip` is true.
    pub fn measure(&self, skip: Option<TokenStream>) -> TokenStream {
        let options = &self.component.options;
        let (requires, work, class) = (&options.requires, &options.work, &options.class);
        let surroundings = condition::at_call(quote!(#requires; #work; #class), &self.names);
        let work = optional(
            work.as_ref()
                .map(|work| judged(&inferred(work), quote!(Work), "amount", work)),
        );
        let class = class.as_ref().map_or(quote!(0), |class| {
            judged(&inferred(class), quote!(Class), "class", quote!(&(#class)))
        });
        let sizes = local("sizes");
        let skip = skip.map(|skip| quote!(if #skip { (::core::option::Option::None, 0) } else));
        let mut measure = quote!({
            let #sizes = #skip { (#work, #class) };
            // SAFETY: `requires` holds here, and the measure goes to this component's call.
            unsafe { #PRIVATE::Measure::holds(#sizes.0, #sizes.1) }
        });
        if let Some(requires) = requires {
            let (holds, text) = (condition::boolean(requires), text(requires));
            measure = quote!(if #holds #measure else { #PRIVATE::Measure::Breaks(#text) });
        }
        quote!({ #surroundings #measure })
    }

    pub fn identity(&self) -> TokenStream {
        let Component { options, items, .. } = self.component;
        let (name, work, class) = (self.component.name(), &options.work, &options.class);
        let items = items.iter().map(reprinted::<syn::Item>);
        let fingerprint = fingerprint(quote!(#work; #class; #(#items)*));
        let header = self.header(quote!(#PRIVATE::Component for));
        let own_use = &self.own_use;
        let is_saved = options.saved.as_ref().is_none_or(|it| it.value);
        quote! {
            #own_use
            #header {
                const NAME: &'static str = #name;
                const PATH: &'static str = ::core::concat!(::core::module_path!(), "::", #name);
                const FINGERPRINT: u64 = #fingerprint;
                const VERSION: ::core::option::Option<&'static str> = ::core::option_env!("CARGO_PKG_VERSION");
                const PROGRAM: ::core::option::Option<&'static str> = ::core::option_env!("CARGO_BIN_NAME");
                const IS_SAVED: bool = #is_saved;
                const SET_UP: fn() = #PRIVATE::set_up;
                const MAY_WAIT: fn(::core::option::Option<&#PRIVATE::Identity>) -> bool = #PRIVATE::may_wait;

                #[inline(always)]
                fn instances() -> &'static #PRIVATE::Instances {
                    static INSTANCES: #PRIVATE::Instances = #PRIVATE::Instances::new();
                    &INSTANCES
                }
            }
        }
    }
}

pub fn output(output: &ReturnType) -> TokenStream {
    match output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => ty.to_token_stream(),
    }
}
