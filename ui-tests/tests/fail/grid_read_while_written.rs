use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::prelude::*;

#[component]
fn step(old: &Halo<f32, 2>, new: &mut Tile<f32, 2>) {
    #[variant]
    #[flow(R, W)]
    fn serial(_old: Cells<f32, 2>, _new: CellsMut<f32, 2>) {}
}

fn in_place(grid: &mut HaloGrid<f32, 2>) {
    step(grid.halo([0, 0]), grid.tile_mut([1, 0]));
}

fn main() {}
