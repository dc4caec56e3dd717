//! The matrix product, blocked for the caches.
//!
//! A slab of B is packed into panels of [`WIDTH`] columns, and a block of A that fits the second
//! cache into panels of [`height`] rows. One panel of B then stays in the first cache while the
//! panels of A pass by. An operand that is small already is read where it lies.

use std::ops::Range;

use super::pack::{pack, with_scratch};
use super::registers::{BlockKernel, Factors, WIDTH, height, width_for};
use crate::linalg::lanes::{Lanes, lanes};
use crate::linalg::level3::kernels::{Block, BlockMut};
use crate::linalg::{Real, Triangle};
use crate::simd::{Simd, prefetch};

/// The columns of A, and rows of B, in one pass over C.
const DEPTH: usize = 256;
/// The bytes in one column of a packed block of A.
const BLOCK_COLUMN_BYTES: usize = 1024;
/// The columns in a packed slab of B.
const SLAB_COLS: usize = 256 * WIDTH;
/// An operand that spans no more bytes than this gains nothing from packing.
const IN_PLACE_BYTES: usize = 64 << 10;
/// Nor does a B whose columns start no further apart than this, as a tile's do.
const CLOSE_BYTES: usize = 4 << 10;

/// C ← alpha A B + beta C, on all of C or `only` one triangle.
pub(super) struct Product<'a, T> {
    pub(super) alpha: T,
    pub(super) a: Block<'a, T>,
    pub(super) b: Block<'a, T>,
    pub(super) beta: T,
    pub(super) c: BlockMut<'a, T>,
    pub(super) only: Option<Triangle>,
}

/// Where the panels of A, or of Bᵀ, are. Panel `p` starts at row `p * height`.
#[derive(Clone, Copy)]
struct Panels<T> {
    first: *const T,
    next_panel: usize,
    down: usize,
    across: usize,
}

impl<T: Real> Panels<T> {
    #[inline(always)]
    fn of(source: Block<T>, height: usize, in_place: bool, scratch: &mut [T]) -> Self {
        if in_place {
            let (down, across) = source.steps();
            return Self {
                first: source.as_ptr(),
                next_panel: height * down,
                down,
                across,
            };
        }
        pack(source, height, scratch);
        Self {
            first: scratch.as_ptr(),
            next_panel: height * source.cols(),
            down: 1,
            across: height,
        }
    }

    #[inline(always)]
    fn row(self, row: usize, height: usize) -> *const T {
        self.first
            .wrapping_add(row / height * self.next_panel + row % height * self.down)
    }
}

fn is_small<T: Copy>(block: Block<T>) -> bool {
    let lines = if block.is_row_major() {
        block.rows()
    } else {
        block.cols()
    };
    lines * block.stride() * size_of::<T>() <= IN_PLACE_BYTES
}

/// Whether a panel of B, given Bᵀ, lies almost as it would be packed: in short columns, side by side.
fn has_close_columns<T: Copy>(transposed: Block<T>) -> bool {
    transposed.is_row_major() && transposed.stride() * size_of::<T>() <= CLOSE_BYTES
}

/// `range` in equal pieces of at most `most`, which are multiples of `unit` but for the last.
fn pieces(range: Range<usize>, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let size = range.len().div_ceil(range.len().div_ceil(most).max(1));
    let size = size.max(1).next_multiple_of(unit);
    range
        .clone()
        .step_by(size)
        .map(move |start| start..range.end.min(start + size))
}

