//! A plain call that asks the chooser, on the caller's thread.
//!
//! No lock is held while a condition or a variant runs, and a call's state is all in its
//! [`Measurement`]. So recursion and panics need no care: one that is dropped records nothing.

use smallvec::SmallVec;

use super::nesting::{Entry, Level};
use crate::choose::{
    self, Chooser, Conditions, Explanation, Prediction, Query, Reason, Stopwatch, Watch, control,
};
use crate::hooks::{self, Observed};
use crate::model::{self, Bucket, Candidate, Cell, Costs, Sample, Sampler, Timing, WorkerKind};
use crate::platform::record_missing;
use crate::{Error, ErrorKind, Result};

/// The variant that a call should run. Run it, then call [`finish`](Self::finish).
#[must_use]
pub(super) struct Measurement {
    pub variant: usize,
    pub bucket: &'static Bucket,
    costs: &'static Costs,
    work: u64,
    clock: Clock,
    observed: Option<Box<dyn FnOnce()>>,
}

enum Clock {
    None,
    Coarse(Watch),
    Exact {
        candidate: Candidate,
        calls: f32,
        is_trial: bool,
        level: Level,
        stopwatch: Stopwatch,
    },
}

impl Measurement {
    /// Chooses a variant. `timing` is what the sampler has said of this call, if it has been asked.
    pub fn begin(
        costs: &'static Costs,
        query: Query,
        conditions: &mut dyn Conditions,
        timing: Option<Timing>,
    ) -> Self {
        let entry = Entry::now();
        hooks::read_settings_or_warn();
        let chooser = Chooser::new(costs, query, conditions);
        let mut candidates = candidates(costs, chooser.variants());
        // The caller has found a forced variant valid, whatever its condition says by now.
        if let Some(forced) = query.forced.filter(|_| candidates.is_empty()) {
            candidates.push(candidate(costs, forced));
        }
        assert!(!candidates.is_empty(), "one variant has no condition");
        let decision = chooser.decide(&candidates, &[]);
        let candidate = candidates[decision.index];

        let is_trial = decision.reason == Reason::Trial;
        let is_fixed = matches!(decision.reason, Reason::Pinned | Reason::Always);
        let listener = hooks::get().filter(|_| control::has_listeners());
        let observed = listener.and_then(|hooks| {
            hooks.observe(&Observed {
                component: costs.component(),
                variant: costs.variants()[candidate.variant].name(),
                work: query.work,
                cores: match candidate.worker {
                    WorkerKind::Team { width } => Some(width),
                    _ => None,
                },
                choice: costs.describe(chooser.bucket(), query.work, candidate, decision.reason),
            })
        });
        let bucket = Some(chooser.bucket()).filter(|_| !chooser.is_frozen() && !is_fixed);
        let clock = bucket.map_or(Clock::None, |bucket| {
            let is_new = bucket
                .cell(candidate)
                .is_none_or(|cell| cell.samples() == 0);
            let timing = timing.unwrap_or_else(|| Sampler::with_current(|it| it.next(bucket)));
            let calls = match timing {
                Timing::Timed { calls } => calls,
                _ if is_new || is_trial => 1.0,
                Timing::Watched => return Clock::Coarse(Watch::start()),
                Timing::None => return Clock::None,
            };
            Clock::Exact {
                candidate,
                calls,
                is_trial,
                level: entry.descend(),
                stopwatch: Stopwatch::start(),
            }
        });
        Self {
            variant: candidate.variant,
            bucket: chooser.bucket(),
            costs,
            work: query.work,
            clock,
            observed,
        }
    }

    /// Notes that the variant has returned.
    pub fn finish(self) {
        let Self {
            variant,
            bucket,
            costs,
            work,
            clock,
            observed,
        } = self;
        let seconds = match &clock {
            Clock::None => None,
            Clock::Coarse(watch) => watch.stop(),
            Clock::Exact { stopwatch, .. } => Some(stopwatch.elapsed()),
        };
        if let Some(observed) = observed {
            observed();
        }
        match (clock, seconds) {
            (Clock::Coarse(_), Some(seconds)) => saw_tick(costs, bucket, variant, work, seconds),
            (
                Clock::Exact {
                    candidate,
                    calls,
                    is_trial,
                    level,
                    stopwatch,
                },
                Some(elapsed),
            ) => {
                let expected = |it: &Cell| it.seconds(work.max(1) as f64);
                let net = level.net(elapsed);
                let seconds = match candidate.worker {
                    WorkerKind::Core => {
                        stopwatch.correct(net, bucket.cell(candidate).and_then(expected))
                    }
                    _ => Some(net),
                };
                let Some(seconds) = seconds else {
                    return costs.discard(bucket, candidate);
                };
                let best = is_trial.then(|| bucket.cells().filter_map(expected).reduce(f64::min));
                let lost = best.flatten().map_or(0.0, |best| (seconds - best).max(0.0));
                let depth = level.depth();
                costs.record_sample(
                    bucket,
                    Sample {
                        candidate,
                        work,
                        seconds,
                        calls,
                        depth,
                    },
                );
                level.leave(net - lost);
            }
            _ => {}
        }
    }
}

#[cold]
pub(super) fn saw_tick(costs: &Costs, bucket: &Bucket, variant: usize, work: u64, seconds: f64) {
    costs.saw_tick(bucket, work, candidate(costs, variant), seconds);
}

pub(super) fn explain(
    name: &'static str,
    costs: &Costs,
    query: Query,
    conditions: &mut dyn Conditions,
) -> Result<Explanation> {
    hooks::read_settings()?;
    model::hand_in();
    let chooser = Chooser::new(costs, query, conditions);
    let candidates = candidates(costs, chooser.variants());
    let decision = (!candidates.is_empty()).then(|| chooser.preview(&candidates, &[]));
    let chosen = decision.map(|it| (candidates[it.index].variant, it.reason));
    let bucket = costs.bucket_for(query, conditions);
    let rows = costs.variants().iter().enumerate().map(|(variant, info)| {
        if query.forced.is_some_and(|forced| forced != variant) {
            let why = "the call names another variant".into();
            return choose::Candidate::new(info, None, Err(why), Vec::new());
        }
        let (is_valid, missing) = record_missing(|| conditions.is_valid(variant));
        let estimate = || costs.estimate(bucket, query.work, candidate(costs, variant));
        let verdict = match is_valid {
            true => Ok(Prediction::new(0.0, 0.0, estimate())),
            false => Err(format!(
                "`{}` is false",
                info.condition().unwrap_or("valid_if")
            )),
        };
        choose::Candidate::new(info, None, verdict, missing)
    });
    Ok(chooser.explanation(name, rows.collect(), chosen))
}

fn candidates(costs: &Costs, variants: impl Iterator<Item = usize>) -> SmallVec<[Candidate; 8]> {
    variants.map(|variant| candidate(costs, variant)).collect()
}

/// A variant as this thread would run it.
fn candidate(costs: &Costs, variant: usize) -> Candidate {
    let worker = match costs.variants()[variant].is_parallel() {
        true => WorkerKind::Team {
            width: hooks::width(),
        },
        false => WorkerKind::Core,
    };
    Candidate { variant, worker }
}

#[cold]
pub(super) fn not_valid(costs: &Costs, variant: usize) -> Error {
    let row = &costs.variants()[variant];
    let (name, condition) = (row.name(), row.condition().unwrap_or_default());
    let message = format!("the variant `{name}` is not valid: `{condition}` is false");
    Error::new(ErrorKind::NoValidVariant, message)
}
