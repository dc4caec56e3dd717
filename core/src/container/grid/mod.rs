//! A grid in tiles, for stencils.
//!
//! A tile keeps a copy of its outer cells in small buffers of their own, one for each side that a
//! neighbour reads. Whoever writes the tile writes those too. A halo is the tile's cells and its
//! neighbours' copies, so only those copies ever go to where a neighbour is.
//!
//! Halos share buffers with other tiles. The grid lends halos under a shared borrow, and tiles to
//! write under an exclusive one. Neither can be moved out of it, so safe code cannot alias them.

mod builder;
mod cells;
mod cut;
mod halo;
mod shape;
mod tile;

use std::fmt;

use bytemuck::Pod;

pub use builder::HaloGridBuilder;
pub use cells::{Cells, CellsMut};
pub use halo::Halo;
pub use tile::Tile;

use super::raw::vector_buffer;
use super::{invalid, try_zeros};
use crate::Result;
use crate::memory::Buffer;
use cut::Cut;
use shape::{Patch, narrow, widen};
use tile::TileHandle;

/// The buffers inside tiles and halos, for the code that lends them to variants.
pub mod raw {
    pub use super::halo::{HaloParts, Source, halo_parts};
    pub use super::shape::{Patch, Shape, Side, narrow};
    pub use super::tile::{TileParts, tile_parts};
}

/// A grid of cells in `D` dimensions, cut into tiles that calls can update at once.
///
/// A call reads a [`Halo`] of one grid, which is a tile with a rim of the cells around it, and
/// writes a [`Tile`] of another. Coordinates are `[x, y, z]`, and cells and tiles are in order with
/// `x` fastest.
pub struct HaloGrid<T, const D: usize> {
    tiles: Vec<TileHandle<T, D>>,
    halos: Vec<Halo<T, D>>,
    /// Dropped after those, so that what pending calls keep alive is counted.
    _originals: Vec<Buffer>,
    cut: Cut,
    builder: HaloGridBuilder<T, D>,
}

impl<T, const D: usize> HaloGrid<T, D> {
    /// The number of cells along each axis.
    pub fn size(&self) -> [usize; D] {
        narrow(self.cut.size)
    }

    /// The number of tiles along each axis.
    pub fn tile_counts(&self) -> [usize; D] {
        narrow(self.cut.counts)
    }

    /// The width of each tile's rim.
    pub fn rim(&self) -> usize {
        self.cut.rim[0]
    }

    /// Each tile with its rim, to read.
    pub fn halos(&self) -> impl ExactSizeIterator<Item = &Halo<T, D>> {
        self.halos.iter()
    }

    /// Each tile alone, to read.
    pub fn tiles(&self) -> impl ExactSizeIterator<Item = &Tile<T, D>> {
        self.tiles.iter().map(TileHandle::tile)
    }

    /// Each tile, to write.
    pub fn tiles_mut(&mut self) -> impl ExactSizeIterator<Item = &mut Tile<T, D>> {
        self.tiles.iter_mut().map(TileHandle::tile_mut)
    }

    /// One of the [`halos`](Self::halos). It panics if `place` is not below the
    /// [`tile_counts`](Self::tile_counts).
    #[track_caller]
    pub fn halo(&self, place: [usize; D]) -> &Halo<T, D> {
        &self.halos[self.index(place)]
    }

    /// One of the [`tiles`](Self::tiles). It panics as [`halo`](Self::halo) does.
    #[track_caller]
    pub fn tile(&self, place: [usize; D]) -> &Tile<T, D> {
        self.tiles[self.index(place)].tile()
    }

    /// One of the tiles, to write. It panics as [`halo`](Self::halo) does.
    #[track_caller]
    pub fn tile_mut(&mut self, place: [usize; D]) -> &mut Tile<T, D> {
        let index = self.index(place);
        self.tiles[index].tile_mut()
    }

