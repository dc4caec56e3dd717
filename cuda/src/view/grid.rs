//! A grid's tile in device memory. A kernel takes it as one of the structs of `grid.cuh`, which
//! reach the neighbours' rims where they are, so a step needs no other launch or copy.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use variflow_core::component::View;
use variflow_core::component::mode::{GR, GRW, GW};
use variflow_core::container::grid::raw::{
    HaloParts, Patch, Shape, Side, Source, TileParts, halo_parts, narrow, tile_parts,
};
use variflow_core::container::grid::{Halo, Tile};
use variflow_core::device::Address;
use variflow_core::{Buffer, Environment};

use crate::kernel::{Argument, Encode};

/// The text of `<variflow/grid.cuh>`, for kernels that are compiled ahead of time.
pub const GRID_HEADER: &str = include_str!("grid.cuh");

/// Cells on a GPU that the call may read: a `Halo` annotated `GR`, with its rim, or a `Tile`, without.
///
/// As a kernel's argument it is a `variflow::Cells<T, D>`.
#[derive(Clone, Copy)]
pub struct GpuCells<'a, T, const D: usize> {
    shape: &'a Shape,
    buffer: &'a Buffer,
    halo: Option<&'a HaloParts<T>>,
    env: &'a Environment<'a>,
}

/// Cells on a GPU that the call may write: a `Tile` annotated `GW` or `GRW`.
///
/// As a kernel's argument it is a `variflow::CellsMut<T, D>`.
pub struct GpuCellsMut<'a, T, const D: usize> {
    cells: GpuCells<'a, T, D>,
    tile: &'a TileParts<T>,
    exclusive: PhantomData<&'a mut [T]>,
}

impl<'a, T, const D: usize> GpuCells<'a, T, D> {
    /// The tile's cells along each axis, without the rim.
    pub fn size(&self) -> [usize; D] {
        narrow(self.shape.size)
    }

    /// The grid's coordinates of the tile's first cell.
    pub fn origin(&self) -> [usize; D] {
        narrow(self.shape.origin)
    }

    /// How far it reaches beyond the tile.
    pub fn rim(&self) -> usize {
        self.halo.map_or(0, |_| self.shape.rim[0])
    }

    fn of(tile: &'a Tile<T, D>, env: &'a Environment<'a>) -> Self {
        let parts = tile_parts(tile);
        Self {
            shape: &parts.shape,
            buffer: parts.buffer(),
            halo: None,
            env,
        }
    }

    fn address(&self, buffer: &Buffer, index: usize) -> Address {
        self.env.address(buffer) + (index * size_of::<T>()) as Address
    }

    fn header(&self) -> Header {
        let Shape {
            size,
            origin,
            rim,
            cells,
            ..
        } = *self.shape;
        Header {
            size: size.map(|it| it as i64),
            origin: origin.map(|it| it as i64),
            rim: rim[0] as i64,
            strides: [cells.strides[1] as i64, cells.strides[2] as i64],
            first: self.address(self.buffer, cells.start),
        }
    }
}

impl<T, const D: usize> GpuCellsMut<'_, T, D> {
    /// The tile's cells along each axis.
    pub fn size(&self) -> [usize; D] {
        self.cells.size()
    }

    /// The grid's coordinates of the tile's first cell.
    pub fn origin(&self) -> [usize; D] {
        self.cells.origin()
    }
}

// SAFETY: it lends the buffers for reading.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod, const D: usize> View<'a, Halo<T, D>, GR> for GpuCells<'a, T, D> {
    unsafe fn lend(halo: &'a Halo<T, D>, env: &'a Environment<'_>) -> Self {
        let parts = halo_parts(halo);
        Self {
            shape: &parts.shape,
            buffer: parts.buffer(0),
            halo: Some(parts),
            env,
        }
    }
}

// SAFETY: it lends the cells for reading.
#[diagnostic::do_not_recommend]
unsafe impl<'a, T: Pod, const D: usize> View<'a, Tile<T, D>, GR> for GpuCells<'a, T, D> {
    unsafe fn lend(tile: &'a Tile<T, D>, env: &'a Environment<'_>) -> Self {
        Self::of(tile, env)
    }
}

