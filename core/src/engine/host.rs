//! The program's own reads and writes of a buffer, which wait in its line as calls do.
//!
//! The thread that grants such a turn gives it up again, so a waiter that goes away blocks nothing.

use std::any::Any;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use bytemuck::Pod;

use super::ready::ReadyList;
use super::signal::Signal;
use super::{startup, wait};
use crate::graph::{Queued, Waiter};
use crate::memory::Buffer;
use crate::variant::Access;
use crate::{Error, Result, gpu, thread};

struct HostAccess {
    buffer: Buffer,
    writes: bool,
    /// It also brings the buffer to the host, off the waiting thread.
    downloads: bool,
    signal: Arc<Signal<()>>,
}

impl Buffer {
    /// Waits for earlier calls, and gets the host copy ready for `access`. It stays so until the
    /// next call that writes it or, after a write, the next call of any kind.
    ///
    /// # Safety
    /// The caller borrows the container: exclusively, if `access` writes.
    #[inline]
    pub unsafe fn bring_to_host(&self, access: Access) -> Result<()> {
        self.check_host(access)?;
        if access.writes() {
            // What the program has replaced was not worth moving.
            self.storage().gain_forgone.reset();
        }
        if self.is_at_hand(access) {
            return Ok(());
        }
        self.wait_for_turn(access)?;
        self.storage().prepare_host(access).map_err(Error::seen)
    }

    /// [`bring_to_host`](Self::bring_to_host) for some of the elements, to read and perhaps write.
    ///
    /// # Safety
    /// The caller borrows the container: exclusively, if it `writes`. The elements are `T`s, and
    /// include `range`.
    pub(crate) unsafe fn bring_range_to_host<T>(
        &self,
        range: Range<usize>,
        writes: bool,
    ) -> Result<*mut [T]> {
        let access = if writes {
            Access::ReadWrite
        } else {
            Access::Read
        };
        self.check_host(access)?;
        if !self.is_at_hand(access) {
            self.wait_for_turn(access)?;
            let bytes = range.start * size_of::<T>()..range.end * size_of::<T>();
            self.storage()
                .prepare_range(bytes, writes)
                .map_err(Error::seen)?;
        }
        let first = self.host::<T>().cast::<T>().wrapping_add(range.start);
        Ok(std::ptr::slice_from_raw_parts_mut(first, range.len()))
    }

    /// Waits, and fails, as a read on the host would, but downloads nothing.
    pub(crate) fn wait_for_writers(&self) -> Result<()> {
        self.check_host(Access::Read)?;
        self.wait_for_turn(Access::Read)?;
        self.storage().wait_for_devices().map_err(Error::seen)
    }

    /// Takes the elements out.
    ///
    /// # Safety
    /// The caller gives up the container, and `T` is the type of the elements.
    pub(crate) unsafe fn into_vec<T: Pod>(self) -> Result<Vec<T>> {
        if self.home().is_some() {
            // SAFETY: the caller's promise. Sends may still be reading it, so it is copied.
            return unsafe {
                self.bring_to_host(Access::Read)
                    .map(|()| (*self.host()).to_vec())
            };
        }
        // SAFETY: the container is the caller's alone. After a write access no call is pending
        // and no device copy is left to evict, so nothing touches the memory again.
        unsafe {
            self.bring_to_host(Access::ReadWrite)?;
            Ok(self.storage().take_host())
        }
    }

    /// Waits until the earlier calls that conflict with `access` are over.
    pub(crate) fn wait_for_turn(&self, access: Access) -> Result<()> {
        if self.turns().is_free(access.writes()) {
            return Ok(());
        }
        wait::forbid_inside_variant()?;
        wait::for_signal(&HostAccess::send(self, access.writes(), false), None)
    }
}

/// Gets the host copy ready for reading, with no blocking and no work on this thread.
pub(crate) async fn fetch(buffer: &Buffer) -> Result<()> {
    buffer.check_host(Access::Read)?;
    if buffer.is_at_hand(Access::Read) {
        return Ok(());
    }
    if !buffer.turns().is_free(false) {
        wait::forbid_awaiting_inside_variant()?;
        startup::current()?.threads().need_every_worker();
    }
    let signal = HostAccess::send(buffer, false, true);
    let outcome = poll_fn(|task| match signal.subscribe(task.waker()) {
        true => Poll::Ready(signal.take().expect("the signal is set")),
        false => Poll::Pending,
    });
    outcome.await.map_err(super::exit::deliver)
}

impl HostAccess {
    fn send(buffer: &Buffer, writes: bool, downloads: bool) -> Arc<Signal<()>> {
        let signal = Arc::new(Signal::new());
        let access = Arc::new(Self {
            buffer: buffer.clone(),
            writes,
            downloads,
            signal: Arc::clone(&signal),
        });
        let mut access = Some(access);
        buffer.turns().take(writes, || {
            Queued::new(access.take().expect("it waits once"))
        });
        if let Some(access) = access {
            let mut ready = ReadyList::default();
            access.grant(&mut ready);
            ready.dispatch(None);
        }
        signal
    }

    fn end(self: Arc<Self>, ready: &mut ReadyList) {
        let outcome = match self.downloads {
            true => self.buffer.storage().prepare_host(Access::Read),
            false => Ok(()),
        };
        let turns = self.buffer.turns();
        // SAFETY: it is granted one turn, and this follows that.
        unsafe { turns.give_up(self.writes, |next| next.grant(ready)) };
        let signal = Arc::clone(&self.signal);
        // So that dropping the container afterwards frees its memory there and then.
        drop(self);
        thread::contain(|| signal.set(Some(outcome)));
    }
}

impl Waiter for HostAccess {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        ReadyList::of(ready).push_step(Box::new(|ready| {
            if !self.downloads || self.buffer.is_valid_on(None) {
                return self.end(ready);
            }
            gpu::in_background(|| {
                let mut ready = ReadyList::default();
                self.end(&mut ready);
                ready.dispatch(None);
            });
        }));
    }
}
