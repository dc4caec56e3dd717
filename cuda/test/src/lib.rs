//! Tests GPU variants on a machine with no GPU, and finds their races.
//!
//! ```no_run
//! #[test]
//! fn my_variants_agree() {
//!     variflow_test::run(|| {
//!         let mut y = variflow::Vector::from(vec![1.0; 1000]);
//!         my_component::call(&mut y).verify().unwrap();
//!     });
//! }
//! ```
//!
//! The closure runs in a process of its own, where an emulator stands in for NVIDIA's driver, NVRTC
//! and maths libraries. Kernels really run, on the CPU. The test fails if two threads of a kernel
//! race, if a kernel reads or writes outside a buffer, or if two streams use the same memory with
//! nothing to order them. That takes Linux and a C++ compiler: `c++`, or the one that `CXX` names.
//!
//! The child process runs the test function again from its top, so put the whole test inside the
//! closure. variflow's `docs/testing-gpus.md` has a complete example, and lists what the emulator
//! can and cannot see.

mod emulator;
mod libraries;
mod outcome;
mod rerun;
mod sandbox;
mod system;

pub use emulator::Emulator;

/// Runs `test` on one emulated GPU. It is short for `Emulator::new().run(test)`.
///
/// # Panics
/// As [`Emulator::run`] does.
#[track_caller]
pub fn run(test: impl Fn()) {
    Emulator::new().run(test);
}

/// For variflow's own tests. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::libraries::{NAMES, emulator as emulator_file};
    pub use crate::outcome::Outcome;
    pub use crate::rerun::{is_child, once, remembered, shared_dir, step_over};
    pub use crate::sandbox::{Emulation, Process, Sandbox};
    pub use crate::system::command;
}
