//! The calls of one class and about one size, and the ranking that most of them go by.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use super::ranking::{RANK_BITS, RANK_MASK, RANKS, Ranked, Ranking};
use super::sampler::{INTERVAL, WATCHED_SHARE};
use super::{Candidate, Cell, Sampler, Timing, WorkerKind};
use crate::list::List;
use crate::sync::Float;

/// Two sizes for each power of two.
pub(super) const SIZES: usize = 128;

/// About one in `its calls so far / EARLY_SAMPLES` of a leader's is timed, until the interval takes over.
const EARLY_SAMPLES: f64 = 4.0;

/// A process watches all of a leader's first calls, and all that take at least these nanoseconds.
const EARLY_WATCHED: f64 = 1024.0;
pub(super) const ALWAYS_WATCHED: f64 = 2000.0;

/// A timed call costs a microsecond or two, which comes to 2% or more. So a trusted leader is timed
/// this many times less often, and less still if it is the one that its author prefers.
const TRUSTED_SPACING: f64 = 4.0;
const PREFERRED_SPACING: f64 = 16.0;

/// One is trusted if it is preferred or has so many samples, and slow calls are under this share of its time.
const MANY_SAMPLES: u64 = 1024;
const LIGHT_TAIL: f64 = 0.1;

/// A call counts for at least so many nanoseconds.
const LEAST_CHARGE: i32 = 16;

/// The index of the half-octave that holds `work`.
#[inline]
pub(super) fn size_of(work: u64) -> usize {
    if work >> f64::MANTISSA_DIGITS == 0 {
        // A float's exponent and first digit, which are quicker to get than the leading zeros.
        let bits = (work.max(1) as i64 as f64).to_bits();
        return ((bits >> 51) - (1.0_f64.to_bits() >> 51)) as usize % SIZES;
    }
    let octave = work.ilog2();
    let upper_half = (work << (63 - octave) >> 62) & 1;
    (2 * octave as usize + upper_half as usize) % SIZES
}

/// The smallest work of a size.
pub(crate) fn least_work(size: usize) -> u64 {
    let octave = 1 << (size / 2);
    octave + octave / 2 * (size % 2) as u64
}

/// What divides the calls of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ClassKey {
    /// The hash of the component's `class`.
    pub class: u64,
    /// The variant whose `prefer_if` holds. Inputs on either side of a hint may differ in ways that
    /// `work` and `class` do not tell, so they do not share samples.
    pub preferred: Option<u32>,
}

impl ClassKey {
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let preferred = self.preferred.map_or(0, |variant| u64::from(variant) + 1);
        self.class.wrapping_add(preferred)
    }
}

/// The calls of one component instance that have the same class and about the same work.
///
/// Every field is a hint that stands alone, so relaxed loads are enough: a stale one costs a
/// slower variant, never a wrong result.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Bucket {
    // The first cache line is what every call reads. It is written only when something changes.
    /// Variant indices plus one, best in the lowest bits. Zero while trials are under way.
    order: AtomicU64,
    /// What a call takes off its thread's countdown.
    charge: AtomicI32,
    /// Below this the countdown has a call watched.
    floor: AtomicI32,
    /// What a plain component's cache knows it by.
    pub(crate) tag: AtomicU64,
    nanos: [AtomicU32; RANKS],
    /// Its draws are its own, so that a simulation does not depend on its thread's past.
    is_detached: bool,
    pub(super) size: u8,
    pub(super) key: ClassKey,

    /// What its calls have cost in this process, trials aside.
    pub(crate) total: Float,
    /// Until `total` comes to this, no trial is due among the candidates whose hash is `reviewed`.
    pub(crate) next_review: Float,
    pub(crate) reviewed: AtomicU64,
    /// About how many calls of a task have run untimed since the last sample.
    pub(super) untimed: AtomicU32,
    draws: AtomicU32,
    cells: List<Box<Cell>>,
}

impl Bucket {
    pub(super) fn new(key: ClassKey, size: usize, is_detached: bool) -> Self {
        Self {
            order: AtomicU64::new(0),
            charge: AtomicI32::new(INTERVAL),
            floor: AtomicI32::new(i32::MAX),
            tag: AtomicU64::new(0),
            nanos: Default::default(),
            is_detached,
            size: size as u8,
            key,
            total: Float::default(),
            next_review: Float::default(),
            reviewed: AtomicU64::new(0),
            untimed: AtomicU32::new(0),
            draws: AtomicU32::new(0),
            cells: List::new(),
        }
    }

