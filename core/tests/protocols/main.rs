//! The lock-free protocols under loom, which tries every interleaving with up to a few preemptions.
//! These are the production files, compiled against loom's primitives.
#![allow(dead_code, reason = "the models use only a part of each file")]

#[path = "../../src/thread/alarm.rs"]
mod alarm;
#[path = "../../src/schedule/counts.rs"]
mod counts;
#[path = "../../src/thread/epoch.rs"]
mod epoch;
#[path = "../../src/thread/exit_gate.rs"]
mod exit_gate;
#[path = "../../src/graph/pending.rs"]
mod pending;
#[path = "../../src/graph/progress.rs"]
mod progress;
#[path = "../../src/cpu/slots.rs"]
mod slots;
#[path = "../../src/memory/split_count.rs"]
mod split_count;
#[path = "../../src/graph/turns.rs"]
mod turns;

mod calls;
mod dependencies;
mod handles;
mod handshakes;
mod sleep_and_wake;

mod sync {
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    pub use loom::cell::UnsafeCell;
    pub use loom::sync::Mutex;
    pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU64, AtomicUsize, fence};

    pub struct Gap;

    impl Gap {
        pub fn new() -> Self {
            Self
        }
    }

    pub fn prefetch(_: *const u8, _: usize) {}

    /// A counter with one shard. The real one has more, and the same orderings.
    #[derive(Default)]
    pub struct Counter(AtomicU64);

    impl Counter {
        pub fn add(&self, amount: u64) -> u64 {
            self.0.fetch_add(amount, Release) + amount
        }

        pub fn subtract(&self, amount: u64) {
            self.0.fetch_sub(amount, Release);
        }

        pub fn sum(&self) -> u64 {
            self.0.load(Acquire)
        }
    }

    /// An append-only list, whose items all exist from the start so that loom knows of them.
    #[derive(Default)]
    pub struct List<T>([T; 3], std::sync::atomic::AtomicUsize);

    impl<T> List<T> {
        pub fn push(&self, _: T) {
            self.1.fetch_add(1, Relaxed);
        }

        pub fn count(&self) -> usize {
            self.1.load(Relaxed)
        }
    }

    impl<T> std::ops::Index<usize> for List<T> {
        type Output = T;

        fn index(&self, index: usize) -> &T {
            &self.0[..self.count()][index]
        }
    }

    pub fn contain(code: impl FnOnce()) {
        code();
    }
}

fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound = Some(preemptions);
    checker.max_branches = 10_000;
    checker.check(model);
}
