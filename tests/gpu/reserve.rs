//! The memory that NVIDIA's libraries take for themselves.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use testkit::{Isolated, emulator};
use variflow::linalg::mvmult;
use variflow::prelude::*;
use variflow::{ErrorKind, Result};
use variflow_cuda::math::{self, Direction, Op, Triangle};

use crate::common::*;

const MIB: usize = 1 << 20;

/// Its reserve is 4 MiB, and a library takes 512 KiB at a time.
fn small_gpu() -> Isolated {
    gpus(1).gpu_memory(64 * MIB)
}

#[component]
fn clear(y: &mut Vector<u8>) {
    #[variant]
    #[flow(GW)]
    fn cuda(_gpu: &Gpu, mut y: GpuSliceMut<u8>) -> Result<()> {
        y.zero()
    }
}

/// Vectors of zeros that were last written on the GPU.
fn occupy(count: usize, bytes: usize) -> Vec<Vector<u8>> {
    let mut vectors = vec![Vector::from(vec![1; bytes]); count];
    vectors.iter_mut().for_each(|y| clear(y).wait().unwrap());
    vectors
}

fn assert_intact(vectors: &[Vector<u8>]) {
    for vector in vectors {
        assert_eq!(vector.read().unwrap().last(), Some(&0));
    }
}

type Routine = fn(&Gpu, GpuDense<f64>, GpuDenseMut<f64>) -> Result<()>;

const GEMM: Routine = |gpu, a, c| math::gemm(gpu, 1., (Op::Plain, a), (Op::Plain, a), 1., c);
const POTRF: Routine = |gpu, _, a| math::potrf(gpu, Triangle::Lower, a).map(drop);
const FFT: Routine =
    |gpu, _, mut z| math::fft::<f64>(gpu, Direction::Forward, z.values_mut().cast());

/// Runs `routine` while another program has all the free memory.
#[component]
fn crowded(routine: Routine, a: &Matrix<f64>, b: &mut Matrix<f64>) {
    #[variant]
    #[flow(NA, GR, GRW)]
    fn cuda(gpu: &Gpu, routine: Routine, a: GpuDense<f64>, b: GpuDenseMut<f64>) -> Result<()> {
        let _taken = emulator::hold_free_memory();
        routine(gpu, a, b)
    }
}

fn matrix() -> Matrix<f64> {
    Matrix::from_dense(2, 2, vec![4.0, 2.0, 2.0, 10.0]).unwrap()
}

#[test]
fn a_full_pool_leaves_the_libraries_a_reserve() {
    small_gpu().run(|| {
        let vectors = occupy(40, 2 * MIB);
        let (x, mut y) = (Vector::from([1.0, 10.0]), Vector::zeros(2));
        let call = mvmult::call(&matrix(), &x, &mut y)
            .variant("cublas")
            .submit();
        call.wait().unwrap();
        assert_eq!(y.read().unwrap(), [24.0, 102.0]);
        emulator::check(|counts| {
            assert!(counts.peak_bytes <= 60 * MIB as u64, "{counts:#?}");
            assert_eq!(counts.calls_to("cublasCreate"), 1);
        });
        assert_intact(&vectors);
    });
}

#[test]
fn a_call_that_needs_the_reserve_gets_it() {
    small_gpu().run(|| assert_intact(&occupy(2, 64 * MIB)));
}

#[test]
fn a_library_that_lacks_memory_is_given_some_and_tried_again() {
    for (routine, create, expected) in [
        (GEMM, "cublasCreate", [24., 30., 30., 114.]),
        (POTRF, "cusolverDnCreate", [2., 1., 2., 3.]),
        (FFT, "cufftCreate", [6., 12., 2., -8.]),
    ] {
        small_gpu().run(|| {
            // The last serves as scratch memory, whose allocation would itself make room.
            let vectors = occupy(160, MIB / 4);
            drop(occupy(1, 4));
            let mut b = matrix();
            crowded(routine, &matrix(), &mut b);
            assert_eq!(b.read().unwrap(), expected);
            assert!(emulator::counts().calls_to(create) > 1, "{create}");
            let evicted = vectors.iter().filter(|vector| !vector.is_on_gpu(0));
            assert!((1..40).contains(&evicted.count()));
            assert_intact(&vectors);
        });
    }
}

