//! A sparse matrix in device memory whose values a call may change.

use super::{GpuCsr, GpuSlice, GpuSliceMut};

/// A CSR matrix on a GPU whose values the call may write: a `Matrix` annotated `GW` or `GRW`.
///
/// A kernel takes its three arrays as three arguments. The offsets and columns are only read, and
/// are there under `GW` too.
#[derive(Debug)]
pub struct GpuCsrMut<'a, T> {
    pub(crate) cols: usize,
    pub(crate) offsets: GpuSlice<'a, u64>,
    pub(crate) columns: GpuSlice<'a, u32>,
    pub(crate) values: GpuSliceMut<'a, T>,
}

impl<'a, T> GpuCsrMut<'a, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Where each row starts in the other two arrays, and where the last one ends.
    pub fn offsets(&self) -> GpuSlice<'a, u64> {
        self.offsets
    }

    /// The column of each stored element.
    pub fn columns(&self) -> GpuSlice<'a, u32> {
        self.columns
    }

    /// The stored elements, row after row.
    pub fn values(&self) -> GpuSlice<'_, T> {
        self.values.as_slice()
    }

    /// The stored elements, for writing.
    pub fn values_mut(&mut self) -> GpuSliceMut<'_, T> {
        self.values.reborrow()
    }

    /// Borrows it for reading.
    pub fn as_csr(&self) -> GpuCsr<'_, T> {
        GpuCsr {
            cols: self.cols,
            offsets: self.offsets,
            columns: self.columns,
            values: self.values(),
        }
    }
}
