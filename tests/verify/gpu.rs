//! GPU variants, on the emulator.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use testkit::{Isolated, emulator};
use variflow::Result;
use variflow::gpu::{Gpu, GpuSliceMut};
use variflow::prelude::*;

use super::assert_mismatch;

const FILL: &str = r#"
extern "C" __global__ void fill(int* y, size_t n, int keep) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = (y[i] & keep) + 7;
}"#;

#[component]
fn sevens(y: &mut Vector<i32>, written: usize, keep: i32) {
    #[variant]
    #[flow(W, NA, NA)]
    fn host(y: &mut [i32], _: usize, _: i32) {
        y.fill(7);
    }

    #[variant]
    #[flow(GW, NA, NA)]
    fn cuda(gpu: &Gpu, y: GpuSliceMut<i32>, written: usize, keep: i32) -> Result<()> {
        let n = written.min(y.len());
        // SAFETY: the arguments match the kernel's, and it touches n elements.
        unsafe { gpu.kernel(FILL, "fill")?.launch(n, (y, n, keep)) }
    }
}

fn assert_caught_on_each_of(gpus: usize) {
    Isolated::new().gpus(gpus).run(|| {
        let mut y = Vector::from([1; 4]);
        assert_eq!(
            sevens::call(&mut y, 4, 0).verify().unwrap().agreed(),
            ["host", "cuda"]
        );
        for gpu in 0..gpus {
            let skips = sevens::call(&mut y, 3, 0).gpu(gpu).verify().unwrap_err();
            assert_mismatch(&skips, "cuda", "leaves `y` unwritten at index 3");
            let reads = sevens::call(&mut y, 4, 2).gpu(gpu).verify().unwrap_err();
            assert_mismatch(&reads, "cuda", "reads an operand that it annotates `W`");
        }
        assert!(y.is_on_host() && y.read().unwrap() == [1; 4]);
        emulator::check(|counts| assert_eq!(counts.uploads.count, 0));
    });
}

#[test]
fn a_gw_that_reads_or_skips_is_caught() {
    assert_caught_on_each_of(1);
}

#[test]
fn a_gw_that_reads_or_skips_is_caught_on_any_gpu() {
    assert_caught_on_each_of(2);
}

#[test]
fn a_gpu_variant_is_skipped_without_a_gpu_or_a_compiler() {
    for machine in [
        Isolated::new(),
        Isolated::new().gpus(1).without_library("nvrtc"),
    ] {
        machine.run(|| {
            let report = sevens::call(&mut Vector::zeros(4), 4, 0).verify().unwrap();
            assert_eq!(
                (report.agreed(), report.skipped()[0].0),
                (&["host"][..], "cuda")
            );
        });
    }
}
