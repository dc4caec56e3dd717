//! Sends, receives and drops of copies, which wait in a buffer's line as calls do.
//!
//! Each counts as a pending call of the default context, so waits and backpressure cover it.

use std::any::Any;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::engine::ready::ReadyList;
use crate::engine::{Context, MOST_PENDING, backpressure, startup, submit, wait};
use crate::graph::{Queued, Waiter};
use crate::memory::{Buffer, Home, Outdated};
use crate::variant::Access;
use crate::{Error, ErrorKind, Result, gpu, observe};

type Start = Box<dyn FnOnce(Turn) + Send>;

enum Work {
    Send(Start),
    /// With the rank that it is from.
    Receive(u32, Start),
    Fill(Vec<u8>),
    Discard(Outdated),
}

struct Waiting(Mutex<Option<(Place, Work)>>);

/// A place in a buffer's line.
struct Place {
    buffer: Buffer,
    writes: bool,
    context: Option<&'static Context>,
}

/// A send's or a receive's turn on its buffer. Any thread may end it.
pub struct Turn {
    /// Taken at its end.
    place: Option<Place>,
    /// Why there is nothing to send, if there is not.
    poison: Option<Error>,
    /// What is sent in the place of a grid's tile, whose readers may write its margin meanwhile.
    snapshot: OnceCell<Vec<u8>>,
    /// A receive's sender, and when its data began to arrive, if somebody listens.
    arrival: Option<(u32, Instant)>,
}

/// Calls `start` when the calls so far have written `buffer`, and it is on the host. That may be at
/// once, or on any thread, and `start` must not end the turn itself.
///
/// # Safety
/// The container is borrowed, or the call that writes it has just been put in line.
pub unsafe fn send(buffer: &Buffer, start: Start) {
    line_up(buffer, Work::Send(start));
}

/// The same for when the calls so far are done with it.
///
/// # Safety
/// The program has no reference into it, and can get none without waiting in its line.
pub unsafe fn receive(buffer: &Buffer, from: u32, start: Start) {
    line_up(buffer, Work::Receive(from, start));
}

/// Frees this rank's copy of another's buffer, when the calls so far are done with it.
///
/// # Safety
/// As for [`receive`].
pub unsafe fn discard(buffer: &Buffer) {
    line_up(buffer, Work::Discard(Outdated::new(buffer)));
}

/// # Safety
/// As for [`receive`].
pub(super) unsafe fn fill(buffer: &Buffer, element: Vec<u8>) {
    line_up(buffer, Work::Fill(element));
}

/// Holds back a thread whose calls run elsewhere, and leave only messages here.
pub fn make_room() {
    let Some(context) = startup::started() else {
        return;
    };
    if context.inner().pending.count() >= MOST_PENDING {
        // If the wait cannot end, the thread goes on.
        let _ = wait::for_pending(context, MOST_PENDING / 2, None);
    }
    backpressure::hold_back_by_bytes(context, 0);
}

fn line_up(buffer: &Buffer, work: Work) {
    let (writes, context) = (!matches!(work, Work::Send(..)), startup::default().ok());
    context.map(|context| context.inner().pending.begin());
    let place = Place {
        buffer: buffer.clone(),
        writes,
        context,
    };
    let mut own = Some((place, work));
    let waiter = || Queued::new(Arc::new(Waiting(Mutex::new(own.take()))));
    if buffer.turns().take(writes, waiter)
        && let Some((place, work)) = own
    {
        let mut ready = ReadyList::default();
        place.begin(work, &mut ready);
        ready.dispatch(None);
    }
}

impl Waiter for Waiting {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        let (place, work) = self.0.lock().take().expect("it is granted one turn");
        ReadyList::of(ready).push_step(Box::new(|ready| place.begin(work, ready)));
    }
}

