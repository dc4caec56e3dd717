//! Our own kernels, with the widest vector instructions that the CPU has.

mod multiply;
mod pack;
mod registers;
mod solve;
#[cfg(test)]
mod tests;

use self::multiply::Product;
use self::solve::Substitution;
use super::{Block, BlockMut, Breakdown, Kernels, Triangular, for_type, recursive};
use crate::Result;
use crate::linalg::lanes::Lanes;
use crate::linalg::real::Precision;
use crate::linalg::{Real, Triangle};
use crate::simd::{Arch, Simd, WithSimd};

/// The largest order that is factorised without vector kernels.
const UNBLOCKED_ORDER: usize = 16;

/// Holds the function that picks the instruction set.
struct Native(fn() -> Arch);

pub(in crate::linalg::level3) fn native<T: Real>() -> &'static dyn Kernels<T> {
    // Not through statics, which every program would compile, whether or not it multiplies.
    if const { matches!(T::PRECISION, Precision::Single) } {
        for_type::<f32, T>(&Native(Arch::widest))
    } else {
        for_type::<f64, T>(&Native(Arch::widest))
    }
}

impl<T: Lanes> Kernels<T> for Native {
    fn gemm(&self, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: BlockMut<T>) -> Result<()> {
        self.0().dispatch(Product {
            alpha,
            a,
            b,
            beta,
            c,
            only: None,
        });
        Ok(())
    }

    fn syrk(&self, alpha: T, a: Block<T>, beta: T, c: BlockMut<T>) -> Result<()> {
        let (b, only) = (a.transposed(), Some(Triangle::Lower));
        self.0().dispatch(Product {
            alpha,
            a,
            b,
            beta,
            c,
            only,
        });
        Ok(())
    }

    fn trsm(&self, alpha: T, a: Triangular<T>, b: BlockMut<T>) -> Result<()> {
        if b.cols() > solve::LARGEST_ORDER {
            return recursive::trsm(self, alpha, a, b);
        }
        self.0().dispatch(Substitution { alpha, a, b });
        Ok(())
    }

    fn potrf(&self, a: BlockMut<T>) -> Result<(), Breakdown> {
        if a.rows() > UNBLOCKED_ORDER {
            return recursive::potrf(self, a);
        }
        potrf_unblocked(a)
    }
}

impl<T: Lanes> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(simd);
    }
}

impl<T: Lanes> WithSimd for Substitution<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(simd);
    }
}

fn potrf_unblocked<T: Real>(mut a: BlockMut<T>) -> Result<(), Breakdown> {
    let order = a.rows();
    // The finished columns, contiguous and of one length whatever the layout of `a`.
    let mut factor = [[T::ZERO; UNBLOCKED_ORDER]; UNBLOCKED_ORDER];
    for col in 0..order {
        let mut column = [T::ZERO; UNBLOCKED_ORDER];
        (col..order).for_each(|row| column[row] = *a.at(row, col));
        for earlier in &factor[..col] {
            for (value, &above) in column.iter_mut().zip(earlier) {
                *value -= above * earlier[col];
            }
        }
        if column[col] <= T::ZERO {
            return Err(Breakdown::Pivot(col));
        }
        let root = column[col].sqrt();
        let inverse = T::ONE / root;
        factor[col] = column.map(|value| value * inverse);
        factor[col][col] = root;
        (col..order).for_each(|row| *a.at(row, col) = factor[col][row]);
    }
    Ok(())
}
