use variflow::prelude::*;

fn row(tiles: &Tiles<f64>) {
    tiles.select(1..3);
}

fn main() {}
