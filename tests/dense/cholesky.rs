//! The tiled factorisation on the host.

use fastrand::Rng;
use testkit::Isolated;
use variflow::linalg::{Real, Triangle, cholesky};
use variflow::{ErrorKind, Matrix, Result, Task, Tiles};

use crate::reference::{Plain, UNUSED, pivot_of};

/// Has `submit` factorise a random matrix, and checks the factor.
pub fn check<T: Real>(
    order: usize,
    tile: usize,
    submit: impl FnOnce(&mut Tiles<T>) -> Result<Task<()>>,
) {
    let a = Plain::positive_definite(&mut Rng::with_seed(7), order);
    let mut tiles = a
        .only(Triangle::Lower, UNUSED)
        .matrix()
        .into_tiles(tile)
        .unwrap();
    submit(&mut tiles).unwrap().wait().unwrap();
    let factor = Plain::read(&tiles.into_matrix().unwrap());
    factor.assert_factor_of::<T>(
        &a,
        Triangle::Lower,
        UNUSED,
        &format!("order {order}, tile {tile}"),
    );
}

/// Tiles of 8 of a matrix of order 30 whose first bad pivot is `pivot`.
pub fn indefinite(pivot: usize) -> Tiles<f64> {
    let a = Plain::positive_definite(&mut Rng::with_seed(8), 30);
    let a = a.map(|row, col, value| {
        if row == col && row >= pivot {
            -1.0
        } else {
            value
        }
    });
    a.matrix().into_tiles(8).unwrap()
}

#[test]
fn sizes_need_not_divide_by_the_tile() {
    for isolated in [Isolated::new(), Isolated::new().env("VARIFLOW_INLINE", "0")] {
        isolated.run(|| {
            for (order, tile) in [
                (0, 4),
                (1, 1),
                (5, 9),
                (12, 1),
                (48, 16),
                (49, 16),
                (95, 12),
            ] {
                check::<f32>(order, tile, cholesky);
                check::<f64>(order, tile, cholesky);
            }
        });
    }
}

#[test]
fn every_scheduler_gives_the_factor() {
    for scheduler in ["heft", "eager", "stealing", "priority"] {
        let isolated = Isolated::new().env("VARIFLOW_SCHEDULER", scheduler);
        isolated
            .env("VARIFLOW_INLINE", "0")
            .run(|| check::<f64>(100, 7, cholesky));
    }
}

#[test]
#[ignore = "needs a BLAS"]
fn openblas_can_be_forced() {
    Isolated::new()
        .run(|| check::<f64>(150, 32, |a| cholesky::call(a).variant("openblas").submit()));
}

#[test]
fn the_error_names_the_pivot_of_the_whole_matrix() {
    Isolated::new().run(|| {
        for pivot in [0, 8, 19, 29] {
            let mut tiles = indefinite(pivot);
            let error = cholesky(&mut tiles).unwrap().wait().unwrap_err();
            assert_eq!(pivot_of(&error), pivot);
            assert!(
                error.to_string().contains(&format!("pivot {pivot} ")),
                "{error}"
            );
            assert_eq!(error.location().unwrap().file(), file!());
            assert_eq!(
                tiles[(3, 0)].read().is_ok(),
                pivot >= 8,
                "columns before it are finished"
            );
            assert_eq!(pivot_of(&tiles.into_matrix().unwrap_err()), pivot);
        }
        check::<f64>(30, 8, cholesky);
    });
}

#[test]
fn a_matrix_that_is_not_square_is_refused_and_left_alone() {
    Isolated::new().run(|| {
        let mut tiles = Matrix::from_dense(4, 8, vec![9.0; 32])
            .unwrap()
            .into_tiles(4)
            .unwrap();
        let error = cholesky(&mut tiles).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("4 x 8"), "{error}");
        assert_eq!(tiles.into_matrix().unwrap().into_vec().unwrap(), [9.0; 32]);
    });
}

#[test]
fn an_unknown_variant_is_an_error() {
    Isolated::new().run(|| {
        let task = cholesky::call(&mut indefinite(30))
            .variant("absent")
            .submit();
        let error = task.and_then(Task::wait).unwrap_err();
        assert!(error.to_string().contains("absent"), "{error}");
    });
}
