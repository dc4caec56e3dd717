//! A recorded run, in the Chrome trace format. `docs/formats.md` describes the file.

mod format;
mod merge;
mod nesting;
mod parts;
mod read;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use format::{Args, Line, VERSION, distributed_number, owner_of};
pub use format::{Operand, Shared, Use};
pub use merge::Rank;
pub(crate) use merge::path_of_rank;
pub(crate) use nesting::Nesting;

/// What a trace file holds. Times are in seconds from the start of the recording.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// Task calls in the order that they were made, and then plain calls.
    pub calls: Vec<Call>,
    /// Copies between memories.
    pub copies: Vec<Transfer>,
    /// Messages that were received from other ranks.
    pub messages: Vec<Transfer>,
    /// The ranks whose traces it holds: none, unless the program joined a cluster.
    pub ranks: Vec<Rank>,
    /// How many buffers were evicted from a GPU.
    pub evictions: u64,
    /// What each context had, each time that it changed.
    pub resizes: Vec<Resize>,
    /// The name of each thread and stream.
    pub tracks: BTreeMap<u32, String>,
    /// Whether the file ends early, as it does when the program is killed.
    pub is_cut_short: bool,
}

/// When and where something ran.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// A key of [`Trace::tracks`].
    pub track: u32,
    /// When it began.
    pub start: f64,
    /// How long it took.
    pub seconds: f64,
}

/// One run of a variant.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call {
    /// The component's name.
    pub component: Arc<str>,
    /// The variant's name.
    pub variant: Arc<str>,
    /// Its context's name.
    pub context: Arc<str>,
    /// Its place in program order. A plain call has none, nor has a call made inside a variant.
    pub serial: Option<u64>,
    /// The rank that ran it, in the trace of a whole cluster.
    pub rank: Option<u32>,
    /// When and where it ran.
    pub interval: Interval,
    /// The size that the cost models went by.
    pub work: u64,
    /// Its priority.
    pub priority: i32,
    /// How many cores it had, if its variant is parallel.
    pub cores: Option<u32>,
    /// The GPU that ran it, if one did.
    pub gpu: Option<u32>,
    /// Why that variant ran, such as `model`, `trial` or `prefer_if`.
    pub reason: Option<Arc<str>>,
    /// The seconds that it was expected to take, and their standard deviation.
    pub estimate: Option<(f64, f64)>,
    /// For a trial, the seconds that the best known variant was expected to take.
    pub instead: Option<f64>,
    /// Whether its variant failed.
    pub failed: bool,
    /// The buffers that it used. A vector that was split counts as the pieces that it was cut into.
    pub operands: Box<[Operand]>,
    /// Those that it shared, by their places in `operands`, rising.
    pub shared: Box<[(u32, Shared)]>,
}

impl Call {
    /// Each operand, and how it was shared if it was.
    pub fn uses(&self) -> impl Iterator<Item = (Operand, Option<Shared>)> {
        let mut shared = self.shared.iter().peekable();
        let operands = self.operands.iter().zip(0..);
        operands
            .map(move |(&operand, at)| (operand, shared.next_if(|it| it.0 == at).map(|it| it.1)))
    }
}

/// One copy between memories, or one message between ranks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// Its two ends, as in `host to GPU 0` or `rank 1 to rank 0`.
    pub link: Arc<str>,
    /// Its size.
    pub bytes: u64,
    /// When, and on which thread.
    pub interval: Interval,
}

/// A context's size from some time on.
#[derive(Debug)]
#[non_exhaustive]
pub struct Resize {
    /// The context's name.
    pub context: Arc<str>,
    /// When.
    pub time: f64,
    /// Its CPU workers.
    pub workers: u32,
    /// Its GPUs.
    pub gpus: u32,
}

impl Interval {
    /// When it ended.
    pub fn end(&self) -> f64 {
        self.start + self.seconds
    }
}

impl Trace {
    /// The calls that have a place in program order, in that order.
    pub fn tasks(&self) -> &[Call] {
        &self.calls[..self.calls.partition_point(|call| call.serial.is_some())]
    }
}
