//! Lloyd's k-means. All of its steps are submitted with no wait between them.

use variflow::prelude::*;

pub(crate) const DIMENSIONS: usize = 8;
pub(crate) type Point = [f32; DIMENSIONS];

/// For each centre, the sums of its points' coordinates and then their count.
const SUMS: usize = DIMENSIONS + 1;

#[component(work = points.len() * centres.len())]
fn assign(points: &Vector<Point>, centres: &Vector<Point>, #[reduce(sum)] sums: &mut Vector<f64>) {
    #[variant]
    #[flow(R, R, RW)]
    fn serial(points: &[Point], centres: &[Point], sums: &mut [f64]) {
        for point in points {
            let sums = &mut sums[nearest(point, centres) * SUMS..][..SUMS];
            (0..DIMENSIONS).for_each(|d| sums[d] += f64::from(point[d]));
            sums[DIMENSIONS] += 1.0;
        }
    }
}

#[component]
fn recentre(sums: &Vector<f64>, centres: &mut Vector<Point>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(sums: &[f64], centres: &mut [Point]) {
        for (centre, sums) in centres.iter_mut().zip(sums.chunks(SUMS)) {
            if sums[DIMENSIONS] > 0.0 {
                *centre = std::array::from_fn(|d| (sums[d] / sums[DIMENSIONS]) as f32);
            }
        }
    }
}

pub(crate) fn kmeans(parts: &[Vector<Point>], centres: &mut Vector<Point>, steps: usize) {
    for _ in 0..steps {
        let mut sums = Vector::zeros(centres.len() * SUMS);
        parts
            .iter()
            .for_each(|part| _ = assign(part, centres, &mut sums));
        recentre(&sums, centres);
    }
}

#[inline]
pub(crate) fn nearest(point: &Point, centres: &[Point]) -> usize {
    let mut best = (0, f32::INFINITY);
    for (index, centre) in centres.iter().enumerate() {
        let distance = (0..DIMENSIONS)
            .map(|d| (point[d] - centre[d]).powi(2))
            .sum();
        if distance < best.1 {
            best = (index, distance);
        }
    }
    best.0
}

pub(crate) fn main() -> variflow::Result<()> {
    // Four clouds, around 0.5, 10.5, 20.5 and 30.5 on the diagonal.
    let mut rng = fastrand::Rng::with_seed(1);
    let cloud = |index: usize| std::array::from_fn(|_| (index % 4 * 10) as f32 + rng.f32());
    let points: Vec<Point> = (0..100_000).map(cloud).collect();

    let mut centres = Vector::from(points[..4].to_vec());
    kmeans(&Vector::from(points).into_chunks(20)?, &mut centres, 5);
    for centre in centres.read()? {
        println!("{centre:.1?}");
    }
    Ok(())
}
