//! Borrowed device memory, as a GPU variant receives it.
//!
//! A view holds its call's queue. So it cannot leave the call or its thread, and the call knows when
//! a raw pointer has been handed out.

mod grid;
mod iter;
mod matrix;
mod scalar;
mod slice;
mod sparse;

pub use grid::{GRID_HEADER, GpuCells, GpuCellsMut};
pub use iter::{GpuIter, GpuIterMut};
pub use matrix::{GpuCsr, GpuDense, GpuDenseMut};
pub use scalar::{GpuScalar, GpuScalarMut};
pub use slice::{GpuSlice, GpuSliceMut};
pub use sparse::GpuCsrMut;
