//! The result of a call, which may not be there yet.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use super::rank::Elsewhere;
use super::signal::Signal;
use super::state::Header;
use super::{Context, exit, wait};
use crate::{Error, ErrorKind, Result};

/// A call that has been made. [`wait`](Self::wait) for it, or `.await` it on any executor.
///
/// Dropping it lets the call go on. If the call then fails, its error comes from reading what it
/// writes, or from [`wait_all`](super::wait_all).
pub struct Task<T = ()>(State<T>);

enum State<T> {
    /// Empty once a poll has taken it.
    Done(Option<Result<T>>),
    Pending(Arc<dyn Awaited<T>>),
    Elsewhere(Elsewhere<T>),
}

/// A pending call, as its task sees it.
pub(super) trait Awaited<T>: Send + Sync {
    fn header(&self) -> &Header;
    fn result(&self) -> &Signal<T>;
}

impl<T> Task<T> {
    #[inline]
    pub(super) fn ready(result: Result<T>) -> Self {
        Self(State::Done(Some(result)))
    }

    #[inline]
    pub(super) fn pending(call: Arc<dyn Awaited<T>>) -> Self {
        Self(State::Pending(call))
    }

    /// That of a call which another rank runs.
    #[inline]
    pub(super) fn elsewhere(rank: u32, serial: u64) -> Self
    where
        T: 'static,
    {
        Self(State::Elsewhere(Elsewhere::new(rank, serial)))
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            State::Done(_) => true,
            State::Pending(call) => call.result().is_set(),
            State::Elsewhere(call) => call.signal().is_set(),
        }
    }

    /// Blocks until the call has finished, and returns its result or the root cause of its failure.
    ///
    /// Meanwhile this thread may run short calls. Inside a variant, or on a context that has no
    /// workers, waiting for an unfinished call is an error.
    #[inline]
    pub fn wait(mut self) -> Result<T> {
        match self.0 {
            State::Done(Some(Ok(output))) => Ok(output),
            _ => self.wait_in_place(),
        }
    }

    /// [`wait`](Self::wait), after whose failure the call can still be cancelled.
    #[inline]
    pub(crate) fn wait_in_place(&mut self) -> Result<T> {
        match &self.0 {
            State::Done(_) => {}
            State::Pending(call) => wait::for_signal(call.result(), Some(&call.header().context))?,
            State::Elsewhere(call) => wait::for_signal(call.signal(), None)?,
        }
        self.take()
    }

    /// Skips the call if it has not started, and returns whether it is skipped.
    ///
    /// A skipped call still ends in its turn. It fails with [`ErrorKind::Cancelled`] and poisons what
    /// it writes, so calls that read that are skipped too. [`wait_all`](super::wait_all) does not
    /// report it. A call that has started is not interrupted.
    pub fn cancel(&self) -> bool {
        match &self.0 {
            State::Done(_) | State::Elsewhere(_) => false,
            State::Pending(call) => call.header().progress.cancel(),
        }
    }

    #[inline]
    pub(super) fn context(&self) -> Option<&Context> {
        match &self.0 {
            State::Done(_) | State::Elsewhere(_) => None,
            State::Pending(call) => Some(&call.header().context),
        }
    }

    /// Equal to its job's, and to no other live call's.
    pub(crate) fn id(&self) -> usize {
        match &self.0 {
            State::Done(_) | State::Elsewhere(_) => 0,
            State::Pending(call) => Arc::as_ptr(call).addr(),
        }
    }

    /// A test of whether it has finished that outlives it, unless it has finished already.
    pub(super) fn watch(&self) -> Option<Box<dyn Fn() -> bool + Send>>
    where
        T: 'static,
    {
        match &self.0 {
            State::Pending(call) if !call.result().is_set() => {
                let call = Arc::clone(call);
                Some(Box::new(move || call.result().is_set()))
            }
            _ => None,
        }
    }

    #[inline]
    fn take(&mut self) -> Result<T> {
        let result = match &mut self.0 {
            State::Done(result) => result.take(),
            State::Pending(call) => call.result().take(),
            State::Elsewhere(call) => call.take(),
        };
        result
            .unwrap_or_else(|| Err(taken()))
            .map_err(exit::deliver)
    }
}

#[cold]
fn taken() -> Error {
    let message = "this task's result has been taken already";
    Error::new(ErrorKind::InvalidInput, message)
}

impl<T> Unpin for Task<T> {}

/// Polling never blocks, and runs no call.
impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<T>> {
        match &self.0 {
            State::Pending(call) if !call.result().subscribe(task.waker()) => {
                wait::forbid_awaiting_inside_variant()?;
                call.header().context.threads().need_every_worker();
                Poll::Pending
            }
            State::Elsewhere(call) if !call.signal().subscribe(task.waker()) => {
                wait::forbid_awaiting_inside_variant()?;
                Poll::Pending
            }
            _ => Poll::Ready(self.take()),
        }
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Task");
        match &self.0 {
            State::Elsewhere(call) => fields.field("rank", &call.rank),
            _ => fields.field("is_finished", &self.is_finished()),
        }
        .finish()
    }
}
