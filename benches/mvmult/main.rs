//! Our own `mvmult` kernels beside OpenBLAS, sprs and the memory's bandwidth.
//!
//! `cargo bench --bench mvmult -- [dense] [csr]`
//!
//! Our side is a whole call through the runtime. The values are small integers, so the two sides'
//! results must be equal.

mod bandwidth;
mod csr;
mod dense;
#[allow(dead_code)]
#[path = "../../src/simd/mod.rs"]
mod simd;
#[path = "../support/mod.rs"]
mod support;

use variflow::linalg::{Real, mvmult};
use variflow::{Matrix, Vector};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Products in each measurement.
const PASSES: usize = 3;

fn main() -> Outcome {
    let filter = support::Filter::from_args();
    filter.require_known(&["dense", "csr"]);
    let threads = variflow::Context::current()?.workers();
    println!("{threads} threads");
    if filter.selects("dense") {
        dense::run(threads)?;
    }
    if filter.selects("csr") {
        for width in [5, 17, 65] {
            csr::run(width, threads)?;
        }
    }
    Ok(())
}

/// The mean seconds of a pass.
fn time(mut pass: impl FnMut()) -> f64 {
    support::seconds(|| (0..PASSES).for_each(|_| pass())) / PASSES as f64
}

fn time_variant<T: Real>(variant: &str, a: &Matrix<T>, x: &Vector<T>, y: &mut Vector<T>) -> f64 {
    time(|| {
        mvmult::call(a, x, y)
            .variant(variant)
            .submit()
            .wait()
            .expect("the product")
    })
}

fn small_integers<T: Real>(len: usize) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len)
        .map(|_| T::from_f64(rng.i8(-4..=4).into()))
        .collect()
}

fn show_rate(label: &str, bytes: usize, times: &[f64]) {
    let rates = times.iter().map(|time| bytes as f64 / time / 1e9);
    support::show(&format!("  {label}, GB/s"), support::Estimate::of(rates));
}
