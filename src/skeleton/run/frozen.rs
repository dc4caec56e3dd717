//! Plans for frozen models. They follow from what was loaded and from the call, and from no clock.

use std::sync::{Mutex, PoisonError};

use crate::skeleton::plan::{Form, Machine, Memory, Plan, Tuning, Work, Workload};

/// With no cost to go by, there are this many tasks for each worker.
const BLIND_TASKS: usize = 128;

/// A call's estimate, and the fingerprint of its tuning.
type Inputs = (Option<f64>, u64);

/// What a call site has loaded.
pub struct Frozen {
    pub memory: Memory,
    /// What an item cost at this size, or else at the nearest that was saved.
    work: Option<Work>,
    /// Every call is planned as if it had this many items, so that one search serves them all.
    items: usize,
    width: usize,
    latest: Mutex<Option<(Inputs, Plan)>>,
}

impl Frozen {
    pub fn new(memory: Memory, work: Option<Work>, items: usize, width: usize) -> Self {
        Self {
            memory,
            work,
            items,
            width,
            latest: Mutex::new(None),
        }
    }

    pub fn workload(&self, form: Form, estimate: Option<f64>) -> Option<Workload> {
        Some(Workload {
            form,
            items: if form == Form::Tree { 1 } else { self.items },
            work: self.work.or_else(|| Some(Work::even(form, estimate?)))?,
            machine: Machine::assumed(self.width),
        })
    }

    pub fn plan(&self, form: Form, estimate: Option<f64>, tuning: &Tuning) -> Plan {
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (estimate, tuning.fingerprint());
        if let Some((_, plan)) = latest().filter(|it| it.0 == key) {
            return plan;
        }
        let tasks = BLIND_TASKS * self.width;
        let plan = match self.workload(form, estimate) {
            Some(workload) => self.memory.start(&workload, tuning, None).plan,
            None if form == Form::Tree => Plan::Depth(tasks.ilog2()),
            None => Plan::Chunked(self.items.div_ceil(tasks)),
        };
        *latest() = Some((key, plan));
        plan
    }
}
