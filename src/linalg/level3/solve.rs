//! The triangular solve.

#![allow(clippy::too_many_arguments, reason = "they are those of BLAS")]

use variflow_cuda::math;

use super::kernels::{self, Kernels, Threads, Triangular};
use super::size::Size;
use super::{Diagonal, Op, Side, Triangle};
use crate::gpu::{Gpu, GpuDense, GpuDenseMut};
use crate::linalg::Real;
use crate::linalg::blas::Blas;
use crate::{Dense, DenseMut, Matrix, Result, component, flow, variant};

/// Solves op(A) X = alpha B, or X op(A) = alpha B, and replaces B with X. A is dense, and is read
/// as a triangular matrix.
///
/// As in BLAS, a zero on the diagonal is not an error: it gives infinities or NaN.
///
/// The call fails if the shapes disagree, or a matrix is sparse.
///
/// ```
/// use variflow::Matrix;
/// use variflow::linalg::{Diagonal, Op, Side, Triangle, trsm};
///
/// let l = Matrix::from_dense(2, 2, vec![2.0, 1.0, 0.0, 4.0])?;
/// let mut b = Matrix::from_dense(2, 1, vec![2.0, 9.0])?;
/// trsm(Side::Left, Triangle::Lower, Op::Plain, Diagonal::Stored, 1.0, &l, &mut b);
/// assert_eq!(b.read()?, [1.0, 2.0]);
/// # Ok::<(), variflow::Error>(())
/// ```
#[component(
    requires = a.rows() == a.cols() && a.rows() == side.order(b),
    work = Size([b.rows(), b.cols(), a.rows()]).work(),
    class = (side, triangle, op, Size([b.rows(), b.cols(), a.rows()]).is_thin()),
)]
pub fn trsm<T: Real>(
    side: Side,
    triangle: Triangle,
    op: Op,
    diagonal: Diagonal,
    alpha: T,
    a: &Matrix<T>,
    b: &mut Matrix<T>,
) {
    #[variant(cost = Size([b.rows(), b.cols(), a.rows()]).work())]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn serial<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::native(), side, triangle, op, diagonal, alpha, a, b)
    }

    #[variant(
        parallel,
        valid_if = Size([b.rows(), b.cols(), a.rows()]).is_worth_sharing(),
        cost = Size([b.rows(), b.cols(), a.rows()]).shared_cost()
    )]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn parallel<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::native()),
            side,
            triangle,
            op,
            diagonal,
            alpha,
            a,
            b,
        )
    }

    #[cfg(feature = "faer")]
    #[variant]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn faer<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(kernels::faer(), side, triangle, op, diagonal, alpha, a, b)
    }

    #[cfg(feature = "faer")]
    #[variant(parallel, valid_if = Size([b.rows(), b.cols(), a.rows()]).is_worth_sharing())]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn faer_parallel<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(kernels::faer()),
            side,
            triangle,
            op,
            diagonal,
            alpha,
            a,
            b,
        )
    }

    #[variant(valid_if = platform.has("openblas") && Size([b.rows(), b.cols(), a.rows()]).fits_openblas())]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn openblas<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(&Blas::OpenBlas, side, triangle, op, diagonal, alpha, a, b)
    }

    #[variant(
        parallel,
        valid_if = platform.has("openblas")
            && Size([b.rows(), b.cols(), a.rows()]).fits_openblas()
            && Size([b.rows(), b.cols(), a.rows()]).is_worth_sharing()
    )]
    #[flow(NA, NA, NA, NA, NA, R, RW)]
    fn openblas_parallel<T: Real>(
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: Dense<T>,
        b: DenseMut<T>,
    ) -> Result<()> {
        on_host(
            &Threads::new(&Blas::OpenBlas),
            side,
            triangle,
            op,
            diagonal,
            alpha,
            a,
            b,
        )
    }

    #[variant(valid_if = platform.has("cublas"))]
    #[flow(NA, NA, NA, NA, NA, GR, GRW)]
    fn cublas<T: Real>(
        gpu: &Gpu,
        side: Side,
        triangle: Triangle,
        op: Op,
        diagonal: Diagonal,
        alpha: T,
        a: GpuDense<T>,
        b: GpuDenseMut<T>,
    ) -> Result<()> {
        let (side, triangle, diagonal) = (side.to_cuda(), triangle.to_cuda(), diagonal.to_cuda());
        math::trsm(gpu, side, triangle, diagonal, alpha, (op.to_cuda(), a), b)
    }
}

fn on_host<T: Real>(
    kernels: &dyn Kernels<T>,
    side: Side,
    triangle: Triangle,
    op: Op,
    diagonal: Diagonal,
    alpha: T,
    a: Dense<T>,
    b: DenseMut<T>,
) -> Result<()> {
    let stored = Triangular {
        block: a.into(),
        triangle,
        diagonal,
    };
    let a = match op {
        Op::Plain => stored,
        Op::Transposed => stored.transposed(),
    };
    kernels::trsm(kernels, side, alpha, a, b.into())
}
