//! The brackets of the reductions depend on the length alone.

use bytemuck_derive::{Pod, Zeroable};
use testkit::Isolated;
use variflow::prelude::*;
use variflow::skeleton::{map_reduce, reduce, zip_map_reduce};

use crate::with_gpu;

/// Not associative, so that its result tells one bracketing from another.
#[elemental]
fn mix(a: u64, b: u64) -> u64 {
    (a.rotate_left(23) ^ b).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[elemental]
fn widen(x: u32) -> u64 {
    x as u64 + 1
}

#[elemental]
fn from_halves(low: u8, high: u32) -> u64 {
    widen(high << 8 | low as u32)
}

#[elemental]
fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[elemental]
fn square(x: f32) -> f32 {
    x * x
}

const INITIAL: u64 = 77;

/// `mix` over `1..=len`, with the brackets that the manual gives.
fn as_documented(len: u32) -> u64 {
    let fold = |run: &[u64]| run.iter().copied().reduce(mix).unwrap();
    let items = Vec::from_iter((0..len).map(widen));
    let mut parts = Vec::from_iter(items.chunks(257).map(fold));
    while parts.len() > 1 {
        parts = parts.chunks(2).map(fold).collect();
    }
    parts.into_iter().fold(INITIAL, mix)
}

fn check_brackets(variant: &str, len: u32) {
    let x = Vector::from_iter(0..len);
    let wide = Vector::from_iter((0..len).map(widen));
    let [mut fused, mut plain, mut zipped] = [0; 3].map(Scalar::new);
    let (f, op) = (widen::elemental(), mix::elemental());
    map_reduce::call(f, op, INITIAL, &x, &mut fused)
        .variant(variant)
        .submit();
    reduce::call(op, INITIAL, &wide, &mut plain)
        .variant(variant)
        .submit();
    let low = Vector::from_iter((0..len).map(|x| x as u8));
    let high = Vector::from_iter((0..len).map(|x| x >> 8));
    zip_map_reduce::call(
        from_halves::elemental(),
        op,
        INITIAL,
        &low,
        &high,
        &mut zipped,
    )
    .variant(variant)
    .submit();
    let results = [fused, plain, zipped].map(|result| result.get().unwrap());
    assert_eq!(results, [as_documented(len); 3], "{variant}, {len}");
}

/// Around a leaf, a GPU's tile and its block, and with odd parts in several rounds.
const LENGTHS: [u32; 13] = [
    0, 1, 2, 129, 130, 257, 258, 771, 4111, 4112, 4113, 20_001, 45_500,
];

#[test]
fn every_variant_has_the_same_brackets() {
    with_gpu().run_seeds(0..2, |_| {
        for variant in ["serial", "parallel", "cuda"] {
            for len in LENGTHS {
                check_brackets(variant, len);
            }
        }
    });
}

#[test]
fn the_number_of_cores_does_not_move_the_brackets() {
    for cores in ["1", "2", "5"] {
        Isolated::new().env("VARIFLOW_CORES", cores).run(|| {
            // Plans change as calls are measured.
            for len in [4113, 20_001, 100_000, 400_003].repeat(3) {
                check_brackets("parallel", len);
            }
        });
    }
}

/// The largest result that a GPU takes, which it loads one at a time.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Large {
    padding: [u64; 15],
    value: u64,
}

const BLANK: Large = Large {
    padding: [0x0102_0304_0506_0708; 15],
    value: INITIAL,
};

#[elemental]
fn enlarge(x: u32) -> Large {
    let mut large = BLANK;
    large.value = widen(x);
    large
}

#[elemental]
fn mix_large(a: Large, b: Large) -> Large {
    Large {
        padding: b.padding,
        value: mix(a.value, b.value),
    }
}

#[test]
fn a_gpu_keeps_the_brackets_over_three_passes() {
    with_gpu().run(|| {
        let len = 258 * 4112 + 5;
        let (x, mut result) = (Vector::from_iter(0..len), Scalar::new(BLANK));
        let (f, op) = (enlarge::elemental(), mix_large::elemental());
        map_reduce::call(f, op, BLANK, &x, &mut result)
            .variant("cuda")
            .submit();
        let Large { padding, value } = result.get().unwrap();
        assert_eq!((padding, value), (BLANK.padding, as_documented(len)));
        testkit::emulator::check(|counts| assert_eq!(counts.launches, 3));
    });
}

#[test]
fn sums_of_floats_pass_verify_with_no_tolerance() {
    with_gpu().run(|| {
        let rng = &mut fastrand::Rng::with_seed(1);
        let x = Vector::from_iter((0..50_000).map(|_| rng.f32() - 0.5));
        let (f, op, mut sum) = (square::elemental(), add::elemental(), Scalar::new(0.0));
        for verified in [
            reduce::call(op, 0.1, &x, &mut sum).verify_within(0.0),
            map_reduce::call(f, op, 0.1, &x, &mut sum).verify_within(0.0),
        ] {
            assert_eq!(verified.unwrap().agreed(), ["serial", "parallel", "cuda"]);
        }
    });
}

#[test]
fn a_long_sum_counts_every_item() {
    Isolated::new().run(|| {
        // Added one by one, these stop at 2^24.
        let (x, mut sum) = (Vector::from(vec![1.0; 1 << 25]), Scalar::new(0.0));
        for variant in ["serial", "parallel"] {
            reduce::call(add::elemental(), 0.0, &x, &mut sum)
                .variant(variant)
                .submit();
            assert_eq!(sum.get().unwrap(), 33_554_432.0, "{variant}");
        }
    });
}
