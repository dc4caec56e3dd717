//! Skeletons across ranks give every rank the sequential result, and balance themselves.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use variflow::cluster::Cluster;
use variflow::skeleton::{Plan, Step, divide_and_conquer, over};
use variflow::{Context, ErrorKind, Result, Vector};

use crate::components::ramp;
use crate::job::{Job, comes_true};

/// `x -> a x + b`. Composing these is associative, and not commutative.
fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn check(cluster: &Cluster) {
    for len in [0, 1, 2, 7, 5000] {
        let weights = Vec::from_iter((0..len).map(|it| 2 * it + 1));
        let pairs = || {
            over(&weights)
                .zip(0..len)
                .map(|(&weight, index)| [weight, index])
        };
        let expected = pairs().run();
        assert_eq!(pairs().run_across(cluster).unwrap(), expected);
        let folded = pairs().fold([3, 4], compose).run_across(cluster).unwrap();
        assert_eq!(folded, expected.into_iter().fold([3, 4], compose));
        assert_eq!(
            over(0..len).map(drop).run_across(cluster).unwrap().len(),
            len as usize
        );
    }

    for n in [0, 3, 18] {
        let divide = |n: u32| {
            if n < 2 {
                Step::Solved([3, n])
            } else {
                Step::Split((n - 1, n - 2))
            }
        };
        let tree = || divide_and_conquer(n, divide, |(a, b)| compose(a, b));
        assert_eq!(tree().run_across(cluster).unwrap(), tree().run());
    }
    // Splits into none, and a chain that is deeper than the top.
    let divide =
        |n: u32| Step::<_, u64>::Split(Vec::from_iter(if n > 12 { n - 1..n } else { 0..n }));
    let count = |parts: Vec<u64>| 1 + parts.iter().sum::<u64>();
    assert_eq!(
        divide_and_conquer(90, divide, count)
            .run_across(cluster)
            .unwrap(),
        78 + 4096
    );

    let sum = || over(0..5000).map(term).fold(0.1, |a, b| a + b);
    let found = sum().reproducible().run_across(cluster).unwrap();
    assert_eq!(found, sum().reproducible().run());

    check_panics(cluster);
}

/// A sum of these depends on its brackets.
fn term(index: u32) -> f64 {
    f64::from(index).sin() * 10_f64.powi(index as i32 % 9)
}

fn panic_if(condition: bool) {
    if condition {
        std::panic::resume_unwind(Box::new("on purpose"));
    }
}

#[track_caller]
fn assert_panicked<T: std::fmt::Debug>(outcome: Result<T>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic, "{error}");
    assert!(error.to_string().contains("on purpose"), "{error}");
}

fn check_panics(cluster: &Cluster) {
    let map = over(0..100).map(|it: u32| panic_if(it == 77));
    assert_panicked(map.run_across(cluster));

    // Every rank runs these parts itself, and only one of them panics.
    let is_last = cluster.rank() + 1 == cluster.size();
    let add = |a: u32, b| {
        panic_if(is_last && a == u32::MAX);
        b
    };
    assert_panicked(over(0..100).fold(u32::MAX, add).run_across(cluster));
    for (dividing, combining) in [(10, 0), (11, 1 << 10)] {
        let divide = |depth: u32| {
            panic_if(is_last && depth == dividing);
            match depth {
                0 => Step::Solved(1_u32),
                _ => Step::Split((depth - 1, depth - 1)),
            }
        };
        let combine = |(a, b)| {
            panic_if(is_last && a + b == combining);
            a + b
        };
        assert_panicked(divide_and_conquer(10, divide, combine).run_across(cluster));
    }
}

#[test]
fn alone() {
    testkit::Isolated::new().run(|| check(&Cluster::join().unwrap()));
}

#[test]
#[ignore = "needs MPI"]
fn on_several_ranks() {
    Job::on([2, 3])
        .with(|it| it.env("VARIFLOW_CORES", "2"))
        .run(check);
}

