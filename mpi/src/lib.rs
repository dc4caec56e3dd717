//! The MPI back end of variflow. Depend on `variflow` instead: this crate's paths are not stable.
//!
//! Every rank makes the same calls, so each can work out alone what it must send and receive. From
//! the bottom up:
//!
//! - `mpi` finds the site's library, and hides which of three ABIs it has.
//! - `link` carries keyed messages, and pairs each with whoever expects it.
//! - `journal` records a rank's calls, and compares them with its neighbours'.
//! - `node` is one rank's state, and the progress that any of its threads can make.
//! - `router` turns calls into sends and receives.
//! - `balance` shares out a skeleton's items.
//! - `life` joins and leaves, and ends a job that has failed.

mod balance;
mod cluster;
mod collective;
mod containers;
mod dealer;
mod journal;
mod ledger;
mod life;
mod link;
mod mpi;
mod node;
mod outcomes;
mod router;
mod share;
mod wire;

pub use balance::Across;
pub use cluster::{Cluster, Traffic};
pub use variflow_core::container::distributed::Data;

use variflow_core::{Error, ErrorKind};

fn cluster_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Cluster, message)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
