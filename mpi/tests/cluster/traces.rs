//! The ranks' traces merge into one, which the simulator runs with the same messages.

use variflow::linalg::cholesky;
use variflow::simulate::{Graph, Machine, Network, Simulation};
use variflow_core::trace::Trace;

use crate::components::{add, mirror};
use crate::job::Job;

#[test]
#[ignore = "needs MPI"]
fn those_of_a_cholesky_hold_its_calls_in_order_and_its_messages() {
    let path = testkit::shared_dir().join("run.json");
    let body = || {
        let cluster = variflow::cluster::Cluster::join().unwrap();
        let element = |row: usize, col: usize| (row.min(col) + 1) as f64;
        let mut tiles = cluster.tiles(32, 32, 8, element).unwrap();
        cholesky(&mut tiles).unwrap();
    };
    let job = Job::on([2]).with(|it| it.env("VARIFLOW_TRACE", &path));
    job.check(body, |outcome, _| {
        outcome.assert_passed();
        let trace = Trace::read(&path).unwrap();
        assert!(trace.ranks.len() == 2 && !trace.is_cut_short);
        let calls = trace
            .tasks()
            .iter()
            .map(|it| (&*it.component, it.rank.unwrap()));
        let calls: Vec<_> = calls.collect();
        assert_eq!(calls.len(), 20);
        assert_eq!(
            calls[..5],
            [
                ("potrf", 0),
                ("trsm", 0),
                ("trsm", 0),
                ("trsm", 0),
                ("syrk", 1)
            ]
        );
        assert!(trace.tracks.values().any(|name| name == "rank 1 messages"));

        // Each finished tile below the diagonal goes to the other rank.
        let sizes = Vec::from_iter(trace.messages.iter().map(|message| message.bytes));
        assert_eq!(sizes, [8 * 8 * 8; 6]);
        let (graph, machine) = (Graph::recorded(&path).unwrap(), Machine::new(1, 0).unwrap());
        let simulated = Simulation::new(&graph, &machine).network(Network::new(2).latency(1.0));
        let simulated = simulated.run().unwrap();
        assert_eq!((simulated.messages, simulated.bytes_sent), (6, 6 * 512));
        assert!(simulated.seconds > 3.0, "{simulated}");
    });
}

#[test]
#[ignore = "needs MPI"]
fn data_that_is_only_read_and_a_reduction_are_simulated_with_their_real_messages() {
    let path = testkit::shared_dir().join("run.json");
    let body = || {
        let cluster = variflow::cluster::Cluster::join().unwrap();
        let on = |rank| cluster.vector(rank, 10, |_| 1).unwrap();
        let [input, mut output, mut total, mut last] = [0, 1, 3, 3].map(on);
        mirror(&input, &mut output);
        (0..4).for_each(|rank| _ = add(&on(rank), &mut total));
        mirror(&total, &mut last);
        cluster.wait_all().unwrap();
    };
    let job = Job::on([4]).with(|it| it.env("VARIFLOW_TRACE", &path));
    job.check(body, |outcome, _| {
        outcome.assert_passed();
        let (trace, machine) = (Trace::read(&path).unwrap(), Machine::new(1, 0).unwrap());
        let graph = trace.graph();
        let simulated = Simulation::new(&graph, &machine).network(Network::new(4));
        assert_eq!(
            (trace.messages.len(), simulated.run().unwrap().messages),
            (4, 4)
        );
    });
}
