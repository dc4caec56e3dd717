//! `examples/kmeans.rs` with rayon.

use rayon::prelude::*;

pub const DIMENSIONS: usize = 8;
pub type Point = [f32; DIMENSIONS];

/// For each centre, the sums of its points' coordinates and then their count.
const SUMS: usize = DIMENSIONS + 1;

pub fn kmeans(points: &[Point], chunk: usize, centres: &mut [Point], steps: usize) {
    for _ in 0..steps {
        let assign = |mut all: Vec<f64>, points: &[Point]| {
            for point in points {
                let sums = &mut all[nearest(point, centres) * SUMS..][..SUMS];
                (0..DIMENSIONS).for_each(|d| sums[d] += f64::from(point[d]));
                sums[DIMENSIONS] += 1.0;
            }
            all
        };
        let add = |mut sums: Vec<f64>, other: Vec<f64>| {
            sums.iter_mut().zip(other).for_each(|(a, b)| *a += b);
            sums
        };
        let zeros = || vec![0.0; centres.len() * SUMS];
        let each = points.par_chunks(chunk).fold(zeros, assign);
        let sums = each.reduce_with(add).unwrap_or_default();
        for (centre, sums) in centres.iter_mut().zip(sums.chunks(SUMS)) {
            if sums[DIMENSIONS] > 0.0 {
                *centre = std::array::from_fn(|d| (sums[d] / sums[DIMENSIONS]) as f32);
            }
        }
    }
}

#[inline]
pub fn nearest(point: &Point, centres: &[Point]) -> usize {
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
