//! A failure is an error or the end of the job, and never a hang.

use std::time::{Duration, Instant};

use variflow::cluster::Cluster;
use variflow::linalg::{NotPositiveDefinite, cholesky};
use variflow::prelude::*;
use variflow::{ErrorKind, Result};

use crate::components::{Ending, exchange, mirror, mix, ramp};
use crate::job::{Job, sleep_for_good};

/// A vector on each rank, too long for a frame.
fn vectors(cluster: &Cluster) -> Vec<Vector<u32>> {
    let on = |rank| cluster.vector(rank, 5000, |index| index as u32).unwrap();
    (0..cluster.size()).map(on).collect()
}

fn pass(vectors: &mut [Vector<u32>], from: usize, to: usize) -> Task {
    let [from, to] = vectors.get_disjoint_mut([from, to]).unwrap();
    mirror(from, to)
}

#[test]
#[ignore = "needs MPI"]
fn poison_crosses_ranks_with_its_root_cause() {
    Job::on([3]).run(|cluster| {
        let (mut all, zeros) = (vectors(cluster), Vector::zeros(5000));
        mix(Ending::Panic(7), &zeros, &zeros, &mut all[1]);
        pass(&mut all, 1, 2);
        let last = pass(&mut all, 2, 0);
        cluster.gather_all(&all[0]).unwrap();
        for error in [last.wait().unwrap_err(), all[0].read().unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Panic);
            assert_eq!(
                (error.component(), error.variant()),
                (Some("mix"), Some("serial"))
            );
            let (text, is_own) = (error.to_string(), cluster.rank() == 1);
            assert_eq!(error.rank(), (!is_own).then_some(1));
            assert_eq!(text.starts_with("on rank 1: `mix`"), !is_own, "{text}");
            assert!(
                text.contains("failures.rs") && text.contains("<step 7>"),
                "{text}"
            );
        }
        // Each rank has seen it, and the data can be mended.
        ramp(5, &mut all[0]);
        pass(&mut all, 0, 1).wait().unwrap();
        cluster.wait_all().unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn an_error_that_nobody_has_seen_reaches_every_rank() {
    Job::on([3]).run(|cluster| {
        let (mut all, zeros) = (vectors(cluster), Vector::zeros(5000));
        mix(Ending::Error(3), &zeros, &zeros, &mut all[2]);
        assert!(
            cluster
                .wait_all()
                .unwrap_err()
                .to_string()
                .contains("<step 3>")
        );
        cluster.wait_all().unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_cholesky_that_fails_does_so_on_every_rank() {
    Job::on([4]).run(|cluster| {
        let element = |row: usize, col: usize| match (row, col) {
            (5, 5) => 0.0,
            _ => (row.min(col) + 1) as f64,
        };
        let mut tiles = cluster.tiles(16, 16, 4, element).unwrap();
        let error = cholesky(&mut tiles).unwrap().wait().unwrap_err();
        let expected = NotPositiveDefinite::at(5);
        assert!(error.to_string().contains(&expected.to_string()), "{error}");
        let is_own = cluster.owner(&tiles[(1, 1)]) == Some(cluster.rank());
        assert_eq!(error.downcast_ref(), is_own.then_some(&expected));
    });
}

/// Prints the error, as a program whose `main` returns it would.
fn report(outcome: Result<()>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cluster, "{error}");
    println!("told: {error}");
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_make_different_calls_are_told_the_first() {
    let body = || {
        let cluster = Cluster::join().unwrap();
        let mut all = vectors(&cluster);
        let mut small = cluster.vector(0, 1, |_| 0).unwrap();
        // More calls than lie between two marks, before and after.
        (0..5000).for_each(|start| _ = ramp(start, &mut small));
        let [x, y] = all.get_disjoint_mut([0, 1]).unwrap();
        match cluster.rank() {
            1 => exchange(x, y),
            _ => mirror(x, y),
        };
        (0..5000).for_each(|start| _ = ramp(start, &mut small));
        report(pass(&mut all, 0, 1).wait());
    };
    Job::on([2, 4]).check(body, |outcome, ranks| {
        assert!(!outcome.status.success(), "{outcome}");
        let place = format!("different calls, first at call {} ", ranks + 5002);
        let names = |line: &&str| {
            [&place, "`exchange` at", "`mirror` at"]
                .iter()
                .all(|it| line.contains(it))
        };
        assert_eq!(
            outcome.stdout.lines().filter(names).count(),
            ranks,
            "{outcome}"
        );
    });
}

#[test]
#[ignore = "needs MPI"]
fn the_same_call_on_other_containers_is_a_different_call() {
    Job::on([2]).fails(
        &["told: ", "first at call 3 ", "has other arguments"],
        || {
            let cluster = Cluster::join().unwrap();
            let rank = cluster.rank();
            // Each expects a message that the other does not send.
            report(pass(&mut vectors(&cluster), 1 - rank, rank).wait());
        },
    );
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_both_send_what_nobody_expects_are_not_left_waiting() {
    Job::on([2]).fails(&["told: ", "first at call 3 "], || {
        let cluster = Cluster::join().unwrap();
        let (rank, mut all) = (cluster.rank(), vectors(&cluster));
        pass(&mut all, rank, 1 - rank);
        variflow::wait_all().unwrap();
        report(cluster.wait_all());
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_task_is_not_given_the_outcome_of_a_different_call() {
    Job::on([2]).fails(&["told: ", "first at call 3 "], || {
        let cluster = Cluster::join().unwrap();
        let mut all = vectors(&cluster);
        let mut other = match cluster.rank() {
            0 => return report(mirror(&Vector::zeros(5000), &mut all[1]).wait()),
            _ => all.remove(1),
        };
        ramp(0, &mut other).wait().unwrap();
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_call_that_writes_local_data_on_one_rank_alone_is_a_different_call() {
    Job::on([2]).fails(&["first at call 3 "], || {
        let cluster = Cluster::join().unwrap();
        let mut all = vectors(&cluster);
        let [x, y] = all.get_disjoint_mut([1, 0]).unwrap();
        match cluster.rank() {
            0 => drop(mirror::call(x, y).submit_as_object()),
            _ => drop(mirror(x, y)),
        }
    });
}

/// Rank 1 does `stop` while the others wait for it, and then sleep. They must not be left to.
fn ends_the_job(texts: &[&str], stop: impl FnOnce(Cluster)) {
    let start = Instant::now();
    Job::on([3]).fails(texts, || {
        let cluster = Cluster::join().unwrap();
        let mut all = vectors(&cluster);
        cluster.wait_all().unwrap();
        if cluster.rank() == 1 {
            return stop(cluster);
        }
        println!("told: {:?}", pass(&mut all, 1, 0).wait());
        sleep_for_good();
    });
    assert!(start.elapsed() < Duration::from_secs(120));
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_is_killed_ends_the_job() {
    // SAFETY: it signals this process.
    ends_the_job(&[], |_cluster| _ = unsafe { libc::raise(libc::SIGKILL) });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_panics_ends_the_job() {
    ends_the_job(&["told: Err(on rank 1: rank 1 has panicked"], |_cluster| {
        panic!("on purpose")
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_leaves_early_ends_the_job_even_if_it_lives_on() {
    ends_the_job(&["told: Err(", "rank 1 has exited or dropped"], |cluster| {
        drop(cluster);
        sleep_for_good();
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_exits_early_ends_the_job() {
    ends_the_job(
        &["told: Err(", "rank 1 has exited or dropped"],
        |_cluster| std::process::exit(0),
    );
}

#[test]
#[ignore = "needs MPI"]
fn ranks_that_all_exit_without_leaving_end_well() {
    Job::on([2]).passes(|| {
        let cluster = Cluster::join().unwrap();
        pass(&mut vectors(&cluster), 0, 1).wait().unwrap();
        std::mem::forget(cluster);
    });
}
