//! A Gaussian blur. One function serves one core, all of them, and a GPU.

use variflow::skeleton::matrix::stencil;
use variflow::{Edge, Matrix, Result, elemental};

const TAPS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

#[elemental]
pub(crate) fn gaussian(window: [[f32; 5]; 5]) -> f32 {
    let mut sum = 0.0;
    for row in 0..5 {
        for col in 0..5 {
            sum += TAPS[row] * TAPS[col] * window[row][col];
        }
    }
    sum
}

pub(crate) fn main() -> Result<()> {
    let board = Matrix::from_fn(96, 128, |row, col| ((row / 8 + col / 8) % 2) as f32)?;
    let mut blurred = Matrix::zeros(96, 128)?;
    stencil(gaussian::elemental(), Edge::Clamp, &board, &mut blurred);
    println!("across an edge: {:?}", &blurred.read()?[5..11]);
    Ok(())
}
