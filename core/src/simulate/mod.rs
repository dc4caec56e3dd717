//! Runs a task graph on a machine that need not exist, in virtual time.
//!
//! Its calls go through the same engine as real ones: dependencies, planning, the schedulers, the
//! cost models, coherence, eviction and the hypervisor. Only the workers and the clock are stand-ins.

mod cost;
mod graph;
mod machine;
mod network;
mod outcome;
mod recorded;
mod run;
mod simulation;
mod spread;

pub use cost::Cost;
pub use graph::{Call, CallId, ContainerId, Graph};
pub use machine::Machine;
pub use network::Network;
pub use outcome::{ContextOutcome, Outcome};
pub use simulation::Simulation;

use crate::{Error, ErrorKind};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
