//! The heat of `stencil.rs`, on a plate that is spread over a cluster. Only rims cross between ranks.
//!
//! ```sh
//! cargo build --release --example cluster_stencil --features mpi
//! mpiexec -n 2 target/release/examples/cluster_stencil
//! ```

#[allow(dead_code, reason = "only its component is used")]
#[path = "stencil_gpus.rs"]
mod stencil;

use std::iter::zip;

use variflow::cluster::Cluster;
use variflow::grid::HaloGrid;
use variflow::{Edge, Result};

use self::stencil::relax;

/// Takes up to `rounds` rounds of `steps` steps, and stops when a round's last step moves no cell.
pub(crate) fn solve(
    cluster: &Cluster,
    [old, new]: &mut [HaloGrid<f64, 2>; 2],
    rounds: usize,
    steps: usize,
) -> Result<usize> {
    for round in 1..=rounds {
        let mut moved = cluster.scalar(0, 0)?;
        for step in 1..=steps {
            let tol = if step == steps { 1e-4 } else { f64::INFINITY };
            for (old, new) in zip(old.halos(), new.tiles_mut()) {
                relax(tol, old, new, &mut moved);
            }
            std::mem::swap(old, new);
        }
        cluster.gather_all(&moved)?;
        if moved.get()? == 0 {
            return Ok(round);
        }
    }
    Ok(rounds)
}

fn main() -> Result<()> {
    let cluster = Cluster::join()?;
    let (hot, cold) = (Edge::Constant(100.0), Edge::Constant(0.0));
    let plate = HaloGrid::builder([128, 128]).edges(1, hot, cold);
    let zeros = || cluster.grid(&plate, |_| 0.0);
    let mut plates = [zeros()?, zeros()?];
    let steps = 10 * solve(&cluster, &mut plates, 10_000, 10)?;
    cluster.gather(&plates[0], 0)?;
    if cluster.rank() == 0 {
        let middle = plates[0].get([64, 64])?;
        println!("{middle:.2} degrees after {steps} steps");
    }
    Ok(())
}
