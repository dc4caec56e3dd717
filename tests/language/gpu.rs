//! Device annotations in each spelling, on the emulator.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use testkit::{Isolated, emulator};
use variflow::gpu::{Gpu, GpuSlice, GpuSliceMut};
use variflow::prelude::*;
use variflow::{ErrorKind, Processor, Result};

const KERNELS: &str = r#"
extern "C" __global__ void scale(const int* x, int* y, int by, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = by * x[i];
}
extern "C" __global__ void number(int* begin, int* end) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (begin + i < end) begin[i] = i;
}"#;

fn launch_scale(gpu: &Gpu, x: GpuSlice<i32>, y: GpuSliceMut<i32>, by: i32) -> Result<()> {
    let n = x.len().min(y.len());
    // SAFETY: the arguments match the kernel's, and it touches n elements of each.
    unsafe { gpu.kernel(KERNELS, "scale")?.launch(n, (x, y, by, n)) }
}

#[flow(GR, GW, NA)]
fn listed(gpu: &Gpu, x: GpuSlice<i32>, y: GpuSliceMut<i32>, by: i32) -> Result<()> {
    launch_scale(gpu, x, y, by)
}

/// The factor stays on the host.
#[flow]
fn mixed(
    gpu: &Gpu,
    #[GR] x: GpuSlice<i32>,
    #[GW] y: GpuSliceMut<i32>,
    #[R] by: &i32,
) -> Result<()> {
    launch_scale(gpu, x, y, *by)
}

#[test]
fn every_spelling_keeps_data_on_the_device() {
    Isolated::new().gpus(1).run_seeds(0..2, |_| {
        let (mut x, mut y) = (Vector::from([1, 2, 3]), Vector::zeros(3));
        listed(&x, &mut y, 2).unwrap();
        mixed(&y, &mut x, &Scalar::new(3)).unwrap();
        flow_call!(launch_scale(&Gpu, GR(x), GW(y), 5)).unwrap();
        flow_call!(|gpu: &Gpu, #[GR] y, #[GW] x| launch_scale(gpu, y, x, 7)).unwrap();
        // SAFETY: the arguments match the kernel's, and it touches three elements of each.
        unsafe {
            flow_call!(kernel(KERNELS, "scale").launch(y.len(), (GR(x), GW(y), -1, y.len())))
        }
        .unwrap();
        assert_eq!(y.read().unwrap(), [-210, -420, -630]);
        emulator::check(|counts| {
            assert_eq!((counts.uploads.bytes, counts.downloads.bytes), (12, 12));
        });
    });
}

#[test]
fn a_kernel_takes_a_begin_and_an_end() {
    Isolated::new().gpus(1).run(|| {
        let mut x = Vector::<i32>::zeros(3);
        // SAFETY: the kernel writes between the two pointers.
        unsafe { flow_call!(kernel(KERNELS, "number").launch(64, (GWI(x), GWEI(x)))) }.unwrap();
        assert_eq!(x.read().unwrap(), [0, 1, 2]);
        emulator::check(|counts| assert_eq!(counts.uploads.count, 0));
    });
}

#[flow(GRI, GREI)]
fn foreign(begin: *const i32, end: *const i32) -> usize {
    emulator::check(|counts| assert_eq!(counts.calls_to("cuCtxSynchronize"), 1));
    end.addr() - begin.addr()
}

#[test]
fn code_with_no_gpu_parameter_runs_between_two_synchronisations() {
    Isolated::new().gpus(1).run(|| {
        assert_eq!(foreign(&Vector::zeros(5)).unwrap(), 20);
        emulator::check(|counts| assert_eq!(counts.calls_to("cuCtxSynchronize"), 2));
    });
}

#[test]
fn a_device_wrapper_with_no_gpu_is_an_error_that_spoils_nothing() {
    Isolated::new().run(|| {
        let mut y = Vector::from([7]);
        assert!(listed(&Vector::from([1]), &mut y, 2).is_err());
        assert_eq!(y.read().unwrap(), [7]);
    });
}

#[derive(Operand)]
struct Pair {
    left: Vector<i32>,
    right: Vector<i32>,
}

#[component]
fn spread(from: &[Vector<i32>], to: &mut Pair) -> usize {
    #[variant(valid_if = platform.int("numCudaSM") >= 16)]
    #[flow(GR, GW)]
    fn cuda(
        gpu: &Gpu,
        from: Vec<GpuSlice<i32>>,
        to: (GpuSliceMut<i32>, GpuSliceMut<i32>),
    ) -> Result<usize> {
        launch_scale(gpu, from[0], to.0, 1)?;
        launch_scale(gpu, from[1], to.1, -1)?;
        Ok(gpu.index())
    }
}

#[test]
fn a_remembered_condition_is_each_gpus_own() {
    Isolated::new().gpus(2).multiprocessors(&[8, 32]).run(|| {
        assert_eq!(spread::variants()[0].device(), Processor::Gpu);
        let from = [Vector::from([1]), Vector::from([2])];
        let mut to = Pair {
            left: Vector::zeros(1),
            right: Vector::zeros(1),
        };
        for _ in 0..5 {
            assert_eq!(spread(&from, &mut to).wait().unwrap(), 1);
        }
        assert_eq!(
            (to.left.read().unwrap(), to.right.read().unwrap()),
            (&[1][..], &[-2][..])
        );
        let refused = spread::call(&from, &mut to).gpu(0).submit().wait();
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::NoValidVariant);
    });
}
