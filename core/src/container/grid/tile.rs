//! A grid's tile, as a call writes it.

use std::borrow::Borrow;
use std::sync::Arc;
use std::{ptr, slice};

use bytemuck::Pod;

use super::shape::{Patch, Shape, Side, Transfer};
use super::{Cells, CellsMut};
use crate::Result;
use crate::container::raw::vector_buffer;
use crate::container::{Operand, Vector};
use crate::memory::Buffer;
use crate::variant::Access;

/// The cells of one tile of a [`HaloGrid`](super::HaloGrid), without a rim.
///
/// A variant receives it as [`CellsMut`] or, if it only reads, as [`Cells`]. Like a slice it is
/// always behind a reference, so it cannot be taken out of its grid.
#[repr(transparent)]
pub struct Tile<T, const D: usize>([TileHandle<T, D>]);

/// What the grid and pending calls keep of a tile.
pub struct TileHandle<T, const D: usize>(pub(super) Arc<TileParts<T>>);

/// A tile's buffers.
pub struct TileParts<T> {
    /// Where its cells are.
    pub shape: Shape,
    /// Its cells, with room for the rim. No reference may cover that: see `HaloParts::cells`.
    pub(super) cells: Vector<T>,
    /// Dense copies of its outer cells, on each side that another tile reads.
    pub(super) rims: Vec<(Side, Vector<T>)>,
}

/// The buffers inside `tile`.
#[inline]
pub fn tile_parts<T, const D: usize>(tile: &Tile<T, D>) -> &TileParts<T> {
    &tile.0[0].0
}

impl<T> TileParts<T> {
    /// The buffer of its cells.
    #[inline]
    pub fn buffer(&self) -> &Buffer {
        vector_buffer(&self.cells)
    }

    /// The buffer on each side that another tile reads.
    pub fn rims(&self) -> impl Iterator<Item = (Side, &Buffer)> {
        self.rims
            .iter()
            .map(|(side, rim)| (*side, vector_buffer(rim)))
    }
}

impl<T, const D: usize> TileHandle<T, D> {
    #[inline]
    pub(crate) fn tile(&self) -> &Tile<T, D> {
        // SAFETY: a tile is a transparent slice.
        unsafe { &*(ptr::from_ref(slice::from_ref(self)) as *const Tile<T, D>) }
    }

    #[inline]
    pub(super) fn tile_mut(&mut self) -> &mut Tile<T, D> {
        // SAFETY: as above.
        unsafe { &mut *(ptr::from_mut(slice::from_mut(self)) as *mut Tile<T, D>) }
    }
}

impl<T, const D: usize> Borrow<Tile<T, D>> for TileHandle<T, D> {
    #[inline]
    fn borrow(&self) -> &Tile<T, D> {
        self.tile()
    }
}

