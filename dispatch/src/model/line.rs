//! A line through a candidate's times on log-log axes, and what it foretells beyond them.

use super::curve::{Forecast, Growth, Point};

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

/// The points within this ratio of the largest, or the largest two, say how far a slope holds.
const MOST_SPAN: f64 = 16.0;

/// The longest time that may be all start-up.
const START_UP: f64 = 2e-3;

/// A quadratic variant takes at least this many seconds for each pair of units of work, even if a
/// unit is a byte. One that was quicker is not quadratic.
const FASTEST_PAIR: f64 = 2e-12;

/// A slope that may be under the first of these is mostly a fixed cost's. One over the second may be a
/// quadratic one that overheads have flattened.
const FLAT: f64 = 0.7;
const STEEP: f64 = 1.25;

/// The time at some work, and the exponent of its growth there.
pub(super) struct Line {
    pub work: f64,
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
    pub fn fit(work: f64, points: &[Point], noise: f64) -> Self {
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
        let slope = ((n * sxy - sx * sy) / determinant).clamp(0.0, MOST_SLOPE);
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

    /// `points` has the largest first.
    pub fn upwards(&self, ratio: f64, points: &[Point], growth: Growth) -> Forecast {
        // Tiny sizes are mostly overhead, so only the last points vouch for the slope.
        let (last, mut first) = (points[0], points[0]);
        for &point in points {
            if last.work <= MOST_SPAN * point.work || last.work < 2.0 * first.work {
                first = point;
            }
        }
        let span = last.work / first.work;
        // The line doubts a few short samples, but what they warn of is heeded.
        let seen = (last.seconds / first.seconds).ln() / span.max(2.0).ln();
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
        let is_steep = has_time_for_pairs && self.slope.max(seen) > STEEP;
        let is_feared = is_steep || has_time_for_pairs && growth == Growth::MaybeQuadratic;
        let feared = if is_feared { 2.0 } else { 1.0 };
        let high = time(self.steepest, 1.0) * self.doubt;
        // However straight it has been, it may be starting to bend.
        let bent = self.steepest.max(self.slope + 3.0 * BEND);
        Forecast {
            low: self.seconds * ratio.powf(self.gentlest) / self.doubt,
            high,
            expected: time(self.slope, feared),
            worst: time(bent, feared).max(high),
            is_supported,
            is_steep,
            fixed: (self.gentlest < FLAT).then_some(self.seconds),
        }
    }

    pub fn downwards(&self, ratio: f64, span: f64) -> Forecast {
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
