//! The latest calls that a rank has passed over, on their way to its back end's journal.
//!
//! The journal's lock would be a quarter of such a call's time. So the program's thread writes it here
//! with plain stores, and whoever next takes the lock moves it on. Threads that make calls at once can
//! spoil these records, and nothing else. The ranks then find that they differ, as they would anyway.

use std::panic::Location;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

/// The journal is brought up to date at every call whose number is a multiple of this.
pub(super) const PERIOD: u64 = 128;

/// All so far, including those that went straight to the journal.
static CALLS: AtomicU64 = AtomicU64::new(0);

static SLOTS: [Slot; PERIOD as usize] = [const {
    Slot {
        digest: AtomicU64::new(0),
        name: AtomicPtr::new(null_mut()),
        location: AtomicPtr::new(null_mut()),
    }
}; _];

struct Slot {
    digest: AtomicU64,
    name: AtomicPtr<&'static str>,
    location: AtomicPtr<Location<'static>>,
}

/// Returns the call's number.
#[inline]
pub(super) fn add(
    name: &'static &'static str,
    location: &'static Location<'static>,
    digest: u64,
) -> u64 {
    let serial = CALLS.load(Relaxed) + 1;
    let slot = &SLOTS[(serial % PERIOD) as usize];
    slot.digest.store(digest, Relaxed);
    slot.name.store(from_ref(name).cast_mut(), Release);
    slot.location.store(from_ref(location).cast_mut(), Release);
    reach(serial);
    serial
}

/// Notes that the program has made this call on distributed data, from one. That also puts the traces
/// of all ranks in one order.
#[inline]
pub fn reach(serial: u64) {
    CALLS.store(serial, Release);
    crate::observe::reach_step(serial);
}

/// How many calls on distributed data the program has made.
#[inline]
pub fn calls() -> u64 {
    CALLS.load(Acquire)
}

/// The name, the call site and the digest of each call that has been passed over since the `recorded`
/// ones.
#[inline]
pub fn passed_after(
    recorded: u64,
) -> impl Iterator<Item = (&'static str, &'static Location<'static>, u64)> {
    (0..calls().saturating_sub(recorded) as usize).map(move |index| {
        let slot = &SLOTS[((recorded + 1 + index as u64) % PERIOD) as usize];
        let (name, location) = (slot.name.load(Acquire), slot.location.load(Acquire));
        // SAFETY: each is null, or was a reference that lasts for good.
        let (name, location) = unsafe { (name.as_ref(), location.as_ref()) };
        let location = location.unwrap_or(Location::caller());
        (*name.unwrap_or(&""), location, slot.digest.load(Relaxed))
    })
}
