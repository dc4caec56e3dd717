//! Arrays mean on the device what they mean in Rust.

use bytemuck_derive::{Pod, Zeroable};
use variflow::ErrorKind;
use variflow::prelude::*;
use variflow::skeleton::{Elemental, map};

use crate::agreement::kernel;
use crate::{VARIANTS, with_gpu};

const PRIMES: [[u8; 3]; 2] = [[2, 3, 5], [7, 11, 13]];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Track {
    id: u8,
    stops: [i16; 3],
}

#[elemental]
fn sort(items: &mut [i64; 5]) {
    for end in 1..items.len() {
        let mut at = end;
        while at > 0 && items[at - 1] > items[at] {
            let larger = items[at - 1];
            items[at - 1] = items[at];
            items[at] = larger;
            at -= 1;
        }
    }
}

#[elemental]
fn bump(x: &mut i64) -> usize {
    *x += 1;
    (*x & 1) as usize
}

#[elemental]
fn cross([a, b]: [i64; 2], &[c, d]: &[i64; 2]) -> [i64; 2] {
    [a * d, b * c]
}

#[elemental]
fn sorting(x: i64) -> i64 {
    let mut items = [x, -x, 3, x * x % 7, x / 2];
    let before = items;
    sort(&mut items);
    let mut digits = 0;
    for item in items {
        // A loop by value goes over a copy.
        items[4] = 0;
        digits = 100 * digits + item;
    }
    digits + before[0] + items[4]
}

#[elemental]
fn nesting(x: i64) -> i64 {
    let mut tracks = [Track {
        id: 1,
        stops: [4; 3],
    }; 2];
    let which = (x & 1) as usize;
    tracks[which].stops[x.rem_euclid(3) as usize] -= x as i16;
    tracks[1 - which].id = PRIMES[which][2];
    let mut total = 0;
    for track in &tracks {
        let [first, _, mut last] = track.stops;
        last *= 3;
        total = 31 * total + (first + last) as i64 + track.id as i64;
    }
    for [a, b, _] in PRIMES.iter() {
        total += (*a * *b) as i64;
    }
    total
}

#[elemental]
fn order(mut x: i64) -> i64 {
    let mut grid = [[x; 2], [1, 2]];
    // The value comes before the indices, and those from the left.
    grid[bump(&mut x)][bump(&mut x)] = x * 5;
    let index = bump(&mut grid[0][1]);
    let [grid, [c, d]] = [cross(grid[index], &grid[0]), grid[1]];
    grid[0] + 3 * grid[1] + 5 * c + 7 * d
}

#[elemental]
fn swapping(x: i64) -> i64 {
    let mut w = [x, 3, -x];
    let [mut a, mut b] = [x % 5, 2];
    if a > b {
        [a, b] = [b, a + b];
    }
    [w[0], _, w[1]] = w;
    [[w[2], a], [_, b]] = [[a, w[2]], [0, b * 7]];
    a + 10 * b + 100 * w[0] + 1000 * w[1] + 10_000 * w[2]
}

#[elemental]
fn program(x: i64, which: u64) -> i64 {
    [sorting(x), nesting(x), order(x), swapping(x)][which as usize]
}

#[test]
fn programs_agree() {
    with_gpu().run(|| {
        let (x, mut y) = (Vector::from_iter(-20..20), Vector::zeros(40));
        for which in 0..4 {
            map::call(program::elemental().bind(which), &x, &mut y)
                .variant("cuda")
                .submit();
            let expected = Vec::from_iter((-20..20).map(|x| program(x, which)));
            assert_eq!(y.read().unwrap(), expected, "{which}");
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn programs_compile_with_nvrtc() {
    testkit::nvrtc::assert_compiles(&kernel(program::elemental(), "x[1], n", "i64"), &["test"]);
}

/// Each index looks as if it were in range.
#[elemental]
fn stray(x: u8, which: u8) -> u8 {
    let mut at = 0;
    if which == 0 {
        at += x as usize;
        PRIMES[0][at]
    } else if which == 1 {
        PRIMES[0][(x as i32 % 3 - 1) as usize % 4]
    } else if which == 2 {
        PRIMES[0][x.min(3) as usize]
    } else {
        for index in 1..=x.min(3) {
            at += PRIMES[0][index as usize] as usize;
        }
        at as u8
    }
}

#[test]
fn an_index_past_the_end_fails_the_call_on_every_variant() {
    with_gpu().run(|| {
        for (variant, which) in VARIANTS
            .iter()
            .flat_map(|it| (0..4).map(move |which| (it, which)))
        {
            let run = |x| {
                let (x, mut y) = (Vector::from([1, x]), Vector::zeros(2));
                map::call(stray::elemental().bind(which), &x, &mut y)
                    .variant(variant)
                    .submit();
                y.read().map(|y| y[1]).map_err(|error| error.kind())
            };
            assert_eq!(
                [run(2), run(3)],
                [Ok(stray(2, which)), Err(ErrorKind::Panic)],
                "{variant}, {which}"
            );
        }
    });
}

#[test]
fn a_bound_function_cannot_be_called_from_a_body_through_an_alias() {
    #[elemental]
    fn add(x: u64, by: u64) -> u64 {
        x + by
    }

    #[allow(non_camel_case_types)]
    type same = variflow::skeleton::BoundScalar<add, u64>;

    fn same(x: u64) -> u64 {
        x
    }

    #[elemental]
    fn outer(x: u64) -> u64 {
        same(x)
    }

    with_gpu().gpus_may_idle().run(|| {
        let (x, mut y) = (Vector::from([1]), Vector::zeros(1));
        let call = map::call(outer::elemental(), &x, &mut y).variant("cuda");
        let error = call.submit().wait().unwrap_err().to_string();
        assert!(error.contains("cannot call a bound one"), "{error}");
    });
}
