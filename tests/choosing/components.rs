//! Real components, on the real clock. Their variants differ by so much that noise cannot matter.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use testkit::Isolated;
use variflow::explain::Explanation;
use variflow::gpu::{Gpu, GpuSlice, GpuSliceMut};
use variflow::prelude::*;

use crate::saving::{process, quietly, with_platform};

fn dawdle(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}

#[component(work = items.len())]
fn largest(items: &[u32]) -> Option<u32> {
    #[variant]
    fn scan(items: &[u32]) -> Option<u32> {
        (0..20).fold(None, |_, _| black_box(items).iter().copied().max())
    }

    #[variant(valid_if = items[0] == 0)]
    fn last(items: &[u32]) -> Option<u32> {
        assert!(items.is_sorted(), "it ran against its condition");
        items.last().copied()
    }
}

#[test]
fn a_winner_never_runs_on_an_input_of_the_same_size_that_fails_its_condition() {
    let ascending: Vec<u32> = (0..20).collect();
    let descending: Vec<u32> = (0..20).rev().collect();
    let calls = |count| {
        for _ in 0..count {
            assert_eq!(largest(&ascending), Some(19));
            assert_eq!(largest(&descending), Some(19));
        }
    };
    // The second process starts from a saved winner.
    for _ in 0..2 {
        quietly(process(), || {
            thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| calls(1000))));
            assert_eq!(winner(largest::call(&ascending).explain()), "last");
            assert!(largest::call(&descending).variant("last").run().is_err());
        });
    }
}

fn winner(report: variflow::Result<Explanation>) -> &'static str {
    let report = report.unwrap();
    let predicted = report.candidates.iter();
    let predicted = predicted.filter_map(|it| Some((it.variant, it.prediction?.run?)));
    predicted.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
}

static SLOW_RUNS: AtomicUsize = AtomicUsize::new(0);

#[component(work = n)]
fn double(n: usize) -> usize {
    #[variant]
    fn slow(n: usize) -> usize {
        SLOW_RUNS.fetch_add(1, Relaxed);
        dawdle(30);
        n + n
    }

    #[variant]
    fn quick(n: usize) -> usize {
        2 * n
    }
}

#[component]
fn fill(out: &mut Vector<u32>) {
    #[variant]
    #[flow(W)]
    fn slow(out: &mut [u32]) {
        SLOW_RUNS.fetch_add(1, Relaxed);
        dawdle(30);
        out.fill(1);
    }

    #[variant]
    #[flow(W)]
    fn quick(out: &mut [u32]) {
        out.fill(1);
    }
}

#[test]
fn after_training_a_new_process_runs_only_the_winners() {
    quietly(process(), || {
        let mut rounds = 0;
        let trained = variflow::train(|| {
            rounds += 1;
            double(100);
            fill(&mut Vector::zeros(100));
        });
        trained.unwrap();
        assert!((4..20).contains(&rounds), "{rounds}");
        let samples = double::call(100).explain().unwrap().candidates[1].prediction;
        assert!(samples.unwrap().samples >= 8);
    });
    quietly(process(), || {
        let mut out = Vector::zeros(100);
        for _ in 0..10 {
            assert_eq!(double(100), 200);
            fill(&mut out).wait().unwrap();
        }
        assert_eq!(SLOW_RUNS.load(Relaxed), 0);
    });
}

#[test]
fn saving_can_be_turned_off() {
    for _ in 0..2 {
        quietly(process().env("VARIFLOW_SAVE", "0"), || {
            assert_eq!((0..10).map(|_| double(1)).sum::<usize>(), 20);
            assert!((1..=2).contains(&SLOW_RUNS.load(Relaxed)));
        });
    }
}

#[component]
fn rest() -> &'static str {
    #[variant]
    fn alone() -> &'static str {
        dawdle(30);
        "alone"
    }

    #[variant(parallel)]
    fn together() -> &'static str {
        dawdle(5);
        "together"
    }
}

#[test]
fn energy_counts_every_core_of_a_team() {
    for (objective, expected) in [("time", "together"), ("energy", "alone")] {
        let process = Isolated::new().env("VARIFLOW_OBJECTIVE", objective);
        process.env("VARIFLOW_CORES", "64").run(|| {
            let context = Context::builder("wide").workers(64).build().unwrap();
            // The first run starts the threads, which on a busy machine takes too long to be retried.
            let forced = |()| rest::call().variant("together").run().unwrap();
            context.enter(|| [(); 2].map(forced));
            let ran = context.enter(|| [(); 8].map(|()| rest()));
            let runs = ran.iter().filter(|&&it| it == expected).count();
            assert!(runs > 4, "{ran:?}");
        });
    }
}

