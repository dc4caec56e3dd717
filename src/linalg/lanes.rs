//! An instruction set's vectors of `f32` and of `f64` under one name.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Real;
use crate::simd::{Simd, Vectors};

pub(super) type Register<T, S> = <T as Lanes>::Vector<S>;

/// The elements in a vector.
pub(super) const fn lanes<T: Lanes, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

/// An element type, with the operations of [`Vectors`].
pub(super) trait Lanes: Real {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times_plus<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    fn load_partial<S: Simd>(simd: S, slice: &[Self]) -> Self::Vector<S>;

    /// The whole vectors of a slice, and what is left over.
    #[inline(always)]
    fn registers<S: Simd>(slice: &[Self]) -> (&[Self::Vector<S>], &[Self]) {
        let (whole, rest) = slice.split_at(slice.len() - slice.len() % lanes::<Self, S>());
        (cast_slice(whole), rest)
    }

    #[inline(always)]
    fn registers_mut<S: Simd>(slice: &mut [Self]) -> (&mut [Self::Vector<S>], &mut [Self]) {
        let (whole, rest) = slice.split_at_mut(slice.len() - slice.len() % lanes::<Self, S>());
        (cast_slice_mut(whole), rest)
    }
}

macro_rules! impl_lanes {
    ($($float:ty),*) => {$(
        impl Lanes for $float {
            type Vector<S: Simd> = <S as Vectors<$float>>::Vector;

            impl_lanes!(@operation plus(a, b));
            impl_lanes!(@operation times(a, b));
            impl_lanes!(@operation times_plus(a, b, c));

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> Self::Vector<S> {
                Vectors::<Self>::splat(simd, self)
            }

            #[inline(always)]
            fn load_partial<S: Simd>(simd: S, slice: &[Self]) -> Self::Vector<S> {
                Vectors::<Self>::load_partial(simd, slice)
            }
        }
    )*};
    (@operation $name:ident($($operand:ident),*)) => {
        #[inline(always)]
        fn $name<S: Simd>(simd: S, $($operand: Self::Vector<S>),*) -> Self::Vector<S> {
            Vectors::<Self>::$name(simd, $($operand),*)
        }
    };
}

impl_lanes!(f32, f64);
