use variflow::grid::{Cells, HaloGrid};
use variflow::prelude::*;

#[component]
fn look(grid: &HaloGrid<f32, 2>) {
    #[variant]
    #[flow(R)]
    fn serial(_grid: Cells<f32, 2>) {}
}

fn main() {}
