//! Runs a test in a process of its own, with its own settings and emulated GPUs.
//!
//! This is `variflow-test`'s harness with the controls that variflow's own tests need.
//!
//! variflow's runtime is global to a process and reads its settings once, so a test describes the
//! process that it wants with [`Isolated`]:
//!
//! ```no_run
//! use testkit::{Isolated, emulator};
//!
//! Isolated::new().env("VARIFLOW_CORES", "2").gpus(2).run_seeds(0..20, |seed| {
//!     // Use variflow here.
//!     assert_eq!(emulator::counts().downloads.count, 0, "seed {seed}");
//! });
//! ```
//!
//! # What a child runs
//!
//! The child runs the test function again from its top, steps over the bodies before its own, runs
//! its own, and exits. So the code around the bodies must be cheap, and must make the same calls
//! each time. A form that returns something gives the child what it gave the parent. Use
//! [`shared_dir`] for files that several children see, and [`is_child`] to keep a step to the parent.

pub mod emulator;
pub mod mpi;
pub mod nvrtc;
pub mod sass;

mod hardware;
mod isolated;

pub use hardware::on_real_gpu;
pub use isolated::Isolated;
pub use variflow_test::__private::{Outcome, Sandbox, command, is_child, shared_dir};
