//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::mem::transmute;

use super::intrinsics::{token, vectors};
use super::{Simd, Vectors};

token!(Neon: 32, is_aarch64_feature_detected "neon");

// It has no masked load, so a part of a vector is loaded in pieces.
vectors!(Neon: 4 of f32 = float32x4_t;
    vdupq_n_f32 vaddq_f32 vmulq_f32 mul_add_f32;
    |start, len| {
        let zero = vdupq_n_f32(0.0);
        let pair = || vcombine_f32(vld1_f32(start), vget_low_f32(zero));
        match len {
            0 => zero,
            1 => vld1q_lane_f32::<0>(start, zero),
            2 => pair(),
            3 => vld1q_lane_f32::<2>(start.add(2), pair()),
            _ => vld1q_f32(start),
        }
    }
);
vectors!(Neon: 2 of f64 = float64x2_t;
    vdupq_n_f64 vaddq_f64 vmulq_f64 mul_add_f64;
    |start, len| match len {
        0 => vdupq_n_f64(0.0),
        1 => vld1q_lane_f64::<0>(start, vdupq_n_f64(0.0)),
        _ => vld1q_f64(start),
    }
);

// Arm's own take the addend first.

#[inline]
#[target_feature(enable = "neon")]
fn mul_add_f32(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t {
    vfmaq_f32(c, a, b)
}

#[inline]
#[target_feature(enable = "neon")]
fn mul_add_f64(a: float64x2_t, b: float64x2_t, c: float64x2_t) -> float64x2_t {
    vfmaq_f64(c, a, b)
}
