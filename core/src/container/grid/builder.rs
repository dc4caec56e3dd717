//! Cuts a grid into tiles, and works out where each one's rim comes from.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytemuck::Pod;

use super::cut::Cut;
use super::halo::{HaloParts, Source};
use super::shape::{Patch, Shape, Side, narrow, sides, widen};
use super::tile::{TileHandle, TileParts, tile_parts};
use super::{Halo, HaloGrid};
use crate::container::raw::vector_buffer;
use crate::container::{Edge, Operand, Vector, invalid};
use crate::memory::{Buffer, Home, Slab};
use crate::platform::usable_cores;
use crate::{Error, ErrorKind, Result};

/// A tile of numbers then fits in a core's own cache. These count cells and not bytes, so that
/// grids of different types are cut alike.
const MOST_TILE_CELLS: usize = 1 << 16;

/// A smaller tile is not worth cutting up to keep more cores busy.
const LEAST_TILE_CELLS: usize = 1 << 13;

/// With only one each, a step would wait for the slowest core.
const TILES_PER_CORE: usize = 2;

/// So many cores is a rank taken to have.
const CORES_OF_A_RANK: usize = 16;

/// A thinner tile, in rims, would spend too much of its time on them.
const LEAST_THICKNESS: usize = 16;

/// Describes a [`HaloGrid`]. A mistake is reported when it is built.
#[derive(Clone, Debug)]
#[must_use = "a grid is made by `build`"]
pub struct HaloGridBuilder<T, const D: usize> {
    size: [usize; D],
    tile: Option<[usize; D]>,
    rim: usize,
    has_corners: bool,
    /// Before and after the grid, along each axis.
    edges: [[Edge<T>; 2]; D],
    unknown_axis: Option<usize>,
}

impl<T: Pod, const D: usize> HaloGrid<T, D> {
    /// Describes a grid with so many cells along each of its one, two or three axes. Unless told
    /// otherwise, it has a rim of one cell, and zeros beyond its edges.
    ///
    /// ```compile_fail,E0080
    /// variflow_core::container::grid::HaloGrid::<f32, 4>::builder([8; 4]);
    /// ```
    pub fn builder(size: [usize; D]) -> HaloGridBuilder<T, D> {
        const { assert!(D >= 1 && D <= 3, "a grid has one, two or three dimensions") };
        HaloGridBuilder {
            size,
            tile: None,
            rim: 1,
            has_corners: true,
            edges: [[Edge::Constant(T::zeroed()); 2]; D],
            unknown_axis: None,
        }
    }
}

impl<T: Pod, const D: usize> HaloGridBuilder<T, D> {
    /// The most cells that a tile has along each axis. Each axis is cut evenly into as few tiles as
    /// that allows. By default tiles keep whole rows if they can, and suit the CPU's cores and caches.
    pub fn tile(mut self, size: [usize; D]) -> Self {
        self.tile = Some(size);
        self
    }

    /// How many cells a stencil reaches beyond its tile. No tile may be thinner than that.
    pub fn rim(mut self, width: usize) -> Self {
        self.rim = width;
        self
    }

    /// Whether a stencil reads cells that are beyond its tile along two or three axes at once, as it
    /// may by default. If not, those read as zeros, and a call depends on fewer neighbours.
    pub fn corners(mut self, are_read: bool) -> Self {
        self.has_corners = are_read;
        self
    }

    /// What lies beyond the grid on every side.
    pub fn edge(mut self, edge: Edge<T>) -> Self {
        self.edges = [[edge; 2]; D];
        self
    }

    /// What lies before the grid along one axis, and after it. Where constants meet at a corner,
    /// the first axis's is taken.
    pub fn edges(mut self, axis: usize, before: Edge<T>, after: Edge<T>) -> Self {
        match self.edges.get_mut(axis) {
            Some(edges) => *edges = [before, after],
            None => self.unknown_axis = Some(axis),
        }
        self
    }

    /// Makes the grid, with `value` of its coordinates in each cell.
    pub fn build(&self, mut value: impl FnMut([usize; D]) -> T) -> Result<HaloGrid<T, D>> {
        self.zeros()?.filled(&mut value)
    }

