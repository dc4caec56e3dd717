//! The mode in which calls are run for what they teach, so that trials need not be cheap.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::{model, started};

static SESSIONS: AtomicUsize = AtomicUsize::new(0);
static TRIALS: AtomicU64 = AtomicU64::new(0);

/// While one exists, every call of the process is timed and close races are run to the end.
#[derive(Debug)]
pub struct Training {
    trials_seen: u64,
}

impl Training {
    /// Starts training.
    pub fn begin() -> Self {
        started::note();
        SESSIONS.fetch_add(1, Relaxed);
        model::all().iter().for_each(|costs| costs.unsettle());
        let trials_seen = TRIALS.load(Relaxed);
        Self { trials_seen }
    }

    /// Whether any call has been a trial since this was last asked.
    pub fn progressed(&mut self) -> bool {
        let before = std::mem::replace(&mut self.trials_seen, TRIALS.load(Relaxed));
        before != self.trials_seen
    }
}

impl Drop for Training {
    fn drop(&mut self) {
        SESSIONS.fetch_sub(1, Relaxed);
    }
}

pub(super) fn is_on() -> bool {
    SESSIONS.load(Relaxed) > 0
}

pub(super) fn count_trial() {
    TRIALS.fetch_add(1, Relaxed);
}
