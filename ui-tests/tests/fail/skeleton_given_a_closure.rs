use variflow::Vector;
use variflow::skeleton::map;

fn double(x: &Vector<f32>, y: &mut Vector<f32>) {
    map(|x: f32| 2.0 * x, x, y);
}

fn main() {}