    /// The ranking, unless trials are under way.
    #[inline(always)]
    pub fn ranking(&self) -> Option<Ranking<'_>> {
        let order = self.order.load(Relaxed);
        let nanos = &self.nanos;
        (order != 0).then_some(Ranking { order, nanos })
    }

    /// The first variant of the ranking, or `usize::MAX`.
    #[inline(always)]
    pub(crate) fn best(&self) -> usize {
        ((self.order.load(Relaxed) & RANK_MASK) as usize).wrapping_sub(1)
    }

    /// Whether this call of a task should ask the chooser and be timed. Ask once for each call.
    #[inline]
    pub fn wants_timing(&self) -> bool {
        matches!(self.timing(), Timing::Timed { .. })
    }

    /// How to measure this call of a task. Ask once for each call. Unless the call is to be timed,
    /// this writes nothing that threads share.
    #[inline(always)]
    pub fn timing(&self) -> Timing {
        match !self.is_detached && Sampler::with_current(|sampler| sampler.skips(self)) {
            true => Timing::None,
            false => self.timing_if_due(),
        }
    }

    #[inline(never)]
    fn timing_if_due(&self) -> Timing {
        let timing = match self.is_detached {
            true => self.draw(),
            false => Sampler::with_current(|sampler| sampler.next(self)),
        };
        if let Timing::Timed {
            calls: calls @ 2.0..,
        } = timing
        {
            self.untimed.fetch_add(calls as u32 - 1, Relaxed);
        }
        timing
    }

    /// Notes a call of a task that the model was asked about, and that is not timed.
    pub fn count_untimed(&self) {
        self.untimed.fetch_add(1, Relaxed);
    }

    /// A serial variant's expected time, if that rests on at least so many samples.
    #[inline]
    pub fn measured(&self, variant: usize, work: u64, samples: u64) -> Option<Ranked> {
        let worker = WorkerKind::Core;
        let cell = self
            .cell(Candidate { variant, worker })
            .filter(|cell| cell.samples() >= samples)?;
        let nanos = (cell.seconds(work.max(1) as f64)? * 1e9) as u32;
        Some(Ranked { variant, nanos })
    }

    /// The expected nanoseconds of the best CPU variant so far, settled or not.
    pub fn best_nanos(&self, work: u64) -> Option<u32> {
        let on_cpu = self
            .cells()
            .filter(|it| !matches!(it.candidate.worker, WorkerKind::Gpu { .. }));
        let seconds = on_cpu.filter_map(|cell| cell.seconds(work.max(1) as f64));
        Some((seconds.reduce(f64::min)? * 1e9) as u32)
    }

    /// The variant whose `prefer_if` holds for these calls.
    pub fn preferred(&self) -> Option<usize> {
        self.key.preferred.map(|variant| variant as usize)
    }

    /// A work that stands for all of these calls.
    pub(crate) fn typical_work(&self) -> u64 {
        least_work(self.size.into())
    }

    #[cold]
    fn draw(&self) -> Timing {
        // Steps of the golden ratio keep out of step with any loop of the program's.
        let draw = self.draws.fetch_add(0x9e37_79b9, Relaxed);
        let calls = INTERVAL as f32 / self.sampling().0 as f32;
        match draw as f32 * calls <= u32::MAX as f32 {
            true => Timing::Timed { calls },
            false => Timing::None,
        }
    }

    #[inline(always)]
    pub(super) fn sampling(&self) -> (i32, i32) {
        (self.charge.load(Relaxed), self.floor.load(Relaxed))
    }

    /// What the first of the ranking was last expected to take.
    #[inline(always)]
    pub(super) fn leaders_nanos(&self) -> u32 {
        self.nanos[0].load(Relaxed)
    }

    pub(super) fn watches_all(&self) -> bool {
        self.sampling().1 == i32::MAX
    }

    /// The share of its calls that are timed.
    pub(super) fn timed_share(&self) -> f64 {
        f64::from(self.sampling().0) / f64::from(INTERVAL)
    }

    /// Sets how often calls are measured, given that `variant` leads and takes about so long, inside
    /// of `depth` timed calls. Every level of a recursion is timed, so the inner ones must be timed less.
    pub(super) fn pace(&self, variant: usize, seconds: f64, depth: u32) {
        let cells = || self.cells().filter(|it| it.candidate.variant == variant);
        let has_slow_calls = cells().any(|it| it.has_slow_calls.load(Relaxed));
        // A new leader may have won on a few lucky samples, however long the bucket has been in use.
        let (nanos, calls) = (seconds * 1e9, cells().map(|it| it.calls.get()).sum::<f64>());
        // With a hint to go by there is no hurry to learn, and a short process should not pay for it.
        let samples = if self.key.preferred.is_some() {
            1.0
        } else {
            EARLY_SAMPLES
        };
        let early = f64::from(INTERVAL) * samples / calls.max(1.0);
        let is_trusted = cells().any(|it| {
            (self.preferred() == Some(variant) || it.samples() >= MANY_SAMPLES)
                && Some(it.tail_seconds(1.0) / LIGHT_TAIL) < it.seconds(1.0)
        });
        let spacing = match (is_trusted, self.preferred() == Some(variant)) {
            (true, true) => PREFERRED_SPACING,
            (true, false) => TRUSTED_SPACING,
            (false, _) => 1.0,
        };
        let spacing = f64::from(depth + 1) * spacing;
        let charge = ((nanos / spacing).max(early) as i32).clamp(LEAST_CHARGE, INTERVAL);
        let watches_all = nanos >= ALWAYS_WATCHED || calls < EARLY_WATCHED || has_slow_calls;
        let floor = match watches_all {
            true => i32::MAX,
            false => INTERVAL / WATCHED_SHARE,
        };
        let (old_charge, old_floor) = self.sampling();
        let is_far = charge.abs_diff(old_charge) > charge.unsigned_abs() / 8;
        if is_far || floor != old_floor || (charge == INTERVAL) != (old_charge == INTERVAL) {
            self.charge.store(charge, Relaxed);
            self.floor.store(floor, Relaxed);
        }
    }

    /// Whether it has stopped learning.
    pub(super) fn is_frozen(&self) -> bool {
        self.sampling().0 == 0
    }

    /// Stops learning, and has no call measured.
    pub(crate) fn freeze(&self) {
        if self.sampling().0 != 0 {
            self.charge.store(0, Relaxed);
            self.floor.store(i32::MIN, Relaxed);
        }
    }

    /// Has the next call ask the chooser, and the chooser think again.
    pub(crate) fn unsettle(&self) {
        self.next_review.set(0.0);
        if self.order.load(Relaxed) != 0 {
            self.order.store(0, Relaxed);
        }
    }

    /// Publishes variants and their seconds, best first.
    pub(crate) fn publish(&self, ranked: impl Iterator<Item = (usize, f64)>) {
        let mut order = 0;
        let ranked = ranked.take_while(|&(variant, _)| (variant as u64) < RANK_MASK);
        for (place, (variant, seconds)) in ranked.take(RANKS).enumerate() {
            order |= (variant as u64 + 1) << (RANK_BITS * place as u32);
            let seconds = self.without_noise(variant, seconds);
            // Other cores read this line on every call, so small changes are not worth a write.
            let (old, new) = (self.nanos[place].load(Relaxed), (seconds * 1e9) as u32);
            if old.abs_diff(new) > old / 8 {
                self.nanos[place].store(new, Relaxed);
            }
        }
        if self.order.load(Relaxed) != order {
            self.order.store(order, Relaxed);
        }
    }

    /// A serial variant's expected `seconds`, for deciding which thread runs it.
    ///
    /// On a busy machine, interrupts and cold caches add microseconds to the mean of a call that
    /// takes less than one. It would then be sent to a worker, where it is colder still.
    pub fn without_noise(&self, variant: usize, seconds: f64) -> f64 {
        const NOISY_SECONDS: std::ops::Range<f64> = 1e-6..20e-6;
        let worker = WorkerKind::Core;
        let cell = self.cell(Candidate { variant, worker });
        let tail = cell.and_then(|cell| Some(cell.tail_seconds(1.0) / cell.guess(1.0)?));
        match tail {
            Some(share) if NOISY_SECONDS.contains(&seconds) => seconds * (1.0 - share),
            _ => seconds,
        }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().map(|cell| &**cell)
    }

    #[inline(never)]
    pub(crate) fn cell(&self, candidate: Candidate) -> Option<&Cell> {
        self.cells().find(|cell| cell.candidate == candidate)
    }

    /// A candidate's cell, which is made if need be.
    pub(super) fn admit(&self, candidate: Candidate, rate: impl Fn() -> f64) -> &Cell {
        let new = || Box::new(Cell::new(candidate, rate(), self.total.get()));
        self.cells
            .get_or_add(|cell| cell.candidate == candidate, new)
    }
}
