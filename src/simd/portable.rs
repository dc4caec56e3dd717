//! Arrays of 128 bits, which the compiler turns into SSE2's or NEON's vectors.

use std::array::from_fn;

use super::{Simd, Vectors};

const IS_ARM: bool = cfg!(target_arch = "aarch64");

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Simd for Portable {
    const REGISTER_COUNT: usize = if IS_ARM { 32 } else { 16 };

    #[inline(always)]
    fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
        code()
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
                from_fn(|lane| match IS_ARM {
                    true => a[lane].mul_add(b[lane], c[lane]),
                    false => a[lane] * b[lane] + c[lane],
                })
            }

            #[inline(always)]
            fn load_partial(self, slice: &[$float]) -> Self::Vector {
                from_fn(|lane| slice.get(lane).copied().unwrap_or(0.0))
            }
        }
    )*};
}

vectors!(4 of f32, 2 of f64);