macro_rules! written {
    ($($mode:ident)+) => {$(
        // SAFETY: a call that writes a tile writes its rims too.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, T: Pod, const D: usize> View<'a, Tile<T, D>, $mode> for GpuCellsMut<'a, T, D> {
            unsafe fn lend(tile: &'a Tile<T, D>, env: &'a Environment<'_>) -> Self {
                Self {
                    cells: GpuCells::of(tile, env),
                    tile: tile_parts(tile),
                    exclusive: PhantomData,
                }
            }
        }
    )+};
}

written!(GW GRW);

/// How both of the header's structs begin.
#[repr(C)]
struct Header {
    size: [i64; 3],
    origin: [i64; 3],
    rim: i64,
    strides: [i64; 2],
    first: Address,
}

/// `variflow::Cells`.
#[repr(C)]
pub struct Read<T, const SIDES: usize> {
    header: Header,
    /// An address, which is zero for a constant, and three strides.
    sources: [[u64; 4]; SIDES],
    constants: [T; SIDES],
}

/// `variflow::CellsMut`.
#[repr(C)]
pub struct Written<const SIDES: usize> {
    header: Header,
    rims: [Address; SIDES],
}

/// A side's place in those arrays.
fn slot<const D: usize>(side: Side) -> usize {
    (0..D)
        .rev()
        .fold(0, |slot, axis| 3 * slot + (side[axis] + 1) as usize)
}

impl<T: Pod, const SIDES: usize> Read<T, SIDES> {
    fn of<const D: usize>(cells: &GpuCells<'_, T, D>) -> Self {
        let (mut sources, mut constants) = ([[0; 4]; SIDES], [T::zeroed(); SIDES]);
        let sides = cells
            .halo
            .iter()
            .flat_map(|halo| halo.sources.iter().map(move |it| (halo, it)));
        for (halo, &(side, source)) in sides {
            match source {
                Source::Constant(value) => constants[slot::<D>(side)] = value,
                Source::Buffer(index, Patch { start, strides }) => {
                    let [x, y, z] = strides.map(|it| it as u64);
                    sources[slot::<D>(side)] = [cells.address(halo.buffer(index), start), x, y, z];
                }
            }
        }
        let header = cells.header();
        Self {
            header,
            sources,
            constants,
        }
    }
}

impl<const SIDES: usize> Written<SIDES> {
    fn of<T, const D: usize>(view: &GpuCellsMut<'_, T, D>) -> Self {
        let (header, mut rims) = (view.cells.header(), [0; SIDES]);
        for (side, rim) in view.tile.rims() {
            rims[slot::<D>(side)] = view.cells.address(rim, 0);
        }
        Self { header, rims }
    }
}

macro_rules! arguments {
    ($($dimensions:literal => $sides:literal),+) => {$(
        arguments!(@one GpuCells<'_, T, $dimensions>, Read<T, $sides>);
        arguments!(@one &GpuCells<'_, T, $dimensions>, Read<T, $sides>);
        arguments!(@one GpuCellsMut<'_, T, $dimensions>, Written<$sides>);
        arguments!(@one &mut GpuCellsMut<'_, T, $dimensions>, Written<$sides>);
    )+};
    (@one $view:ty, $encoded:ty) => {
        #[diagnostic::do_not_recommend]
        impl<T: Pod> Argument for $view {}

        impl<T: Pod> Encode for $view {
            type Encoded = $encoded;

            fn encode(&self) -> $encoded {
                <$encoded>::of(self)
            }
        }
    };
}

arguments!(1 => 3, 2 => 9, 3 => 27);

impl<T, const D: usize> fmt::Debug for GpuCells<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuCells")
            .field("origin", &self.origin())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}

impl<T, const D: usize> fmt::Debug for GpuCellsMut<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GpuCellsMut").field(&self.cells).finish()
    }
}
