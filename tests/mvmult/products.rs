//! Every variant gives the product. The values are small integers, so any order of sums is exact.

use std::collections::BTreeSet;

use fastrand::Rng;
use testkit::{Isolated, emulator};
use variflow::linalg::{Real, mvmult};
use variflow::{ErrorKind, Matrix, Vector};

fn small<T: Real>(rng: &mut Rng) -> T {
    T::from_f64(rng.i8(-4..=4).into())
}

fn dense_matrices<T: Real>() -> Vec<Matrix<T>> {
    let rng = &mut Rng::with_seed(1);
    let tiny = [(0, 0), (0, 5), (5, 0), (1, 1), (3, 7), (37, 19), (64, 64)];
    // Those that threads split by rows or by columns, and that a GPU sums in one to three steps.
    let large = [(8300, 9), (150, 700), (1, 50_000), (3, 17_000)];
    let matrix = |(rows, cols)| Matrix::from_fn(rows, cols, |_, _| small(rng)).unwrap();
    tiny.into_iter().chain(large).map(matrix).collect()
}

fn sparse<T: Real>(rows: u32, cols: u32, mut row: impl FnMut(u32) -> Vec<u32>) -> Matrix<T> {
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for index in 0..rows {
        columns.extend(BTreeSet::from_iter(row(index)));
        offsets.push(columns.len() as u64);
    }
    let rng = &mut Rng::with_seed(2);
    let values = columns.iter().map(|_| small(rng)).collect();
    Matrix::from_csr(rows as usize, cols as usize, offsets, columns, values).unwrap()
}

fn sparse_matrices<T: Real>() -> Vec<Matrix<T>> {
    let rng = &mut Rng::with_seed(3);
    let band = |row: u32, reach| Vec::from_iter(row.saturating_sub(reach)..700.min(row + reach));
    let mut scattered = |most| Vec::from_iter((0..rng.u32(..=most)).map(|_| rng.u32(..700)));
    vec![
        sparse(0, 0, |_| vec![]),
        sparse(5, 0, |_| vec![]),
        sparse(3, 4, |_| vec![]),
        sparse(1, 1, |_| vec![0]),
        sparse(9, 12, |_| (0..12).collect()),
        sparse(700, 700, |row| band(row, 2)),
        sparse(700, 700, |row| band(row, 21)),
        // Rows that leave the window of the kernel for bands, among those that it samples.
        sparse(700, 700, |row| match row % 7 {
            3 => scattered(40),
            _ => band(row, 6),
        }),
        sparse(3001, 700, |_| scattered(12)),
        sparse(40, 60_000, |row| {
            if row == 17 {
                (0..60_000).collect()
            } else {
                vec![row]
            }
        }),
    ]
}

fn product<T: Real>(a: &Matrix<T>, x: &[T]) -> Vec<T> {
    let row = |row| match a.read_csr() {
        Ok(csr) => {
            let (columns, values) = csr.row(row);
            let terms = columns.iter().zip(values);
            terms.map(|(&col, &value)| value * x[col as usize]).sum()
        }
        Err(_) => {
            let dense = a.read_dense().unwrap();
            (0..a.cols()).map(|col| dense[(row, col)] * x[col]).sum()
        }
    };
    (0..a.rows()).map(row).collect()
}

/// Checks every valid variant on each matrix, and returns the names of those that ran.
fn check<T: Real>(matrices: Vec<Matrix<T>>) -> BTreeSet<&'static str> {
    let (mut ran, rng) = (BTreeSet::new(), &mut Rng::with_seed(4));
    for a in matrices {
        let clean: Vec<T> = (0..a.cols()).map(|_| small(rng)).collect();
        let mut tainted = clean.clone();
        if let Some(middle) = tainted.get_mut(a.cols() / 2) {
            *middle = T::from_f64(f64::NAN);
        }
        for x in [clean, tainted] {
            let shape = (a.rows(), a.cols(), a.stored());
            let expected = product(&a, &x);
            let (x, mut y) = (Vector::from(x), Vector::zeros(a.rows()));
            let verified = mvmult::call(&a, &x, &mut y).verify_within(0.0);
            ran.extend(
                verified
                    .unwrap_or_else(|error| panic!("{shape:?}: {error}"))
                    .agreed(),
            );
            mvmult(&a, &x, &mut y);
            let same = |(a, b): (&T, &T)| a == b || (a.to_f64().is_nan() && b.to_f64().is_nan());
            assert!(
                y.read().unwrap().iter().zip(&expected).all(same),
                "{shape:?}"
            );
        }
    }
    ran
}

