//! A dot product from two elemental functions, against rayon's.

use rayon::prelude::*;
use variflow::skeleton::zip_map_reduce;
use variflow::{Scalar, Vector};

use crate::race::compare;
use crate::support::seconds;

#[allow(dead_code)]
#[path = "../../examples/dot_product.rs"]
mod example;

pub fn run(name: &str) {
    const LEN: usize = 1 << 20;
    const CALLS: usize = 200;
    let [x, y] = [(); 2].map(|()| Vector::from_iter((0..LEN).map(|_| fastrand::f64())));
    let ours = || {
        let (f, op) = (example::times::elemental(), example::plus::elemental());
        let mut dot = Scalar::new(0.0);
        zip_map_reduce(f, op, 0.0, &x, &y, &mut dot);
        dot.get().unwrap()
    };
    let theirs = || {
        let pairs = x.read().unwrap().par_iter().zip(y.read().unwrap());
        pairs.map(|(x, y)| x * y).sum::<f64>()
    };
    assert!((ours() / theirs() - 1.0).abs() < 1e-9);
    let time = |side: &dyn Fn() -> f64| seconds(|| (0..CALLS).map(|_| side()).sum::<f64>());
    compare(name, "rayon", 1.05, || time(&ours), || time(&theirs));
}
