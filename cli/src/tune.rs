//! `variflow tune`

use variflow::linalg::{self, Diagonal, Op, Real, Side, Triangle};
use variflow::{Matrix, Result, Scalar, Vector, algorithm};

use crate::models;
use crate::output::{self, invalid};

const COMPONENTS: [&str; 16] = [
    "copy", "fill", "sum", "min", "max", "scan", "sort", "axpy", "scale", "dot", "norm", "mvmult",
    "gemm", "syrk", "trsm", "potrf",
];

/// Cubic work gets slow long before memory runs short, and tiles are no larger than this.
const LARGEST_TILE: usize = 512;

#[derive(clap::Args)]
pub struct Options {
    /// The components to train. By default, all that are listed
    #[arg(value_parser = COMPONENTS)]
    components: Vec<String>,
    /// The most elements in a vector or matrix
    #[arg(long, default_value_t = 1 << 22, value_parser = clap::value_parser!(u32).range(64..=1 << 30))]
    largest: u32,
}

pub fn run(options: &Options, json: bool) -> Result<()> {
    if cfg!(debug_assertions) {
        output::complain("this is a debug build, and its models serve only other debug builds");
    }
    let mut names = COMPONENTS.to_vec();
    names.retain(|name| {
        options.components.is_empty() || options.components.iter().any(|it| it == name)
    });
    // Each size has four times the elements of the one before, so a square's side doubles.
    let sides = (3..).map(|power| 1_usize << power);
    let sides: Vec<_> = sides
        .take_while(|side| side * side <= options.largest as usize)
        .collect();
    let bar = output::progress((names.len() * sides.len()) as u64);
    for name in &names {
        bar.set_message(*name);
        for &side in &sides {
            train::<f32>(name, side)?;
            train::<f64>(name, side)?;
            bar.inc(1);
        }
    }
    drop(bar);
    let is_trained = |path: &str| names.iter().any(|name| models::is_named(path, name));
    models::list_where(
        |path| path.starts_with("variflow::") && is_trained(path),
        json,
    )
}

/// Trains one component on operands of `side` squared elements.
fn train<T: Real + algorithm::Number + From<f32>>(name: &str, side: usize) -> Result<()> {
    let len = side * side;
    let noise = |index: usize| {
        T::from(((index as u32).wrapping_mul(0x9e37_79b9) >> 8) as f32 / 16_777_216.0)
    };
    let x: Vector<T> = (0..len).map(noise).collect();
    let (mut y, mut out, one) = (x.clone(), Scalar::new(T::from(0.0)), T::from(1.0));
    match name {
        "copy" => variflow::train(|| drop(algorithm::copy(&x, &mut y))),
        "fill" => variflow::train(|| drop(algorithm::fill(one, &mut y))),
        "sum" => variflow::train(|| drop(algorithm::sum(&x, &mut out))),
        "min" => variflow::train(|| drop(algorithm::min(&x, &mut out))),
        "max" => variflow::train(|| drop(algorithm::max(&x, &mut out))),
        "scan" => variflow::train(|| drop(algorithm::scan(&x, &mut y))),
        "sort" => variflow::train(|| drop(algorithm::sort(&mut x.clone()))),
        "axpy" => variflow::train(|| drop(linalg::axpy(one, &x, &mut y))),
        "scale" => variflow::train(|| drop(linalg::scale(one, &mut y))),
        "dot" => variflow::train(|| drop(linalg::dot(&x, &y, &mut out))),
        "norm" => variflow::train(|| drop(linalg::norm(&x, &mut out))),
        "mvmult" => {
            let dense = Matrix::from_dense(side, side, x.into_vec()?)?;
            [dense, banded(len / 8, one)?].iter().try_for_each(|a| {
                let (x, mut y) = (Vector::from(vec![one; a.cols()]), Vector::zeros(a.rows()));
                variflow::train(|| drop(linalg::mvmult(a, &x, &mut y)))
            })
        }
        _ if side > LARGEST_TILE => Ok(()),
        _ => train_on_tiles(name, side, one),
    }
}

/// In the forms that the tiled Cholesky factorisation uses.
fn train_on_tiles<T: Real + From<f32>>(name: &str, side: usize, one: T) -> Result<()> {
    let element = |row, col| T::from(if row == col { side as f32 } else { 0.5 });
    let a = Matrix::from_fn(side, side, element)?;
    let (lower, plain, transposed) = (Triangle::Lower, Op::Plain, Op::Transposed);
    let call: &dyn Fn(&mut Matrix<T>) -> variflow::Task = match name {
        "gemm" => &|c| linalg::gemm(plain, transposed, one, &a, &a, one, c),
        "syrk" => &|c| linalg::syrk(lower, plain, one, &a, one, c),
        "trsm" => &|b| linalg::trsm(Side::Right, lower, transposed, Diagonal::Stored, one, &a, b),
        "potrf" => &|a| linalg::potrf(lower, a, 0),
        _ => return Err(invalid(format!("there is no built-in component `{name}`"))),
    };
    variflow::train(|| drop(call(&mut a.clone())))
}

/// Eight entries in each of at least eight rows.
fn banded<T: Real>(rows: usize, value: T) -> Result<Matrix<T>> {
    let offsets = (0..=rows as u64).map(|row| 8 * row).collect();
    let band = |row: usize| (0..8).map(move |step| (row.min(rows - 8) + step) as u32);
    Matrix::from_csr(
        rows,
        rows,
        offsets,
        (0..rows).flat_map(band).collect(),
        vec![value; 8 * rows],
    )
}
