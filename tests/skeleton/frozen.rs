//! With frozen models, a plan follows from what was loaded and from the call.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use testkit::Isolated;
use variflow::prelude::*;
use variflow::skeleton::{
    Elemental, Job, Plan, Skeleton, Step, Tuning, divide_and_conquer, map, over,
};

use crate::{on_team, spin};

fn frozen() -> Isolated {
    Isolated::new().env("VARIFLOW_EXPLORE", "0")
}

fn spinning(items: usize, micros: u64) -> Skeleton<impl Job<Output = Vec<()>>> {
    over(0..items).map(move |_| spin(micros))
}

fn tree(micros: u64) -> Skeleton<impl Job<Output = ()>> {
    let divide = move |n: u32| match n {
        0 => {
            spin(micros);
            Step::Solved(())
        }
        _ => Step::Split((n - 1, n - 1)),
    };
    divide_and_conquer(4, divide, |((), ())| ())
}

#[elemental]
fn wave(x: f32) -> f32 {
    x.sin()
}

#[test]
fn no_timing_changes_a_plan() {
    let plans = |micros| {
        let explain = move || {
            let guessed = spinning(4000, 0).estimate(wave::elemental().estimate() * 100.0);
            [
                spinning(8, 0).explain(),
                guessed.explain(),
                tree(0).explain(),
            ]
            .map(|it| it.to_string())
        };
        let before = explain();
        for _ in 0..20 {
            spinning(8, micros).run();
            tree(micros).run();
        }
        assert_eq!(explain(), before);
        before.join("\n")
    };
    let [quick, slow]: [String; 2] =
        [0, 300].map(|micros| frozen().eval(|| on_team(2, || plans(micros))));
    assert_eq!(quick, slow);
    assert_eq!(
        quick.matches("not measured, and frozen").count(),
        3,
        "{quick}"
    );
}

#[test]
fn a_call_keeps_its_plan_while_it_runs() {
    frozen().run(|| {
        on_team(2, || {
            let here = |_| {
                std::thread::sleep(Duration::from_millis(1));
                std::thread::current().id()
            };
            let threads = over(0..64).map(here).estimate(1e-10).run();
            assert_eq!(HashSet::<_>::from_iter(threads).len(), 1);

            let rewrites = Arc::new(AtomicUsize::new(0));
            let counter = rewrites.clone();
            let tuning = Tuning::new().rule(move |_| {
                counter.fetch_add(1, Relaxed);
                None
            });
            spinning(100_000, 0).tuning(&tuning).run();
            assert_eq!(rewrites.load(Relaxed), 0);
        });
    });
}

#[test]
fn a_saved_plan_is_followed_whichever_calls_came_before() {
    let home = testkit::shared_dir();
    let learned: String = Isolated::new().env("VARIFLOW_HOME", &home).eval(|| {
        on_team(2, || spinning(400, 50).run());
        variflow::save_models().unwrap();
        on_team(2, || spinning(400, 50).explain().plan()).to_string()
    });
    let [alone, after]: [String; 2] = [false, true].map(|uses_saved_size| {
        frozen().env("VARIFLOW_HOME", &home).eval(|| {
            on_team(2, || {
                if uses_saved_size {
                    (0..20).for_each(|_| _ = spinning(400, 0).run());
                    let explanation = spinning(400, 0).explain();
                    assert!(explanation.is_measured());
                    assert_eq!(explanation.plan().to_string(), learned);
                }
                let larger = spinning(4000, 0).explain();
                assert!(
                    larger.task_cost().is_some(),
                    "it goes by the size that was saved"
                );
                larger.to_string()
            })
        })
    });
    assert_eq!(alone, after);
}

#[test]
fn a_float_sum_has_the_same_bits_under_any_load_or_width() {
    frozen().run(|| {
        for len in [0, 1, 2, 70, 100_003] {
            let sum = || {
                over(0..len)
                    .map(|x| 1.0 / (x + 1) as f32)
                    .fold(0.1, |a, b| a + b)
            };
            let expected = sum().reproducible().plan(Plan::Parallel).run();
            for (width, estimate) in [(1, 1e-9), (2, 1e-10), (2, 1e-3), (5, 1e-6)] {
                let found = on_team(width, || sum().estimate(estimate).run());
                assert_eq!(
                    found.to_bits(),
                    expected.to_bits(),
                    "{len}, {width}, {estimate}"
                );
            }
        }
    });
}

#[test]
fn with_no_model_the_hints_choose_between_serial_and_parallel() {
    frozen().run(|| {
        let chosen = |len| {
            let (x, mut y) = (Vector::zeros(len), Vector::zeros(len));
            map::call(wave::elemental(), &x, &mut y)
                .explain()
                .unwrap()
                .winner()
                .unwrap()
                .variant
        };
        assert_eq!(chosen(10), "serial");
        let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
        assert_eq!(
            chosen(1 << 20),
            if has_cores { "parallel" } else { "serial" }
        );
    });
}
