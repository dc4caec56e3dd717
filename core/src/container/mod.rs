//! The data that task components work on.
//!
//! A container has one owner, so the borrow checker orders the program's own accesses against the
//! calls that it submits. A pending call holds a second handle, made by [`Operand::share`], and
//! touches the data only in its turn.

mod accumulator;
mod borrowed;
#[cfg(feature = "ndarray")]
mod borrowed_ndarray;
mod csr_mut;
pub mod distributed;
mod edge;
pub mod grid;
mod matrix;
#[cfg(feature = "ndarray")]
mod ndarray;
mod object;
mod operand;
mod parts;
mod scalar;
mod sparse;
mod tile_set;
mod tiles;
mod vector;
mod views;

pub use csr_mut::CsrMut;
pub use edge::Edge;
pub use matrix::Matrix;
pub use object::Object;
pub use operand::Operand;
pub use scalar::Scalar;
pub use tile_set::{TileLender, TileSet};
pub use tiles::Tiles;
pub use vector::Vector;
pub use views::{Csr, Dense, DenseMut};

/// The buffers inside containers, for the code that lends them to variants.
pub mod raw {
    pub use super::accumulator::Accumulator;
    pub(crate) use super::accumulator::{rebind, vector_around};
    pub use super::borrowed::{Argument, Input, Output};
    pub use super::matrix::{Layout, layout};
    pub use super::scalar::scalar_buffer;
    pub use super::vector::vector_buffer;
    pub use super::views::{csr, dense, dense_mut};
}

use bytemuck::Pod;

use crate::{Error, ErrorKind, Result};

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// `len` zeros, or an error where `vec!` would abort.
fn try_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| {
        let size = size_of::<T>();
        let message = format!("cannot allocate {len} elements of {size} bytes");
        Error::new(ErrorKind::OutOfMemory, message)
    })?;
    crate::prefer_huge_pages(&mut values);
    Ok(values)
}
