//! Whatever the plan, the result is that of the sequential code.

use std::collections::HashSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use testkit::Isolated;
use variflow::Context;
use variflow::skeleton::{Plan, Skeleton, Step, divide_and_conquer, over};

use crate::on_team;

/// Each form with a random size, the extreme sizes, and `None` for the skeleton's own choice.
fn plans(random: &mut Rng) -> Vec<Option<Plan>> {
    let sizes = [0, 1, random.usize(2..40), random.usize(40..400), usize::MAX];
    let depths = [0, random.u32(1..9), u32::MAX].map(Plan::Depth);
    let forms = [
        &sizes.map(Plan::Chunked)[..],
        &sizes.map(Plan::Strided),
        &depths,
    ]
    .concat();
    let fixed = forms.into_iter().chain([Plan::Sequential, Plan::Parallel]);
    fixed.map(Some).chain([None; 3]).collect()
}

fn with<J>(plan: Option<Plan>, skeleton: Skeleton<J>) -> Skeleton<J> {
    plan.into_iter().fold(skeleton, Skeleton::plan)
}

/// Checks a property for many lengths, plans and widths.
fn for_all(property: impl Fn(usize, Option<Plan>) + Sync) {
    for width in [1, 2, 5] {
        on_team(width, || {
            let mut random = Rng::with_seed(width as u64);
            for len in [0, 1, 2, 3, random.usize(4..100), random.usize(100..1000)] {
                plans(&mut random)
                    .into_iter()
                    .for_each(|plan| property(len, plan));
            }
        });
    }
}

#[test]
fn fused_maps_keep_their_order() {
    for_all(|len, plan| {
        let (items, offset) = (Vec::from_iter(0..len), 7);
        let expected: Vec<_> = items.iter().map(|x| (x * 3 + offset).to_string()).collect();
        let fused = over(&items)
            .map(|x| x * 3)
            .map(|x| x + offset)
            .map(|x| x.to_string());
        assert_eq!(with(plan, fused).run(), expected, "{plan:?}");
    });
}

#[test]
fn each_item_is_lent_once() {
    for_all(|len, plan| {
        let mut counts = vec![0; len + 2];
        with(plan, over(&mut counts).zip(1..=len))
            .map(|(count, step)| *count += step)
            .run();
        assert_eq!(counts, Vec::from_iter((1..=len).chain([0, 0])), "{plan:?}");
    });
}

#[test]
fn a_fold_needs_neither_commutativity_nor_an_identity() {
    for_all(|len, plan| {
        let words = || Vec::from_iter((0..len).map(|x| format!("{x} ")));
        let expected = format!("start {}", words().concat());
        let fold = || with(plan, over(words())).fold("start ".into(), |a, b| a + &b);
        assert_eq!(fold().run(), expected, "{plan:?}");
        assert_eq!(fold().reproducible().run(), expected, "{plan:?}");
    });
}

#[test]
fn dear_partial_results_are_combined_in_order() {
    let join = |a: String, b: String| {
        crate::spin(30);
        a + &b
    };
    let fold = over(0..200)
        .map(|x| format!("{x} "))
        .fold(String::new(), join);
    let expected: String = (0..200).map(|x| format!("{x} ")).collect();
    assert_eq!(on_team(3, || fold.plan(Plan::Parallel).run()), expected);
}

#[test]
fn a_reproducible_sum_has_the_same_bits_under_every_plan() {
    let mut random = Rng::with_seed(1);
    let terms =
        Vec::from_iter((0..5000).map(|_| (random.f32() - 0.5) * 10_f32.powi(random.i32(-4..4))));
    let (mut ordinary, mut reproducible) = (HashSet::new(), HashSet::new());
    for width in [1, 2, 5] {
        on_team(width, || {
            for plan in plans(&mut random) {
                let sum = || with(plan, over(&terms).map(|&x| x).fold(0.0, |a, b| a + b));
                ordinary.insert(sum().run().to_bits());
                reproducible.insert(sum().reproducible().run().to_bits());
            }
        });
    }
    assert!(
        ordinary.len() > 1,
        "these terms should be sensitive to their brackets"
    );
    assert_eq!(reproducible.len(), 1);
}

#[test]
fn a_divide_and_conquer_keeps_its_tree() {
    fn thirds(range: Range<usize>) -> Step<Vec<Range<usize>>, String> {
        let step = range.len().div_ceil(3);
        match range.len() {
            1 => Step::Solved(range.start.to_string()),
            _ => Step::Split(
                range
                    .clone()
                    .step_by(step.max(1))
                    .map(|at| at..range.end.min(at + step))
                    .collect(),
            ),
        }
    }
    fn brackets(parts: Vec<String>) -> String {
        format!("({})", parts.join(" "))
    }
    fn recursive(range: Range<usize>) -> String {
        match thirds(range) {
            Step::Solved(text) => text,
            Step::Split(parts) => brackets(parts.into_iter().map(recursive).collect()),
            _ => unreachable!(),
        }
    }
    for_all(|len, plan| {
        let text = with(plan, divide_and_conquer(0..len, thirds, brackets)).run();
        assert_eq!(text, recursive(0..len), "{plan:?}");
    });
}