#[test]
#[ignore = "needs MPI"]
fn a_slow_rank_takes_fewer_items_and_no_leaf_is_solved_twice() {
    Job::on([2]).run(|cluster| {
        for slow in 0..2 {
            let rank = |_| {
                std::thread::sleep(Duration::from_millis(if cluster.rank() == slow {
                    40
                } else {
                    2
                }));
                cluster.rank()
            };
            let ranks = over(0..200).map(rank).run_across(cluster).unwrap();
            let taken = ranks.iter().filter(|&&rank| rank == slow).count();
            assert!((1..70).contains(&taken), "{taken}");
        }

        let solved = AtomicUsize::new(0);
        let divide = |is_root: bool| match is_root {
            true => Step::Split(vec![false; 10]),
            false => {
                solved.fetch_add(1, SeqCst);
                Step::Solved(1)
            }
        };
        let leaves = divide_and_conquer(true, divide, |parts: Vec<u32>| parts.iter().sum());
        assert_eq!(leaves.run_across(cluster).unwrap(), 10);
        let counts = cluster.parts(2, 2, |_| solved.load(SeqCst)).unwrap();
        cluster.gather_all(&counts).unwrap();
        assert_eq!(
            counts.iter().map(|it| it.read().unwrap()[0]).sum::<usize>(),
            10
        );
    });
}

