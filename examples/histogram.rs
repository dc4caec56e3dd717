//! A histogram. Every call updates the same bins, and yet they all run at once.

use variflow::prelude::*;

pub(crate) const BINS: usize = 4096;

#[component]
fn count(samples: &Vector<u32>, #[reduce(sum)] bins: &mut Vector<u64>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(samples: &[u32], bins: &mut [u64]) {
        let bins = &mut bins[..BINS];
        samples.iter().for_each(|&it| bins[it as usize % BINS] += 1);
    }
}

pub(crate) fn histogram(parts: &[Vector<u32>]) -> variflow::Result<Vec<u64>> {
    let mut bins = Vector::zeros(BINS);
    parts.iter().for_each(|part| _ = count(part, &mut bins));
    bins.into_vec()
}

pub(crate) fn main() -> variflow::Result<()> {
    let squares: Vector<u32> = (0..1 << 20).map(|n: u32| n.wrapping_mul(n)).collect();
    let bins = histogram(&squares.into_chunks(16)?)?;
    let residues = bins.iter().filter(|&&count| count > 0).count();
    println!("{residues} of {BINS} remainders are those of squares");
    Ok(())
}
