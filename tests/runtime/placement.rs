//! Which worker a call goes to.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};

use variflow::prelude::*;
use variflow::schedule::{Job, Scheduler};

use crate::support::*;

/// Runs `code`, and returns its thread's name.
#[component]
fn write(code: Code, _x: &mut Vector<u8>) -> String {
    #[variant]
    #[flow(NA, RW)]
    fn serial(code: &Code, _x: &mut [u8]) -> String {
        code();
        thread_name()
    }
}

/// Keeps each job for the worker whose number is its priority.
#[derive(Default)]
struct Addressed(Mutex<Vec<Job>>);

impl Scheduler for Addressed {
    fn push(&self, job: Job, _: Option<usize>) {
        self.0.lock().unwrap().push(job);
    }

    fn pop(&self, worker: Option<usize>) -> Option<Job> {
        let mut jobs = self.0.lock().unwrap();
        let own = jobs
            .iter()
            .position(|job| Some(job.priority() as usize) == worker)?;
        Some(jobs.remove(own))
    }
}

fn with_addressed_jobs(workers: usize, body: impl FnOnce(&Context)) {
    without_inlining(2).run(|| {
        let builder = Context::builder("own").workers(workers);
        let context = builder.scheduler(Addressed::default()).build().unwrap();
        context.enter(|| body(&context));
    });
}

fn send_to(worker: i32, x: &mut Vector<u8>) -> Task<String> {
    write::call(code(|| {}), x).priority(worker).submit()
}

#[test]
fn a_job_that_is_kept_for_one_worker_runs_there() {
    with_addressed_jobs(4, |_| {
        let (mut random, mut vectors) = (fastrand::Rng::with_seed(1), vec![Vector::zeros(1); 3]);
        // One at a time finds the workers asleep, and many at once finds them busy.
        for batch in [1; 50].into_iter().chain([200]) {
            let send = |call: usize| {
                let worker = random.i32(0..4);
                (worker, send_to(worker, &mut vectors[call % 3]))
            };
            for (worker, task) in Vec::from_iter((0..batch).map(send)) {
                assert_eq!(task.wait().unwrap(), format!("own worker {worker}"));
            }
        }
    });
}

#[test]
fn the_others_go_on_while_a_job_is_kept_for_a_busy_worker() {
    with_addressed_jobs(2, |_| {
        let (gate, _) = occupy(0);
        let kept = send_to(0, &mut Vector::zeros(1));
        for _ in 0..20 {
            assert_eq!(
                send_to(1, &mut Vector::zeros(1)).wait().unwrap(),
                "own worker 1"
            );
        }
        assert!(!kept.is_finished());
        gate.open();
        assert_eq!(kept.wait().unwrap(), "own worker 0");
    });
}

#[test]
fn a_job_that_is_kept_for_a_worker_which_the_context_lacks_still_runs() {
    for workers in [1, 3] {
        with_addressed_jobs(workers, |_| {
            let mut x = Vector::zeros(1);
            let tasks = [7, 0, 3, 2000].map(|worker| send_to(worker, &mut x));
            for task in tasks {
                assert!(block_on(task).unwrap().starts_with("own worker "));
            }
        });
    }
}

#[test]
fn a_job_that_is_kept_for_a_worker_which_the_context_loses_still_runs() {
    with_addressed_jobs(3, |context| {
        let (gate, _) = occupy(2);
        let kept = [2; 5].map(|worker| send_to(worker, &mut Vector::zeros(1)));
        context.resize().workers(1).apply().unwrap();
        gate.open();
        for task in kept {
            assert_eq!(block_on(task).unwrap(), "own worker 0");
        }
    });
}

#[test]
fn a_call_goes_to_the_worker_that_last_wrote_its_data() {
    without_inlining(3).run(|| {
        let mut vectors = vec![Vector::zeros(64 << 10); 3];
        // The calls meet, so each has a worker of its own. None is taken until all are queued.
        let mut writers = |order: [usize; 3]| {
            let gates = [0; 3].map(|priority| occupy(priority).0);
            let meeting = Arc::new(Barrier::new(3));
            let meet = code(move || _ = meeting.wait());
            let mut tasks = order.map(|index| (index, write(meet.clone(), &mut vectors[index])));
            gates.iter().for_each(Gate::open);
            tasks.sort_by_key(|task| task.0);
            tasks.map(|task| block_on(task.1).unwrap())
        };
        let (first, mut order) = (writers([0, 1, 2]), [0, 1, 2]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            random.shuffle(&mut order);
            assert_eq!(writers(order), first);
        }
    });
}

#[test]
fn a_call_does_not_wait_for_a_busy_worker_while_the_others_have_work() {
    without_inlining(2).run(|| {
        let (other, _) = occupy(0);
        let mut x = Vector::zeros(64 << 10);
        block_on(write(code(|| ()), &mut x)).unwrap();
        // This holds the worker that wrote `x`, in whose queue the next call on `x` goes.
        let (writer, _) = occupy(0);
        let ended = Arc::new(AtomicUsize::new(0));
        let count = code({
            let ended = ended.clone();
            move || _ = ended.fetch_add(1, SeqCst)
        });
        let on_x = write(code(move || assert!(ended.load(SeqCst) < 1000)), &mut x);
        (0..1000).for_each(|_| _ = after(count.clone(), &mut Scalar::new(0)));
        other.open();
        block_on(on_x).unwrap();
        writer.open();
    });
}
