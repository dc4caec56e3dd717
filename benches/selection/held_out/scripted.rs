//! Scripted costs.

use crate::scripted::{Call, Stream, call, size};

pub const STREAMS: &[Stream] = &[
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
];
