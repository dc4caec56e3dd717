//! `copy`, `fill`, `sort`, `sum`, `min`, `max` and `scan`.

use std::fmt::Debug;

use bytemuck::{Pod, cast_slice};
use fastrand::Rng;
use variflow::algorithm::{Number, copy, fill, max, min, scan, sort, sum};
use variflow::{ErrorKind, Scalar, Vector};

use crate::{LENGTHS, LONG, assert_agreed, with_every_variant};

/// What `verify()` finds that every variant of a component gives.
macro_rules! reduced {
    ($component:ident, $values:expr) => {{
        let (x, mut result) = (
            Vector::from(&$values[..]),
            Scalar::new(bytemuck::Zeroable::zeroed()),
        );
        assert_agreed(
            $component::call(&x, &mut result).verify_within(0.0),
            x.len(),
        );
        $component(&x, &mut result);
        result.get().unwrap()
    }};
}

fn scanned<T: Number>(values: &[T]) -> Vec<T> {
    let (x, mut sums) = (Vector::from(values), Vector::zeros(values.len()));
    assert_agreed(scan::call(&x, &mut sums).verify_within(0.0), x.len());
    scan(&x, &mut sums);
    sums.into_vec().unwrap()
}

fn sorted<T: Number>(values: &[T]) -> Vec<T> {
    let mut x = Vector::from(values);
    assert_agreed(sort::call(&mut x).verify_within(0.0), values.len());
    sort(&mut x);
    x.into_vec().unwrap()
}

/// The names of the variants that can run on a long vector.
pub fn variants() -> &'static [&'static str] {
    &["serial", "parallel", "cuda"][..2 + usize::from(crate::HAS_GPU)]
}

fn check_numbers<T: Number>(
    random: fn(&mut Rng) -> T,
    add: fn(T, T) -> T,
    [least, greatest]: [T; 2],
) {
    let rng = &mut Rng::with_seed(1);
    for len in LENGTHS {
        let values: Vec<T> = (0..len).map(|_| random(rng)).collect();
        let mut total = T::zeroed();
        let mut running = |&value| {
            total = add(total, value);
            total
        };
        assert_eq!(
            scanned(&values),
            Vec::from_iter(values.iter().map(&mut running))
        );
        assert_eq!(reduced!(sum, values), total);

        let mut ordered = values.clone();
        ordered.sort_by(|a, b| a.partial_cmp(b).unwrap());
        assert_eq!(reduced!(min, values), *ordered.first().unwrap_or(&greatest));
        assert_eq!(reduced!(max, values), *ordered.last().unwrap_or(&least));
        // An emulated sort is slow, and `zeros_and_nans_have_one_order` has a long one.
        if len < LONG {
            assert_eq!(sorted(&values), ordered);
        }
    }
}

#[test]
fn integers_of_32_bits() {
    with_every_variant(|| {
        check_numbers(|rng| rng.u32(..), u32::wrapping_add, [0, u32::MAX]);
        check_numbers(|rng| rng.i32(..), i32::wrapping_add, [i32::MIN, i32::MAX]);
    });
}

#[test]
fn integers_of_64_bits() {
    with_every_variant(|| {
        check_numbers(|rng| rng.u64(..), u64::wrapping_add, [0, u64::MAX]);
        check_numbers(|rng| rng.i64(..), i64::wrapping_add, [i64::MIN, i64::MAX]);
    });
}

/// Quarters, so that the sums are exact in any order.
#[test]
fn floats() {
    with_every_variant(|| {
        let (single, double) = (f32::INFINITY, f64::INFINITY);
        check_numbers(
            |rng| f32::from(rng.i8(..)) / 4.0,
            |a, b| a + b,
            [-single, single],
        );
        check_numbers(
            |rng| f64::from(rng.i32(..)) / 4.0,
            |a, b| a + b,
            [-double, double],
        );
    });
}

