//! Tells whoever listens what the runtime does: a `tracing` subscriber, the trace file, and any
//! recording of statistics. With no listener, each place that reports costs two loads.

mod file;
mod statistics;

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use tracing::{Level, Span, debug, trace, trace_span};
use variflow_dispatch::choose::Choice;

pub(crate) use file::{become_rank, close, detach, open};
pub use statistics::{LinkStatistics, Recording, Statistics, VariantStatistics, WorkerStatistics};

use crate::memory::Buffer;
use crate::thread::contain;
use crate::trace::{Operand, Shared};
use crate::variant::Access;

const TARGET: &str = "variflow";

/// The trace file, if it is open, and the recordings.
static RECORDERS: AtomicUsize = AtomicUsize::new(0);

static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);

/// How many GPUs have been found.
static GPUS: AtomicUsize = AtomicUsize::new(0);

/// One run of a variant, as far as it is known before it starts.
pub(crate) struct Run {
    component: &'static str,
    variant: &'static str,
    /// A plain call has none.
    pub(crate) context: Option<ContextId>,
    pub(crate) serial: Option<u64>,
    work: u64,
    pub(crate) priority: i32,
    /// Of a parallel variant.
    pub(crate) cores: Option<u32>,
    /// The GPU and its stream.
    pub(crate) stream: Option<(usize, usize)>,
    pub(crate) choice: Option<Box<Choice>>,
    operands: Vec<Operand>,
    shared: Vec<(u32, Shared)>,
    /// The operands that are parts: each one's place, its whole, and its offset there.
    parts: Vec<(u32, u64, u64)>,
    start: Instant,
}

/// Two contexts may have one name.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ContextId {
    number: u64,
    name: String,
}

/// The host's memory, or a GPU's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Memory(pub(crate) Option<usize>);

/// Whether calls must take the way that reports them.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    is_recording() || tracing::level_enabled!(Level::TRACE) && is_subscribed()
}

#[inline(always)]
fn is_recording() -> bool {
    RECORDERS.load(Relaxed) != 0
}

#[cold]
fn is_subscribed() -> bool {
    contain(|| tracing::enabled!(target: TARGET, Level::TRACE)) == Some(true)
}

/// A new call's place in program order, from one, if somebody listens.
pub(crate) fn next_serial() -> Option<u64> {
    is_on().then(|| LAST_SERIAL.fetch_add(1, Relaxed) + 1)
}

/// On a rank, places in program order leap at each call on distributed data. So they are in that
/// order across the ranks too.
#[inline]
pub(crate) fn reach_step(step: u64) {
    if is_recording() {
        LAST_SERIAL.fetch_max(step << 20, Relaxed);
    }
}

pub(crate) fn found_gpus(count: usize) {
    GPUS.store(count, Relaxed);
}

/// Reports the plan that a call has just been given. `nanos` is zero if it has no estimate.
pub(crate) fn choice(
    component: &str,
    variant: &str,
    gpu: Option<usize>,
    nanos: u64,
    serial: Option<u64>,
) {
    let (predicted_ns, serial) = ((nanos != 0).then_some(nanos), serial.unwrap_or(0));
    contain(|| trace!(target: TARGET, component, variant, gpu, predicted_ns, serial, "choice"));
}

/// Reports a copy that began at `start`, and has just ended.
pub(crate) fn copy(from: Memory, to: Memory, bytes: usize, start: Instant) {
    let time = start.elapsed();
    contain(|| debug!(target: TARGET, %from, %to, bytes, seconds = time.as_secs_f64(), "copy"));
    if is_recording() {
        file::copy(from, to, bytes, start, time);
        statistics::copy(from, to, bytes, time);
    }
}

/// The same for a message from another rank.
pub(crate) fn message(from: u32, bytes: usize, start: Instant) {
    let seconds = start.elapsed().as_secs_f64();
    contain(|| debug!(target: TARGET, from, bytes, seconds, "message"));
    if is_recording() {
        file::message(from, bytes, start);
    }
}

pub(crate) fn eviction(gpu: usize, bytes: usize) {
    contain(|| debug!(target: TARGET, gpu, bytes, "eviction"));
    if is_recording() {
        file::eviction(gpu, bytes);
        statistics::eviction();
    }
}

/// Reports what a context has from now on.
pub(crate) fn resize(context: &ContextId, workers: usize, gpus: usize) {
    contain(|| debug!(target: TARGET, context = context.name, workers, gpus, "resize"));
    if is_recording() {
        file::resize(&context.name, workers, gpus);
        statistics::resize(context, workers);
    }
}

/// Reports a plain call that is about to start. The result reports its end.
pub(crate) fn observe_plain(
    call: &variflow_dispatch::hooks::Observed,
) -> Option<Box<dyn FnOnce()>> {
    if !is_on() {
        return None;
    }
    let name = call.component.rsplit("::").next().unwrap_or(call.component);
    let mut run = Run::new(name, call.variant, call.work);
    (run.cores, run.choice) = (call.cores, Some(Box::new(call.choice)));
    let span = run.span().entered();
    Some(Box::new(move || {
        run.end(None, false);
        drop(span);
    }))
}

impl Run {
    /// A call that is about to enter its variant.
    pub(crate) fn new(component: &'static str, variant: &'static str, work: u64) -> Self {
        Self {
            component,
            variant,
            context: None,
            serial: None,
            work,
            priority: 0,
            cores: None,
            stream: None,
            choice: None,
            operands: Vec::new(),
            shared: Vec::new(),
            parts: Vec::new(),
            start: Instant::now(),
        }
    }

    pub(crate) fn add_operand(&mut self, buffer: &Buffer, access: Access) {
        if let Some((whole, offset)) = buffer.storage().place() {
            self.parts
                .push((self.operands.len() as u32, whole, offset as u64));
        }
        self.operands.push(Operand(
            buffer.number(),
            buffer.size() as u64,
            access.into(),
        ));
    }

    pub(crate) fn add_shared(&mut self, buffer: &Buffer, shared: Shared) {
        self.shared.push((self.operands.len() as u32, shared));
        self.add_operand(buffer, Access::ReadWrite);
    }

    /// The span that the variant runs in.
    pub(crate) fn span(&self) -> Span {
        trace_span!(
            target: TARGET,
            "call",
            component = self.component,
            variant = self.variant,
            context = self.context.as_ref().map(|context| &context.name),
            gpu = self.stream.map(|stream| stream.0),
            work = self.work,
            serial = self.serial,
        )
    }

    /// It has ended. A GPU may have measured how long it was busy with it.
    pub(crate) fn end(&self, measured: Option<Duration>, failed: bool) {
        if is_recording() {
            let time = file::call(self, measured, failed);
            statistics::call(self, time, failed);
        }
    }
}

impl ContextId {
    pub(crate) fn new(number: u64, name: &str) -> Self {
        let name = name.into();
        Self { number, name }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(gpu) => write!(f, "GPU {gpu}"),
            None => f.write_str("host"),
        }
    }
}
