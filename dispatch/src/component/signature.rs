//! The bounds that tie a plain variant to its component.

/// The argument of a second implementation for every type. With only one to choose, rustc would
/// infer from it, and report a mismatch inside generated code in place of the unmet bound.
pub struct Decoy<T>(T);

/// A type with no lifetime in it.
///
/// # Safety
/// No other type differs from it only in lifetimes.
pub unsafe trait LifetimeFree {}

macro_rules! lifetime_free {
    ($($simple:ty)*; $([$($generics:tt)*] $compound:ty;)*) => {
        // SAFETY: it has no parameters.
        $(unsafe impl LifetimeFree for $simple {})*
        // SAFETY: it has no lifetime but those of its parameters.
        $(unsafe impl<$($generics)*> LifetimeFree for $compound {})*
    };
}

lifetime_free! {
    u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str String;
    [T: LifetimeFree] [T];
    [T: LifetimeFree, const N: usize] [T; N];
    [T: LifetimeFree] Vec<T>;
    [T: LifetimeFree] Option<T>;
    [A: LifetimeFree, B: LifetimeFree] (A, B);
}

macro_rules! same_types {
    ($($name:ident $message:literal $label:literal;)+) => {$(
        /// A variant's type that is its component's `T`.
        #[doc(hidden)] // Or rustdoc lists it on every type of a library that depends on this one.
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name<T> {
            /// The identity, towards the variant.
            fn into_variant(component: T) -> Self;

            /// The identity, towards the component.
            fn into_component(self) -> T;
        }

        #[diagnostic::do_not_recommend]
        impl<T> $name<T> for T {
            #[inline(always)]
            fn into_variant(component: T) -> T {
                component
            }

            #[inline(always)]
            fn into_component(self) -> T {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> $name<Decoy<T>> for T {
            fn into_variant(component: Decoy<T>) -> T {
                component.0
            }

            fn into_component(self) -> Decoy<T> {
                Decoy(self)
            }
        }
    )+};
}

same_types! {
    Takes "this variant takes `{Self}` where its component takes `{T}`" "write `{T}`";
    Returns "this variant returns `{Self}`, but its component returns `{T}`" "return `{T}`";
}

/// An argument, as the variant's type `V`. Called as a method of the trait, a wrong `&mut` would
/// draw the advice to borrow it again.
#[inline(always)]
pub fn passed<V: Takes<T>, T>(argument: T) -> V {
    V::into_variant(argument)
}
