//! `tune(..)`.

use std::collections::HashSet;

use testkit::Isolated;
use variflow::prelude::*;

use crate::driver::{Driver, SEEDS};

/// A valley that runs across two of three parameters, with its bottom at 1 ms.
fn valley(variant: usize) -> f64 {
    let [a, b, c] = [variant / 40, variant / 8 % 5, variant % 8].map(|it| it as f64);
    1e-3 * (1.0
        + 0.12 * (a - 4.0).powi(2)
        + 0.1 * (b - a / 2.0 + 1.0).powi(2)
        + 0.05 * (c - 6.0).powi(2))
}

#[test]
fn two_hundred_combinations_are_searched_for_a_fifth_of_a_sweep() {
    let sweep: f64 = (0..200).map(valley).sum();
    for seed in SEEDS.take(5) {
        let mut driver = Driver::tuned(&[5, 5, 8], seed);
        (0..300).for_each(|_| _ = driver.call(1000, valley));
        let favourite = (0..200).max_by_key(|&it| driver.runs[it]).unwrap();
        assert!(valley(favourite) <= 1.05e-3, "seed {seed}");
        assert!(driver.trial_seconds < sweep / 5.0, "seed {seed}");

        // The search has stopped gaining, so it is back to the usual share.
        let before = driver.elapsed;
        (0..2000).for_each(|_| _ = driver.call(1000, valley));
        assert!(driver.elapsed - before < 2.0 * 1.05 * 1.04, "seed {seed}");
    }
}

#[test]
fn a_better_combination_that_is_invalid_now_does_not_stop_the_search() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::tuned(&[5, 5, 8], seed);
        let seconds = |variant| {
            if variant == 0 {
                0.5e-3
            } else {
                valley(variant)
            }
        };
        driver.script.invalid = (1..200).collect();
        (0..5).for_each(|_| _ = driver.call(1000, seconds));
        driver.script.invalid = vec![0];
        (0..300).for_each(|_| _ = driver.call(1000, seconds));
        let favourite = (0..200).max_by_key(|&it| driver.runs[it]).unwrap();
        assert!(valley(favourite) <= 1.05e-3, "seed {seed}");
    }
}

#[test]
fn a_machine_that_slows_down_does_not_start_the_search_again() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::tuned(&[5, 5, 8], seed);
        let tried = |driver: &Driver| driver.runs.iter().filter(|&&runs| runs > 0).count();
        (0..100).for_each(|_| _ = driver.call(1000, valley));
        let before = tried(&driver);
        (0..200).for_each(|_| _ = driver.call(1000, |it| 2.0 * valley(it)));
        let more = tried(&driver) - before;
        assert!(more < 15, "{more}, seed {seed}");
    }
}

#[test]
fn a_search_steps_over_invalid_combinations_and_in_time_leaves_a_false_bottom() {
    let mut driver = Driver::tuned(&[9], 1);
    driver.script.invalid = vec![4, 5];
    driver.repeat(
        50,
        1000,
        &[1.0, 9.0, 8.0, 7.0, 0.0, 0.0, 6.0, 5.0, 6.0].map(|it| it * 1e-3),
    );
    assert_eq!(driver.favourite(1000), 7);
    driver.repeat(
        5000,
        1000,
        &[1.0, 9.0, 8.0, 7.0, 0.0, 0.0, 6.0, 5.0, 6.0].map(|it| it * 1e-3),
    );
    assert_eq!(
        (driver.favourite(1000), driver.runs[4] + driver.runs[5]),
        (0, 0)
    );
}

#[component(work = items.len())]
fn total<T: Copy + Into<u64>>(items: &[T]) -> (u64, usize, bool) {
    #[variant]
    fn simple<T: Copy + Into<u64>>(items: &[T]) -> (u64, usize, bool) {
        (items.iter().map(|&it| it.into()).sum(), 0, false)
    }

    #[variant(tune(BACKWARDS = [false, true], STEP = [1, 2, 2 * 2]), valid_if = items.len().is_multiple_of(STEP))]
    fn chunks<const STEP: usize, T: Copy + Into<u64>, const BACKWARDS: bool>(
        items: &[T],
    ) -> (u64, usize, bool) {
        let chunks = items
            .as_chunks::<STEP>()
            .0
            .iter()
            .flatten()
            .map(|&it| it.into());
        (
            if BACKWARDS {
                chunks.rev().sum()
            } else {
                chunks.sum()
            },
            STEP,
            BACKWARDS,
        )
    }
}

#[variant(of = total<u8>, tune(STEP = [10, 9]))]
fn added<const STEP: usize>(items: &[u8]) -> (u64, usize, bool) {
    (items.iter().map(|&it| u64::from(it)).sum(), STEP, false)
}

#[test]
fn each_combination_is_a_variant_whose_condition_sees_its_values() {
    Isolated::new().run(|| {
        let names: Vec<_> = total::<u8>::variants().iter().map(|it| it.name()).collect();
        assert_eq!(
            names[..3],
            ["simple", "chunks<1, false>", "chunks<1, true>"]
        );
        assert_eq!(names[6..], ["chunks<2 * 2, true>", "added<10>", "added<9>"]);
        let forced = |name| total::call(&[1_u8; 6]).variant(name).run().ok();
        assert_eq!(forced("chunks<2,true>"), Some((6, 2, true)));
        assert_eq!(forced("added<9>"), Some((6, 9, false)));
        assert_eq!(forced("chunks<2 * 2, true>"), None);

        let ran: HashSet<_> = (0..200).map(|_| total(&[1_u32; 6])).collect();
        // Each function has its first run. How far the search then goes depends on the clock.
        assert!(
            ran.len() >= 2 && ran.iter().all(|it| it.0 == 6 && it.1 < 4),
            "{ran:?}"
        );
    });
}