#[test]
fn a_nan_reaches_every_result() {
    with_every_variant(|| {
        for (len, place, nan) in [
            (1, 0, f64::NAN),
            (300, 299, -f64::NAN),
            (LONG, 20_000, f64::NAN),
        ] {
            let mut values = vec![f64::INFINITY; len];
            values[place] = nan;
            let results = [
                reduced!(sum, values),
                reduced!(min, values),
                reduced!(max, values),
            ];
            assert!(
                results.iter().all(|result: &f64| result.is_nan()),
                "{results:?}"
            );
            let sums = scanned(&values);
            assert!(sums[..place].iter().all(|&sum| sum == f64::INFINITY));
            assert!(sums[place..].iter().all(|sum| sum.is_nan()));
        }
        assert!(f32::is_nan(reduced!(
            sum,
            [f32::INFINITY, f32::NEG_INFINITY]
        )));
    });
}

/// `verify()` takes all NaNs, and both zeros, as equal. So this compares bits.
#[test]
fn zeros_and_nans_have_one_order() {
    with_every_variant(|| {
        let tiny = f32::from_bits(1);
        let order = [
            f32::NEG_INFINITY,
            -1.0,
            -tiny,
            -0.0,
            0.0,
            tiny,
            f32::INFINITY,
            f32::NAN,
            -f32::NAN,
        ];
        let expected: Vec<f32> = order.iter().flat_map(|&value| [value; LONG / 9]).collect();
        let mut shuffled = expected.clone();
        Rng::with_seed(1).shuffle(&mut shuffled);
        let zeros: Vector<f32> = (0..LONG).map(|i| [0.0, -0.0][i % 2]).collect();
        for variant in variants() {
            let mut x = Vector::from(shuffled.clone());
            sort::call(&mut x).variant(variant).submit();
            assert!(
                cast_slice::<_, u32>(x.read().unwrap()) == cast_slice::<_, u32>(&expected),
                "{variant}"
            );

            let [mut least, mut greatest] = [1.0; 2].map(Scalar::new);
            min::call(&zeros, &mut least).variant(variant).submit();
            max::call(&zeros, &mut greatest).variant(variant).submit();
            let bits = [least, greatest].map(|result| result.get().unwrap().to_bits());
            assert_eq!(bits, [1 << 31, 0], "{variant}");
        }
    });
}

#[test]
fn a_long_sum_keeps_its_digits() {
    with_every_variant(|| {
        // Added one by one, these are off by 1%.
        let x = Vector::from(vec![0.1_f32; 1 << 20]);
        let totals = Vec::from_iter(variants().iter().map(|variant| {
            let mut total = Scalar::new(0.0);
            sum::call(&x, &mut total).variant(variant).submit();
            total.get().unwrap()
        }));
        assert!(
            totals
                .iter()
                .all(|total| (total / 104_857.6 - 1.0).abs() < 1e-5),
            "{totals:?}"
        );
        assert_eq!(totals[0], totals[1]);
    });
}

fn check_assignments<T: Pod + Send + Sync + PartialEq + Debug>(value: T) {
    for len in [0, 1, 300, LONG] {
        let (mut x, mut y) = (Vector::zeros(len), Vector::zeros(len));
        assert_agreed(fill::call(value, &mut x).verify(), len);
        fill(value, &mut x);
        assert_agreed(copy::call(&x, &mut y).verify(), len);
        copy(&x, &mut y);
        assert_eq!(y.read().unwrap(), vec![value; len]);
    }
}

#[test]
fn fill_and_copy_take_elements_of_any_size() {
    with_every_variant(|| {
        check_assignments([1_u8, 2, 3]);
        check_assignments(0x0102_u16);
        check_assignments([1.5_f32, 0.0, -2.0]);
        check_assignments([7_u64, 8]);
        check_assignments(0.0_f64);
    });
}

#[test]
fn copy_keeps_the_order() {
    with_every_variant(|| {
        let (x, mut y) = (Vector::from_iter(0..LONG), Vector::zeros(LONG));
        assert_agreed(copy::call(&x, &mut y).verify(), LONG);
        copy(&x, &mut y);
        assert_eq!(y.read().unwrap(), x.read().unwrap());
    });
}

#[test]
fn lengths_must_match() {
    testkit::Isolated::new().run(|| {
        let x = Vector::from([1, 2]);
        for task in [
            copy(&x, &mut Vector::zeros(3)),
            scan(&x, &mut Vector::zeros(1)),
        ] {
            assert_eq!(task.wait().unwrap_err().kind(), ErrorKind::Precondition);
        }
    });
}
