//! What a `tracing` subscriber, the trace file and the statistics are told.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

mod pieces;

use std::collections::BTreeSet;
use std::fmt::{Debug, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::Value;
use testkit::Isolated;
use tracing::span::{Attributes, Id, Record};
use variflow::prelude::*;
use variflow::simulate::{Graph, Machine, Simulation};
use variflow::statistics::Statistics;
use variflow::{ErrorKind, wait_all};

#[component]
fn touch(x: &mut Vector<u8>) {
    #[variant]
    #[flow(RW)]
    fn serial(x: &mut [u8]) {
        x[0] = x[0].wrapping_add(1);
    }

    #[variant]
    #[flow(GRW)]
    fn cuda(_gpu: &Gpu, _x: GpuSliceMut<u8>) {}
}

#[component]
fn double(x: u32) -> u32 {
    #[variant]
    fn shift(x: u32) -> u32 {
        x << 1
    }
}

/// A GPU with room for one of the two vectors of [`evicting_program`].
#[cfg(target_os = "linux")]
fn small_gpu() -> Isolated {
    Isolated::new().gpus(1).env("VARIFLOW_GPU_MEMORY", "1500")
}

fn evicting_program() {
    let context = Context::builder("side").workers(3).build().unwrap();
    let (mut x, mut y) = (Vector::zeros(1000), Vector::zeros(1000));
    touch::call(&mut x).gpu(0).submit().wait().unwrap();
    touch::call(&mut y).gpu(0).submit().wait().unwrap();
    touch::call(&mut y).variant("serial").on(&context).submit();
    assert_eq!(double(2), 4);
    wait_all().unwrap();
}

fn trace_file() -> PathBuf {
    testkit::shared_dir().join("run.json")
}

fn events(text: &str, category: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_str(text).unwrap();
    all.into_iter()
        .filter(|event| event["cat"] == category)
        .collect()
}

#[test]
fn statistics_count_every_call_tiny_and_plain_ones_too() {
    Isolated::new().env("VARIFLOW_CORES", "2").run(|| {
        let mut x = Vector::zeros(1);
        let mut calls = || (0..3000).for_each(|i| drop((touch(&mut x), double(i))));
        calls();
        wait_all().unwrap();
        let recording = Statistics::record();
        calls();
        touch(&mut Vector::new()).wait().unwrap_err();
        wait_all().unwrap();
        let totals = recording.statistics();
        let rows = totals
            .variants
            .iter()
            .map(|row| (row.component, row.calls, row.failures));
        assert_eq!(
            Vec::from_iter(rows),
            [("double", 3000, 0), ("touch", 3001, 1)]
        );
        let [cpu] = &totals.workers[..] else {
            panic!("{totals}")
        };
        assert!((cpu.busy - totals.variants[1].seconds).abs() < 1e-9);
        assert!((cpu.busy + cpu.idle) / totals.seconds > 1.5, "{totals}");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn statistics_count_bytes_for_each_link() {
    small_gpu().run(|| {
        let recording = Statistics::record();
        evicting_program();
        let totals = recording.statistics();
        let links = totals
            .links
            .iter()
            .map(|link| (link.from, link.to, link.copies, link.bytes));
        assert_eq!(
            Vec::from_iter(links),
            [(None, Some(0), 2, 2000), (Some(0), None, 2, 2000)]
        );
        assert_eq!(totals.evictions, 1);
        assert!(totals.to_string().contains("host to GPU 0"));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_trace_has_a_track_for_each_worker_and_stream() {
    small_gpu()
        .env("VARIFLOW_TRACE", trace_file())
        .run(evicting_program);
    let text = std::fs::read_to_string(trace_file()).unwrap();
    let all: Vec<Value> = serde_json::from_str(&text).unwrap();
    assert_eq!(all[0]["args"]["version"], 1);
    let track = |call: &Value| {
        let mut names = all.iter().filter(|event| event["name"] == "thread_name");
        names.find(|event| event["tid"] == call["tid"]).unwrap()["args"]["name"].to_string()
    };
    let tasks = events(&text, "call")
        .into_iter()
        .filter(|call| call["name"] == "touch");
    let tracks: Vec<_> = tasks.map(|call| track(&call)).collect();
    assert_eq!(
        tracks,
        [
            r#""GPU 0 stream 0""#,
            r#""GPU 0 stream 0""#,
            r#""side worker 0""#
        ]
    );
    assert_eq!(
        (events(&text, "copy").len(), events(&text, "eviction").len()),
        (4, 1)
    );
    let mut copiers = events(&text, "copy").into_iter().map(|copy| track(&copy));
    assert!(copiers.any(|track| track == r#""GPU 0 stager""#));
    let sizes = events(&text, "context");
    assert!(
        sizes
            .iter()
            .any(|size| size["name"] == "side" && size["args"]["workers"] == 3)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_trace_of_a_killed_run_opens_and_simulates() {
    let outcome = Isolated::new()
        .env("VARIFLOW_TRACE", trace_file())
        .output(|| {
            let mut x = Vector::zeros(1);
            (0..10).for_each(|_| drop(touch(&mut x)));
            while std::fs::read_to_string(trace_file())
                .unwrap()
                .matches("serial\":")
                .count()
                < 10
            {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            // SAFETY: it only ends this process.
            unsafe { libc::raise(libc::SIGKILL) };
        });
    assert_eq!(outcome.status.code(), None);
    // The format lets the closing bracket be missing.
    let calls = events(
        &(std::fs::read_to_string(trace_file()).unwrap() + "]"),
        "call",
    );
    let recorded: f64 = calls
        .iter()
        .map(|call| call["dur"].as_f64().unwrap() * 1e-6)
        .sum();
    let graph = Graph::recorded(trace_file()).unwrap();
    let outcome = Simulation::new(&graph, &Machine::new(8, 0).unwrap())
        .run()
        .unwrap();
    assert_eq!(graph.calls(), 10);
    assert!(outcome.seconds >= 0.999 * recorded, "the calls are a chain");
}

#[test]
fn a_trace_that_cannot_be_written_is_a_bad_setting() {
    Isolated::new()
        .env("VARIFLOW_TRACE", trace_file().join("below"))
        .run(|| {
            let error = touch(&mut Vector::zeros(1)).wait().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Setting);
            assert!(error.to_string().contains("VARIFLOW_TRACE"), "{error}");
        });
}

static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Listener;

struct Text(String);

impl tracing::field::Visit for Text {
    fn record_debug(&mut self, field: &tracing::field::Field, value: &dyn Debug) {
        write!(self.0, "{field}={value:?} ").unwrap();
    }
}

impl tracing::Subscriber for Listener {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        metadata.target() == "variflow"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut text = Text(format!("span={} ", span.metadata().name()));
        span.record(&mut text);
        HEARD.lock().unwrap().push(text.0);
        Id::from_u64(1)
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut text = Text(String::new());
        event.record(&mut text);
        HEARD.lock().unwrap().push(text.0);
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
#[cfg(target_os = "linux")]
fn a_subscriber_hears_of_calls_choices_copies_evictions_and_resizes() {
    small_gpu().run(|| {
        tracing::subscriber::set_global_default(Listener).unwrap();
        evicting_program();
        let heard = HEARD.lock().unwrap().clone();
        let kinds: BTreeSet<_> = heard
            .iter()
            .flat_map(|line| line.split(' ').next())
            .collect();
        let events = ["choice", "copy", "eviction", "resize"].map(|it| format!("message={it}"));
        assert_eq!(
            kinds,
            events
                .iter()
                .map(String::as_str)
                .chain(["span=call"])
                .collect()
        );
        assert_eq!(
            heard
                .iter()
                .filter(|line| line.starts_with("span=call"))
                .count(),
            4
        );
        assert!(
            heard
                .iter()
                .any(|line| line.contains(r#"variant="cuda" context="default" gpu=0"#))
        );
    });
}
