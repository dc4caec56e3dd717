//! Objects, results that later calls take, and a sparse matrix's values.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use testkit::Isolated;
use variflow::prelude::*;
use variflow::simulate::{Graph, Machine, Simulation};
use variflow::{Error, ErrorKind, Result};

/// It is neither `Clone` nor `PartialEq`.
struct Log(Vec<String>);

/// Holds a call until the test lets it go.
type Gate = Option<Receiver<()>>;

#[component]
fn append(log: &mut Object<Log>, word: &Object<String>) {
    #[variant(valid_if = word.contents().is_some_and(|word| !word.is_empty()))]
    #[flow(RW, R)]
    fn serial(log: &mut Log, word: &str) {
        log.0.push(word.into());
    }
}

#[component]
fn parse(gate: Gate, text: &Object<String>) -> u32 {
    #[variant]
    #[flow(NA, R)]
    fn serial(gate: &Gate, text: &str) -> Result<u32> {
        gate.iter().for_each(|gate| gate.recv().unwrap());
        text.parse().map_err(Error::other)
    }
}

#[component]
fn successor(number: &Scalar<u32>) -> String {
    #[variant]
    #[flow(R)]
    fn serial(number: &u32) -> String {
        (number + 1).to_string()
    }
}

#[component]
fn clear(text: &mut Object<String>) {
    #[variant]
    #[flow(W)]
    fn serial(text: &mut String) {
        text.clear();
    }
}

fn text(text: &str) -> Object<String> {
    Object::new(text.into())
}

#[test]
fn calls_use_an_object_in_program_order() -> Result<()> {
    let (mut log, mut word) = (Object::new(Log(Vec::new())), text("0"));
    for step in 1..200 {
        append(&mut log, &word);
        *word.write()? = step.to_string();
    }
    assert!(
        log.read()?
            .0
            .iter()
            .map(|it| it.parse())
            .eq((0..199).map(Ok))
    );
    flow_call!(|#[RW] log: &mut Log| log.0.truncate(1))?;
    assert_eq!(log.into_inner()?.0, ["0"]);
    assert_eq!(format!("{word:?}"), r#"Object("199")"#);
    Ok(())
}

#[test]
fn a_vec_in_an_object_can_be_received_as_a_slice() -> Result<()> {
    #[flow(R, RW)]
    fn add(from: &[u8], to: &mut [u8]) {
        to[0] += from[1];
    }

    let mut to = Object::new(vec![10]);
    add(&Object::new(vec![1, 2]), &mut to)?;
    assert_eq!(to.into_inner()?, [12]);
    Ok(())
}

#[test]
fn a_result_is_an_input_before_it_exists() -> Result<()> {
    // The call that waits at the gate must not run on this thread.
    Isolated::new().env("VARIFLOW_INLINE", "0").run(|| {
        let (open, gate) = channel();
        let number = parse::call(Some(gate), &text("41")).submit_as_scalar();
        let (next, mut log) = (
            successor::call(&number).submit_as_object(),
            Object::new(Log(Vec::new())),
        );
        let last = append(&mut log, &next);
        assert_eq!(
            (last.is_finished(), &*format!("{next:?}")),
            (false, "Object(pending)")
        );
        drop((number, next));
        open.send(()).unwrap();
        assert_eq!(log.read().unwrap().0, ["42"]);
    });
    Ok(())
}

#[test]
fn a_failure_poisons_every_consumer_until_the_value_is_replaced() -> Result<()> {
    let mut word = text("not a number");
    for _ in 0..2000 {
        word = successor::call(&parse::call(None, &word).submit_as_scalar()).submit_as_object();
    }
    let mut log = Object::new(Log(Vec::new()));
    append(&mut log, &word);
    for error in [
        word.read().err(),
        word.clone().into_inner().err(),
        log.write().err(),
    ] {
        assert!(
            error
                .unwrap()
                .downcast_ref::<std::num::ParseIntError>()
                .is_some()
        );
    }
    // There is no value for `W` to lend.
    let error = clear(&mut word).wait().unwrap_err();
    assert!(
        error.to_string().contains("an object that has a value"),
        "{error}"
    );
    word.set("again".into())?;
    log.set(Log(Vec::new()))?;
    append(&mut log, &word);
    assert_eq!(log.into_inner()?.0, ["again"]);

    clear::call(&mut word)
        .variant("none")
        .submit()
        .wait()
        .unwrap_err();
    let mut copy = word.clone();
    assert!(copy.read().is_err());
    clear(&mut copy);
    assert_eq!(copy.read()?, "");
    Ok(())
}

#[derive(Operand)]
struct Pair {
    shared: Object<Arc<()>>,
    /// A field that `verify()` could not copy.
    log: Object<Log>,
}

#[test]
fn a_value_is_dropped_once() -> Result<()> {
    #[flow(R)]
    fn count((shared, _): (&Arc<()>, &Log)) -> usize {
        Arc::strong_count(shared)
    }

    let witness = Arc::new(());
    let mut pair = Pair {
        shared: Object::new(Arc::clone(&witness)),
        log: Object::new(Log(Vec::new())),
    };
    pair.shared.set(Arc::clone(&witness))?;
    assert_eq!(count(&pair)?, 2);
    drop(pair);
    assert_eq!(Arc::strong_count(&witness), 1);
    Ok(())
}

#[component]
fn extend(by: f64, lists: &mut [&mut Object<Vec<f64>>]) {
    #[variant]
    #[flow(NA, RW)]
    fn exact(_: f64, lists: Vec<&mut Vec<f64>>) {
        lists.into_iter().for_each(|list| list.push(1.0));
    }

    #[variant]
    #[flow(NA, RW)]
    fn rough(by: f64, lists: Vec<&mut Vec<f64>>) {
        for (list, error) in lists.into_iter().zip([0.0, by]) {
            list.push(1.0 + error);
        }
    }
}

#[test]
fn verify_compares_objects_and_leaves_them_alone() -> Result<()> {
    let (mut a, mut b) = (Object::new(vec![2.0]), Object::default());
    assert_eq!(
        extend::call(1e-12, &mut [&mut a, &mut b])
            .verify()?
            .agreed()
            .len(),
        2
    );
    let error = extend::call(0.5, &mut [&mut a, &mut b])
        .verify()
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.variant()),
        (ErrorKind::Mismatch, Some("rough"))
    );
    assert!(
        error
            .to_string()
            .contains("container 1 of `lists` is one value"),
        "{error}"
    );
    assert_eq!((a.into_inner()?, b.into_inner()?), (vec![2.0], vec![]));
    Ok(())
}