impl Place {
    fn begin(self, work: Work, ready: &mut ReadyList) {
        let storage = self.buffer.storage();
        match work {
            Work::Receive(from, start) => start(self.into_turn(Some(from), None)),
            Work::Send(start) => {
                let is_on_host = storage.is_valid_on(None);
                let send = move || {
                    let poison = self.buffer.storage().prepare_host(Access::Read).err();
                    start(self.into_turn(None, poison));
                };
                match is_on_host {
                    true => send(),
                    false => gpu::in_background(send),
                }
            }
            Work::Fill(element) => {
                if storage.prepare_host(Access::Write).is_ok() && !element.is_empty() {
                    // SAFETY: it is ready for writing on the host, in this turn.
                    let places = unsafe { &mut *self.buffer.host_bytes() };
                    let places = places.chunks_exact_mut(element.len());
                    places.for_each(|place| place.copy_from_slice(&element));
                }
                self.leave(ready);
            }
            Work::Discard(outdated) => {
                storage.discard();
                drop(outdated);
                self.leave(ready);
            }
        }
    }

    fn into_turn(self, from: Option<u32>, poison: Option<Error>) -> Turn {
        Turn {
            place: Some(self),
            poison,
            snapshot: OnceCell::new(),
            arrival: from
                .filter(|_| observe::is_on())
                .map(|from| (from, Instant::now())),
        }
    }

    fn leave(self, ready: &mut ReadyList) {
        let turns = self.buffer.turns();
        // SAFETY: a place is begun only in its turn, and this uses it up.
        unsafe { turns.give_up(self.writes, |next| next.grant(ready)) };
        if let Some(context) = self.context {
            context.inner().pending.end(1);
        }
    }
}

impl Turn {
    /// Lends what a send is to send. It stays in place, and as it is, until the turn ends.
    pub fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        match (&self.place, &self.poison) {
            (
                Some(Place {
                    buffer,
                    writes: false,
                    ..
                }),
                None,
            ) => {
                // SAFETY: it is ready for reading on the host, and the turn keeps writers out.
                let bytes = || unsafe { &*buffer.host_bytes() };
                let snapshot = || buffer.storage().undisturbed(|| bytes().to_vec());
                Ok(read(match buffer.home().is_some_and(Home::has_margin) {
                    true => self.snapshot.get_or_init(snapshot),
                    false => bytes(),
                }))
            }
            (_, poison) => Err(poison.clone().unwrap_or_else(abandoned)),
        }
    }

    /// Where a receive is to put what comes. A copy takes its memory only now.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        let place = self.place.as_ref().filter(|place| place.writes)?;
        place.buffer.storage().prepare_host(Access::Write).ok()?;
        // Until now it has only waited for its sender.
        self.arrival = self.arrival.map(|(from, _)| (from, Instant::now()));
        // SAFETY: it is ready for writing on the host, in this turn. Any bytes are valid elements.
        Some(unsafe { &mut *place.buffer.host_bytes() })
    }

    /// Lets the calls behind it go on. A receive's error poisons its buffer. If `may_run_calls`, a tiny
    /// call that this makes ready runs here, which saves waking a worker.
    pub fn end(mut self, outcome: Result<()>, may_run_calls: bool) {
        self.finish(outcome, may_run_calls);
    }

    fn finish(&mut self, outcome: Result<()>, may_run_calls: bool) {
        let Some(place) = self.place.take() else {
            return;
        };
        match (outcome, self.arrival) {
            (Err(cause), _) if place.writes => place.buffer.storage().set_poison(&cause),
            (Ok(()), Some((from, start))) => observe::message(from, place.buffer.size(), start),
            _ => {}
        }
        let mut ready = ReadyList::default();
        place.leave(&mut ready);
        if may_run_calls && let Some(mut call) = ready.take_only_call() {
            let context = call.parts().0.context.clone();
            submit::start(call, &context);
        }
        ready.dispatch(None);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.place.is_some() {
            self.finish(Err(abandoned()), false);
        }
    }
}

fn abandoned() -> Error {
    Error::new(ErrorKind::Cluster, "a message was abandoned")
}
