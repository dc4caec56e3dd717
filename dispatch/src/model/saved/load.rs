//! Fills a model from its records.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use super::{STORE, SavedModel, SavedSize, Store};
use crate::model::bucket::size_of;
use crate::model::{Bucket, Cell, Costs, WorkerKind};

/// Calls that have a hint to go by do not read the file until they have taken so many seconds.
/// Reading takes about a fiftieth of that.
pub(crate) const HINTED_SECONDS: f64 = 5e-3;

/// How far a model has got with its file.
#[derive(Debug)]
pub(in crate::model) struct Loading {
    done: Once,
    worth_it_from: OnceLock<Option<u64>>,
}

impl Default for Loading {
    fn default() -> Self {
        Self {
            done: Once::new(),
            worth_it_from: OnceLock::new(),
        }
    }
}

/// A pointer, so that a program with no store does not link the code that loads.
static LOAD_IF_IT_PAYS: OnceLock<fn(&Costs, &Bucket, u64, f64)> = OnceLock::new();

pub(super) fn install() {
    LOAD_IF_IT_PAYS.get_or_init(|| Costs::load_if_it_pays);
}

impl Costs {
    /// Reads the saved model, unless that has been done or would cost this call more than it saves.
    #[inline]
    pub(crate) fn load_for(&self, bucket: &Bucket, work: u64) {
        self.load_after(bucket, work, 0.0);
    }

    /// The same for a call that has just taken `seconds`, and may be a disaster by what is saved.
    #[inline]
    pub(crate) fn load_after(&self, bucket: &Bucket, work: u64, seconds: f64) {
        if let Some(load) = LOAD_IF_IT_PAYS.get() {
            load(self, bucket, work, seconds);
        }
    }

    fn load_if_it_pays(&self, bucket: &Bucket, work: u64, seconds: f64) {
        let Some((registration, store)) = self.registration.as_ref().zip(STORE.get()) else {
            return;
        };
        let loading = &registration.loading;
        if loading.done.is_completed() {
            return;
        }
        let can_wait =
            bucket.preferred().is_some() && self.seconds.get() + seconds < HINTED_SECONDS;
        let worth_it_from = || (store.worth_loading_from)(&self.file_name()?);
        let is_long = || {
            loading
                .worth_it_from
                .get_or_init(worth_it_from)
                .is_some_and(|it| work >= it)
        };
        if !can_wait || bucket.is_frozen() || is_long() {
            self.load(store);
        }
    }

    #[cold]
    pub(super) fn load(&self, store: &Store) {
        let Some(registration) = &self.registration else {
            return;
        };
        registration.loading.done.call_once_force(|_| {
            let models = self.file_name().map(|name| (store.load)(&name));
            let models = models.iter().flatten();
            self.restore(
                models.filter(|model| self.is_ours(store, model)),
                restore_cell,
            );
        });
    }

    /// Gives each size of each record to its cell. Of two records for one cell, the first counts.
    pub(super) fn restore<'a>(
        &self,
        models: impl Iterator<Item = &'a SavedModel>,
        restore: impl Fn(&Cell, &SavedModel, &SavedSize),
    ) {
        let mut seen = Vec::new();
        for model in models {
            let Some((key, candidate)) = self.place_of(model).filter(|it| !seen.contains(it))
            else {
                continue;
            };
            seen.push((key, candidate));
            for size in &model.sizes {
                let bucket = self.bucket_at(key, size_of(size.work));
                let is_new = bucket.cell(candidate).is_none();
                let cell = bucket.admit(candidate, || self.rate(candidate.worker));
                if is_new && matches!(candidate.worker, WorkerKind::Team { .. }) {
                    cell.is_available.store(false, Relaxed);
                }
                restore(cell, model, size);
                self.note_tail(cell);
                if let Some(runs) = self.runs.get(candidate.variant) {
                    runs.restore(cell.samples());
                }
            }
        }
        if !seen.is_empty() {
            self.unsettle();
        }
    }
}

pub(super) fn restore_cell(cell: &Cell, model: &SavedModel, saved: &SavedSize) {
    let work = saved.work.max(1) as f64;
    let mut timings = saved.timings.clone();
    if matches!(model.worker, WorkerKind::Gpu { .. }) && model.version.is_none() {
        // The first release saved a GPU's impossible times as one nanosecond.
        timings
            .latest
            .retain(|&sample| f64::from(sample) * work > 2e-9);
    }
    let mut history = cell.history.lock();
    history.prepend(timings.history());
    cell.publish(&history, work);
    let cost = |seconds: f32| cell.rate * f64::from(seconds.clamp(0.0, 1e9));
    cell.account.paid_until.add(-cost(saved.probing.waited));
    cell.account.credit.add(-cost(saved.probing.debt));
}
