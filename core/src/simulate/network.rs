//! The machines of a simulated cluster, and the links between them.

use super::cost::MOST_SECONDS;
use super::invalid;
use crate::Result;

const MOST_MACHINES: usize = 1 << 14;

/// Machines that are all alike, each with one rank. Each sends one message at a time and receives one
/// at a time, and nothing else in the network is ever full.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "it takes effect by `Simulation::network`"]
pub struct Network {
    pub(super) machines: usize,
    pub(super) latency: f64,
    pub(super) bandwidth: f64,
    pub(super) walk: f64,
}

impl Network {
    /// So many machines, with a latency of 5 µs and a bandwidth of 10 GB/s.
    pub fn new(machines: usize) -> Self {
        Self {
            machines,
            latency: 5e-6,
            bandwidth: 1e10,
            walk: 0.0,
        }
    }

    /// The seconds from when an empty message can be sent to when its receiver can use it.
    pub fn latency(self, latency: f64) -> Self {
        Self { latency, ..self }
    }

    /// The bytes a second that a machine can send, and that it can receive.
    pub fn bandwidth(self, bandwidth: f64) -> Self {
        Self { bandwidth, ..self }
    }

    /// The seconds that every rank's program takes over each call, wherever that runs. It is zero by
    /// default.
    pub fn walk(self, walk: f64) -> Self {
        Self { walk, ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_time = |seconds| (0.0..=MOST_SECONDS).contains(&seconds);
        let problem = match *self {
            Self { machines, .. } if !(1..=MOST_MACHINES).contains(&machines) => {
                format!("1 to {MOST_MACHINES} machines, and not {machines}")
            }
            Self { latency, .. } if !is_time(latency) => format!("no latency of {latency} seconds"),
            Self { walk, .. } if !is_time(walk) => format!("no walk of {walk} seconds"),
            Self { bandwidth, .. } if bandwidth.is_nan() || bandwidth < 1.0 => {
                format!("a bandwidth of at least 1 byte a second, and not {bandwidth}")
            }
            _ => return Ok(()),
        };
        Err(invalid(format!("a network has {problem}")))
    }
}
