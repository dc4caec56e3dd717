//! What is expected of a variant at sizes where it has not run, in virtual time.

use variflow_core::model::WorkerKind;

use crate::driver::{Driver, SEEDS};

pub fn sort_seconds(quadratic: bool, length: u64) -> f64 {
    let n = length as f64;
    if quadratic {
        10e-9 + 0.2e-9 * n * n
    } else {
        60e-9 + 2e-9 * n * n.log2()
    }
}

#[test]
fn a_quadratic_variant_that_wins_on_small_inputs_is_never_tried_on_a_huge_one() {
    const HUGE: u64 = 10_000_000;
    let histories: [&[u64]; 4] = [&[16], &[4, 16, 48], &[16, 1000], &[16, 200, 3000, 50_000]];
    for (seed, quadratic) in SEEDS.take(2).flat_map(|seed| [(seed, 0), (seed, 1)]) {
        // One small size says nothing of growth, so then the first variant is the one trusted.
        for lengths in histories.into_iter().skip(1 - quadratic) {
            let mut sort = Driver::new(2, seed);
            for &length in lengths {
                for _ in 0..300 {
                    sort.call(length, |variant| sort_seconds(variant == quadratic, length));
                }
            }
            assert_eq!(sort.favourite(16), quadratic);
            for call in 0..2000 {
                let ran = sort.call(HUGE, |variant| sort_seconds(variant == quadratic, HUGE));
                assert_ne!(ran, quadratic, "call {call} after {lengths:?}, seed {seed}");
            }
        }
    }
}

#[test]
fn a_quadratic_variant_that_is_listed_first_is_soon_left() {
    for seed in SEEDS {
        let mut sort = Driver::new(2, seed);
        sort.repeat(100, 8, &[40e-9, 150e-9]);
        sort.repeat(1000, 8000, &[8e-3, 200e-6]);
        assert!(sort.runs[0] < 100 + 16, "{:?}, seed {seed}", sort.runs);
    }
}

#[test]
fn what_one_class_has_shown_of_a_variants_growth_protects_another() {
    for (seed, quadratic) in SEEDS.flat_map(|seed| [(seed, 0), (seed, 1)]) {
        let mut sort = Driver::new(2, seed);
        let run = |sort: &mut Driver, length| {
            sort.call(length, |it| sort_seconds(it == quadratic, length))
        };
        (0..200).for_each(|call| _ = run(&mut sort, 4 << (call % 10)));
        sort.class = 1;
        assert!(
            (0..100).all(|_| run(&mut sort, 100_000) != quadratic),
            "seed {seed}"
        );
    }
}

#[test]
fn a_variant_too_quick_to_be_quadratic_is_trusted_with_a_huge_input() {
    let mut driver = Driver::new(2, 1);
    driver.repeat(100, 1000, &[1e-6, 0.25e-6]);
    driver.repeat(10, 10_000_000, &[1e-2, 0.25e-2]);
    assert_eq!(driver.favourite(10_000_000), 1);
}

/// How many of 1,000 calls with `work` miss a variant that pays `fixed` seconds to be eight times as
/// fast. Each follows a call with the work that `other` gives, and the very first has almost none.
fn misses_of_a_fixed_cost(
    mut driver: Driver,
    fixed: f64,
    work: u64,
    other: impl Fn(&mut Driver) -> u64,
) -> usize {
    let seconds = |work: u64| [1e-9 * work as f64, fixed + 1e-9 * work as f64 / 8.0];
    driver.repeat(100, 100, &seconds(100));
    let is_miss = |_: &usize| {
        let other = other(&mut driver);
        driver.repeat(1, other, &seconds(other));
        driver.call(work, |variant| seconds(work)[variant]) == 0
    };
    (0..1000).filter(is_miss).count()
}

#[test]
fn a_team_that_was_slow_to_wake_on_a_small_input_is_tried_on_a_large_one() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        driver.candidates[1].worker = WorkerKind::Team { width: 8 };
        let misses = misses_of_a_fixed_cost(driver, 1e-3, 10_000_000, |_| 100);
        assert!(misses < 50, "{misses}, seed {seed}");
    }
}

