//! The examples that use `#[reduce]`, against rayon's `fold` and `reduce`.

#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/histogram.rs"]
mod histogram;
#[path = "twins/histogram.rs"]
mod histogram_twin;
#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/kmeans.rs"]
mod kmeans;
#[path = "twins/kmeans.rs"]
mod kmeans_twin;

use variflow::Vector;

use crate::race::compare;
use crate::support::seconds;

/// `histogram_small` has calls of a few microseconds, and waits after each 64 of them.
pub fn histogram(name: &str) {
    let (len, chunk, rounds) = match name {
        "histogram" => (1 << 25, 1 << 18, 4),
        _ => (1 << 20, 1 << 14, 100),
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let samples = Vec::from_iter((0..len).map(|_| rng.u32(..)));
    let parts = Vector::from(samples.clone())
        .into_chunks(len / chunk)
        .unwrap();
    let ours = || histogram::histogram(&parts).unwrap();
    let theirs = || histogram_twin::histogram(&samples, chunk);
    assert_eq!(ours(), theirs());
    let time =
        |side: &dyn Fn() -> Vec<u64>| seconds(|| (0..rounds).map(|_| side()[0]).sum::<u64>());
    compare(name, "rayon", 1.05, || time(&ours), || time(&theirs));
}

/// `kmeans_small` has steps of about a millisecond.
pub fn kmeans(name: &str) {
    let (len, chunk, k, steps) = match name {
        "kmeans" => (1 << 18, 1 << 12, 16, 10),
        _ => (1 << 15, 1 << 10, 10, 100),
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let points = Vec::from_iter((0..len).map(|_| std::array::from_fn(|_| rng.f32())));
    let parts = Vector::from(points.clone())
        .into_chunks(len / chunk)
        .unwrap();
    let ours = || {
        let mut centres = Vector::from(points[..k].to_vec());
        kmeans::kmeans(&parts, &mut centres, steps);
        centres.into_vec().unwrap()
    };
    let theirs = || {
        let mut centres = points[..k].to_vec();
        kmeans_twin::kmeans(&points, chunk, &mut centres, steps);
        centres
    };
    let (found, expected) = (ours(), theirs());
    let mut pairs = found.as_flattened().iter().zip(expected.as_flattened());
    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-3));
    compare(name, "rayon", 1.05, || seconds(ours), || seconds(theirs));
}
