//! The simulator on several machines, with graphs whose outcome can be worked out by hand.

use variflow::Access::{Read, ReadWrite, Write};
use variflow::hypervisor::Speed;
use variflow::simulate::{Call, Cost, Graph, Machine, Network, Outcome, Simulation};

use crate::support::assert_invalid;

const SECOND: Cost = Cost::new().core(1.0);

/// A message of `n` bytes takes `n` seconds, and then half a second more.
fn slow(machines: usize) -> Network {
    Network::new(machines).bandwidth(1.0).latency(0.5)
}

fn run(graph: &Graph, network: Network) -> Outcome {
    let machine = Machine::new(1, 0).unwrap();
    Simulation::new(graph, &machine)
        .network(network)
        .run()
        .unwrap()
}

fn call() -> Call<'static> {
    Call::new("call", SECOND)
}

#[test]
fn a_version_is_sent_once_and_beside_the_calls() {
    let mut graph = Graph::new();
    let (x, y) = (graph.container_on(0, 2), graph.container_on(1, 4));
    for _ in 0..2 {
        graph.call(call().operand(x, ReadWrite));
        (0..3).for_each(|_| _ = graph.call(call().operand(x, Read).operand(y, ReadWrite)));
    }
    // The second message waits until the first has been read: 1 + 2 * (2.5 + 3).
    let outcome = run(&graph, slow(2));
    assert_eq!(
        (outcome.seconds, outcome.messages, outcome.bytes_sent),
        (12.0, 2, 4)
    );
    assert_eq!(outcome.contexts[0].calls_on_cores, 8);
    assert_eq!(outcome.core_utilisation, 8.0 / 24.0);
}

#[test]
fn an_urgent_message_goes_first_and_a_second_output_goes_back() {
    let mut graph = Graph::new();
    let [dull, urgent] = [(); 2].map(|()| graph.container_on(0, 10));
    let outputs = [1, 2].map(|machine| graph.container_on(machine, 1));
    graph.call(call().operand(dull, Write).operand(urgent, Write));
    graph.call(call().operand(dull, Read).operand(outputs[0], Write));
    let long = Call::new("long", Cost::new().core(100.0)).priority(1);
    graph.call(long.operand(urgent, Read).operand(outputs[1], Write));
    assert_eq!(run(&graph, slow(3)).seconds, 1.0 + 10.5 + 100.0);

    let mut graph = Graph::new();
    let (small, large) = (graph.container_on(0, 1), graph.container_on(1, 2));
    graph.call(call().operand(small, Write).operand(large, Write));
    assert_eq!(run(&graph, slow(2)).seconds, 1.0 + 1.5);
}

#[test]
fn a_reduction_and_a_broadcast_take_a_tree_each() {
    let mut graph = Graph::new();
    let total = graph.container_on(0, 0);
    for machine in 0..8 {
        let part = graph.container_on(machine, 100);
        graph.call(call().operand(part, Read).reduce(total));
    }
    // It writes nothing, so every machine runs it.
    graph.call(call().operand(total, Read));
    let outcome = run(&graph, slow(8));
    assert_eq!(
        (outcome.seconds, outcome.messages),
        (1.0 + 6.0 * 0.5 + 1.0, 14)
    );
    assert_eq!(outcome.contexts[0].calls_on_cores, 16);
}

#[test]
fn every_machine_walks_past_every_call_and_hears_of_those_that_it_waits_for() {
    let mut graph = Graph::new();
    let (x, y) = (graph.container_on(0, 1), graph.container_on(1, 1));
    let calls = Vec::from_iter((0..10).map(|_| graph.call(call().operand(x, ReadWrite))));
    let mut waiting = graph.clone();
    graph.call(call().operand(y, ReadWrite));
    assert_eq!(run(&graph, slow(2)).seconds, 10.0);
    assert_eq!(run(&graph, slow(2).walk(2.0)).seconds, 11.0 * 2.0 + 1.0);

    waiting.wait("default", calls[9]);
    waiting.call(call().operand(y, ReadWrite));
    assert_eq!(run(&waiting, slow(2)).seconds, 10.0 + 0.5 + 1.0);
}

#[test]
fn data_on_a_gpu_goes_through_both_hosts() {
    let mut graph = Graph::new();
    let (x, y) = (graph.container_on(0, 1000), graph.container_on(1, 0));
    let on_gpu = || Call::new("call", Cost::new().gpu(1.0));
    graph.call(on_gpu().operand(x, Write));
    graph.call(on_gpu().operand(x, Read).operand(y, Write));
    let machine = Machine::new(1, 1).unwrap();
    let outcome = Simulation::new(&graph, &machine)
        .network(Network::new(2))
        .run()
        .unwrap();
    assert_eq!((outcome.bytes_moved, outcome.bytes_sent), (2000, 1000));
    assert!((2.0..2.001).contains(&outcome.seconds), "{outcome}");
}

#[test]
fn mistakes_are_errors() {
    let (mut graph, machine) = (Graph::new(), Machine::new(1, 0).unwrap());
    let (x, local) = (graph.container_on(1, 1), graph.container(1));
    graph.call(call().operand(x, Write));
    let on = |graph: &Graph, network| Simulation::new(graph, &machine).network(network).run();
    assert_invalid(on(&graph, slow(1)), "container 0 is on machine 1");
    assert_invalid(on(&graph, slow(0)), "machines, and not 0");
    assert_invalid(on(&graph, slow(2).latency(-1.0)), "no latency of -1");
    assert_invalid(on(&graph, slow(2).bandwidth(f64::NAN)), "and not NaN");
    let simulation = || Simulation::new(&graph, &machine).network(slow(2));
    assert_invalid(
        simulation().context("default", [], []).run(),
        "call 0, of `call`",
    );
    let supervised = simulation()
        .context("default", [0], [])
        .hypervisor(Speed::default());
    assert_invalid(supervised.run(), "hypervisor cannot");
    drop(supervised);
    graph.call(call().operand(x, Write).operand(local, Write));
    assert_invalid(on(&graph, slow(2)), "call 1, of `call`, writes both");
}
