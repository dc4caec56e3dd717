//! Substitution at the speed of a product.
//!
//! The rows of X in X A = alpha B are independent, so they are solved a panel at a time. Each
//! register block of the panel takes out the columns before it as one product, and then solves
//! its own small triangle in registers.

use super::pack::{pack, with_scratch};
use super::registers::{BlockKernel, Factors, height, width_for};
use crate::linalg::lanes::{Lanes, lanes};
use crate::linalg::level3::kernels::{BlockMut, Triangular};
use crate::linalg::{Diagonal, Real, Triangle};
use crate::simd::Simd;

/// Up to this order a panel stays in the first cache.
pub(super) const LARGEST_ORDER: usize = 128;

/// B ← alpha B A⁻¹.
pub(super) struct Substitution<'a, T> {
    pub(super) alpha: T,
    pub(super) a: Triangular<'a, T>,
    pub(super) b: BlockMut<'a, T>,
}

impl<T: Lanes> Substitution<'_, T> {
    #[inline(always)]
    pub(super) fn run<S: Simd>(mut self, simd: S) {
        let (a, rows, order) = (self.a.block, self.b.rows(), self.b.cols());
        assert!(order > 0 && a.rows() == order && a.cols() == order);
        let height = height::<T, S>();

        // A lower triangle is an upper one with the rows and columns taken from the last.
        let (start, direction) = match self.a.triangle {
            Triangle::Upper => (0, 1),
            Triangle::Lower => (order - 1, -1),
        };
        let (down, across) = a.steps();
        let corner = a.part(start..order, start..order).as_ptr();
        let (b_down, b_across) = (direction * down as isize, direction * across as isize);

        with_scratch(
            height * order,
            #[inline(always)]
            |panel| {
                for top in (0..rows).step_by(height) {
                    let b = self.b.part(top..rows.min(top + height), 0..order);
                    pack(b.view(), height, panel);
                    let first = panel.as_mut_ptr().wrapping_add(start * height);
                    let mut solved = 0;
                    while solved < order {
                        let factors = Factors {
                            depth: solved,
                            a: first,
                            a_across: direction * height as isize,
                            b: corner.wrapping_offset(solved as isize * b_across),
                            b_down,
                            b_across,
                        };
                        let step = Step {
                            factors,
                            alpha: self.alpha,
                            diagonal: self.a.diagonal,
                        };
                        let width = width_for(order - solved);
                        // SAFETY: the panel and the triangle have `width` more columns in this
                        // direction, and the panel is padded to whole vectors.
                        unsafe { step.run_shaped(simd, b.rows().div_ceil(lanes::<T, S>()), width) };
                        solved += width;
                    }
                    unpack(panel, height, b);
                }
            },
        );
    }
}

#[inline(always)]
fn unpack<T: Real>(panel: &[T], height: usize, mut to: BlockMut<T>) {
    if to.view().is_row_major() {
        for row in 0..to.rows() {
            for (value, column) in to.line(row).iter_mut().zip(panel.chunks_exact(height)) {
                *value = column[row];
            }
        }
        return;
    }
    for (col, column) in panel.chunks_exact(height).enumerate() {
        match to.line(col) {
            line if line.len() == height => line.copy_from_slice(column),
            line => line.copy_from_slice(&column[..line.len()]),
        }
    }
}

/// Solves the columns of a panel that follow the `depth` solved ones. The factors are the panel,
/// which is writable, and the triangle's columns of the same numbers.
struct Step<T> {
    factors: Factors<T>,
    alpha: T,
    diagonal: Diagonal,
}

impl<T: Lanes, S: Simd> BlockKernel<S> for Step<T> {
    #[inline(always)]
    unsafe fn run<const V: usize, const W: usize>(self, simd: S) {
        let Factors {
            depth,
            a,
            a_across,
            b,
            b_down,
            b_across,
        } = self.factors;
        let triangle = |row: usize, col: usize| {
            // SAFETY: `row <= col < W`, so this is on or above the diagonal.
            unsafe { *b.offset((depth + row) as isize * b_down + col as isize * b_across) }
        };
        // SAFETY: the caller vouches for the factors.
        let mut sums = unsafe { self.factors.product::<S, V, W>(simd) };
        let minus_alpha = (-self.alpha).splat(simd);
        for col in 0..W {
            let minus_inverse = match self.diagonal {
                Diagonal::Stored => -T::ONE / triangle(col, col),
                Diagonal::Unit => -T::ONE,
            };
            let place = a
                .wrapping_offset((depth + col) as isize * a_across)
                .cast::<[T::Vector<S>; V]>();
            // SAFETY: this is a column of the panel.
            let mut x = unsafe { place.read_unaligned() };
            for (x, &sum) in x.iter_mut().zip(&sums[col]) {
                *x = T::times(
                    simd,
                    T::times_plus(simd, minus_alpha, *x, sum),
                    minus_inverse.splat(simd),
                );
            }
            // SAFETY: as above; the pointer comes from a unique borrow.
            unsafe { place.cast_mut().write_unaligned(x) };
            for (later, sums) in sums.iter_mut().enumerate() {
                if later > col {
                    let factor = triangle(col, later).splat(simd);
                    for (sum, &x) in sums.iter_mut().zip(&x) {
                        *sum = T::times_plus(simd, x, factor, *sum);
                    }
                }
            }
        }
    }
}
