use variflow::prelude::*;

#[component]
fn shared_list(tiles: &[&mut Matrix<f64>]) {
    #[variant]
    #[flow(RW)]
    fn serial(_: Vec<DenseMut<f64>>) {}
}

#[component]
fn shared_items(tiles: &mut [&Matrix<f64>]) {
    #[variant]
    #[flow(RW)]
    fn serial(_: Vec<DenseMut<f64>>) {}
}

#[component]
fn owned_list(tiles: Vec<&mut Matrix<f64>>) {
    #[variant]
    #[flow(RW)]
    fn serial(_: Vec<DenseMut<f64>>) {}
}

#[component]
fn nested(tiles: &[Option<&Matrix<f64>>]) {
    #[variant]
    #[flow(R)]
    fn serial(_: Vec<Option<Dense<f64>>>) {}
}

#[component]
fn written(x: Option<&Vector<f64>>) {
    #[variant]
    #[flow(W)]
    fn serial(_: Option<&mut [f64]>) {}
}

struct Settings;

#[component]
fn no_container(x: &[&Settings]) {
    #[variant]
    #[flow(R)]
    fn serial(_: Vec<&Settings>) {}
}

fn main() {}
