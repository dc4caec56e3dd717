//! Adds what a model has learned to the records of its file.

use std::collections::HashMap;

use super::load::HINTED_SECONDS;
use super::record::Probing;
use super::{STORE, Samples, SavedModel, SavedSize, Store};
use crate::model::bucket::size_of;
use crate::model::{Bucket, Cell, Costs, hand_in};

/// How many builds of a variant a file keeps, so that debug and release runs do not undo each other.
const MOST_BUILDS: usize = 8;

/// A call that the saved model would speed up by so many seconds makes up for reading it.
const LOAD_SECONDS: f64 = 250e-6;

impl Costs {
    /// Whether its file lacks something that would save a later run at least so many seconds.
    ///
    /// If so, this reads the file, unless the calls have.
    pub fn has_news(&self, least_worth: f64) -> bool {
        hand_in();
        let is_worth_it = self.file_name().is_some() && self.worth.get() >= least_worth;
        let has_news = is_worth_it && self.buckets().any(has_news);
        if let Some(store) = STORE.get().filter(|_| has_news) {
            self.load(store);
        }
        has_news
    }

    /// What its file should hold, given what it holds now.
    pub fn merged(&self, mut stale: Vec<SavedModel>) -> Vec<SavedModel> {
        let Some(store) = STORE.get() else {
            return stale;
        };
        let mut models = Vec::new();
        for class in self.classes() {
            let first = models.len();
            let mut candidates = Vec::new();
            for (bucket, cell) in class
                .buckets()
                .flat_map(|it| it.cells().map(move |cell| (it, cell)))
            {
                let known = candidates.iter().position(|it| *it == cell.candidate);
                let at = known.unwrap_or(candidates.len());
                if known.is_none() {
                    let place = Some((class.key, cell.candidate));
                    let is_same = |old: &SavedModel| {
                        old.class == class.key.class
                            && self.place_of(old) == place
                            && self.is_ours(store, old)
                    };
                    let old = stale
                        .iter()
                        .position(is_same)
                        .map(|at| stale.remove(at).sizes);
                    let Some(model) = self.record_of(store, bucket, cell, old.unwrap_or_default())
                    else {
                        continue;
                    };
                    models.push(model);
                    candidates.push(cell.candidate);
                }
                merge_cell(&mut models[first + at].sizes, bucket, cell);
            }
        }
        models.retain(|model| !model.sizes.is_empty());
        models.append(&mut stale);
        drop_old_builds(&mut models);
        models
    }

    /// The least work for which a call that has a hint should still read the file first: where the
    /// hint is wrong by more than that costs, or the call is too long for it to matter.
    pub fn worth_loading_from(&self) -> Option<u64> {
        let pays = |bucket: &&Bucket| {
            let work = bucket.typical_work() as f64;
            let times = || {
                bucket
                    .cells()
                    .filter_map(|it| Some((it.candidate.variant, it.seconds(work)?)))
            };
            let hinted = times().filter(|it| Some(it.0) == bucket.preferred());
            let hinted = hinted.map(|it| it.1).fold(0.0, f64::max);
            hinted >= HINTED_SECONDS || times().any(|it| it.1 + LOAD_SECONDS < hinted)
        };
        // The smallest size also has the calls with no work.
        let least = |bucket: &Bucket| {
            if bucket.size == 0 {
                0
            } else {
                bucket.typical_work()
            }
        };
        self.buckets().filter(pays).map(least).min()
    }

    /// Notes that the file has been written.
    pub fn mark_saved(&self) {
        self.worth.set(0.0);
        let cells = self.buckets().flat_map(Bucket::cells);
        cells.for_each(|cell| cell.history.lock().mark_saved());
    }

    fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.classes().flat_map(|class| class.buckets())
    }

    fn record_of(
        &self,
        store: &Store,
        bucket: &Bucket,
        cell: &Cell,
        sizes: Vec<SavedSize>,
    ) -> Option<SavedModel> {
        let variant = self.variants().get(cell.candidate.variant)?;
        let preferred = bucket.preferred().and_then(|it| self.variants().get(it));
        let (version, program) = self.origin(store);
        Some(SavedModel {
            component: self.component().into(),
            instance: self.instance_name(),
            hardware: (store.hardware)().into(),
            variant: variant.name().into(),
            fingerprint: variant.0.fingerprint,
            worker: cell.candidate.worker,
            class: bucket.key.class,
            preferred: preferred.map(|it| it.name().into()),
            version: version.map(String::from),
            program,
            sizes,
        })
    }
}

fn has_news(bucket: &Bucket) -> bool {
    bucket.cells().any(|cell| cell.history.lock().unsaved() > 0)
}

fn merge_cell(sizes: &mut Vec<SavedSize>, bucket: &Bucket, cell: &Cell) {
    let size = usize::from(bucket.size);
    let found = sizes.iter().position(|saved| size_of(saved.work) == size);
    if !has_news(bucket) && (found.is_some() || cell.samples() == 0) {
        return;
    }
    let at = found.unwrap_or_else(|| {
        let at = sizes.partition_point(|saved| size_of(saved.work) < size);
        let blank = SavedSize {
            work: bucket.typical_work(),
            timings: Samples::default(),
            probing: Probing::default(),
        };
        sizes.insert(at, blank);
        at
    });
    let saved = &mut sizes[at];
    saved.timings.absorb(&cell.history.lock());
    if let Some(point) = cell.point().filter(|it| size_of(it.work as u64) == size) {
        saved.work = point.work as u64;
    }
    let seconds = |cost: f64| (cost / cell.rate).clamp(0.0, 1e9) as f32;
    saved.probing = Probing {
        // The next run starts with the full share.
        waited: seconds(bucket.total.get() - cell.account.paid_until.get())
            / cell.account.thrift() as f32,
        debt: seconds(-cell.account.credit.get()),
        ..Probing::default()
    };
}

/// `models` has the most recently saved first.
fn drop_old_builds(models: &mut Vec<SavedModel>) {
    let mut builds = HashMap::<_, Vec<_>>::new();
    models.retain(|model| {
        let kept = builds
            .entry((model.hardware.clone(), model.variant.clone()))
            .or_default();
        let build = (model.fingerprint, model.version.clone(), model.program);
        if !kept.contains(&build) && kept.len() < MOST_BUILDS {
            kept.push(build.clone());
        }
        kept.contains(&build)
    });
}
