//! Where a call runs, and which call runs next.
//!
//! A [`Scheduler`] makes two decisions for its context. When a call is ready, it picks one of the
//! [`Way`]s to run it. Calls that it places on the CPU then come back to it as [`Job`]s, and it
//! hands them to the workers in any order it likes. Calls on a GPU start by priority, as their
//! data arrives.

mod builtin;
mod choose;
mod gate;
mod job;
mod line;
mod queue;
mod way;

pub use builtin::{Eager, Heft, Priority, Stealing};
pub(crate) use builtin::{NAMES, by_name};
pub(crate) use choose::{BOOKED_NANOS, Bid, LAUNCH_SECONDS, choose, cpu_wait};
pub(crate) use gate::{Gate, Weight};
pub use job::Job;
pub(crate) use job::Work;
pub(crate) use line::Line;
pub use way::Way;
use way::lowest;

/// A scheduling policy. Any method may be called on any thread, and on several at once.
///
/// Only the order and place of calls depend on it, never their results. A job that it drops still
/// runs, and a panic in it is survived.
pub trait Scheduler: Send + Sync + 'static {
    /// The index of the way to take, among two or more whose conditions hold.
    ///
    /// By default, the one of lowest [`cost`](Way::cost). Now and then a call is a trial for the
    /// cost model, and is placed without asking. An index out of range gives the default.
    fn place(&self, ways: &[Way]) -> usize {
        lowest(ways, Way::cost)
    }

    /// Takes a call for the CPU. `worker` is the one that made it ready, if a worker did.
    fn push(&self, job: Job, worker: Option<usize>);

    /// The next call for `worker` or, given `None`, for a waiting thread that stands in for one.
    ///
    /// It is called once for each job pushed, and must return a job whenever it holds any: the
    /// worker is a hint. Workers are numbered from zero, and a context may gain more.
    fn pop(&self, worker: Option<usize>) -> Option<Job>;

    /// Whether a worker that has just made a call of this priority ready may run it next, without
    /// a `push`. That is cheaper and finds the data in the cache. By default it may not.
    fn lets_pass(&self, priority: i32) -> bool {
        let _ = priority;
        false
    }
}
