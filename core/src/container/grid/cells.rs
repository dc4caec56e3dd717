//! A tile's cells on the host.
//!
//! A view makes references only to what it may see, since another call may be filling the rest.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::slice;

use bytemuck::Pod;

use super::shape::{Shape, narrow, widen};
use super::tile::TileParts;

/// Cells to read: a [`Halo`](super::Halo) annotated `R`, with its rim, or a [`Tile`](super::Tile),
/// without.
///
/// `cells[[x, y]]` counts from the tile's first cell, so the rim before it is at -1.
#[derive(Clone, Copy)]
pub struct Cells<'a, T, const D: usize> {
    buffer: *const T,
    /// Its `rim` is what may be seen.
    shape: Shape,
    borrow: PhantomData<&'a [T]>,
}

/// Cells to write: a [`Tile`](super::Tile) annotated `W` or `RW`. Dropping it passes the outer
/// cells on to the tile's neighbours.
pub struct CellsMut<'a, T: Pod, const D: usize> {
    cells: Cells<'a, T, D>,
    tile: &'a TileParts<T>,
}

// SAFETY: it stands for a `&[T]`, or within a `CellsMut` for a `&mut [T]`.
unsafe impl<T: Send + Sync, const D: usize> Send for Cells<'_, T, D> {}
// SAFETY: as above.
unsafe impl<T: Sync, const D: usize> Sync for Cells<'_, T, D> {}

impl<'a, T, const D: usize> Cells<'a, T, D> {
    /// # Safety
    /// For `'a` the shape's cells and rim may be read in `buffer`.
    #[inline]
    pub(super) unsafe fn new(buffer: *const T, shape: Shape) -> Self {
        let borrow = PhantomData;
        Self {
            buffer,
            shape,
            borrow,
        }
    }

    /// The tile's cells along each axis, without the rim.
    #[inline]
    pub fn size(&self) -> [usize; D] {
        narrow(self.shape.size)
    }

    /// The grid's coordinates of the tile's first cell.
    #[inline]
    pub fn origin(&self) -> [usize; D] {
        narrow(self.shape.origin)
    }

    /// How far it reaches beyond the tile.
    #[inline]
    pub fn rim(&self) -> usize {
        self.shape.rim[0]
    }

    /// As many cells as the tile is wide, from `at` along the first axis. So `row([-1, y])` has
    /// the left neighbour of each cell in `row([0, y])`.
    ///
    /// # Panics
    /// If any is beyond the rim.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, at: [isize; D]) -> &'a [T] {
        let width = self.shape.size[0];
        // SAFETY: `find` has checked that they may be read.
        unsafe { slice::from_raw_parts(self.find(at, width), width) }
    }

    /// [`row`](Self::row) from each of `starts`, which is faster than mapping it over them.
    #[inline(always)]
    #[track_caller]
    pub fn rows_at<const N: usize>(&self, starts: [[isize; D]; N]) -> [&'a [T]; N] {
        let mut rows = [&[][..]; N];
        for (row, at) in rows.iter_mut().zip(starts) {
            *row = self.row(at);
        }
        rows
    }

    /// Each of the tile's rows, with the coordinates of its first cell.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = ([isize; D], &'a [T])> + use<'a, T, D> {
        let cells = Self { ..*self };
        self.shape
            .rows()
            .map(narrow)
            .map(move |at| (at, cells.row(at)))
    }

    /// The first of `len` cells, which is at most the tile's width, along the first axis.
    #[inline(always)]
    #[track_caller]
    fn find(&self, at: [isize; D], len: usize) -> *mut T {
        let Shape { size, rim, .. } = self.shape;
        let fits = |axis: usize| {
            let last = size[axis] + 2 * rim[axis] - if axis == 0 { len } else { 1 };
            (at[axis] as usize).wrapping_add(rim[axis]) <= last
        };
        if !(0..D).all(fits) {
            out_of_reach(at, len, self.size(), self.rim());
        }
        self.place(widen(at, 0))
    }

    #[inline(always)]
    fn place(&self, [x, y, z]: [isize; 3]) -> *mut T {
        // Along the first axis the stride is one, which the compiler must know to vectorise.
        let row = self.shape.cells.shifted([0, y, z]).start;
        self.buffer.wrapping_add(row).wrapping_offset(x).cast_mut()
    }
}

