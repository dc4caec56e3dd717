//! Timed calls inside timed calls.
//!
//! A variant that makes calls, as a recursive one does, would be blamed for their choosing, timing
//! and trials, which are mostly over by the time that it has been judged. So they are left out of
//! its samples.

use std::cell::Cell;
use std::time::Instant;

thread_local! {
    /// How many timed calls this thread is inside of.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The seconds that learning has added to the innermost of those so far.
    static OVERHEAD: Cell<f64> = const { Cell::new(0.0) };
}

/// When a call began to choose, if another is being timed.
pub(super) struct Entry(Option<Instant>);

/// A call that is being timed.
pub(super) struct Level {
    entry: Entry,
    depth: u32,
    /// The overhead of the call around it.
    outer: f64,
}

impl Entry {
    pub fn now() -> Self {
        Self((DEPTH.get() > 0).then(Instant::now))
    }

    /// Notes that the call is to be timed.
    pub fn descend(self) -> Level {
        Level {
            entry: self,
            depth: DEPTH.replace(DEPTH.get() + 1),
            outer: OVERHEAD.replace(0.0),
        }
    }
}

impl Level {
    /// How many timed calls it is inside of.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// Its `elapsed` seconds, less what learning added to the calls inside it.
    pub fn net(&self, elapsed: f64) -> f64 {
        (elapsed - OVERHEAD.get()).max(1e-9)
    }

    /// Ends it. All of its time but these seconds is overhead to the call around it.
    pub fn leave(mut self, useful: f64) {
        if let Some(entry) = self.entry.0 {
            self.outer += (entry.elapsed().as_secs_f64() - useful).max(0.0);
        }
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(self.depth);
        OVERHEAD.set(self.outer);
    }
}
