//! What a sum of floats may depend on, and how many digits it keeps.

use fastrand::Rng;
use testkit::Isolated;
use variflow::algorithm::{scan, sum};
use variflow::linalg::{dot, norm};
use variflow::{Scalar, Vector};

/// The results of `sum`, `dot` and `norm`, and then those of `scan`. `$option` is given to each call.
macro_rules! results {
    ($x:expr, $option:ident($value:expr)) => {{
        let ([mut a, mut b, mut c], mut sums) =
            ([0.0; 3].map(Scalar::new), Vector::zeros($x.len()));
        sum::call($x, &mut a).$option($value).submit();
        dot::call($x, $x, &mut b).$option($value).submit();
        norm::call($x, &mut c).$option($value).submit();
        scan::call($x, &mut sums).$option($value).submit();
        (
            [a, b, c].map(|it| it.get().unwrap()),
            sums.into_vec().unwrap(),
        )
    }};
}

fn random() -> Vector<f32> {
    let rng = &mut Rng::with_seed(1);
    (0..100_003).map(|_| rng.f32() - 0.4).collect()
}

#[test]
fn the_cpu_variants_give_the_same_bits_on_any_number_of_cores() {
    for cores in ["1", "2", "5"] {
        Isolated::new().env("VARIFLOW_CORES", cores).run(|| {
            let x = &random();
            assert!(results!(x, variant("serial")) == results!(x, variant("parallel")));
        });
    }
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn gpus_of_different_sizes_give_the_same_bits() {
    Isolated::new().gpus(2).multiprocessors(&[2, 40]).run(|| {
        let x = &random();
        assert!(results!(x, gpu(0)) == results!(x, gpu(1)));
    });
}

#[test]
fn long_sums_count_every_item() {
    Isolated::new().run(|| {
        // Added one by one, these stop at 2^24.
        let (x, count) = (&Vector::from(vec![1.0_f32; 1 << 25]), 33_554_432_f32);
        let (totals, sums) = results!(x, variant("serial"));
        assert_eq!(totals, [count, count, count.sqrt()]);
        assert_eq!(sums.last(), Some(&count));
    });
}

#[test]
fn running_sums_keep_their_digits() {
    crate::with_every_variant(|| {
        let x = Vector::from(vec![0.1_f32; 100_000]);
        for variant in crate::standard::variants() {
            let mut sums = Vector::zeros(x.len());
            scan::call(&x, &mut sums).variant(variant).submit();
            for (count, &sum) in (1..).zip(sums.read().unwrap()) {
                let error = f64::from(sum) / (0.1 * f64::from(count)) - 1.0;
                assert!(error.abs() < 1e-5, "{variant}: {sum} after {count}");
            }
        }
    });
}