#[test]
fn a_simulated_trace_keeps_the_order_that_results_and_lists_make() {
    let through_results = || {
        let mut word = text("0");
        for _ in 0..5 {
            word = successor::call(&parse::call(None, &word).submit_as_scalar()).submit_as_object();
        }
    };
    let through_lists = || {
        let mut shared = Object::default();
        (0..10).for_each(|_| drop(extend(0.0, &mut [&mut Object::default(), &mut shared])));
    };
    for program in [through_results as fn(), through_lists] {
        let file = testkit::shared_dir().join("chain.json");
        Isolated::new().env("VARIFLOW_TRACE", &file).run(|| {
            program();
            variflow::wait_all().unwrap();
        });
        if !testkit::is_child() {
            let (graph, machine) = (Graph::recorded(&file).unwrap(), Machine::new(8, 0).unwrap());
            let outcome = Simulation::new(&graph, &machine).run().unwrap();
            // A chain keeps at most one core busy.
            assert!(
                graph.calls() == 10 && outcome.core_utilisation <= 1.001 / 8.0,
                "{outcome}"
            );
        }
    }
}

/// Divides each row by its sum.
#[component]
fn normalise(a: &mut Matrix<f64>) {
    #[variant]
    #[flow(RW)]
    fn serial(mut a: CsrMut<f64>) {
        for row in 0..a.rows() {
            let sum: f64 = a.as_csr().row(row).1.iter().sum();
            a.row_mut(row).1.iter_mut().for_each(|value| *value /= sum);
        }
    }
}

#[test]
fn a_call_writes_the_values_of_a_sparse_matrix() -> Result<()> {
    let (offsets, columns) = ([0, 2, 3], [0, 2, 1]);
    let mut a = Matrix::from_csr(2, 3, offsets.into(), columns.into(), vec![1.0, 0.0, 2.0])?;
    a.write_csr()?.values_mut()[1] = 3.0;
    let same_pattern = a.clone();
    normalise::call(&mut a).verify()?;
    normalise(&mut a);
    assert_eq!(
        (a.read()?, same_pattern.read()?),
        (&[0.25, 0.75, 1.0][..], &[1.0, 3.0, 2.0][..])
    );
    assert_eq!(a.read_csr()?.columns(), columns);

    let mut values = [4.0, 4.0, 4.0];
    normalise::run(CsrMut::new(2, 3, &offsets, &columns, &mut values)?)?;
    assert_eq!(values, [0.5, 0.5, 1.0]);
    assert!(CsrMut::new(2, 2, &offsets, &columns, &mut values).is_err());

    let mut dense = a.to_dense()?;
    assert_eq!(
        dense.write_csr().unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    assert_eq!(
        normalise(&mut dense).wait().unwrap_err().kind(),
        ErrorKind::NoValidVariant
    );
    Ok(())
}

/// Returns how many entries there were before its own.
#[component]
fn enter(
    gate: &Scalar<u32>,
    #[commute] entries: &mut Object<Vec<u32>>,
    #[commute] counts: &mut [&mut Scalar<u32>],
    #[reduce(sum)] total: &mut Scalar<u32>,
) -> usize {
    #[variant]
    #[flow(R, RW, RW, RW)]
    fn serial(
        entry: &u32,
        entries: &mut Vec<u32>,
        counts: Vec<&mut u32>,
        total: &mut u32,
    ) -> usize {
        entries.push(*entry);
        counts.into_iter().for_each(|count| *count += 1);
        *total += entry;
        entries.len() - 1
    }
}

#[test]
fn calls_whose_results_are_kept_still_commute_on_objects_and_lists() {
    let process = Isolated::new().env("VARIFLOW_INLINE", "0");
    process.env("VARIFLOW_CORES", "2").run(|| {
        let (open, gate) = channel();
        let late = parse::call(Some(gate), &text("1")).submit_as_scalar();
        let (mut entries, mut count, mut total) = <(Object<_>, _, _)>::default();
        let [first, second] = [late, Scalar::new(2)].map(|entry| {
            enter::call(&entry, &mut entries, &mut [&mut count], &mut total).submit_as_object()
        });
        // The gate opens once the second call has overtaken the first, which waits behind it.
        assert_eq!(signal(open, &second).wait().unwrap(), 0);
        assert_eq!(
            (*first.read().unwrap(), &entries.read().unwrap()[..]),
            (1, &[2, 1][..])
        );
        assert_eq!((count.get().unwrap(), total.get().unwrap()), (2, 3));
    });
}

#[component]
fn signal(open: Sender<()>, after: &Object<usize>) -> usize {
    #[variant]
    #[flow(NA, R)]
    fn serial(open: &Sender<()>, after: &usize) -> usize {
        open.send(()).unwrap();
        *after
    }
}
