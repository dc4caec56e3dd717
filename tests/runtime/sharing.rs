//! `#[reduce]` and `#[commute]`.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, Mutex};

use variflow::prelude::*;
use variflow::{Error, ErrorKind, Result, wait_all};

use crate::support::{Code, Gate, code, hold, with_cores, without_inlining};

/// Runs `code`, adds `x` to every element, and returns where those are.
#[component]
fn total(code: Code, x: u64, #[reduce(sum)] sums: &mut Vector<u64>) -> usize {
    #[variant]
    #[flow(NA, NA, RW)]
    fn serial(code: &Code, x: u64, sums: &mut [u64]) -> usize {
        code();
        sums.iter_mut().for_each(|sum| *sum += x);
        sums.as_ptr().addr()
    }
}

#[component]
fn range(x: f64, #[reduce(min)] low: &mut Scalar<f64>, #[reduce(max)] high: &mut Scalar<f64>) {
    #[variant]
    #[flow(NA, RW, RW)]
    fn serial(x: f64, low: &mut f64, high: &mut f64) {
        (*low, *high) = (low.min(x), high.max(x));
    }
}

#[component]
fn add(x: f32, #[reduce(sum)] sum: &mut Scalar<f32>) {
    #[variant]
    #[flow(NA, RW)]
    fn serial(x: f32, sum: &mut f32) -> Result<()> {
        *sum += x;
        match x.is_nan() {
            true => Err(Error::other("not a number")),
            false => Ok(()),
        }
    }
}

/// Writes a digit after those of `number`, which shows the order of the calls.
#[component]
fn append(digit: u64, after: &Scalar<u64>, #[commute] number: &mut Scalar<u64>) {
    #[variant]
    #[flow(NA, R, RW)]
    fn serial(digit: u64, _after: &u64, number: &mut u64) {
        *number = 10 * *number + digit;
    }
}

fn nothing() -> Code {
    code(|| ())
}

#[test]
fn reducing_calls_run_at_once_on_no_more_copies_than_workers() {
    without_inlining(3).run(|| {
        let (mut sums, together) = (Vector::from([5, 6]), Arc::new(Barrier::new(3)));
        let meet = code(move || _ = together.wait());
        let mut tasks = Vec::from_iter((0..3).map(|_| total(meet.clone(), 100, &mut sums)));
        // These keep the group together until the last call has been made.
        let made = Gate::default();
        let wait = code({
            let made = made.clone();
            move || made.wait()
        });
        tasks.extend((0..200).map(|_| total(wait.clone(), 1, &mut sums)));
        made.open();
        assert_eq!(sums.read().unwrap(), [505, 506]);
        let copies = Vec::from_iter(tasks.into_iter().map(|task| task.wait().unwrap()));
        assert_eq!(BTreeSet::from_iter(&copies[..3]).len(), 3);
        assert!(BTreeSet::from_iter(&copies[3..]).len() <= 3);
    });
}

#[test]
fn copies_count_against_the_memory_that_pending_calls_may_keep() {
    let process = without_inlining(3).env("VARIFLOW_PENDING_MEMORY", "1000");
    process.run(|| {
        let (mut sums, made) = (Vector::zeros(1000), Gate::default());
        let wait = code({
            let made = made.clone();
            move || made.wait()
        });
        let tasks = Vec::from_iter((0..5).map(|_| total(wait.clone(), 1, &mut sums)));
        made.open();
        let container = sums.read().unwrap();
        assert_eq!(container, [5; 1000]);
        for task in tasks {
            assert_eq!(task.wait().unwrap(), container.as_ptr().addr());
        }
    });
}

#[test]
fn other_uses_and_other_operators_come_between_reductions_in_program_order() {
    #[component]
    fn at_most(x: u64, #[reduce(min)] values: &mut Vector<u64>) {
        #[variant]
        #[flow(NA, RW)]
        fn serial(x: u64, values: &mut [u64]) {
            values.iter_mut().for_each(|value| *value = x.min(*value));
        }
    }

    without_inlining(3).run(|| {
        let mut values = Vector::from([0, 1000]);
        for round in 1..=50 {
            (0..20).for_each(|_| _ = total(nothing(), 1, &mut values));
            (0..20).for_each(|k| _ = at_most(1000 + k, &mut values));
            if round % 10 == 0 {
                assert_eq!(values.read().unwrap(), [20 * round, 1000]);
            }
        }
    });
}

