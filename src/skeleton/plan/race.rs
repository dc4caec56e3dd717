//! Settles sequential against parallel by measurement, where the prediction is too close to trust.
//!
//! Near the break-even point the answer hangs on caches and on whether the team is asleep, which
//! no model of ours knows. So each side runs a few calls in a row, as it would if it had won.

/// Calls for each side in one race.
const HEAT: usize = 5;

/// The challenger must be this much faster.
const MARGIN: f32 = 1.03;

/// What planning and learning add to every parallel call. A brief sequential one skips them.
const PLANNING: f64 = 1e-6;

/// The rest after a race, in lengths of that race, grows to this while the winner stays the same.
const LONGEST_REST: f64 = 128.0;

#[derive(Clone, Copy, Debug)]
pub struct Race {
    /// The side that runs between races.
    pub parallel_leads: bool,
    /// Seconds for each item: the leader's calls, then the challenger's.
    times: [[f32; HEAT]; 2],
    /// How many of them have been run, or `None` between races.
    run: Option<usize>,
    length: f64,
    rest: f64,
    next_at: f64,
    winning_time: f32,
}

impl Race {
    pub fn new(parallel_leads: bool) -> Self {
        Self {
            parallel_leads,
            times: [[0.0; HEAT]; 2],
            run: Some(0),
            length: 0.0,
            rest: 1.0,
            next_at: 0.0,
            winning_time: 0.0,
        }
    }

    pub fn is_on(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_challengers_turn(&self) -> bool {
        self.run.is_some_and(|run| run >= HEAT)
    }

    /// Whether the next call should be parallel.
    pub fn wants_parallel(&self) -> bool {
        self.parallel_leads != self.is_challengers_turn()
    }

    /// Notes a call over `items` that took `seconds` and ended at `now`.
    pub fn record(&mut self, seconds: f64, items: usize, now: f64) {
        let planning = if self.wants_parallel() { PLANNING } else { 0.0 };
        let time = ((seconds + planning) / items as f64) as f32;
        let Some(run) = self.run else {
            // A stalled call must not start race after race, so a change only shortens the rest.
            if !(0.5..2.0).contains(&(time / self.winning_time)) {
                self.next_at -= self.length * self.rest / HEAT as f64;
            }
            if now >= self.next_at {
                (self.run, self.length) = (Some(0), 0.0);
            }
            return;
        };
        self.times[run / HEAT][run % HEAT] = time;
        self.run = Some(run + 1).filter(|&run| run < 2 * HEAT);
        if self.run.is_none() {
            let [leader, challenger] = self.times.map(median);
            let upset = challenger * MARGIN < leader;
            self.parallel_leads ^= upset;
            self.winning_time = if upset { challenger } else { leader };
            self.rest = if upset {
                4.0
            } else {
                LONGEST_REST.min(self.rest * 4.0)
            };
            self.length = f64::from(leader + challenger) * HEAT as f64 * items as f64;
            self.next_at = now + self.length * self.rest;
        }
    }
}

fn median(mut times: [f32; HEAT]) -> f32 {
    times.sort_unstable_by(f32::total_cmp);
    times[HEAT / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of `calls` that ran in parallel, when each side takes the given time.
    fn parallel_share(race: &mut Race, now: &mut f64, sequential: f64, parallel: f64) -> f64 {
        const CALLS: u32 = 10_000;
        let mut count = 0;
        for _ in 0..CALLS {
            let seconds = if race.wants_parallel() {
                parallel
            } else {
                sequential
            };
            count += u32::from(race.wants_parallel());
            *now += seconds;
            race.record(seconds, 1000, *now);
        }
        f64::from(count) / f64::from(CALLS)
    }

    #[test]
    fn the_faster_side_gets_nearly_every_call_and_loses_them_when_it_slows() {
        let (mut race, mut now) = (Race::new(false), 0.0);
        assert!(parallel_share(&mut race, &mut now, 40e-6, 30e-6) > 0.98);
        assert!(parallel_share(&mut race, &mut now, 40e-6, 90e-6) < 0.02);
    }

    #[test]
    fn a_gain_that_planning_would_eat_is_not_taken() {
        let (mut race, mut now) = (Race::new(true), 0.0);
        assert!(parallel_share(&mut race, &mut now, 4e-6, 3.5e-6) < 0.02);
    }
}
