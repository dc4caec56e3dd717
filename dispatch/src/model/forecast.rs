//! What is known of a candidate where it has not run: from other sizes, widths and classes.

use super::class::Class;
use super::curve::{self, Forecast, Growth, Point};
use super::runs::Runs;
use super::{Bucket, Candidate, Cell, Costs, WorkerKind};

/// How far a measured time may be off, and one from other hardware.
const NOISE: f64 = 1.2;
const GUESS_DOUBT: f64 = 1.5;

/// No more classes than this are asked about a new one.
const MOST_WITNESSES: usize = 8;

impl Costs {
    /// What its own class says. `is_trusted` marks the call's first valid variant.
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
        let class = self.class(bucket.key);
        let by_size = self.by_size(class, bucket.size, work, candidate, is_trusted);
        match by_size {
            Some(forecast) if forecast.is_supported => by_size,
            _ => by_width(bucket, work, candidate).or(by_size),
        }
    }

    /// What the other classes say: the whole range of those that know, or else the best informed guess.
    pub(crate) fn forecast_from_other_classes(
        &self,
        bucket: &Bucket,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let others = self.classes().filter(|class| class.key != bucket.key);
        let forecasts = others.filter_map(|class| {
            let same_size = class.buckets[usize::from(bucket.size)].get();
            let cell = same_size.and_then(|bucket| bucket.cell(candidate));
            let counts =
                |cell: &&Cell| !cell.is_provisional() || self.has_run_once(candidate.variant);
            match cell.filter(counts).and_then(|cell| cell.guess(work)) {
                Some(seconds) => Some(Forecast::around(seconds, NOISE)),
                None => self.by_size(class, bucket.size, work, candidate, is_trusted),
            }
        });
        let merge = |a: Forecast, b: Forecast| match (a.is_informed(), b.is_informed()) {
            (true, true) => Forecast {
                low: a.low.min(b.low),
                high: a.high.max(b.high),
                expected: a.expected.max(b.expected),
                worst: a.worst.max(b.worst),
                is_supported: a.is_supported || b.is_supported,
                is_steep: a.is_steep || b.is_steep,
                ..a
            },
            (true, false) => a,
            (false, false) if a.worst < b.worst => a,
            _ => b,
        };
        forecasts.take(MOST_WITNESSES).reduce(merge)
    }

    /// The standard deviation of its calls' usual times, over their mean.
    pub(crate) fn noise(&self) -> f64 {
        self.variance.get().max(0.0).sqrt()
    }

    /// Whether all that is known of a variant is a run that may have been all set-up.
    pub(crate) fn has_run_once(&self, variant: usize) -> bool {
        self.runs.get(variant).is_some_and(Runs::is_once)
    }

    /// Whether more of a variant has been timed than that.
    pub(crate) fn has_run_again(&self, variant: usize) -> bool {
        self.runs.get(variant).is_some_and(Runs::is_again)
    }

    /// About the least work of any call that a candidate could have run.
    pub(crate) fn least_work(&self, candidate: Candidate) -> Option<f64> {
        let least = |class: &Class| {
            Some(
                class
                    .buckets()
                    .find(|it| it.cell(candidate).is_some())?
                    .typical_work(),
            )
        };
        Some(self.classes().filter_map(least).min()? as f64)
    }

    /// Whether no call of a bucket's class has been larger.
    pub(crate) fn is_largest(&self, bucket: &Bucket) -> bool {
        let largest = self.class(bucket.key).buckets().next_back();
        largest.is_none_or(|it| it.size <= bucket.size)
    }

    /// The buckets above one in its class, where a candidate could have run and has not.
    pub(crate) fn untried_above(
        &self,
        bucket: &Bucket,
        candidate: Candidate,
    ) -> impl Iterator<Item = &Bucket> {
        let size = bucket.size;
        let above = self
            .class(bucket.key)
            .buckets()
            .filter(move |it| it.size > size);
        above.filter(move |it| it.cell(candidate).is_some_and(|cell| cell.samples() == 0))
    }

    /// Whether another class has had calls of a bucket's size.
    pub(crate) fn shares_its_size(&self, bucket: &Bucket) -> bool {
        let mut others = self.classes().filter(|class| class.key != bucket.key);
        others.any(|class| class.buckets[usize::from(bucket.size)].get().is_some())
    }

    /// The buckets of a bucket's class, nearest in size first, starting with itself.
    pub(crate) fn buckets_near(&self, bucket: &Bucket) -> impl Iterator<Item = &Bucket> {
        let (class, size) = (self.class(bucket.key), usize::from(bucket.size));
        let sizes =
            (1..class.buckets.len()).flat_map(move |step| [size.wrapping_sub(step), size + step]);
        let sizes = [size].into_iter().chain(sizes);
        sizes.filter_map(|size| class.buckets.get(size)?.get().map(Box::as_ref))
    }

    fn by_size(
        &self,
        class: &Class,
        size: u8,
        work: f64,
        candidate: Candidate,
        is_trusted: bool,
    ) -> Option<Forecast> {
        let has_run_again = self.has_run_again(candidate.variant);
        let point = |bucket: &Bucket| {
            let point = bucket.cell(candidate)?.point()?;
            Some(Point {
                is_provisional: point.is_provisional && has_run_again,
                ..point
            })
        };
        let below = class.buckets().rev().filter(|bucket| bucket.size < size);
        let above = class.buckets().filter(|bucket| bucket.size > size);
        let growth = match candidate.worker {
            WorkerKind::Core if is_trusted => Growth::Linear,
            WorkerKind::Core => Growth::MaybeQuadratic,
            _ => Growth::AfterStartUp,
        };
        curve::forecast(
            work,
            below.filter_map(point),
            above.filter_map(point),
            growth,
            self.noise(),
        )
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
