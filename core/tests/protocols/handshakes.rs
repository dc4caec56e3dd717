//! The smaller protocols, in each of which one of two threads must notice the other.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::Mutex;
use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::check;
use crate::counts::{Counts, NoJob};
use crate::epoch::Epoch;
use crate::exit_gate::ExitGate;

#[test]
fn a_job_that_was_planned_before_a_resize_is_noticed() {
    #[derive(Default)]
    struct Context {
        epoch: Epoch,
        has_no_workers: AtomicBool,
        has_job: AtomicBool,
    }

    check(3, || {
        let context = Arc::new(Context::default());
        let shared = Arc::clone(&context);
        let resizer = thread::spawn(move || {
            let take_workers = || shared.has_no_workers.store(true, Release);
            shared.epoch.change(take_workers);
            shared.has_job.load(Relaxed)
        });
        let epoch = context.epoch.get();
        let is_for_workers = !context.has_no_workers.load(Acquire);
        context.has_job.store(is_for_workers, Relaxed);
        let by_sender = context.epoch.differs_from(epoch) && context.has_no_workers.load(Acquire);
        assert!(resizer.join().unwrap() || by_sender || !is_for_workers);
    });
}

#[test]
fn a_library_is_not_torn_down_under_a_call() {
    struct Library(ExitGate, UnsafeCell<bool>);
    // SAFETY: that the gate orders all uses of the cell is what is being checked.
    unsafe impl Sync for Library {}

    check(3, || {
        let library = Arc::new(Library(ExitGate::default(), UnsafeCell::new(true)));
        let shared = Arc::clone(&library);
        let caller = thread::spawn(move || {
            if shared.0.enter() {
                // SAFETY: loom checks each access before it is made.
                assert!(shared.1.with(|is_loaded| unsafe { *is_loaded }));
            }
            shared.0.leave();
        });
        library.0.close();
        while library.0.inside() > 0 {
            thread::yield_now();
        }
        // SAFETY: as above.
        library
            .1
            .with_mut(|is_loaded| unsafe { *is_loaded = false });
        caller.join().unwrap();
    });
}

#[test]
fn a_scheduler_is_asked_only_while_it_has_a_job_and_none_is_forgotten() {
    check(3, || {
        // Each job names the one worker that may have it.
        let scheduler = Arc::new((Counts::default(), Mutex::new(Vec::new())));
        let ask = |(counts, jobs): &(Counts, Mutex<Vec<usize>>), worker| {
            counts.take(|| {
                let mut jobs = jobs.lock().unwrap();
                assert!(!jobs.is_empty());
                let place = jobs.iter().position(|&job| job == worker)?;
                Some(jobs.remove(place))
            })
        };
        let workers = [0, 1].map(|worker| {
            let scheduler = Arc::clone(&scheduler);
            thread::spawn(move || ask(&scheduler, worker))
        });
        for worker in [0, 1] {
            scheduler.1.lock().unwrap().push(worker);
            scheduler.0.add();
        }
        let answers = workers.map(|it| it.join().unwrap());
        for (worker, answer) in answers.into_iter().enumerate() {
            if let Err(last) = answer {
                assert!(scheduler.0.has_job_after(last));
                assert!(ask(&scheduler, worker) == Ok(worker));
            }
        }
        assert!(!scheduler.0.has_job_after(NoJob::Empty));
    });
}