#[cold]
#[track_caller]
fn out_of_reach<const D: usize>(at: [isize; D], len: usize, size: [usize; D], rim: usize) -> ! {
    let what = if len == 1 { "cell" } else { "row from" };
    panic!("the {what} {at:?} is not within a tile of {size:?} with a rim of {rim}")
}

impl<'a, T: Pod, const D: usize> CellsMut<'a, T, D> {
    /// # Safety
    /// For `'a` all the tile's buffers are ready to be written on the host, by this alone.
    #[inline]
    pub(crate) unsafe fn new(tile: &'a TileParts<T>) -> Self {
        // SAFETY: the caller's promise. These cells are lent only under a borrow of `self`.
        let cells = unsafe { tile.cells() };
        Self { cells, tile }
    }

    /// Borrows it for reading.
    #[inline]
    pub fn as_cells(&self) -> Cells<'_, T, D> {
        self.cells
    }

    /// The tile's cells along each axis.
    #[inline]
    pub fn size(&self) -> [usize; D] {
        self.cells.size()
    }

    /// The grid's coordinates of the tile's first cell.
    #[inline]
    pub fn origin(&self) -> [usize; D] {
        self.cells.origin()
    }

    /// The row that begins at `at`, whose first coordinate is zero.
    ///
    /// # Panics
    /// If the tile has no such row.
    #[inline]
    #[track_caller]
    pub fn row_mut(&mut self, at: [isize; D]) -> &mut [T] {
        let width = self.cells.shape.size[0];
        // SAFETY: `find` has checked that they are the tile's, which is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.cells.find(at, width), width) }
    }

    /// Each row, with the coordinates of its first cell.
    #[inline]
    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = ([isize; D], &mut [T])> {
        let cells = self.as_cells();
        cells.shape.rows().map(move |at| {
            let first = cells.place(at);
            // SAFETY: they are the tile's, which is borrowed exclusively, and each is lent once.
            let row = unsafe { slice::from_raw_parts_mut(first, cells.shape.size[0]) };
            (narrow(at), row)
        })
    }

    /// Sets each cell to `value` of its coordinates in the tile.
    #[inline]
    pub fn fill_with(&mut self, mut value: impl FnMut([isize; D]) -> T) {
        for (mut at, row) in self.rows_mut() {
            for (x, cell) in row.iter_mut().enumerate() {
                at[0] = x as isize;
                *cell = value(at);
            }
        }
    }
}

impl<T: Pod, const D: usize> Drop for CellsMut<'_, T, D> {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { self.tile.fill_rims() }
    }
}

/// It panics beyond the rim.
impl<T, const D: usize> Index<[isize; D]> for Cells<'_, T, D> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, at: [isize; D]) -> &T {
        // SAFETY: `find` has checked that it may be read.
        unsafe { &*self.find(at, 1) }
    }
}

/// It panics beyond the tile.
impl<T: Pod, const D: usize> Index<[isize; D]> for CellsMut<'_, T, D> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, at: [isize; D]) -> &T {
        &self.cells[at]
    }
}

impl<T: Pod, const D: usize> IndexMut<[isize; D]> for CellsMut<'_, T, D> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, at: [isize; D]) -> &mut T {
        // SAFETY: `find` has checked that it is the tile's, which is borrowed exclusively.
        unsafe { &mut *self.cells.find(at, 1) }
    }
}

/// The tile's rows.
impl<T: fmt::Debug, const D: usize> fmt::Debug for Cells<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.rows().map(|(_, row)| row))
            .finish()
    }
}

impl<T: Pod + fmt::Debug, const D: usize> fmt::Debug for CellsMut<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cells.fmt(f)
    }
}
