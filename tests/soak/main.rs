//! A long mixed run: random programs with failures and panics from several threads, contexts that
//! are resized, dropped and made again, and emulated GPUs that are short of memory.
//!
//! `scripts/soak` runs it for ten minutes, or under valgrind.

#![cfg(target_os = "linux")]

#[path = "../programs/components.rs"]
mod components;
#[path = "../programs/model.rs"]
mod model;
#[path = "../programs/program.rs"]
mod program;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use program::{LEN, Shape};
use testkit::Isolated;
use variflow::Context;

const SHAPE: Shape = Shape {
    steps: 200,
    gpus: 2,
    chooses: true,
};

/// What the heap may gain after the first quarter of the run, as queues and models fill.
const SLACK_BYTES: usize = 16 << 20;

fn heap_bytes() -> usize {
    // SAFETY: it only reads the allocator's counts.
    let counts = unsafe { libc::mallinfo2() };
    counts.uordblks + counts.hblkhd
}

/// Four programs on two contexts, which are resized until the programs have ended.
fn round(seeds: &AtomicU64, rng: &mut fastrand::Rng) {
    let contexts = ["one", "two"].map(|name| Context::builder(name).cores(1).build().unwrap());
    std::thread::scope(|scope| {
        let run =
            |context: &Context| context.enter(|| program::run(seeds.fetch_add(1, Relaxed), SHAPE));
        let threads = contexts.iter().chain(&contexts);
        let threads: Vec<_> = threads
            .map(|context| scope.spawn(move || run(context)))
            .collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            let resize = contexts[rng.usize(..2)].resize();
            resize.cores(1).workers(rng.usize(1..=3)).apply().unwrap();
            std::thread::sleep(Duration::from_micros(rng.u64(..2000)));
        }
    });
    variflow::wait_all().expect("every error has been seen");
}

#[test]
fn results_stay_right_and_memory_flat() {
    let seconds =
        std::env::var("SOAK_SECONDS").map_or(600, |text| text.parse().expect("SOAK_SECONDS"));
    let length = Duration::from_secs(seconds);
    let memory = 4 * LEN * size_of::<u32>();
    let process = Isolated::new()
        .gpus(SHAPE.gpus)
        .seed(1)
        .timeout(length + Duration::from_secs(600));
    let summary: String = process
        .env("VARIFLOW_GPU_MEMORY", memory.to_string())
        .eval(|| {
            let (start, seeds, mut rng) = (
                Instant::now(),
                AtomicU64::new(0),
                fastrand::Rng::with_seed(1),
            );
            let heap = [1, 2, 3, 4, 5, 6, 7, 8].map(|eighths| {
                round(&seeds, &mut rng);
                while start.elapsed() < length * eighths / 8 {
                    round(&seeds, &mut rng);
                }
                heap_bytes()
            });
            let summary = format!("{seeds:?} programs; heap bytes after each eighth: {heap:?}");
            assert!(heap[7] <= heap[1] + SLACK_BYTES, "{summary}");
            summary
        });
    println!("{summary}");
}