#[test]
fn one_call_reduces_into_two_containers() {
    without_inlining(3).run(|| {
        let (mut low, mut high) = (Scalar::new(f64::INFINITY), Scalar::new(-1e9));
        for x in 0..2000 {
            range(-f64::from(x * 7 % 2000) - 1.0, &mut low, &mut high);
        }
        assert_eq!((low.get().unwrap(), high.get().unwrap()), (-2000.0, -1.0));
    });
}

#[test]
fn an_operator_of_the_users_reduces_into_a_matrix() {
    #[elemental]
    fn times(a: i64, b: i64) -> i64 {
        a * b
    }

    #[component]
    fn scale(code: Code, by: i64, #[reduce(with = times, identity = 1)] a: &mut Matrix<i64>) {
        #[variant]
        #[flow(NA, NA, RW)]
        fn serial(code: &Code, by: i64, mut a: DenseMut<i64>) {
            code();
            a[(1, 2)] *= by;
        }
    }

    without_inlining(2).run(|| {
        let mut a = Matrix::from_fn(2, 3, |_, _| 5).unwrap();
        let together = Arc::new(Barrier::new(2));
        let meet = code(move || _ = together.wait());
        scale(meet.clone(), 2, &mut a);
        scale(meet, 3, &mut a);
        let a = a.read_dense().unwrap();
        assert_eq!((a[(0, 0)], a[(1, 2)]), (5, 30));
    });
}

#[test]
fn a_failure_poisons_the_result_until_it_is_overwritten() {
    for process in [with_cores(3), without_inlining(3)] {
        process.run(|| {
            let mut sum = Scalar::new(0.0);
            (0..200).for_each(|k| _ = add(if k == 120 { f32::NAN } else { 1.0 }, &mut sum));
            let error = sum.get().unwrap_err();
            assert!(error.to_string().contains("not a number"), "{error}");
            assert!(add(1.0, &mut sum).wait().is_err());
            sum.set(1.0).unwrap();
            (0..200).for_each(|_| _ = add(1.0, &mut sum));
            assert_eq!(sum.get().unwrap(), 201.0);
            wait_all().unwrap();
        });
    }
}

#[test]
fn a_cancelled_member_poisons_the_result() {
    without_inlining(1).run(|| {
        let (gate, mut sums) = (hold(&mut Scalar::new(0)), Vector::zeros(1));
        let tasks = Vec::from_iter((0..3).map(|_| total(nothing(), 1, &mut sums)));
        assert!(tasks[1].cancel());
        gate.open();
        assert_eq!(sums.read().unwrap_err().kind(), ErrorKind::Cancelled);
    });
}

#[test]
fn a_container_that_is_dropped_is_still_reduced_into() {
    without_inlining(2).run(|| {
        let mut sums = Vector::zeros(1000);
        let tasks = Vec::from_iter((0..50).map(|_| total(nothing(), 1, &mut sums)));
        drop(sums);
        wait_all().unwrap();
        assert!(tasks.into_iter().all(|task| task.wait().is_ok()));
    });
}

#[test]
fn frozen_a_float_sum_has_the_same_bits_however_the_calls_are_timed() {
    let sum = |seed: u64| {
        with_cores(3).env("VARIFLOW_EXPLORE", "0").eval(|| {
            let (mut values, mut pauses) = [7, seed].map(fastrand::Rng::with_seed).into();
            let mut sum = Scalar::new(0.0);
            for _ in 0..3000 {
                let task = add(values.f32() * 10.0_f32.powi(values.i32(0..6)), &mut sum);
                if pauses.u32(..50) == 0 {
                    task.wait().unwrap();
                }
            }
            sum.get().unwrap().to_bits()
        })
    };
    assert_eq!(BTreeSet::from_iter((0..4).map(sum)).len(), 1);
}

