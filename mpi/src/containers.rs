//! Distributed containers. Every rank has a handle to each, and only its owner makes its elements.

use std::panic::Location;

use bytemuck::Pod;
use variflow_core::Result;
use variflow_core::container::grid::{HaloGrid, HaloGridBuilder};
use variflow_core::container::{Matrix, Scalar, Tiles, Vector, distributed};
use variflow_core::engine::remote::{Home, mix};

use crate::{Cluster, invalid};

impl Cluster {
    /// A scalar that lives on `owner`.
    #[track_caller]
    pub fn scalar<T: Pod>(&self, owner: usize, value: T) -> Result<Scalar<T>> {
        let home = self
            .homes::<T>(("scalar", Location::caller()), &[], [owner])?
            .remove(0);
        distributed::scalar(home, value)
    }

    /// A vector that lives on `owner`, which alone calls `element`, with each index.
    #[track_caller]
    pub fn vector<T: Pod>(
        &self,
        owner: usize,
        len: usize,
        element: impl FnMut(usize) -> T,
    ) -> Result<Vector<T>> {
        let home = self
            .homes::<T>(("vector", Location::caller()), &[len], [owner])?
            .remove(0);
        distributed::vector(home, len, element)
    }

    /// A vector of `len` elements in `count` parts, as long as [`Vector::split`] makes them. Each rank
    /// has a run of the parts, and calls `element` with their indices in the whole.
    #[track_caller]
    pub fn parts<T: Pod>(
        &self,
        len: usize,
        count: usize,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Vec<Vector<T>>> {
        if count == 0 {
            return Err(invalid("cannot split a vector into 0 parts"));
        }
        let owners = (0..count).map(|part| block_owner(part, count, self.size()));
        let homes = self.homes::<T>(("parts", Location::caller()), &[len], owners)?;
        let start = |part: usize| part * (len / count) + part.min(len % count);
        let part = |(part, home)| {
            let (start, end) = (start(part), start(part + 1));
            distributed::vector(home, end - start, |index| element(start + index))
        };
        homes.into_iter().enumerate().map(part).collect()
    }

    /// A dense matrix that lives on `owner`, which alone calls `element`, with each row and column.
    #[track_caller]
    pub fn matrix<T: Pod>(
        &self,
        owner: usize,
        rows: usize,
        cols: usize,
        element: impl FnMut(usize, usize) -> T,
    ) -> Result<Matrix<T>> {
        let home = self
            .homes::<T>(("matrix", Location::caller()), &[rows, cols], [owner])?
            .remove(0);
        distributed::matrix(home, rows, cols, element)
    }

    /// A matrix in tiles of `size` by `size`, dealt out block-cyclically over a grid of ranks that is
    /// as square as their number allows, and otherwise wider than tall. Each rank calls `element` with
    /// the rows and columns, in the whole, of its own tiles.
    #[track_caller]
    pub fn tiles<T: Pod>(
        &self,
        rows: usize,
        cols: usize,
        size: usize,
        element: impl FnMut(usize, usize) -> T,
    ) -> Result<Tiles<T>> {
        let ranks = self.size();
        let mut sides = (1..=ranks.isqrt()).rev();
        // A lower triangle's work is spread more evenly over its columns than over its rows.
        let down = sides.find(|&it| ranks.is_multiple_of(it)).unwrap_or(1);
        let across = ranks / down;
        let owner = |row: usize, col: usize| row % down * across + col % across;
        self.tiles_by(rows, cols, size, owner, element)
    }

    /// [`tiles`](Self::tiles), of which each lives on `owner(tile row, tile column)`.
    #[track_caller]
    pub fn tiles_by<T: Pod>(
        &self,
        rows: usize,
        cols: usize,
        size: usize,
        mut owner: impl FnMut(usize, usize) -> usize,
        element: impl FnMut(usize, usize) -> T,
    ) -> Result<Tiles<T>> {
        if size == 0 {
            return Err(invalid("the size of a tile must be at least 1"));
        }
        let down = rows.div_ceil(size);
        let count = down.saturating_mul(cols.div_ceil(size));
        let owners = (0..count).map(|place| owner(place % down, place / down));
        let homes = self.homes::<T>(("tiles", Location::caller()), &[rows, cols, size], owners)?;
        distributed::tiles(homes, rows, cols, size, element)
    }

    /// The grid that `builder` describes. Each rank has a run of its tiles, and calls `value` with the
    /// coordinates of their cells. So grids that are cut alike live alike, and only rims are sent.
    #[track_caller]
    pub fn grid<T: Pod, const D: usize>(
        &self,
        builder: &HaloGridBuilder<T, D>,
        value: impl FnMut([usize; D]) -> T,
    ) -> Result<HaloGrid<T, D>> {
        let owner =
            |tile, counts: [usize; D]| block_owner(tile, counts.iter().product(), self.size());
        self.place_grid(builder, owner, value)
    }

    /// A [`grid`](Self::grid) whose tiles each live on `owner` of their place among the tiles.
    #[track_caller]
    pub fn grid_by<T: Pod, const D: usize>(
        &self,
        builder: &HaloGridBuilder<T, D>,
        mut owner: impl FnMut([usize; D]) -> usize,
        value: impl FnMut([usize; D]) -> T,
    ) -> Result<HaloGrid<T, D>> {
        let owner = |mut tile: usize, counts: [usize; D]| {
            owner(counts.map(|count| {
                let place = tile % count;
                tile /= count;
                place
            }))
        };
        self.place_grid(builder, owner, value)
    }

    /// `owner` is given a tile's index, and the number of tiles along each axis.
    #[track_caller]
    fn place_grid<T: Pod, const D: usize>(
        &self,
        builder: &HaloGridBuilder<T, D>,
        mut owner: impl FnMut(usize, [usize; D]) -> usize,
        value: impl FnMut([usize; D]) -> T,
    ) -> Result<HaloGrid<T, D>> {
        let call = ("grid", Location::caller());
        let homes = |counts: [usize; D], buffers: &[(usize, usize)]| {
            let tiles = 0..counts.iter().product();
            let owners: Vec<_> = tiles.map(|tile| owner(tile, counts)).collect();
            let lens: Vec<_> = buffers.iter().map(|buffer| buffer.1).collect();
            self.homes::<T>(call, &lens, buffers.iter().map(|buffer| owners[buffer.0]))
        };
        distributed::grid(builder, self.size(), homes, value)
    }

    /// A home on each of `owners`. The ranks must agree on those, and on the elements and the `shape`.
    fn homes<T>(
        &self,
        call: (&'static str, &'static Location<'static>),
        shape: &[usize],
        owners: impl IntoIterator<Item = usize, IntoIter: ExactSizeIterator>,
    ) -> Result<Vec<Home>> {
        let (node, owners, mut homes) = (self.node()?, owners.into_iter(), Vec::new());
        if homes.try_reserve_exact(owners.len()).is_err() {
            let message = format!("cannot distribute {} containers", owners.len());
            return Err(invalid(message));
        }
        let (rank, size) = (self.rank() as u32, self.size() as u32);
        for (id, owner) in (self.new_ids(owners.len())..).zip(owners) {
            homes.push(Home::new(id, self.existing(owner)?, rank, size, call.1));
        }
        if let Some(node) = node {
            let owners = homes.iter().map(|home| home.owner().into());
            let facts = shape.iter().map(|&it| it as u64).chain(owners);
            let digest = facts.fold(size_of::<T>() as u64, mix);
            node.step(call, digest, true, |_| {});
        }
        Ok(homes)
    }
}

/// The owner of one of `count` things, when each rank has a run of them.
fn block_owner(place: usize, count: usize, ranks: usize) -> usize {
    (place as u128 * ranks as u128 / count as u128) as usize
}
