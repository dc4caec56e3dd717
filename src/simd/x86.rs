//! AVX2 with FMA, and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::intrinsics::{token, vectors};
use super::{Simd, Vectors};

token!(Avx2: 16, is_x86_feature_detected "avx2" "fma");
token!(Avx512: 32, is_x86_feature_detected "avx512f" "avx512bw" "avx512dq" "avx512vl");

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
