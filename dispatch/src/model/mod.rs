//! What calls cost.
//!
//! A component instance has one [`Costs`]. A call's class and work select a [`Bucket`], which has
//! a cell for each [`Candidate`]. A cell keeps a [`History`] of samples, and publishes its estimate
//! in atomics, so that choosing takes no lock.
//!
//! Nothing here reads a clock. Times are passed in, as seconds, so that tests and the simulator can
//! drive a model in virtual time.

mod account;
mod borrow;
mod bucket;
mod candidate;
mod cell;
mod class;
mod costs;
mod curve;
mod forecast;
mod history;
mod line;
mod objective;
mod rank;
mod ranking;
mod record;
mod runs;
mod sampler;
pub mod saved;
mod sizes;
mod sums;

pub(crate) use account::Account;
pub use bucket::Bucket;
pub use candidate::{Candidate, WorkerKind, gpu_model, gpu_named};
pub(crate) use cell::Cell;
pub use costs::{Costs, Estimate, Identity, all};
pub(crate) use curve::Forecast;
pub(crate) use history::DISASTER_SECONDS;
pub use history::{History, is_possible};
pub use objective::{Objective, Watts, objective, set_objective};
pub use ranking::{Ranked, Ranking};
pub(crate) use record::EXPLORATION_SHARE;
pub use record::{Sample, hand_in};
pub(crate) use sampler::TIMING_COST;
pub use sampler::{Sampler, Timing};
