//! The examples give on several ranks the answers of one process.

#![allow(dead_code, reason = "the examples' own `main`s are not run")]

#[path = "../../../examples/cluster_cholesky.rs"]
mod cholesky;
#[path = "../../../examples/cluster_gradient.rs"]
mod gradient;
#[path = "../../../examples/cluster_stencil.rs"]
mod heat;
#[path = "../../../examples/stencil.rs"]
mod stencil;

use variflow::cluster::Cluster;
use variflow::grid::HaloGrid;
use variflow::{Edge, Vector};

use crate::job::Job;

fn check(cluster: &Cluster) {
    let (_, residual) = cholesky::factorise(cluster, 100, 16).unwrap();
    assert!(residual < 1e-14, "{residual}");

    let side = 12;
    let (x, iterations) = gradient::solve(cluster, side, 6).unwrap();
    cluster.gather_all(&x).unwrap();
    let x = Vector::from_chunks(x).unwrap().into_vec().unwrap();
    let at = |row: usize, col: usize| {
        if row < side && col < side {
            x[row * side + col]
        } else {
            0.0
        }
    };
    for (row, col) in (0..side * side).map(|it| (it / side, it % side)) {
        let around = at(row.wrapping_sub(1), col)
            + at(row + 1, col)
            + at(row, col.wrapping_sub(1))
            + at(row, col + 1);
        assert!((4.0 * at(row, col) - around - 1.0).abs() < 1e-8);
    }
    assert!(iterations < 30, "{iterations}");

    let plate = HaloGrid::builder([12, 10]).edges(1, Edge::Constant(1.0), Edge::Wrap);
    let plate = plate.tile([6, 3]);
    let mut local = [plate.zeros().unwrap(), plate.zeros().unwrap()];
    let expected = stencil::solve(&mut local, 1000, 10).unwrap() / 10;
    let scattered = |[x, y]: [usize; 2]| (x + 2 * y) % cluster.size();
    let in_runs = || cluster.grid(&plate, |_| 0.0).unwrap();
    let by_place = || cluster.grid_by(&plate, scattered, |_| 0.0).unwrap();
    for mut plates in [[in_runs(), in_runs()], [by_place(), in_runs()]] {
        assert_eq!(
            heat::solve(cluster, &mut plates, 100, 10).unwrap(),
            expected
        );
        cluster.gather_all(&plates[0]).unwrap();
        assert_eq!(plates[0].to_vec().unwrap(), local[0].to_vec().unwrap());
    }
}

#[test]
fn alone() {
    testkit::Isolated::new().run(|| check(&Cluster::join().unwrap()));
}

#[test]
#[ignore = "needs MPI"]
fn on_several_ranks() {
    Job::on([2, 3]).run(check);
}

#[test]
#[ignore = "needs MPI"]
fn a_stencil_sends_only_its_rims() {
    Job::on([2]).run(|cluster| {
        let plate = HaloGrid::builder([512, 64]).tile([512, 16]).corners(false);
        let mut made = 0;
        let counted = |[x, y]: [usize; 2]| {
            made += 1;
            (x + y) as f64
        };
        let old = cluster.grid(&plate, counted).unwrap();
        assert_eq!(made, 512 * 32);
        assert_eq!(cluster.owner(old.tile([0, 2])), Some(1));
        let mut plates = [old, cluster.grid(&plate, |_| 0.0).unwrap()];
        heat::solve(cluster, &mut plates, 1, 10).unwrap();
        // A row in each step, and the count of the cells that have moved.
        assert_eq!(cluster.traffic().bytes_sent, 10 * 512 * 8 + 8);
    });
}
