//! The general matrix product.

#![allow(clippy::too_many_arguments, reason = "they are those of BLAS")]

use variflow_cuda::math;

use super::Op;
use super::kernels::{self, Block, Kernels, Threads};
use super::size::Size;
use crate::gpu::{Gpu, GpuDense, GpuDenseMut};
use crate::linalg::Real;
use crate::linalg::blas::Blas;
use crate::{Dense, DenseMut, Matrix, Result, component, flow, variant};

/// C ← alpha op(A) op(B) + beta C, for dense matrices.
///
/// With a `beta` of zero, what C held does not matter, even if it is NaN.
///
/// The call fails if the shapes disagree, or a matrix is sparse.
///
/// ```
/// use variflow::Matrix;
/// use variflow::linalg::{Op, gemm};
///
/// let a = Matrix::from_dense(2, 1, vec![1.0, 2.0])?;
/// let mut c = Matrix::zeros(2, 2)?;
/// gemm(Op::Plain, Op::Transposed, 1.0, &a, &a, 0.0, &mut c);
/// assert_eq!(c.read()?, [1.0, 2.0, 2.0, 4.0]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[component(
    requires = op_a.rows(a) == c.rows() && op_a.cols(a) == op_b.rows(b) && op_b.cols(b) == c.cols(),
    work = size(op_a.shape(a.rows(), a.cols()), c.cols()).work(),
    class = (op_a, op_b, size(op_a.shape(a.rows(), a.cols()), c.cols()).is_thin()),
)]
pub fn gemm<T: Real>(
    op_a: Op,
    op_b: Op,
    alpha: T,
    a: &Matrix<T>,
    b: &Matrix<T>,
    beta: T,
    c: &mut Matrix<T>,
) {
    #[variant(cost = size(op_a.shape(a.rows(), a.cols()), c.cols()).work())]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn serial<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::native(), op_a, op_b, alpha, a, b, beta, c)
    }

    #[variant(
        parallel,
        valid_if = size(op_a.shape(a.rows(), a.cols()), c.cols()).is_worth_sharing(),
        cost = size(op_a.shape(a.rows(), a.cols()), c.cols()).shared_cost()
    )]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn parallel<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::native()),
            op_a,
            op_b,
            alpha,
            a,
            b,
            beta,
            c,
        )
    }

    #[cfg(feature = "faer")]
    #[variant]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn faer<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::faer(), op_a, op_b, alpha, a, b, beta, c)
    }

    #[cfg(feature = "faer")]
    #[variant(parallel, valid_if = size(op_a.shape(a.rows(), a.cols()), c.cols()).is_worth_sharing())]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn faer_parallel<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::faer()),
            op_a,
            op_b,
            alpha,
            a,
            b,
            beta,
            c,
        )
    }

    #[variant(valid_if = platform.has("openblas") && size(op_a.shape(a.rows(), a.cols()), c.cols()).fits_openblas())]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn openblas<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(&Blas::OpenBlas, op_a, op_b, alpha, a, b, beta, c)
    }

    #[variant(
        parallel,
        valid_if = platform.has("openblas")
            && size(op_a.shape(a.rows(), a.cols()), c.cols()).fits_openblas()
            && size(op_a.shape(a.rows(), a.cols()), c.cols()).is_worth_sharing()
    )]
    #[flow(NA, NA, NA, R, R, NA, RW)]
    fn openblas_parallel<T: Real>(
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: Dense<T>,
        b: Dense<T>,
        beta: T,
        c: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(&Blas::OpenBlas),
            op_a,
            op_b,
            alpha,
            a,
            b,
            beta,
            c,
        )
    }

    #[variant(valid_if = platform.has("cublas"))]
    #[flow(NA, NA, NA, GR, GR, NA, GRW)]
    fn cublas<T: Real>(
        gpu: &Gpu,
        op_a: Op,
        op_b: Op,
        alpha: T,
        a: GpuDense<T>,
        b: GpuDense<T>,
        beta: T,
        c: GpuDenseMut<T>,
    ) -> Result<()> {
        math::gemm(
            gpu,
            alpha,
            (op_a.to_cuda(), a),
            (op_b.to_cuda(), b),
            beta,
            c,
        )
    }
}

fn size((rows, depth): (usize, usize), cols: usize) -> Size {
    Size([rows, cols, depth])
}

fn on_host<T: Real>(
    kernels: &dyn Kernels<T>,
    op_a: Op,
    op_b: Op,
    alpha: T,
    a: Dense<T>,
    b: Dense<T>,
    beta: T,
    c: DenseMut<T>,
) -> Result<()> {
    let (a, b) = (Block::from(a).with(op_a), Block::from(b).with(op_b));
    kernels::gemm(kernels, alpha, a, b, beta, c.into())
}