#[test]
#[ignore = "needs MPI"]
fn with_frozen_models_a_fold_has_the_bits_of_one_process() {
    let job = Job::on([3]).with(|it| it.env("VARIFLOW_EXPLORE", "0"));
    job.run(|cluster| {
        for len in [100, 5000, 70_001] {
            let sum = || over(0..len).map(term).fold(0.1, |a, b| a + b);
            assert_eq!(sum().run_across(cluster).unwrap(), sum().run());
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_closure_is_refused_the_cluster() {
    let job = Job::on([2]).with(|it| it.env("VARIFLOW_CORES", "2"));
    job.run(|cluster| {
        let x = std::sync::Mutex::new(cluster.vector(0, 1, |_| 0).unwrap());
        let refusals = |_| {
            let outcomes = [
                over(0..10).run_across(cluster).map(drop),
                cluster.wait_all(),
                ramp(0, &mut x.lock().unwrap()).wait(),
            ];
            let texts = outcomes.map(|it| it.unwrap_err().to_string());
            ramp(0, &mut Vector::zeros(1)).wait().unwrap();
            texts.map(|it| u8::from(it.contains("during a `run_across`")))
        };
        let map = over(0..8).map(refusals).plan(Plan::Parallel);
        assert_eq!(map.run_across(cluster).unwrap(), [[1; 3]; 8]);
        ramp(0, &mut x.lock().unwrap()).wait().unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_run_different_skeletons_are_told() {
    Job::on([2]).fails(&["told: Err(", "different calls, first at call 1 "], || {
        let cluster = Cluster::join().unwrap();
        let outcome = match cluster.rank() {
            0 => over(0..100).map(|it: u32| it + 1).run_across(&cluster),
            _ => over(0..100).map(|it: u32| it * 2).run_across(&cluster),
        };
        println!("told: {outcome:?}");
    });
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_each_give_their_own_range_are_told() {
    Job::on([2]).fails(&["told: Err(", "has other arguments"], || {
        let cluster = Cluster::join().unwrap();
        let start = 100 * cluster.rank();
        let sum = over(start..start + 100).map(|it| it).fold(0, |a, b| a + b);
        println!("told: {:?}", sum.run_across(&cluster));
    });
}

#[test]
#[ignore = "needs MPI"]
fn costly_items_and_leaves_use_all_of_a_ranks_cores() {
    let job = Job::on([2]).with(|it| it.env("VARIFLOW_CORES", "2"));
    job.run(|cluster| {
        // Whether a rank's first item has seen its second begin.
        let begun = AtomicUsize::new(0);
        let overlaps = || match begun.fetch_add(1, SeqCst) {
            0 => u32::from(comes_true(|| begun.load(SeqCst) > 1)),
            _ => 0,
        };
        let fold = over(0..4).map(|_| overlaps()).fold(0, |a, b| a + b);
        assert!(fold.plan(Plan::Parallel).run_across(cluster).unwrap() > 0);

        begun.store(0, SeqCst);
        let divide = |is_root: bool| match is_root {
            true => Step::Split(vec![false; 128]),
            false => Step::Solved(overlaps()),
        };
        let leaves = divide_and_conquer(true, divide, |parts: Vec<u32>| parts.iter().sum());
        assert!(leaves.run_across(cluster).unwrap() > 0);
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_comes_early_leaves_the_other_long_item() {
    let job = Job::on([2]).with(|it| it.env("FLAGS", testkit::shared_dir()));
    job.run(|cluster| {
        let folder = std::path::PathBuf::from(std::env::var_os("FLAGS").unwrap());
        let flag = |item: u32| folder.join(item.to_string());
        if cluster.rank() == 0 {
            assert!(comes_true(|| flag(0).exists()));
            std::thread::sleep(Duration::from_millis(100));
        }
        let meet = |item: u32| {
            std::fs::write(flag(item), "").unwrap();
            comes_true(|| flag(1 - item).exists());
            cluster.rank()
        };
        assert_eq!(over(0..2).map(meet).run_across(cluster).unwrap(), [1, 0]);
        std::fs::remove_file(flag(cluster.rank() as u32)).unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn after_a_panic_the_other_ranks_take_no_more_items() {
    Job::on([2]).run(|cluster| {
        for failing in 0..2 {
            let done = AtomicUsize::new(0);
            let item = |_| {
                panic_if(cluster.rank() == failing);
                std::thread::sleep(Duration::from_millis(1));
                done.fetch_add(1, SeqCst);
            };
            assert_panicked(over(0..6000).map(item).run_across(cluster));
            assert!(done.into_inner() < 5000);
        }
    });
}

#[test]
#[ignore = "needs MPI"]
fn no_rank_holds_all_of_a_wide_level() {
    Job::on([2]).run(|cluster| {
        let (token, most) = (std::sync::Arc::new(()), AtomicUsize::new(0));
        let divide = |(depth, index, token): (u32, u32, std::sync::Arc<()>)| {
            most.fetch_max(std::sync::Arc::strong_count(&token), SeqCst);
            let parts = (0..[20, 500, 0][depth as usize]).map(|it| (depth + 1, it, token.clone()));
            match depth == 2 || depth == 1 && index % 5 == 3 {
                true => Step::Solved([3, index]),
                false => Step::Split(Vec::from_iter(parts)),
            }
        };
        let combine = |parts: Vec<[u32; 2]>| parts.into_iter().fold([5, 1], compose);
        let tree = || divide_and_conquer((0, 0, token.clone()), divide, combine);
        let found = tree().run_across(cluster).unwrap();
        assert!(most.load(SeqCst) < 16 * 500 / 2, "{most:?}");
        assert_eq!(found, tree().run());
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_context_that_lacks_cores_does_not_end_a_wait_for_a_slower_rank() {
    Job::on([2]).run(|cluster| {
        let later = Context::builder("later").cores(0).build().unwrap();
        let task = ramp::call(0, &mut Vector::zeros(1)).on(&later).submit();
        if cluster.rank() == 0 {
            std::thread::sleep(Duration::from_millis(400));
        }
        assert_eq!(over(0..3).run_across(cluster).unwrap(), [0, 1, 2]);
        later.resize().cores(1).apply().unwrap();
        task.wait().unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn it_does_end_the_job_if_that_rank_may_be_waiting_for_its_calls() {
    Job::on([2]).fails(&["`later` has calls and no workers"], || {
        let cluster = Cluster::join().unwrap();
        let later = Context::builder("later").cores(0).build().unwrap();
        let mut x = cluster.vector(1, 1, |_| 0).unwrap();
        let task = ramp::call(0, &mut x).on(&later).submit();
        if cluster.rank() == 0 {
            task.wait().unwrap_err();
        }
        println!("{}", over(0..3).run_across(&cluster).unwrap_err());
    });
}
