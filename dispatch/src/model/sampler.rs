//! Decides which calls are timed.
//!
//! A thread counts down the run time that it expects of its calls, and times one whenever that has
//! come to an `INTERVAL`. So timing takes the same small share of the time whatever the calls' length.
//!
//! That alone would take seconds to notice that one short call in a thousand is very slow. So some
//! calls are *watched*: the coarse clock is read before and after them. It ticks during one as often
//! as their real time says. A tick that their expected time does not explain has more calls timed.

use std::cell::Cell;

use super::Bucket;
use super::bucket::ALWAYS_WATCHED;

/// The expected run time between two timed calls, in nanoseconds.
pub(super) const INTERVAL: i32 = 1 << 16;

/// One call in so many is watched, in a bucket that does not have them all watched.
pub(super) const WATCHED_SHARE: i32 = 16;

/// After a tick, about one call in so many is timed. The short ones between are all watched, so the
/// next slow one is likely to tick too.
const EXTRA_SPACING: i32 = 8;

/// A tick is explained by this share of its length in expected time. A thread saves up for so many.
const EXPLAINED: f64 = 0.8;
const MOST_EXPLAINED: f64 = 2.0;

/// What choosing the long way, timing a call and recording it cost, in seconds.
pub(crate) const TIMING_COST: f64 = 400e-9;

/// How a call is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// Not at all.
    None,
    /// With the coarse clock. If that ticks, tell [`Sampler::saw_tick`].
    Watched,
    /// With the exact clock.
    Timed {
        /// How many calls it stands for.
        calls: f32,
    },
}

/// One thread's countdown.
#[derive(Debug)]
pub struct Sampler {
    /// Nanoseconds until the next timed call.
    left: Cell<i32>,
    /// How many more calls are timed early, because the coarse clock has ticked.
    extra: Cell<i32>,
    /// The expected nanoseconds of watched calls that no tick has stood for yet.
    watched: Cell<u32>,
    random: Cell<u32>,
}

/// What a countdown will be after a call that needs no clock.
pub(crate) struct Turn(i32);

thread_local!(static CURRENT: Sampler = const { Sampler::new() });

impl Sampler {
    /// One that is about to time a call.
    pub const fn new() -> Self {
        Self {
            left: Cell::new(0),
            extra: Cell::new(0),
            watched: Cell::new(0),
            random: Cell::new(0),
        }
    }

    /// Lends this thread's.
    #[inline(always)]
    pub fn with_current<R>(code: impl FnOnce(&Self) -> R) -> R {
        CURRENT.with(code)
    }

    /// Counts a call and returns true, if it needs no clock. Otherwise ask [`next`](Self::next).
    #[inline(always)]
    pub fn skips(&self, bucket: &Bucket) -> bool {
        self.turn(bucket).map(|turn| self.take(turn)).is_some()
    }

    /// The same for a call that names its variant. Nothing hangs on it, so it is never watched.
    #[inline(always)]
    pub fn skips_forced(&self, bucket: &Bucket) -> bool {
        let (charge, floor) = bucket.sampling();
        let turn = self.above(charge, floor.min(0));
        let turn = turn.filter(|_| charge < INTERVAL);
        turn.map(|turn| self.take(turn)).is_some()
    }

    /// The first half of [`skips`](Self::skips), which counts nothing yet.
    #[inline(always)]
    pub(crate) fn turn(&self, bucket: &Bucket) -> Option<Turn> {
        let (charge, floor) = bucket.sampling();
        self.above(charge, floor)
    }

    /// The second half.
    #[inline(always)]
    pub(crate) fn take(&self, turn: Turn) {
        self.left.set(turn.0);
    }

    #[inline(always)]
    fn above(&self, charge: i32, floor: i32) -> Option<Turn> {
        let left = self.left.get() - charge;
        (left >= floor).then_some(Turn(left))
    }

    /// Counts a call, and says how to measure it.
    #[inline]
    pub fn next(&self, bucket: &Bucket) -> Timing {
        let (charge, floor) = bucket.sampling();
        if charge >= INTERVAL {
            return Timing::Timed { calls: 1.0 };
        }
        let left = self.left.get() - charge;
        match left {
            _ if charge == 0 => return Timing::None,
            ..0 => return self.time(left, charge),
            _ => self.left.set(left),
        }
        if left >= floor {
            return Timing::None;
        }
        self.watched
            .set(self.watched.get().saturating_add(bucket.leaders_nanos()));
        Timing::Watched
    }

    /// Notes that the coarse clock advanced by one `tick` of seconds during a watched call.
    #[cold]
    pub fn saw_tick(&self, bucket: &Bucket, tick: f64) {
        let watched = f64::from(self.watched.get()).min(MOST_EXPLAINED * tick * 1e9);
        let left = watched - EXPLAINED * tick * 1e9;
        self.watched.set(left as u32);
        if left >= 0.0 {
            return;
        }
        let due = (tick * 1e9 / f64::from(INTERVAL)) as i32;
        let stands_for = match bucket.watches_all() {
            // The shorter its calls are thought to be, the less that explains a tick.
            true => (ALWAYS_WATCHED as i32 / bucket.sampling().0.max(1)).clamp(1, WATCHED_SHARE),
            false => WATCHED_SHARE,
        };
        self.extra.set(due.saturating_mul(stands_for));
        self.left.set(0);
    }

    #[cold]
    fn time(&self, left: i32, charge: i32) -> Timing {
        let mean = match self.extra.replace((self.extra.get() - 1).max(0)) {
            0 => INTERVAL,
            _ => INTERVAL.min(EXTRA_SPACING * charge),
        };
        // Intervals of one length would keep step with a loop, and never time some of its calls.
        let random = self.random.get().wrapping_mul(747_796_405);
        self.random.set(random.wrapping_add(2_891_336_453));
        let jitter = (u64::from(self.random.get()) * mean as u64) >> 32;
        self.left.set(left + mean / 2 + jitter as i32);
        Timing::Timed {
            calls: mean as f32 / charge as f32,
        }
    }
}

impl Default for Sampler {
    fn default() -> Self {
        Self::new()
    }
}
