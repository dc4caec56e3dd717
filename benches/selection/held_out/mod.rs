//! Streams that were written after the chooser's rules were fixed.
//!
//! One that a rule is changed for is held out no longer: move it to the others, and write a new one.

mod kernels;
pub mod real;
pub mod scripted;
