//! A sparse matrix whose values host code may change.

use std::ptr;

use bytemuck::Pod;

use super::{Csr, Matrix, views};
use crate::Result;

/// A matrix in compressed sparse rows, with its values borrowed for writing.
///
/// The offsets and columns cannot be changed, so they keep the promises of [`Csr`].
#[derive(Debug)]
pub struct CsrMut<'a, T> {
    cols: usize,
    offsets: &'a [u64],
    columns: &'a [u32],
    values: &'a mut [T],
}

impl<'a, T> CsrMut<'a, T> {
    /// A view of a sparse matrix's parts, which it checks as [`Csr::new`] does.
    pub fn new(
        rows: usize,
        cols: usize,
        offsets: &'a [u64],
        columns: &'a [u32],
        values: &'a mut [T],
    ) -> Result<Self> {
        Csr::new(rows, cols, offsets, columns, values)?;
        // SAFETY: they have just been checked.
        Ok(unsafe { Self::unchecked(cols, offsets, columns, values) })
    }

    /// # Safety
    /// The parts are as [`Csr`] promises.
    #[inline]
    pub(crate) unsafe fn unchecked(
        cols: usize,
        offsets: &'a [u64],
        columns: &'a [u32],
        values: &'a mut [T],
    ) -> Self {
        Self {
            cols,
            offsets,
            columns,
            values,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Where each row starts in `columns` and `values`, and where the last one ends.
    pub fn offsets(&self) -> &'a [u64] {
        self.offsets
    }

    /// The column of each stored value.
    pub fn columns(&self) -> &'a [u32] {
        self.columns
    }

    /// The stored values, row after row.
    pub fn values(&self) -> &[T] {
        self.values
    }

    /// The stored values, for writing.
    pub fn values_mut(&mut self) -> &mut [T] {
        self.values
    }

    /// The stored values, for as long as the view would have lived.
    pub fn into_values(self) -> &'a mut [T] {
        self.values
    }

    /// The columns of one row, and its values for writing. Panics if there is no such row.
    #[track_caller]
    pub fn row_mut(&mut self, row: usize) -> (&'a [u32], &mut [T]) {
        let range = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (&self.columns[range.clone()], &mut self.values[range])
    }

    /// A view for reading.
    pub fn as_csr(&self) -> Csr<'_, T> {
        // SAFETY: the pattern and the number of values are those that it was made with.
        unsafe { views::csr(self.cols, self.offsets, self.columns, self.values) }
    }
}

impl<T: Pod> Matrix<T> {
    /// Waits, and lends a sparse matrix, with its values for writing. A dense one is an error.
    pub fn write_csr(&mut self) -> Result<CsrMut<'_, T>> {
        let csr = self.read_csr()?;
        let (offsets, columns) = (ptr::from_ref(csr.offsets()), ptr::from_ref(csr.columns()));
        // SAFETY: the pattern is checked, is never written, and lives on the heap for as long as the
        // matrix is borrowed.
        Ok(unsafe { CsrMut::unchecked(self.cols(), &*offsets, &*columns, self.write()?) })
    }
}
