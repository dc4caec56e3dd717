//! The product of a matrix with its own transpose.

use variflow_cuda::math;

use super::kernels::{self, Block, Kernels, Threads};
use super::size::Size;
use super::{Op, Triangle};
use crate::gpu::{Gpu, GpuDense, GpuDenseMut};
use crate::linalg::Real;
use crate::linalg::blas::Blas;
use crate::{Dense, DenseMut, Matrix, Result, component, flow, variant};

/// One triangle of C ← alpha op(A) op(A)ᵀ + beta C, for dense matrices.
///
/// With a `beta` of zero, what the triangle held does not matter, even if it is NaN.
///
/// The call fails if the shapes disagree, or a matrix is sparse.
///
/// ```
/// use variflow::Matrix;
/// use variflow::linalg::{Op, Triangle, syrk};
///
/// let a = Matrix::from_dense(2, 1, vec![1.0, 2.0])?;
/// let mut c = Matrix::zeros(2, 2)?;
/// syrk(Triangle::Lower, Op::Plain, 1.0, &a, 0.0, &mut c);
/// assert_eq!(c.read()?, [1.0, 2.0, 0.0, 4.0]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[component(
    requires = c.rows() == c.cols() && op.rows(a) == c.rows(),
    work = size(op.shape(a.rows(), a.cols())).work(),
    class = (triangle, op, size(op.shape(a.rows(), a.cols())).is_thin()),
)]
pub fn syrk<T: Real>(
    triangle: Triangle,
    op: Op,
    alpha: T,
    a: &Matrix<T>,
    beta: T,
    c: &mut Matrix<T>,
) {
    #[variant(cost = size(op.shape(a.rows(), a.cols())).work())]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn serial<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::native(), triangle, op, alpha, a, beta, c)
    }

    #[variant(
        parallel,
        valid_if = size(op.shape(a.rows(), a.cols())).is_worth_sharing(),
        cost = size(op.shape(a.rows(), a.cols())).shared_cost()
    )]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn parallel<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::native()),
            triangle,
            op,
            alpha,
            a,
            beta,
            c,
        )
    }

    #[cfg(feature = "faer")]
    #[variant]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn faer<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::faer(), triangle, op, alpha, a, beta, c)
    }

    #[cfg(feature = "faer")]
    #[variant(parallel, valid_if = size(op.shape(a.rows(), a.cols())).is_worth_sharing())]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn faer_parallel<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::faer()),
            triangle,
            op,
            alpha,
            a,
            beta,
            c,
        )
    }

    #[variant(valid_if = platform.has("openblas") && size(op.shape(a.rows(), a.cols())).fits_openblas())]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn openblas<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(&Blas::OpenBlas, triangle, op, alpha, a, beta, c)
    }

    #[variant(
        parallel,
        valid_if = platform.has("openblas")
            && size(op.shape(a.rows(), a.cols())).fits_openblas()
            && size(op.shape(a.rows(), a.cols())).is_worth_sharing()
    )]
    #[flow(NA, NA, NA, R, NA, RW)]
    fn openblas_parallel<T: Real>(
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(&Blas::OpenBlas),
            triangle,
            op,
            alpha,
            a,
            beta,
            c,
        )
    }

    #[variant(valid_if = platform.has("cublas"))]
    #[flow(NA, NA, NA, GR, NA, GRW)]
    fn cublas<T: Real>(
        gpu: &Gpu,
        triangle: Triangle,
        op: Op,
        alpha: T,
        a: GpuDense<T>,
        beta: T,
        c: GpuDenseMut<T>,
    ) -> Result<()> {
        math::syrk(gpu, triangle.to_cuda(), alpha, (op.to_cuda(), a), beta, c)
    }
}

fn size((order, depth): (usize, usize)) -> Size {
    Size([order, order, depth])
}

fn on_host<T: Real>(
    kernels: &dyn Kernels<T>,
    triangle: Triangle,
    op: Op,
    alpha: T,
    a: Dense<T>,
    beta: T,
    c: DenseMut<T>,
) -> Result<()> {
    kernels::syrk(
        kernels,
        triangle,
        alpha,
        Block::from(a).with(op),
        beta,
        c.into(),
    )
}
