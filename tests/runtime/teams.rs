//! A parallel variant reserves the workers that it uses.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use variflow::prelude::*;
use variflow::wait_all;

use crate::support::*;

#[component]
fn wide(code: Code, count: &mut Scalar<u64>) {
    #[variant(parallel)]
    #[flow(NA, RW)]
    fn threads(code: &Code, count: &mut u64) {
        code();
        *count += 1;
    }
}

/// Counts what is in use, and keeps the most that was at once.
struct Gauge {
    now: AtomicUsize,
    most: AtomicUsize,
}

impl Gauge {
    const fn new() -> Self {
        Self {
            now: AtomicUsize::new(0),
            most: AtomicUsize::new(0),
        }
    }

    fn during(&self, amount: usize, work: impl FnOnce()) {
        self.most
            .fetch_max(self.now.fetch_add(amount, SeqCst) + amount, SeqCst);
        work();
        self.now.fetch_sub(amount, SeqCst);
    }

    fn most(&self) -> usize {
        self.most.load(SeqCst)
    }
}

fn work() {
    std::thread::sleep(Duration::from_millis(2));
}

#[test]
fn no_more_threads_are_in_variants_than_there_are_workers() {
    static BUSY: Gauge = Gauge::new();

    with_cores(16).run(|| {
        let one = code(|| BUSY.during(1, work));
        let many = code(|| (0..64).into_par_iter().for_each(|_| BUSY.during(1, work)));
        let mut counts = vec![Scalar::new(0); 33];
        for _ in 0..10 {
            wide(many.clone(), &mut counts[0]);
            counts[1..]
                .iter_mut()
                .for_each(|count| drop(after(one.clone(), count)));
        }
        assert!(counts.iter().all(|count| count.get().unwrap() == 10));
        assert!((2..=16).contains(&BUSY.most()), "{}", BUSY.most());
    });
}

#[test]
fn two_variants_that_do_not_scale_run_side_by_side_on_half_each() {
    static WORKERS: Gauge = Gauge::new();
    static HALVES: Gauge = Gauge::new();

    with_cores(4).run(|| {
        let unscalable = code(|| {
            let width = rayon::current_num_threads();
            WORKERS.during(width, || HALVES.during(usize::from(width == 2), work));
        });
        let mut counts = vec![Scalar::new(0); 2];
        // The cost of each width has to be learned first.
        while HALVES.most() < 2 {
            (0..50).for_each(|call| drop(wide(unscalable.clone(), &mut counts[call % 2])));
            wait_all().unwrap();
        }
        assert_eq!(WORKERS.most(), 4);
    });
}

#[test]
fn a_parallel_variant_may_block_until_a_queued_serial_call_has_run() {
    with_cores(2).run(|| {
        let mut count = Scalar::new(0);
        let gate = hold(&mut count);
        after(code(move || gate.open()), &mut Scalar::new(0));
        assert_eq!(count.get().unwrap(), 1);
    });
}

#[test]
fn a_parallel_variant_may_spin_until_a_queued_parallel_call_has_run() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);

    with_cores(2).run(|| {
        let started = Gate::default();
        let starting = started.clone();
        let spin = code(move || {
            starting.open();
            while !HAS_RUN.load(SeqCst) {
                std::thread::yield_now();
            }
        });
        let spinning = wide(spin, &mut Scalar::new(0));
        started.wait();
        wide(code(|| HAS_RUN.store(true, SeqCst)), &mut Scalar::new(0));
        spinning.wait().unwrap();
    });
}

#[test]
fn a_job_that_a_variant_has_spawned_does_not_hold_up_a_team_of_another_width() {
    with_cores(2).run(|| {
        let context = Context::builder("side").workers(2).build().unwrap();
        let run = |code| {
            wide::call(code, &mut Scalar::new(0))
                .on(&context)
                .submit()
                .wait()
        };
        let (started, gate) = (Gate::default(), Gate::default());
        let (starting, end) = (started.clone(), gate.clone());
        let spawn = move || {
            let (starting, end) = (starting.clone(), end.clone());
            rayon::spawn(move || {
                starting.open();
                end.wait();
            });
        };
        run(code(spawn)).unwrap();
        started.wait();
        context.resize().workers(3).apply().unwrap();
        // Every thread of the team must come.
        run(code(|| _ = rayon::broadcast(|_| ()))).unwrap();
        gate.open();
    });
}
