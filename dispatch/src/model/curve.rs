//! Predicts a candidate's time at one size from the others where it has run.
//!
//! Caches and fixed overheads bend a real curve too often for a single power law. So a line is fitted
//! on log-log axes around each size, in which a point counts by its samples and its nearness.

use smallvec::SmallVec;

/// A measured time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub work: f64,
    pub seconds: f64,
    /// How many samples it rests on, and their standard deviation over their mean.
    pub samples: f64,
    pub noise: f64,
    /// It is a variant's first run, which may have been all set-up.
    pub is_provisional: bool,
}

/// A prediction in seconds, with how wrong it might be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecast {
    /// The time is likely to be from `low` to `high`.
    pub low: f64,
    pub high: f64,
    /// What to schedule by. Far above the measured sizes it leans to `worst`.
    pub expected: f64,
    /// What the time is if it grows as fast as it still could.
    pub worst: f64,
    /// Whether it rests on measured growth, and not on an assumption.
    pub is_supported: bool,
    /// Whether it has been seen to grow much faster than its work.
    pub is_steep: bool,
    /// Above the measured sizes: the time at the last of them, if that may be mostly a fixed cost.
    pub fixed: Option<f64>,
}

impl Forecast {
    /// One that may be off by a `factor` either way.
    pub fn around(expected: f64, factor: f64) -> Self {
        Self {
            low: expected / factor,
            high: expected * factor,
            expected,
            worst: expected * factor,
            is_supported: true,
            is_steep: false,
            fixed: None,
        }
    }

    /// Whether it says more than that nothing is known.
    pub fn is_informed(self) -> bool {
        self.is_supported || self.is_steep
    }

    /// What two independent ones say together. The narrower counts for more.
    pub fn combined(self, other: Self) -> Self {
        let weight = |it: Self| (it.high / it.low).ln().powi(-2);
        let middle = |it: Self| (it.high * it.low).sqrt().ln();
        let total = weight(self) + weight(other);
        let middle = (weight(self) * middle(self) + weight(other) * middle(other)) / total;
        Self::around(middle.exp(), (0.5 / total.sqrt()).exp())
    }
}

/// What to assume of growth that has not been measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Growth {
    /// A call's first valid variant, which is trusted until it looks worse: something must run.
    Linear,
    /// Any other serial variant.
    MaybeQuadratic,
    /// A team or a GPU, whose short times are all start-up and say nothing of growth.
    AfterStartUp,
}

/// A line is fitted to so many points on each side.
const MOST_POINTS: usize = 6;

/// Until they show otherwise, samples are taken to have this much noise, as if from so many.
const USUAL_NOISE: (f64, f64) = (0.3, 2.0);

/// However many samples a point has, it may be off by this share, as the machine's speed drifts.
const DRIFT: f64 = 0.05;

/// A page fault or cold code may add so many seconds to a first sample, up to a doubt of so much.
const COLD: (f64, f64) = (10e-6, 2.0);

/// How far the exponent may be from one before anything is measured, and the most that it is.
const SLOPE_DOUBT: f64 = 0.7;
const MOST_SLOPE: f64 = 3.0;

/// How far the exponent may differ between one size and those around it.
const BEND: f64 = 0.1;

/// By how many standard errors a line may be off.
const ERRORS: f64 = 1.5;

/// The longest time that may be all start-up.
const START_UP: f64 = 2e-3;

/// A quadratic variant takes at least this many seconds for each pair of units of work, even if a
/// unit is a byte. One that was quicker is not quadratic.
const FASTEST_PAIR: f64 = 2e-12;

/// A slope that may be under the first of these is mostly a fixed cost's. One over the second may be a
/// quadratic one that overheads have flattened.
const FLAT: f64 = 0.7;
const STEEP: f64 = 1.4;

/// `below` and `above` run away from `work`, nearest first. `noise` is that of the component's calls.
pub(super) fn forecast(
    work: f64,
    below: impl Iterator<Item = Point>,
    above: impl Iterator<Item = Point>,
    growth: Growth,
    noise: f64,
) -> Option<Forecast> {
    let points = below.take(MOST_POINTS).chain(above.take(MOST_POINTS));
    let mut points: SmallVec<[Point; 2 * MOST_POINTS]> = points.collect();
    if let Some(at) = points.iter().position(|point| point.is_provisional) {
        let first = points.remove(at);
        // It is still better than knowing nothing of growth, unless a larger input has been quicker.
        let beats_it = |it: &Point| it.work > first.work && it.seconds < first.seconds;
        let (smallest, largest) = extent(&points)?;
        if largest < 2.0 * smallest && !points.iter().any(beats_it) {
            points.push(first);
        }
    }
    let (smallest, largest) = extent(&points)?;
    let line = Line::fit(work.max(smallest).min(largest), &points, noise);
    let (ratio, span) = (work / line.work, largest / smallest);
    Some(match ratio > 1.0 {
        true => line.upwards(ratio, span, growth),
        false => line.downwards(ratio, span),
    })
}

