//! Streams of calls with scripted costs, in virtual time.
//!
//! Every variant's cost is known for every call, so the yardstick is exact: the best fixed variant
//! for each size, class and phase. A timed call is charged 400 ns and a watched one 12 ns.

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

/// A serial variant, a slower one, and one that pays 20 us to start and runs eight times as fast.
pub fn three_loops(n: f64) -> Call {
    call(n as u64, &[1e-9 * n, 1.6e-9 * n, 20e-6 + 1e-9 * n / 8.0])
}

pub const STREAMS: &[Stream] = &[
    Stream {
        name: "many sizes",
        calls: 8_000,
        call: |_, random| three_loops(size(random, 3.0, 7.0)),
    },
    Stream {
        name: "a tail that matters, 1 in 10",
        calls: 15_000,
        call: |_, random| match random.u8(..10) {
            0 => call(10_000, &[130e-6, 15e-3]),
            _ => call(10_000, &[60e-6, 8e-6]),
        },
    },
    Stream {
        name: "a tail that matters, 1 in 1,000 short calls",
        calls: 8_000_000,
        call: |_, random| match random.u16(..1000) {
            0 => call(1000, &[1e-3, 50e-6]),
            _ => call(1000, &[40e-9, 80e-9]),
        },
    },
    Stream {
        name: "a tail that does not matter",
        calls: 10_000,
        call: |_, random| match random.u8(..100) {
            0 => call(1000, &[3e-3, 200e-6]),
            _ => call(1000, &[100e-6, 200e-6]),
        },
    },
    Stream {
        name: "early exits",
        calls: 5_000,
        call: |_, random| {
            let share = random.f64();
            call(
                1 << 20,
                &[600e-6 * share, 400e-6 * share + 1e-6, 900e-6 * share],
            )
        },
    },
    Stream {
        name: "phases",
        calls: 20_000,
        call: |index, _| {
            let phase = index / 4000;
            let seconds = [[100e-6, 300e-6], [500e-6, 200e-6], [100e-6, 40e-6]][phase % 3];
            Call {
                phase: phase as u64,
                ..call(1000, &seconds)
            }
        },
    },
    Stream {
        name: "growing sizes, with a quadratic variant",
        calls: 600,
        call: |index, _| {
            let n = 8.0 * 1.022_f64.powi(index as i32);
            call(
                n as u64,
                &[
                    10e-9 + 0.2e-9 * n * n,
                    60e-9 + 2e-9 * n * n.log2(),
                    2e-6 + 12e-9 * n,
                ],
            )
        },
    },
    Stream {
        name: "spikes from the machine",
        calls: 30_000,
        call: |_, random| {
            let draw = random.f64();
            let spiked = |seconds: f64| seconds + if draw < seconds / 30e-3 { 4e-3 } else { 0.0 };
            call(1000, &[75e-6, 50e-6, 120e-6].map(spiked))
        },
    },
    Stream {
        name: "times spread over three decades",
        calls: 12_000,
        call: |_, random| {
            let scale = size(random, 0.0, 3.0) * 1e-6;
            call(1000, &[1.3 * scale, 20e-6 + 0.7 * scale, 2.0 * scale])
        },
    },
    Stream {
        name: "twenty classes, each with its own winner",
        calls: 12_000,
        call: |_, random| {
            let class = random.u64(..20);
            let seconds =
                [0, 1, 2, 3].map(|variant| 100e-6 * (1 + (class + variant) % 4).pow(2) as f64);
            Call {
                class,
                ..call(1000, &seconds)
            }
        },
    },
    Stream {
        name: "slow inputs that come twenty in a row",
        calls: 20_000,
        call: |index, _| match index % 500 {
            480.. => call(1000, &[5e-3, 150e-6]),
            _ => call(1000, &[50e-6, 100e-6]),
        },
    },
    Stream {
        name: "a machine whose speed drifts by a factor of two",
        calls: 10_000,
        call: |index, _| {
            let pace = 1.5 + 0.5 * (index as f64 / 200.0).sin();
            call(
                1000,
                &[130e-6, 100e-6, 180e-6].map(|seconds| seconds * pace),
            )
        },
    },
    Stream {
        name: "a hundred long calls",
        calls: 100,
        call: |_, _| call(1 << 24, &[30e-3, 12e-3, 20e-3]),
    },
    Stream {
        name: "a plan that costs 300 us, as sizes grow",
        calls: 3000,
        call: |index, _| {
            let n = 50.0 * 1.002_f64.powi(index as i32);
            call(n as u64, &[0.5e-9 * n * n, 300e-6 + 4e-9 * n * n.log2()])
        },
    },
];

/// The chooser's total time over the yardstick's, leaving out the first `settling` seconds.
pub fn ratio(stream: &Stream, seed: u64, settling: f64) -> f64 {
    let mut random = Rng::with_seed(seed);
    let variants = (stream.call)(0, &mut random.clone()).seconds.len();
    let mut driver = Driver::new(variants, seed);
    let spent =
        |it: &Driver| it.elapsed + 400e-9 * it.timed_calls as f64 + 12e-9 * it.watched_calls as f64;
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
    let best = |totals: &Vec<f64>| totals.iter().copied().fold(f64::INFINITY, f64::min);
    let yardstick = totals.values().map(best).sum::<f64>() * (1.0 + driver.noise / 2.0);
    (spent(&driver) - start) / yardstick
}

/// Streams whose `prefer_if` comes from wrong thresholds.
pub const MISLED: &[Stream] = &[
    Stream {
        name: "a threshold 100 times too high, many sizes",
        calls: 16_000,
        call: |_, random| {
            let n = size(random, 3.0, 7.0);
            Call {
                preferred: Some(if n < 2.3e6 { 0 } else { 2 }),
                ..three_loops(n)
            }
        },
    },
    Stream {
        name: "the wrong one of three, at 1 ms a call",
        calls: 4_000,
        call: |_, _| Call {
            preferred: Some(0),
            ..call(1000, &[1e-3, 3e-3, 0.5e-3])
        },
    },
];
