//! Components that apply elemental functions to containers.

pub(crate) mod accumulate;
mod device;
mod function;
mod host;
mod maps;
pub mod matrix;
mod reductions;
mod variants;
mod visit;
mod window;

pub use maps::{generate, map, map_indexed, stencil, zip_map};
pub use reductions::{map_reduce, reduce, zip_map_reduce};
pub use visit::{Visit, for_each};
pub use window::Window;

use super::Value;

/// What a container of the skeletons holds: a number, or a `Pod` struct.
pub trait Element: Value + bytemuck::Pod {}

impl<T: Value + bytemuck::Pod> Element for T {}
