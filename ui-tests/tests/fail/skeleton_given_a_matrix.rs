use variflow::skeleton::map;
use variflow::{Matrix, elemental};

#[elemental]
fn double(x: f32) -> f32 {
    2.0 * x
}

fn run(x: &Matrix<f32>, y: &mut Matrix<f32>) {
    map(double::elemental(), x, y);
}

fn main() {}