    /// [`build`](Self::build) on one of so many ranks. `homes` is given the number of tiles along each
    /// axis, and the tile and the length of each buffer.
    pub(in crate::container) fn build_on(
        &self,
        ranks: usize,
        homes: impl FnOnce([usize; D], &[(usize, usize)]) -> Result<Vec<Home>>,
        mut value: impl FnMut([usize; D]) -> T,
    ) -> Result<HaloGrid<T, D>> {
        // Ranks may differ in their cores, and must cut it alike.
        let cut = self.cut(ranks * CORES_OF_A_RANK)?;
        let plans = self.plans(&cut, ranks).ok_or_else(|| self.no_room(&cut))?;
        let buffers = Vec::from_iter(buffers(&plans));
        let homes = homes(narrow(cut.counts), &buffers)?;
        if homes.len() != buffers.len() {
            return Err(invalid("each buffer needs one home".into()));
        }
        self.allocate(&cut, plans, homes)?.filled(&mut value)
    }

    /// Makes the grid from a copy of all its cells, with the first axis fastest.
    pub fn build_from(&self, cells: &[T]) -> Result<HaloGrid<T, D>> {
        let (size, len) = (self.size, cells.len());
        if size.into_iter().try_fold(1, usize::checked_mul) != Some(len) {
            return Err(invalid(format!(
                "a grid of {size:?} cannot be made from {len} cells"
            )));
        }
        self.build(|at| cells[(0..D).rev().fold(0, |index, k| index * size[k] + at[k])])
    }

    /// Makes the grid, with cells whose bytes are all zero.
    pub fn zeros(&self) -> Result<HaloGrid<T, D>> {
        let cut = self.cut(usable_cores())?;
        let plans = self.plans(&cut, 1).ok_or_else(|| self.no_room(&cut))?;
        self.allocate(&cut, plans, Vec::new())
    }

    fn no_room(&self, cut: &Cut) -> Error {
        let (size, counts) = (self.size, narrow::<_, D>(cut.counts));
        let message = format!("cannot allocate a grid of {size:?} in {counts:?} tiles");
        Error::new(ErrorKind::OutOfMemory, message)
    }

    fn cut(&self, cores: usize) -> Result<Cut> {
        let (size, rim) = (self.size, self.rim);
        let tile = self.tile.unwrap_or_else(|| self.default_tile(cores));
        if let Some(axis) = self.unknown_axis {
            return Err(invalid(format!(
                "a grid in {D} dimensions has no axis {axis}"
            )));
        } else if size.contains(&0) || tile.contains(&0) {
            return Err(invalid(format!(
                "a grid of {size:?} in tiles of {tile:?} has an empty side"
            )));
        }
        let counts: [usize; D] = std::array::from_fn(|k| size[k].div_ceil(tile[k]));
        if let Some(axis) = (0..D).find(|&k| size[k] / counts[k] < rim) {
            let thinnest = size[axis] / counts[axis];
            return Err(invalid(format!(
                "a rim of {rim} is wider than a tile, which has {thinnest} cells along axis {axis}"
            )));
        }
        Ok(Cut {
            size: widen(size, 1),
            counts: widen(counts, 1),
            rim: widen([rim; D], 0),
        })
    }

    /// Halves the longest axis, and the first only when no other can be, until tiles are small and
    /// many enough.
    fn default_tile(&self, cores: usize) -> [usize; D] {
        let (mut tile, mut count) = (self.size, 1_usize);
        let thinnest = self.rim.max(1).saturating_mul(LEAST_THICKNESS);
        loop {
            let cells = tile.into_iter().fold(1, usize::saturating_mul);
            let most = if count / TILES_PER_CORE < cores {
                LEAST_TILE_CELLS
            } else {
                MOST_TILE_CELLS
            };
            let thick = (0..D).filter(|&k| tile[k] / 2 >= thinnest);
            match thick.max_by_key(|&k| (k > 0, tile[k])) {
                Some(axis) if cells > most => tile[axis] = tile[axis].div_ceil(2),
                _ => return tile,
            }
            count = count.saturating_mul(2);
        }
    }

