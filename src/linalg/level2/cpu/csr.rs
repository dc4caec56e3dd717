//! The CSR kernel.
//!
//! Gather instructions lose to plain loads on many processors, so scattered rows take an unrolled
//! scalar loop. Rows whose columns lie close together take the vector code of `window`.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Csr;
use crate::linalg::Real;
use crate::linalg::real::Precision;
use crate::simd::prefetch;

/// How many entries ahead the columns and values are prefetched.
const AHEAD: usize = 512;

/// The product of some rows of a CSR matrix and a vector.
///
/// The kernels check no index. What they rely on: `offsets` is not empty, never falls, and stays
/// within `columns` and `values`; and every column is an index into `x`.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    pub(super) offsets: &'a [u64],
    pub(super) columns: &'a [u32],
    pub(super) values: &'a [T],
    pub(super) x: &'a [T],
}

impl<'a, T: Real> Rows<'a, T> {
    /// All rows of `matrix`, which was checked when it was built.
    pub(crate) fn new(matrix: Csr<'a, T>, x: &'a [T]) -> Self {
        assert_eq!(x.len(), matrix.cols());
        Self {
            offsets: matrix.offsets(),
            columns: matrix.columns(),
            values: matrix.values(),
            x,
        }
    }

    /// The first `rows` rows, and the rest.
    pub(super) fn split_at(self, rows: usize) -> (Self, Self) {
        let with = |offsets| Self { offsets, ..self };
        (with(&self.offsets[..=rows]), with(&self.offsets[rows..]))
    }

    /// How many entries the rows hold.
    pub(super) fn stored(&self) -> usize {
        (self.offsets[self.offsets.len() - 1] - self.offsets[0]) as usize
    }

    /// Overwrites `y`, which has an element for each row, with the product, on this thread.
    pub(crate) fn multiply(self, y: &mut [T]) {
        assert_eq!(y.len() + 1, self.offsets.len());
        match T::PRECISION {
            Precision::Single => multiply_f32(self.cast(), cast_slice_mut(y)),
            Precision::Double => multiply_f64(self.cast(), cast_slice_mut(y)),
        }
    }

    /// `U` is `T` under its own name.
    fn cast<U: Real>(self) -> Rows<'a, U> {
        Rows {
            offsets: self.offsets,
            columns: self.columns,
            values: cast_slice(self.values),
            x: cast_slice(self.x),
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, entry: usize) {
        prefetch(self.columns.as_ptr(), (entry + AHEAD) * size_of::<u32>());
        prefetch(self.values.as_ptr(), (entry + AHEAD) * size_of::<T>());
    }

    /// # Safety
    /// `entry` belongs to one of the rows.
    #[inline(always)]
    unsafe fn term(&self, entry: usize) -> T {
        // SAFETY: by the type's invariants, the entry is in both slices and its column is in `x`.
        unsafe {
            let column = *self.columns.get_unchecked(entry) as usize;
            *self.values.get_unchecked(entry) * *self.x.get_unchecked(column)
        }
    }

    /// The kernel for any rows on any processor.
    #[inline(never)]
    pub(super) fn multiply_scattered(self, y: &mut [T]) {
        let mut entry = self.offsets[0] as usize;
        for (y, &end) in y.iter_mut().zip(&self.offsets[1..]) {
            let end = end as usize;
            let mut sum = T::ZERO;
            while entry + 4 <= end {
                self.prefetch(entry);
                // SAFETY: the four entries come before the row's end.
                let (a, b, c, d) = unsafe {
                    let term = |step| self.term(entry + step);
                    (term(0), term(1), term(2), term(3))
                };
                // Only the last addition waits for the previous step.
                sum += a + b + c + d;
                entry += 4;
            }
            // With its bound in sight, the compiler unrolls this loop and does not vectorise it.
            for _ in 0..3 {
                if entry == end {
                    break;
                }
                // SAFETY: the entry comes before the row's end.
                sum += unsafe { self.term(entry) };
                entry += 1;
            }
            *y = sum;
        }
    }
}

#[cfg(target_arch = "x86_64")]
use super::window::multiply as best_kernel;

#[cfg(not(target_arch = "x86_64"))]
fn best_kernel<T: Real>(rows: Rows<'_, T>, y: &mut [T]) {
    rows.multiply_scattered(y);
}

// Not generic, so that the kernels are compiled once, with this crate's optimisation level.
fn multiply_f32(rows: Rows<'_, f32>, y: &mut [f32]) {
    best_kernel(rows, y);
}

fn multiply_f64(rows: Rows<'_, f64>, y: &mut [f64]) {
    best_kernel(rows, y);
}
