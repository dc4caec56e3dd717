//! A dot product in one pass, and a projection that uses it without the host's waiting for it.

use variflow::skeleton::{Elemental, zip_map, zip_map_reduce};
use variflow::{Result, Scalar, Vector, elemental};

#[elemental]
pub(crate) fn times(x: f64, y: f64) -> f64 {
    x * y
}

#[elemental]
pub(crate) fn plus(a: f64, b: f64) -> f64 {
    a + b
}

#[elemental]
fn reject(x: f64, unit: f64, dot: f64) -> f64 {
    x - dot * unit
}

pub(crate) fn main() -> Result<()> {
    let x: Vector<f64> = (0..4096).map(f64::from).collect();
    let unit = Vector::from(vec![1.0 / 64.0; 4096]);
    let (mut dot, mut rest) = (Scalar::new(0.0), Vector::zeros(4096));

    let (f, op) = (times::elemental(), plus::elemental());
    zip_map_reduce(f, op, 0.0, &x, &unit, &mut dot);
    zip_map(reject::elemental().bind_scalar(&dot), &x, &unit, &mut rest);

    println!("the rest starts at {}", rest.read()?[0]);
    Ok(())
}
