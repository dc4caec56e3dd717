//! The methods of numbers that have a CUDA C twin of the same name.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Expr, Path, Token};

use super::count::Kind::{self, Division, Library, Simple};
use super::signature::NUMBERS;
use super::translator::{Translator, emit, var};
use crate::report::nearest;
use crate::tokens::local;

/// The emitter's method that gives their types, their cost, and their names.
const METHODS: [(&str, Kind, &str); 13] = [
    ("number", Simple, "abs signum min max clamp"),
    ("number", Division, "div_euclid rem_euclid"),
    (
        "float",
        Simple,
        "floor ceil round round_ties_even trunc fract copysign mul_add",
    ),
    ("float", Simple, "to_degrees to_radians"),
    ("float", Division, "sqrt recip"),
    (
        "float",
        Library,
        "exp exp2 exp_m1 ln ln_1p log log2 log10 powf cbrt hypot",
    ),
    (
        "float",
        Library,
        "sin cos tan asin acos atan atan2 sinh cosh tanh",
    ),
    (
        "float_test",
        Simple,
        "is_nan is_finite is_infinite is_sign_negative is_sign_positive",
    ),
    ("float_power", Division, "powi"),
    ("float_bits", Simple, "to_bits"),
    (
        "integer",
        Simple,
        "wrapping_add wrapping_sub wrapping_mul wrapping_neg wrapping_abs \
                         saturating_add saturating_sub",
    ),
    (
        "integer_by",
        Simple,
        "pow wrapping_pow wrapping_shl wrapping_shr rotate_left rotate_right",
    ),
    (
        "integer_count",
        Simple,
        "count_ones leading_zeros trailing_zeros",
    ),
];

impl Translator<'_> {
    pub fn method<'e>(
        &mut self,
        name: &Ident,
        receiver: TokenStream,
        arguments: impl IntoIterator<Item = &'e Expr>,
    ) -> TokenStream {
        let text = name.to_string();
        let row = METHODS
            .iter()
            .find(|(.., names)| names.split(' ').any(|it| it == text));
        let Some(&(method, kind, _)) = row else {
            let known: Vec<_> = METHODS
                .iter()
                .flat_map(|(.., names)| names.split(' '))
                .collect();
            let hint = nearest(&text, &known).map(|near| format!("; it can use `{near}`"));
            return self.refuse(
                name,
                &format!("the method `{text}`{}", hint.unwrap_or_default()),
            );
        };
        self.count.add(kind);
        let arguments: Vec<_> = arguments.into_iter().map(|it| self.value(it)).collect();
        emit(
            name.span(),
            method,
            quote!(#text, #receiver, [#(#arguments),*]),
        )
    }

    /// A call such as `f32::sqrt(x)` or `u64::from(x)`; `None` if `path` is not of a number's type.
    pub fn associated_function(
        &mut self,
        path: &Path,
        arguments: &Punctuated<Expr, Token![,]>,
    ) -> Option<TokenStream> {
        let [ty, name] = path.segments.iter().map(|it| &it.ident).collect::<Vec<_>>()[..] else {
            return None;
        };
        NUMBERS.split(' ').find(|number| ty == number)?;
        let Some(first) = arguments.first() else {
            return Some(self.refuse(path, "this function"));
        };
        if name == "from" {
            return Some(self.cast(first, ty));
        }
        let mut value = self.value(first).tokens;
        if name == "from_bits" {
            value = emit(name.span(), "float_of_bits", value);
        }
        let (typed, ty) = (local("typed"), var(ty));
        let value = quote!({ let #typed: #ty = #value; #typed });
        Some(match name == "from_bits" {
            true => value,
            false => self.method(name, value, arguments.iter().skip(1)),
        })
    }
}