impl<T: Lanes> Product<'_, T> {
    #[inline(always)]
    pub(super) fn run<S: Simd>(mut self, simd: S) {
        if self.c.view().is_row_major() {
            (self.a, self.b) = (self.b.transposed(), self.a.transposed());
            self.c = self.c.transposed();
            self.only = self.only.map(Triangle::transposed);
        }
        let (a, b) = (self.a, self.b.transposed());
        let (rows, cols, depth) = (self.c.rows(), self.c.cols(), a.cols());
        assert!(a.rows() == rows && b.rows() == cols && b.cols() == depth);

        let height = height::<T, S>();
        let block_rows = BLOCK_COLUMN_BYTES / size_of::<T>();
        // Whole vectors are loaded from A, so in place they must be its own elements.
        let a_in_place = !a.is_row_major() && rows % lanes::<T, S>() == 0 && is_small(a);
        let b_in_place = is_small(b) || has_close_columns(b);
        let a_len = rows.min(block_rows).next_multiple_of(height) * depth.min(DEPTH);
        let b_len = cols.min(SLAB_COLS).next_multiple_of(WIDTH) * depth.min(DEPTH);
        with_scratch(
            a_len + b_len,
            #[inline(always)]
            |scratch| {
                let (a_scratch, b_scratch) = scratch.split_at_mut(a_len);
                for cols in pieces(0..cols, SLAB_COLS, WIDTH) {
                    for pass in pieces(0..depth, DEPTH, 1) {
                        let beta = if pass.start == 0 { self.beta } else { T::ONE };
                        let b = Panels::of(
                            b.part(cols.clone(), pass.clone()),
                            WIDTH,
                            b_in_place,
                            b_scratch,
                        );
                        for rows in pieces(self.wanted_rows(&cols), block_rows, height) {
                            let a = Panels::of(
                                a.part(rows.clone(), pass.clone()),
                                height,
                                a_in_place,
                                a_scratch,
                            );
                            // SAFETY: the panels were just made for these ranges. Packed ones are
                            // padded to whole vectors, and in place `rows` is a multiple of them.
                            unsafe { self.sweep(simd, [a, b], beta, [&rows, &cols], pass.len()) };
                        }
                    }
                }
            },
        );
    }

    /// The rows that change in any of `cols`, widened to a multiple of any vector's length.
    #[inline(always)]
    fn wanted_rows(&self, cols: &Range<usize>) -> Range<usize> {
        const WIDEST_VECTOR: usize = 16;
        let rows = self.c.rows();
        match self.only {
            None => 0..rows,
            Some(Triangle::Lower) => cols.start / WIDEST_VECTOR * WIDEST_VECTOR..rows,
            Some(Triangle::Upper) => 0..rows.min(cols.end.next_multiple_of(WIDEST_VECTOR)),
        }
    }

    /// Updates one rectangle of C, a register block at a time.
    ///
    /// # Safety
    /// The panels hold `rows` of A, rounded up to whole vectors, and `cols` of B, `depth` deep.
    #[inline(always)]
    unsafe fn sweep<S: Simd>(
        &mut self,
        simd: S,
        [a, b]: [Panels<T>; 2],
        beta: T,
        [rows, cols]: [&Range<usize>; 2],
        depth: usize,
    ) {
        let (lanes, height) = (lanes::<T, S>(), height::<T, S>());
        let mut col = cols.start;
        while col < cols.end {
            let width = width_for(cols.end - col);
            let (mut row, end) = match self.only {
                None => (rows.start, rows.end),
                Some(Triangle::Lower) => (rows.start.max(col / lanes * lanes), rows.end),
                Some(Triangle::Upper) => (rows.start, rows.end.min(col + width)),
            };
            while row < end {
                let bottom = end.min(row + height - (row - rows.start) % height);
                let crossed = self.only.filter(|_| row < col + width && col < bottom);
                let update = Update {
                    factors: Factors {
                        depth,
                        a: a.row(row - rows.start, height),
                        a_across: a.across as isize,
                        b: b.row(col - cols.start, WIDTH),
                        b_down: b.across as isize,
                        b_across: b.down as isize,
                    },
                    alpha: self.alpha,
                    beta,
                    c: self.c.part(row..bottom, col..col + width),
                    cut: crossed.map(|triangle| (triangle, col as isize - row as isize)),
                };
                // SAFETY: the block lies within one panel of A and one of B.
                unsafe { update.run_shaped(simd, (bottom - row).div_ceil(lanes), width) };
                row = bottom;
            }
            col += width;
        }
    }
}

/// The product for one register block.
struct Update<'a, T> {
    factors: Factors<T>,
    alpha: T,
    beta: T,
    c: BlockMut<'a, T>,
    /// The triangle to keep to, and the row at which the diagonal meets the first column.
    cut: Option<(Triangle, isize)>,
}

impl<T: Lanes, S: Simd> BlockKernel<S> for Update<'_, T> {
    #[inline(always)]
    unsafe fn run<const V: usize, const W: usize>(mut self, simd: S) {
        let (first, stride) = (self.c.as_mut_ptr(), self.c.view().stride());
        let place = |col, vector| {
            first
                .wrapping_add(col * stride)
                .cast::<T::Vector<S>>()
                .wrapping_add(vector)
        };
        for col in 0..W {
            (0..V).for_each(|vector| prefetch(place(col, vector), 0));
        }
        // SAFETY: the caller vouches for the factors.
        let sums = unsafe { self.factors.product::<S, V, W>(simd) };

        let rows = V * lanes::<T, S>();
        if self.cut.is_some() || self.c.rows() < rows {
            // A copy, so that the sums themselves never need an address.
            let spilled = sums;
            return self.store_some(bytemuck::cast_slice(spilled.as_flattened()), rows);
        }
        let (alpha, beta) = (self.alpha.splat(simd), self.beta.splat(simd));
        for (col, sums) in sums.into_iter().enumerate() {
            for (vector, sum) in sums.into_iter().enumerate() {
                let (place, mut value) = (place(col, vector), T::times(simd, alpha, sum));
                // SAFETY: C is column-major, and has all `V` vectors of `W` columns.
                unsafe {
                    if self.beta != T::ZERO {
                        value = T::times_plus(simd, beta, place.read_unaligned(), value);
                    }
                    place.write_unaligned(value);
                }
            }
        }
    }
}

impl<T: Real> Update<'_, T> {
    /// Stores a block that C's last row or its diagonal cuts through.
    #[inline(always)]
    fn store_some(mut self, sums: &[T], height: usize) {
        let rows = self.c.rows();
        let clamp = |row: isize| row.clamp(0, rows as isize) as usize;
        for (col, sums) in sums.chunks_exact(height).enumerate() {
            let kept = match self.cut {
                None => 0..rows,
                Some((Triangle::Lower, diagonal)) => clamp(diagonal + col as isize)..rows,
                Some((Triangle::Upper, diagonal)) => 0..clamp(diagonal + col as isize + 1),
            };
            for (value, &sum) in self.c.line(col)[kept.clone()].iter_mut().zip(&sums[kept]) {
                let old = if self.beta == T::ZERO {
                    T::ZERO
                } else {
                    self.beta * *value
                };
                *value = self.alpha * sum + old;
            }
        }
    }
}
