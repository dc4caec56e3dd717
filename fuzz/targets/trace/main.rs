//! Reads the input as a trace, and computes what `variflow report` and `variflow simulate` do.

#![no_main]

#[allow(dead_code)]
#[path = "../../../cli/src/output.rs"]
mod output;
#[path = "../../../cli/src/page.rs"]
mod page;
mod report;

use variflow::schedule::{Eager, Heft, Priority, Stealing};
use variflow::simulate::{Machine, Simulation};
use variflow_core::trace::Trace;
use variflow_fuzz as _;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(trace) = Trace::from_reader(bytes) else {
        return;
    };
    // The length stands for the command line.
    match bytes.len() % 2 {
        0 => report::render(&trace),
        _ => simulate(&trace, bytes.len() / 2),
    }
});

fn simulate(trace: &Trace, options: usize) {
    let machine = Machine::new(1 + options % 5, options % 3).unwrap();
    let mut graph = trace.graph();
    if let Some(call) = trace.tasks().first() {
        graph.assume_speedup(&call.component, 10.0).unwrap();
    }
    let simulation = Simulation::new(&graph, &machine);
    let simulation = match options % 4 {
        0 => simulation.scheduler(Heft::default),
        1 => simulation.scheduler(Eager::default),
        2 => simulation.scheduler(Stealing::default),
        _ => simulation.scheduler(Priority::default),
    };
    if let Ok(outcome) = simulation.run() {
        let _ = outcome.to_string();
        graph.lower_bound(&machine).unwrap();
    }
}
