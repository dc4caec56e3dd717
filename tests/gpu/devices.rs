//! Several GPUs.

use testkit::emulator;
use variflow::gpu::{Gpu, GpuSliceMut};
use variflow::prelude::*;
use variflow::{Result, platform};

use crate::common::*;

/// Passes 64 elements from GPU 0 to GPU 1 and back, and returns the counts before the host reads.
fn there_and_back() -> emulator::Counts {
    let (mut x, mut y) = (Vector::zeros(64), Vector::zeros(64));
    fill::call(1, &mut x).gpu(0).submit();
    fill::call(2, &mut y).gpu(1).submit();
    mix::call(&x, &mut y).gpu(1).submit();
    mix::call(&y, &mut x).gpu(0).submit().wait().unwrap();
    let counts = emulator::counts();
    assert_eq!(x.read().unwrap(), [10; 64]);
    assert_eq!(counts.launches_by_device, [2, 2]);
    counts
}

#[test]
fn copies_go_peer_to_peer_where_they_can() {
    gpus(2).run_seeds(SEEDS, |_| {
        let counts = there_and_back();
        assert_eq!((counts.peer_copies.bytes, counts.copies()), (512, 2));
    });
}

#[test]
fn copies_go_through_the_host_where_they_must() {
    gpus(2).peer_access(false).run_seeds(SEEDS, |_| {
        let counts = there_and_back();
        assert_eq!(
            (
                counts.downloads.bytes,
                counts.uploads.bytes,
                counts.copies()
            ),
            (512, 512, 4)
        );
    });
}

#[component]
fn count_multiprocessors(y: &mut Vector<u32>) {
    #[variant(valid_if = platform.int("numCudaSM") >= 16)]
    #[flow(GW)]
    fn cuda(gpu: &Gpu, y: GpuSliceMut<u32>) -> Result<()> {
        launch_fill(gpu, (1000 * gpu.index() + gpu.multiprocessors()) as u32, y)
    }
}

#[test]
fn each_gpu_has_its_own_conditions() {
    gpus(3).multiprocessors(&[8, 40, 4]).run(|| {
        let mut y = Vector::zeros(1);
        for _ in 0..10 {
            count_multiprocessors(&mut y);
            assert_eq!(y.read().unwrap(), [1040]);
        }
        let forced = count_multiprocessors::call(&mut y).gpu(2).submit().wait();
        assert_mentions(forced.unwrap_err(), &["numCudaSM"]);
    });
}

#[test]
fn the_platform_describes_each_gpu_and_starts_none() {
    gpus(2)
        .multiprocessors(&[8, 40])
        .gpu_memory(1 << 20)
        .run(|| {
            let platform = platform::get();
            assert!(platform.int("numGpus") == 2 && !platform.has("noGpuReason"));
            assert!(platform.int("numCudaSM") == 8 && platform.int("gpu1.numCudaSM") == 40);
            assert!(!platform.on_gpu(2).has("numCudaSM"));
            assert!(
                platform
                    .text("gpuName")
                    .get()
                    .unwrap()
                    .to_lowercase()
                    .contains("emulated")
            );
            assert!(platform.int("gpuMemoryBytes") == 1 << 20 && platform.int("numGpuPeers") == 1);
            assert!(platform.version("cuda") >= "12" && platform.version("cudaCapability") >= "5");
            assert_eq!(emulator::counts().calls_to("cublas"), 0);
            for library in ["nvrtc", "cuBlas", "cuSparse", "cusolver", "cufft"] {
                assert!(platform.version(library) >= "10", "{library}");
            }
            assert_eq!(emulator::counts().calls_to("cuDevicePrimaryCtxRetain"), 0);
        });
}

#[flow(NA, GRW)]
fn fill_here(gpu: &Gpu, is_raw: bool, y: GpuSliceMut<u32>) -> Result<()> {
    assert_eq!(gpu.index(), 0, "the data is there");
    if is_raw {
        // SAFETY: the stream is not used.
        unsafe { gpu.raw_stream() };
    }
    launch_fill(gpu, 7, y)
}

#[test]
fn a_programs_own_context_stays_current() {
    use variflow::gpu::cudarc_0_19::cudarc::driver::{CudaContext, result::ctx};
    gpus(2).run(|| {
        let own = CudaContext::new(1).unwrap();
        assert_eq!(
            on_gpu(ramp(4), |gpu, y| launch_fill(gpu, 1, y)).unwrap(),
            [1; 4]
        );
        let assert_own = || assert_eq!(ctx::get_current().unwrap(), Some(own.cu_ctx()));
        variflow::gpu::release_cache();
        assert_own();

        // Warm calls are launched by the thread that makes them, as wrappers always are.
        let (x, mut y) = (Vector::from(ramp(4)), Vector::zeros(4));
        for _ in 0..200 {
            mix::call(&x, &mut y).gpu(0).submit();
            assert_own();
        }
        for is_raw in [false, true, false] {
            fill_here(is_raw, &mut y).unwrap();
            assert_own();
        }

        // The program changes its context unseen, after a call that found ours current.
        let first = CudaContext::new(0).unwrap();
        for is_raw in [false, true] {
            first.bind_to_thread().unwrap();
            fill_here(false, &mut y).unwrap();
            own.bind_to_thread().unwrap();
            fill_here(is_raw, &mut y).unwrap();
            assert_own();
        }
        assert_eq!(y.read().unwrap(), [7; 4]);
    });
}
