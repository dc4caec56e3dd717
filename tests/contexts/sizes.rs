//! What a context holds, and where its work runs.

use std::sync::mpsc;
use std::sync::{Arc, Barrier, Mutex};

use variflow::ErrorKind;
use variflow::prelude::*;
use variflow::schedule::{Eager, Priority};

use crate::support::*;

#[test]
fn the_default_context_has_what_is_left_and_shares_when_nothing_is() {
    process().run(|| {
        let default = Context::current().unwrap();
        let all = default.core_ids();
        let first = with_cores("first", 1);
        assert_eq!((first.workers(), default.workers()), (1, 1));
        assert_eq!(default.core_ids().len(), all.len() - 1);
        assert!(!default.core_ids().contains(&first.core_ids()[0]));

        let rest = with_cores("rest", all.len() - 1);
        assert!(!rest.core_ids().contains(&first.core_ids()[0]));
        assert_eq!((default.core_ids(), default.workers()), (all.clone(), 2));
        drop((first, rest));
        assert_eq!((default.core_ids(), default.workers()), (all, 2));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn what_does_not_exist_is_an_error_that_lists_what_does() {
    process().gpus(2).run(|| {
        let cores = format!("{:?}", Context::current().unwrap().core_ids());
        let builder = || Context::builder("solver");
        assert_invalid(builder().core_ids([9999]).build(), &cores);
        assert_invalid(builder().cores(9999).build(), &cores);
        assert_invalid(builder().gpus([2]).build(), "no GPU 2; the GPUs are [0, 1]");
        assert_invalid(builder().cores(0).workers(1).build(), "at least one core");

        let context = builder().cores(1).gpus([1]).build().unwrap();
        assert_invalid(context.resize().cores(2).gpus([5]).apply(), "`solver`");
        assert_eq!((context.workers(), context.gpus()), (1, vec![1]));
        assert_eq!(Context::current().unwrap().gpus(), [0]);
        assert_invalid(
            Context::current().unwrap().resize().cores(1).apply(),
            "resize those",
        );
    });
}

#[test]
fn data_flows_between_contexts_in_program_order() {
    process_without_inlining().run(|| {
        let (left, right) = (with_cores("left", 1), with_cores("right", 1));
        let (mut a, mut b) = (Scalar::new(1), Scalar::new(0));
        for _ in 0..40 {
            left.enter(|| add(&a, &mut b));
            right.enter(|| add(&b, &mut a));
        }
        assert_eq!(
            b.get().unwrap(),
            23_416_728_348_467_685,
            "the 80th Fibonacci number"
        );
    });
}

#[test]
fn each_context_has_its_own_scheduler() {
    process_without_inlining().run(|| {
        let order_in = |builder: variflow::ContextBuilder| {
            let context = builder.cores(0).build().unwrap();
            let order = Arc::new(Mutex::new(Vec::new()));
            let (sender, receiver) = mpsc::channel();
            for priority in [1, 3, 2] {
                let (order, sender) = (order.clone(), sender.clone());
                let note = code(move || {
                    order.lock().unwrap().push(priority);
                    sender.send(()).unwrap();
                });
                after::call(note, &mut Scalar::new(0))
                    .priority(priority)
                    .on(&context)
                    .submit();
            }
            context.resize().cores(1).apply().unwrap();
            receiver.iter().take(3).count();
            order.lock().unwrap().clone()
        };
        assert_eq!(
            order_in(Context::builder("a").scheduler(Eager::default())),
            [1, 3, 2]
        );
        assert_eq!(
            order_in(Context::builder("b").scheduler(Priority::default())),
            [3, 2, 1]
        );
    });
}

#[test]
fn contexts_on_one_core_both_get_to_run() {
    process_without_inlining().run(|| {
        let first = with_cores("first", 1);
        let second = Context::builder("second")
            .core_ids(first.core_ids())
            .build()
            .unwrap();
        let barrier = Arc::new(Barrier::new(2));
        let tasks = [(&first, barrier.clone()), (&second, barrier)];
        let tasks = tasks.map(|(context, barrier)| run_on(context, move || _ = barrier.wait()));
        for task in tasks {
            task.wait().unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn rayon_code_and_parallel_variants_stay_on_their_contexts_cores() {
    /// The cores that each thread of the current pool may run on.
    fn allowed_cores() -> Vec<String> {
        rayon::broadcast(|_| {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            let (_, rest) = status.split_once("Cpus_allowed_list:").unwrap();
            rest.split_whitespace().next().unwrap().to_owned()
        })
    }

    #[component]
    fn where_it_runs(token: &Scalar<u64>) -> Vec<String> {
        #[variant(parallel)]
        #[flow(R)]
        fn threads(_token: &u64) -> Vec<String> {
            allowed_cores()
        }
    }

    process().run(|| {
        let context = with_cores("library", 0);
        for (core, workers) in Context::current()
            .unwrap()
            .core_ids()
            .into_iter()
            .zip([3, 1])
        {
            context
                .resize()
                .core_ids([core])
                .workers(workers)
                .apply()
                .unwrap();
            let expected = vec![core.to_string(); workers];
            assert_eq!(context.install(allowed_cores), expected);
            let task = context.enter(|| where_it_runs(&Scalar::new(0)));
            assert_eq!(task.wait().unwrap(), expected);
            assert_eq!(context.install(Context::current).unwrap(), context);
        }
    });
}

#[test]
fn waiting_on_a_context_with_no_workers_is_an_error_and_loses_no_call() {
    process().run(|| {
        let context = with_cores("empty", 0);
        let (one, mut sum, mut total) = (Scalar::new(1), Scalar::new(0), Scalar::new(0));
        let task = context.enter(|| add(&one, &mut sum));
        let dependent = add(&sum, &mut total);
        let waits = [
            task.wait(),
            context.wait(),
            sum.get().map(drop),
            dependent.wait(),
        ];
        for error in waits.map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::Deadlock);
            assert!(error.to_string().contains("`empty`"), "{error}");
        }
        context.resize().cores(1).apply().unwrap();
        assert_eq!(total.get().unwrap(), 1);
    });
}

#[test]
fn dropping_a_context_lets_its_calls_finish() {
    process_without_inlining().run(|| {
        let context = with_cores("brief", 1);
        let (gate, mut count) = (Arc::new(Barrier::new(2)), Scalar::new(0));
        let held = gate.clone();
        context.enter(|| {
            after(code(move || _ = held.wait()), &mut count);
            (0..99).for_each(|_| drop(after(code(|| {}), &mut count)));
        });
        drop(context);
        let default = Context::current().unwrap();
        assert_eq!(default.workers(), 1);
        gate.wait();
        assert_eq!(count.get().unwrap(), 100);
        eventually(|| default.workers() == 2);
    });
}
