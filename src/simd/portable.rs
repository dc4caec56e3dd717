//! Arrays of 128 bits, which the compiler turns into whatever vectors the target has.

use std::array::from_fn;

use super::{Simd, Vectors};

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    const REGISTER_COUNT: usize = 16;

    #[inline(always)]
    fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
        code()
    }

    #[inline(never)]
    fn vectorize_writing<T>(self, out: &mut [T], code: impl FnOnce(&mut [T])) {
        code(out);
    }
}

macro_rules! vectors {
    ($($lanes:literal of $float:ty),*) => {$(
        impl Vectors<$float> for Portable {
            type Vector = [$float; $lanes];

            #[inline(always)]
            fn splat(self, value: $float) -> Self::Vector {
                [value; $lanes]
            }

            #[inline(always)]
            fn plus(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                from_fn(|lane| a[lane] + b[lane])
            }

            #[inline(always)]
            fn times(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
                from_fn(|lane| a[lane] * b[lane])
            }

            #[inline(always)]
            fn times_plus(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
                from_fn(|lane| a[lane] * b[lane] + c[lane])
            }

            #[inline(always)]
            fn load_partial(self, slice: &[$float]) -> Self::Vector {
                from_fn(|lane| slice.get(lane).copied().unwrap_or(0.0))
            }
        }
    )*};
}

vectors!(4 of f32, 2 of f64);
