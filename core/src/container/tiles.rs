//! A dense matrix cut into a grid of independent ones.

use std::fmt;
use std::ops::{Index, IndexMut};

use bytemuck::Pod;

use super::{Matrix, Operand, Vector, invalid};
use crate::memory::{Buffer, Slab};
use crate::variant::Access;
use crate::{Error, ErrorKind, Result};

/// A grid of contiguous tiles, each a [`Matrix`] that calls can use independently of the others.
///
/// Tiles are indexed by `(tile row, tile column)`. They are square, except in the last row and
/// column when the matrix's size does not divide by the tile's.
///
/// A call can take one tile, [any sets of them](Self::lender), or the whole, which a variant receives
/// as a `Vec` of views, column after column.
pub struct Tiles<T> {
    rows: usize,
    cols: usize,
    size: usize,
    /// Of tiles, down and across. Every index is checked against these.
    counts: (usize, usize),
    /// Column after column.
    tiles: Vec<Matrix<T>>,
}

impl<T: Pod> Matrix<T> {
    /// Waits, and copies a dense matrix into tiles of `size` by `size`. A sparse matrix, or a size
    /// of zero, is an error. The tiles share one allocation, which lasts until all have been dropped.
    pub fn into_tiles(self, size: usize) -> Result<Tiles<T>> {
        if size == 0 {
            return Err(invalid("the size of a tile must be at least 1".into()));
        }
        let whole = self.read_dense()?;
        let (rows, cols) = (self.rows(), self.cols());
        let count = rows.div_ceil(size) * cols.div_ceil(size);
        let mut slab = Slab::new::<T>(count, rows * cols).ok_or_else(|| {
            let message = format!("cannot allocate the tiles of a {rows} x {cols} matrix");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        let mut tiles = Vec::new();
        for left in (0..if rows == 0 { 0 } else { cols }).step_by(size) {
            for top in (0..rows).step_by(size) {
                let (height, width) = (size.min(rows - top), size.min(cols - left));
                let columns = (left..left + width).map(|col| &whole.column(col)[top..top + height]);
                let values = Vector::within(&mut slab, columns);
                tiles.push(Self::from_vector(height, width, values)?);
            }
        }
        Ok(Tiles::around(rows, cols, size, tiles))
    }
}

impl<T> Tiles<T> {
    /// `tiles` are column after column.
    pub(super) fn around(rows: usize, cols: usize, size: usize, tiles: Vec<Matrix<T>>) -> Self {
        Self {
            rows,
            cols,
            size,
            counts: (rows.div_ceil(size), cols.div_ceil(size)),
            tiles,
        }
    }

    /// The number of rows of the whole matrix.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns of the whole matrix.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The side of a full tile.
    pub fn tile_size(&self) -> usize {
        self.size
    }

    /// The number of rows of tiles.
    pub fn tile_rows(&self) -> usize {
        self.counts.0
    }

    /// The number of columns of tiles.
    pub fn tile_cols(&self) -> usize {
        self.counts.1
    }

    /// Lends some tiles to read and another to write, as one call needs them.
    ///
    /// # Panics
    /// If a tile is outside the grid, or the one to write is among those to read.
    #[track_caller]
    pub fn lend<const N: usize>(
        &mut self,
        read: [(usize, usize); N],
        write: (usize, usize),
    ) -> ([&Matrix<T>; N], &mut Matrix<T>) {
        assert!(
            !read.contains(&write),
            "tile {write:?} cannot be lent both to read and to write"
        );
        let (read, write) = (read.map(|at| self.position(at)), self.position(write));
        let (before, rest) = self.tiles.split_at_mut(write);
        let (written, after) = rest.split_at_mut(1);
        let (before, after) = (&*before, &*after);
        let read = read.map(|at| before.get(at).unwrap_or_else(|| &after[at - write - 1]));
        (read, &mut written[0])
    }

    /// Column after column.
    pub(crate) fn all(&self) -> &[Matrix<T>] {
        &self.tiles
    }

    pub(super) fn all_mut(&mut self) -> &mut [Matrix<T>] {
        &mut self.tiles
    }

    #[inline]
    #[track_caller]
    fn position(&self, (row, col): (usize, usize)) -> usize {
        let (rows, cols) = (self.tile_rows(), self.tile_cols());
        if row >= rows || col >= cols {
            no_such_tile(row, col, rows, cols);
        }
        col * rows + row
    }
}

#[cold]
#[track_caller]
fn no_such_tile(row: usize, col: usize, rows: usize, cols: usize) -> ! {
    panic!("there is no tile ({row}, {col}) in a grid of {rows} x {cols}")
}

impl<T: Pod> Tiles<T> {
    /// Waits, and joins the tiles into one dense matrix.
    pub fn into_matrix(self) -> Result<Matrix<T>> {
        let mut matrix = Matrix::zeros(self.rows, self.cols)?;
        let mut whole = matrix.write_dense()?;
        for (position, tile) in self.tiles.iter().enumerate() {
            let at = (position % self.tile_rows(), position / self.tile_rows());
            let (top, left) = (at.0 * self.size, at.1 * self.size);
            let height = self.size.min(self.rows - top);
            let width = self.size.min(self.cols - left);
            let tile = tile.read_dense()?;
            if (tile.rows(), tile.cols()) != (height, width) {
                let (rows, cols) = (tile.rows(), tile.cols());
                return Err(invalid(format!(
                    "tile {at:?} is {rows} x {cols}, but its place is {height} x {width}"
                )));
            }
            for col in 0..width {
                whole.column_mut(left + col)[top..top + height].copy_from_slice(tile.column(col));
            }
        }
        Ok(matrix)
    }
}

// SAFETY: it is the list of its tiles.
unsafe impl<T: Pod> Operand for Tiles<T> {
    type Held = Self;

    unsafe fn share(&self) -> Self {
        // SAFETY: the caller's promise.
        let tiles = unsafe { self.tiles.share() };
        Self { tiles, ..*self }
    }

    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.tiles.buffers(access, visit);
    }
}

/// By row and column of the grid. It panics outside the grid.
impl<T> Index<(usize, usize)> for Tiles<T> {
    type Output = Matrix<T>;

    #[track_caller]
    fn index(&self, at: (usize, usize)) -> &Matrix<T> {
        &self.tiles[self.position(at)]
    }
}

impl<T> IndexMut<(usize, usize)> for Tiles<T> {
    #[track_caller]
    fn index_mut(&mut self, at: (usize, usize)) -> &mut Matrix<T> {
        let position = self.position(at);
        &mut self.tiles[position]
    }
}

/// Waits, and copies every tile.
impl<T: Pod> Clone for Tiles<T> {
    fn clone(&self) -> Self {
        let tiles = self.tiles.clone();
        Self { tiles, ..*self }
    }
}

impl<T> fmt::Debug for Tiles<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tiles")
            .field("rows", &self.rows)
            .field("cols", &self.cols)
            .field("tile_size", &self.size)
            .finish_non_exhaustive()
    }
}
