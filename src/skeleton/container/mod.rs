//! Components that apply elemental functions to containers.

pub(crate) mod accumulate;
mod device;
mod maps;
mod reductions;
mod tree;
mod visit;

pub use maps::{map, zip_map};
pub use reductions::{map_reduce, reduce};
pub use visit::{Visit, for_each};

use super::Value;

/// What a container of the skeletons holds: a number, or a `Pod` struct.
pub trait Element: Value + bytemuck::Pod {}

impl<T: Value + bytemuck::Pod> Element for T {}
