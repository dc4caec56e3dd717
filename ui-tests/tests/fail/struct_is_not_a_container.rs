use variflow::prelude::*;

struct Options {
    scale: f32,
}

#[component]
fn scale(options: &Options, x: &mut Vector<f32>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(options: &Options, x: &mut [f32]) {
        x.iter_mut().for_each(|x| *x *= options.scale);
    }
}

fn main() {
    scale(&Options { scale: 2.0 }, &mut Vector::zeros(4));
}
