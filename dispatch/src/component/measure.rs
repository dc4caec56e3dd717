//! A call's `requires`, `work` and `class`.

use std::hash::Hash;

use crate::{Error, ErrorKind, hash};

/// What a component's options say of one call.
#[derive(Clone, Copy)]
pub enum Measure {
    /// The precondition holds. Other crates can make one only with [`Measure::holds`].
    #[non_exhaustive]
    Holds {
        /// The value of `work`, if the component has one.
        work: Option<u64>,
        /// A hash of `class`.
        class: u64,
    },
    /// The text of the precondition, which does not hold.
    Breaks(&'static str),
}

impl Measure {
    /// That of a call whose precondition holds.
    ///
    /// # Safety
    /// It goes only to the call whose `requires` was found true, along with that component's own
    /// conditions. A variant's `unsafe` code may rely on both, as far as they read nothing that can
    /// change behind a shared reference.
    #[inline(always)]
    pub unsafe fn holds(work: Option<u64>, class: u64) -> Self {
        Self::Holds { work, class }
    }
}

/// The error of a call whose precondition does not hold.
#[cold]
pub fn broken(requires: &str) -> Error {
    Error::new(ErrorKind::Precondition, format!("it requires `{requires}`"))
}

/// A size.
#[diagnostic::on_unimplemented(
    message = "`work` is a number, not `{Self}`",
    label = "give the size that the run time grows with, as in `x.len()`"
)]
pub trait Work {
    /// The size, brought into range.
    fn amount(self) -> u64;
}

/// The value of a `cost` hint.
#[diagnostic::on_unimplemented(
    message = "`cost` is a number, not `{Self}`",
    label = "say how the worst case grows, as in `(x.len() as f64).powi(2)`"
)]
pub trait Cost {
    /// The number.
    fn cost(self) -> f64;
}

macro_rules! costs {
    ($($number:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Cost for $number {
            #[inline]
            fn cost(self) -> f64 {
                self as f64
            }
        }
    )*};
}

costs!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

macro_rules! amounts {
    ($($integer:ty)*; $($float:ty)*) => {
        $(#[diagnostic::do_not_recommend]
        impl Work for $integer {
            #[inline]
            fn amount(self) -> u64 {
                u64::try_from(self.max(0)).unwrap_or(u64::MAX)
            }
        })*
        $(#[diagnostic::do_not_recommend]
        impl Work for $float {
            #[inline]
            fn amount(self) -> u64 {
                self as u64
            }
        })*
    };
}

amounts!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize; f32 f64);

/// What can split a cost model.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`class` is a small value that is `Hash`, not `{Self}`",
    label = "give a `bool`, an integer, an enum or a tuple of them"
)]
pub trait Class {
    /// A hash that is the same in every run, since saved models go by it.
    fn class(&self) -> u64;
}

#[diagnostic::do_not_recommend]
impl<T: Hash> Class for T {
    #[inline]
    fn class(&self) -> u64 {
        hash::of_value(self)
    }
}
