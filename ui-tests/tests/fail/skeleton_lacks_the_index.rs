use variflow::skeleton::map_indexed;
use variflow::{Vector, elemental};

#[elemental]
fn double(x: f32) -> f32 {
    2.0 * x
}

fn run(x: &Vector<f32>, y: &mut Vector<f32>) {
    map_indexed(double::elemental(), x, y);
}

fn main() {}
