//! Settles sequential against parallel by measurement, where the prediction is too close to trust.
//!
//! Near the break-even point the answer hangs on caches and on whether the team is asleep, which
//! no prediction knows. So the two are variants to the chooser that components use.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use variflow_dispatch::choose::{Chooser, Conditions, Query, Reason};
use variflow_dispatch::component::registry::declare;
use variflow_dispatch::model::{Candidate, Costs, WorkerKind};
use variflow_dispatch::variant::Hint;

/// What planning and learning add to every parallel call. A brief sequential one skips them.
const PLANNING: f64 = 1e-6;

/// A settled race shows the chooser one call in this many, and so has that much fewer trials. A trial
/// costs more than its own time shows, since the next call finds the caches as it left them.
const PERIOD: u32 = 7;

/// The two sides' timings, for calls of about one size and one width.
pub struct Race {
    costs: Costs,
    width: u32,
    /// How many calls are still to follow the leader unseen.
    unseen: AtomicU32,
}

/// The side that one call takes.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub is_parallel: bool,
    pub is_trial: bool,
    is_seen: bool,
}

struct BothValid;

impl Conditions for BothValid {
    fn is_valid(&mut self, _: usize) -> bool {
        true
    }

    fn hint(&mut self, _: usize, _: Hint) -> f64 {
        0.0
    }
}

impl Race {
    pub fn new(width: usize) -> Self {
        let variant = |name, parallel| declare(name, &[], false, parallel, None, 0, false).info();
        let variants = [variant("sequential", false), variant("parallel", true)];
        Self {
            costs: Costs::detached().with_variants(&variants),
            width: width as u32,
            unseen: AtomicU32::new(0),
        }
    }

    /// The side for a call, which must then be recorded. The one that `parallel_leads` goes first.
    pub fn next(&self, items: usize, parallel_leads: bool) -> Side {
        let (work, class, forced) = (items as u64, 0, None);
        if let Some(is_parallel) = self.leader(work)
            && self
                .unseen
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok()
        {
            return Side {
                is_parallel,
                is_trial: false,
                is_seen: false,
            };
        }
        let sides = [parallel_leads, !parallel_leads];
        let chooser = Chooser::new(
            &self.costs,
            Query {
                work,
                class,
                forced,
            },
            &mut BothValid,
        );
        let decision = chooser.decide(&sides.map(|side| self.candidate(side)), &[]);
        let is_trial = decision.reason == Reason::Trial;
        self.unseen
            .store(if is_trial { 0 } else { PERIOD - 1 }, Relaxed);
        Side {
            is_parallel: sides[decision.index],
            is_trial,
            is_seen: true,
        }
    }

    /// Notes a call, and returns whether parallel leads, unless trials are under way.
    pub fn record(&self, side: Side, items: usize, seconds: f64) -> Option<bool> {
        let (work, planning) = (items as u64, if side.is_parallel { PLANNING } else { 0.0 });
        if side.is_seen {
            let (bucket, candidate) =
                (self.costs.bucket(work, 0), self.candidate(side.is_parallel));
            self.costs
                .record(bucket, work, candidate, seconds + planning);
        }
        self.leader(work)
    }

    fn leader(&self, work: u64) -> Option<bool> {
        Some(self.costs.bucket(work, 0).ranking()?.next()?.variant == 1)
    }

    fn candidate(&self, is_parallel: bool) -> Candidate {
        let (variant, worker) = match is_parallel {
            true => (1, WorkerKind::Team { width: self.width }),
            false => (0, WorkerKind::Core),
        };
        Candidate { variant, worker }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the calls that ran in parallel, when each side takes the given time. No clock
    /// is read, so the machine's load plays no part.
    fn parallel_share(race: &Race, sequential: f64, parallel: f64) -> f64 {
        const CALLS: u32 = 10_000;
        let mut count = 0;
        for _ in 0..CALLS {
            let side = race.next(1000, false);
            count += u32::from(side.is_parallel);
            race.record(
                side,
                1000,
                if side.is_parallel {
                    parallel
                } else {
                    sequential
                },
            );
        }
        f64::from(count) / f64::from(CALLS)
    }

    #[test]
    fn the_faster_side_gets_most_calls_and_loses_them_when_it_slows() {
        let race = Race::new(2);
        assert!(parallel_share(&race, 40e-6, 30e-6) > 0.98);
        assert!(parallel_share(&race, 40e-6, 90e-6) < 0.02);
    }

    #[test]
    fn a_gain_that_planning_would_eat_is_not_taken() {
        assert!(parallel_share(&Race::new(2), 4e-6, 3.5e-6) < 0.02);
    }
}
