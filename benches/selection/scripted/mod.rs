//! Streams of calls with scripted costs, in virtual time.
//!
//! Every variant's cost is known for every call, so the yardstick is exact: the best fixed variant
//! for each size, class and phase. A timed call is charged 400 ns and a watched one 12 ns.

mod tuned_on;

pub use tuned_on::{MISLED, STREAMS};

use std::collections::HashMap;

use fastrand::Rng;

use crate::driver::Driver;

/// One call.
pub struct Call {
    pub work: u64,
    pub class: u64,
    pub phase: u64,
    /// For each variant.
    pub seconds: Vec<f64>,
    pub preferred: Option<usize>,
}

pub struct Stream {
    pub name: &'static str,
    pub calls: usize,
    pub call: fn(index: usize, random: &mut Rng) -> Call,
}

pub fn call(work: u64, seconds: &[f64]) -> Call {
    Call {
        work,
        class: 0,
        phase: 0,
        seconds: seconds.into(),
        preferred: None,
    }
}

/// A size from `10^low` to `10^high`, even on a logarithmic scale.
pub fn size(random: &mut Rng, low: f64, high: f64) -> f64 {
    10_f64.powf(low + (high - low) * random.f64()).round()
}

pub fn least(times: impl Iterator<Item = f64>) -> f64 {
    times.fold(f64::INFINITY, f64::min)
}

/// The seconds that the calls and the measuring of them have taken.
pub fn spent(driver: &Driver) -> f64 {
    driver.elapsed + 400e-9 * driver.timed_calls as f64 + 12e-9 * driver.watched_calls as f64
}

/// The chooser's total time over the yardstick's, leaving out the first `settling` seconds.
pub fn ratio(stream: &Stream, seed: u64, settling: f64) -> f64 {
    let mut random = Rng::with_seed(seed);
    let variants = (stream.call)(0, &mut random.clone()).seconds.len();
    let mut driver = Driver::new(variants, seed);
    let (mut totals, mut start) = (HashMap::<_, Vec<f64>>::new(), 0.0);
    for index in 0..stream.calls {
        let Call {
            work,
            class,
            phase,
            seconds,
            preferred,
        } = (stream.call)(index, &mut random);
        let counts = driver.elapsed >= settling;
        (driver.class, driver.script.preferred) = (class, preferred);
        driver.call(work, |variant| seconds[variant]);
        if !counts {
            start = spent(&driver);
            continue;
        }
        let totals = totals
            .entry((work, class, phase))
            .or_insert_with(|| vec![0.0; variants]);
        totals
            .iter_mut()
            .zip(seconds)
            .for_each(|(total, seconds)| *total += seconds);
    }
    let best = |totals: &Vec<f64>| least(totals.iter().copied());
    let yardstick = totals.values().map(best).sum::<f64>() * (1.0 + driver.noise / 2.0);
    (spent(&driver) - start) / yardstick
}
