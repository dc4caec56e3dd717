//! What each of variflow's ranks does. Rank 0 prints the figures, a time or a size first.

use std::time::{Duration, Instant};

use variflow::cluster::Cluster;
use variflow::linalg::{self, Op, gemm};
use variflow::prelude::*;
use variflow::skeleton::over;
use variflow::statistics::Statistics;
use variflow::{Error, Result};

use crate::support::median;
use crate::workloads::{EULER_UP_TO, Mandelbrot, SIDE, SumEuler, Workload, escape_time, totient};

pub const KERNELS: [&str; 4] = ["potrf", "trsm", "syrk", "gemm"];

pub fn run(arguments: &[String]) -> Result<()> {
    let cluster = &Cluster::join()?;
    let numbers = arguments[1..]
        .iter()
        .map(|it| it.parse().map_err(Error::other));
    let figures = match (
        arguments[0].as_str(),
        &*numbers.collect::<Result<Vec<usize>>>()?,
    ) {
        ("cholesky", &[order, tile]) => cholesky(cluster, order, tile)?,
        ("chain", &[words, calls]) => vec![chain(cluster, words, calls)?],
        ("elsewhere", []) => vec![elsewhere(cluster)?],
        ("between", []) => vec![between(cluster)?],
        ("memory", &[order, tile]) => vec![memory(cluster, order, tile)?],
        ("sum_euler", []) => vec![skeleton(cluster, &SumEuler, || {
            let sum = over(0..EULER_UP_TO).map(totient).fold(0, |a, b| a + b);
            sum.run_across(cluster)
        })?],
        ("mandelbrot", []) => vec![skeleton(cluster, &Mandelbrot, || {
            over(0..SIDE * SIDE).map(escape_time).run_across(cluster)
        })?],
        _ => return Err(Error::other("there is no such workload")),
    };
    if cluster.rank() == 0 {
        let figures = Vec::from_iter(figures.iter().map(f64::to_string));
        println!("figures {}", figures.join(" "));
    }
    Ok(())
}

/// From when every rank is ready until every rank has finished.
fn timed(cluster: &Cluster, run: impl FnOnce() -> Result<()>) -> Result<f64> {
    cluster.wait_all()?;
    let start = Instant::now();
    run()?;
    cluster.wait_all()?;
    Ok(start.elapsed().as_secs_f64())
}

/// The median of so many repetitions, after a warm-up.
fn repeated(repetitions: usize, mut once: impl FnMut() -> Result<f64>) -> Result<f64> {
    let times = (0..=repetitions)
        .map(|_| once())
        .collect::<Result<Vec<_>>>()?;
    Ok(median(&times[1..]))
}

/// Factorises the matrix of `common.h`, whose factor is all ones.
fn factorise(cluster: &Cluster, order: usize, tile: usize) -> Result<f64> {
    let mut a = cluster.tiles(order, order, tile, |row, col| (row.min(col) + 1) as f64)?;
    let submit = || {
        linalg::cholesky::call(&mut a)
            .variant("openblas")
            .submit()
            .map(drop)
    };
    let seconds = timed(cluster, submit)?;
    for (row, col) in (0..a.tile_rows()).flat_map(|row| (0..row).map(move |col| (row, col))) {
        if cluster.owner(&a[(row, col)]) == Some(cluster.rank()) {
            assert!(a[(row, col)].read()?.iter().all(|&value| value == 1.0));
        }
    }
    Ok(seconds)
}

/// The time and, in one process, that of each of the [`KERNELS`] in the warm-up.
fn cholesky(cluster: &Cluster, order: usize, tile: usize) -> Result<Vec<f64>> {
    // It loads OpenBLAS, and starts the workers.
    factorise(cluster, 2 * tile, tile)?;
    let recording = (cluster.size() == 1).then(Statistics::record);
    factorise(cluster, order, tile)?;
    let rows = recording.map_or_else(Vec::new, |it| it.statistics().variants);
    let kernels = KERNELS
        .iter()
        .filter_map(|name| rows.iter().find(|row| row.component == *name));
    let seconds = factorise(cluster, order, tile)?;
    Ok([seconds]
        .into_iter()
        .chain(kernels.map(|row| row.seconds / row.calls as f64))
        .collect())
}

