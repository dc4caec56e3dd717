//! A grid's tiles and halos as operands: their views on the host, and what conditions see of them.

use std::fmt;

use bytemuck::Pod;

use super::inspect::{Inspect, Reader};
use super::replicate::{Objects, Replicate};
use super::view::View;
use super::view::mode::{R, RW, W};
use crate::container::grid::raw::{Shape, halo_parts, narrow, tile_parts};
use crate::container::grid::{Cells, CellsMut, Halo, Tile};
use crate::memory::{Buffer, Environment};

macro_rules! views {
    ($($operand:ident in $mode:ident as $view:ident: |$it:ident| $make:expr;)+) => {$(
        // SAFETY: only the modes that write get an exclusive view.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, T: Pod, const D: usize> View<'a, $operand<T, D>, $mode> for $view<'a, T, D> {
            #[inline]
            unsafe fn lend($it: &'a $operand<T, D>, _: &'a Environment<'_>) -> Self {
                // SAFETY: the host copies are ready for this access, and nothing conflicts with it.
                unsafe { $make }
            }
        }
    )+};
}

views! {
    Halo in R as Cells: |halo| halo_parts(halo).cells();
    Tile in R as Cells: |tile| tile_parts(tile).cells();
    Tile in W as CellsMut: |tile| CellsMut::new(tile_parts(tile));
    Tile in RW as CellsMut: |tile| CellsMut::new(tile_parts(tile));
}

/// A [`Tile`] or a [`Halo`], as a condition sees it.
#[derive(Clone, Copy)]
pub struct TileFacts<'a, const D: usize>(&'a Shape, &'a Buffer);

#[allow(clippy::len_without_is_empty, reason = "no tile is empty")]
impl<const D: usize> TileFacts<'_, D> {
    /// The tile's cells along each axis.
    pub fn size(&self) -> [usize; D] {
        narrow(self.0.size)
    }

    /// The number of the tile's cells.
    pub fn len(&self) -> usize {
        self.0.count()
    }

    /// The grid's coordinates of the tile's first cell.
    pub fn origin(&self) -> [usize; D] {
        narrow(self.0.origin)
    }

    /// The width of its grid's rims.
    pub fn rim(&self) -> usize {
        self.0.rim[0]
    }

    /// Whether the host's copy of the tile is up to date.
    pub fn is_on_host(&self) -> bool {
        self.1.is_valid_on(None)
    }

    /// Whether GPU number `gpu` has an up-to-date copy of the tile.
    pub fn is_on_gpu(&self, gpu: usize) -> bool {
        self.1.is_valid_on(Some(gpu))
    }
}

impl<const D: usize> fmt::Debug for TileFacts<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TileFacts").finish_non_exhaustive()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod, const D: usize> Inspect for Tile<T, D> {
    type Facts<'a> = TileFacts<'a, D>;

    fn facts(&self, _: Reader) -> TileFacts<'_, D> {
        let parts = tile_parts(self);
        TileFacts(&parts.shape, parts.buffer())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Pod, const D: usize> Inspect for Halo<T, D> {
    type Facts<'a> = TileFacts<'a, D>;

    fn facts(&self, _: Reader) -> TileFacts<'_, D> {
        let parts = halo_parts(self);
        TileFacts(&parts.shape, parts.buffer(0))
    }
}

impl<T: Pod, const D: usize> Replicate for Tile<T, D> {
    fn replicate(&self, objects: &mut Objects) -> Self::Held {
        let copy = self.duplicate();
        let parts = tile_parts(copy.tile());
        objects.note_padding(parts.buffer(), parts.shape);
        copy
    }
}

impl<T: Pod, const D: usize> Replicate for Halo<T, D> {
    fn replicate(&self, _: &mut Objects) -> Self {
        self.duplicate()
    }
}
