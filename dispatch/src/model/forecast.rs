//! What is known of a candidate where it has not run: from other sizes, widths and classes.

use std::ops::Range;

use super::bucket::size_of;
use super::class::Class;
use super::curve::{self, Forecast, Growth, MOST_POINTS, Point};
use super::runs::Runs;
use super::{Bucket, Candidate, Cell, Costs, WorkerKind};

/// How far a measured time may be off, and one from other hardware.
const NOISE: f64 = 1.2;
const GUESS_DOUBT: f64 = 1.5;

/// A candidate that is so many times slower in one class than in another may grow differently there.
const UNLIKE: f64 = 4.0;

/// No more classes than this are asked about a new one.
const MOST_WITNESSES: usize = 8;

impl Costs {
    /// What its own class says. A variant that `is_trusted` is not feared to be quadratic.
    pub(crate) fn forecast(
        &self,
        bucket: &Bucket,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let cell = bucket.cell(candidate).filter(|cell| cell.samples() == 0);
        if let Some(guess) = cell.and_then(|cell| cell.guess(work)) {
            return Some(Forecast::around(guess, GUESS_DOUBT));
        }
        let class = self.class_of(bucket);
        let size = usize::from(bucket.size);
        let by_size = self.by_size(class, size..size + 1, work, candidate, is_trusted);
        match by_size {
            Some(forecast) if forecast.is_supported => by_size,
            _ => by_width(bucket, work, candidate).or(by_size),
        }
    }

    /// What the other classes say. One that knows little of this size is heard only if the candidate
    /// is far slower there than in the best informed class, since its fears are mostly ignorance.
    pub(crate) fn forecast_from_other_classes(
        &self,
        bucket: &Bucket,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let at = |class, work, is_trusted| self.in_class(class, work, candidate, is_trusted);
        let others = self.classes().filter(|class| class.key != bucket.key);
        let others = others.filter_map(|class| Some((class, at(class, work, is_trusted)?)));
        let mut heard = [None; MOST_WITNESSES];
        for (place, other) in heard.iter_mut().zip(others) {
            *place = Some(other);
        }
        let doubt = |it: &Forecast| if it.is_informed() { 0.0 } else { it.worst };
        let best = heard
            .iter()
            .flatten()
            .min_by(|a, b| doubt(&a.1).total_cmp(&doubt(&b.1)));
        let (reference, mut all) = *best?;
        let is_slower = |class: &Class| {
            let last = class
                .buckets()
                .rev()
                .find_map(|it| it.cell(candidate)?.point())?;
            Some(last.seconds > UNLIKE * at(reference, last.work, is_trusted)?.expected)
        };
        for &(class, forecast) in heard.iter().flatten() {
            if forecast.is_informed() {
                all = all.or(forecast);
            } else if is_slower(class) == Some(true) {
                all = all.or(at(class, work, false)?);
            }
        }
        Some(all)
    }

    /// What another class says, from this size if it has met it.
    #[inline(never)]
    fn in_class(
        &self,
        class: &Class,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let size = size_of(work as u64);
        let cell = class.buckets[size].get().and_then(|it| it.cell(candidate));
        let cell = cell.filter(|it| !it.is_provisional());
        match cell.and_then(|it| it.guess(work)) {
            Some(seconds) => Some(Forecast::around(seconds, NOISE)),
            None => self.by_size(class, size + 1..size + 1, work, candidate, is_trusted),
        }
    }

    /// The standard deviation of its calls' usual times, over their mean.
    pub(crate) fn noise(&self) -> f64 {
        self.variance.get().max(0.0).sqrt()
    }

    /// Whether more of a variant has been timed than one run that may have been all set-up.
    pub(crate) fn has_run_again(&self, variant: usize) -> bool {
        self.runs.get(variant).is_some_and(Runs::is_again)
    }

    /// What a class says, leaving some sizes `out`.
    fn by_size(
        &self,
        class: &Class,
        out: Range<usize>,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let (mut points, mut count) = ([Point::default(); 2 * MOST_POINTS], 0);
        let mut add = |bucket: &Bucket, room: &mut Range<usize>| {
            if let Some(point) = bucket.cell(candidate).and_then(Cell::point)
                && room.next().is_some()
            {
                (points[count], count) = (point, count + 1);
            }
        };
        let (mut below, mut above) = (0..MOST_POINTS, 0..MOST_POINTS);
        for bucket in class
            .buckets()
            .rev()
            .filter(|it| usize::from(it.size) < out.start)
        {
            add(bucket, &mut below);
        }
        for bucket in class.buckets().filter(|it| usize::from(it.size) >= out.end) {
            add(bucket, &mut above);
        }
        let growth = match candidate.worker {
            WorkerKind::Core if is_trusted => Growth::Linear,
            WorkerKind::Core => Growth::MaybeQuadratic,
            _ => Growth::AfterStartUp,
        };
        curve::forecast(work, &mut points[..count], growth, self.noise())
    }
}

/// From the nearest other width: its time may scale with the cores, or not at all.
fn by_width(bucket: &Bucket, work: f64, candidate: Candidate) -> Option<Forecast> {
    let WorkerKind::Team { width } = candidate.worker else {
        return None;
    };
    let others = bucket
        .cells()
        .filter_map(|cell| match cell.candidate.worker {
            WorkerKind::Team { width: other }
                if cell.candidate.variant == candidate.variant && other != width =>
            {
                Some((other, cell.guess(work)?))
            }
            _ => None,
        });
    let (other, seconds) = others.min_by_key(|other| (other.0.abs_diff(width), other.0))?;
    let ratio = f64::from(other.max(1)) / f64::from(width.max(1));
    let doubt = NOISE * ratio.max(ratio.recip()).sqrt();
    Some(Forecast::around(seconds * ratio.sqrt(), doubt))
}