/// The least and the most work.
fn extent(points: &[Point]) -> Option<(f64, f64)> {
    let works = || points.iter().map(|point| point.work);
    works().reduce(f64::min).zip(works().reduce(f64::max))
}

/// The time at some work, and the exponent of its growth there.
struct Line {
    work: f64,
    seconds: f64,
    /// By what factor `seconds` may be off.
    doubt: f64,
    slope: f64,
    /// The least and the most that `slope` may be.
    gentlest: f64,
    steepest: f64,
}

impl Line {
    /// Weighted least squares, with a prior that the slope is one.
    fn fit(work: f64, points: &[Point], noise: f64) -> Self {
        let (mut squares, mut count) = (
            USUAL_NOISE.0.max(noise).powi(2) * USUAL_NOISE.1,
            USUAL_NOISE.1,
        );
        for point in points {
            squares += (point.samples - 1.0) * point.noise.powi(2);
            count += point.samples - 1.0;
        }
        let prior = SLOPE_DOUBT.powi(-2);
        let (mut n, mut sx, mut sy, mut sxx, mut sxy) = (0.0, 0.0, 0.0, prior, prior);
        for point in points {
            let (x, y) = ((point.work / work).ln(), point.seconds.ln());
            let cold = (COLD.0 / point.seconds).min(COLD.1) / point.samples;
            let doubts = cold.powi(2) + DRIFT.powi(2) + (BEND * x).powi(2);
            let weight = 1.0 / (squares / count / point.samples + doubts);
            (n, sx, sy) = (n + weight, sx + weight * x, sy + weight * y);
            (sxx, sxy) = (sxx + weight * x * x, sxy + weight * x * y);
        }
        let determinant = n * sxx - sx * sx;
        let slope = ((n * sxy - sx * sy) / determinant).max(0.0).min(MOST_SLOPE);
        let slope_doubt = ERRORS * (n / determinant).sqrt();
        Self {
            work,
            seconds: ((sy - slope * sx) / n).exp(),
            doubt: (ERRORS * (sxx / determinant).sqrt()).exp(),
            slope,
            gentlest: (slope - slope_doubt).max(0.0),
            steepest: slope + slope_doubt,
        }
    }

    fn upwards(&self, ratio: f64, span: f64, growth: Growth) -> Forecast {
        // A slope is believed for twice as many octaves as it was measured over.
        let near = ratio.min(span * span);
        let far = ratio / near;
        let is_supported = far < 2.0;
        let is_start_up = growth == Growth::AfterStartUp && self.seconds < START_UP && span < 2.0;
        // A slope under one is the share of the time that grows, beside a fixed cost.
        let growing = |slope: f64| if is_start_up { 0.0 } else { slope.min(1.0) };
        let time = |slope: f64, far_slope: f64| {
            let factor = near.powf(slope.max(1.0)) * far.powf(far_slope.max(self.slope));
            let slope = if is_supported { slope } else { self.steepest };
            self.seconds * (1.0 + growing(slope) * (factor - 1.0))
        };
        // A quadratic part adds twice its share of the time to the slope.
        let has_time_for_pairs =
            self.seconds * growing(self.steepest / 2.0) > FASTEST_PAIR * self.work.powi(2);
        let is_steep = has_time_for_pairs && self.slope > STEEP;
        let is_feared = is_steep || has_time_for_pairs && growth == Growth::MaybeQuadratic;
        let feared = if is_feared { 2.0 } else { 1.0 };
        let high = time(self.steepest, 1.0) * self.doubt;
        Forecast {
            low: self.seconds * ratio.powf(self.gentlest) / self.doubt,
            high,
            expected: time(self.slope, feared),
            worst: time(self.steepest, feared).max(high),
            is_supported,
            is_steep,
            fixed: (self.gentlest < FLAT).then_some(self.seconds),
        }
    }

    fn downwards(&self, ratio: f64, span: f64) -> Forecast {
        let with_fixed_cost = 1.0 + self.gentlest.min(1.0) * (ratio - 1.0);
        Forecast {
            low: self.seconds * ratio.powf(self.steepest) / self.doubt,
            high: self.seconds * with_fixed_cost.max(ratio.powf(self.gentlest)) * self.doubt,
            expected: self.seconds * ratio.powf(self.slope),
            worst: self.seconds * self.doubt,
            is_supported: span >= 2.0 || ratio > 0.5,
            is_steep: false,
            fixed: None,
        }
    }
}
