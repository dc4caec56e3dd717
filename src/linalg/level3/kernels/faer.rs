//! faer's kernels, on the calling thread.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{self as llt, LltError};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve as solve;
use faer::traits::RealField;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{
    Block, BlockMut, Breakdown, Kernels, Triangular, for_type, recursive, scale, scale_lower,
};
use crate::Result;
use crate::linalg::real::Precision;
use crate::linalg::{Diagonal, Real, Triangle};

/// A larger matrix is halved before it is factorised.
const LARGEST_COPY: usize = 64;

struct Faer;

pub(in crate::linalg::level3) fn faer<T: Real>() -> &'static dyn Kernels<T> {
    // Statics, so that faer's generics are compiled once, and not in every crate that calls them.
    static SINGLE: &dyn Kernels<f32> = &Faer;
    static DOUBLE: &dyn Kernels<f64> = &Faer;
    match T::PRECISION {
        Precision::Single => for_type(SINGLE),
        Precision::Double => for_type(DOUBLE),
    }
}

fn mat<T: Copy>(block: Block<'_, T>) -> MatRef<'_, T> {
    let (down, across) = block.steps();
    let (rows, cols) = (block.rows(), block.cols());
    // SAFETY: the view has the block's elements and lifetime.
    unsafe { MatRef::from_raw_parts(block.as_ptr(), rows, cols, down as isize, across as isize) }
}

fn mat_mut<T: Copy>(mut block: BlockMut<'_, T>) -> MatMut<'_, T> {
    let (down, across) = block.view().steps();
    let (rows, cols, first) = (block.rows(), block.cols(), block.as_mut_ptr());
    // SAFETY: the view takes over the block's unique borrow of the same elements.
    unsafe { MatMut::from_raw_parts_mut(first, rows, cols, down as isize, across as isize) }
}

/// faer has no `beta`: it either replaces C or adds to it.
fn accumulation<T: Real>(beta: T, scale_c: impl FnOnce()) -> Accum {
    if beta == T::ZERO {
        return Accum::Replace;
    }
    scale_c();
    Accum::Add
}

impl<T: Real + RealField> Kernels<T> for Faer {
    fn gemm(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, mut c: BlockMut<T>) -> Result<()> {
        let accumulation = accumulation(beta, || scale(beta, c.reborrow()));
        matmul(mat_mut(c), accumulation, mat(a), mat(b), alpha, Par::Seq);
        Ok(())
    }

    fn syrk(&self, alpha: T, a: Block<T>, beta: T, mut c: BlockMut<T>) -> Result<()> {
        let accumulation = accumulation(beta, || scale_lower(beta, c.reborrow()));
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        let (a, c) = (mat(a), mat_mut(c));
        triangular::matmul(
            c,
            lower,
            accumulation,
            a,
            whole,
            a.transpose(),
            whole,
            alpha,
            Par::Seq,
        );
        Ok(())
    }

    fn trsm(&self, alpha: T, a: Triangular<T>, mut b: BlockMut<T>) -> Result<()> {
        scale(alpha, b.reborrow());
        // faer solves from the left.
        let (a, b) = (a.transposed(), mat_mut(b.transposed()));
        let solve = match (a.triangle, a.diagonal) {
            (Triangle::Lower, Diagonal::Stored) => solve::solve_lower_triangular_in_place,
            (Triangle::Lower, Diagonal::Unit) => solve::solve_unit_lower_triangular_in_place,
            (Triangle::Upper, Diagonal::Stored) => solve::solve_upper_triangular_in_place,
            (Triangle::Upper, Diagonal::Unit) => solve::solve_unit_upper_triangular_in_place,
        };
        solve(mat(a.block), b, Par::Seq);
        Ok(())
    }

    fn potrf(&self, a: BlockMut<T>) -> Result<(), Breakdown> {
        let order = a.rows();
        if order > LARGEST_COPY {
            return recursive::potrf(self, a);
        }
        // faer's factorisation writes above the diagonal too, so it gets a copy.
        let (mut a, mut factor) = (mat_mut(a), Mat::zeros(order, order));
        factor.copy_from_triangular_lower(&a);
        let scratch = llt::cholesky_in_place_scratch::<T>(order, Par::Seq, Default::default());
        llt::cholesky_in_place(
            factor.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .map_err(|LltError::NonPositivePivot { index }| Breakdown::Pivot(index))?;
        a.copy_from_triangular_lower(&factor);
        Ok(())
    }
}
