use variflow::grid::{CellsMut, Halo};
use variflow::prelude::*;

#[component]
fn step(cells: &mut Halo<f32, 2>) {
    #[variant]
    #[flow(RW)]
    fn serial(_cells: CellsMut<f32, 2>) {}
}

fn main() {}
