//! Maps, folds and divide-and-conquers that find their own grain.
//!
//! [`over`] and [`divide_and_conquer`] take ordinary data and closures, and run on the current
//! context's cores. [`map()`], [`stencil()`], [`reduce()`] and their kin take vectors and
//! [`#[elemental]`](crate::elemental) functions, and can also run on a GPU. [`matrix`] has the same
//! for matrices.
//!
//! `docs/skeletons.md` describes the first kind, and `docs/container-skeletons.md` the second.

mod container;
mod data;
mod elemental;
mod plan;
mod run;

pub(crate) use container::accumulate;
pub use container::{Element, Visit, for_each, map, map_reduce, reduce, zip_map};
pub use container::{Window, generate, map_indexed, stencil, zip_map_reduce};
#[cfg(feature = "mpi")]
pub use data::ClusterJob;
pub use data::{Explanation, IntoItems, Items, Job, Skeleton, divide_and_conquer, over};
pub(crate) use elemental::private;
pub use elemental::{
    Bound, BoundScalar, Elemental, Function, Inputs, Mut, Ref, Then, Value, WithScalars,
};
pub use plan::{Plan, Rewrite, Tuning};
pub use run::{Parts, Step};

/// The skeletons over dense matrices.
///
/// The operands of a call must have the same shape. A sparse one fails the call.
pub mod matrix {
    pub use super::container::matrix::{
        Visit, for_each, generate, map, map_indexed, map_reduce, reduce, stencil, zip_map,
        zip_map_reduce,
    };
}