fn assert_dense_agree(variants: &[&str]) {
    for ran in [
        check(dense_matrices::<f32>()),
        check(dense_matrices::<f64>()),
    ] {
        assert!(variants.iter().all(|name| ran.contains(name)), "{ran:?}");
    }
}

fn assert_sparse_agree(variants: &[&str]) {
    for ran in [
        check(sparse_matrices::<f32>()),
        check(sparse_matrices::<f64>()),
    ] {
        assert_eq!(ran, variants.iter().copied().collect());
    }
}

#[test]
fn host_variants_agree() {
    Isolated::new().run(|| {
        assert_dense_agree(&["dense", "dense_parallel"]);
        assert_sparse_agree(&["csr", "csr_parallel"]);
    });
}

#[test]
#[ignore = "needs a BLAS"]
fn blas_variants_agree() {
    let variants = ["openblas", "openblas_parallel", "blis", "blis_parallel"];
    Isolated::new().run(|| assert_dense_agree(&variants));
}

#[test]
#[cfg(target_os = "linux")]
fn dense_gpu_variants_agree() {
    Isolated::new()
        .gpus(1)
        .run(|| assert_dense_agree(&["cuda_dense", "cublas"]));
}

#[test]
#[cfg(target_os = "linux")]
fn sparse_gpu_variants_agree() {
    let variants = ["csr", "csr_parallel", "cuda_csr", "cusparse"];
    Isolated::new()
        .gpus(1)
        .run(|| assert_sparse_agree(&variants));
}

#[test]
#[cfg(target_os = "linux")]
fn a_matrix_is_uploaded_once() {
    Isolated::new().gpus(1).run(|| {
        let a = sparse::<f64>(100, 100, |row| vec![row, 99 - row]);
        let (x, mut y) = (Vector::from(vec![1.0; 100]), Vector::zeros(100));
        for variant in ["cuda_csr", "cusparse", "cuda_csr"] {
            mvmult::call(&a, &x, &mut y).variant(variant).submit();
        }
        assert_eq!(y.read().unwrap(), product(&a, &[1.0; 100]));
        emulator::check(|counts| {
            assert_eq!(counts.uploads.bytes, 101 * 8 + 200 * (4 + 8) + 100 * 8);
            assert_eq!(counts.downloads.bytes, 100 * 8);
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_library_rules_out_only_its_variant() {
    for (library, variant, other) in [
        ("cusparse", "cusparse", "cuda_csr"),
        ("nvrtc", "cuda_csr", "cusparse"),
    ] {
        Isolated::new().gpus(1).without_library(library).run(|| {
            let a = sparse::<f32>(2, 2, |row| vec![row]);
            let (x, mut y) = (Vector::from([1.0, 2.0]), Vector::zeros(2));
            let verified = mvmult::call(&a, &x, &mut y).verify().unwrap();
            assert_eq!(verified.agreed(), ["csr", other]);
            let forced = mvmult::call(&a, &x, &mut y)
                .variant(variant)
                .submit()
                .wait();
            assert_eq!(forced.unwrap_err().kind(), ErrorKind::NoValidVariant);
        });
    }
}

#[test]
fn shapes_and_formats_must_fit() {
    Isolated::new().run(|| {
        let a = Matrix::<f32>::zeros(2, 3).unwrap();
        let [two, three] = [2, 3].map(Vector::zeros);
        for (x, rows) in [(&two, 2), (&three, 3)] {
            let error = mvmult(&a, x, &mut Vector::zeros(rows)).wait().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Precondition);
        }
        let forced = mvmult::call(&a, &three, &mut Vector::zeros(2))
            .variant("csr")
            .submit();
        assert_eq!(forced.wait().unwrap_err().kind(), ErrorKind::NoValidVariant);
    });
}
