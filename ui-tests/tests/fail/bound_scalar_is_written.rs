use variflow::skeleton::{Elemental, map, map_reduce};
use variflow::{Scalar, Vector, elemental};

#[elemental]
fn plus(a: f32, b: f32) -> f32 {
    a + b
}

fn as_the_result(x: &Vector<f32>, mut sum: Scalar<f32>) {
    let shift = plus::elemental().bind_scalar(&sum);
    map_reduce(shift, plus::elemental(), 0.0, x, &mut sum);
}

fn before_the_call_is_made(x: &Vector<f32>, y: &mut Vector<f32>, mut by: Scalar<f32>) {
    let call = map::call(plus::elemental().bind_scalar(&by), x, y);
    let _ = by.set(1.0);
    call.submit();
}

fn main() {}
