//! What every thread of the runtime needs: its cores, short waits, and fences around user code.

pub(crate) mod affinity;
mod alarm;
mod counter;
mod epoch;
mod exit_gate;
mod fence;
mod prefetch;
mod spin;
mod topology;

pub(crate) use alarm::Alarm;
pub(crate) use counter::Counter;
pub(crate) use epoch::Epoch;
pub use exit_gate::ExitGate;
pub(crate) use fence::*;
pub(crate) use prefetch::{Gap, prefetch, prefetch_shared};
pub(crate) use spin::Spinner;
pub(crate) use topology::Location;

/// As much as a main thread has, so that a variant behaves the same wherever it runs.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// The primitives of the lock-free protocols, which the model checker replaces with its own.
mod sync {
    pub(super) use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, fence};

    pub(super) use super::Counter;
}
