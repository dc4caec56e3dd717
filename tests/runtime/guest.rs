//! Plain `parallel` variants and `install`, in a program that has rayon pools of its own.

use std::cell::Cell;
use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};
use testkit::Isolated;
use variflow::prelude::*;

use crate::support::*;

/// Its thread's name, and the width of that thread's pool.
#[component]
fn whereabouts() -> (String, usize) {
    #[variant(parallel)]
    fn threads() -> (String, usize) {
        (thread_name(), rayon::current_num_threads())
    }
}

fn users_pool() -> ThreadPool {
    let pool = ThreadPoolBuilder::new().num_threads(8);
    pool.thread_name(|_| "user".into()).build().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_context_a_parallel_variant_runs_as_a_bare_function_would() {
    Isolated::new().run(|| {
        ThreadPoolBuilder::new()
            .num_threads(3)
            .build_global()
            .unwrap();
        let (pool, before) = (users_pool(), threads());
        assert_eq!(whereabouts(), (thread_name(), 3));
        assert_eq!(pool.install(whereabouts), ("user".into(), 8));
        assert_eq!(threads(), before);
    });
}

#[test]
fn on_keeps_a_parallel_variant_on_its_context_from_any_thread() {
    Isolated::new().run(|| {
        let context = Context::builder("library").cores(1).build().unwrap();
        let call = || whereabouts::call().on(&context).run().unwrap();
        for (thread, width) in [call(), users_pool().install(call)] {
            assert!(thread.starts_with("library "), "{thread}");
            assert_eq!(width, 1);
        }
    });
}

#[test]
fn install_from_another_pool_keeps_the_stack_bounded() {
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

    Isolated::new().run(|| {
        let context = Context::builder("library").cores(1).build().unwrap();
        let depth = |item: u32| {
            DEPTH.set(DEPTH.get() + 1);
            assert_eq!(context.install(|| item), item);
            DEPTH.replace(DEPTH.get() - 1)
        };
        let items = (0..10_000).into_par_iter().with_max_len(1);
        let deepest = users_pool().install(|| items.map(depth).max());
        assert!(deepest <= Some(16), "{deepest:?}");
    });
}

static SCRATCH: Mutex<Vec<u32>> = Mutex::new(Vec::new());

fn bump_under_lock() {
    let mut scratch = SCRATCH.lock().unwrap();
    scratch.resize(2000, 0);
    scratch.par_iter_mut().for_each(|x| *x += 1);
}

#[component]
fn bump_plain() {
    #[variant(parallel)]
    fn threads() {
        bump_under_lock();
    }
}

#[component]
fn bump_task() {
    #[variant(parallel)]
    #[flow()]
    fn threads() {
        bump_under_lock();
    }
}

/// A second call that was stolen onto the thread of the first would wait for that thread's lock.
fn bump_from_four_threads(bump: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| (0..200).for_each(|_| bump()))));
    });
    assert_eq!(*SCRATCH.lock().unwrap(), [800; 2000]);
}

#[test]
fn a_lock_may_be_held_across_par_iter() {
    Isolated::new().run(|| bump_from_four_threads(bump_plain));
    with_cores(4).run(|| bump_from_four_threads(bump_plain));
}

#[test]
fn a_lock_may_be_held_across_par_iter_inside_a_context() {
    let context = || Context::builder("library").workers(4).build().unwrap();
    Isolated::new().run(|| {
        let context = context();
        bump_from_four_threads(|| context.enter(bump_plain));
    });
    Isolated::new().run(|| {
        let context = context();
        bump_from_four_threads(|| context.enter(bump_task).wait().unwrap());
    });
}