    fn plans(&self, cut: &Cut, ranks: usize) -> Option<Vec<Plan>> {
        let count = cut.counts.into_iter().try_fold(1, usize::checked_mul)?;
        let mut plans = Vec::<Plan>::new();
        // Planning a grid that is far too large would take all the memory first.
        let cells = cut.size.into_iter().try_fold(1, usize::checked_mul)?;
        Vec::<T>::new().try_reserve_exact(cells / ranks).ok()?;
        plans.try_reserve_exact(count).ok()?;
        for index in 0..count {
            plans.push((cut.shape::<T>(cut.place(index))?, BTreeSet::new()));
        }
        for index in 0..count {
            for (_, origin) in self.origins(cut, index) {
                if let Origin::Tile { tile, side, .. } = origin
                    && tile != index
                {
                    plans[tile].1.insert(side);
                }
            }
        }
        Some(plans)
    }

    /// There is a home for each of the [`buffers`], unless the grid is not distributed.
    fn allocate(&self, cut: &Cut, plans: Vec<Plan>, homes: Vec<Home>) -> Result<HaloGrid<T, D>> {
        let is_here = |&(place, _): &(usize, _)| homes.get(place).is_none_or(Home::is_here);
        let lens = buffers(&plans).map(|it| it.1).enumerate().filter(is_here);
        let elements = lens
            .clone()
            .try_fold(0, |sum, it| usize::checked_add(sum, it.1));
        let slab = elements.and_then(|elements| Slab::new::<T>(lens.count(), elements));
        let mut slab = slab.ok_or_else(|| self.no_room(cut))?;
        let (mut homes, mut originals) = (homes.into_iter(), Vec::new());
        let mut zeros = |len| -> Result<_> {
            originals.push(match homes.next() {
                None => Buffer::new(slab.zeros::<T>(len)),
                Some(home) => Buffer::at_home::<T>(home, len, || Ok(slab.zeros::<T>(len)))?,
            });
            Ok(Vector::around(originals[originals.len() - 1].clone()))
        };
        let tiles = plans.into_iter().map(|(shape, sides)| {
            let cells = zeros(shape.len)?;
            crate::container::raw::vector_buffer(&cells)
                .home()
                .inspect(|home| home.note_margin());
            let rims = sides
                .into_iter()
                .map(|side| Ok((side, zeros(rim_len(&shape, side))?)));
            let rims = rims.collect::<Result<_>>()?;
            Ok(TileHandle(Arc::new(TileParts { shape, cells, rims })))
        });
        let tiles = tiles.collect::<Result<Vec<_>>>()?;
        // A run of neighbours for each core, in every grid alike, so that only the rims at its ends
        // cross between caches.
        let cells = tiles.iter().map(|tile| tile.0.buffer());
        let here = Vec::from_iter(cells.filter(|it| it.home().is_none_or(Home::is_here)));
        for (index, cells) in here.iter().enumerate() {
            cells.assign_to(index * usable_cores() / here.len());
        }
        Ok(HaloGrid {
            halos: (0..tiles.len())
                .map(|index| self.halo(cut, &tiles, index))
                .collect(),
            builder: self.clone().tile(narrow(tiles[0].0.shape.size)),
            tiles,
            _originals: originals,
            cut: *cut,
        })
    }

    fn halo(&self, cut: &Cut, tiles: &[TileHandle<T, D>], index: usize) -> Halo<T, D> {
        let TileParts { shape, cells, .. } = &*tiles[index].0;
        let (mut read, mut sources) = (vec![cells], Vec::new());
        for (beyond, origin) in self.origins(cut, index) {
            let source = match origin {
                Origin::Constant(value) => Source::Constant(value),
                Origin::Tile {
                    tile,
                    side,
                    first,
                    moves,
                } => {
                    let mut rims = tiles[tile].0.rims.iter();
                    let (vector, all) = match rims.find(|rim| rim.0 == side) {
                        Some((_, rim)) => (rim, Patch::dense(shape.extent(side))),
                        None => (cells, shape.cells),
                    };
                    let known = read.iter().position(|&it| std::ptr::eq(it, vector));
                    read.extend(known.is_none().then_some(vector));
                    let mut patch = all.shifted(first);
                    patch.strides = std::array::from_fn(|k| all.strides[k] * usize::from(moves[k]));
                    Source::Buffer(known.unwrap_or(read.len() - 1), patch)
                }
            };
            sources.push((beyond, source));
        }
        // SAFETY: the grid lends a halo only while it lends no tile exclusively.
        let buffers = read.into_iter().map(|it| unsafe { it.share() }).collect();
        Halo(Arc::new(HaloParts {
            shape: *shape,
            buffers,
            sources,
        }))
    }

