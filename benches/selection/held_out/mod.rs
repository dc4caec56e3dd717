//! Streams that the chooser's rules were not tuned on.
//!
//! One that a rule is changed for is held out no longer: move it to the others, and write a new one.

mod kernels;
pub mod real;
mod sizes;
mod times;

use crate::scripted::Stream;

pub fn scripted() -> impl Iterator<Item = &'static Stream> {
    sizes::STREAMS.iter().chain(times::STREAMS)
}
