//! Programs that make other runtimes hang or fall over.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use variflow::prelude::*;
use variflow::{ErrorKind, Result, wait_all};

use crate::support::*;

fn call_and_read_in_par_iter(calls: u64) {
    let one = Scalar::new(1);
    let each = |index| {
        let mut own = Scalar::new(index);
        add(&one, &mut own);
        own.get().unwrap()
    };
    assert_eq!(
        (0..calls).into_par_iter().map(each).sum::<u64>(),
        calls * (calls + 1) / 2
    );
}

#[test]
fn calls_and_reads_from_inside_the_users_par_iter() {
    with_cores(2).run(|| call_and_read_in_par_iter(100_000));
}

#[test]
fn code_under_install_can_wait_for_a_parallel_variant() {
    with_cores(1).run(|| {
        Context::current().unwrap().install(|| {
            call_and_read_in_par_iter(100);
            let mut count = Scalar::new(0);
            hold(&mut count).open();
            assert_eq!(count.get().unwrap(), 1);
        });
    });
}

#[component]
fn descend(depth: u32, out: &mut Scalar<u64>) {
    #[variant]
    #[flow(NA, W)]
    fn serial(depth: u32, out: &mut u64) -> Result<()> {
        let mut inner = Scalar::new(0);
        if depth > 0 {
            descend(depth - 1, &mut inner);
        }
        *out = inner.get()? + 1;
        Ok(())
    }

    #[variant(parallel)]
    #[flow(NA, W)]
    fn threads(depth: u32, out: &mut u64) -> Result<()> {
        rayon::join(|| {}, || serial(depth, out)).1
    }
}

#[test]
fn calls_nest_a_hundred_deep_on_one_core() {
    with_cores(1).run(|| {
        let mut out = Scalar::new(0);
        for _ in 0..50 {
            descend(100, &mut out);
            assert_eq!(out.get().unwrap(), 101);
        }
    });
}

#[test]
fn par_iter_inside_a_serial_variant_may_make_calls() {
    with_cores(1).run(|| {
        let mut count = Scalar::new(0);
        for _ in 0..500 {
            after(code(|| call_and_read_in_par_iter(2)), &mut count)
                .wait()
                .unwrap();
        }
        assert_eq!(count.get().unwrap(), 500);
    });
}

#[test]
fn a_saved_model_does_not_put_a_nesting_variant_on_the_caller() {
    let process = with_cores(1).env("VARIFLOW_HOME", testkit::shared_dir());
    let run = |body: Code| {
        let mut count = Scalar::new(0);
        (0..100).for_each(|_| after(body.clone(), &mut count).wait().unwrap());
        assert_eq!(count.get().unwrap(), 100);
    };
    process.run(|| run(code(|| {})));
    process.run(|| run(code(|| call_and_read_in_par_iter(2))));
}

/// Its calls come from rayon's global pool while its caller stands in for the only worker.
#[test]
fn a_short_variant_may_start_to_make_calls_from_par_iter_on_its_caller() {
    for inline in ["0", "1"] {
        with_cores(1).env("VARIFLOW_INLINE", inline).run(|| {
            static NESTED: AtomicU64 = AtomicU64::new(0);
            let caller = std::thread::current().id();
            let nest_on_caller = code(move || {
                if std::thread::current().id() == caller {
                    call_and_read_in_par_iter(8);
                    NESTED.fetch_add(1, SeqCst);
                }
            });
            let (nothing, mut count) = (code(|| {}), Scalar::new(0));
            while NESTED.load(SeqCst) == 0 {
                (0..1000).for_each(|_| after(nothing.clone(), &mut count).wait().unwrap());
                after(nest_on_caller.clone(), &mut count).wait().unwrap();
            }
            assert_eq!(count.get().unwrap() % 1001, 0);
        });
    }
}

