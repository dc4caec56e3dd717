//! AVX2 with FMA, and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Simd, Vectors};

macro_rules! instruction_set {
    ($name:ident: $registers:literal, $($feature:tt)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct $name(());

        impl $name {
            #[inline]
            pub(super) fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }
        }

        impl Simd for $name {
            const REGISTER_COUNT: usize = $registers;

            #[inline(always)]
            fn vectorize<R>(self, code: impl FnOnce() -> R) -> R {
                #[inline]
                $(#[target_feature(enable = $feature)])*
                fn with_features<R>(code: impl FnOnce() -> R) -> R {
                    code()
                }
                // SAFETY: only `detect` makes a `Self`.
                unsafe { with_features(code) }
            }
        }
    };
}

instruction_set!(Avx2: 16, "avx2" "fma");
instruction_set!(Avx512: 32, "avx512f" "avx512bw" "avx512dq" "avx512vl");

macro_rules! vectors {
    ($set:ident: $lanes:literal of $float:ty = $register:ty;
     $splat:ident $add:ident $mul:ident $mul_add:ident;
     |$start:ident, $len:ident| $load:expr) => {
        impl Vectors<$float> for $set {
            type Vector = [$float; $lanes];

            vectors!(@operation plus = $add(a, b): $register);
            vectors!(@operation times = $mul(a, b): $register);
            vectors!(@operation times_plus = $mul_add(a, b, c): $register);

            #[inline(always)]
            fn splat(self, value: $float) -> Self::Vector {
                // SAFETY: `self` proves the instructions, and the register is such an array.
                unsafe { transmute::<$register, Self::Vector>($splat(value)) }
            }

            #[inline(always)]
            fn load_partial(self, slice: &[$float]) -> Self::Vector {
                let ($start, $len) = (slice.as_ptr(), slice.len().min($lanes));
                // SAFETY: as in `splat`, and the mask leaves out the lanes past the slice's end.
                unsafe { transmute::<$register, Self::Vector>($load) }
            }
        }
    };
    (@operation $name:ident = $intrinsic:ident($($operand:ident),*): $register:ty) => {
        #[inline(always)]
        fn $name(self, $($operand: Self::Vector),*) -> Self::Vector {
            // SAFETY: `self` proves the instructions, and the register is such an array.
            unsafe {
                let result = $intrinsic($(transmute::<Self::Vector, $register>($operand)),*);
                transmute::<$register, Self::Vector>(result)
            }
        }
    };
}

vectors!(Avx2: 8 of f32 = __m256;
    _mm256_set1_ps _mm256_add_ps _mm256_mul_ps _mm256_fmadd_ps;
    |start, len| {
        let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        _mm256_maskload_ps(start, _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), lanes))
    }
);
vectors!(Avx2: 4 of f64 = __m256d;
    _mm256_set1_pd _mm256_add_pd _mm256_mul_pd _mm256_fmadd_pd;
    |start, len| {
        let lanes = _mm256_setr_epi64x(0, 1, 2, 3);
        _mm256_maskload_pd(start, _mm256_cmpgt_epi64(_mm256_set1_epi64x(len as i64), lanes))
    }
);
vectors!(Avx512: 16 of f32 = __m512;
    _mm512_set1_ps _mm512_add_ps _mm512_mul_ps _mm512_fmadd_ps;
    |start, len| _mm512_maskz_loadu_ps(((1_u32 << len) - 1) as __mmask16, start)
);
vectors!(Avx512: 8 of f64 = __m512d;
    _mm512_set1_pd _mm512_add_pd _mm512_mul_pd _mm512_fmadd_pd;
    |start, len| _mm512_maskz_loadu_pd(((1_u32 << len) - 1) as __mmask8, start)
);
