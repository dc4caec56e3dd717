//! A hinted component's first calls, which set nothing up unless something could overrule the hints.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::{Isolated, is_child, shared_dir};
use tracing::{Event, Metadata, Subscriber, span};
use variflow::prelude::*;
use variflow::statistics::Statistics;
use variflow_core::model;

use crate::saving::process;

#[component(work = millis)]
fn pause(millis: u64) -> &'static str {
    #[variant]
    fn quick(_: u64) -> &'static str {
        "quick"
    }

    #[variant(prefer_if = true)]
    fn guessed(millis: u64) -> &'static str {
        sleep(Duration::from_millis(millis));
        "guessed"
    }
}

#[test]
fn a_model_is_made_only_once_the_calls_have_added_up() {
    Isolated::new().run(|| {
        let start = Instant::now();
        assert_eq!([pause(0), pause(0)], ["guessed"; 2]);
        // Unless the thread was pre-empted.
        assert!(model::all().is_empty() || start.elapsed() >= Duration::from_millis(5));
        (0..255).for_each(|_| _ = pause(0));
        assert_eq!(model::all().len(), 1);
    });
    Isolated::new().run(|| {
        (0..4).for_each(|_| _ = pause(2));
        assert_eq!(model::all().len(), 1);
    });
}

#[test]
fn one_long_call_is_saved_and_a_better_variant_gets_the_next_first_call() {
    process().run(|| _ = pause(20));
    process().run(|| {
        let explanation = pause::call(20).explain().unwrap();
        assert_eq!(explanation.candidates[1].prediction.unwrap().samples, 1);
        variflow::train(|| _ = pause(20)).unwrap();
    });
    process().run(|| assert_eq!(pause(20), "quick"));
}

#[component]
fn stall(millis: u64) {
    #[variant(prefer_if = true)]
    fn guessed(millis: u64) {
        sleep(Duration::from_millis(millis));
    }

    #[variant]
    fn other(_: u64) {}
}

#[test]
fn a_disaster_among_the_first_calls_is_not_taken_for_a_cold_start() {
    let estimate = || {
        [0, 0, 0, 200].into_iter().for_each(stall);
        // A slow call counts for good once it has recurred.
        for millis in [0, 200, 0] {
            stall::call(millis).variant("guessed").run().unwrap();
        }
        let explanation = stall::call(0).explain().unwrap();
        explanation.candidates[0].prediction.unwrap().run.unwrap()
    };
    // Several pre-emptions could explain a wait this short, so one process may not show it.
    let is_remembered = |_| Isolated::new().eval(estimate) > 1e-3;
    assert!((0..20).any(is_remembered));
}

#[test]
fn a_pin_holds_from_the_next_call_on() {
    let pinned = Isolated::new().env("VARIFLOW_PIN", "pause=quick");
    pinned.run(|| assert_eq!(pause(0), "quick"));
    Isolated::new().run(|| {
        assert_eq!(pause(0), "guessed");
        pause::pin("quick").unwrap();
        assert_eq!(pause(0), "quick");
    });
}

static SPANS: AtomicUsize = AtomicUsize::new(0);

struct Counter;

impl Subscriber for Counter {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(SPANS.fetch_add(1, Relaxed) as u64 + 1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn every_listener_hears_of_the_next_call() {
    Isolated::new().run(|| {
        pause(0);
        let recording = Statistics::record();
        pause(0);
        assert_eq!(recording.statistics().variants[0].calls, 1);
    });
    Isolated::new().run(|| {
        pause(0);
        tracing::subscriber::with_default(Counter, || pause(0));
        assert_eq!(SPANS.load(Relaxed), 1);
    });
    let file = shared_dir().join("trace.json");
    let traced = Isolated::new().env("VARIFLOW_TRACE", &file);
    traced.run(|| _ = pause(0));
    assert!(is_child() || std::fs::read_to_string(file).unwrap().contains("guessed"));
}

#[component]
fn side() -> &'static str {
    #[variant(prefer_if = true)]
    fn inside() -> &'static str {
        "inside"
    }
}

#[variant(of = side, always_if = true)]
fn outside() -> &'static str {
    "outside"
}

#[test]
fn a_variant_outside_the_body_is_not_passed_over() {
    Isolated::new().run(|| assert_eq!(side(), "outside"));
}
