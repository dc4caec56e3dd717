//! Conjugate gradient on a million unknowns, against rayon with its loops fused by hand.

use rayon::prelude::*;
use variflow::{Context, Csr, Vector};

use crate::Outcome;
use crate::poisson::poisson;
use crate::solver::Solver;
use crate::support::{Estimate, PAIRS, Target, alternate, report, seconds, show};

const SIDE: u16 = 1000;
const ITERATIONS: usize = 50;
const CHUNK: usize = 8192;

pub fn run() -> Outcome {
    let a = poisson(SIDE)?;
    let unknowns = a.rows();
    let (b, mut x) = (Vector::from(vec![1.0; unknowns]), Vector::zeros(unknowns));
    let mut solver = Solver::new(unknowns);
    let context = Context::builder("cpu")
        .cores(rayon::current_num_threads())
        .gpus([])
        .build()?;
    let mut ours = || {
        let solve = || {
            solver
                .solve((&a, &b), &mut x, 0.0, ITERATIONS)
                .and_then(|_| context.wait())
        };
        seconds(|| context.enter(solve).expect("the solver"))
    };
    // The runtime learns its variants in the first solve.
    let first = ours();

    let (csr, their_b) = (a.read_csr()?, b.read()?);
    let mut vectors = [(); 4].map(|()| vec![0.0; unknowns]);
    // Inside the pool, the loops start with no hand-over between threads.
    let theirs = || seconds(|| rayon::scope(|_| by_hand(csr, their_b, &mut vectors)));
    let times = alternate(2 * PAIRS, ours, theirs);

    let close = |(ours, theirs): (&f64, &f64)| (ours - theirs).abs() <= 1e-9 * theirs.abs();
    assert!(
        x.read()?.iter().zip(&vectors[0]).all(close),
        "the results differ"
    );
    println!(
        "conjugate gradient, {unknowns} unknowns, {} threads",
        context.workers()
    );
    report(
        "  speed over rayon's",
        times.speedup(),
        Target::AtLeast(1.0),
    );
    let milliseconds = 1e3 / ITERATIONS as f64;
    for (side, times) in [("variflow", times.ours), ("rayon", times.theirs)] {
        show(
            &format!("  {side}, ms for an iteration"),
            Estimate::of(times).scaled(milliseconds),
        );
    }
    println!(
        "  variflow's first solve: {:.2} ms for an iteration",
        first * milliseconds
    );
    Ok(())
}

/// Three passes for each iteration, which is the fewest that the method allows.
fn by_hand(a: Csr<f64>, b: &[f64], [x, r, p, q]: &mut [Vec<f64>; 4]) {
    x.fill(0.0);
    r.copy_from_slice(b);
    p.copy_from_slice(b);
    let mut rr: f64 = r.par_chunks(CHUNK).map(|r| dot(r, r)).sum();
    for _ in 0..ITERATIONS {
        let multiply = |(chunk, q): (usize, &mut [f64])| {
            let (first, p) = (chunk * CHUNK, &p[..]);
            for (q, ends) in q.iter_mut().zip(a.offsets()[first..].windows(2)) {
                let row = ends[0] as usize..ends[1] as usize;
                let entries = a.columns()[row.clone()].iter().zip(&a.values()[row]);
                *q = entries.map(|(&col, value)| value * p[col as usize]).sum();
            }
            dot(&p[first..first + q.len()], q)
        };
        let alpha = rr
            / q.par_chunks_mut(CHUNK)
                .enumerate()
                .map(multiply)
                .sum::<f64>();

        let descend = |(r, q): (&mut [f64], &[f64])| {
            r.iter_mut().zip(q).for_each(|(r, q)| *r -= alpha * q);
            dot(r, r)
        };
        let old_rr = rr;
        rr = r
            .par_chunks_mut(CHUNK)
            .zip(q.par_chunks(CHUNK))
            .map(descend)
            .sum();

        let beta = rr / old_rr;
        let chunks = x
            .par_chunks_mut(CHUNK)
            .zip(p.par_chunks_mut(CHUNK))
            .zip(r.par_chunks(CHUNK));
        chunks.for_each(|((x, p), r)| {
            for ((x, p), r) in x.iter_mut().zip(p).zip(r) {
                *x += alpha * *p;
                *p = r + beta * *p;
            }
        });
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<8>(), y.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (x, y) in x.iter().zip(y) {
        sums = std::array::from_fn(|lane| sums[lane] + x[lane] * y[lane]);
    }
    sums.into_iter()
        .chain(x_rest.iter().zip(y_rest).map(|(x, y)| x * y))
        .sum()
}
