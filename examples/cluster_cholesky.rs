//! Factorises a tiled matrix that is spread over the ranks of a cluster, and checks the residual.
//!
//! ```sh
//! cargo build --release --example cluster_cholesky --features mpi
//! mpiexec -n 2 target/release/examples/cluster_cholesky [ORDER] [TILE]
//! ```

use std::time::Instant;

use variflow::cluster::Cluster;
use variflow::linalg::cholesky;
use variflow::prelude::*;
use variflow::{Error, ErrorKind, Result};

fn main() -> Result<()> {
    let (order, tile) = (argument(1, 2048)?, argument(2, 256)?);
    let cluster = Cluster::join()?;
    let (seconds, residual) = factorise(&cluster, order, tile)?;
    if cluster.rank() == 0 {
        let (ranks, rate) = (cluster.size(), (order as f64).powi(3) / 3e9 / seconds);
        println!("order {order} in tiles of {tile} on {ranks} ranks: {rate:.2} GFLOP/s");
        println!("residual {residual:.1e}");
    }
    match residual <= 100.0 * order as f64 * f64::EPSILON {
        true => Ok(()),
        false => Err(Error::other(format!(
            "the residual {residual:e} is too large"
        ))),
    }
}

/// Returns the seconds that it took, and ‖A x − L Lᵀ x‖ / ‖A x‖ for one x.
pub(crate) fn factorise(cluster: &Cluster, order: usize, tile: usize) -> Result<(f64, f64)> {
    // Each rank makes only its own tiles. The diagonal dominates, so A is positive definite.
    let mut a = cluster.tiles(order, order, tile, |row, col| match row.abs_diff(col) {
        0 => order as f64,
        distance => 1.0 / distance as f64,
    })?;
    let x = (0..order).map(|index| (index as f64).cos()).collect();
    let expected = multiply(cluster, Part::Whole, &a, &x)?;

    cluster.wait_all()?;
    let start = Instant::now();
    cholesky(&mut a)?.wait()?;
    let seconds = start.elapsed().as_secs_f64();

    let half = multiply(cluster, Part::LowerTransposed, &a, &x)?;
    let found = multiply(cluster, Part::Lower, &a, &half)?;
    let (mut error, mut size) = (0.0, f64::MIN_POSITIVE);
    for (expected, found) in expected.read()?.iter().zip(found.read()?) {
        error += (expected - found).powi(2);
        size += expected.powi(2);
    }
    Ok((seconds, (error / size).sqrt()))
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    Lower,
    LowerTransposed,
}

/// A part of A, times x. Every rank has x, and gets the product.
fn multiply(cluster: &Cluster, part: Part, a: &Tiles<f64>, x: &Vector<f64>) -> Result<Vector<f64>> {
    let mut y = cluster.vector(0, x.len(), |_| 0.0)?;
    for col in 0..a.tile_cols() {
        for row in 0..a.tile_rows() {
            let corner = (row * a.tile_size(), col * a.tile_size());
            add_product(part, corner, &a[(row, col)], x, &mut y);
        }
    }
    cluster.gather_all(&y)?;
    Ok(y.read()?.into())
}

/// Adds a tile's share of the product. It runs where the tile lives, and the ranks' sums are combined.
#[component]
fn add_product(
    part: Part,
    corner: (usize, usize),
    tile: &Matrix<f64>,
    x: &Vector<f64>,
    #[reduce(sum)] y: &mut Vector<f64>,
) {
    #[variant]
    #[flow(NA, NA, R, R, RW)]
    fn serial(part: Part, corner: (usize, usize), tile: Dense<f64>, x: &[f64], y: &mut [f64]) {
        for (place, col) in (0..tile.cols()).zip(corner.1..) {
            for (value, row) in tile.column(place).iter().zip(corner.0..) {
                match part {
                    Part::Lower | Part::LowerTransposed if row < col => {}
                    Part::Whole | Part::Lower => y[row] += value * x[col],
                    Part::LowerTransposed => y[col] += value * x[row],
                }
            }
        }
    }
}

fn argument(position: usize, default: usize) -> Result<usize> {
    let Some(text) = std::env::args().nth(position) else {
        return Ok(default);
    };
    let message = format!("`{text}` is not a size; usage: cluster_cholesky [ORDER] [TILE]");
    text.parse()
        .map_err(|_| Error::new(ErrorKind::InvalidInput, message))
}
