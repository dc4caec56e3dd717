//! What the models learn, and what learning costs, in virtual time.

use variflow_core::model::{Costs, WorkerKind};

use crate::driver::{Driver, SEEDS, variant};

/// Calls that are seldom timed, sometimes timed and always timed.
pub const SCALES: [f64; 4] = [50e-9, 5e-6, 1e-3, 1.0];

/// Each seed, at each scale, with the variant under test in either place.
fn cases() -> impl Iterator<Item = (u64, f64, usize)> {
    let scaled = SEEDS
        .take(5)
        .flat_map(|seed| SCALES.map(|scale| (seed, scale)));
    scaled.flat_map(|(seed, scale)| [(seed, scale, 0), (seed, scale, 1)])
}

#[test]
fn each_width_of_a_parallel_variant_has_its_own_estimate() {
    let mut driver = Driver::new(2, 1);
    for (width, seconds) in [(8, 1e-3), (2, 4e-3)] {
        driver.candidates[1].worker = WorkerKind::Team { width };
        driver.repeat(100, 1000, &[3e-3, seconds]);
    }
    for (width, winner) in [(8, 1), (2, 0)] {
        driver.candidates[1].worker = WorkerKind::Team { width };
        assert_eq!(driver.call(1000, |_| 3e-3), winner);
    }
}

#[test]
fn a_detached_model_makes_the_same_choices_every_time() {
    let timed = || {
        let mut driver = Driver::new(3, 7);
        let calls = (0..5000).map(|call| {
            let variant = driver.call(1 << (call % 5), |variant| [3e-6, 2e-6, 2.1e-6][variant]);
            (variant, driver.costs.bucket(1, 0).wants_timing())
        });
        calls.collect::<Vec<_>>()
    };
    assert!(timed() == timed());
}

#[test]
fn a_variant_100_times_slower_costs_under_5_percent_of_10_000_calls() {
    for (seed, scale, slow) in cases() {
        let mut driver = Driver::new(2, seed);
        let mut seconds = [scale; 2];
        seconds[slow] *= 100.0;
        driver.repeat(10_000, 1000, &seconds);
        let lost = driver.runs[slow] as f64 * 99.0 / 10_000.0;
        assert!(lost < 0.05, "{lost} at {scale} s, seed {seed}");
    }
}

/// The calls until the better of two variants is believed in for good, if its first runs are slow.
fn calls_to_recover(seed: u64, scale: f64, best: usize, spikes: usize, calls: usize) -> usize {
    let mut driver = Driver::new(2, seed);
    let mut last_wrong = 0;
    for call in 1..=calls {
        let spike = if driver.runs[best] < spikes {
            500.0
        } else {
            1.0
        };
        driver.call(1000, |variant| {
            scale * if variant == best { spike } else { 2.0 }
        });
        if driver.favourite(1000) != best {
            last_wrong = call;
        }
    }
    last_wrong
}

#[test]
fn the_best_variant_wins_within_200_calls_of_one_spike() {
    // A longer spike is a disaster, which is believed.
    for (seed, scale, best) in cases().filter(|case| 500.0 * case.1 < 0.05) {
        let calls = calls_to_recover(seed, scale, best, 1, 1000);
        assert!(calls < 200, "{calls} calls at {scale} s, seed {seed}");
    }
}

#[test]
fn the_best_variant_wins_within_30_000_calls_of_several_spikes_or_a_disaster() {
    for (seed, scale, best) in cases().filter(|case| case.0 == 1) {
        for spikes in [1, 2, 3] {
            let calls = calls_to_recover(seed, scale, best, spikes, 32_000);
            assert!(
                calls < 30_000,
                "{calls} calls at {scale} s after {spikes} spikes"
            );
        }
    }
}

