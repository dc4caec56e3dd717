//! The latest calls that a rank has passed over, on their way to its journal.
//!
//! The journal's lock would be a quarter of such a call's time. So the program's thread writes it here
//! with plain stores, and whoever next takes the lock moves it on. Threads that make calls at once can
//! spoil these records, and nothing else. The ranks then find that they differ, as they would anyway.

use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::journal::Journal;

/// The journal is brought up to date at every call whose number is a multiple of this.
pub(crate) const SLOTS: u64 = 128;

pub(crate) struct Passed {
    /// All so far, including those that went straight to the journal.
    calls: AtomicU64,
    slots: [Slot; SLOTS as usize],
}

/// Each pointer is from a reference that lasts for good.
struct Slot {
    digest: AtomicU64,
    name: AtomicPtr<&'static str>,
    location: AtomicPtr<Location<'static>>,
}

impl Passed {
    pub(crate) fn new() -> Self {
        let blank = |_| Slot {
            digest: AtomicU64::new(0),
            name: AtomicPtr::new(pointer(&"")),
            location: AtomicPtr::new(pointer(Location::caller())),
        };
        Self {
            calls: AtomicU64::new(0),
            slots: std::array::from_fn(blank),
        }
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    /// Returns the call's number.
    #[inline]
    pub(crate) fn add(
        &self,
        name: &'static &'static str,
        location: &'static Location<'static>,
        digest: u64,
    ) -> u64 {
        let serial = self.calls.load(Relaxed) + 1;
        let slot = &self.slots[(serial % SLOTS) as usize];
        slot.digest.store(digest, Relaxed);
        slot.name.store(pointer(name), Release);
        slot.location.store(pointer(location), Release);
        self.calls.store(serial, Release);
        serial
    }

    /// Notes a call that has gone straight to the journal.
    #[inline]
    pub(crate) fn skip_to(&self, serial: u64) {
        self.calls.store(serial, Release);
    }

    /// Records the calls that `journal` lacks.
    #[inline]
    pub(crate) fn move_to(&self, journal: &mut Journal) {
        let first = journal.calls() + 1;
        let count = (self.calls.load(Acquire) + 1).saturating_sub(first);
        journal.record_all((0..count as usize).map(|index| {
            let slot = &self.slots[((first + index as u64) % SLOTS) as usize];
            let (name, location) = (slot.name.load(Acquire), slot.location.load(Acquire));
            // SAFETY: see `Slot`.
            unsafe { (*name, &*location, slot.digest.load(Relaxed)) }
        }));
    }
}

fn pointer<T>(value: &'static T) -> *mut T {
    std::ptr::from_ref(value).cast_mut()
}
