//! Choosing between the CPU and an emulated GPU.

#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use testkit::{Isolated, is_child};
use variflow::prelude::*;
use variflow_core::model::{Place, gpu_model, links};

use crate::saving::process;

const KERNEL: &str = r#"extern "C" __global__ void bump(unsigned* y) {
    if (threadIdx.x == 0) y[0] += 1;
}"#;

static GPU_RUNS: AtomicUsize = AtomicUsize::new(0);

#[component(work = y.len())]
fn bump(y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn host(y: &mut [u32]) {
        std::thread::sleep(Duration::from_millis(2));
        y[0] += 1;
    }

    #[variant]
    #[flow(GRW)]
    fn cuda(gpu: &Gpu, y: GpuSliceMut<u32>) -> variflow::Result<()> {
        GPU_RUNS.fetch_add(1, Relaxed);
        // SAFETY: the argument matches the kernel's parameter, and has an element.
        unsafe { gpu.kernel(KERNEL, "bump")?.launch(1, (y,)) }
    }
}

#[test]
fn a_gpus_impossible_times_are_ignored() {
    for factor in [f64::NAN, -1.0, 0.0, 1e15] {
        Isolated::new().gpus(1).clock_error(factor).run(|| {
            let mut y = Vector::zeros(1024);
            (0..20).for_each(|_| bump(&mut y).wait().unwrap());
            assert_eq!(y.read().unwrap()[0], 20);
            let explanation = bump::call(&mut y).explain().unwrap();
            assert_eq!(explanation.candidates[1].prediction.unwrap().samples, 0);
            assert!(GPU_RUNS.load(Relaxed) >= 1);
        });
    }
}

#[test]
fn a_link_that_was_saved_as_slow_is_measured_again() {
    process().gpus(1).gpus_may_idle().run(|| {
        let name = variflow::platform::get().text("gpuName").get().unwrap();
        let gpu = Place::Gpu {
            model: gpu_model(name),
        };
        (0..3).for_each(|_| links::between(Place::Host, gpu).record(4096, 4e-3));
    });
    let on_gpu = process().gpus(1).eval(|| {
        let mut y = Vector::from(vec![1; 1024]);
        // The host writes it each time, so no gain that is forgone ever moves it.
        for _ in 0..500 {
            bump(&mut y).wait().unwrap();
            y.write().unwrap();
        }
        GPU_RUNS.load(Relaxed)
    });
    assert!(is_child() || on_gpu > 100, "{on_gpu}");
}

#[component]
fn mark(y: &mut Vector<u32>) {
    #[variant]
    #[flow(W)]
    fn host(y: &mut [u32]) {
        y.fill(0);
    }

    #[variant(tune(BLOCK = [32, 64]), always_if = y.len() == BLOCK as usize && device.is_gpu())]
    #[flow(GW)]
    fn cuda<const BLOCK: u32>(gpu: &Gpu, y: GpuSliceMut<u32>) -> variflow::Result<()> {
        let source = r#"extern "C" __global__ void mark(unsigned* y, unsigned n) {
            if (threadIdx.x == 0) y[0] = n;
        }"#;
        // SAFETY: the arguments match the kernel's parameters, and `y` has an element.
        unsafe { gpu.kernel(source, "mark")?.launch(1, (y, BLOCK)) }
    }
}

#[test]
fn a_gpu_variant_has_hints_and_parameters_however_tiny_the_call() {
    Isolated::new().gpus(1).run(|| {
        let marked = |length| {
            let mut y = Vector::zeros(length);
            mark(&mut y);
            y.read().unwrap()[0]
        };
        assert!((0..20).all(|_| [marked(32), marked(64)] == [32, 64]));
        mark::pin("cuda<64>").unwrap();
        assert_eq!([marked(1), marked(32)], [64, 64]);
    });
}
