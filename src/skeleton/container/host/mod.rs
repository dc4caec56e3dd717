//! The skeletons' loops on the CPU, over one thread or all of the context's.

mod columns;
mod each;
mod stencil;
mod tree;

pub use columns::{generate, map_indexed};
pub use each::{map, read, update, write, zip_map};
pub use stencil::stencil;
pub use tree::{LEAF, map_reduce, reduce};