#[test]
fn a_fixed_cost_is_told_from_growth_by_trials_at_sizes_where_it_cannot_win() {
    for (seed, fixed) in SEEDS.take(5).flat_map(|it| [(it, 500e-6), (it, 20e-3)]) {
        let (work, decades) = ((fixed * 1e10) as u64, (fixed * 1e9_f64).log10() - 2.0);
        let smaller = |it: &mut Driver| 10_f64.powf(2.0 + decades * it.random.f64()) as u64;
        let misses = misses_of_a_fixed_cost(Driver::new(2, seed), fixed, work, smaller);
        assert!(misses < 300, "{misses} for {fixed} s, seed {seed}");
    }
}

#[test]
fn a_fixed_cost_is_told_from_growth_while_the_sizes_are_still_small() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        for step in 0..600 {
            let n = 50.0 * 1.01_f64.powi(step);
            driver.repeat(1, n as u64, &[0.5e-9 * n * n, 300e-6 + 40e-9 * n]);
        }
        // The second wins from step 285 on.
        assert!(driver.runs[1] > 270, "{:?}, seed {seed}", driver.runs);
    }
}

#[test]
fn the_curve_predicts_a_size_that_has_not_run() {
    let seconds = |work: u64| 1e-9 * (work as f64).powf(1.5);
    let mut driver = Driver::new(1, 1);
    driver.noise = 0.0;
    for work in [1000, 4000, 16_000, 256_000] {
        driver.repeat(5, work, &[seconds(work)]);
    }
    for work in [100, 2000, 64_000, 1_000_000] {
        let bucket = driver.costs.bucket(work, 0);
        let estimate = driver
            .costs
            .estimate(bucket, work, driver.candidates[0])
            .unwrap();
        assert_eq!(estimate.samples, 0);
        assert!(
            (estimate.seconds / seconds(work) - 1.0).abs() < 0.03,
            "{estimate:?} at {work}"
        );
    }
}

/// Whether a quadratic variant, in either place, runs on a huge input of class 0 after some `history`.
/// That has classes, lengths and numbers of calls. Only class 1 has inputs on which it is quick.
fn is_ever_ruinous(
    quadratic: usize,
    history: &[(u64, u64, usize)],
    seconds: fn(f64) -> f64,
) -> bool {
    SEEDS.take(5).any(|seed| {
        let mut sort = Driver::new(2, seed);
        let mut run = |class, length: u64| {
            sort.class = class;
            sort.call(length, |it| match (it == quadratic, class) {
                (true, 1) => 1e-9 * length as f64,
                (true, _) => seconds(length as f64),
                (false, _) => sort_seconds(false, length),
            })
        };
        for &(class, length, calls) in history {
            (0..calls).for_each(|_| _ = run(class, length));
        }
        (0..100).any(|_| run(0, 10_000_000) == quadratic)
    })
}

#[test]
fn few_samples_or_misleading_ones_do_not_let_a_quadratic_variant_run_on_a_huge_input() {
    let histories: [&[_]; 6] = [
        &[(0, 16, 2), (0, 1000, 300)],
        &[(0, 16, 4), (0, 64, 4)],
        &[(0, 2000, 2), (0, 4, 3000), (0, 16, 3000)],
        &[(0, 2000, 2), (0, 100, 9), (1, 1000, 99), (1, 1_000_000, 99)],
        &[(2, 1000, 99), (1, 1000, 99), (1, 1_000_000, 99)],
        &[(2, 16, 99), (2, 500, 99), (1, 1000, 99), (1, 1_000_000, 99)],
    ];
    for (quadratic, history) in (0..2).flat_map(|it| histories.map(|history| (it, history))) {
        let is_ruinous = is_ever_ruinous(quadratic, history, |n| 10e-9 + 0.2e-9 * n * n);
        assert!(!is_ruinous, "in place {quadratic}, after {history:?}");
    }
    // Cold code makes it look flat, and a linear part makes it look linear.
    let cold = |n| 0.2e-9 * n * n + if n < 10.0 { 8e-6 } else { 4e-6 };
    assert!(!is_ever_ruinous(1, &[(0, 4, 300), (0, 32, 300)], cold));
    let history = [4, 16, 64, 256, 1024].map(|length| (0, length, 300));
    assert!(!is_ever_ruinous(1, &history, |n| 8e-9 * n + 4e-12 * n * n));
}