#[test]
fn what_a_serial_variant_spawns_runs() {
    with_cores(1).run(|| {
        let spawned = Gate::default();
        let gate = spawned.clone();
        let spawn = code(move || {
            let gate = gate.clone();
            rayon::spawn(move || gate.open());
        });
        after(spawn, &mut Scalar::new(0));
        spawned.wait();
    });
}

#[test]
fn many_threads_submit_at_once() {
    for inline in ["0", "1"] {
        with_cores(2).env("VARIFLOW_INLINE", inline).run(|| {
            let mut shared = Scalar::new(2);
            let gate = hold(&mut shared);
            let start = Barrier::new(17);
            std::thread::scope(|scope| {
                for _ in 0..16 {
                    scope.spawn(|| {
                        let mut sum = Scalar::new(0);
                        add(&shared, &mut sum);
                        start.wait();
                        (1..5000).for_each(|_| drop(add(&shared, &mut sum)));
                        assert_eq!(sum.get().unwrap(), 15_000);
                    });
                }
                start.wait();
                gate.open();
            });
        });
    }
}

#[test]
fn sixty_four_workers_all_run_on_few_cores() {
    with_cores(64).run(|| {
        let meeting = Arc::new(Barrier::new(64));
        let meet = code(move || _ = meeting.wait());
        let (one, mut counts) = (Scalar::new(1), vec![Scalar::new(0); 64]);
        counts
            .iter_mut()
            .for_each(|count| drop(after(meet.clone(), count)));
        (0..64 * 200).for_each(|call| drop(add(&one, &mut counts[call % 64])));
        assert!(counts.iter().all(|count| count.get().unwrap() == 201));
    });
}

/// Leaves the process too little address space for one more worker's stack, or lifts that limit.
#[cfg(target_os = "linux")]
fn forbid_threads(forbid: bool) {
    let status = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = status.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: these calls only read and write the struct that they are given.
    unsafe {
        let mut limit = std::mem::zeroed();
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        let in_use = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64;
        limit.rlim_cur = if forbid {
            in_use + (4 << 20)
        } else {
            limit.rlim_max
        };
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_that_cannot_be_started_is_an_error_or_done_without() {
    with_cores(4).env("VARIFLOW_INLINE", "0").run(|| {
        let mut counts = vec![Scalar::new(0); 100];
        forbid_threads(true);
        let error = assign(1, &mut counts[0]).wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(
            error.to_string().contains("cannot start a thread"),
            "{error}"
        );

        forbid_threads(false);
        assign(1, &mut counts[0]).wait().unwrap();
        forbid_threads(true);
        counts.iter_mut().for_each(|count| drop(assign(2, count)));
        wait_all().unwrap();
        forbid_threads(false);
        assert!(counts.iter().all(|count| count.get().unwrap() == 2));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn rayon_code_runs_on_its_caller_when_no_thread_can_be_started() {
    with_cores(4).run(|| {
        let context = Context::current().unwrap();
        forbid_threads(true);
        let width = || {
            (0..9)
                .into_par_iter()
                .map(|_| rayon::current_num_threads())
                .max()
        };
        let found = [context.install(width), context.install(width)];
        forbid_threads(false);
        assert_eq!((found, rayon::current_thread_index()), ([Some(1); 2], None));
    });
}

#[test]
fn leaving_main_abandons_calls_and_prints_unseen_errors() {
    let outcome = with_cores(2).output(|| {
        let mut failed = Scalar::new(0);
        let silently = code(|| std::panic::resume_unwind(Box::new("nobody looked")));
        let task = after(silently, &mut failed);
        while !task.is_finished() {
            std::thread::yield_now();
        }
        let mut stuck = Scalar::new(0);
        let _never_opened = hold(&mut stuck);
        (0..100).for_each(|_| drop(after(code(|| println!("ran")), &mut stuck)));
    });
    outcome.assert_passed();
    assert_eq!(
        outcome.stderr.matches("nobody looked").count(),
        1,
        "{outcome}"
    );
    assert!(!outcome.stdout.contains("ran"), "{outcome}");
}
