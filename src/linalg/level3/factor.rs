//! The Cholesky factorisation of one matrix, as one call.

use std::fmt;

use variflow_cuda::math;

use super::Triangle;
use super::kernels::{self, Breakdown, Kernels, Threads};
use super::size::Size;
use crate::gpu::{Gpu, GpuDenseMut};
use crate::linalg::Real;
use crate::linalg::blas::Blas;
use crate::{DenseMut, Error, ErrorKind, Matrix, Result, component, flow, variant};

const PIVOTS: &str = include_str!("pivots.cu");

/// Replaces one triangle of a dense, symmetric, positive definite A with its Cholesky factor: the
/// L of L Lᵀ = A, or the U of Uᵀ U = A.
///
/// The call fails with [`NotPositiveDefinite`] if A is not. `offset` is added to the pivot that it
/// names: pass zero, or for a diagonal block of a larger matrix the row at which the block starts.
///
/// ```
/// use variflow::Matrix;
/// use variflow::linalg::{Triangle, potrf};
///
/// let mut a = Matrix::from_dense(2, 2, vec![4.0, 2.0, 0.0, 10.0])?;
/// potrf(Triangle::Lower, &mut a, 0);
/// assert_eq!(a.read()?, [2.0, 1.0, 0.0, 3.0]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[component(
    requires = a.rows() == a.cols(),
    work = Size([a.rows(); 3]).work(),
    class = triangle,
)]
pub fn potrf<T: Real>(triangle: Triangle, a: &mut Matrix<T>, offset: usize) {
    #[variant(cost = Size([a.rows(); 3]).work())]
    #[flow(NA, RW, NA)]
    fn serial<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(kernels::native(), triangle, a, offset)
    }

    #[variant(
        parallel,
        valid_if = Size([a.rows(); 3]).is_worth_sharing(),
        cost = Size([a.rows(); 3]).shared_cost()
    )]
    #[flow(NA, RW, NA)]
    fn parallel<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(&Threads::new(kernels::native()), triangle, a, offset)
    }

    #[cfg(feature = "faer")]
    #[variant]
    #[flow(NA, RW, NA)]
    fn faer<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(kernels::faer(), triangle, a, offset)
    }

    #[cfg(feature = "faer")]
    #[variant(parallel, valid_if = Size([a.rows(); 3]).is_worth_sharing())]
    #[flow(NA, RW, NA)]
    fn faer_parallel<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(&Threads::new(kernels::faer()), triangle, a, offset)
    }

    #[variant(valid_if = platform.has("openblas") && Size([a.rows(); 3]).fits_openblas())]
    #[flow(NA, RW, NA)]
    fn openblas<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(&Blas::OpenBlas, triangle, a, offset)
    }

    #[variant(
        parallel,
        valid_if = platform.has("openblas")
            && Size([a.rows(); 3]).fits_openblas()
            && Size([a.rows(); 3]).is_worth_sharing()
    )]
    #[flow(NA, RW, NA)]
    fn openblas_parallel<T: Real>(triangle: Triangle, a: DenseMut<T>, offset: usize) -> Result<()> {
        on_host(&Threads::new(&Blas::OpenBlas), triangle, a, offset)
    }

    #[variant(valid_if = platform.has("cusolver")
        && platform.has("nvrtc")
        && a.stored() <= i32::MAX as usize)]
    #[flow(NA, GRW, NA)]
    fn cusolver<T: Real>(
        gpu: &Gpu,
        triangle: Triangle,
        mut a: GpuDenseMut<T>,
        offset: usize,
    ) -> Result<()> {
        let check = gpu.kernel_with_options(PIVOTS, "check_pivots", &[T::PRECISION.define()])?;
        let mut info = math::potrf(gpu, triangle.to_cuda(), a.reborrow())?;
        // SAFETY: these are the kernel's parameters, and it reads the diagonal of a square matrix.
        unsafe { check.launch(a.rows(), (a.as_dense(), a.rows(), &mut info)) }?;
        // This waits for the stream: calls that depend on a failed one must not be enqueued.
        Breakdown::from_info(info.get()?).map_err(|breakdown| breakdown.into_error(offset))
    }
}

fn on_host<T: Real>(
    kernels: &dyn Kernels<T>,
    triangle: Triangle,
    a: DenseMut<T>,
    offset: usize,
) -> Result<()> {
    kernels::potrf(kernels, triangle, a.into()).map_err(|breakdown| breakdown.into_error(offset))
}

impl Breakdown {
    fn into_error(self, offset: usize) -> Error {
        match self {
            Self::Pivot(pivot) => NotPositiveDefinite::at(offset.saturating_add(pivot)).into(),
            Self::Library(error) => error,
        }
    }
}

/// Why a Cholesky factorisation failed. [`Error::downcast_ref`] finds it in the call's error, whose
/// kind is [`ErrorKind::InvalidInput`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotPositiveDefinite {
    pivot: usize,
}

impl NotPositiveDefinite {
    /// The failure at `pivot`, for a variant of [`potrf`](fn@potrf) to return.
    pub fn at(pivot: usize) -> Self {
        Self { pivot }
    }

    /// The row, counted from zero, of the first pivot that is not a finite positive number.
    pub fn pivot(&self) -> usize {
        self.pivot
    }
}

impl fmt::Display for NotPositiveDefinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the matrix is not positive definite: pivot {} (counted from 0) is not a finite \
             positive number",
            self.pivot
        )
    }
}

impl std::error::Error for NotPositiveDefinite {}

impl From<NotPositiveDefinite> for Error {
    fn from(failure: NotPositiveDefinite) -> Self {
        Self::other(failure).with_kind(ErrorKind::InvalidInput)
    }
}
