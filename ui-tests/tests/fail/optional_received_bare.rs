use variflow::prelude::*;

#[component]
fn copy(x: Option<&Vector<f32>>) {
    #[variant]
    #[flow(R)]
    fn serial(_: &[f32]) {}
}

fn main() {}
