use variflow::skeleton::stencil;
use variflow::{Edge, Vector, elemental};

#[elemental]
fn difference(window: [f32; 2]) -> f32 {
    window[1] - window[0]
}

fn main() {
    let (x, mut y) = (Vector::<f32>::zeros(4), Vector::zeros(4));
    stencil(difference::elemental(), Edge::Clamp, &x, &mut y);
}
