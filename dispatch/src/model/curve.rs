//! Predicts a candidate's time at one size from the others where it has run.
//!
//! Caches and fixed overheads bend a real curve too often for a single power law. So a line is fitted
//! on log-log axes around each size, in which a point counts by its samples and its nearness.

use super::history::DISASTER_SECONDS;
use super::line::Line;

/// A measured time.
#[derive(Clone, Copy, Debug, Default)]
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
    /// The time is likely to be from `low` to `high`. `low` is zero if nothing but a first run is known.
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

    /// The range that covers both.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            expected: self.expected.max(other.expected),
            worst: self.worst.max(other.worst),
            is_supported: self.is_supported || other.is_supported,
            is_steep: self.is_steep || other.is_steep,
            fixed: None,
        }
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
    /// The variant that is trusted until it looks worse: something must run.
    Linear,
    /// Any other serial variant.
    MaybeQuadratic,
    /// A team or a GPU, whose short times are all start-up and say nothing of growth.
    AfterStartUp,
}

/// A line is fitted to so many points on each side.
pub(super) const MOST_POINTS: usize = 6;

/// `points` has those below `work` and then those above, nearest first. `noise` is that of the
/// component's calls.
pub(super) fn forecast(
    work: f64,
    points: &mut [Point],
    growth: Growth,
    noise: f64,
) -> Option<Forecast> {
    let Some(at) = points.iter().position(|point| point.is_provisional) else {
        return from_points(work, points, growth, noise);
    };
    // A first run gives no reason to despair. It is still a warning, unless the others say more.
    let with_it = from_points(work, points, growth, noise)?;
    (at + 1..points.len()).for_each(|next| points.swap(next - 1, next));
    let (first, points) = points.split_last()?;
    let without = from_points(work, points, growth, noise);
    let (smallest, largest) = extent(points).unwrap_or_default();
    let beats_it = |it: &Point| it.work > first.work && it.seconds < first.seconds;
    if largest > first.work && largest >= 2.0 * smallest || points.iter().any(beats_it) {
        return without;
    }
    let low = without.map_or(0.0, |it| it.low.min(with_it.low));
    Some(Forecast { low, ..with_it })
}

fn from_points(work: f64, points: &[Point], growth: Growth, noise: f64) -> Option<Forecast> {
    let (smallest, largest) = extent(points)?;
    let line = Line::fit(work.max(smallest).min(largest), points, noise);
    let mut forecast = match work / line.work {
        ratio @ ..=1.0 => line.downwards(ratio, largest / smallest),
        ratio => line.upwards(ratio, points, growth),
    };
    // A line rounds a cliff off, and more work does not take less time.
    let is_sure =
        |it: &&Point| it.work < work && (it.samples > 1.0 || it.seconds > DISASTER_SECONDS);
    if let Some(last) = points.first().filter(is_sure) {
        forecast.expected = forecast.expected.max(last.seconds);
        forecast.high = forecast.high.max(last.seconds);
        forecast.worst = forecast.worst.max(last.seconds);
    }
    Some(forecast)
}

/// The least and the most work.
fn extent(points: &[Point]) -> Option<(f64, f64)> {
    let works = || points.iter().map(|point| point.work);
    works().reduce(f64::min).zip(works().reduce(f64::max))
}
