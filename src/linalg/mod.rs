//! Linear algebra components.

mod blas;
#[cfg(feature = "fft")]
mod fourier;
mod lanes;
mod level1;
mod level2;
mod level3;
mod real;
mod tiled;

#[cfg(feature = "fft")]
pub use fourier::{Direction, fft};
pub use level1::{axpy, axpy_scalar, aypx_scalar, divide, dot, norm, scale, scale_scalar};
pub use level2::mvmult;
pub use level3::{Diagonal, NotPositiveDefinite, Op, Side, Triangle, gemm, potrf, syrk, trsm};
pub use real::Real;
pub use tiled::{CholeskyCall, cholesky};
