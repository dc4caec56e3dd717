//! What the engine needs to know of a call. Generated code implements and fills these.

use std::any::Any;
use std::panic::Location;

use super::Sharing;
use super::context::{self, Context};
use crate::memory::{Buffer, Environment};
use crate::plan::{Ambient, Query, Refusal, Subject, TableRef};
use crate::variant::{Access, Hint};
use crate::{Error, Result};

/// Smaller data is not worth keeping on one worker.
const CACHED_BYTES: usize = 4 << 10;

/// A component with its arguments.
///
/// # Safety
/// `operands` visits the same buffers with the same access every time, but for what the engine puts
/// into an `accumulator`, which is the one handle through which that operand is reached. `run` and `check` touch
/// no other buffer, and none beyond its access. Whoever submits it borrows each container: shared
/// for reading, exclusively for writing.
pub unsafe trait Invocation {
    /// What the component returns.
    type Output;

    /// Whether it may share an operand with other calls, and whether by a reduction.
    const SHARES: bool = false;
    /// See [`SHARES`](Self::SHARES).
    const REDUCES: bool = false;

    /// How it shares a buffer of this parameter, if it does.
    fn sharing(&self, _parameter: usize, _access: Access) -> Option<Sharing> {
        None
    }

    /// Its handle to the container that it reduces into.
    fn accumulator(&mut self, _parameter: usize) -> Option<&mut dyn Any> {
        None
    }

    /// The component's variants.
    fn table(&self) -> TableRef;

    /// Visits each buffer, with the index of its parameter in the variants' flow signatures.
    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access));

    /// Whether `variant` may run this call on the candidate in `ambient`. Every earlier call that
    /// conflicts with this one is over, so a valid host copy that the call reads may be looked at.
    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal>;

    /// The value of one of a variant's hints. It is asked only after `check` has passed.
    fn hint(&self, _variant: usize, _hint: Hint, _ambient: &Ambient<'_>) -> f64 {
        0.0
    }

    /// Runs `variant`. It may be called again, with the same or another one.
    ///
    /// # Safety
    /// `check` has passed for it. Each operand is ready where the variant's annotation wants it,
    /// and nothing else has conflicting access until this returns.
    unsafe fn run(&self, variant: usize, env: &Environment<'_>) -> Result<Self::Output>;
}

/// How one call is to be made.
#[derive(Clone)]
pub struct Request {
    /// The call site.
    pub location: &'static Location<'static>,
    /// The component's `work`; by default, the bytes of the operands.
    pub work: Option<u64>,
    /// A hash of the component's `class`.
    pub class: u64,
    /// Higher runs sooner. It is an `i32`, widened because padding makes copies of this slow.
    pub priority: i64,
    /// By default, the thread's current one.
    pub context: Option<Context>,
    /// The only variant that may run it.
    pub variant: Option<usize>,
    /// The only GPU that may run it. No CPU variant will.
    pub gpu: Option<usize>,
    /// Makes the call fail in its turn: a broken `requires`, or an unknown variant.
    pub refused: Option<Error>,
    /// Its number among a cluster's calls, if other ranks may ask how it has ended, and otherwise zero.
    pub serial: u64,
}

impl Request {
    /// A plain call from the caller's line.
    #[inline]
    #[track_caller]
    pub fn here() -> Self {
        Self {
            location: Location::caller(),
            work: None,
            class: 0,
            priority: 0,
            context: None,
            variant: None,
            gpu: None,
            refused: None,
            serial: 0,
        }
    }

    /// Keeps the context that this thread has entered, for a call that is made later or elsewhere.
    pub(crate) fn keep_entered_context(&mut self) {
        self.context = self.context.take().or_else(context::entered);
    }

    /// Whether nothing that it says keeps the call off the submitting thread.
    #[inline(always)]
    pub(super) fn may_run_inline(&self) -> bool {
        self.gpu.is_none() && self.refused.is_none()
    }

    #[inline(always)]
    pub(super) fn query(&self, invocation: &impl Invocation) -> Query {
        let work = self.work.unwrap_or_else(|| {
            let mut bytes = 0;
            invocation.operands(&mut |_, buffer, _| bytes += buffer.size() as u64);
            bytes
        });
        Query {
            work,
            class: self.class,
            variant: self.variant.map(|variant| variant as u32),
            gpu: self.gpu,
        }
    }
}

/// What the engine does with all of a call's operands at once.
pub(super) trait Arguments: Subject {
    /// Whether the host can read all that the call reads, none being stale or poisoned; and the
    /// worker that last wrote the largest operand that the call writes.
    fn whereabouts(&self) -> (bool, Option<u16>);

    /// Gets every operand ready for a CPU variant, on this worker if any.
    fn prepare_host(&self, worker: Option<usize>) -> Result<()>;

    fn poisoned_input(&self) -> Option<Error> {
        let mut cause = None;
        self.each_operand(&mut |_, buffer, access| {
            if access.reads() && cause.is_none() {
                cause = buffer.storage().poison();
            }
        });
        cause
    }

    fn poison_outputs(&self, cause: &Error) {
        self.each_operand(&mut |_, buffer, access| {
            if access.writes() {
                buffer.storage().set_poison(cause);
            }
        });
    }
}

impl<I: Invocation> Subject for I {
    fn each_operand(&self, mut visit: &mut dyn FnMut(usize, &Buffer, Access)) {
        self.operands(&mut visit);
    }

    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal> {
        Invocation::check(self, variant, ambient)
    }

    #[inline]
    fn hint(&self, variant: usize, hint: Hint, ambient: &Ambient<'_>) -> f64 {
        Invocation::hint(self, variant, hint, ambient)
    }
}

impl<I: Invocation> Arguments for I {
    fn whereabouts(&self) -> (bool, Option<u16>) {
        let (mut on_host, mut largest, mut worker) = (true, CACHED_BYTES, None);
        self.operands(&mut |_, buffer, access| {
            on_host &= !access.reads() || buffer.is_readable_on_host();
            if access.writes() && buffer.size() >= largest {
                (largest, worker) = (buffer.size(), buffer.last_writer());
            }
        });
        (on_host, worker)
    }

    fn prepare_host(&self, worker: Option<usize>) -> Result<()> {
        let mut outcome = Ok(());
        self.operands(&mut |_, buffer, access| {
            if outcome.is_ok() {
                outcome = buffer.storage().prepare_host(access);
            }
            if access.writes() && buffer.size() >= CACHED_BYTES {
                buffer.set_last_writer(worker);
            }
        });
        outcome
    }
}
