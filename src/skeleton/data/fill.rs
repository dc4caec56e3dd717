//! The inner loop of a map.
//!
//! Each form is a function of its own, so that the compiler knows that neither row moves and can
//! vectorise.

use std::ops::Range;

use super::slots::Slots;
use super::source::Items;

/// Moves a range of `items` into `results`.
///
/// # Safety
/// The range is within both rows, and no other call is given any part of it.
#[inline]
pub(super) unsafe fn fill<I: Items>(items: &I, results: &Slots<I::Item>, range: Range<usize>) {
    // Most programs are built for the oldest x86-64, whose vectors are half as wide.
    #[cfg(all(target_arch = "x86_64", not(target_feature = "avx2")))]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the caller's promise, and the processor has AVX2.
        return unsafe { with_avx2(items, results, range) };
    }
    // SAFETY: the caller's promise.
    unsafe { as_built(items, results, range) }
}

#[inline(never)]
unsafe fn as_built<I: Items>(items: &I, results: &Slots<I::Item>, range: Range<usize>) {
    for index in range {
        // SAFETY: the promise of `fill`'s caller.
        unsafe { results.put(index, items.take(index)) };
    }
}

#[cfg(all(target_arch = "x86_64", not(target_feature = "avx2")))]
#[target_feature(enable = "avx2")]
unsafe fn with_avx2<I: Items>(items: &I, results: &Slots<I::Item>, range: Range<usize>) {
    for index in range {
        // SAFETY: the promise of `fill`'s caller.
        unsafe { results.put(index, items.take(index)) };
    }
}
