//! Our own CPU kernels, and the ways to share a product among threads.
//!
//! They prefetch, because the hardware stops at each page, and one core alone then falls well short of
//! memory's bandwidth.

pub(super) mod csr;
pub(super) mod dense;
pub(super) mod split;
#[cfg(target_arch = "x86_64")]
mod window;
