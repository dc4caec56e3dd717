//! Predicts a candidate's time at a size where it has not run, from the sizes where it has.
//!
//! The curve is piecewise linear on log-log axes, because caches and fixed overheads bend a real
//! one too often for a single power law. Past its ends it follows a line fitted to the last points.

/// A measured time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub work: f64,
    pub seconds: f64,
}

/// A prediction in seconds, with how wrong it might be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forecast {
    /// If even this loses, a trial is not worth having.
    pub hope: f64,
    /// What to schedule by. Above the measured sizes it leans to `fear`.
    pub expected: f64,
    /// What a trial might cost.
    pub fear: f64,
    /// Whether it rests on measured growth, and not on an assumption.
    pub is_supported: bool,
}

impl Forecast {
    /// One that may be off by a `factor` either way.
    pub fn around(expected: f64, factor: f64) -> Self {
        Self {
            hope: expected / factor,
            expected,
            fear: expected * factor,
            is_supported: true,
        }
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

/// How far an exponent may be off.
const SLOPE_DOUBT: f64 = 0.3;

/// How far a measured time may be off.
pub(super) const NOISE: f64 = 1.2;

/// The longest time that may be all start-up.
const START_UP: f64 = 2e-3;

/// A quadratic variant takes at least this many seconds for each pair of units of work, even if a
/// unit is a byte. One that was quicker is not quadratic.
const FASTEST_PAIR: f64 = 1e-12;

/// A slope above this, on small inputs, may be a quadratic one that overheads have flattened.
const SUPERLINEAR: f64 = 1.25;

/// A slope is fitted to the points within this ratio of the nearest, or to the nearest two.
const FIT_SPAN: f64 = 16.0;

/// `below` and `above` run away from `work`, nearest first.
pub(super) fn forecast(
    work: f64,
    mut below: impl Iterator<Item = Point>,
    mut above: impl Iterator<Item = Point>,
    growth: Growth,
) -> Option<Forecast> {
    Some(match (below.next(), above.next()) {
        (Some(low), Some(high)) => between(work, low, high),
        (Some(low), None) => upwards(work, low, fit(low, below), growth),
        (None, Some(high)) => downwards(work, high, fit(high, above)),
        (None, None) => return None,
    })
}

fn between(work: f64, low: Point, high: Point) -> Forecast {
    let along = (work / low.work).ln() / (high.work / low.work).ln();
    let expected = low.seconds * (high.seconds / low.seconds).powf(along);
    let distance = (work / low.work).min(high.work / work);
    let doubt = NOISE * distance.powf(SLOPE_DOUBT);
    Forecast::around(expected, doubt)
}

fn upwards(work: f64, from: Point, fit: Option<Fit>, growth: Growth) -> Forecast {
    let ratio = work / from.work;
    let Fit { slope, span } = fit.unwrap_or(Fit {
        slope: 0.0,
        span: 1.0,
    });
    // A slope is believed for twice as many octaves as it was measured over.
    let near = ratio.min(span * span);
    let far = ratio / near;
    let has_time_for_pairs = from.seconds > FASTEST_PAIR * from.work * from.work;
    let far_slope = match growth {
        Growth::AfterStartUp if from.seconds < START_UP => slope,
        Growth::MaybeQuadratic if has_time_for_pairs => slope.max(2.0),
        _ if has_time_for_pairs && slope > SUPERLINEAR => slope.max(2.0),
        _ => slope.max(1.0),
    };
    let expected = from.seconds * near.powf(slope) * far.powf(far_slope);
    Forecast {
        hope: from.seconds * ratio.powf((slope - SLOPE_DOUBT).max(0.0)) / NOISE,
        expected,
        fear: expected * near.powf(SLOPE_DOUBT) * NOISE,
        is_supported: far < 2.0,
    }
}

fn downwards(work: f64, from: Point, fit: Option<Fit>) -> Forecast {
    let ratio = work / from.work;
    let (slope, steepest) = fit.map_or((1.0, 2.0), |fit| (fit.slope, fit.slope + SLOPE_DOUBT));
    Forecast {
        hope: from.seconds * ratio.powf(steepest) / NOISE,
        expected: from.seconds * ratio.powf(slope),
        fear: from.seconds * NOISE,
        is_supported: fit.is_some() || ratio > 0.5,
    }
}

/// An exponent, and the ratio of the sizes that it was measured over.
#[derive(Clone, Copy)]
struct Fit {
    slope: f64,
    span: f64,
}

/// Least squares on log-log axes. `None` if the points are too close for a slope to mean much.
fn fit(nearest: Point, others: impl Iterator<Item = Point>) -> Option<Fit> {
    // The nearest point is the origin, so it adds only to the count.
    let (mut n, mut sx, mut sy, mut sxx, mut sxy) = (1.0, 0.0, 0.0, 0.0, 0.0);
    let mut span = 1.0;
    for point in others {
        let ratio = point.work / nearest.work;
        let distance = ratio.max(ratio.recip());
        if distance > FIT_SPAN && span >= 2.0 {
            break;
        }
        span = distance;
        let (x, y) = (ratio.ln(), (point.seconds / nearest.seconds).ln());
        (n, sx, sy, sxx, sxy) = (n + 1.0, sx + x, sy + y, sxx + x * x, sxy + x * y);
    }
    (span >= 2.0).then(|| Fit {
        slope: ((n * sxy - sx * sy) / (n * sxx - sx * sx)).clamp(0.0, 4.0),
        span,
    })
}