#[test]
fn the_best_variant_wins_within_30_000_calls_of_a_history_of_nothing_but_spikes() {
    for (seed, scale, best) in cases().filter(|case| case.0 == 1) {
        let mut driver = Driver::new(2, seed);
        let (costs, arm) = (driver.costs, driver.candidates[best]);
        (0..50).for_each(|_| costs.record(costs.bucket(1000, 0), 1000, arm, 500.0 * scale));
        let mut seconds = [1.3 * scale; 2];
        seconds[best] = scale;
        driver.repeat(30_000, 1000, &seconds);
        assert_eq!(driver.favourite(1000), best, "at {scale} s");
    }
}

#[test]
fn a_winner_that_turns_slow_loses_within_50_timed_calls() {
    for (seed, scale, winner) in cases() {
        for slowdown in [2.5, 100.0] {
            let mut driver = Driver::new(2, seed);
            let mut seconds = [2.0 * scale; 2];
            seconds[winner] = scale;
            driver.repeat(2000, 1000, &seconds);
            assert_eq!(driver.favourite(1000), winner);

            seconds[winner] *= slowdown;
            let before = driver.timed_calls;
            while driver.timed_calls < before + 50 {
                driver.repeat(1, 1000, &seconds);
            }
            let before = driver.runs[winner];
            driver.repeat(200, 1000, &seconds);
            let runs = driver.runs[winner] - before;
            assert!(runs < 20, "{runs} of 200 at {scale} s, seed {seed}");
        }
    }
}

#[test]
fn a_loser_that_turns_fast_is_found() {
    for seed in SEEDS.take(5) {
        let mut driver = Driver::new(2, seed);
        driver.repeat(5000, 1000, &[1e-3, 3e-3]);
        driver.repeat(10_000, 1000, &[1e-3, 0.5e-3]);
        assert_eq!(driver.favourite(1000), 1);
    }
}

#[test]
fn occasional_spikes_do_not_unseat_a_winner() {
    // Whichever variant runs: a pause of 20 ms, or 500 times its usual time.
    let spikes: [fn(f64) -> f64; 2] = [|seconds| seconds + 20e-3, |seconds| seconds * 500.0];
    for (kind, spike) in spikes.into_iter().enumerate() {
        for seed in SEEDS {
            let mut driver = Driver::new(2, seed);
            for _ in 0..3000 {
                let is_spike = driver.random.u8(..50) == 0;
                let seconds = [2e-3, 1e-3].map(|it| if is_spike { spike(it) } else { it });
                driver.repeat(1, 1000, &seconds);
            }
            let runs = driver.runs;
            assert!(runs[0] < 300, "{runs:?}, kind {kind}, seed {seed}");
        }
    }
}

#[test]
fn the_energy_objective_takes_the_slower_thriftier_worker() {
    let watts = |worker| {
        if worker == WorkerKind::Core {
            10.0
        } else {
            200.0
        }
    };
    for (costs, winner) in [(Costs::detached(), 1), (Costs::detached_with(watts), 0)] {
        let mut driver = Driver::detached(costs, &[variant("", 0).info(); 2], 1);
        driver.candidates[1].worker = WorkerKind::Gpu { model: 7 };
        driver.repeat(1000, 1000, &[4e-3, 1e-3]);
        assert!(driver.runs[winner] > 950, "{:?}", driver.runs);
    }
}

#[test]
fn zero_negative_and_nan_timings_are_ignored() {
    let mut driver = Driver::new(2, 1);
    driver.repeat(100, 1000, &[1e-3, 5e-3]);
    let (costs, loser) = (driver.costs, driver.candidates[1]);
    let bucket = costs.bucket(1000, 0);
    let before = costs.estimate(bucket, 1000, loser).unwrap();
    for seconds in [0.0, -0.0, -1.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        (0..50).for_each(|_| costs.record(bucket, 1000, loser, seconds));
    }
    assert_eq!(costs.estimate(bucket, 1000, loser), Some(before));
    assert_eq!(driver.favourite(1000), 0);
}

