//! Splits and joins, which wait in their buffers' lines so that the program need not.
//!
//! A hand-over has the first turn on each new buffer, and asks for the last on each old one. The
//! thread that grants the last of those moves the copies across, and gives all the turns up.

use std::any::Any;
use std::sync::Arc;

use super::ready::ReadyList;
use crate::graph::{Progress, Queued, Waiter};
use crate::memory::{Buffer, Regrouping};

struct Handover {
    regrouping: Regrouping,
    progress: Progress,
}

/// Returns the new buffers, whose uses follow all earlier uses of the old ones.
pub(crate) fn regroup(regrouping: Regrouping) -> Vec<Buffer> {
    // SAFETY: a regrouping's new buffers are parts that nobody has been given yet.
    let original = |part: &Buffer| unsafe { part.as_original() };
    let new = regrouping.new.iter().map(original).collect();
    let handover = Arc::new(Handover {
        regrouping,
        progress: Progress::new(),
    });
    let waiter = || Queued::new(Arc::clone(&handover) as _);
    let must_wait = |buffer: &&Buffer| !buffer.turns().take(true, waiter);
    let waits = handover.buffers().filter(must_wait).count();
    if handover.progress.has_asked(waits) {
        let mut ready = ReadyList::default();
        handover.end(&mut ready);
        ready.dispatch(None);
    }
    new
}

impl Handover {
    fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.regrouping.new.iter().chain(&self.regrouping.old)
    }

    fn end(&self, ready: &mut ReadyList) {
        self.regrouping.hand_over();
        for buffer in self.buffers() {
            // SAFETY: it ends once, when it has all of these turns.
            unsafe { buffer.turns().give_up(true, |next| next.grant(ready)) };
        }
    }
}

impl Waiter for Handover {
    fn grant(self: Arc<Self>, ready: &mut dyn Any) {
        if self.progress.grant() {
            ReadyList::of(ready).push_step(Box::new(move |ready| self.end(ready)));
        }
    }
}
