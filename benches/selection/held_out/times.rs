//! Held-out streams whose point is how times vary: tails, early exits, phases, noise and warm-up.

use std::f64::consts::TAU;

use fastrand::Rng;

use crate::scripted::{Call, Stream, call};

/// A draw from the exponential distribution with a mean of 1.
fn exponential(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

/// A factor with a median of 1, whose logarithm is normal with a deviation of `spread`.
fn log_normal(random: &mut Rng, spread: f64) -> f64 {
    let normal = (2.0 * exponential(random)).sqrt() * (TAU * random.f64()).cos();
    (spread * normal).exp()
}

pub const STREAMS: &[Stream] = &[
    // Two-way, a scan for the needle's rarest byte, a scan for a pair of bytes, and Horspool.
    // In one text of twelve the supposedly rare byte is common.
    Stream {
        name: "string search that stops at the first match",
        calls: 120_000,
        call: |_, random| {
            let n = f64::from(16_384_u32 << (2 * random.u32(..4)));
            let read = (400e3 * exponential(random)).min(n);
            let rare_byte = if random.u8(..12) == 0 {
                1.6e-9
            } else {
                0.03e-9
            };
            let seconds = [
                80e-9 + 0.7e-9 * read,
                20e-9 + rare_byte * read,
                30e-9 + 0.09e-9 * read,
                250e-9 + 0.35e-9 * read,
            ];
            call(n as u64, &seconds)
        },
    },
    // A simulated automaton, a backtracker that gives up after 40 ms, and a lazily built table
    // that is sometimes flushed. The backtracker has the best median and the worst mean.
    Stream {
        name: "regular expressions that sometimes backtrack",
        calls: 60_000,
        call: |_, random| {
            let scale = log_normal(random, 0.3);
            let retries = 0.6e-6 * log_normal(random, 3.6);
            let flush = if random.u8(..50) == 0 { 400e-6 } else { 0.0 };
            let seconds = [
                95e-6 * scale,
                (12e-6 * scale + retries).min(40e-3),
                24e-6 * scale + flush,
            ];
            call(4096, &seconds)
        },
    },
    // Hash chains, a binary tree, and chains that skip ahead where nothing matches. A file is
    // 24 blocks of text, of repetitive records, or of data that is compressed already.
    Stream {
        name: "compressing an archive of mixed files",
        calls: 3_000,
        call: |index, random| {
            let seconds = match Rng::with_seed(index as u64 / 24).u8(..10) {
                0..=4 => [800e-6, 1300e-6, 860e-6],
                5..=6 => [1500e-6, 650e-6, 1550e-6],
                _ => [950e-6, 1700e-6, 90e-6],
            };
            let scale = log_normal(random, 0.2);
            call(65_536, &seconds.map(|it| it * scale))
        },
    },
    // A general parser, and two that parse a page again with it if they meet a quoted field.
    Stream {
        name: "a fast parser that sometimes starts again",
        calls: 40_000,
        call: |_, random| {
            let n = f64::from(16_384_u32 << random.u32(..3));
            let general = 3e-9 * n;
            let (share, fallback) = match random.u8(..25) {
                0 => (random.f64(), 20e-6 + general),
                _ => (1.0, 0.0),
            };
            let seconds = [
                general,
                1.4e-9 * n * share + fallback,
                4e-6 + 0.9e-9 * n * share + fallback,
            ];
            let scale = log_normal(random, 0.1);
            call(n as u64, &seconds.map(|it| it * scale))
        },
    },
    // Quicksort, a merge of natural runs, radix sort, and insertion sort.
    Stream {
        name: "sorting events that are in order until a replay",
        calls: 70_000,
        call: |index, random| {
            let phase = match index {
                0..30_000 => 0,
                30_000..42_000 => 1,
                _ => 2,
            };
            let n = f64::from(1000 * random.u32(2..=6));
            let disorder = exponential(random);
            let paces = match phase {
                1 => [17e-9, 26e-9, 10e-9, 0.12e-9 * n],
                _ => [
                    9e-9 + 1e-9 * disorder,
                    3e-9 + 1.5e-9 * disorder,
                    11e-9,
                    1e-9 + 2e-9 * disorder,
                ],
            };
            Call {
                phase,
                ..call(n as u64, &paces.map(|pace| pace * n))
            }
        },
    },
    // Buffered reads, a mapping, and reads that bypass the cache. Misses thin out as it fills.
    Stream {
        name: "reads while the page cache fills",
        calls: 40_000,
        call: |index, random| {
            let is_miss = random.f64() < 0.02 + 0.98 * (-(index as f64) / 3000.0).exp();
            let disk = 160e-6 * log_normal(random, 0.4);
            let seconds = match is_miss {
                true => [45e-6 + disk, 20e-6 + 2.5 * disk, 8e-6 + disk],
                false => [32e-6, 13e-6, 8e-6 + disk],
            };
            Call {
                phase: (index as u64 / 2000).min(5),
                ..call(131_072, &seconds)
            }
        },
    },
    // In tiles, row by row, and recursively. Another process takes memory bandwidth in bursts of
    // about 15 ms, which hurts the rows most.
    Stream {
        name: "transposes beside bursts of memory traffic",
        calls: 9_000,
        call: |index, random| {
            let mut spell = Rng::with_seed(index as u64 / 40);
            let traffic = if spell.u8(..4) == 0 { spell.f64() } else { 0.0 };
            let seconds = [
                240e-6 * (1.0 + 0.7 * traffic),
                205e-6 * (1.0 + 4.0 * traffic),
                275e-6 * (1.0 + 0.5 * traffic),
            ];
            call(1 << 18, &seconds.map(|it| it * log_normal(random, 0.06)))
        },
    },
    Stream {
        name: "seventy noisy renders, five ways",
        calls: 70,
        call: |index, random| {
            let cold = if index == 0 { 4e-3 } else { 0.0 };
            let scene = 1.0 + 0.25 * (index as f64 / 9.0).sin();
            let seconds = [33e-3, 39e-3, 25e-3, 28e-3, 36e-3];
            let noisy = |seconds: f64| cold + seconds * scene * log_normal(random, 0.1);
            call(1920 * 1080, &seconds.map(noisy))
        },
    },
    // One key at a time, with prefetching, and sorted by bucket first. The work is the number of
    // keys, and says nothing of the table.
    Stream {
        name: "short lookups in a table that outgrows the cache",
        calls: 400_000,
        call: |index, random| {
            let phase = (index / 50_000 + 1).ilog2();
            let latency = [2e-9, 5e-9, 18e-9, 45e-9][phase as usize];
            let n = f64::from(64_u32 << random.u32(..4));
            let seconds = [
                (4e-9 + latency) * n,
                60e-9 + (7.5e-9 + 0.25 * latency) * n,
                300e-9 + (15e-9 + 0.4 * latency) * n,
            ];
            let scale = log_normal(random, 0.15);
            Call {
                phase: u64::from(phase),
                ..call(n as u64, &seconds.map(|it| it * scale))
            }
        },
    },
    // A trust region, plain Newton, and Broyden. A method that stalls uses all its iterations and
    // then hands over to the trust region; the harder the start, the more methods stall.
    Stream {
        name: "root finders that stall on hard starts",
        calls: 12_000,
        call: |_, random| {
            let hardness = exponential(random);
            let steps = (3.0 + 1.5 * hardness).floor();
            let trust_region = 55e-6 * (steps + 1.0);
            let newton = match hardness > 5.0 {
                true => 50.0 * 38e-6 + trust_region,
                false => 38e-6 * steps,
            };
            let broyden = match hardness > 2.8 {
                true => 200.0 * 8e-6 + trust_region,
                false => 38e-6 + 8e-6 * 2.0 * steps,
            };
            call(3600, &[trust_region, newton, broyden])
        },
    },
    // Dijkstra, from both ends, A*, and A* with landmarks. Most trips are short. With no route,
    // a search from one end covers the map, while one from both ends soon runs out of roads.
    Stream {
        name: "routes that are mostly short, or do not exist",
        calls: 9_000,
        call: |_, random| {
            let map = 120e3;
            let settled = (1500.0 * log_normal(random, 1.3)).min(map);
            let seconds = match random.u8(..150) {
                0 => [80e-9 * map, 30e-6, 110e-9 * map, 150e-9 * map],
                _ => [
                    2e-6 + 80e-9 * settled,
                    4e-6 + 50e-9 * settled,
                    2e-6 + 38e-9 * settled,
                    12e-6 + 14e-9 * settled,
                ],
            };
            call(map as u64, &seconds)
        },
    },
    // Vectors of 128, 256 and 512 bits, no vectors, and the two widest with threads. Once the
    // processor is hot, the variants that draw the most power lose the most speed.
    Stream {
        name: "a blur on a laptop that heats up",
        calls: 9_000,
        call: |index, random| {
            let heat = 1.0 / (1.0 + ((3500.0 - index as f64) / 200.0).exp());
            let variants = [
                (520e-6, 0.15),
                (300e-6, 0.2),
                (240e-6, 0.6),
                (1500e-6, 0.1),
                (185e-6, 0.6),
                (155e-6, 1.4),
            ];
            let seconds = variants.map(|(cool, loss): (f64, f64)| {
                cool * (1.0 + loss * heat) * log_normal(random, 0.05)
            });
            Call {
                phase: u64::from(index >= 3300),
                ..call(640 * 480, &seconds)
            }
        },
    },
    // One thread, two, four and eight. Any worker can be kept waiting for a time slice, and the
    // call ends with the last of them.
    Stream {
        name: "sums that wait for their slowest thread",
        calls: 14_000,
        call: |_, random| {
            let n = f64::from(200_000_u32 << (2 * random.u32(..2)));
            let seconds = [1_u32, 2, 4, 8].map(|threads| {
                let workers = f64::from(threads - 1);
                let is_late = random.f64() < 0.004 * workers * f64::from(threads).sqrt();
                let wait = if is_late { 3e-3 * random.f64() } else { 0.0 };
                3e-6 * workers + 0.8e-9 * n / f64::from(threads) + wait
            });
            call(n as u64, &seconds)
        },
    },
    // A loop that stops at the first difference, and threads that each take a part. Most pairs
    // differ within a few bytes, and the equal ones, which come in runs, take nearly all the time.
    Stream {
        name: "comparing buffers that mostly differ at once",
        calls: 200_000,
        call: |index, random| {
            let n = f64::from(1_u32 << [16, 19, 22][random.usize(..3)]);
            let is_copy = Rng::with_seed(index as u64 / 6).u8(..8) == 0;
            let read = match is_copy {
                true => n,
                false => 200.0 * exponential(random),
            };
            let seconds = [25e-9 + 0.07e-9 * read, 9e-6 + 0.025e-9 * read];
            call(n as u64, &seconds)
        },
    },
];
