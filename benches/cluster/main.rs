//! variflow on two ranks of one core each, against StarPU-MPI, ScaLAPACK and itself in one process.
//!
//! `cargo bench --bench cluster --features mpi -- [--rounds=N] [WORKLOAD]..`
//!
//! Every side runs under Debian's Open MPI. The peers need `make pkg-config libopenmpi-dev libstarpu-dev
//! libscalapack-openmpi-dev libopenblas-dev liblapacke-dev`, and nothing is installed for them.

mod rank;
mod sides;
mod simulated;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "only two of the workloads are used")]
#[path = "../skeletons/workloads.rs"]
mod workloads;

use sides::{Bench, Side};
use support::{Estimate, Filter, PAIRS, Paired, Target, median, report, show};

const WORKLOADS: [&str; 6] = [
    "cholesky",
    "chain",
    "elsewhere",
    "memory",
    "skeletons",
    "simulated",
];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let Some(("--rank", rest)) = arguments.split_first().map(|it| (it.0.as_str(), it.1)) {
        return rank::run(rest).unwrap_or_else(|error| panic!("{error}"));
    }
    let filter = Filter::from_args();
    filter.require_known(&WORKLOADS);
    let rounds = arguments.iter().find_map(|it| it.strip_prefix("--rounds="));
    let bench = Bench::new(rounds.map_or(PAIRS, |it| it.parse().expect("a number of rounds")));
    let workloads: [fn(&Bench); 6] = [
        cholesky,
        chain,
        elsewhere,
        memory,
        skeletons,
        simulated::table,
    ];
    for (name, workload) in WORKLOADS.into_iter().zip(workloads) {
        if filter.selects(name) {
            workload(&bench);
        }
    }
}

/// The first figure of each round.
fn first(rounds: &[Vec<f64>]) -> Vec<f64> {
    rounds.iter().map(|figures| figures[0]).collect()
}

fn paired(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> Paired {
    let (ours, theirs) = (first(ours), first(theirs));
    Paired { ours, theirs }
}

fn cholesky(bench: &Bench) {
    const WORK: &str = "cholesky 4096 256";
    let grids = ["2", "1"];
    let starpu = ["lws", "prio"].into_iter().flat_map(|scheduler| {
        let side = move |rows| {
            Side::starpu(WORK, true)
                .with("STARPU_SCHED", scheduler)
                .with("GRID_ROWS", rows)
        };
        grids.map(side)
    });
    let starpu = bench.best(starpu.chain([Side::starpu(WORK, false).with("GRID_ROWS", "2")]));
    let scalapack =
        bench.best(grids.map(|rows| Side::peer("scalapack", WORK).with("GRID_ROWS", rows)));
    let sides = [Side::ours(2, WORK), Side::ours(1, WORK), starpu, scalapack];
    let [ours, alone, starpu, scalapack] = bench.race(&sides);

    for (side, rounds) in sides.iter().zip([&ours, &alone, &starpu, &scalapack]) {
        println!("  {} takes {:.4?} s", side.name(), first(rounds));
        let rates = first(rounds)
            .into_iter()
            .map(|it| 4096_f64.powi(3) / 3e9 / it);
        show(
            &format!("cholesky, GFLOP/s of {}", side.name()),
            Estimate::of(rates),
        );
    }
    for (name, theirs, least) in [
        ("StarPU-MPI", &starpu, 1.0),
        ("pdpotrf", &scalapack, 1.0),
        ("one process", &alone, 0.9),
    ] {
        let label = format!("cholesky, speed over that of {name}");
        report(
            &label,
            paired(&ours, theirs).speedup(),
            Target::AtLeast(least),
        );
    }

    // From the kernels' times in one process, and from a ping-pong.
    let network = simulated::measured_network();
    let predictions = alone
        .iter()
        .map(|it| simulated::cholesky(16, 256, &it[1..], network).seconds);
    let predicted = Paired {
        ours: predictions.collect(),
        theirs: first(&ours),
    };
    println!("  the simulator gives {:.4?} s", predicted.ours);
    report(
        "cholesky, simulated time over real",
        predicted.ratio(),
        Target::AtLeast(0.85),
    );
    report(
        "cholesky, simulated time over real",
        predicted.ratio(),
        Target::AtMost(1.15),
    );
}

fn chain(bench: &Bench) {
    const WORK: &str = "chain 1 1000";
    let starpu = ["eager", "lws"].map(|it| Side::starpu(WORK, true).with("STARPU_SCHED", it));
    let starpu = bench.best(starpu.into_iter().chain([Side::starpu(WORK, false)]));
    let sides = [Side::ours(2, WORK), starpu];
    let [ours, starpu] = bench.race(&sides);
    for (side, rounds) in sides.iter().zip([&ours, &starpu]) {
        let label = format!("chain, us a call of {}", side.name());
        show(&label, Estimate::of(first(rounds)).scaled(1e6));
    }
    report(
        "chain, time over StarPU-MPI's",
        paired(&ours, &starpu).ratio(),
        Target::AtMost(0.5),
    );
}

fn elsewhere(bench: &Bench) {
    let sides = [Side::ours(2, "elsewhere"), Side::ours(3, "between")];
    let labels = [
        "a gemm that does not concern this rank, ns",
        "a call with a message between two other ranks, ns",
    ];
    for (label, times) in labels.into_iter().zip(bench.race(&sides)) {
        let nanos = Estimate::of(first(&times)).scaled(1e9);
        report(label, nanos, Target::AtMost(50.0));
    }
}

fn memory(bench: &Bench) {
    for (work, bench) in [
        ("memory 4096 256", *bench),
        ("memory 8192 256", bench.at_most(6)),
    ] {
        let [four, alone] = bench.race(&[Side::ours(4, work), Side::ours(1, work)]);
        let [rank, process] = [&four, &alone].map(|it| median(&first(it)) / f64::from(1 << 20));
        println!(
            "{work}: {rank:.0} MiB on the largest of four ranks, and {process:.0} MiB in one process"
        );
        report(
            &format!("{work}, over one process's"),
            paired(&four, &alone).ratio(),
            Target::AtMost(0.45),
        );
    }
}

fn skeletons(bench: &Bench) {
    for work in ["sum_euler", "mandelbrot"] {
        let [across, alone] = bench.race(&[Side::ours(2, work), Side::ours(1, work)]);
        show(
            &format!("{work}, ms on two ranks"),
            Estimate::of(first(&across)).scaled(1e3),
        );
        let label = format!("{work}, time over one process's");
        report(&label, paired(&across, &alone).ratio(), Target::AtMost(1.1));
    }
}
