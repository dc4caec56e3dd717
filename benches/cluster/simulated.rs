//! A Cholesky on simulated machines, from times that are measured on this one.

use variflow::Access::{Read, ReadWrite};
use variflow::simulate::{Call, Cost, Graph, Machine, Network, Outcome, Simulation};

use crate::rank::KERNELS;
use crate::sides::{Bench, Side};

/// Machines of one core each, and what joins them.
#[derive(Clone, Copy)]
pub struct Cluster {
    machines: usize,
    latency: f64,
    bandwidth: f64,
    walk: f64,
}

/// The link between two ranks of this machine.
pub fn measured_network() -> Cluster {
    let time = |work| Side::ours(2, work).run()[0];
    let (latency, large) = (time("chain 1 1000"), time("chain 65536 100"));
    Cluster {
        machines: 2,
        latency,
        bandwidth: 65536.0 * 8.0 / (large - latency),
        // In a large cluster many calls are of the dearer kind.
        walk: time("elsewhere").max(Side::ours(3, "between").run()[0]),
    }
}

/// The calls, priorities and owners of `cholesky` on `Cluster::tiles`. `costs` are the [`KERNELS`]'.
pub fn cholesky(tiles: usize, tile: usize, costs: &[f64], cluster: Cluster) -> Outcome {
    let Cluster { machines, .. } = cluster;
    let down = (1..=machines.isqrt())
        .rfind(|it| machines % it == 0)
        .unwrap_or(1);
    let across = machines / down;
    let owner = |row: usize, col: usize| row % down * across + col % across;
    let mut graph = Graph::new();
    let mut row_of = |row| {
        Vec::from_iter((0..=row).map(|col| graph.container_on(owner(row, col), 8 * tile * tile)))
    };
    let a = Vec::from_iter((0..tiles).map(&mut row_of));
    for k in 0..tiles {
        for (row, col) in (k..tiles).flat_map(|col| (col..tiles).map(move |row| (row, col))) {
            let (kernel, read) = match (col == k, row == col) {
                (true, true) => (0, &[][..]),
                (true, false) => (1, &[a[k][k]][..]),
                (false, true) => (2, &[a[row][k]][..]),
                (false, false) => (3, &[a[row][k], a[col][k]][..]),
            };
            let stage = col.min(k + 2);
            let rank = if col > stage {
                2
            } else {
                usize::from(row != col)
            };
            let call = Call::new(KERNELS[kernel], Cost::new().core(costs[kernel]));
            let call = read
                .iter()
                .fold(call, |call, &tile| call.operand(tile, Read));
            graph.call(
                call.operand(a[row][col], ReadWrite)
                    .priority(((3 * (tiles - stage) - rank) * tiles - col) as i32),
            );
        }
    }
    let network = Network::new(machines)
        .latency(cluster.latency)
        .bandwidth(cluster.bandwidth);
    let machine = Machine::new(1, 0).unwrap();
    Simulation::new(&graph, &machine)
        .network(network.walk(cluster.walk))
        .run()
        .unwrap()
}

/// The matrix grows with the machines, so that each holds as much of it.
pub fn table(_: &Bench) {
    let here = measured_network();
    let (latency, bandwidth, walk) = (5e-6, 1e10, here.walk);
    println!(
        "SIMULATED: one core a machine, links of 5 us and 10 GB/s, and {:.0} ns to walk past a call",
        1e9 * walk
    );
    for (tile, work) in [
        (256, "cholesky 4096 256"),
        (64, "cholesky 2048 64"),
        (32, "cholesky 1024 32"),
    ] {
        let costs = &Side::ours(1, work).run()[1..];
        let (micros, limit) = (1e6 * costs[3], costs[3] / walk);
        println!(
            "tiles of {tile}: a gemm takes {micros:.1} us, so the walk is the limit from {limit:.0} machines on"
        );
        for machines in [4, 16, 64, 256, 1024_usize] {
            let tiles = 5 * machines.isqrt();
            let cluster = Cluster {
                machines,
                latency,
                bandwidth,
                walk,
            };
            let outcome = cholesky(tiles, tile, costs, cluster);
            let walked = (tiles * (tiles + 1) * (tiles + 2) / 6) as f64 * walk / outcome.seconds;
            println!(
                "  {machines:>4} machines, order {:>5}: efficiency {:.2}, and the walk takes {walked:.2} of the time",
                tiles * tile,
                outcome.core_utilisation,
            );
        }
    }
}
