//! The example's LU factorisation, against OpenBLAS's threaded `dgetrf`.

#[allow(dead_code, reason = "the benchmark does not call `main`")]
#[path = "../../examples/lu.rs"]
mod example;

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

use libloading::Library;
use variflow::Matrix;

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
    let (order, tile): (usize, usize) = (setting("ORDER", 4096), setting("TILE", 384));
    let Some(dgetrf) = openblas(name) else { return };
    let mut random = fastrand::Rng::with_seed(1);
    let matrix = Matrix::from_fn(order, order, |_, _| random.f64() - 0.5).unwrap();
    let a = matrix.read_dense().unwrap();
    let (mut our_pivots, mut their_pivots) = (Vec::new(), vec![0; order]);

    // Each side starts with the matrix in its own layout, and on huge pages.
    let original = matrix.clone().into_tiles(tile).unwrap();
    let mut tiles = matrix.clone().into_tiles(tile).unwrap();
    let ours = || {
        let (from, to) = (original.select((.., ..)), tiles.select_mut((.., ..)));
        for (from, to) in from.unwrap().into_iter().zip(to.unwrap()) {
            to.write().unwrap().copy_from_slice(from.read().unwrap());
        }
        seconds(|| our_pivots = example::lu(&mut tiles).unwrap())
    };
    let (mut copy, n) = (Matrix::zeros(order, order).unwrap(), order as c_int);
    let theirs = || {
        let (values, mut info) = (copy.write().unwrap(), 0);
        values.copy_from_slice(a.values());
        let (values, swaps) = (values.as_mut_ptr(), their_pivots.as_mut_ptr());
        // SAFETY: the arrays have the sizes that it is told.
        let time = seconds(|| unsafe { dgetrf(&n, &n, values, &n, swaps, &mut info) });
        std::thread::sleep(SPIN);
        time
    };
    compare(name, "openblas", 1.05, ours, theirs);

    let their_pivots = Vec::from_iter(their_pivots.into_iter().map(|row| row as usize - 1));
    for (factors, pivots) in [
        (tiles.into_matrix().unwrap(), our_pivots),
        (copy, their_pivots),
    ] {
        let residual = example::residual(a, factors.read_dense().unwrap(), &pivots);
        assert!(residual < 1e-10, "the residual is {residual:e}");
    }
}

/// The kernels that OpenBLAS should use, where it might choose older ones: `CORETYPE`, or the widest.
pub fn openblas_kernels() -> Option<String> {
    #[cfg(target_arch = "x86_64")]
    let widest = match (
        is_x86_feature_detected!("avx512vl"),
        is_x86_feature_detected!("avx2"),
    ) {
        (true, _) => Some("SkylakeX"),
        (false, has_avx2) => has_avx2.then_some("Haswell"),
    };
    #[cfg(not(target_arch = "x86_64"))]
    let widest: Option<&str> = None;
    std::env::var("CORETYPE").ok().or(widest.map(Into::into))
}

/// The routine, on as many threads as we have.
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
    println!("{name}: OpenBLAS has its {kernels} kernels, on {threads} threads");
    Some(dgetrf)
}
