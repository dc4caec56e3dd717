//! The scripted streams that the rules were tuned on.

use super::{Call, Stream, call, size};

/// A serial variant, a slower one, and one that pays 20 us to start and runs eight times as fast.
fn three_loops(n: f64) -> Call {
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
    Stream {
        name: "eight variants, 6% apart",
        calls: 60_000,
        call: |_, random| {
            let scale = 20e-6 * (0.7 + 0.6 * random.f64());
            let seconds = [5, 2, 7, 0, 3, 6, 1, 4].map(|place| scale * 1.06_f64.powi(place));
            call(5000, &seconds)
        },
    },
    Stream {
        name: "times with a Pareto tail",
        calls: 30_000,
        call: |_, random| {
            let length = 20e-6 * (1.0 - random.f64()).powf(-1.0 / 1.5);
            call(1000, &[length, 15e-6 + 0.4 * length, 60e-6 + 0.2 * length])
        },
    },
    Stream {
        name: "a winner that slowly gets worse",
        calls: 20_000,
        call: |index, _| Call {
            phase: index as u64 / 1000,
            ..call(1000, &[40e-6 + 8e-9 * index as f64, 100e-6, 250e-6])
        },
    },
    Stream {
        name: "a cache cliff among twelve sizes",
        calls: 10_000,
        call: |_, random| {
            let n = f64::from(1000 << random.u32(..12));
            let direct = if n < 200e3 { 0.4e-9 } else { 2.5e-9 };
            call(n as u64, &[direct * n, 3e-6 + 0.7e-9 * n, 1.5e-9 * n])
        },
    },
    Stream {
        name: "a few common classes and many rare ones",
        calls: 30_000,
        call: |_, random| {
            let class = 60_f64.powf(random.f64()) as u64;
            let mut own = fastrand::Rng::with_seed(class);
            Call {
                class,
                ..call(1000, &[(); 3].map(|()| 30e-6 * 6_f64.powf(own.f64())))
            }
        },
    },
    Stream {
        name: "threads that lose their cores for a while",
        calls: 15_000,
        call: |index, random| {
            let (n, is_crowded) = (f64::from(10_000 << (2 * random.u32(..4))), index / 3000 % 2);
            let threads = [15e-6 + 0.25e-9 * n, 400e-6 + 1.2e-9 * n][is_crowded];
            Call {
                phase: index as u64 / 3000,
                ..call(n as u64, &[1e-9 * n, threads])
            }
        },
    },
    Stream {
        name: "shrinking sizes",
        calls: 4000,
        call: |index, _| {
            let n = 4e6 * 0.998_f64.powi(index as i32);
            call(n as u64, &[1e-9 * n, 40e-6 + 0.3e-9 * n, 2e-9 * n])
        },
    },
    Stream {
        name: "tiny calls, and a huge one in 500",
        calls: 200_000,
        call: |index, random| {
            let n = match index % 500 {
                499 => size(random, 6.0, 7.0),
                _ => size(random, 2.0, 3.0),
            };
            call(n as u64, &[2e-9 * n, 10e-6 + 0.8e-9 * n])
        },
    },
    Stream {
        name: "a winner that takes 20 ms in the first three calls",
        calls: 30_000,
        call: |index, _| {
            let building = if index < 3 { 20e-3 } else { 0.0 };
            call(1000, &[90e-6, building + 40e-6])
        },
    },
    Stream {
        name: "two kinds of input in a changing mix",
        calls: 30_000,
        call: |index, random| {
            let phase = index / 10_000;
            let seconds = match random.f64() < [0.1, 0.8, 0.3][phase] {
                true => [200e-6, 60e-6],
                false => [20e-6, 70e-6],
            };
            Call {
                phase: phase as u64,
                ..call(1000, &seconds)
            }
        },
    },
    Stream {
        name: "twelve variants, most of them far behind",
        calls: 10_000,
        call: |_, random| {
            let n = f64::from(20_000 << random.u32(..5));
            let paces = [
                3.0, 9.0, 1.4, 25.0, 1.0, 6.0, 2.0, 14.0, 1.1, 4.0, 40.0, 8.0,
            ];
            call(n as u64, &paces.map(|pace| pace * 1e-9 * n))
        },
    },
    Stream {
        name: "a pause of 30 ms in every second",
        calls: 20_000,
        call: |_, random| {
            let draw = random.f64();
            let paused = |seconds: f64| seconds + if draw < seconds { 30e-3 } else { 0.0 };
            call(1000, &[260e-6, 200e-6, 500e-6].map(paused))
        },
    },
    Stream {
        name: "sizes that rise and fall, with three crossovers",
        calls: 6000,
        call: |index, _| {
            let n = 10_f64
                .powf(3.5 - 2.0 * (index as f64 / 300.0).cos())
                .round();
            let seconds = [
                0.3e-9 * n * n,
                0.5e-6 + 2e-9 * n.powf(1.5),
                40e-6 + 20e-9 * n,
                900e-6 + 6e-9 * n,
            ];
            call(n as u64, &seconds)
        },
    },
    Stream {
        name: "a long warm-up of the machine",
        calls: 12_000,
        call: |index, _| {
            let pace = 1.0 + 3.0 * (-(index as f64) / 500.0).exp();
            call(1000, &[150e-6, 180e-6, 110e-6].map(|it| it * pace))
        },
    },
    // Top-down, bottom-up, and top-down with threads. The work is the edges out of the frontier.
    // The class is 1 once most vertices are reached, which leaves little to scan bottom-up.
    Stream {
        name: "frontiers of breadth-first searches",
        calls: 1000 * 9,
        call: |index, random| {
            let level = index % 9;
            let typical = [16.0, 500.0, 14e3, 300e3, 1.4e6, 250e3, 9e3, 300.0, 12.0][level];
            let n = (typical * 2_f64.powf(2.0 * random.f64() - 1.0)).round();
            let bottom_up = match level {
                0..=4 => 500e-6 + 4e-3 / (1.0 + n / 100e3),
                _ => 70e-6 + 0.6e-9 * n,
            };
            let seconds = [0.1e-6 + 5e-9 * n, bottom_up, 30e-6 + 2.2e-9 * n];
            Call {
                class: u64::from(level > 4),
                ..call(n as u64, &seconds)
            }
        },
    },
];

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
