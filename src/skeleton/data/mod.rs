//! Skeletons over ordinary Rust data and closures.

mod divide;
mod explain;
mod fill;
mod fold;
mod pipeline;
mod runs;
mod slots;
mod source;

pub use divide::divide_and_conquer;
pub use explain::Explanation;
pub use pipeline::{Job, Skeleton, over};
pub(super) use runs::in_runs;
pub use source::{IntoItems, Items};

mod sealed {
    pub trait Sealed {}
}
