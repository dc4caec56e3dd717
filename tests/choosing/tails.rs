//! Slow calls among quick ones, in virtual time.

use crate::driver::{Driver, SEEDS};

/// The time of `calls` over the second variant's, when one in `period` takes `slow` and the rest `quick`.
fn over_the_second(seed: u64, calls: usize, period: usize, quick: [f64; 2], slow: [f64; 2]) -> f64 {
    let (mut driver, mut second) = (Driver::new(2, seed), 0.0);
    for call in 1..=calls {
        let seconds = if call % period == 0 { slow } else { quick };
        driver.call(10_000, |variant| seconds[variant]);
        second += seconds[1] * (1.0 + driver.noise / 2.0);
    }
    driver.elapsed / second
}

#[test]
fn a_sort_that_is_terrible_on_one_input_in_ten_loses() {
    for seed in SEEDS {
        let ratio = over_the_second(seed, 5000, 10, [8e-6, 60e-6], [15e-3, 130e-6]);
        assert!(ratio < 1.2, "{ratio}, seed {seed}");
    }
}

#[test]
fn a_search_that_usually_ends_early_goes_by_the_times_that_it_does_not() {
    for seed in SEEDS.take(3) {
        let ratio = over_the_second(seed, 200_000, 10, [30e-9, 35e-9], [200e-6, 8e-6]);
        assert!(ratio < 1.15, "{ratio}, seed {seed}");
    }
}

#[test]
fn one_slow_call_in_a_thousand_counts_among_calls_too_short_to_time() {
    for slow in [1e-3, 50e-3] {
        let mut driver = Driver::new(2, 1);
        // Long enough for nearly all calls to go untimed.
        driver.repeat(100_000, 1000, &[40e-9, 80e-9]);
        assert!(driver.timed_calls < 1000 && driver.favourite(1000) == 0);
        let mut slow_calls = 0;
        for call in 1..=400_000 {
            let is_slow = call % 1000 == 0;
            let variant = driver.call(1000, |it| [if is_slow { slow } else { 40e-9 }, 80e-9][it]);
            slow_calls += usize::from(is_slow && variant == 0);
        }
        assert_eq!(driver.favourite(1000), 1, "{slow} s");
        assert!(slow_calls < 200, "{slow_calls} of {slow} s");
    }
}

#[test]
fn a_tail_that_costs_less_than_the_rival_does_not_unseat_a_winner() {
    for seed in SEEDS {
        let ratio = over_the_second(seed, 5000, 100, [200e-6, 100e-6], [200e-6, 3e-3]);
        assert!(ratio < 1.08, "{ratio}, seed {seed}");
    }
}

#[test]
fn a_recurring_slow_call_counts_in_full_and_a_lone_one_not_at_all() {
    let estimate = |period: usize| {
        let mut driver = Driver::new(1, 1);
        driver.noise = 0.0;
        for call in 0..10_000 {
            driver.call(1, |_| if call % period == 50 { 10.1e-3 } else { 100e-6 });
        }
        driver.estimates(1).next().flatten().unwrap()
    };
    let (recurring, lone) = (estimate(100), estimate(usize::MAX));
    assert!(
        (recurring.seconds / 200e-6 - 1.0).abs() < 0.02,
        "{recurring:?}"
    );
    assert!(
        (recurring.spread / 1e-3 - 1.0).abs() < 0.05,
        "{recurring:?}"
    );
    assert!((lone.seconds / 100e-6 - 1.0).abs() < 0.001, "{lone:?}");
}

#[test]
fn one_disaster_is_enough_even_in_a_call_that_is_not_timed() {
    for quick in [5e-6, 1e-3] {
        let mut driver = Driver::new(2, 1);
        driver.repeat(10_000, 1000, &[quick, 2.0 * quick]);
        let before = driver.runs[0];
        driver.repeat(10_000, 1000, &[1.0, 2.0 * quick]);
        assert_eq!(driver.runs[0] - before, 1, "at {quick} s");
    }
}