#[test]
fn each_class_has_its_own_winner() {
    let mut driver = Driver::new(2, 1);
    for call in 0..200 {
        driver.class = call % 2;
        let fast = driver.class as usize;
        driver.call(1000, |variant| if variant == fast { 1e-3 } else { 3e-3 });
    }
    for class in 0..2 {
        driver.class = class;
        assert_eq!(driver.favourite(1000) as u64, class);
    }
}

#[test]
fn classes_without_end_share_a_model() {
    let mut driver = Driver::new(2, 1);
    for class in 0..3000 {
        driver.class = class;
        driver.repeat(1, 1000, &[3e-3, 1e-3]);
    }
    assert!(driver.runs[1] > 2500, "{:?}", driver.runs);
}

#[test]
fn the_smallest_and_largest_work_have_a_model() {
    for work in [0, 1, u64::MAX] {
        let mut driver = Driver::new(2, 1);
        driver.repeat(50, work, &[2e-3, 1e-3]);
        assert_eq!(driver.favourite(work), 1);
    }
}

/// A serial variant, a slower one, and a team that pays 20 us to start and runs eight times as fast.
#[test]
fn calls_of_many_sizes_from_cold_are_within_15_percent_of_an_oracle() {
    for seed in SEEDS {
        let mut driver = Driver::new(3, seed);
        driver.candidates[2].worker = WorkerKind::Team { width: 8 };
        let mut oracle = 0.0;
        for _ in 0..1000 {
            let work = 10_f64.powf(3.0 + 4.0 * driver.random.f64());
            let seconds = [1e-9 * work, 1.6e-9 * work, 20e-6 + 1e-9 * work / 8.0];
            driver.repeat(1, work as u64, &seconds);
            oracle += seconds[0].min(seconds[2]) * (1.0 + driver.noise / 2.0);
        }
        let ratio = driver.elapsed / oracle;
        assert!(ratio < 1.15, "{ratio}, seed {seed}");
    }
}

#[test]
fn no_class_is_left_with_a_loser() {
    for seed in SEEDS {
        let mut driver = Driver::new(4, seed);
        for call in 0..12_000 {
            driver.class = call % 20;
            let place = |variant| 1 + (call + variant) % 4;
            driver.repeat(
                1,
                1000,
                &[0, 1, 2, 3].map(|it| 100e-6 * place(it).pow(2) as f64),
            );
        }
        let ratio = driver.elapsed / (12_000.0 * 105e-6);
        assert!(ratio < 1.12, "{ratio}, seed {seed}");
    }
}

#[test]
fn widely_spread_times_are_not_taken_for_new_levels() {
    for seed in SEEDS {
        let mut driver = Driver::new(1, seed);
        for call in 0..5000 {
            let seconds = 100e-6 * 1000_f64.powf(driver.random.f64());
            driver.repeat(1, 1000, &[seconds]);
            let estimate = driver.estimates(1000).next().flatten().unwrap().seconds;
            // Their mean is 15 ms.
            assert!(
                call < 500 || (8e-3..25e-3).contains(&estimate),
                "{estimate} at call {call}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_winner_that_turns_terrible_is_left_at_once_and_found_again() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        driver.repeat(6000, 1000, &[60e-6, 5e-6]);
        let before = driver.runs[1];
        driver.repeat(100, 1000, &[60e-6, 10e-3]);
        assert_eq!(driver.runs[1] - before, 2, "seed {seed}");
        driver.repeat(3000, 1000, &[60e-6, 5e-6]);
        assert_eq!(driver.favourite(1000), 1, "seed {seed}");
    }
}

#[test]
fn a_slow_start_of_the_program_is_not_paid_for_twice_or_held_against_a_variant() {
    for seed in SEEDS {
        let mut driver = Driver::new(2, seed);
        driver.repeat(3, 1000, &[90e-6, 20e-3]);
        assert_eq!(driver.runs[1], 1);
        driver.repeat(500, 1000, &[90e-6, 40e-6]);
        assert_eq!(driver.favourite(1000), 1, "seed {seed}");
    }
}
