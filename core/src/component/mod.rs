//! What the macros expand into.
//!
//! Generated code describes a component through traits, and leaves every decision to this floor.
//!
//! Users can name all of [`private`]. So whatever generated code must get right takes an `unsafe`
//! to do by hand: a [`Measure`](measure::Measure) says that `requires` holds, and a `TaskComponent`,
//! a `Registration` or an `Immediate` says that glue matches its flow signature. The macros put none
//! of the user's expressions inside those `unsafe` blocks, and hand a [`loan`] on only by a path,
//! since a method that is found by name may be the user's own.

mod call;
mod captured;
mod gathered;
mod grid;
mod immediate;
mod inspect;
mod loan;
mod parameter;
mod plain;
mod receive;
mod registry;
mod replicate;
mod result;
mod run;
mod sharing;
mod task;
mod verify;
mod view;

use variflow_dispatch::component::measure;
pub use view::{Accelerator, View, mode};

/// What `variflow` re-exports.
pub mod public {
    pub use super::call::Call;
    pub use super::plain::PlainCall;
    pub use super::verify::{Tolerance, Verified};

    /// What a condition sees of a container.
    pub mod condition {
        pub use super::super::grid::TileFacts;
        pub use super::super::inspect::{
            ListFacts, MatrixFacts, ObjectFacts, ScalarFacts, VectorFacts,
        };
    }
}

/// What only generated code names.
pub mod private {
    // The names below take the place of some of these.
    pub use variflow_dispatch::__private::*;

    pub use super::call::{call, take_apart};
    pub use super::captured::{Captured, Closure};
    pub use super::gathered::{Gather, Gathered, Handles};
    pub use super::immediate::{Family, Immediate, IntoOutcome, Lend, Lends, Returned};
    pub use super::inspect::{Field, Inspect, Reader};
    pub use super::loan::{Arity, Loan, Outcome, foreign};
    pub use super::parameter::{
        Container, Provided, Read, ReadAndWritten, Seen, TaskValue, Value, Written,
    };
    pub use super::plain::{finish_plain, plain_call};
    pub use super::receive::*;
    pub use super::registry::{OfTask, TaskOffer};
    pub use super::replicate::{Objects, Replicate};
    pub use super::run::run_call;
    pub use super::sharing::reduction;
    pub use super::task::{Entries, Held, TaskComponent, task_variants};
    pub use super::view::{Accelerator, Address, Borrowed, Fields, mode};
    pub use crate::container::raw::{Accumulator, Argument, Input, Output};
    pub use crate::engine::{Sharing, install, may_wait, set_up};
    pub use crate::memory::Buffer;
    pub use crate::plan::Ambient;
}
