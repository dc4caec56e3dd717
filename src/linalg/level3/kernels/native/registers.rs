//! The innermost loop: a block of the result that stays in vector registers.

use bytemuck::Zeroable;

use crate::linalg::lanes::{Lanes, lanes};
use crate::simd::Simd;

/// The columns of a full register block.
pub(super) const WIDTH: usize = 6;

/// The rows of a full register block. Four vectors by six columns leave eight of 32 registers for
/// the operands, and two by six leave four of 16.
pub(super) const fn height<T: Lanes, S: Simd>() -> usize {
    lanes::<T, S>() * if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// The widest register block that fits in `cols` columns.
pub(super) fn width_for(cols: usize) -> usize {
    if cols == 1 { 1 } else { cols.min(WIDTH) & !1 }
}

/// Work on one register block, of `V` vectors by `W` columns.
pub(super) trait BlockKernel<S: Simd>: Sized {
    /// # Safety
    /// The kernel's pointers are valid for a block of this shape.
    unsafe fn run<const V: usize, const W: usize>(self, simd: S);

    /// Runs the code compiled for a shape from [`height`] and [`width_for`].
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn run_shaped(self, simd: S, vectors: usize, width: usize) {
        macro_rules! shapes {
            ($($v:literal)*) => {
                match (vectors, width) {
                    $(
                        ($v, 1) => apart::<S, Self, $v, 1>(self, simd),
                        ($v, 2) => apart::<S, Self, $v, 2>(self, simd),
                        ($v, 4) => apart::<S, Self, $v, 4>(self, simd),
                        ($v, 6) => apart::<S, Self, $v, 6>(self, simd),
                    )*
                    _ => unreachable!("no register block has this shape"),
                }
            };
        }
        // SAFETY: the constants are the shape that the caller vouches for.
        unsafe {
            if const { S::REGISTER_COUNT >= 32 } {
                shapes!(1 2 3 4)
            } else {
                shapes!(1 2)
            }
        }
    }
}

/// A function for each shape, so that each has all the registers to itself.
#[inline(never)]
unsafe fn apart<S: Simd, K: BlockKernel<S>, const V: usize, const W: usize>(kernel: K, simd: S) {
    simd.vectorize(
        #[inline(always)]
        // SAFETY: `run_shaped` passes on its caller's promise.
        || unsafe { kernel.run::<V, W>(simd) },
    );
}

/// The factors of a register block: A has `depth` contiguous columns, and B has `depth` rows.
#[derive(Clone, Copy)]
pub(super) struct Factors<T> {
    pub(super) depth: usize,
    pub(super) a: *const T,
    pub(super) a_across: isize,
    pub(super) b: *const T,
    pub(super) b_down: isize,
    pub(super) b_across: isize,
}

impl<T: Lanes> Factors<T> {
    /// A B, by columns.
    ///
    /// # Safety
    /// A has `V` vectors of rows, and B has `W` columns.
    #[inline(always)]
    pub(super) unsafe fn product<S: Simd, const V: usize, const W: usize>(
        self,
        simd: S,
    ) -> [[T::Vector<S>; V]; W] {
        let mut sums = [[T::Vector::<S>::zeroed(); V]; W];
        let (mut a, mut b) = (self.a, self.b);
        for _ in 0..self.depth {
            // SAFETY: `a` is at one of A's columns.
            let column = unsafe { a.cast::<[T::Vector<S>; V]>().read_unaligned() };
            for (col, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `b` is at one of B's rows.
                let factor = unsafe { *b.offset(col as isize * self.b_across) }.splat(simd);
                for (sum, &vector) in sums.iter_mut().zip(&column) {
                    *sum = T::times_plus(simd, vector, factor, *sum);
                }
            }
            a = a.wrapping_offset(self.a_across);
            b = b.wrapping_offset(self.b_down);
        }
        sums
    }
}
