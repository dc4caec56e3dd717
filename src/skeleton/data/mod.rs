//! Skeletons over ordinary Rust data and closures.

#[cfg(feature = "mpi")]
mod across;
mod divide;
mod explain;
mod fill;
mod fold;
mod pipeline;
mod runs;
mod slots;
mod source;

#[cfg(feature = "mpi")]
pub use across::ClusterJob;
pub use divide::divide_and_conquer;
pub use explain::Explanation;
pub use pipeline::{Job, Skeleton, over};
pub(super) use runs::in_runs;
pub use source::{IntoItems, Items};

mod sealed {
    pub trait Sealed {}
}