#[test]
fn a_commuting_call_passes_one_that_is_not_ready() {
    without_inlining(2).run(|| {
        let (mut late, mut number) = (Scalar::new(0), Scalar::new(0));
        let (gate, early) = (Gate::default(), Scalar::new(0));
        let held = gate.clone();
        crate::support::after(code(move || held.wait()), &mut late);
        append(1, &late, &mut number);
        append(2, &early, &mut number).wait().unwrap();
        gate.open();
        assert_eq!(number.get().unwrap(), 21);
    });
}

#[test]
fn frozen_commuting_calls_keep_program_order() {
    without_inlining(2).env("VARIFLOW_EXPLORE", "0").run(|| {
        let (mut late, mut number) = (Scalar::new(0), Scalar::new(0));
        let (gate, early) = (Gate::default(), Scalar::new(0));
        let held = gate.clone();
        crate::support::after(code(move || held.wait()), &mut late);
        append(1, &late, &mut number);
        append(2, &early, &mut number);
        // The one free worker would have run the second before this.
        append(3, &early, &mut Scalar::new(0)).wait().unwrap();
        gate.open();
        assert_eq!(number.get().unwrap(), 12);
    });
}

#[test]
fn commuting_calls_take_all_of_their_operands_or_none() {
    type Busy = Arc<Vec<Mutex<()>>>;

    #[component]
    fn transfer(
        busy: (Busy, [usize; 2]),
        #[commute] from: &mut Scalar<i64>,
        #[commute] to: &mut Scalar<i64>,
    ) {
        #[variant]
        #[flow(NA, RW, RW)]
        fn serial(busy: &(Busy, [usize; 2]), from: &mut i64, to: &mut i64) {
            let _alone = busy.1.map(|account| busy.0[account].try_lock().unwrap());
            (*from, *to) = (*from - 1, *to + 1);
        }
    }

    without_inlining(4).run(|| {
        let busy = Arc::new(Vec::from_iter((0..5).map(|_| Mutex::new(()))));
        let (mut accounts, mut expected) = ([0; 5].map(Scalar::new), [0; 5]);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let pair = [rng.usize(..5), rng.usize(..5)];
            if let Ok([from, to]) = accounts.get_disjoint_mut(pair) {
                transfer((busy.clone(), pair), from, to);
                expected[pair[0]] -= 1;
                expected[pair[1]] += 1;
            }
        }
        assert_eq!(accounts.map(|it| it.get().unwrap()), expected);
    });
}

#[test]
fn verify_explain_and_run_treat_a_reduction_as_an_update() {
    with_cores(2).run(|| {
        let mut sum = Scalar::new(1.0);
        add::call(2.0, &mut sum).verify().unwrap();
        let explanation = add::call(2.0, &mut sum).explain().unwrap().to_string();
        assert!(explanation.contains("serial"), "{explanation}");
        assert_eq!(sum.get().unwrap(), 1.0);

        let mut sums = [1, 2];
        total::run(nothing(), 10, &mut sums[..]).unwrap();
        assert_eq!(sums, [11, 12]);
    });
}

#[test]
fn after_a_wait_for_all_calls_a_variant_can_read_the_total() {
    with_cores(3).env("VARIFLOW_EXPLORE", "0").run(|| {
        let mut sums = Vector::zeros(1);
        (0..10).for_each(|_| _ = total(nothing(), 1, &mut sums));
        wait_all().unwrap();
        let read = code(move || assert_eq!(sums.read().unwrap(), [10]));
        total(read, 1, &mut Vector::zeros(1)).wait().unwrap();
    });
}

#[test]
fn there_may_be_no_limit_on_pending_memory() {
    with_cores(2).env("VARIFLOW_EXPLORE", "0").run(|| {
        variflow::Settings::new()
            .pending_memory(usize::MAX)
            .apply()
            .unwrap();
        total(nothing(), 1, &mut Vector::new()).wait().unwrap();
    });
}
