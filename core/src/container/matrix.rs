//! A two-dimensional container, dense or sparse.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::raw::vector_buffer;
use super::sparse::{self, Pattern};
use super::{Csr, Dense, DenseMut, Operand, Vector, invalid, try_zeros, views};
use crate::Result;
use crate::memory::Buffer;
use crate::variant::Access;

/// A matrix, stored dense (column-major) or in compressed sparse rows.
///
/// Its shape, format and sparsity pattern are fixed; calls change only its values. Methods that
/// give its contents wait and fail as [`Vector`]'s do.
pub struct Matrix<T> {
    rows: usize,
    cols: usize,
    /// Present if it is sparse. Never written, so clones share it.
    pattern: Option<Arc<Pattern>>,
    pub(super) values: Vector<T>,
}

/// A matrix's buffers.
pub enum Layout<'a> {
    /// `rows * cols` values.
    Dense(&'a Buffer),
    /// As [`Csr`] describes.
    Csr {
        /// Of `u64`. No call writes it.
        offsets: &'a Buffer,
        /// Of `u32`. No call writes it.
        columns: &'a Buffer,
        /// Of the element type.
        values: &'a Buffer,
    },
}

/// The buffers inside `matrix`.
#[inline]
pub fn layout<T>(matrix: &Matrix<T>) -> Layout<'_> {
    let values = vector_buffer(&matrix.values);
    match &matrix.pattern {
        None => Layout::Dense(values),
        Some(pattern) => Layout::Csr {
            offsets: vector_buffer(&pattern.offsets),
            columns: vector_buffer(&pattern.columns),
            values,
        },
    }
}

impl<T> Matrix<T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// How many values it stores: all of them, if it is dense.
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// Whether it is stored dense.
    pub fn is_dense(&self) -> bool {
        self.pattern.is_none()
    }

    /// Whether it is stored in compressed sparse rows.
    pub fn is_csr(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether the host's copy of the values is up to date at this moment.
    pub fn is_on_host(&self) -> bool {
        self.values.is_on_host()
    }

    /// Whether GPU number `gpu` has an up-to-date copy of the values at this moment.
    pub fn is_on_gpu(&self, gpu: usize) -> bool {
        self.values.is_on_gpu(gpu)
    }

    /// Asks for the host's copy of the values to be pinned: see [`Vector::pin_memory`].
    pub fn pin_memory(&self) {
        self.values.pin_memory();
    }

    /// Whether the host's copy of the values is pinned.
    pub fn is_pinned(&self) -> bool {
        self.values.is_pinned()
    }

    /// # Safety
    /// The parts are as [`Dense`] promises or, given offsets and columns, as [`Csr`] does.
    pub(super) unsafe fn around(
        rows: usize,
        cols: usize,
        pattern: Option<(Vector<u64>, Vector<u32>)>,
        values: Vector<T>,
    ) -> Self {
        let pattern = pattern.map(|(offsets, columns)| Arc::new(Pattern { offsets, columns }));
        Self {
            rows,
            cols,
            pattern,
            values,
        }
    }

    pub(super) fn with_values(&self, values: Vector<T>) -> Self {
        let pattern = self.pattern.clone();
        Self {
            pattern,
            values,
            ..*self
        }
    }

    fn expect_dense(&self) -> Result<()> {
        match self.is_dense() {
            true => Ok(()),
            false => Err(invalid(
                "the matrix is sparse: `to_dense` converts it".into(),
            )),
        }
    }
}

impl<T: Pod> Matrix<T> {
    /// A dense matrix of zeros, or an error if it cannot be held.
    pub fn zeros(rows: usize, cols: usize) -> Result<Self> {
        Self::from_dense(rows, cols, try_zeros(area(rows, cols)?)?)
    }

    /// A dense matrix whose element at each `(row, col)` is `element(row, col)`.
    pub fn from_fn(
        rows: usize,
        cols: usize,
        mut element: impl FnMut(usize, usize) -> T,
    ) -> Result<Self> {
        let mut values = try_zeros(area(rows, cols)?)?;
        for (col, column) in values.chunks_mut(rows.max(1)).enumerate() {
            for (row, value) in column.iter_mut().enumerate() {
                *value = element(row, col);
            }
        }
        Self::from_dense(rows, cols, values)
    }

    /// A dense matrix that takes `values`, column after column, without copying them.
    pub fn from_dense(rows: usize, cols: usize, values: Vec<T>) -> Result<Self> {
        Self::from_vector(rows, cols, values.into())
    }

    pub(super) fn from_vector(rows: usize, cols: usize, values: Vector<T>) -> Result<Self> {
        check_area(rows, cols, values.len())?;
        Ok(Self {
            rows,
            cols,
            pattern: None,
            values,
        })
    }

