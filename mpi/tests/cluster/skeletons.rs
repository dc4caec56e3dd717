//! Skeletons across ranks give every rank the sequential result, and balance themselves.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use variflow::ErrorKind;
use variflow::cluster::Cluster;
use variflow::skeleton::{Step, divide_and_conquer, over};

use crate::job::Job;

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

    let failing = over(0..100).map(|it: u32| {
        if it == 77 {
            std::panic::resume_unwind(Box::new("at 77"))
        } else {
            it
        }
    });
    let error = failing.run_across(cluster).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert!(error.to_string().contains("at 77"), "{error}");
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