#[test]
fn a_lack_of_memory_does_not_rule_a_variant_out() {
    for (a, variant) in [
        (matrix(), "cublas"),
        (matrix().to_csr().unwrap(), "cusparse"),
    ] {
        small_gpu().run(|| {
            let (x, mut y) = (Vector::from([1.0, 10.0]), Vector::zeros(2));
            let own_kernel = if a.is_dense() {
                "cuda_dense"
            } else {
                "cuda_csr"
            };
            let mut run = |variant| {
                mvmult::call(&a, &x, &mut y)
                    .variant(variant)
                    .submit()
                    .wait()
            };
            run(own_kernel).unwrap();
            let taken = emulator::hold_free_memory();
            let error = run(variant).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::OutOfMemory);
            assert_mentions(error, &["not initialised", "out of memory"]);
            drop(taken);

            run(variant).unwrap();
            assert_eq!(y.read().unwrap(), [24.0, 102.0]);
            let explanation = mvmult::call(&a, &x, &mut y).explain().unwrap();
            let mut rows = explanation.candidates.iter();
            let row = rows.find(|row| row.variant == variant).unwrap();
            assert_eq!(row.ruled_out, None, "{explanation}");
        });
    }
}

#[test]
fn a_kernel_that_cannot_be_loaded_or_launched_for_memory_is_tried_again() {
    for symbol in ["cuModuleLoadData", "cuLaunchKernel"] {
        gpus(1).run(|| {
            drop(occupy(1, MIB));
            emulator::inject_at(emulator::Fault::OutOfMemory, symbol);
            let mut y = Vector::zeros(16);
            fill::call(3, &mut y).gpu(0).submit();
            assert_eq!(y.read().unwrap(), [3; 16]);
            let counts = emulator::counts();
            assert_eq!((counts.faults, counts.bytes_in_use), (1, 64));
        });
    }
}

#[test]
fn a_first_launch_that_lacks_memory_with_none_to_release_poisons_nothing() {
    gpus(1).run(|| {
        emulator::inject_at(emulator::Fault::OutOfMemory, "cuLaunchKernel");
        let changed = on_gpu(ramp(4), |gpu, y| launch_fill(gpu, 7, y));
        assert_eq!(changed.unwrap(), [7; 4]);
        assert_eq!(emulator::counts().faults, 1);
    });
}

#[test]
fn a_library_that_needs_more_than_a_large_gpus_reserve_is_not_ruled_out() {
    // cuBLAS's handle and kernel leave 1 GiB, as a full pool would.
    let process = gpus(1).gpu_memory(16384 * MIB);
    process.library_footprint(7680 * MIB).run(|| {
        let (x, mut y) = (Vector::from([1.0, 10.0]), Vector::zeros(2));
        let mut run = |a, variant| mvmult::call(a, &x, &mut y).variant(variant).submit().wait();
        let (dense, sparse) = (matrix(), matrix().to_csr().unwrap());
        run(&dense, "cublas").unwrap();
        let outcome = run(&sparse, "cusparse");
        assert_eq!(emulator::counts().calls_to("cusparseSpMV"), 0);
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::OutOfMemory);
    });
}

/// Four times the identity, so large that the libraries have other kernels for it.
fn large_matrix() -> Matrix<f64> {
    let values = (0..1024).map(|at| if at % 33 == 0 { 4.0 } else { 0.0 });
    Matrix::from_dense(32, 32, values.collect::<Vec<_>>()).unwrap()
}

#[component]
fn uncrowded(routine: Routine, a: &Matrix<f64>, b: &mut Matrix<f64>) {
    #[variant]
    #[flow(NA, GR, GRW)]
    fn cuda(gpu: &Gpu, routine: Routine, a: GpuDense<f64>, b: GpuDenseMut<f64>) -> Result<()> {
        routine(gpu, a, b)
    }
}

#[test]
fn a_routine_that_works_in_place_is_given_room_for_a_new_shape() {
    small_gpu().run(|| {
        uncrowded(GEMM, &matrix(), &mut matrix()).wait().unwrap();
        let vectors = occupy(160, MIB / 4);
        let mut c = large_matrix();
        crowded(GEMM, &large_matrix(), &mut c);
        assert_eq!(c.read().unwrap()[1023], 20.0);
        assert_intact(&vectors);
    });
}

#[test]
fn a_routine_that_works_in_place_is_not_started_without_room() {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let crowded_at_first: Routine = |gpu, a, c| {
        let _taken = (!HAS_TRIED.swap(true, SeqCst)).then(emulator::hold_free_memory);
        GEMM(gpu, a, c)
    };
    small_gpu().run(|| {
        uncrowded(GEMM, &matrix(), &mut matrix()).wait().unwrap();
        let mut c = large_matrix();
        uncrowded(crowded_at_first, &large_matrix(), &mut c);
        assert_eq!(c.read().unwrap()[1023], 20.0);
        assert_eq!(emulator::counts().calls_to("cublasDgemm"), 2);
    });
}