    /// A sparse matrix that takes its parts without copying them. Row `r` holds the `columns` and
    /// `values` in `offsets[r]..offsets[r + 1]`. They are checked against what [`Csr`] promises.
    pub fn from_csr(
        rows: usize,
        cols: usize,
        offsets: Vec<u64>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        let pattern = Pattern::checked(rows, cols, offsets, columns, values.len())?;
        Ok(Self {
            rows,
            cols,
            pattern: Some(Arc::new(pattern)),
            values: values.into(),
        })
    }

    /// Waits, and lends the stored values of either format.
    pub fn read(&self) -> Result<&[T]> {
        self.values.read()
    }

    /// [`read`](Self::read) for async code. After it, the other ways to read do not wait.
    pub async fn read_async(&self) -> Result<&[T]> {
        self.values.read_async().await
    }

    /// Waits, and lends the stored values of either format for writing.
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.values.write()
    }

    /// [`write`](Self::write) without the download: see [`Vector::overwrite`].
    pub fn overwrite(&mut self) -> Result<&mut [T]> {
        self.values.overwrite()
    }

    /// Waits, and lends a dense matrix. A sparse one is an error.
    pub fn read_dense(&self) -> Result<Dense<'_, T>> {
        self.expect_dense()?;
        Ok(views::dense(self.rows, self.cols, self.read()?))
    }

    /// Waits, and lends a dense matrix for writing. A sparse one is an error.
    pub fn write_dense(&mut self) -> Result<DenseMut<'_, T>> {
        self.expect_dense()?;
        Ok(views::dense_mut(self.rows, self.cols, self.write()?))
    }

    /// Waits, and lends a sparse matrix. A dense one is an error.
    pub fn read_csr(&self) -> Result<Csr<'_, T>> {
        let Some(pattern) = &self.pattern else {
            return Err(invalid("the matrix is dense: `to_csr` converts it".into()));
        };
        let (offsets, columns) = (pattern.offsets.read()?, pattern.columns.read()?);
        // SAFETY: the pattern was checked against this shape and length, and is never written.
        Ok(unsafe { views::csr(self.cols, offsets, columns, self.read()?) })
    }

    /// Waits, and gives up the stored values. Only a tile's are copied on the host.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.values.into_vec()
    }

    /// Waits, and makes a dense copy.
    pub fn to_dense(&self) -> Result<Self> {
        let values = match self.is_dense() {
            true => self.read()?.to_vec(),
            false => sparse::expand(self.read_csr()?)?,
        };
        Self::from_dense(self.rows, self.cols, values)
    }

    /// Waits, and makes a sparse copy. It leaves out the values whose bytes are all zero, so `-0.0`
    /// is stored and converting back gives the same bits.
    pub fn to_csr(&self) -> Result<Self> {
        if self.is_csr() {
            return Ok(self.with_values(self.read()?.into()));
        }
        let (offsets, columns, values) = sparse::compress(self.read_dense()?)?;
        Self::from_csr(self.rows, self.cols, offsets, columns, values)
    }
}

pub(super) fn check_area(rows: usize, cols: usize, given: usize) -> Result<()> {
    match area(rows, cols)? {
        wanted if wanted == given => Ok(()),
        wanted => Err(invalid(format!(
            "a dense {rows} x {cols} matrix has {wanted} values, but {given} were given"
        ))),
    }
}

pub(super) fn area(rows: usize, cols: usize) -> Result<usize> {
    let too_large = || {
        invalid(format!(
            "a dense {rows} x {cols} matrix is too large to hold"
        ))
    };
    rows.checked_mul(cols).ok_or_else(too_large)
}

// SAFETY: it shares and visits all of its buffers, and lets no call write the pattern.
unsafe impl<T: Pod> Operand for Matrix<T> {
    type Held = Self;

    #[inline]
    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise.
        self.with_values(unsafe { self.values.share() })
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        if let Some(pattern) = &self.pattern {
            pattern.offsets.buffers(Access::Read, visit);
            pattern.columns.buffers(Access::Read, visit);
        }
        self.values.buffers(access, visit);
    }
}

/// Waits, and copies the values or their error.
impl<T: Pod> Clone for Matrix<T> {
    fn clone(&self) -> Self {
        self.with_values(self.values.clone())
    }
}

/// It never waits.
impl<T: Pod + fmt::Debug> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Matrix");
        fields.field("rows", &self.rows).field("cols", &self.cols);
        if let Some(pattern) = &self.pattern {
            fields.field("offsets", &pattern.offsets);
            fields.field("columns", &pattern.columns);
        }
        fields.field("values", &self.values).finish()
    }
}
