//! Inputs so large that a cost which grew with their square would time the test out.

use variflow::Access::{Read, ReadWrite};
use variflow::simulate::{Call, Cost, Graph, Machine, Simulation};

use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
fn many_contexts_are_alive_at_once_and_start_no_thread_until_used() {
    process().run(|| {
        let before = threads();
        let contexts: Vec<_> = (0..10_000).map(|_| with_cores("request", 1)).collect();
        assert_eq!(threads(), before);
        for context in contexts.iter().step_by(5000) {
            run_on(context, || {}).wait().unwrap();
        }
        drop(contexts);
        eventually(|| threads() == before);
    });
}

#[test]
fn a_simulated_call_has_a_huge_list_of_operands() {
    const OPERANDS: usize = 50_000;
    process().run(|| {
        let mut graph = Graph::new();
        let all: Vec<_> = (0..OPERANDS).map(|_| graph.container(8)).collect();
        for (cost, access) in [
            (Cost::new().gpu(1.0), ReadWrite),
            (Cost::new().core(1.0), Read),
        ] {
            let (call, twice) = (Call::new("gather", cost), all.iter().chain(&all));
            graph.call(twice.fold(call, |call, &it| call.operand(it, access)));
        }
        let machine = Machine::new(2, 1).unwrap();
        let outcome = Simulation::new(&graph, &machine).run().unwrap();
        assert_eq!(outcome.bytes_moved, 2 * 8 * OPERANDS as u64);
    });
}

#[test]
fn a_simulated_graph_has_many_contexts() {
    const CONTEXTS: usize = 50_000;
    process().run(|| {
        let (mut graph, machine) = (Graph::new(), Machine::new(4, 0).unwrap());
        for index in 0..CONTEXTS {
            graph.call(Call::new("item", Cost::new().core(1.0)).on(&index.to_string()));
        }
        let outcome = Simulation::new(&graph, &machine).run().unwrap();
        assert_eq!(outcome.seconds, CONTEXTS as f64 / 4.0);
        assert!(outcome.contexts.iter().all(|it| it.calls_on_cores == 1));
    });
}
