//! The components over containers, in each of their variants.

use bytemuck::Zeroable as _;
use bytemuck_derive::{Pod, Zeroable};
use testkit::{Isolated, emulator};
use variflow::ErrorKind;
use variflow::prelude::*;
use variflow::skeleton::{Elemental, for_each, map, map_reduce, reduce, zip_map};

use crate::{VARIANTS, with_gpu};

#[elemental]
fn scale(x: u32, by: u8) -> u32 {
    x.wrapping_mul(by as u32)
}

#[elemental]
fn halve(x: u32) -> f64 {
    x as f64 / 2.0
}

#[elemental]
fn shift(x: f64, by: f64) -> f64 {
    x + by
}

#[elemental]
fn weigh(x: u32, weight: f64, offset: f64) -> f64 {
    x as f64 * weight + offset
}

#[elemental]
fn constant(value: u32) -> u32 {
    value
}

#[elemental]
fn increment(x: &mut u32) {
    *x += 1;
}

#[elemental]
fn check_nonzero(x: &u32) {
    let _ = 1 / *x;
}

/// `x -> scale * x + shift`. Composing them is associative, and not commutative.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Affine {
    scale: u32,
    shift: u32,
}

#[elemental]
fn affine(x: u32, salt: u32) -> Affine {
    Affine {
        scale: 2 * x + 3,
        shift: x ^ salt,
    }
}

#[elemental]
fn compose(a: Affine, b: Affine) -> Affine {
    Affine {
        scale: a.scale.wrapping_mul(b.scale),
        shift: a.shift.wrapping_mul(b.scale).wrapping_add(b.shift),
    }
}

fn counting(len: u32) -> Vector<u32> {
    Vector::from(Vec::from_iter(0..len))
}

#[test]
fn every_variant_maps() {
    with_gpu().run(|| {
        for (variant, len) in VARIANTS
            .into_iter()
            .flat_map(|it| [0, 1, 1000].map(|len| (it, len)))
        {
            let (x, mut y, mut z) = (
                counting(len),
                Vector::zeros(len as usize),
                Vector::zeros(len as usize),
            );
            map::call(halve::elemental(), &x, &mut y)
                .variant(variant)
                .submit();
            zip_map::call(weigh::elemental().bind(0.25), &x, &y, &mut z)
                .variant(variant)
                .submit();
            let expected = Vec::from_iter((0..len).map(|x| weigh(x, halve(x), 0.25)));
            assert_eq!(z.read().unwrap(), expected, "{variant}");
        }
    });
}

#[test]
fn every_variant_reduces_in_order() {
    with_gpu().run_seeds(0..2, |_| {
        let initial = Affine {
            scale: 5,
            shift: 11,
        };
        for len in [0, 1, 7, 256, 257, 258, 4112, 4113, 20_001] {
            let parts = Vec::from_iter((0..len).map(|x| affine(x, 99)));
            let expected = parts.iter().copied().fold(initial, compose);
            let (x, parts) = (counting(len), Vector::from(parts));
            for variant in VARIANTS {
                let (mut fused, mut plain) =
                    (Scalar::new(Affine::zeroed()), Scalar::new(Affine::zeroed()));
                let (f, op) = (affine::elemental().bind(99), compose::elemental());
                map_reduce::call(f, op, initial, &x, &mut fused)
                    .variant(variant)
                    .submit();
                reduce::call(op, initial, &parts, &mut plain)
                    .variant(variant)
                    .submit();
                assert_eq!(
                    [fused.get().unwrap(), plain.get().unwrap()],
                    [expected; 2],
                    "{variant}, {len}"
                );
            }
        }
    });
}

