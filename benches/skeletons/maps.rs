//! Maps that are tiny, huge, lopsided or fused.

use std::hint::black_box;

use variflow::prelude::*;
use variflow::skeleton::{Elemental, map, over};

use crate::support::{Estimate, PAIRS, Paired, Target, alternate, median, report, seconds};

fn cheap(x: &u32) -> u32 {
    x.wrapping_mul(3) ^ 5
}

/// The time of one call in a loop of them that lasts some milliseconds.
fn in_a_loop(items: &[u32], call: impl Fn(&[u32]) -> Vec<u32>) -> f64 {
    let mut calls = 1;
    loop {
        let time = seconds(|| (0..calls).for_each(|_| drop(black_box(call(black_box(items))))));
        if time > 2e-3 {
            return time / f64::from(calls);
        }
        calls *= 4;
    }
}

pub fn sizes() {
    let all: Vec<u32> = (0..100_000_000).collect();
    let ours = |items: &[u32]| over(items).map(cheap).run();
    let plain = |items: &[u32]| items.iter().map(cheap).collect::<Vec<_>>();
    let parallel = |items: &[u32]| items.par_iter().map(cheap).collect::<Vec<_>>();
    let sizes = (0..8).flat_map(|power| [1, 3].map(|digit| digit * 10_usize.pow(power)));
    for items in sizes.chain([all.len()]).map(|size| &all[..size]) {
        assert!(ours(items) == plain(items));
        // A short sample is noisier.
        let pairs = if items.len() > 10_000_000 {
            PAIRS / 2
        } else {
            2 * PAIRS
        };
        let with_loop = alternate(pairs, || in_a_loop(items, ours), || in_a_loop(items, plain));
        let with_rayon = alternate(
            pairs,
            || in_a_loop(items, ours),
            || in_a_loop(items, parallel),
        );
        if items.len() == 100 {
            let extra = with_loop.difference().scaled(1e9);
            report(
                "map of 100, ns more than the loop",
                extra,
                Target::AtMost(100.0),
            );
        }
        let loop_wins = median(&with_loop.theirs) <= median(&with_rayon.theirs);
        let (peer, mut times) = if loop_wins {
            ("the loop", with_loop)
        } else {
            ("par_iter", with_rayon)
        };
        times
            .ours
            .iter_mut()
            .for_each(|time| *time = (*time - 100e-9).max(0.0));
        report(
            &format!("map of {}, time less 100 ns over {peer}'s", items.len()),
            times.ratio(),
            Target::AtMost(1.10),
        );
    }
}

pub const TAIL_ITEMS: usize = 100_000;

#[inline(never)]
pub fn dear_at_the_end(item: usize) -> u64 {
    let rounds = if item >= TAIL_ITEMS / 100 * 99 {
        40_000
    } else {
        1
    };
    (0..rounds).fold(item as u64, |x, _| {
        (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    })
}

/// Each `SITE` is a call site of its own.
fn tail_map<const SITE: usize>() -> Vec<u64> {
    over(0..TAIL_ITEMS)
        .map(|item| dear_at_the_end(black_box(item)))
        .run()
}

pub fn tail() {
    let plain = || {
        (0..TAIL_ITEMS)
            .map(|item| dear_at_the_end(black_box(item)))
            .collect::<Vec<_>>()
    };
    let efficiency = |times: Paired| -> Estimate {
        times
            .speedup()
            .scaled(1.0 / rayon::current_num_threads() as f64)
    };
    assert!(tail_map::<0>() == plain());
    let later = alternate(PAIRS, || seconds(tail_map::<0>), || seconds(plain));
    report(
        "cost in the last 1%, efficiency",
        efficiency(later),
        Target::AtLeast(0.9),
    );

    macro_rules! sites {
        ($($site:literal)*) => { [$(tail_map::<$site> as fn() -> Vec<u64>),*] };
    }
    let mut sites = sites!(1 2 3 4 5 6 7 8 9 10 11 12 13).into_iter();
    let first = alternate(
        sites.len() - 1,
        || seconds(sites.next().expect("a site")),
        || seconds(plain),
    );
    report(
        "cost in the last 1%, efficiency of a first call",
        efficiency(first),
        Target::AtLeast(0.9),
    );
}

#[elemental]
fn scale(x: f32) -> f32 {
    x * 1.5
}

#[elemental]
fn offset(x: f32) -> f32 {
    x + 0.25
}

#[elemental]
fn square(x: f32) -> f32 {
    x * x
}

pub fn fusion() {
    const LEN: usize = 1 << 24;
    let items: Vec<f32> = (0..LEN).map(|item| item as f32).collect();
    let fused = || {
        over(&items)
            .map(|&x| scale(x))
            .map(offset)
            .map(square)
            .run()
    };
    let separate = || {
        let scaled = over(&items).map(|&x| scale(x)).run();
        let moved = over(&scaled).map(|&x| offset(x)).run();
        over(&moved).map(|&x| square(x)).run()
    };
    assert!(fused() == separate());
    let times = alternate(PAIRS, || seconds(fused), || seconds(separate));
    report(
        "three fused maps of a Vec, speed over separate",
        times.speedup(),
        Target::AtLeast(2.0),
    );

    // Here every container exists already, so neither side allocates.
    let x = Vector::from(items);
    let [mut y, mut scaled, mut moved, mut z] = [(); 4].map(|()| Vector::<f32>::zeros(LEN));
    let (f, g, h) = (scale::elemental(), offset::elemental(), square::elemental());
    let mut fused = || seconds(|| map(f.then(g).then(h), &x, &mut y).wait().expect("a map"));
    let mut separate = || {
        seconds(|| {
            map(f, &x, &mut scaled);
            map(g, &scaled, &mut moved);
            map(h, &moved, &mut z).wait().expect("a map");
        })
    };
    // Each component tries its variants first.
    alternate(6, &mut fused, &mut separate);
    let times = alternate(PAIRS, fused, separate);
    assert!(y.read().expect("a result") == z.read().expect("a result"));
    report(
        "three fused maps of a Vector, speed over separate",
        times.speedup(),
        Target::AtLeast(2.0),
    );
}
