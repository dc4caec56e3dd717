//! A ready call, as planning sees it.

use variflow_dispatch::choose;

use super::{Ambient, Resources, Table};
use crate::Error;
use crate::memory::Buffer;
use crate::variant::{Access, Hint};

/// A ready call, and the state that it is judged in.
pub(crate) struct Planner<'a> {
    pub(crate) table: &'a Table,
    pub(crate) call: &'a dyn Subject,
    pub(crate) query: &'a Query,
    pub(crate) resources: &'a Resources,
    pub(crate) scope: Scope,
    pub(crate) setbacks: &'a [Setback],
}

/// A call's arguments, behind a pointer, so that the code which plans is compiled once.
pub(crate) trait Subject {
    /// Visits each buffer, with the index of its parameter in the variants' flow signatures.
    fn each_operand(&self, visit: &mut dyn FnMut(usize, &Buffer, Access));
    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal>;
    fn hint(&self, variant: usize, hint: Hint, ambient: &Ambient<'_>) -> f64;
}

/// Why a variant does not fit a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Its `valid_if` is false.
    Condition,
    /// A matrix is in the wrong format. The text completes "it needs ...".
    Format(&'static str),
}

/// What a call's cost goes by, and what its caller has allowed.
#[derive(Clone, Copy)]
pub(crate) struct Query {
    pub(crate) work: u64,
    pub(crate) class: u64,
    /// The only variant, and the only GPU, that may run it.
    pub(crate) variant: Option<u32>,
    pub(crate) gpu: Option<usize>,
}

impl Query {
    /// The part that the chooser goes by.
    #[inline]
    pub(super) fn for_chooser(&self) -> choose::Query {
        choose::Query {
            work: self.work,
            class: self.class,
            forced: self.variant.map(|variant| variant as usize),
        }
    }
}

/// Who is planning, and how many other calls are being planned along with this one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Any thread but one of the context's workers.
    OffWorker(usize),
    /// A worker that is between two calls.
    OnWorker(usize),
    /// A variant, which will run the call in place.
    Nested,
}

/// A GPU variant that could not start this call, and touched no data.
pub(crate) struct Setback {
    pub(crate) variant: usize,
    pub(crate) gpu: usize,
    pub(crate) error: Error,
}