#[test]
fn a_cliff_at_the_largest_size_is_feared_beyond_it() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        driver.noise = 0.5;
        let mut run = |step: i32, calls| {
            let n = 1e5 * 2_f64.sqrt().powi(step);
            let before = driver.runs[1];
            driver.repeat(
                calls,
                n as u64,
                &[2e-9 * n, if step < 8 { 1e-9 * n } else { 10.0 }],
            );
            driver.runs[1] - before
        };
        (0..8).for_each(|step| _ = run(step, 30));
        assert_eq!((run(8, 30), run(9, 3000)), (1, 0), "seed {seed}");
    }
}

#[test]
fn small_sizes_do_not_each_spend_what_a_huge_one_might_save() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        for call in 1..=3000 {
            let n = if call % 100 == 0 {
                1e8
            } else {
                1000_f64.powf(driver.random.f64())
            };
            driver.repeat(1, n as u64, &[1e-9 * n, 5e-3 + 1e-9 * n]);
        }
        assert!(driver.trial_seconds < 0.1 * driver.elapsed, "seed {seed}");
    }
}

#[test]
fn a_fixed_cost_of_milliseconds_is_told_from_growth_though_the_sizes_pass_quickly() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        for step in 0..300 {
            let n = 30.0 * 1.04_f64.powi(step);
            driver.repeat(1, n as u64, &[20e-9 * n, 2e-3 + 5e-9 * n]);
        }
        // The second wins from step 215 on.
        assert!(driver.runs[1] > 75, "{:?}, seed {seed}", driver.runs);
    }
}

#[test]
fn small_calls_show_the_growth_of_a_variant_that_rare_huge_ones_are_waiting_for() {
    for seed in SEEDS {
        let (mut driver, mut misses) = (Driver::new(2, seed), 0);
        for call in 1..=50_000 {
            let is_huge = call % 500 == 0;
            let n = 10_f64.powf(driver.random.f64() + if is_huge { 6.0 } else { 2.0 });
            let ran = driver.call(n as u64, |it| [2e-9 * n, 10e-6 + 0.4e-9 * n][it]);
            misses += usize::from(is_huge && ran == 0);
        }
        assert!(misses < 40, "{misses} of 100, seed {seed}");
    }
}

/// The calls that miss the second variant, which is twice as fast, as the sizes double. `extra` is added
/// to its runs, given how many it has had.
fn misses_as_sizes_double(seed: u64, extra: impl Fn(usize) -> f64) -> usize {
    let mut driver = Driver::new(2, seed);
    for call in 0..12 * 200 {
        let n = f64::from(64 << (call / 200));
        let second = 1e-6 + 5e-9 * n + extra(driver.runs[1]);
        driver.repeat(1, n as u64, &[10e-9 * n, second]);
    }
    driver.runs[0].saturating_sub(400)
}

#[test]
fn one_slow_run_at_a_small_size_does_not_keep_a_variant_from_the_large_ones() {
    // Setting up in the first run, or a page fault in a later one.
    let slow_runs = [(0, 15e-3), (0, 2e-3)].into_iter();
    for (run, seconds) in slow_runs.chain((1..8).map(|run| (run, 60e-6))) {
        for seed in SEEDS.take(5) {
            let misses = misses_as_sizes_double(seed, |it| if it == run { seconds } else { 0.0 });
            assert!(
                misses < 400,
                "{misses} after {seconds} s in run {run}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_variant_that_has_never_run_meets_a_short_call_first() {
    for seed in SEEDS {
        let mut sort = Driver::new(2, seed);
        for length in [100, 1_000_000, 1_000_000, 1_000_000, 100, 1000, 1_000_000] {
            sort.call(length, |it| sort_seconds(it == 1, length));
        }
        assert!(sort.runs[1] > 0 && sort.elapsed < 1.0, "seed {seed}");
    }
}

#[test]
fn a_fixed_cost_in_one_class_does_not_keep_a_variant_from_another() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        driver.repeat(300, 500, &[1e-6, 5e-3]);
        driver.class = 1;
        let before = driver.runs[1];
        for n in [20.0, 300.0, 9e3, 300e3].repeat(1000) {
            driver.repeat(1, n as u64, &[5e-9 * n, 70e-6 + 0.5e-9 * n]);
        }
        assert!(
            driver.runs[1] - before > 300,
            "{:?}, seed {seed}",
            driver.runs
        );
    }
}
