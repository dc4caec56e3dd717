//! `fft`, against its definition.

use std::f64::consts::TAU;

use fastrand::Rng;
use variflow::Vector;
use variflow::linalg::{Direction, Real, fft};

use crate::{assert_agreed, with_every_variant};

fn transformed<T: Real>(direction: Direction, values: &[[T; 2]]) -> Vec<[f64; 2]> {
    let mut data = Vector::from(values);
    let verified = fft::call(direction, &mut data).verify_within(200.0 * T::EPSILON.to_f64());
    assert_agreed(verified, values.len());
    fft(direction, &mut data);
    data.read()
        .unwrap()
        .iter()
        .map(|value| value.map(T::to_f64))
        .collect()
}

/// Element `k` of the transform whose exponent has this sign.
fn by_definition<T: Real>(values: &[[T; 2]], k: usize, sign: f64) -> [f64; 2] {
    let len = values.len();
    values.iter().enumerate().fold([0.0; 2], |sum, (j, value)| {
        let (sin, cos) = (sign * TAU * (j * k % len) as f64 / len as f64).sin_cos();
        let [re, im] = value.map(T::to_f64);
        [sum[0] + re * cos - im * sin, sum[1] + re * sin + im * cos]
    })
}

fn check<T: Real>(lengths: impl IntoIterator<Item = usize>) {
    let rng = &mut Rng::with_seed(1);
    for len in lengths {
        let values =
            Vec::from_iter((0..len).map(|_| [(); 2].map(|()| T::from_f64(rng.f64() - 0.5))));
        for (direction, sign) in [(Direction::Forward, -1.0), (Direction::Inverse, 1.0)] {
            let found = transformed(direction, &values);
            for k in (0..len).step_by(len / 7 + 1) {
                let [re, im] = by_definition(&values, k, sign);
                let error = (found[k][0] - re).hypot(found[k][1] - im);
                assert!(
                    error <= 100.0 * T::EPSILON.to_f64() * (len as f64).sqrt(),
                    "{k} of {len}"
                );
            }
        }
    }
}

#[test]
fn short_transforms_of_any_length() {
    // More lengths than there is room for plans.
    with_every_variant(|| {
        check::<f32>((0..20).chain([97, 256]));
        check::<f64>([0, 1, 2, 15, 97, 1000]);
    });
}

#[test]
fn long_transforms_are_shared_among_threads() {
    with_every_variant(|| {
        check::<f32>([1 << 16]);
        check::<f64>([175 * 200]);
    });
}

#[test]
fn one_value_that_is_not_finite_makes_all_nan() {
    with_every_variant(|| {
        for (len, bad) in [
            (1, [0.0, f32::NAN]),
            (2, [f32::NAN, 0.0]),
            (600, [1.0, f32::INFINITY]),
        ] {
            let mut values = vec![[1.0, 2.0]; len];
            values[len / 2] = bad;
            let found = transformed(Direction::Forward, &values);
            assert!(found.as_flattened().iter().all(|part| part.is_nan()));
        }
    });
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn a_length_that_cufft_refuses_moves_only_its_own_calls_to_the_host() {
    let process = testkit::Isolated::new().gpus(1).refuse_fft(97);
    let outcome = process.output(|| {
        fft::<f32>::pin("cuda").unwrap();
        for (len, on_gpu) in [(97, 0), (96, 1), (97, 1), (101, 2)] {
            let mut data = Vector::from(vec![[1.0_f32, 0.0]; len]);
            fft(Direction::Forward, &mut data);
            assert!((data.read().unwrap()[0][0] - len as f32).abs() < 1e-3);
            assert_eq!(testkit::emulator::counts().calls_to("cufftExec"), on_gpu);
        }
    });
    outcome.assert_passed();
    let warnings = outcome.stderr.matches("(planning): not supported");
    assert_eq!(warnings.count(), 1, "{outcome}");
}
