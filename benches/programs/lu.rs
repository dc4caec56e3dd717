//! The example's LU factorisation, against OpenBLAS's threaded `dgetrf`.

#[allow(dead_code, reason = "the benchmark does not call `main`")]
#[path = "../../examples/lu.rs"]
mod example;

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

use libloading::Library;
use variflow::{Dense, Matrix};

use crate::race::compare;
use crate::support::seconds;

/// OpenBLAS's threads spin for a while after a call, on the cores that our side is about to use.
const SPIN: Duration = Duration::from_millis(150);

type Dgetrf = unsafe extern "C" fn(
    rows: &c_int,
    cols: &c_int,
    a: *mut f64,
    stride: &c_int,
    pivots: *mut c_int,
    info: &mut c_int,
);

/// `ORDER=N` and `TILE=N` choose another size.
pub fn run(name: &str) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |it| it.parse().expect("a size"));
    let (order, tile): (usize, usize) = (setting("ORDER", 4096), setting("TILE", 256));
    let Some(dgetrf) = openblas(name) else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let matrix = Matrix::from_fn(order, order, |_, _| random.f64() - 0.5).unwrap();
    let a = matrix.read_dense().unwrap();
    let check = |factors: Dense<f64>, pivots: &[usize]| {
        let residual = example::residual(a, factors, pivots);
        assert!(residual < 1e-10, "the residual is {residual:e}");
    };

    // Each side starts with the matrix in its own layout, and on huge pages.
    let ours = || {
        let (mut tiles, mut pivots) = (matrix.clone().into_tiles(tile).unwrap(), Vec::new());
        let time = seconds(|| pivots = example::lu(&mut tiles).unwrap());
        check(tiles.into_matrix().unwrap().read_dense().unwrap(), &pivots);
        time
    };
    let theirs = || {
        let (mut copy, n) = (Matrix::zeros(order, order).unwrap(), order as c_int);
        let (values, mut pivots, mut info) = (copy.write().unwrap(), vec![0; order], 0);
        values.copy_from_slice(a.values());
        let (values, swaps) = (values.as_mut_ptr(), pivots.as_mut_ptr());
        // SAFETY: the arrays have the sizes that it is told.
        let time = seconds(|| unsafe { dgetrf(&n, &n, values, &n, swaps, &mut info) });
        let pivots = Vec::from_iter(pivots.into_iter().map(|row| row as usize - 1));
        check(copy.read_dense().unwrap(), &pivots);
        std::thread::sleep(SPIN);
        time
    };
    compare(name, "openblas", 1.05, ours, theirs);
}

/// The routine, on as many threads as we have, unless it would be a weak peer.
fn openblas(name: &str) -> Option<Dgetrf> {
    // SAFETY: OpenBLAS's initialisers have no preconditions.
    let Ok(library) = (unsafe { Library::new("libopenblas.so.0") }) else {
        println!("{name}: not measured: OpenBLAS is not installed");
        return None;
    };
    let library = Box::leak(Box::new(library));
    // SAFETY: the types are those of OpenBLAS's headers, and the name is a static C string.
    let (kernels, threads, dgetrf) = unsafe {
        let kernels =
            library.get::<unsafe extern "C" fn() -> *const c_char>("openblas_get_corename");
        let set = library.get::<unsafe extern "C" fn(c_int)>("openblas_set_num_threads");
        let get = library.get::<unsafe extern "C" fn() -> c_int>("openblas_get_num_threads");
        set.unwrap()(rayon::current_num_threads() as c_int);
        let kernels = CStr::from_ptr(kernels.unwrap()()).to_string_lossy();
        (kernels, get.unwrap()(), *library.get("dgetrf_").unwrap())
    };
    // It falls back to these on a processor that is newer than it is.
    if kernels == "Prescott" {
        println!("{name}: not measured: OpenBLAS does not know this CPU; set OPENBLAS_CORETYPE");
        return None;
    }
    println!("{name}: OpenBLAS has its {kernels} kernels, on {threads} threads");
    Some(dgetrf)
}
