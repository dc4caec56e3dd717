//! The examples that factorise: LU on tiles, and the preconditioner.

#[allow(dead_code, reason = "the tests do not call `main`")]
#[path = "../../examples/lu.rs"]
mod lu;
#[allow(dead_code, reason = "the tests do not call `main`")]
#[path = "../../examples/preconditioner.rs"]
mod preconditioner;

use testkit::Isolated;
use variflow::linalg::mvmult;
use variflow::{Matrix, Result, Vector};

use self::preconditioner::{Ilu, laplacian, solve};

fn assert_factorises(order: usize, tile: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(order as u64);
    // With zeros on the diagonal, not even the first step can do without a swap.
    let element = |row, col| f64::from(row != col || order == 1) * (random.f64() - 0.5);
    let a = Matrix::from_fn(order, order, element)?;
    let mut tiles = a.clone().into_tiles(tile)?;
    let pivots = lu::lu(&mut tiles)?;
    let factors = tiles.into_matrix()?;
    let (a, factors) = (a.read_dense()?, factors.read_dense()?);
    assert!(
        lu::residual(a, factors, &pivots) < 1e-12,
        "{order} in tiles of {tile}"
    );
    // Each pivot was the largest of its whole column.
    let mut lower = (0..order).flat_map(|col| &factors.column(col)[col + 1..]);
    assert!(pivots.len() == order && lower.all(|it| it.abs() <= 1.0));
    assert!(order < 2 || lu::residual(a, factors, &[]) > 1e-3);
    Ok(())
}

#[test]
fn lu_pivots_across_tiles_of_any_size() {
    Isolated::new().run(|| {
        for (order, tile) in [(0, 4), (1, 4), (7, 1), (30, 64), (64, 16), (101, 37)] {
            assert_factorises(order, tile).unwrap();
        }
    });
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn lu_shares_its_tiles_with_gpus() {
    (Isolated::new().gpus(2).env("VARIFLOW_PIN", "gemm=cublas"))
        .run(|| assert_factorises(50, 12).unwrap());
}

#[test]
fn lu_names_the_column_that_has_no_pivot() {
    Isolated::new().run(|| {
        let a = Matrix::from_fn(40, 40, |row, col| f64::from(row + col == 39 && col != 21));
        let error = lu::lu(&mut a.unwrap().into_tiles(16).unwrap()).unwrap_err();
        assert!(
            error.to_string().contains("column 21 has no pivot"),
            "{error}"
        );
    });
}

#[test]
fn the_preconditioner_saves_iterations_and_passes_on_its_failure() -> Result<()> {
    let (a, mut b) = (laplacian(12)?, Vector::zeros(144));
    let wanted = Vector::from_iter((0..144).map(|row| f64::from(row % 7)));
    mvmult(&a, &wanted, &mut b);
    let (x, iterations) = solve(&a, &b, Some(&Ilu::new(&a)))?;
    let mut pairs = x.read()?.iter().zip(wanted.read()?);
    assert!(pairs.all(|(x, wanted)| (x - wanted).abs() < 1e-7));
    assert!(2 * iterations < solve(&a, &b, None)?.1, "{iterations}");

    let a = Matrix::from_dense(2, 2, vec![1.0; 4])?.to_csr()?;
    let error = solve(&a, &Vector::from([1.0; 2]), Some(&Ilu::new(&a))).unwrap_err();
    assert!(error.to_string().ends_with("row 1 has no pivot"), "{error}");
    Ok(())
}
