//! The `algorithm` components, `linalg`'s operations on vectors, and the examples built on them.
//!
//! Each test of a component has `verify()` compare its variants, on the host and a GPU, and then
//! compares one run with a plain loop.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod examples;
mod factorisations;
#[cfg(feature = "fft")]
mod fft;
mod kernels;
mod level1;
mod rounding;
mod standard;

use testkit::Isolated;
use variflow::{Result, Verified};

/// Empty, single, around a warp and a block, several blocks, and enough for several threads.
const LENGTHS: [usize; 7] = [0, 1, 33, 256, 1025, 5000, LONG];
const LONG: usize = 33_001;

/// Whether this build can use an emulated GPU.
const HAS_GPU: bool = cfg!(all(feature = "cuda", target_os = "linux"));

#[allow(deprecated, reason = "it asks for no GPU where there is no emulator")]
fn with_any_gpu() -> Isolated {
    Isolated::new().gpus(HAS_GPU.into())
}

#[track_caller]
fn with_every_variant(body: impl FnOnce()) {
    with_any_gpu().run(body);
}

/// Checks that the variants agreed on `len` elements, and that none was skipped that should run.
#[track_caller]
fn assert_agreed(verified: Result<Verified>, len: usize) {
    let verified = verified.unwrap_or_else(|error| panic!("{len} elements: {error}"));
    let ran = |name| verified.agreed().contains(&name);
    assert!(
        ran("serial") && (ran("parallel") || len < LONG),
        "{verified}"
    );
    assert_eq!(ran("cuda"), HAS_GPU, "{verified}");
}
