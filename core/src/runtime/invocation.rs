//! What the runtime needs to know of a call. Generated code implements and fills these.

use std::panic::Location;

use super::{Ambient, Buffer, Context, Site, Table};
use crate::error::Origin;
use crate::variant::Access;
use crate::{Error, Result};

/// A component with its arguments.
///
/// # Safety
/// `operands` visits the same buffers with the same access every time. `run` and `check` touch
/// no other buffer, and none beyond its access. Whoever submits it borrows each container: shared
/// for reading, exclusively for writing.
pub unsafe trait Invocation {
    /// What the component returns.
    type Output;

    /// The component's variants.
    fn table(&self) -> &'static Table;

    /// Visits each buffer, with the index of its parameter in the variants' flow signatures.
    fn operands(&self, visit: &mut impl FnMut(usize, &Buffer, Access));

    /// Whether `variant` may run this call on the candidate in `ambient`. Every earlier call that
    /// conflicts with this one is over, so a valid host copy that the call reads may be looked at.
    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal>;

    /// Runs `variant`. It may be called again, with the same or another one.
    ///
    /// # Safety
    /// `check` has passed for it. Each operand is ready where the variant's annotation wants it,
    /// and nothing else has conflicting access until this returns.
    unsafe fn run(&self, variant: usize, site: &Site<'_>) -> Result<Self::Output>;
}

/// Why a variant does not fit a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Its `valid_if` is false.
    Condition,
    /// A matrix is in the wrong format. The text completes "it needs ...".
    Format(&'static str),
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
    /// Higher runs sooner.
    pub priority: i32,
    /// By default, the thread's current one.
    pub context: Option<Context>,
    /// The only variant that may run it.
    pub variant: Option<usize>,
    /// The only GPU that may run it. No CPU variant will.
    pub gpu: Option<usize>,
    /// Makes the call fail in its turn: a broken `requires`, or an unknown variant.
    pub refused: Option<Error>,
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
        }
    }

    /// Keeps the context that this thread has entered, for a call that is made later or elsewhere.
    pub(crate) fn keep_entered_context(&mut self) {
        if self.context.is_none()
            && let Some(entered) = super::context::entered()
        {
            self.context = Some(entered);
        }
    }

    /// Whether the choice of a variant is all the runtime's.
    #[inline(always)]
    pub(super) fn is_ordinary(&self) -> bool {
        self.variant.is_none() && self.gpu.is_none() && self.refused.is_none()
    }

    #[inline(always)]
    pub(super) fn work_of(&self, invocation: &impl Invocation) -> u64 {
        self.work.unwrap_or_else(|| {
            let mut bytes = 0;
            invocation.operands(&mut |_, buffer, _| bytes += buffer.size() as u64);
            bytes
        })
    }

    pub(super) fn origin(&self, table: &Table, variant: Option<usize>) -> Origin {
        table.origin(variant, self.location)
    }
}

/// The part of an [`Invocation`] that choosing needs, behind a pointer, so that the code which
/// chooses is compiled once.
pub(super) trait Subject {
    fn table(&self) -> &'static Table;
    fn each_operand(&self, visit: &mut dyn FnMut(usize, &Buffer, Access));
    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal>;
    fn work(&self, request: &Request) -> u64;
    /// Whether the host can read all that the call reads: none is stale or poisoned.
    fn reads_from_host(&self) -> bool;
    /// Gets every operand ready for a CPU variant.
    fn prepare_host(&self) -> Result<()>;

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
    fn table(&self) -> &'static Table {
        Invocation::table(self)
    }

    fn each_operand(&self, mut visit: &mut dyn FnMut(usize, &Buffer, Access)) {
        self.operands(&mut visit);
    }

    fn check(&self, variant: usize, ambient: &Ambient<'_>) -> Result<(), Refusal> {
        Invocation::check(self, variant, ambient)
    }

    fn work(&self, request: &Request) -> u64 {
        request.work_of(self)
    }

    fn reads_from_host(&self) -> bool {
        let mut all = true;
        self.operands(&mut |_, buffer, access| {
            all &= !access.reads() || buffer.is_readable_on_host()
        });
        all
    }

    fn prepare_host(&self) -> Result<()> {
        let mut outcome = Ok(());
        self.operands(&mut |_, buffer, access| {
            if outcome.is_ok() {
                outcome = buffer.storage().prepare_host(access);
            }
        });
        outcome
    }
}
