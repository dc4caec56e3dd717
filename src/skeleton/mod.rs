//! Maps, folds and divide-and-conquers that find their own grain.
//!
//! [`over`] and [`divide_and_conquer`] take ordinary data and closures, and run on the current
//! context's cores. [`map()`], [`zip_map()`], [`for_each()`], [`reduce()`] and [`map_reduce()`]
//! take containers and [`#[elemental]`](crate::elemental) functions, and can also run on a GPU.
//!
//! `docs/skeletons.md` describes plans, their rewriting and the elemental language.

mod container;
mod data;
mod elemental;
mod plan;
mod run;

pub(crate) use container::accumulate;
pub use container::{Element, Visit, for_each, map, map_reduce, reduce, zip_map};
pub use data::{Explanation, IntoItems, Items, Job, Skeleton, divide_and_conquer, over};
pub(crate) use elemental::private;
pub use elemental::{Bound, Elemental, Inputs, Mut, Ref, Then, Value};
pub use plan::{Plan, Rewrite, Tuning};
pub use run::{Parts, Step};
