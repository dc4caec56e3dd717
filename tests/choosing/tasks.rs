//! What the chooser does for task components.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::Duration;

use testkit::{Isolated, is_child};
use variflow::prelude::*;

use crate::saving::process;

#[component]
fn update(tile: &mut Vector<u8>, caller: ThreadId) {
    #[variant]
    #[flow(RW, NA)]
    fn serial(tile: &mut [u8], caller: ThreadId) {
        if tile[0] == 1 {
            thread::sleep(Duration::from_millis(1));
            ON_CALLER.fetch_add(usize::from(thread::current().id() == caller), Relaxed);
        }
    }
}

static ON_CALLER: AtomicUsize = AtomicUsize::new(0);

#[test]
fn tiles_of_which_one_in_five_is_heavy_do_not_look_tiny() {
    Isolated::new().run(|| {
        let mut tiles: Vec<_> = (0..400)
            .map(|at| Vector::from([u8::from(at % 5 == 4)]))
            .collect();
        let mut while_submitting = 0;
        for _ in 0..4 {
            let before = ON_CALLER.load(Relaxed);
            tiles
                .iter_mut()
                .for_each(|tile| drop(update(tile, thread::current().id())));
            while_submitting += ON_CALLER.load(Relaxed) - before;
            variflow::wait_all().unwrap();
        }
        assert!(while_submitting <= 20, "{while_submitting} of 320");
        let explanation = update::call(&mut tiles[0], thread::current().id())
            .explain()
            .unwrap();
        let prediction = explanation.candidates[0].prediction.unwrap();
        assert!(
            prediction.run.unwrap() > 100e-6 && prediction.spread > 200e-6,
            "{explanation}"
        );
    });
}

#[component(work = y.len())]
fn ones(y: &mut Vector<f32>) -> &'static str {
    #[variant(prefer_if = y.len() == 3)]
    #[flow(W)]
    fn right(y: &mut [f32]) -> &'static str {
        thread::sleep(Duration::from_micros(100));
        y.fill(1.0);
        ""
    }

    #[variant(always_if = y.len() == 2)]
    #[flow(W)]
    fn wrong(y: &mut [f32]) -> &'static str {
        y.fill(2.0);
        ""
    }
}

fn first(length: usize) -> f32 {
    let mut y = Vector::zeros(length);
    ones(&mut y);
    y.read().unwrap()[0]
}

#[test]
fn a_task_follows_its_hints_and_a_pin() {
    Isolated::new().run(|| {
        assert!((0..100).all(|_| first(2) == 2.0));
        assert_eq!([first(3), first(3)], [1.0, 1.0]);
        ones::pin("right").unwrap();
        assert!((0..100).all(|_| [first(2), first(100)] == [1.0, 1.0]));
        ones::unpin();
        assert_eq!(first(2), 2.0);
    });
}

#[test]
fn a_variant_that_verify_found_wrong_is_not_chosen_again() {
    Isolated::new().run(|| {
        assert!((0..100).any(|_| first(100) == 2.0));
        let error = ones::call(&mut Vector::zeros(100)).verify().unwrap_err();
        assert_eq!(error.variant(), Some("wrong"));
        assert!((0..200).all(|_| [first(100), first(2)] == [1.0, 1.0]));
        let explanation = ones::call(&mut Vector::zeros(100)).explain().unwrap();
        assert!(
            explanation
                .to_string()
                .contains("`verify()` found it wrong")
        );
    });
}

#[test]
fn frozen_built_in_components_give_the_same_bits_in_every_call_and_process() {
    let items = || Vector::from(Vec::from_iter((1..200_000).map(|it| 1.0 / it as f32)));
    let dot = |x: &Vector<f32>| {
        let mut result = Scalar::new(0.0);
        variflow::linalg::dot(x, x, &mut result);
        result.get().unwrap().to_bits()
    };
    process().run(|| {
        let x = items();
        variflow::train(|| _ = dot(&x)).unwrap();
    });
    let bits = [(); 2].map(|()| {
        process().eval(|| {
            variflow::Settings::new().explore(false).apply().unwrap();
            let (x, recording) = (items(), variflow::statistics::Statistics::record());
            let first = dot(&x);
            assert!((0..100).all(|_| dot(&x) == first));
            assert_eq!(recording.statistics().variants.len(), 1);
            first
        })
    });
    assert!(is_child() || bits[0] == bits[1]);
}

#[component]
fn nothing(x: &mut Vector<u8>) {
    #[variant(parallel)]
    #[flow(RW)]
    fn team(_: &mut [u8]) {}
}

#[test]
fn a_parallel_variant_pays_for_waking_its_team() {
    Isolated::new().env("VARIFLOW_CORES", "2").run(|| {
        let mut x = Vector::zeros(1);
        // A call that has to start with one worker has no team, and is another candidate.
        let sample = (0..100).find_map(|_| {
            let recording = variflow::statistics::Statistics::record();
            nothing(&mut x).wait().unwrap();
            let explanation = nothing::call(&mut x).explain().unwrap();
            let prediction = explanation.candidates[0].prediction?;
            let inside = recording.statistics().variants[0].seconds;
            (prediction.samples > 0).then_some((prediction.run?, inside))
        });
        assert!(sample.is_some_and(|it| it.0 > it.1), "{sample:?}");
    });
}
