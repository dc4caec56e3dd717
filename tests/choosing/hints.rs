//! `always_if`, `prefer_if` and `cost`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use testkit::Isolated;
use variflow::prelude::*;

use crate::driver::{Driver, SEEDS};
use crate::growth::sort_seconds;

#[test]
fn right_thresholds_cost_under_three_percent_from_the_first_call_on() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(3, seed);
        (driver.noise, driver.script.preferred) = (0.0, Some(1));
        for call in 1..=20_000 {
            driver.call(1000, |variant| [400e-6, 100e-6, 130e-6][variant]);
            let ratio = driver.elapsed / (f64::from(call) * 100e-6);
            assert!(ratio < 1.03, "{ratio} after {call} calls");
        }
        assert!(driver.runs[0] > 0 && driver.runs[2] > 0);
    }
}

#[test]
fn wrong_thresholds_give_way_to_measurements() {
    let mut driver = Driver::new(2, 1);
    driver.script.preferred = Some(0);
    driver.repeat(100, 1000, &[1e-3, 0.5e-3]);
    assert_eq!(driver.runs, [100, 0]);
    driver.repeat(900, 1000, &[1e-3, 0.5e-3]);
    assert!(driver.runs[1] > 600, "{:?}", driver.runs);
}

#[test]
fn a_difference_that_the_clock_cannot_tell_does_not_overrule_a_hint() {
    let mut driver = Driver::new(2, 1);
    driver.script.preferred = Some(0);
    driver.repeat(500_000, 1000, &[50e-9, 40e-9]);
    assert!((1..5000).contains(&driver.runs[1]), "{:?}", driver.runs);
}

#[test]
fn what_a_variant_does_on_the_inputs_that_it_is_preferred_for_says_nothing_of_the_rest() {
    let mut driver = Driver::new(2, 1);
    let mut wrong = 0;
    for call in 0..200 {
        let is_sorted = call % 2 == 0;
        driver.script.preferred = Some(usize::from(is_sorted));
        let ran = driver.call(1000, |it| {
            [100e-6, if is_sorted { 1e-6 } else { 50e-3 }][it]
        });
        wrong += usize::from(ran != usize::from(is_sorted));
    }
    assert_eq!(wrong, 0);
}

#[test]
fn cost_orders_the_first_runs_and_bounds_the_trials() {
    let mut sort = Driver::new(2, 1);
    let mut run = |length: u64| {
        let n = length as f64;
        sort.script.costs = vec![n * n / 4.0, n * n.log2()];
        sort.call(length, |variant| sort_seconds(variant == 0, length))
    };
    assert!((0..1000).all(|_| run(1_000_000) == 1));
    assert_eq!(run(8), 0);
}

static CLASSES: AtomicUsize = AtomicUsize::new(0);

#[component(work = items.len(), class = CLASSES.fetch_add(1, Relaxed) == usize::MAX)]
fn name(items: &[u32]) -> &'static str {
    #[variant(cost = items.len().pow(2))]
    fn general(items: &[u32]) -> &'static str {
        std::hint::black_box(items);
        "general"
    }

    #[variant(valid_if = !items.is_empty(), always_if = items[0] == 7, cost = 1e9)]
    fn lucky(items: &[u32]) -> &'static str {
        std::hint::black_box(items);
        "lucky"
    }

    #[variant(prefer_if = items.len() >= 4, cost = items.len())]
    fn wide(items: &[u32]) -> &'static str {
        std::hint::black_box(items);
        "wide"
    }
}

#[test]
fn always_if_decides_with_no_model() {
    Isolated::new().run(|| {
        assert!((0..300).all(|_| name(&[7, 0, 0, 0]) == "lucky"));
        CLASSES.store(0, Relaxed);
        assert!((0..10_000).all(|_| name(&[7, 0, 0, 0]) == "lucky"));
        assert_eq!(CLASSES.load(Relaxed), 0);
        let explanation = name::call(&[7, 0, 0, 0]).explain().unwrap();
        assert_eq!(
            explanation.hint.unwrap(),
            "`lucky` has `always_if = items[0] == 7`"
        );
        assert_eq!(explanation.candidates[1].prediction.unwrap().samples, 0);
        assert_eq!(
            name::call(&[7]).variant("general").run().unwrap(),
            "general"
        );
        // The hint is not evaluated where its variant is not valid.
        assert_ne!(name(&[]), "lucky");
    });
}

#[test]
fn prefer_if_and_then_cost_pick_the_first_run() {
    Isolated::new().run(|| {
        let explanation = name::call(&[0; 4]).explain().unwrap();
        assert!(
            explanation
                .to_string()
                .ends_with("`wide` has `prefer_if = items.len() >= 4`")
        );
        assert!(!explanation.is_trial);
        assert_eq!([name(&[0; 4]), name(&[0; 4]), name(&[0; 3])], ["wide"; 3]);
    });
}

#[component]
fn side(n: u32) -> &'static str {
    #[variant]
    fn inside(_: u32) -> &'static str {
        "inside"
    }
}

#[variant(of = side, always_if = n == 1, prefer_if = n == 2)]
fn outside(n: u32) -> &'static str {
    std::hint::black_box(n);
    "outside"
}

#[test]
fn a_variant_outside_the_body_has_hints_too() {
    Isolated::new().run(|| {
        assert_eq!(
            [side(0), side(2), side(2)],
            ["inside", "outside", "outside"]
        );
        assert!((0..10_000).all(|_| side(1) == "outside"));
    });
}
