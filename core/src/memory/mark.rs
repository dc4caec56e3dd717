//! The end of one call's work on a device.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use crate::Result;
use crate::device::Fence;
use crate::error::Origin;

pub(super) type Marks = SmallVec<[Arc<Mark>; 2]>;

/// Adds marks of one device, keeping only the last unfinished one of each stream.
pub(super) fn keep_latest(marks: &mut Marks, more: impl IntoIterator<Item = Arc<Mark>>) {
    marks.retain(|mark| !mark.is_passed());
    for mark in more.into_iter().filter(|mark| !mark.is_passed()) {
        match marks.iter_mut().find(|known| known.stream == mark.stream) {
            Some(known) if known.due <= mark.due => *known = mark,
            Some(_) => {}
            None => marks.push(mark),
        }
    }
}

/// A fence, with what is known of it on the host, which saves asking the driver.
pub(crate) struct Mark {
    pub(crate) fence: Fence,
    /// Which of the device's streams it is on.
    pub(crate) stream: usize,
    /// The predicted nanoseconds of all that the device has been given, up to this mark.
    pub(crate) due: u64,
    origin: Origin,
    passed: AtomicBool,
}

impl Mark {
    pub(crate) fn new(fence: Fence, stream: usize, due: u64, origin: Origin) -> Self {
        let passed = AtomicBool::new(false);
        Self {
            fence,
            stream,
            due,
            origin,
            passed,
        }
    }

    pub(crate) fn is_passed(&self) -> bool {
        self.passed.load(Acquire) || self.fence.is_known_to_have_passed()
    }

    /// Notes that a later mark of the same stream has been passed.
    pub(crate) fn pass(&self) {
        self.passed.store(true, Release);
    }

    /// Waits until the work has finished.
    pub(super) fn wait(&self) -> Result<()> {
        if !self.is_passed() {
            self.fence
                .wait()
                .map_err(|error| error.in_call(self.origin))?;
            self.pass();
        }
        Ok(())
    }
}
