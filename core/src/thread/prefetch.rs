//! Asks for memory before it is needed.
//!
//! A call is made on one core and often run on another, and the atomic operations on its way cannot
//! overlap their cache misses. Prefetches can, so most of a queued call's cost is hidden this way.

const LINE: usize = 64;

/// More than this of one value would evict what is in use.
const MOST_BYTES: usize = 8 * LINE;

/// Keeps the fields before and after it off each other's cache lines. Aligning them would do that
/// too, but makes allocating slower.
pub(crate) struct Gap(
    #[allow(dead_code, reason = "it is only room")] std::mem::MaybeUninit<[u64; 7]>,
);

impl Gap {
    pub(crate) fn new() -> Self {
        Self(std::mem::MaybeUninit::uninit())
    }
}

/// Starts to bring `bytes` at `start` into this core's cache, for writing. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(start: *const u8, bytes: usize) {
    let last = bytes.clamp(1, MOST_BYTES) - 1;
    // Where `bytes` is a constant, this leaves no loop.
    for line in 0..last.div_ceil(LINE) {
        prefetch_line(start.addr() + line * LINE);
    }
    prefetch_line(start.addr() + last);
}

/// The same for the value in an `Arc`, and the counts that come before it.
#[inline(always)]
pub(crate) fn prefetch_shared(value: *const u8, bytes: usize) {
    let counts = 2 * size_of::<usize>();
    prefetch(value.wrapping_sub(counts), counts + bytes);
}

/// The intrinsic prefetches only for reading, unless the whole program is built for newer processors.
#[inline(always)]
fn prefetch_line(_address: usize) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: it never faults, and changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nomem, nostack, preserves_flags));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address, options(nomem, nostack, preserves_flags));
    }
}
