//! Seeded random programs give what a sequential model gives, wherever their calls run.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod components;
mod halos;
mod model;
mod operands;
mod parts;
mod program;
mod sharing;
mod simulated;

use std::collections::BTreeSet;

use program::{LEN, Shape};
use testkit::{Isolated, emulator};

const fn shape(gpus: usize, chooses: bool) -> Shape {
    Shape {
        steps: 400,
        gpus,
        chooses,
    }
}

fn run_alone(seed: u64, shape: Shape) -> u64 {
    let copies = program::run(seed, shape);
    variflow::wait_all().expect("every error has been seen");
    copies
}

#[test]
fn on_the_cpu_under_every_scheduler() {
    for scheduler in ["heft", "eager", "stealing", "priority"] {
        for (cores, inline) in [("1", "1"), ("3", "1"), ("3", "0")] {
            let process = Isolated::new().env("VARIFLOW_SCHEDULER", scheduler);
            let process = process
                .env("VARIFLOW_CORES", cores)
                .env("VARIFLOW_INLINE", inline);
            process.run(|| (0..10).for_each(|seed| _ = run_alone(seed, shape(0, true))));
        }
    }
}

#[cfg(target_os = "linux")]
fn on_gpus(count: usize) {
    let process = Isolated::new().gpus(count);
    process.run_seeds(0..10, |seed| _ = run_alone(seed, shape(count, true)));
    // With every variant forced, the model knows which copies are needed.
    process.run_seeds(10..20, |seed| {
        let needed = run_alone(seed, shape(count, false));
        emulator::check(|counts| assert_eq!(counts.copies(), needed));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn on_one_gpu_with_no_needless_copy() {
    on_gpus(1);
}

#[test]
#[cfg(target_os = "linux")]
fn on_two_gpus_with_no_needless_copy() {
    on_gpus(2);
}

#[test]
#[cfg(target_os = "linux")]
fn emulated_gpus_with_no_peer_access() {
    let process = Isolated::new().gpus(2).peer_access(false);
    process.run_seeds(20..25, |seed| {
        run_alone(seed, shape(2, true));
        assert_eq!(emulator::counts().peer_copies.count, 0);
    });
}

#[cfg(target_os = "linux")]
fn with_tight_memory(count: usize) {
    // The largest call has three operands.
    for vectors in [3, 4] {
        let limit = vectors * LEN * size_of::<u32>();
        let process = Isolated::new()
            .gpus(count)
            .env("VARIFLOW_GPU_MEMORY", limit.to_string());
        process.run_seeds(30..40, |seed| {
            run_alone(seed, shape(count, true));
            for gpu in variflow::gpu::devices() {
                assert_eq!((gpu.memory_limit, gpu.memory_in_use), (limit, 0));
            }
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_one_gpu_with_tight_memory() {
    with_tight_memory(1);
}

#[test]
#[cfg(target_os = "linux")]
fn on_three_gpus_with_tight_memory() {
    with_tight_memory(3);
}

/// Shows that the programs above would notice if the runtime left a kind of wait out.
#[test]
#[cfg(target_os = "linux")]
fn emulated_programs_fail_without_any_one_kind_of_wait() {
    let run = |process: &Isolated, seed| {
        process
            .clone()
            .seed(seed)
            .output(|| _ = run_alone(seed, shape(2, false)))
    };
    let process = Isolated::new().gpus(2);
    let mut kinds = BTreeSet::new();
    for seed in 0..3 {
        let outcome = run(&process, seed);
        outcome.assert_passed();
        kinds.extend(outcome.waits);
    }
    assert!(kinds.len() >= 4, "{kinds:?}");
    for kind in kinds {
        let process = process.clone().ignore_wait(&kind);
        // Whether a wait matters in one run depends on how far the device has got.
        assert!(
            (0..200).any(|seed| !run(&process, seed).passed()),
            "`{kind}` is never needed"
        );
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    testkit::nvrtc::assert_compiles(components::KERNELS, &["ramp", "mirror", "mix"]);
}
