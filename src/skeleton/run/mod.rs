//! Runs plans on the current context, and measures them.

mod call;
mod call_site;
mod clock;
mod frozen;
mod items;
mod machine;
mod race;
mod tree;

pub use call::CallOptions;
pub(super) use call::{Planner, Route};
pub(super) use items::cover;
pub(super) use tree::Recursion;
pub use tree::{Parts, Step};
