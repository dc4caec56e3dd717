//! The dense kernel: adds up the columns, eight at a time, into a band of `y` that stays in cache.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Dense;
use crate::linalg::Real;
use crate::linalg::lanes::{Lanes, Register};
use crate::linalg::real::Precision;
use crate::simd::{Arch, Simd, WithSimd, prefetch};

/// How much of `y` one pass over the columns updates.
pub(super) const BAND_BYTES: usize = 32 << 10;
/// Columns read side by side. Each is a stream for the prefetcher, and they share a visit to `y`.
const GROUP: usize = 8;
/// How far ahead each column is prefetched.
const AHEAD_BYTES: usize = 512;

/// The product of a block of a column-major matrix and a vector.
///
/// The block has a column for each element of `x`, and as many rows as the `y` that receives it.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, T> {
    /// Starts at the block's first element.
    pub(crate) values: &'a [T],
    /// The distance from one column to the next.
    pub(crate) stride: usize,
    pub(crate) x: &'a [T],
}

impl<'a, T: Real> Block<'a, T> {
    /// All of `matrix`.
    pub(crate) fn new(matrix: Dense<'a, T>, x: &'a [T]) -> Self {
        let (values, stride) = (matrix.values(), matrix.rows());
        Self { values, stride, x }
    }

    /// Leaves out the first `rows` rows.
    pub(super) fn below(self, rows: usize) -> Self {
        let values = &self.values[rows..];
        Self { values, ..self }
    }

    /// The first `cols` columns, and the rest.
    pub(super) fn split_columns(self, cols: usize) -> (Self, Self) {
        let (left, x) = self.x.split_at(cols);
        let values = &self.values[cols * self.stride..];
        (Self { x: left, ..self }, Self { values, x, ..self })
    }

    /// Overwrites `y` with the product, on this thread.
    pub(crate) fn multiply(self, y: &mut [T]) {
        match T::PRECISION {
            Precision::Single => multiply_f32(self.cast(), cast_slice_mut(y)),
            Precision::Double => multiply_f64(self.cast(), cast_slice_mut(y)),
        }
    }

    /// `U` is `T` under its own name.
    fn cast<U: Real>(self) -> Block<'a, U> {
        Block {
            values: cast_slice(self.values),
            stride: self.stride,
            x: cast_slice(self.x),
        }
    }
}

// Not generic, so that the kernels are compiled once, with this crate's optimisation level.
fn multiply_f32(block: Block<'_, f32>, y: &mut [f32]) {
    Arch::widest().dispatch(Kernel { block, y });
}

fn multiply_f64(block: Block<'_, f64>, y: &mut [f64]) {
    Arch::widest().dispatch(Kernel { block, y });
}

struct Kernel<'a, T> {
    block: Block<'a, T>,
    y: &'a mut [T],
}

impl<T: Lanes> WithSimd for Kernel<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.y.fill(T::ZERO);
        if self.block.x.is_empty() {
            return;
        }
        let band_rows = BAND_BYTES / size_of::<T>();
        for (band, y) in self.y.chunks_mut(band_rows).enumerate() {
            let block = self.block.below(band * band_rows);
            let mut sums = Band::<T, S>::new(simd, y);
            let (groups, rest) = block.x.as_chunks::<GROUP>();
            for (group, x) in groups.iter().enumerate() {
                let first = group * GROUP * block.stride;
                sums.add_columns(&block.values[first..], block.stride, x);
            }
            for (index, &x) in rest.iter().enumerate() {
                let first = (groups.len() * GROUP + index) * block.stride;
                sums.add_columns(&block.values[first..], block.stride, &[x]);
            }
            sums.finish();
        }
    }
}

/// The running sums of some rows.
struct Band<'a, T: Lanes, S: Simd> {
    simd: S,
    rows: usize,
    body: &'a mut [Register<T, S>],
    /// The rows that do not fill a register. Their sums stay in `tail_sums` to the end, because a
    /// masked load cannot take its data from a store that is still in flight.
    tail: &'a mut [T],
    tail_sums: Register<T, S>,
}

// No closures below: one that is not inlined would lose the instruction set.
impl<'a, T: Lanes, S: Simd> Band<'a, T, S> {
    #[inline(always)]
    fn new(simd: S, y: &'a mut [T]) -> Self {
        let rows = y.len();
        let (body, tail) = T::registers_mut::<S>(y);
        let tail_sums = T::ZERO.splat(simd);
        Self {
            simd,
            rows,
            body,
            tail,
            tail_sums,
        }
    }

    #[inline(always)]
    fn add_columns<const N: usize>(&mut self, values: &[T], stride: usize, x: &[T; N]) {
        let simd = self.simd;
        let zero = T::ZERO.splat(simd);
        let mut factors = [zero; N];
        let mut bodies: [&[Register<T, S>]; N] = [&[]; N];
        let mut tails: [&[T]; N] = [&[]; N];
        for k in 0..N {
            factors[k] = x[k].splat(simd);
            let (body, tail) = T::registers::<S>(&values[k * stride..][..self.rows]);
            (bodies[k], tails[k]) = (&body[..self.body.len()], tail);
        }
        // Short columns end before a prefetch into them could help, so fetch the next group.
        let ahead = match self.rows * size_of::<T>() < 4 * AHEAD_BYTES {
            true => N * stride * size_of::<T>(),
            false => AHEAD_BYTES,
        };
        for (row, sums) in self.body.iter_mut().enumerate() {
            let mut part = zero;
            for k in 0..N {
                prefetch(&bodies[k][row], ahead);
                part = T::times_plus(simd, bodies[k][row], factors[k], part);
            }
            *sums = T::plus(simd, *sums, part);
        }
        if !self.tail.is_empty() {
            let mut part = zero;
            for k in 0..N {
                part = T::times_plus(simd, T::load_partial(simd, tails[k]), factors[k], part);
            }
            self.tail_sums = T::plus(simd, self.tail_sums, part);
        }
    }

    #[inline(always)]
    fn finish(self) {
        let sums = [self.tail_sums];
        let len = self.tail.len();
        self.tail.copy_from_slice(&cast_slice(&sums)[..len]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Lanes>(arch: Arch, rows: usize, cols: usize) {
        let stride = rows + 3;
        let number = |n: usize| T::from_f64((n * n % 11) as f64 - 4.0);
        let values: Vec<T> = (0..stride * cols).map(number).collect();
        let x: Vec<T> = (5..cols + 5).map(number).collect();
        let row = |i: usize| (0..cols).map(|j| values[j * stride + i] * x[j]).sum();
        let expected: Vec<T> = (0..rows).map(row).collect();

        let (values, x, y) = (&values[..], &x[..], &mut vec![T::ONE; rows][..]);
        let block = Block { values, stride, x };
        arch.dispatch(Kernel { block, y });
        assert_eq!(y, expected, "{rows} x {cols} with {arch:?}");
    }

    /// The public API reaches only the widest.
    #[test]
    fn every_instruction_set_gives_the_product() {
        for arch in Arch::all() {
            for rows in [0, 1, 3, 8, 16, 37, 8201] {
                for cols in [0, 1, 8, 19] {
                    check::<f32>(arch, rows, cols);
                    check::<f64>(arch, rows, cols);
                }
            }
        }
    }
}
