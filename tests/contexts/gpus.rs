//! Contexts that share GPUs and pass them around, on the emulator.

#![cfg(all(feature = "cuda", target_os = "linux"))]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use testkit::{emulator, on_real_gpu};
use variflow::gpu::{Gpu, GpuSliceMut};
use variflow::hypervisor::{Hypervisor, Idleness, Limits};
use variflow::prelude::*;
use variflow::{ErrorKind, Result};

use crate::support::*;

const BUMP: &str = r#"extern "C" __global__ void bump(unsigned* y) {
    if (blockIdx.x == 0 && threadIdx.x == 0) *y += 1;
}"#;

const CHAIN: usize = 300;

type Launches = Arc<AtomicUsize>;

fn launch_bump(gpu: &Gpu, y: GpuSliceMut<u32>) -> Result<()> {
    // SAFETY: the argument matches the kernel's parameter, and no vector here is empty.
    unsafe { gpu.kernel(BUMP, "bump")?.launch(1, (y,)) }
}

#[component]
fn bump(launches: Launches, y: &mut Vector<u32>) {
    #[variant]
    #[flow(NA, GRW)]
    fn cuda(gpu: &Gpu, launches: &Launches, y: GpuSliceMut<u32>) -> Result<()> {
        launches.fetch_add(1, SeqCst);
        launch_bump(gpu, y)
    }
}

#[component]
fn bump_anywhere(y: &mut Vector<u32>) {
    #[variant]
    #[flow(RW)]
    fn host(y: &mut [u32]) {
        y[0] += 1;
    }

    #[variant]
    #[flow(GRW)]
    fn cuda(gpu: &Gpu, y: GpuSliceMut<u32>) -> Result<()> {
        launch_bump(gpu, y)
    }
}

/// Calls in a row on a vector that is on a GPU already.
struct Chain {
    context: Context,
    vector: Vector<u32>,
    launches: Launches,
}

impl Chain {
    fn new(context: &Context) -> Self {
        let mut vector = Vector::zeros(1);
        context
            .enter(|| bump(Launches::default(), &mut vector))
            .wait()
            .unwrap();
        let (context, launches) = (context.clone(), Launches::default());
        Self {
            context,
            vector,
            launches,
        }
    }

    fn extend(&mut self, calls: usize) {
        for _ in 0..calls {
            self.context
                .enter(|| bump(self.launches.clone(), &mut self.vector));
        }
    }

    fn launched(&self) -> usize {
        self.launches.load(SeqCst)
    }

    fn finished(&self) -> usize {
        self.vector.read().unwrap()[0] as usize - 1
    }
}

fn with_gpus<const N: usize>(name: &str, gpus: [usize; N]) -> Context {
    Context::builder(name).cores(1).gpus(gpus).build().unwrap()
}

#[test]
fn a_context_alone_on_a_gpu_launches_its_whole_chain_ahead() {
    process().gpus(1).run(|| {
        let mut chain = Chain::new(&with_gpus("alone", [0]));
        let hold = emulator::hold(0);
        chain.extend(CHAIN);
        eventually(|| chain.launched() == CHAIN);
        drop(hold);
        assert_eq!(chain.finished(), CHAIN);
    });
}

#[test]
fn a_flood_on_a_shared_gpu_keeps_little_ahead_of_another_context() {
    process().gpus(1).run(|| {
        let contexts = [with_gpus("flood", [0]), with_gpus("trickle", [0])];
        let [mut flood, mut trickle] = contexts.each_ref().map(Chain::new);
        let hold = emulator::hold(0);
        flood.extend(CHAIN);
        trickle.extend(1);
        eventually(|| trickle.launched() == 1 && flood.launched() >= 3);
        let ahead = flood.launched();
        assert!(on_real_gpu() || ahead <= 128, "{ahead}");
        drop(hold);
        assert_eq!((flood.finished(), trickle.finished()), (CHAIN, 1));
    });
}

#[test]
fn calls_that_wait_for_a_shared_gpu_move_with_their_context() {
    process().gpus(2).run(|| {
        let (context, _rival) = (with_gpus("mover", [0]), with_gpus("rival", [0]));
        let mut chain = Chain::new(&context);
        let hold = emulator::hold(0);
        chain.extend(CHAIN);
        context.resize().gpus([1]).apply().unwrap();
        drop(hold);
        assert_eq!((chain.finished(), chain.launched()), (CHAIN, CHAIN));
        assert!(emulator::counts().launches_by_device[1] >= (CHAIN - 128) as u64);
    });
}

#[test]
fn calls_that_need_a_gpu_wait_while_their_context_has_none() {
    process().gpus(1).run(|| {
        let context = with_gpus("solver", [0]);
        let mut chain = Chain::new(&context);
        context.resize().gpus([]).apply().unwrap();
        chain.extend(5);
        assert_eq!(context.wait().unwrap_err().kind(), ErrorKind::Deadlock);
        context.resize().gpus([0]).apply().unwrap();
        assert_eq!(chain.finished(), 5);
    });
}

