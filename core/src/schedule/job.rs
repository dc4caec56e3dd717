//! A planned call, as schedulers and executors hold it.
//!
//! A call has one [`Job`] at most, and holding it is the right to run the call and to say how that
//! went. It is all that an executor knows of the floors above it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use variflow_dispatch::choose::Reason;

use crate::error::Origin;
use crate::graph::Pending;
use crate::memory::{ASSIGNED, Buffer, Environment};
use crate::variant::{Access, Processor};
use crate::{Error, Result};

/// How a call is to run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Plan {
    /// The index in the component's table of variants.
    pub(crate) variant: u32,
    /// How many workers a parallel variant is to have. It is zero for any other.
    pub(crate) width: u32,
    /// Its estimated run, or zero if there is nothing to go by.
    pub(crate) nanos: u64,
    /// What it adds to the backlog of its GPU, or of its context's workers.
    pub(crate) booked: u64,
    pub(crate) gpu: Option<u8>,
    /// The worker whose cache may still hold the largest operand that it writes.
    pub(crate) cached_on: Option<u16>,
    /// The variant that its hints prefer, which with its work and class names its bucket.
    pub(crate) preferred: Option<u16>,
    pub(crate) reason: Option<Reason>,
    pub(crate) is_timed: bool,
    /// It is timed with the coarse clock, in case it is very slow.
    pub(crate) is_watched: bool,
    /// The CPU is to run it, and some input is only on a GPU.
    pub(crate) downloads: bool,
    /// It was made before every variant had been timed, so a worker has it made again.
    pub(crate) is_provisional: bool,
    /// It runs inside the variant that made the call, on that variant's workers.
    pub(crate) is_nested: bool,
    /// A thread of the program may run or launch it.
    pub(crate) suits_callers: bool,
}

/// How a job left its executor.
pub(crate) enum Report {
    /// It has finished. A device, a team's leader or the simulator says how long it took, if that is known.
    Ended(Result<()>, Option<f64>),
    /// Its inputs have been brought to the host, or could not be.
    Fetched(Result<()>),
    /// Its variant could not start on its GPU, and has touched no data.
    Declined(Error),
    /// It has not started, and is to be planned again.
    Withdrawn,
    /// The same, for the last time: a worker is about to start it.
    Reconsidered,
    /// A scheduler has let go of it without handing it out.
    Dropped,
}

/// The thread that makes a report. It is handed the calls that become ready for its own executor,
/// which saves a queue and a wake-up, and finds the data in its cache.
pub(crate) trait Runner {
    /// Whether it runs calls of the context with this count, on this GPU or on the CPU.
    fn serves(&self, context: &Pending, gpu: Option<u8>) -> bool;

    fn take(&mut self, job: Job);

    /// Returns whether it will tell the context's count of this ended call itself, in a batch.
    fn counts_end(&mut self) -> bool {
        false
    }
}

/// A call's side of its job. Only the holder of the job may use the `unsafe` methods, one at a time.
pub(crate) trait Handle: Send + Sync {
    /// The count of its context, which also tells contexts apart.
    fn context(&self) -> &Pending;
    fn may_use_gpu(&self, gpu: usize) -> bool;
    fn start(&self) -> bool;
    unsafe fn plan(&self) -> &Plan;
    unsafe fn origin(&self) -> Origin;
    unsafe fn variant_id(&self) -> usize;
    unsafe fn operands(&self, visit: &mut dyn FnMut(&Buffer, Access, Processor));
    unsafe fn run(&self, env: &Environment<'_>) -> Result<()>;
    unsafe fn launched(&self, outcome: &Result<()>, runner: Option<&mut dyn Runner>);
    unsafe fn report(self: Arc<Self>, report: Report, runner: Option<&mut dyn Runner>);
}

/// A ready call that is waiting for a worker.
pub struct Job {
    /// Taken by the report.
    handle: Option<Arc<dyn Handle>>,
    // A queue goes by these, and would otherwise pull each call into its own core's cache.
    priority: i32,
    cached_on: Option<u16>,
    nanos: u64,
}

impl Job {
    /// # Safety
    /// The call has all of its turns and a plan. Nothing else touches it until the report.
    #[inline]
    pub(crate) unsafe fn new(
        handle: Arc<dyn Handle>,
        priority: i32,
        cached_on: Option<u16>,
        nanos: u64,
    ) -> Self {
        Self {
            handle: Some(handle),
            priority,
            cached_on,
            nanos,
        }
    }