const STEP_CU: &str =
    r#"extern "C" __global__ void step(const float *a, float *y) { y[0] = a[0]; }"#;

static GPU_RUNS: AtomicUsize = AtomicUsize::new(0);

#[component(work = 1)]
fn step(a: &Vector<f32>, y: &mut Vector<f32>) {
    #[variant]
    #[flow(R, W)]
    fn cpu(a: &[f32], y: &mut [f32]) {
        dawdle(10);
        y[0] = a[0];
    }

    #[variant]
    #[flow(GR, GW)]
    fn cuda(gpu: &Gpu, a: GpuSlice<f32>, y: GpuSliceMut<f32>) -> variflow::Result<()> {
        GPU_RUNS.fetch_add(1, Relaxed);
        // SAFETY: the arguments match the kernel's parameters, and each has an element.
        unsafe { gpu.kernel(STEP_CU, "step")?.launch(1, (a, y)) }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn energy_goes_by_the_platforms_watts() {
    for (watts, on_gpu) in [("1", true), ("1e9", false)] {
        let process = with_platform(&format!("coreWatts = 1\ngpuWatts = {watts}"));
        let process = process.env("VARIFLOW_OBJECTIVE", "energy").gpus(1);
        process.gpus_may_idle().run(|| {
            let (a, mut y) = (Vector::from(vec![7.0]), Vector::zeros(1));
            (0..40).for_each(|_| step(&a, &mut y).wait().unwrap());
            assert_eq!(y.read().unwrap(), [7.0]);
            assert_eq!(GPU_RUNS.load(Relaxed) > 20, on_gpu, "{GPU_RUNS:?}");
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_solver_moves_to_the_gpu_though_no_one_call_pays_for_the_upload() {
    // No large copy has been timed, so the matrix is predicted to take 400 ms, or 40 iterations.
    with_platform("gpuLinkBandwidth = 1e7").gpus(1).run(|| {
        let mut y = Vector::zeros(1);
        let small = Vector::from(vec![1.0]);
        variflow::train(|| drop(step(&small, &mut y))).unwrap();
        let matrix = Vector::from(vec![7.0; 1_000_000]);
        let moved = (0..100).position(|_| {
            step(&matrix, &mut y).wait().unwrap();
            matrix.is_on_gpu(0)
        });
        assert!(matches!(moved, Some(1..=45)), "{moved:?}");
        assert_eq!(y.read().unwrap(), [7.0]);
    });
}

#[cfg(target_os = "linux")]
fn preemptions() -> libc::c_long {
    // SAFETY: zeros are a valid `rusage`, and the call only writes to it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nivcsw
    }
}

#[cfg(target_os = "linux")]
#[component]
fn wait(milliseconds: u64) {
    #[variant]
    fn only(milliseconds: u64) {
        if milliseconds > 0 {
            dawdle(milliseconds);
            // Another thread is ready on this core, so a yield soon becomes a pre-emption.
            let (before, mut yields) = (preemptions(), 0..1_000_000);
            while preemptions() == before {
                yields.next().expect("the other thread has a turn");
                thread::yield_now();
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_disaster_counts_though_it_both_sleeps_and_is_pre_empted() {
    Isolated::new().run(|| {
        // SAFETY: zeros are an empty set, and the size is the set's own.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
        thread::scope(|scope| {
            let caller = scope.spawn(|| [0, 0, 0, 2500].map(wait));
            while !caller.is_finished() {
                std::hint::spin_loop();
            }
        });
        let prediction = wait::call(0).explain().unwrap().candidates[0].prediction;
        assert!(prediction.unwrap().run > Some(0.1), "{prediction:?}");
    });
}

#[component]
fn lookup() -> &'static str {
    #[variant]
    fn computed() -> &'static str {
        dawdle(1);
        "computed"
    }

    #[variant]
    fn from_a_table() -> &'static str {
        static TABLE: std::sync::Once = std::sync::Once::new();
        TABLE.call_once(|| dawdle(40));
        "from_a_table"
    }
}

#[test]
fn training_does_not_judge_a_variant_by_the_run_that_set_it_up() {
    Isolated::new().run(|| {
        variflow::train(|| _ = lookup()).unwrap();
        assert_eq!(winner(lookup::call().explain()), "from_a_table");
    });
}