/// The most bytes that any rank has had in memory.
fn memory(cluster: &Cluster, order: usize, tile: usize) -> Result<f64> {
    factorise(cluster, order, tile)?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|it| it.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let peak: f64 = peak
        .and_then(|it| it.trim().parse().ok())
        .expect("Linux tells the peak");
    let peaks = cluster.parts(cluster.size(), cluster.size(), |_| 1024.0 * peak)?;
    cluster.gather_all(&peaks)?;
    Ok(Vector::join(peaks)?
        .read()?
        .iter()
        .copied()
        .fold(0.0, f64::max))
}

#[component]
fn follow(x: &Vector<u64>, y: &mut Vector<u64>) {
    #[variant]
    #[flow(R, RW)]
    fn serial(x: &[u64], y: &mut [u64]) {
        y[0] = x[0] + 1;
    }
}

/// The time of one call, where each reads what the one before wrote on the other rank.
fn chain(cluster: &Cluster, words: usize, calls: usize) -> Result<f64> {
    repeated(3, || {
        let [mut x, mut y] = [
            cluster.vector(0, words, |_| 0)?,
            cluster.vector(1, words, |_| 0)?,
        ];
        let seconds = timed(cluster, || {
            for _ in 0..calls / 2 {
                follow(&x, &mut y);
                follow(&y, &mut x);
            }
            Ok(())
        })?;
        assert!(cluster.rank() != 0 || x.read()?[0] == calls as u64);
        Ok(seconds / calls as f64)
    })
}

/// The time that rank 0 takes over each call of a tiled product that is all rank 1's.
fn elsewhere(cluster: &Cluster) -> Result<f64> {
    const TILES: usize = 32;
    let tiles = || cluster.tiles_by(TILES, TILES, 1, |_, _| 1, |_, _| 1.0);
    let (a, b, mut c) = (tiles()?, tiles()?, tiles()?);
    repeated(9, || {
        cluster.wait_all()?;
        let start = Instant::now();
        for (i, j) in (0..TILES * TILES).map(|place| (place % TILES, place / TILES)) {
            for k in 0..TILES {
                gemm(
                    Op::Plain,
                    Op::Plain,
                    1.0,
                    &a[(i, k)],
                    &b[(k, j)],
                    1.0,
                    &mut c[(i, j)],
                );
            }
        }
        Ok(start.elapsed().as_secs_f64() / TILES.pow(3) as f64)
    })
}

/// The same for calls that each need a message between ranks 1 and 2, so that rank 0 notes a new copy
/// and an outdated one. Those two start late, since three ranks may have only two cores.
fn between(cluster: &Cluster) -> Result<f64> {
    const CALLS: usize = 8192;
    let [mut x, mut y] = [cluster.vector(1, 1, |_| 0)?, cluster.vector(2, 1, |_| 0)?];
    repeated(9, || {
        cluster.wait_all()?;
        if cluster.rank() != 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
        let start = Instant::now();
        for _ in 0..CALLS / 2 {
            follow(&x, &mut y);
            follow(&y, &mut x);
        }
        Ok(start.elapsed().as_secs_f64() / CALLS as f64)
    })
}

/// One process runs the workload as the skeletons' own benchmark does.
fn skeleton<W: Workload>(
    cluster: &Cluster,
    workload: &W,
    across: impl Fn() -> Result<W::Output>,
) -> Result<f64> {
    let expected = workload.sequential();
    repeated(5, || {
        cluster.wait_all()?;
        let start = Instant::now();
        let found = if cluster.size() == 1 {
            workload.variflow()
        } else {
            across()?
        };
        let seconds = start.elapsed().as_secs_f64();
        assert!(found == expected);
        Ok(seconds)
    })
}
