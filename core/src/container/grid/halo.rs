//! A grid's tile with its rim, as a call reads it.

use std::sync::Arc;

use bytemuck::Pod;

use super::Cells;
use super::shape::{Patch, Shape, Side, Transfer};
use super::tile::{self, TileHandle};
use crate::container::raw::vector_buffer;
use crate::container::{Operand, Vector};
use crate::memory::Buffer;
use crate::variant::Access;

/// One tile of a [`HaloGrid`](super::HaloGrid) with the rim of cells around it, which come from its
/// neighbours or from the edge rule. It can only be read, and a variant receives it as [`Cells`].
pub struct Halo<T, const D: usize>(pub(super) Arc<HaloParts<T>>);

/// The buffers that make up a tile and its rim.
pub struct HaloParts<T> {
    /// Where the tile's cells are.
    pub shape: Shape,
    /// The tile's cells, and then each neighbour's rim that it reads.
    pub(super) buffers: Vec<Vector<T>>,
    /// Where the rim comes from, on every side.
    pub sources: Vec<(Side, Source<T>)>,
}

/// Where the rim on one side comes from.
#[derive(Clone, Copy)]
pub enum Source<T> {
    /// It is this throughout.
    Constant(T),
    /// It is in this one of the halo's buffers.
    Buffer(usize, Patch),
}

// SAFETY: a constant is plain bytes, as a container's elements are.
unsafe impl<T: Pod> Send for Source<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Source<T> {}

/// The buffers inside `halo`.
#[inline]
pub fn halo_parts<T, const D: usize>(halo: &Halo<T, D>) -> &HaloParts<T> {
    &halo.0
}

impl<T> HaloParts<T> {
    /// The buffer of the tile's cells, which is the first, or of a neighbour's rim.
    #[inline]
    pub fn buffer(&self, index: usize) -> &Buffer {
        vector_buffer(&self.buffers[index])
    }
}

impl<T: Pod, const D: usize> Halo<T, D> {
    /// Waits, and copies it. The copy is in no grid.
    pub(crate) fn duplicate(&self) -> Self {
        let HaloParts {
            shape,
            buffers,
            sources,
        } = &*self.0;
        let mut own = TileHandle::<T, D>::apart(*shape, Vec::new());
        // SAFETY: the shared borrow keeps out writers.
        own.tile_mut()
            .copy_from(unsafe { tile::read(&buffers[0], *shape) });
        // SAFETY: the tile is dropped, so only the halo has these cells.
        let cells = unsafe { own.0.cells.share() };
        let buffers = [cells].into_iter().chain(buffers[1..].iter().cloned());
        Self(Arc::new(HaloParts {
            shape: *shape,
            buffers: buffers.collect(),
            sources: sources.clone(),
        }))
    }
}

impl<T: Pod> HaloParts<T> {
    /// Copies the rim into the room around the tile's cells, and lends both.
    ///
    /// So a reader writes. It is sound because that room is no part of the buffer's contents, and
    /// is written only where it differs from its source. While any reader has the cells, the sources
    /// cannot change, so no other reader finds a difference. The lock orders readers that begin
    /// together, and keeps out a copy to a GPU.
    ///
    /// # Safety
    /// All the buffers may be read on the host for as long as this is borrowed. The tile has `D` axes.
    pub(crate) unsafe fn cells<const D: usize>(&self) -> Cells<'_, T, D> {
        let start = |index: usize| self.buffer(index).host::<T>().cast::<T>();
        self.buffer(0).storage().undisturbed(|| {
            for (side, source) in &self.sources {
                let from = match source {
                    Source::Constant(value) => (
                        &raw const *value,
                        Patch {
                            start: 0,
                            strides: [0; 3],
                        },
                    ),
                    Source::Buffer(index, patch) => (start(*index).cast_const(), *patch),
                };
                let (extent, to) = (
                    self.shape.extent(*side),
                    (start(0), self.shape.outside(*side)),
                );
                let transfer = Transfer { extent, from, to };
                // SAFETY: the grid was laid out so that both boxes fit. For the rest, see above.
                unsafe {
                    if !transfer.is_done() {
                        transfer.copy();
                    }
                }
            }
        });
        // SAFETY: as above.
        unsafe { Cells::new(start(0), self.shape) }
    }
}

// SAFETY: it shares and visits all its buffers. The program never has one to lend exclusively.
unsafe impl<T: Pod, const D: usize> Operand for Halo<T, D> {
    type Held = Self;

    #[inline]
    unsafe fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    #[inline]
    fn buffers(&self, access: Access, visit: &mut impl FnMut(&Buffer, Access)) {
        self.0.buffers.buffers(access, visit);
    }
}