#[test]
fn for_each_takes_its_flow_from_the_signature() {
    let (write, update, read) = (
        constant::elemental().bind(7),
        increment::elemental(),
        check_nonzero::elemental(),
    );
    with_gpu().run(|| {
        let flows = |variants: &[variflow::VariantInfo]| {
            Vec::from_iter(variants.iter().map(|it| it.flow()[1].to_string()))
        };
        assert_eq!(flows(for_each::variants(read)), ["R", "R", "GR"]);
        assert_eq!(flows(for_each::variants(write)), ["W", "W", "GW"]);
        assert_eq!(flows(for_each::variants(update)), ["RW", "RW", "GRW"]);

        for variant in VARIANTS {
            let mut x = counting(500);
            assert!(
                for_each::call(read, &x)
                    .variant(variant)
                    .submit()
                    .wait()
                    .is_err()
            );
            x.write().unwrap()[0] = 1;
            emulator::reset_counts();
            for_each::call(write, &mut x).variant(variant).submit();
            for_each::call(update, &mut x).variant(variant).submit();
            assert_eq!(x.read().unwrap(), [8; 500]);
            for_each::call(read, &x)
                .variant(variant)
                .submit()
                .wait()
                .unwrap();
            assert_eq!(x.read().unwrap(), [8; 500]);
            emulator::check(|counts| {
                assert_eq!(counts.uploads.bytes, 0, "{variant}");
                assert!(
                    counts.downloads.bytes < 2 * 2000,
                    "a read made the host's copy stale"
                );
            });
        }
    });
}

#[test]
fn fused_maps_are_one_kernel_with_no_temporary() {
    with_gpu().run(|| {
        let (x, mut y) = (counting(1000), Vector::zeros(1000));
        let mut run = |by: u8, plus: f64| {
            let fused = scale::elemental()
                .bind(by)
                .then(halve::elemental())
                .then(shift::elemental().bind(plus));
            emulator::reset_counts();
            map::call(fused, &x, &mut y).variant("cuda").submit();
            assert_eq!(y.read().unwrap()[999], shift(halve(scale(999, by)), plus));
        };
        run(3, 0.25);
        emulator::check(|first| {
            assert_eq!((first.launches, first.allocations), (1, 2));
            assert!(first.calls_to("cuModuleLoad") > 0);
        });
        run(5, -1.0);
        emulator::check(|second| {
            assert_eq!((second.launches, second.calls_to("cuModuleLoad")), (1, 0));
        });
    });
}

#[test]
fn with_no_gpu_or_no_compiler_the_cpu_runs_them() {
    for process in [Isolated::new(), with_gpu().without_library("nvrtc")] {
        process.run(|| {
            let (mut x, mut y, mut sum) = (counting(100), Vector::zeros(100), Scalar::new(0.0));
            for _ in 0..10 {
                for_each(increment::elemental(), &mut x);
                map(halve::elemental(), &x, &mut y);
                reduce(shift::elemental(), 0.0, &y, &mut sum);
            }
            assert_eq!(sum.get().unwrap(), (10..110).map(halve).sum::<f64>());
        });
    }
}

#[test]
fn lengths_must_match() {
    Isolated::new().run(|| {
        let (x, mut y) = (counting(3), Vector::zeros(4));
        assert_eq!(
            map(halve::elemental(), &x, &mut y)
                .wait()
                .unwrap_err()
                .kind(),
            ErrorKind::Precondition
        );
        let call = zip_map(weigh::elemental().bind(0.0), &x, &Vector::zeros(3), &mut y);
        assert_eq!(call.wait().unwrap_err().kind(), ErrorKind::Precondition);
    });
}

#[elemental]
fn share(x: u32) -> u32 {
    12 / x
}

/// It never ends if just one of the two is zero.
#[elemental]
fn common_divisor(x: u32, y: u32) -> u32 {
    let mut a = x;
    let mut b = y;
    while a != b {
        if a > b {
            a -= b;
        } else {
            b -= a;
        }
    }
    a
}

#[test]
fn what_a_faulting_function_returns_is_never_combined() {
    with_gpu().run_seeds(0..2, |_| {
        let run = |x: Vec<u32>| {
            let (x, mut result) = (Vector::from(x), Scalar::new(0));
            let (f, op) = (share::elemental(), common_divisor::elemental());
            let call = map_reduce::call(f, op, 12, &x, &mut result);
            call.variant("cuda").submit().wait()?;
            result.get()
        };
        assert_eq!(run(vec![2; 4113]).unwrap(), 6);
        // It would be met by the last step, its leaf at once and later, a neighbour, and the next
        // pass.
        for (len, zero) in [(1, 0), (8, 0), (8, 3), (257, 200), (258, 257), (4113, 4112)] {
            let mut x = vec![2; len];
            x[zero] = 0;
            assert_eq!(run(x).unwrap_err().kind(), ErrorKind::Panic);
        }
    });
}
