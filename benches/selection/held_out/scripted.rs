//! Scripted costs.

use crate::scripted::{Call, Stream, call};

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
];
