//! The CUDA back end of variflow. Depend on `variflow` instead: this crate's paths are not stable.
//!
//! `driver` implements the runtime's device traits on cudarc. [`Gpu`](public::Gpu), the views and
//! [`math`] are what a variant uses; they reach the driver only through the `Queue` trait.

// With no driver nothing implements `Queue`, so what only its implementation uses is dead.
#![cfg_attr(not(feature = "driver"), allow(dead_code))]

#[cfg(feature = "driver")]
mod compile;
#[cfg(feature = "driver")]
mod driver;
mod gpu;
mod handles;
#[cfg(feature = "driver")]
mod interop;
mod kernel;
mod lend;
mod library;
pub mod math;
mod platform;
mod queue;
mod view;

/// What `variflow::gpu` re-exports.
pub mod public {
    pub use crate::gpu::Gpu;
    #[cfg(feature = "driver")]
    pub use crate::interop::cudarc_0_19;
    pub use crate::kernel::{Argument, Arguments, Grid, Kernel};
    pub use crate::view::{
        GRID_HEADER, GpuCells, GpuCellsMut, GpuCsr, GpuCsrMut, GpuDense, GpuDenseMut, GpuIter,
        GpuIterMut, GpuScalar, GpuScalarMut, GpuSlice, GpuSliceMut,
    };
}
