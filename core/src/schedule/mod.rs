//! Where a call runs, and which call runs next.
//!
//! A [`Scheduler`] makes two decisions for its context. When a call is ready, it picks one of the
//! [`Way`]s to run it. Calls that it places on the CPU then come back to it as [`Job`]s, and it
//! hands them to the workers in any order it likes. Calls on a GPU start by priority, as their
//! data arrives.

mod builtin;
mod counts;
mod executor;
mod gate;
mod job;
mod line;
mod peak;
mod queue;
mod scheduler;
mod stealing;
mod way;

pub use builtin::{Eager, Heft, Priority, Stealing};
pub(crate) use counts::NoJob;
pub(crate) use executor::{
    CpuExecutor, GpuExecutor, GpuState, LAUNCH_SECONDS, LONGEST_STREAK, widths,
};
pub(crate) use gate::{Gate, Weight};
pub use job::Job;
pub(crate) use job::{Handle, Plan, Report, Runner};
pub(crate) use line::Line;
pub(crate) use queue::{MOST_WORKERS, ReadyQueue};
pub use scheduler::Scheduler;
pub use way::Way;
pub(crate) use way::{doubt_passing_queues, forgone, lowest};

/// The primitives of the lock-free protocol, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::atomic::AtomicUsize;
}
