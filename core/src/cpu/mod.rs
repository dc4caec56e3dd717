//! The CPU executor: a context's workers, and the threads that borrow their slots.
//!
//! [`slots`] decides who may run a call and who is woken. A [`worker`] runs jobs until there are
//! none. A thread of the program that would otherwise wait does the same, in [`caller`]. A parallel
//! variant reserves workers for its [`team`], whose threads come from [`pools`].

mod caller;
mod pools;
mod slots;
mod streak;
mod team;
mod threads;
mod worker;
mod workers;

pub(crate) use pools::{beside, run_alone, run_on};
pub(crate) use worker::serve;
pub(crate) use workers::{Workers, when_idle};

/// The primitives of the lock-free protocol, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::atomic::{AtomicU8, AtomicUsize, fence};

    // The dispatch crate's grow-only list has no indexing, and that crate may not depend on this one.
    pub(super) use boxcar::Vec as List;
}
