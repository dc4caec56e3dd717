//! Methods in a program that has the runtime. `dispatch/tests` has the rest.

use std::time::{Duration, Instant};

use testkit::Isolated;
use variflow::prelude::*;

trait Total {
    fn total(&self) -> (u32, &'static str);
}

#[component]
impl<T: Copy + Into<u32> + Sync> Total for [T] {
    #[component(work = self.len(), builder = TotalCall)]
    fn total(&self) -> (u32, &'static str) {
        #[variant]
        fn serial(&self) -> (u32, &'static str) {
            (self.iter().map(|&it| it.into()).sum(), "serial")
        }

        #[variant(parallel)]
        fn threads(&self) -> (u32, &'static str) {
            (self.par_iter().map(|&it| it.into()).sum(), "threads")
        }
    }
}

#[test]
fn the_environment_can_pin_a_method() {
    let pinned = Isolated::new().env("VARIFLOW_PIN", "<[T] as Total>::total=threads");
    pinned.run(|| (0..20).for_each(|_| assert_eq!([1u8, 2].total(), (3, "threads"))));
}

#[test]
fn a_methods_model_is_saved() {
    let home = tempfile::tempdir().unwrap();
    let process = Isolated::new().env("VARIFLOW_HOME", home.path());
    let knows_it = || {
        let explanation = TotalCall::call(&[1u8; 100_000][..]).explain().unwrap();
        let knew = explanation
            .candidates
            .iter()
            .any(|it| it.prediction.as_ref().is_some_and(|it| it.samples > 0));
        // Enough to be worth saving, also when it is optimised.
        let (start, mut calls) = (Instant::now(), 0);
        while calls < 30 || start.elapsed() < Duration::from_millis(300) {
            assert_eq!([1u8; 100_000].total().0, 100_000);
            calls += 1;
        }
        knew
    };
    assert_eq!(
        [process.eval(knows_it), process.eval(knows_it)],
        [false, true]
    );
}
