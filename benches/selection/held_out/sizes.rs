//! Held-out streams whose point is how sizes and classes vary.

use fastrand::Rng;

use crate::scripted::{Call, Stream, call, size};

/// How many leaves are under the inner node at `place`, in preorder, of a tree split at random.
fn leaves_under(mut place: usize, mut leaves: usize, seed: u64) -> usize {
    let mut splits = Rng::with_seed(seed);
    while place > 0 {
        let left = splits.usize(1..leaves);
        if place < left {
            (place, leaves) = (place - 1, left);
        } else {
            (place, leaves) = (place - left, leaves - left);
            splits = splits.fork();
        }
    }
    leaves
}

pub const STREAMS: &[Stream] = &[
    // Overlap-add, direct, and one transform of the whole signal.
    Stream {
        name: "convolutions, classed by the filter's length",
        calls: 8_000,
        call: |_, random| {
            let samples = 4096_u64 << random.u32(..6);
            let class: u64 = [3, 7, 15, 31, 63, 127, 255, 1023][random.usize(..8)];
            let (n, taps) = (samples as f64, class as f64);
            let padded = (samples + class).next_power_of_two() as f64;
            let seconds = [
                5e-6 + 1.1e-9 * n * (taps.log2() + 3.0),
                0.12e-9 * n * (taps + 4.0),
                10e-6 + 0.9e-9 * padded * padded.log2(),
            ];
            Call {
                class,
                ..call(samples, &seconds)
            }
        },
    },
    // Toom-3, schoolbook, Karatsuba, and a number-theoretic transform. Each level of the tree has
    // half as many products as the one below, of twice as many limbs.
    Stream {
        name: "big-number products in a product tree",
        calls: 150 * 2047,
        call: |index, _| {
            let n = f64::from(8_u32 << (index % 2047 + 1).trailing_zeros());
            let seconds = [
                300e-9 + 6.5e-9 * n.powf(1.465),
                15e-9 + 0.8e-9 * n * n,
                60e-9 + 3.5e-9 * n.powf(1.585),
                8e-6 + 28e-9 * n * n.log2(),
            ];
            call(n.powf(1.5) as u64, &seconds)
        },
    },
    // Packed, unpacked, and packed with threads. Packing does not pay for a matrix of few rows.
    Stream {
        name: "matrix products in the layers of a network",
        calls: 24_000,
        call: |index, random| {
            let layers: [[u32; 3]; 8] = [
                [3136, 27, 32],
                [784, 288, 64],
                [196, 576, 128],
                [49, 128, 32],
                [49, 32, 128],
                [49, 1152, 256],
                [1, 2048, 512],
                [1, 512, 10],
            ];
            let [m, k, n] = layers[index % 8].map(f64::from);
            let (products, packing) = (m * k * n, 0.3e-9 * k * (m + n));
            let packed = packing + 0.03e-9 * products;
            let seconds = [1e-6 + packed, 0.085e-9 * products, 25e-6 + packed / 3.3];
            let scale = 0.95 + 0.1 * random.f64();
            Call {
                class: u64::from(m == 1.0),
                ..call(products as u64, &seconds.map(|it| it * scale))
            }
        },
    },
    // Compressed rows, padded rows, dense blocks, and compressed rows with threads. The classes
    // are stencils, finite elements and graphs; a solver stays with one matrix for 600 products.
    Stream {
        name: "sparse formats, one matrix after another",
        calls: 36 * 600,
        call: |index, random| {
            let matrix = index / 600;
            let class = matrix % 3;
            let n = (4000.0 * 1.16_f64.powi((matrix * 11 % 36) as i32)).round();
            let [rows, padded, blocks] = match class {
                0 => [1.1e-9, 0.6e-9, 1.9e-9],
                1 => [0.9e-9, 1.2e-9, 0.45e-9],
                _ => [1.8e-9, 24e-9, 7e-9],
            };
            let seconds = [rows * n, padded * n, blocks * n, 18e-6 + rows * n / 2.2];
            let scale = 1.0 + 0.15 * random.f64();
            Call {
                class: class as u64,
                ..call(n as u64, &seconds.map(|it| it * scale))
            }
        },
    },
    // A hash join, a merge, a binary search for each row of the small side, and nested loops.
    Stream {
        name: "joins, classed by the ratio of their sides",
        calls: 15_000,
        call: |index, random| {
            let class = random.u32(..5);
            // The first queries are on small tables.
            let large = size(random, 2.0, if index < 200 { 4.0 } else { 5.3 });
            let small = (large / f64::from(1_u32 << (3 * class))).ceil();
            let sorting = 2.2e-9 * small * (small + 1.0).log2();
            let seconds = [
                0.6e-6 + 14e-9 * small + 4e-9 * large,
                0.2e-6 + sorting + 1.5e-9 * (large + small),
                50e-9 + 5e-9 * small * large.log2(),
                20e-9 + 0.15e-9 * small * large,
            ];
            Call {
                class: u64::from(class),
                ..call((large + small) as u64, &seconds)
            }
        },
    },
    // A buffered copy, one read and one write, `sendfile`, and a mapping. A file's popularity
    // follows Zipf's law, and its size has nothing to do with its popularity.
    Stream {
        name: "a server of files with zipf popularity",
        calls: 45_000,
        call: |_, random| {
            let mut file = Rng::with_seed(5000_f64.powf(random.f64()) as u64);
            let n = size(&mut file, 1.0, 3.5) * size(&mut file, 1.0, 3.5);
            let seconds = [
                3e-6 + 0.42e-9 * n,
                2e-6 + 0.3e-9 * n + 0.4e-9 * (n - 256e3).max(0.0),
                7e-6 + 0.14e-9 * n,
                14e-6 + 0.24e-9 * n,
            ];
            let scale = 0.8 + 0.5 * random.f64();
            call(n as u64, &seconds.map(|it| it * scale))
        },
    },
    // A plain sweep, a tiled one, and one with threads, on cubes of 4 to 128 cells a side.
    Stream {
        name: "smoothing in a multigrid f-cycle",
        calls: 250 * 31,
        call: |index, _| {
            let levels = [
                5, 4, 3, 2, 1, 0, 1, 0, 1, 2, 1, 0, 1, 2, 3, 2, 1, 0, 1, 2, 3, 4, 3, 2, 1, 0, 1, 2,
                3, 4, 5,
            ];
            let side = f64::from(4_u32 << levels[index % 31]);
            let n = side.powi(3);
            let streaming = if n > 500e3 { 3.4e-9 } else { 1.5e-9 };
            let seconds = [
                streaming * n + 6e-9 * side * side,
                0.4e-6 + 1.7e-9 * n,
                22e-6 + 0.6 * streaming * n,
            ];
            call(n as u64, &seconds)
        },
    },
    // Sparse factors, dense factors, conjugate gradients, and algebraic multigrid. Every mesh
    // takes eight steps, and each of five problems starts again from the coarsest.
    Stream {
        name: "newton steps on a mesh that is refined",
        calls: 5 * 12 * 8,
        call: |index, random| {
            let (problem, mesh) = (index / 96, index % 96 / 8);
            let n = ((40.0 + 4.0 * problem as f64) * 1.75_f64.powi(mesh as i32)).round();
            let seconds = [
                60e-6 + 14e-9 * n.powf(1.5),
                2e-6 + 3e-9 * n * n + 0.012e-9 * n.powi(3),
                10e-6 + 22e-9 * n.powf(1.5),
                700e-6 + 1.0e-6 * n,
            ];
            let scale = 0.9 + 0.2 * random.f64();
            call(n as u64, &seconds.map(|it| it * scale))
        },
    },
    // With branches, without them, in blocks, and with threads.
    Stream {
        name: "partitions in the order a quicksort makes them",
        calls: 40 * 9999,
        call: |index, _| {
            let leaves = leaves_under(index % 9999, 10_000, index as u64 / 9999);
            let n = 256.0 * leaves as f64;
            let seconds = [
                10e-9 + 4.2e-9 * n,
                15e-9 + 1.5e-9 * n,
                250e-9 + 1.1e-9 * n,
                35e-6 + 0.45e-9 * n,
            ];
            call(n as u64, &seconds)
        },
    },
    // Eight tables, one table, the CRC instruction, three of those interleaved, and folding.
    Stream {
        name: "checksums of headers, packets and blocks",
        calls: 400_000,
        call: |_, random| {
            let n = f64::from(match random.u8(..20) {
                0..=7 => random.u32(40..100),
                8..=13 => 1500,
                14..=16 => 4096,
                17..=18 => 65_536,
                _ => 1 << 21,
            });
            let seconds = [
                8e-9 + 0.55e-9 * n,
                3e-9 + 2.2e-9 * n,
                4e-9 + 0.125e-9 * n,
                35e-9 + 0.045e-9 * n,
                90e-9 + 0.032e-9 * n,
            ];
            call(n as u64, &seconds)
        },
    },
    // Sliding histograms, selection in each window, and a sorting network. Each upload is
    // filtered at four sizes, from the thumbnail up; the class is the radius.
    Stream {
        name: "median filters on uploads at four sizes",
        calls: 4 * 90,
        call: |index, random| {
            let mut upload = Rng::with_seed(index as u64 / 4);
            let class: u64 = [1, 2, 1, 3, 2, 5][index / 4 % 6];
            let aspect = [0.5625, 0.667, 0.75, 1.0][upload.usize(..4)];
            let width: f64 = [96.0, 320.0, 640.0, 1280.0][index % 4];
            let n = width * (width * aspect).round();
            let window = (2.0 * class as f64 + 1.0).powi(2);
            let seconds = [
                40e-6 + 26e-9 * n,
                3.5e-9 * window * n,
                2e-6 + 0.016e-9 * window * window * n,
            ];
            let scale = 0.95 + 0.2 * random.f64();
            Call {
                class,
                ..call(n as u64, &seconds.map(|it| it * scale))
            }
        },
    },
    // Bluestein's method, mixed radices, and mixed radices with Rader's method for large primes.
    // Lengths that are neighbours can have different winners, and no class says so.
    Stream {
        name: "transforms of smooth and awkward lengths",
        calls: 40_000,
        call: |_, random| {
            // Each length with the sum of its prime factors.
            let lengths: [(u32, u32); 16] = [
                (240, 16),
                (256, 16),
                (257, 257),
                (441, 20),
                (1000, 21),
                (1009, 1009),
                (1024, 20),
                (1366, 685),
                (2205, 25),
                (4096, 24),
                (4097, 258),
                (4800, 25),
                (7919, 7919),
                (8192, 26),
                (11_025, 30),
                (16_384, 28),
            ];
            let (length, factors) = lengths[random.usize(..16)];
            let (n, factors) = (f64::from(length), f64::from(factors));
            let padded = f64::from((2 * length - 1).next_power_of_two());
            let rader = if factors > 100.0 { 5.5e-9 } else { 0.95e-9 };
            let seconds = [
                1e-6 + 1.5e-9 * padded * padded.log2(),
                0.1e-6 + 0.35e-9 * n * factors,
                0.4e-6 + rader * n * n.log2(),
            ];
            call(u64::from(length), &seconds)
        },
    },
    // A wider kernel costs less for each row, but pads the batch to a multiple of its width.
    Stream {
        name: "batches that follow the load, in eight widths",
        calls: 30_000,
        call: |index, random| {
            let load = 26.0 - 22.0 * (index as f64 / 1600.0).cos();
            let rows = (load * (0.4 + 1.2 * random.f64())).ceil();
            let widths: [f64; 8] = [4.0, 1.0, 2.0, 6.0, 8.0, 12.0, 16.0, 32.0];
            let seconds = widths.map(|width| (rows / width).ceil() * (6e-6 + 2e-6 * width));
            call(rows as u64, &seconds)
        },
    },
    Stream {
        name: "neighbours in clouds of points of five sizes",
        calls: 5000,
        call: |_, random| {
            let n = f64::from(40 * 4_u32.pow(random.u32(..5)));
            let seconds = [
                4e-6 + 22e-9 * n * n.log2(),
                0.6e-9 * n * n,
                150e-6 + 70e-9 * n,
            ];
            let scale = 0.8 + 0.4 * random.f64();
            call(n as u64, &seconds.map(|it| it * scale))
        },
    },
    Stream {
        name: "attention over a prompt that grows by the token",
        calls: 12 * 2000,
        call: |index, _| {
            let n = (16 + index % 2000) as f64;
            call(
                n as u64,
                &[1e-6 + 130e-9 * n, 6e-6 + 85e-9 * n, 45e-6 + 35e-9 * n],
            )
        },
    },
];