    /// Where the rim on each side of a tile comes from.
    fn origins(&self, cut: &Cut, index: usize) -> impl Iterator<Item = (Side, Origin<T>)> {
        let beyond = sides(D).filter(|side| *side != [0; 3] && self.rim > 0);
        beyond.map(move |side| (side, self.origin(cut, cut.place(index), side)))
    }

    fn origin(&self, cut: &Cut, mut place: [usize; 3], beyond: Side) -> Origin<T> {
        let axes = (0..D).filter(|&axis| beyond[axis] != 0);
        if !self.has_corners && axes.clone().count() > 1 {
            return Origin::Constant(T::zeroed());
        }
        let (mut side, mut first, mut moves) = ([0; 3], [0; 3], [true; 3]);
        for axis in axes {
            let (count, is_after) = (cut.counts[axis], beyond[axis] > 0);
            let len = cut.span(axis, place[axis]).len() as isize;
            let next = place[axis].checked_add_signed(beyond[axis].into());
            let edge = self.edges[axis][usize::from(is_after)];
            match (next.filter(|&next| next < count), edge) {
                (Some(next), _) => (place[axis], side[axis]) = (next, -beyond[axis]),
                (None, Edge::Constant(value)) => return Origin::Constant(value),
                (None, Edge::Clamp) => {
                    (first[axis], moves[axis]) = (if is_after { len - 1 } else { 0 }, false)
                }
                (None, Edge::Wrap) if count == 1 => {
                    first[axis] = if is_after { 0 } else { len - self.rim as isize }
                }
                (None, Edge::Wrap) => {
                    (place[axis], side[axis]) = (count - 1 - place[axis], -beyond[axis])
                }
            }
        }
        let tile = cut.index(place);
        Origin::Tile {
            tile,
            side,
            first,
            moves,
        }
    }
}

impl<T: Pod, const D: usize> HaloGrid<T, D> {
    /// Sets the cells of this rank's tiles.
    fn filled(mut self, value: &mut impl FnMut([usize; D]) -> T) -> Result<Self> {
        for tile in self.tiles_mut() {
            let (origin, cells) = (tile.origin(), vector_buffer(&tile_parts(tile).cells));
            if cells.home().is_none_or(Home::is_here) {
                let in_grid = |at: [isize; D]| std::array::from_fn(|k| origin[k] + at[k] as usize);
                tile.overwrite()?.fill_with(|at| value(in_grid(at)));
            }
        }
        Ok(self)
    }
}

/// A tile, and the sides of it that neighbours read.
type Plan = (Shape, BTreeSet<Side>);

/// The tile and the length of each: a tile's cells, and then its rims.
fn buffers(plans: &[Plan]) -> impl Iterator<Item = (usize, usize)> + Clone {
    plans.iter().enumerate().flat_map(|(tile, (shape, sides))| {
        let rims = sides.iter().map(|&side| rim_len(shape, side));
        [shape.len]
            .into_iter()
            .chain(rims)
            .map(move |len| (tile, len))
    })
}

fn rim_len(shape: &Shape, side: Side) -> usize {
    shape.extent(side).iter().product()
}

/// Where the rim on one side of a tile comes from.
enum Origin<T> {
    Constant(T),
    /// The rim on one side of another tile or, with a side of zeros, the tile's own cells.
    Tile {
        tile: usize,
        side: Side,
        first: [isize; 3],
        /// It is false along an axis that is clamped.
        moves: [bool; 3],
    },
}