    /// The component's name.
    pub fn component(&self) -> &'static str {
        self.origin().component
    }

    /// Higher should run sooner. It is zero unless the call set it.
    #[inline]
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// How long it should run, if the model knows.
    pub fn predicted(&self) -> Option<Duration> {
        (self.nanos != 0).then(|| Duration::from_nanos(self.nanos))
    }

    /// Whether it is known to take less than this.
    #[inline]
    pub(crate) fn is_under(&self, nanos: u64) -> bool {
        (1..nanos).contains(&self.nanos)
    }

    #[inline]
    pub(crate) fn cached_on(&self) -> Option<usize> {
        self.cached_on.map(|worker| usize::from(worker & !ASSIGNED))
    }

    /// Whether what it writes has been assigned to a worker, and not to this one.
    #[inline]
    pub(crate) fn is_for_other_than(&self, worker: usize) -> bool {
        self.cached_on.is_some_and(|it| it & ASSIGNED != 0) && self.cached_on() != Some(worker)
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        // SAFETY: this is the call's one job, and whatever changes the call borrows it exclusively.
        unsafe { self.handle().plan() }
    }

    /// Asks for its call, which this thread expects to run soon.
    #[inline]
    pub(crate) fn prefetch(&self) {
        let handle = self.handle();
        crate::thread::prefetch_shared(std::ptr::from_ref(handle).cast(), size_of_val(handle));
    }

    /// The call, as an error names it.
    pub(crate) fn origin(&self) -> Origin {
        // SAFETY: as in `plan`.
        unsafe { self.handle().origin() }
    }

    /// Equal for the calls of one variant of one component instance.
    pub(crate) fn variant_id(&self) -> usize {
        // SAFETY: as in `plan`.
        unsafe { self.handle().variant_id() }
    }

    /// Equal to its task's, and to no other live call's.
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self.handle()).addr()
    }

    /// Equal for the calls of one context.
    pub(crate) fn context_id(&self) -> usize {
        std::ptr::from_ref(self.handle().context()).addr()
    }

    /// Whether its context still has this GPU.
    pub(crate) fn may_use_gpu(&self, gpu: usize) -> bool {
        self.handle().may_use_gpu(gpu)
    }

    /// Visits each operand, with the memory in which the variant wants it.
    pub(crate) fn operands(&mut self, mut visit: impl FnMut(&Buffer, Access, Processor)) {
        // SAFETY: this is the call's one job, borrowed exclusively.
        unsafe { self.handle().operands(&mut visit) }
    }

    /// Runs a CPU variant on this thread: that of `worker`, or of a team of `width`, if either.
    #[inline]
    pub(crate) fn run_on_host(&mut self, worker: Option<usize>, width: u32) -> Result<()> {
        // SAFETY: as in `operands`. For the host, the call gets its own operands ready.
        unsafe { self.handle().run(&Environment::on_host(worker, width)) }
    }

    /// Returns whether a GPU variant may be entered. If not, the call has been cancelled.
    pub(crate) fn start(&self) -> bool {
        self.handle().start()
    }

    /// Enters a GPU variant.
    ///
    /// # Safety
    /// Each operand is ready where the variant wants it, and `env` knows where that is.
    pub(crate) unsafe fn run_on_gpu(&mut self, env: &Environment<'_>) -> Result<()> {
        // SAFETY: as in `operands`, and the caller did the rest.
        unsafe { self.handle().run(env) }
    }

    /// Its work is on a stream, so the calls behind it may follow there. From here on it has no
    /// operands, and can only be ended. An error poisons what it writes.
    pub(crate) fn launched(&mut self, outcome: &Result<()>, runner: Option<&mut dyn Runner>) {
        // SAFETY: as in `operands`.
        unsafe { self.handle().launched(outcome, runner) }
    }

    #[inline]
    pub(crate) fn report(mut self, report: Report, runner: Option<&mut dyn Runner>) {
        if let Some(handle) = self.handle.take() {
            // SAFETY: this was the call's one job.
            unsafe { handle.report(report, runner) }
        }
    }

    #[inline]
    fn handle(&self) -> &dyn Handle {
        self.handle.as_deref().expect("only a report takes it")
    }
}

impl Drop for Job {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            // SAFETY: this was the call's one job.
            unsafe { handle.report(Report::Dropped, None) }
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("component", &self.component())
            .field("priority", &self.priority)
            .field("predicted", &self.predicted())
            .finish()
    }
}