#[test]
fn random_resizes_over_cores_and_gpus_lose_no_call() {
    process().gpus(2).run_seeds(0..4, |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let contexts = [with_gpus("left", [0]), with_gpus("right", [1])];
        let mut vectors: Vec<Vector<u32>> = (0..4).map(|_| Vector::zeros(1)).collect();
        for _ in 0..CHAIN {
            let gpus: Vec<_> = (0..2).filter(|_| random.bool()).collect();
            let resize = contexts[random.usize(..2)].resize();
            resize.cores(random.usize(..2)).gpus(gpus).apply().unwrap();
            for vector in &mut vectors {
                contexts[random.usize(..2)].enter(|| bump_anywhere(vector));
            }
        }
        for context in &contexts {
            context.resize().cores(0).gpus([0]).apply().unwrap();
        }
        for vector in &vectors {
            assert_eq!(vector.read().unwrap(), [CHAIN as u32]);
        }
    });
}

#[test]
fn the_hypervisor_hands_over_the_gpu_that_is_not_used() {
    process().gpus(2).run(|| {
        let (rich, poor) = (with_gpus("rich", [0, 1]), with_gpus("poor", []));
        let builder =
            Hypervisor::builder(Idleness::default()).supervise(&rich, Limits::new().gpus(1..));
        let _hypervisor = builder.supervise(&poor, Limits::new()).start().unwrap();
        let mut busy = Chain::new(&rich);
        let used = emulator::counts()
            .launches_by_device
            .iter()
            .position(|&count| count > 0)
            .unwrap();
        let hold = emulator::hold(used);
        busy.extend(CHAIN);
        eventually(|| busy.launched() > 0);
        let mut starved = Chain::new(&poor);
        starved.extend(CHAIN);
        assert_eq!(starved.finished(), CHAIN);
        assert_eq!((rich.gpus(), poor.gpus()), (vec![used], vec![1 - used]));
        drop(hold);
        assert_eq!(busy.finished(), CHAIN);
    });
}

#[test]
fn a_gpu_call_is_cancelled_until_it_is_launched() {
    process().gpus(1).run(|| {
        // On a shared GPU few calls are launched ahead, and the rest wait at the gate.
        let contexts = [with_gpus("flood", [0]), with_gpus("other", [0])];
        let mut chain = Chain::new(&contexts[0]);
        let on_gpu = |_| Chain::new(&contexts[0]).vector;
        let mut vectors: Vec<_> = (0..CHAIN / 2).map(on_gpu).collect();
        let (launches, hold) = (Launches::default(), emulator::hold(0));
        let submit = |y| bump::call(launches.clone(), y).on(&contexts[0]).submit();
        let tasks: Vec<_> = vectors.iter_mut().map(submit).collect();
        eventually(|| launches.load(SeqCst) > 0);
        let skipped: Vec<_> = tasks.iter().map(Task::cancel).collect();
        drop((hold, tasks));
        variflow::wait_all().unwrap();

        for (vector, &is_skipped) in vectors.iter().zip(&skipped) {
            let expected = if is_skipped {
                Err(ErrorKind::Cancelled)
            } else {
                Ok(2)
            };
            assert_eq!(
                vector.read().map(|y| y[0]).map_err(|error| error.kind()),
                expected
            );
        }
        let ran = skipped.iter().filter(|&&is_skipped| !is_skipped).count();
        assert_eq!(launches.load(SeqCst), ran);
        assert!(ran > 0 && (ran < vectors.len() || on_real_gpu()), "{ran}");

        // The cancelled calls have given back their room at the gate.
        chain.extend(CHAIN);
        assert_eq!(chain.finished(), CHAIN);
    });
}

/// Runs chains in step, all on GPU 0 at first. Counts 100 steps after one has left for GPU 1.
fn after_parting(chains: usize) -> emulator::Counts {
    let (launches, mut random) = (Launches::default(), fastrand::Rng::with_seed(1));
    let mut vectors = vec![Vector::zeros(64 << 10); chains];
    let mut calls = 20;
    for y in &mut vectors {
        // These teach the model the kernel and the links.
        for gpu in [1, 0].repeat(10) {
            bump::call(launches.clone(), y)
                .gpu(gpu)
                .submit()
                .wait()
                .unwrap();
        }
    }
    let mut step = || {
        random.shuffle(&mut vectors);
        // So each call finds the step's earlier ones still queued.
        let holds = [0, 1].map(emulator::hold);
        vectors
            .iter_mut()
            .for_each(|y| drop(bump(launches.clone(), y)));
        drop(holds);
        variflow::wait_all().unwrap();
        calls += 1;
    };
    emulator::reset_counts();
    while emulator::counts().launches_by_device[1] == 0 {
        step();
    }
    (0..10).for_each(|_| step());
    emulator::reset_counts();
    (0..100).for_each(|_| step());
    let counts = emulator::counts();
    assert!(vectors.iter().all(|y| y.read().unwrap()[0] == calls));
    counts
}

#[test]
fn emulated_chains_part_when_they_crowd_a_gpu_and_then_stay_put() {
    for (chains, launches) in [(2, [100, 100]), (3, [100, 200])] {
        process_without_inlining().gpus(2).gpu_speed(0.1).run(|| {
            let mut counts = after_parting(chains);
            counts.launches_by_device.sort_unstable();
            assert_eq!(counts.copies(), 0);
            assert_eq!(counts.launches_by_device, launches);
        });
    }
}