    #[track_caller]
    fn index(&self, place: [usize; D]) -> usize {
        let counts = self.tile_counts();
        let exists = (0..D).all(|axis| place[axis] < counts[axis]);
        assert!(
            exists,
            "there is no tile {place:?} in a grid of {counts:?} tiles"
        );
        self.cut.index(widen(place, 0))
    }
}

impl<T: Pod, const D: usize> HaloGrid<T, D> {
    /// Waits for the calls that write one cell's tile, and returns the cell. It downloads no other.
    pub fn get(&self, at: [usize; D]) -> Result<T> {
        let size = self.size();
        if (0..D).any(|axis| at[axis] >= size[axis]) {
            return Err(invalid(format!(
                "there is no cell {at:?} in a grid of {size:?}"
            )));
        }
        let at = widen(at, 0);
        let tile = &self.tiles[self.cut.index(self.cut.place_of(at))].0;
        let within = std::array::from_fn(|axis| (at[axis] - tile.shape.origin[axis]) as isize);
        let index = tile.shape.cells.shifted(within).start;
        Ok(tile.cells.read_range(index..=index)?[0])
    }

    /// Waits, and copies out all the cells.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut all = try_zeros(self.cut.size.iter().product())?;
        for tile in self.tiles() {
            let origin = widen(tile.origin(), 0).map(|at| at as isize);
            let place = Patch::dense(self.cut.size).shifted(origin);
            for (at, row) in tile.read()?.rows() {
                all[place.shifted(widen(at, 0)).start..][..row.len()].copy_from_slice(row);
            }
        }
        Ok(all)
    }
}

/// Waits, and copies each tile or its error. It panics if there is no room.
impl<T: Pod, const D: usize> Clone for HaloGrid<T, D> {
    fn clone(&self) -> Self {
        let mut clone = self
            .builder
            .zeros()
            .unwrap_or_else(|error| panic!("{error}"));
        for (copy, tile) in clone.tiles_mut().zip(self.tiles()) {
            copy.copy_from(tile.read());
        }
        clone
    }
}

impl<T, const D: usize> fmt::Debug for HaloGrid<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HaloGrid")
            .field("size", &self.size())
            .field("tile_counts", &self.tile_counts())
            .field("rim", &self.rim())
            .finish_non_exhaustive()
    }
}

/// What tiles and halos have in common.
macro_rules! described {
    ($($name:ident: |$it:ident| $shape:expr, $cells:expr;)+) => {$(
        #[allow(clippy::len_without_is_empty, reason = "no tile is empty")]
        impl<T, const D: usize> $name<T, D> {
            /// The tile's cells along each axis.
            #[inline]
            pub fn size(&self) -> [usize; D] {
                let $it = self;
                narrow($shape.size)
            }

            /// The number of the tile's cells.
            #[inline]
            pub fn len(&self) -> usize {
                let $it = self;
                $shape.count()
            }

            /// The grid's coordinates of the tile's first cell.
            #[inline]
            pub fn origin(&self) -> [usize; D] {
                let $it = self;
                narrow($shape.origin)
            }

            /// Whether the host's copy of the tile is up to date at this moment.
            pub fn is_on_host(&self) -> bool {
                let $it = self;
                vector_buffer($cells).is_valid_on(None)
            }

            /// Whether GPU number `gpu` has an up-to-date copy of the tile at this moment.
            pub fn is_on_gpu(&self, gpu: usize) -> bool {
                let $it = self;
                vector_buffer($cells).is_valid_on(Some(gpu))
            }
        }

        impl<T, const D: usize> fmt::Debug for $name<T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("origin", &self.origin())
                    .field("size", &self.size())
                    .finish_non_exhaustive()
            }
        }
    )+};
}

described! {
    Tile: |it| raw::tile_parts(it).shape, &raw::tile_parts(it).cells;
    Halo: |it| it.0.shape, &it.0.buffers[0];
}

impl<T, const D: usize> Halo<T, D> {
    /// The width of the rim.
    #[inline]
    pub fn rim(&self) -> usize {
        self.0.shape.rim[0]
    }
}
