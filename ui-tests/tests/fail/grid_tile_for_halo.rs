use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::prelude::*;

#[component]
fn step(old: &Halo<f32, 2>, new: &mut Tile<f32, 2>) {
    #[variant]
    #[flow(R, W)]
    fn serial(_old: Cells<f32, 2>, _new: CellsMut<f32, 2>) {}
}

fn without_rim(old: &HaloGrid<f32, 2>, new: &mut HaloGrid<f32, 2>) {
    step(old.tile([0, 0]), new.tile_mut([0, 0]));
}

fn main() {}
