//! The example programs, each beside the loop or the library that a user would have without it.
//!
//! `cargo bench --bench programs [WORKLOAD...]` prints a JSON line for each side of a workload, and
//! then their ratio with its 95% interval and its target. `PAIRS=N` sets the number of pairs.

mod accumulations;
mod blur;
mod dot;
mod jacobi;
mod lu;
mod race;
#[path = "../support/mod.rs"]
mod support;

use support::Filter;

type Part = (&'static str, fn(&str));

const PARTS: &[Part] = &[
    ("blur", blur::gaussian),
    ("blur_small", blur::small),
    ("blur_tall", blur::tall),
    ("blur_wide", blur::wide),
    ("dot", dot::run),
    ("histogram", accumulations::histogram),
    ("histogram_small", accumulations::histogram),
    ("jacobi_1024", jacobi::run),
    ("jacobi_256", jacobi::run),
    ("jacobi_large", jacobi::run),
    ("kmeans", accumulations::kmeans),
    ("kmeans_small", accumulations::kmeans),
    ("lu", lu::run),
];

fn main() {
    // Nothing learned in an earlier run may help this one.
    let home = tempfile::tempdir().expect("a temporary folder");
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("VARIFLOW_HOME", home.path()) };
    if let Some(kernels) = lu::openblas_kernels() {
        // SAFETY: as above.
        unsafe { std::env::set_var("OPENBLAS_CORETYPE", kernels) };
    }
    variflow::Settings::new()
        .save(false)
        .apply()
        .expect("valid settings");

    let filter = Filter::from_args();
    filter.require_known(&PARTS.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    for (name, run) in PARTS.iter().filter(|(name, _)| filter.selects(name)) {
        run(name);
    }
}
