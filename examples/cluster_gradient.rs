//! Solves Poisson's equation on a square by conjugate gradient, with the vectors spread over a cluster.
//!
//! Each vector is in strips of rows. A strip's product needs the strips on either side, so one strip
//! crosses each boundary between ranks in an iteration. The dot products are reductions.
//!
//! ```sh
//! cargo build --release --example cluster_gradient --features mpi
//! mpiexec -n 2 target/release/examples/cluster_gradient [SIDE] [STRIPS]
//! ```

use variflow::cluster::Cluster;
use variflow::prelude::*;
use variflow::{Error, ErrorKind, Result};

const TOLERANCE: f64 = 1e-10;

fn main() -> Result<()> {
    let (side, strips) = (argument(1, 256)?, argument(2, 16)?);
    let cluster = Cluster::join()?;
    let (x, iterations) = solve(&cluster, side, strips)?;
    cluster.gather(&x, 0)?;
    if cluster.rank() == 0 {
        let middle = Vector::from_chunks(x)?.read()?[side * (side / 2) + side / 2];
        let unknowns = side * side;
        println!("{unknowns} unknowns in {iterations} iterations: the middle one is {middle:.4}");
    }
    Ok(())
}

/// Returns the x of A x = (1, ..., 1) for the five-point Laplacian, and the number of iterations.
pub(crate) fn solve(
    cluster: &Cluster,
    side: usize,
    strips: usize,
) -> Result<(Vec<Vector<f64>>, usize)> {
    if !(1..=1 << 20).contains(&side) || !side.is_multiple_of(strips) {
        let message = format!("cannot cut a side of {side} into {strips} equal strips");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let filled = |value: f64| cluster.parts(side * side, strips, |_| value);
    let [mut x, mut r, mut p, mut q] = [filled(0.0)?, filled(1.0)?, filled(1.0)?, filled(0.0)?];
    let bb = (side * side) as f64;
    let mut rr = cluster.scalar(0, bb)?;
    for iteration in 1..=10 * side + 10 {
        let (mut pq, mut new_rr) = (cluster.scalar(0, 0.0)?, cluster.scalar(0, 0.0)?);
        for (i, q) in q.iter_mut().enumerate() {
            let (above, below) = (p.get(i.wrapping_sub(1)), p.get(i + 1));
            apply(side, above, &p[i], below, q, &mut pq);
        }
        cluster.gather_all(&pq)?;
        for i in 0..strips {
            descend(&rr, &pq, &p[i], &q[i], &mut x[i], &mut r[i], &mut new_rr);
        }
        cluster.gather_all(&new_rr)?;
        for (r, p) in r.iter().zip(&mut p) {
            turn(&rr, &new_rr, r, p);
        }
        rr = new_rr;
        if rr.get()? <= TOLERANCE * TOLERANCE * bb {
            return Ok((x, iteration));
        }
    }
    Err(Error::other("the iterations did not converge"))
}

/// q ← A p on one strip, and pq ← pq + p·q.
#[component(requires = p.len() == q.len(), work = p.len())]
fn apply(
    side: usize,
    above: Option<&Vector<f64>>,
    p: &Vector<f64>,
    below: Option<&Vector<f64>>,
    q: &mut Vector<f64>,
    #[reduce(sum)] pq: &mut Scalar<f64>,
) {
    #[variant]
    #[flow(NA, R, R, R, W, RW)]
    fn serial(
        side: usize,
        above: Option<&[f64]>,
        p: &[f64],
        below: Option<&[f64]>,
        q: &mut [f64],
        pq: &mut f64,
    ) {
        let row = |y: usize| p.get(y * side..(y + 1) * side);
        for (y, (q, p)) in q.chunks_mut(side).zip(p.chunks(side)).enumerate() {
            let up = y.checked_sub(1).and_then(row);
            let up = up.or(above.map(|strip| &strip[strip.len() - side..]));
            let down = row(y + 1).or(below);
            for x in 0..side {
                let around = [
                    p.get(x.wrapping_sub(1)),
                    p.get(x + 1),
                    up.map(|it| &it[x]),
                    down.map(|it| &it[x]),
                ];
                q[x] = 4.0 * p[x] - around.into_iter().flatten().sum::<f64>();
                *pq += p[x] * q[x];
            }
        }
    }
}

/// With α = rr / pq: x ← x + α p, r ← r − α q, and new_rr ← new_rr + r·r.
#[component(requires = [q.len(), x.len(), r.len()] == [p.len(); 3], work = p.len())]
fn descend(
    rr: &Scalar<f64>,
    pq: &Scalar<f64>,
    p: &Vector<f64>,
    q: &Vector<f64>,
    x: &mut Vector<f64>,
    r: &mut Vector<f64>,
    #[reduce(sum)] new_rr: &mut Scalar<f64>,
) {
    #[variant]
    #[flow(R, R, R, R, RW, RW, RW)]
    fn serial(
        rr: &f64,
        pq: &f64,
        p: &[f64],
        q: &[f64],
        x: &mut [f64],
        r: &mut [f64],
        new_rr: &mut f64,
    ) {
        let alpha = rr / pq;
        for i in 0..p.len() {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            *new_rr += r[i] * r[i];
        }
    }
}

/// p ← r + (new_rr / rr) p.
#[component(requires = r.len() == p.len(), work = p.len())]
fn turn(rr: &Scalar<f64>, new_rr: &Scalar<f64>, r: &Vector<f64>, p: &mut Vector<f64>) {
    #[variant]
    #[flow(R, R, R, RW)]
    fn serial(rr: &f64, new_rr: &f64, r: &[f64], p: &mut [f64]) {
        let beta = new_rr / rr;
        p.iter_mut().zip(r).for_each(|(p, r)| *p = r + beta * *p);
    }
}

fn argument(position: usize, default: usize) -> Result<usize> {
    let Some(text) = std::env::args().nth(position) else {
        return Ok(default);
    };
    let message = format!("`{text}` is not a size; usage: cluster_gradient [SIDE] [STRIPS]");
    text.parse()
        .map_err(|_| Error::new(ErrorKind::InvalidInput, message))
}