#[test]
fn a_divide_and_conquer_can_sort_a_borrowed_slice() {
    fn partition(items: &mut [u32]) -> Step<(&mut [u32], &mut [u32]), ()> {
        if items.len() < 2 {
            return Step::Solved(());
        }
        let (low, _, high) = items.select_nth_unstable(items.len() / 4);
        Step::Split((low, high))
    }
    for_all(|len, plan| {
        let mut items = Vec::from_iter(0..len as u32);
        Rng::with_seed(3).shuffle(&mut items);
        with(plan, divide_and_conquer(&mut items[..], partition, |_| ())).run();
        assert_eq!(items, Vec::from_iter(0..len as u32));
    });
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn ranges_give_what_their_iterators_do() {
    assert_eq!(
        over(i8::MIN..=i8::MAX).run(),
        Vec::from_iter(i8::MIN..=i8::MAX)
    );
    assert_eq!(
        over(u64::MAX - 1..=u64::MAX).run(),
        [u64::MAX - 1, u64::MAX]
    );
    assert_eq!(over(5..2).run(), [0; 0]);
    let mut spent = 1..=1;
    spent.next();
    assert_eq!(over(spent).run(), [0; 0]);
}

#[test]
fn a_panic_reaches_the_caller_and_every_value_is_dropped_once() {
    let fail = |at: usize, index: usize| {
        if index == at {
            std::panic::resume_unwind(Box::new(index));
        }
    };
    for_all(|len, plan| {
        let (token, at) = (Arc::new(()), len * 2 / 3);
        let items = || with(plan, over(vec![token.clone(); len + 1]).zip(0..=len));
        let checked = |(token, index)| (fail(at, index), token).1;
        let halve = |(range, token): (Range<usize>, Arc<()>)| match range.start.midpoint(range.end)
        {
            middle if middle == range.start => Step::Solved(checked((token, middle))),
            middle => Step::Split((
                (range.start..middle, token.clone()),
                (middle..range.end, token),
            )),
        };
        let tree = || {
            with(
                plan,
                divide_and_conquer((0..len + 1, token.clone()), halve, |(a, _)| a),
            )
        };
        let runs: [&dyn Fn(); 3] = [
            &|| drop(items().map(checked).run()),
            &|| drop(items().map(checked).fold(token.clone(), |a, _| a).run()),
            &|| drop(tree().run()),
        ];
        for run in runs {
            let payload = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&at));
            assert_eq!(Arc::strong_count(&token), 1, "{plan:?}");
        }
    });
}

#[test]
fn skeletons_nest_at_one_site() {
    fn count(depth: u32) -> usize {
        match depth {
            0 => 1,
            _ => over(0..6)
                .map(|_| count(depth - 1))
                .fold(0, |a, b| a + b)
                .run(),
        }
    }
    assert_eq!(on_team(4, || count(5)), 6_usize.pow(5));
}

#[test]
fn tasks_run_at_once_on_the_current_context() {
    Isolated::new().run(|| {
        let context = Context::builder("solver")
            .cores(1)
            .workers(3)
            .build()
            .unwrap();
        let arrived = AtomicUsize::new(0);
        let meet = |_| {
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < 3 {
                std::thread::yield_now();
            }
            std::thread::current().name().unwrap().to_owned()
        };
        let threads = context.enter(|| over(0..3).map(meet).run());
        assert!(
            threads.iter().all(|name| name.contains("solver")),
            "{threads:?}"
        );
    });
}

#[test]
fn the_caller_takes_a_share_of_the_default_context_and_gets_any_panic() {
    Isolated::new().run(|| {
        let width = Context::current().unwrap().workers();
        let caller = std::thread::current().id();
        let run = |panics: &(dyn Fn(bool) -> bool + Sync)| {
            let all = std::sync::Barrier::new(width);
            let meet = |_| {
                all.wait();
                let is_caller = std::thread::current().id() == caller;
                assert!(!panics(is_caller));
                usize::from(is_caller)
            };
            catch_unwind(AssertUnwindSafe(|| {
                over(0..width).map(meet).plan(Plan::Parallel).run()
            }))
        };
        assert!(run(&|is_caller| is_caller).is_err());
        assert_eq!(run(&|is_caller| !is_caller).is_err(), width > 1);
        assert_eq!(run(&|_| false).unwrap().iter().sum::<usize>(), 1);
    });
}

#[test]
fn a_caller_finishes_alone_while_every_other_thread_is_blocked() {
    Isolated::new().run(|| {
        let context = Context::current().unwrap();
        let everyone = std::sync::Barrier::new(context.workers() + 1);
        let block = |_: rayon::BroadcastContext| (0..2).for_each(|_| _ = everyone.wait());
        std::thread::scope(|scope| {
            scope.spawn(|| context.install(|| rayon::broadcast(block)));
            everyone.wait();
            assert_eq!(
                over(0..3).map(|x| x * 2).plan(Plan::Parallel).run(),
                [0, 2, 4]
            );
            everyone.wait();
        });
    });
}