impl<T: Pod, const D: usize> Tile<T, D> {
    /// Waits for the calls that write it, downloads it if it must, and lends the cells.
    pub fn read(&self) -> Result<Cells<'_, T, D>> {
        // SAFETY: the shared borrow keeps out writers for as long as the view lives.
        unsafe { read(&tile_parts(self).cells, tile_parts(self).shape) }
    }

    /// Waits for all calls that use it, downloads it if it must, and lends the cells.
    pub fn write(&mut self) -> Result<CellsMut<'_, T, D>> {
        self.lend_mut(Access::ReadWrite)
    }

    /// [`write`](Self::write) without the download: the values of the cells are unspecified. It
    /// clears an earlier failure.
    pub fn overwrite(&mut self) -> Result<CellsMut<'_, T, D>> {
        self.lend_mut(Access::Write)
    }

    fn lend_mut(&mut self, access: Access) -> Result<CellsMut<'_, T, D>> {
        let parts = tile_parts(self);
        // SAFETY: the exclusive borrow keeps out every call for as long as the view lives.
        unsafe {
            // All the waits come first, so that an error leaves everything as it was.
            for (_, rim) in &parts.rims {
                vector_buffer(rim).check_host(Access::Write)?;
                vector_buffer(rim).wait_for_turn(Access::Write)?;
            }
            vector_buffer(&parts.cells).bring_to_host(access)?;
            for (_, rim) in &parts.rims {
                vector_buffer(rim).bring_to_host(Access::Write)?;
            }
            Ok(CellsMut::new(parts))
        }
    }

    /// Takes the cells of a tile of the same size, or its error. No call has been made on this one.
    pub(super) fn copy_from(&mut self, other: Result<Cells<'_, T, D>>) {
        let copied = other.and_then(|other| {
            let mut cells = self.overwrite()?;
            cells
                .rows_mut()
                .for_each(|(at, row)| row.copy_from_slice(other.row(at)));
            Ok(())
        });
        if let Err(cause) = copied {
            self.buffers(Access::Write, &mut |buffer, _| {
                buffer.storage().set_poison(&cause)
            });
        }
    }

    /// Waits, and copies it. The copy is in no grid.
    pub(crate) fn duplicate(&self) -> TileHandle<T, D> {
        let rims = tile_parts(self).rims.iter();
        let rims = rims.map(|(side, rim)| (*side, Vector::zeros(rim.len())));
        let mut copy = TileHandle::apart(tile_parts(self).shape, rims.collect());
        copy.tile_mut().copy_from(self.read());
        copy
    }
}

impl<T: Pod, const D: usize> TileHandle<T, D> {
    /// A tile of zeros that is in no grid.
    pub(super) fn apart(shape: Shape, rims: Vec<(Side, Vector<T>)>) -> Self {
        let cells = Vector::zeros(shape.len);
        Self(Arc::new(TileParts { shape, cells, rims }))
    }
}

/// Waits, and lends a tile's own cells.
///
/// # Safety
/// `cells` has this shape, and nothing starts to write it while it is borrowed.
pub(super) unsafe fn read<T, const D: usize>(
    cells: &Vector<T>,
    shape: Shape,
) -> Result<Cells<'_, T, D>> {
    let (buffer, rim) = (vector_buffer(cells), [0; 3]);
    // SAFETY: the caller's promise.
    unsafe {
        buffer.bring_to_host(Access::Read)?;
        Ok(Cells::new(
            buffer.host::<T>().cast(),
            Shape { rim, ..shape },
        ))
    }
}

impl<T: Pod> TileParts<T> {
    /// # Safety
    /// The cells may be read on the host for as long as this is borrowed. The tile has `D` axes.
    #[inline]
    pub(crate) unsafe fn cells<const D: usize>(&self) -> Cells<'_, T, D> {
        let (buffer, rim) = (vector_buffer(&self.cells), [0; 3]);
        // SAFETY: the caller's promise.
        unsafe { Cells::new(buffer.host::<T>().cast(), Shape { rim, ..self.shape }) }
    }

    /// # Safety
    /// The cells may be read on the host, and the rims written.
    pub(super) unsafe fn fill_rims(&self) {
        let cells = vector_buffer(&self.cells)
            .host::<T>()
            .cast_const()
            .cast::<T>();
        for (side, rim) in &self.rims {
            let extent = self.shape.extent(*side);
            let from = (cells, self.shape.inside(*side));
            let to = (vector_buffer(rim).host::<T>().cast(), Patch::dense(extent));
            // SAFETY: the caller's promise, and the rim was made for this extent.
            unsafe { Transfer { extent, from, to }.copy() }
        }
    }
}

// SAFETY: it shares all its buffers, and visits each that its views touch under that access.
unsafe impl<T: Pod, const D: usize> Operand for Tile<T, D> {
    type Held = TileHandle<T, D>;

    #[inline]
    unsafe fn share(&self) -> TileHandle<T, D> {
        TileHandle(Arc::clone(&self.0[0].0))
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        let TileParts { cells, rims, .. } = tile_parts(self);
        cells.buffers(access, visit);
        if access.writes() {
            rims.iter().for_each(|(_, rim)| rim.buffers(access, visit));
        }
    }
}
