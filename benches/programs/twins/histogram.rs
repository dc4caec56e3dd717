//! `examples/histogram.rs` with rayon.

use rayon::prelude::*;

pub const BINS: usize = 4096;

pub fn histogram(samples: &[u32], chunk: usize) -> Vec<u64> {
    let count = |mut bins: Vec<u64>, samples: &[u32]| {
        let all = &mut bins[..BINS];
        samples.iter().for_each(|&it| all[it as usize % BINS] += 1);
        bins
    };
    let add = |mut bins: Vec<u64>, other: Vec<u64>| {
        bins.iter_mut().zip(other).for_each(|(a, b)| *a += b);
        bins
    };
    let each = samples.par_chunks(chunk).fold(|| vec![0; BINS], count);
    each.reduce_with(add).unwrap_or_else(|| vec![0; BINS])
}
