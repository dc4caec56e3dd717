//! What a plain component with three variants costs over a hand-written `if`.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use variflow::{component, variant};

use crate::support::{PAIRS, Target, alternate, report};

const CALLS: usize = 2_000_000;

#[inline(never)]
fn add_up(items: &[u32]) -> u32 {
    items.iter().fold(0, |sum, &item| sum.wrapping_add(item))
}

#[inline(never)]
fn add_up_slowly(items: &[u32], rounds: usize) -> u32 {
    (0..rounds).fold(0, |_, _| black_box(add_up(black_box(items))))
}

#[component(work = items.len())]
fn sum(items: &[u32]) -> u32 {
    #[variant]
    fn slow(items: &[u32]) -> u32 {
        add_up_slowly(items, 8)
    }

    #[variant(valid_if = items.len() < 1000, always_if = items.len() < 4)]
    fn quick(items: &[u32]) -> u32 {
        add_up(items)
    }

    #[variant(valid_if = items.len() >= 2)]
    fn slower(items: &[u32]) -> u32 {
        add_up_slowly(items, 16)
    }
}

fn by_hand(items: &[u32]) -> u32 {
    match items.len() < 1000 {
        true => add_up(items),
        false => add_up_slowly(items, 8),
    }
}

/// An empty input is slow.
#[component]
fn uneven(items: &[u32]) -> u32 {
    #[variant]
    fn only(items: &[u32]) -> u32 {
        if items.is_empty() {
            thread::sleep(Duration::from_millis(10));
        }
        add_up(items)
    }
}

fn forced(items: &[u32]) -> u32 {
    sum::call(items)
        .variant("quick")
        .run()
        .expect("it is valid")
}

pub fn run() {
    fn compare(
        label: &str,
        threads: usize,
        items: &[u32],
        ours: impl Fn(&[u32]) -> u32 + Sync,
        limit: f64,
    ) {
        let times = alternate(
            PAIRS,
            || nanoseconds_each(threads, items, &ours),
            || nanoseconds_each(threads, items, by_hand),
        );
        report(label, times.difference(), Target::AtMost(limit));
    }

    println!("\nNanoseconds over a hand-written `if`, for a plain component");
    compare("under always_if", 1, &[2, 3, 5], sum, 1.0);
    compare("settled", 1, &[1, 2, 3, 4], sum, 5.0);
    compare("settled, on 16 threads", 16, &[1, 2, 3, 4], sum, 5.0);
    for call in 1..=200 {
        uneven(if call % 100 == 0 { &[] } else { &[1, 2, 3, 4] });
    }
    compare("settled, after slow calls", 1, &[1, 2, 3, 4], uneven, 15.0);
    compare("forced", 1, &[1, 2, 3, 4], forced, 5.0);
    sum::pin("quick").expect("it is a variant");
    compare("pinned", 1, &[1, 2, 3, 4], sum, 1.0);
    sum::unpin();
}

/// In processor time, so that threads may outnumber the cores.
fn nanoseconds_each(threads: usize, items: &[u32], call: impl Fn(&[u32]) -> u32 + Sync) -> f64 {
    let start = Barrier::new(threads);
    let calls = CALLS / threads.isqrt();
    let work = || {
        start.wait();
        for _ in 0..calls {
            assert_eq!(call(black_box(items)), 10);
        }
    };
    let before = processor_seconds();
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    (processor_seconds() - before) * 1e9 / (threads * calls) as f64
}

fn processor_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is ours to write.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
