//! Cuts a vector into parts that calls fill at once, and joins them again. Nothing is copied, and
//! nothing waits until the end.

use variflow::prelude::*;

#[component(work = x.len())]
fn squares(first: usize, x: &mut Vector<u64>) {
    #[variant]
    #[flow(NA, W)]
    fn serial(first: usize, x: &mut [u64]) {
        (first as u64..).zip(x).for_each(|(i, x)| *x = i * i);
    }
}

fn main() -> variflow::Result<()> {
    let mut parts = Vector::zeros(1 << 24).split(16);
    for (index, part) in parts.iter_mut().enumerate() {
        squares(index << 20, part);
    }
    let whole = Vector::join(parts)?;
    println!("{:?}", whole.read_range(3_000_000..3_000_003)?);
    Ok(())
}
