//! The dense components and the tiled Cholesky factorisation.

mod blas;
mod cases;
mod cholesky;
mod components;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod gpu;
mod reference;
