// A tile that left its grid could be written while a halo there reads its rims.
use variflow::grid::HaloGrid;

fn exchange(one: &mut HaloGrid<f32, 1>, other: &mut HaloGrid<f32, 1>) {
    std::mem::swap(one.tile_mut([0]), other.tile_mut([0]));
}

fn main() {}
