use variflow::skeleton::matrix::stencil;
use variflow::{Edge, Matrix, elemental};

#[elemental]
fn middle(window: [f32; 9]) -> f32 {
    window[4]
}

fn filter(x: &Matrix<f32>, y: &mut Matrix<f32>) {
    stencil(middle::elemental(), Edge::Clamp, x, y);
}

fn main() {}
