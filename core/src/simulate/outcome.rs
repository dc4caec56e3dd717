//! What came of a simulation.

use std::fmt;

use crate::hypervisor::Share;

/// What came of a simulation. It prints as a summary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// When the last call finished.
    pub seconds: f64,
    /// The bytes copied between memories. A copy between GPUs through the host counts twice.
    pub bytes_moved: u64,
    /// The messages between machines.
    pub messages: u64,
    /// Their size.
    pub bytes_sent: u64,
    /// The part of the time that the cores were running calls, from 0 to 1.
    pub core_utilisation: f64,
    /// The same for the GPUs.
    pub gpu_utilisation: f64,
    /// The graph's contexts, in the order that it first names them.
    pub contexts: Vec<ContextOutcome>,
}

/// How one of a graph's contexts fared.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ContextOutcome {
    /// Its name.
    pub name: String,
    /// When its last call finished.
    pub seconds: f64,
    /// How many of its calls ran on cores.
    pub calls_on_cores: usize,
    /// How many ran on GPUs.
    pub calls_on_gpus: usize,
    /// What it had from each time on, starting at zero.
    pub shares: Vec<(f64, Share)>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "simulated: {:.4} s, {:.1} MB moved, cores {:.0}% busy, GPUs {:.0}% busy",
            self.seconds,
            self.bytes_moved as f64 / 1e6,
            self.core_utilisation * 100.0,
            self.gpu_utilisation * 100.0,
        )?;
        if self.messages > 0 {
            let megabytes = self.bytes_sent as f64 / 1e6;
            write!(f, ", {megabytes:.1} MB sent in {} messages", self.messages)?;
        }
        self.contexts.iter().try_for_each(|context| {
            write!(
                f,
                "\n  {}: ends at {:.4} s, {} calls on cores and {} on GPUs, resized {} times",
                context.name,
                context.seconds,
                context.calls_on_cores,
                context.calls_on_gpus,
                context.shares.len().saturating_sub(1),
            )
        })
    }
}
