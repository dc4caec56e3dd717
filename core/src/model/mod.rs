//! What calls and copies cost, and which variant to try next.
//!
//! This floor starts no threads and reads no clock. Times are passed in, as seconds, so that tests and the
//! simulator can drive it in virtual time.
//!
//! A component instance has one [`Costs`]. A call's `class` and `work` select a [`Bucket`]. Most
//! calls read its [`Ranking`] and are done. The rest go the long way: they list the [`Arm`]s whose
//! conditions hold, ask for a trial or for estimates, and record how long they took.

mod arm;
mod bucket;
mod costs;
mod curve;
mod explore;
mod gain;
mod history;
pub mod links;
mod objective;
mod store;
mod table;
mod training;

pub use arm::{Arm, WorkerKind, gpu_model};
pub use bucket::{Bucket, Ranked, Ranking};
pub use costs::{Costs, Estimate};
pub use gain::GainForgone;
pub use links::{Link, Place};
pub use objective::{Objective, Watts, objective};
#[cfg(fuzzing)]
pub use store::fuzzing;
pub use store::{configure, home, keep, recall, save, save_models, saved};
pub use training::Training;

/// What `variflow` re-exports.
pub mod public {
    pub use super::{Objective, save_models};
}
