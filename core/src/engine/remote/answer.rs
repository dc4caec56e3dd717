//! Something that another rank is to send, and that the program waits for.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;

use once_cell::race::OnceBox;

use crate::engine::signal::Signal;
use crate::engine::wait;
use crate::{Error, ErrorKind, Result, thread};

/// Some bytes, or an error. Clones are the same answer.
#[derive(Clone)]
pub struct Answer(Arc<Signal<Vec<u8>>>);

impl Default for Answer {
    fn default() -> Self {
        Self(Arc::new(Signal::new()))
    }
}

impl Answer {
    /// Wakes whoever waits.
    pub fn give(self, bytes: Result<Vec<u8>>) {
        thread::contain(|| self.0.set(Some(bytes)));
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_given(&self) -> bool {
        self.0.is_set()
    }

    /// Waits as for a task. Only one clone may.
    pub fn wait(self) -> Result<Vec<u8>> {
        wait::for_signal(&self.0, None)?;
        self.0.take().expect("only one waits")
    }
}

/// A call that another rank runs. That is asked how it has ended only if the program wants to know.
pub(in crate::engine) struct Elsewhere<T> {
    pub(in crate::engine) rank: u32,
    /// Whether `T` is `()`. No other result can travel.
    is_unit: bool,
    serial: u64,
    answer: OnceBox<Answer>,
    result: PhantomData<fn() -> T>,
}

impl<T> Elsewhere<T> {
    #[inline]
    pub(in crate::engine) fn new(rank: u32, serial: u64) -> Self
    where
        T: 'static,
    {
        Self {
            rank,
            is_unit: TypeId::of::<T>() == TypeId::of::<()>(),
            serial,
            answer: OnceBox::new(),
            result: PhantomData,
        }
    }

    /// Set when the call has ended.
    #[cold]
    pub(in crate::engine) fn signal(&self) -> &Signal<Vec<u8>> {
        let ask = || Box::new(super::back_end().ask(self.rank, self.serial));
        &self.answer.get_or_init(ask).0
    }

    #[cold]
    pub(in crate::engine) fn take(&self) -> Option<Result<T>> {
        Some(self.signal().take()?.and_then(|_| match self.is_unit {
            // SAFETY: `T` is `()`.
            true => Ok(unsafe { std::mem::transmute_copy(&()) }),
            false => {
                let message = format!(
                    "the call has run on rank {}, which alone has its result: have it write a \
                     distributed container",
                    self.rank
                );
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
        }))
    }
}