#[test]
fn a_variant_that_takes_the_lead_late_is_watched_as_closely_as_a_first_one() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        driver.script.invalid = vec![0];
        let mut slow_calls = 0;
        for call in 1..=120_000 {
            if call == 100_000 {
                driver.script.invalid.clear();
            }
            let is_slow = call % 10 == 0;
            let seconds = if is_slow { [200e-6, 4e-6] } else { [10e-9; 2] };
            slow_calls += usize::from(driver.call(1000, |it| seconds[it]) == 0 && is_slow);
        }
        // Of 2,000. The old leader may have left enough expected time to explain two ticks, which is 40.
        assert!(slow_calls < 140, "{slow_calls}, seed {seed}");
    }
}

#[test]
fn calls_are_seldom_timed_when_their_leader_has_become_invalid() {
    let mut driver = Driver::new(2, 1);
    driver.repeat(20, 1000, &[10e-9, 20e-9]);
    driver.script.invalid = vec![0];
    driver.repeat(100_000, 1000, &[10e-9, 20e-9]);
    assert!(driver.timed_calls < 1000, "{}", driver.timed_calls);
}

#[test]
fn a_disaster_ends_a_burst_of_trials() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        driver.repeat(1000, 1000, &[100e-6, 130e-6]);
        let before = driver.runs[1];
        driver.repeat(5000, 1000, &[100e-6, 10.0]);
        assert_eq!(driver.runs[1] - before, 1, "seed {seed}");
    }
}

#[test]
fn slow_calls_at_one_size_count_at_those_beside_it() {
    for seed in SEEDS {
        let (mut driver, mut slow_calls) = (Driver::new(2, seed), 0);
        for _ in 0..6000 {
            let n = f64::from(4096 << driver.random.u8(..4)) * [1.0, 1.5][driver.random.usize(..2)];
            let is_slow = driver.random.u8(..20) == 0;
            let first = if is_slow { 1e-6 } else { 1e-9 };
            let ran = driver.call(n as u64, |it| [first, 6e-9][it] * n);
            slow_calls += usize::from(is_slow && ran == 0);
        }
        // Each of the eight sizes would need two of its own.
        assert!(slow_calls < 14, "{slow_calls}, seed {seed}");
    }
}

#[test]
fn slow_calls_on_tiny_inputs_or_in_another_class_say_nothing_of_the_rest() {
    for (class, work) in [(0, 1_000_000), (1, 100)] {
        let mut driver = Driver::new(2, 1);
        for call in 0..50 {
            driver.repeat(1, 100, &[if call % 10 == 9 { 5e-3 } else { 1e-6 }, 1.0]);
        }
        driver.class = class;
        driver.script.invalid = vec![1];
        let seconds = 10e-9 * work as f64;
        driver.repeat(2, work, &[seconds, 0.0]);
        let estimate = driver.estimates(work).next().flatten().unwrap();
        assert!(estimate.seconds < 1.2 * seconds, "{estimate:?}");
    }
}

#[test]
fn a_disaster_at_one_size_is_believed_though_all_is_well_at_those_beside_it() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        driver.noise = 1.0;
        for work in [500, 750, 1100, 1600, 2400] {
            driver.repeat(100, work, &[3e-6, 1e-6].map(|it| it * work as f64));
        }
        let before = driver.runs[1];
        driver.repeat(100, 1100, &[3.3e-3, 1.0]);
        assert_eq!(driver.runs[1] - before, 1, "seed {seed}");
    }
}

#[test]
fn ticks_of_the_coarse_clock_have_no_more_calls_timed_while_they_are_expected() {
    for seconds in [500e-9, 3e-6] {
        let mut driver = Driver::new(1, 1);
        driver.repeat((0.2 / seconds) as usize, 1000, &[seconds]);
        let before = driver.timed_calls;
        driver.repeat((0.5 / seconds) as usize, 1000, &[seconds]);
        // One for each 260 us is 1,900, and one for each 65 us is 7,700.
        let timed = driver.timed_calls - before;
        assert!(timed < 4500, "{timed} at {seconds} s");
    }
}
