//! Streams that the chooser's rules were not tuned on.
//!
//! One that a rule is changed for is held out no longer: move it to the others, and write a new one.

mod kernels;
pub mod real;
pub mod scripted;
