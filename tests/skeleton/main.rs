//! The skeletons and elemental functions, through the public API.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod adapting;
#[cfg(target_os = "linux")]
mod agreement;
#[cfg(target_os = "linux")]
mod arrays;
#[cfg(target_os = "linux")]
mod containers;
mod frozen;
#[cfg(target_os = "linux")]
mod language;
#[cfg(target_os = "linux")]
mod matrices;
#[cfg(target_os = "linux")]
mod reductions;
mod results;
#[cfg(target_os = "linux")]
mod scalars;
#[cfg(target_os = "linux")]
mod stencils;

use std::time::{Duration, Instant};

use testkit::Isolated;

const VARIANTS: [&str; 3] = ["serial", "parallel", "cuda"];

/// Runs `body` on a team of `width` threads, however many cores there are.
fn on_team<R: Send>(width: usize, body: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(width).build();
    pool.unwrap().install(body)
}

#[cfg(target_os = "linux")]
fn with_gpu() -> Isolated {
    Isolated::new().gpus(1)
}

/// Takes at least `micros`. Tests may rely on work being no faster than this, but never no slower.
fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}
