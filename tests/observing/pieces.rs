//! Parts and halos in a trace, and in the simulator.

use std::iter::zip;

use testkit::Isolated;
use variflow::grid::{Cells, CellsMut, Halo, HaloGrid, Tile};
use variflow::prelude::*;
use variflow::simulate::{Cost, Graph, Machine, Simulation};

use crate::{touch, trace_file};

/// The graph of `program`, in which each call takes a second.
fn recorded(program: fn()) -> Option<Graph> {
    Isolated::new().env("VARIFLOW_TRACE", trace_file()).run(|| {
        program();
        variflow::wait_all().unwrap();
    });
    (!testkit::is_child()).then(|| {
        let text = std::fs::read_to_string(trace_file()).unwrap();
        let mut events: Vec<serde_json::Value> = serde_json::from_str(&text).unwrap();
        let calls = events.iter_mut().filter(|event| event["cat"] == "call");
        calls.for_each(|call| call["dur"] = 1e6.into());
        std::fs::write(trace_file(), serde_json::to_string(&events).unwrap()).unwrap();
        Graph::recorded(trace_file()).unwrap()
    })
}

#[test]
fn calls_on_parts_follow_the_whole_and_run_at_once() {
    let program = || {
        let mut x = Vector::zeros(100);
        touch(&mut x);
        let mut parts = x.split(4);
        parts.iter_mut().for_each(|part| _ = touch(part));
        let mut inner = parts.pop().unwrap().split(2);
        inner.iter_mut().for_each(|part| _ = touch(part));
        let mut front = Vector::join(parts).unwrap();
        touch(&mut front);
        touch(&mut Vector::join([front].into_iter().chain(inner)).unwrap());
    };
    if let Some(graph) = recorded(program) {
        let outcome = Simulation::new(&graph, &Machine::new(8, 0).unwrap())
            .run()
            .unwrap();
        assert_eq!((graph.calls(), outcome.seconds.round()), (9, 4.0));
    }
}

#[component]
fn step(old: &Halo<u8, 2>, new: &mut Tile<u8, 2>) {
    #[variant]
    #[flow(R, W)]
    fn serial(old: Cells<u8, 2>, mut new: CellsMut<u8, 2>) {
        new.fill_with(|[x, y]| old[[x, y - 1]]);
    }
}

#[test]
fn a_recorded_stencil_runs_a_step_at_a_time_and_keeps_its_tiles_on_their_gpus() {
    let program = || {
        let grid = HaloGrid::builder([256, 256]).tile([256, 128]);
        let [mut old, mut new] = [(); 2].map(|()| grid.zeros().unwrap());
        for _ in 0..20 {
            zip(old.halos(), new.tiles_mut()).for_each(|(old, new)| _ = step(old, new));
            std::mem::swap(&mut old, &mut new);
        }
    };
    if let Some(mut graph) = recorded(program) {
        assert_eq!(
            graph
                .lower_bound(&Machine::new(8, 0).unwrap())
                .unwrap()
                .round(),
            20.0
        );
        graph.assume_cost("step", Cost::new().gpu(1e-3)).unwrap();
        let outcome = Simulation::new(&graph, &Machine::new(1, 2).unwrap())
            .run()
            .unwrap();
        // Each tile goes up once, with its padding. After that only rims move, in at most two hops.
        assert!(
            outcome.bytes_moved < 2 * 320 * 131 + 20 * 2 * 2 * 256,
            "{outcome}"
        );
        assert!(outcome.seconds < 0.03, "{outcome}");
    }
}
