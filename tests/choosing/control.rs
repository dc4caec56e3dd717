//! Pins, frozen models, `saved = false`, and models that are shipped.

use std::time::Duration;

use testkit::{Isolated, is_child, shared_dir};
use variflow::ErrorKind;
use variflow::prelude::*;
use variflow_core::model::{Costs, Identity, saved};

use crate::driver::{Driver, variant};
use crate::saving::{SECONDS, WORK, home, learn, process, quietly, sort, with_platform};

#[component(work = n)]
fn which(n: u32) -> &'static str {
    #[variant(always_if = n == 0)]
    fn slow(n: u32) -> &'static str {
        std::thread::sleep(Duration::from_millis(n.min(20).into()));
        "slow"
    }

    #[variant]
    fn quick(_: u32) -> &'static str {
        "quick"
    }

    #[variant(valid_if = n % 2 == 1, prefer_if = n == 1)]
    fn odd(n: u32) -> &'static str {
        std::thread::sleep(Duration::from_millis(n.min(20).into()));
        "odd"
    }
}

#[test]
fn a_pin_holds_wherever_its_variant_is_valid_until_it_is_ended() {
    Isolated::new().run(|| {
        which::pin("odd").unwrap();
        assert_eq!(
            [which(3), which(3), which(3), which(0)],
            ["odd", "odd", "odd", "slow"]
        );
        let explanation = which::call(3).explain().unwrap();
        assert_eq!(explanation.hint.unwrap(), "`odd` is pinned");
        assert_eq!(explanation.candidates[2].prediction.unwrap().samples, 0);
        assert_eq!(which::call(3).variant("quick").run().unwrap(), "quick");

        which::pin("quick").unwrap();
        assert_eq!(which(0), "quick");
        let error = which::pin("quik").unwrap_err();
        assert!(error.to_string().contains("no variant `quik`"), "{error}");
        assert_eq!(which(0), "quick");
        which::unpin();
        assert_eq!(which(0), "slow");
    });
}

#[test]
fn the_environment_pins_by_name_or_path() {
    for pins in ["which=quick", "other = x; control::which = quick;"] {
        quietly(process().env("VARIFLOW_PIN", pins), || {
            assert_eq!([which(0), which(1)], ["quick"; 2]);
            which::unpin();
            assert_eq!(which(0), "slow");
        });
    }
    let outcome = process().env("VARIFLOW_PIN", "which=quik").output(|| {
        assert_eq!(which(0), "slow");
        let hint = which::call(0).explain().unwrap().hint.unwrap();
        assert!(hint.contains("VARIFLOW_PIN is ignored"), "{hint}");
    });
    outcome.assert_passed();
    assert!(outcome.stderr.contains("no variant `quik`"), "{outcome}");
}

#[test]
fn frozen_models_give_each_call_the_same_variant_and_save_nothing() {
    let frozen = || process().env("VARIFLOW_EXPLORE", "0");
    quietly(frozen(), || {
        assert_eq!(
            [2, 2, 2, 1, 1, 1].map(which),
            ["slow", "slow", "slow", "odd", "odd", "odd"]
        );
        variflow::save_models().unwrap();
    });
    assert!(is_child() || !home().exists());

    quietly(process(), || (0..8).for_each(|_| _ = which(21)));
    let before = saved::list(&home()).unwrap().models;
    quietly(frozen(), || {
        assert!((0..100_000).all(|call| which(16 + call % 16) == "quick"));
        assert_eq!(which(1), "odd");
    });
    assert!(is_child() || saved::list(&home()).unwrap().models == before);
}

#[test]
fn a_frozen_choice_does_not_depend_on_the_calls_before_it() {
    quietly(process(), learn);
    quietly(process().env("VARIFLOW_EXPLORE", "0"), || {
        let mut sort = sort();
        sort.script.invalid = vec![1];
        sort.repeat(10, WORK, &[1e-6, 1.0]);
        sort.script.invalid.clear();
        sort.repeat(1000, WORK, &[1e-6, 1.0]);
        assert_eq!(sort.runs, [10, 1000]);
    });
}

#[component(saved = false)]
fn private() {
    #[variant]
    fn only() {
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_component_that_is_not_saved_touches_no_file() {
    quietly(process(), || {
        private();
        variflow::save_models().unwrap();
    });
    assert!(!home().exists());
}

#[test]
fn versions_of_a_crate_and_programs_keep_their_own_models() {
    let of = |version, is_in_program| {
        variflow_core::engine::set_up();
        let (component, instance, is_saved) = ("app::sort", "", true);
        let identity = Identity {
            component,
            instance,
            version,
            is_in_program,
            is_saved,
        };
        let rows = [variant("slow", 1).info(), variant("fast", 2).info()];
        Driver::of(Costs::of(identity, &rows, Box::leak(Box::default()), 2), 1)
    };
    quietly(process(), || of("1.0.0", true).repeat(20, WORK, &SECONDS));
    quietly(process(), || {
        assert_eq!(of("1.0.0", false).samples(WORK), [0, 0]);
        let mut newer = of("2.0.0", true);
        assert_eq!(newer.samples(WORK), [0, 0]);
        newer.repeat(5, WORK, &SECONDS);
    });
    quietly(process(), || {
        assert_eq!(of("1.0.0", true).samples(WORK), [2, 18])
    });
}

#[test]
fn exported_models_count_as_saved_here_and_as_a_guess_elsewhere() {
    quietly(process(), learn);
    let file = shared_dir().join("models");
    if !is_child() {
        let models = saved::list(&home()).unwrap().models;
        std::fs::write(&file, saved::export(&models).unwrap()).unwrap();
        saved::clear_all(&home()).unwrap();
    }
    let load = || variflow::load_models(&std::fs::read(&file).unwrap()).unwrap();
    quietly(Isolated::new(), || {
        load();
        let mut sort = sort();
        assert_eq!(sort.samples(WORK), [2, 18]);
        sort.repeat(20, WORK, &SECONDS);
        assert_eq!(sort.runs, [0, 20]);
    });
    quietly(with_platform("cpuName = 'Another'"), || {
        let mut sort = sort();
        load();
        assert_eq!(sort.samples(WORK), [0, 0]);
        assert_eq!(sort.call(WORK, |_| 50e-3), 1);
        sort.repeat(20, WORK, &[10e-3, 50e-3]);
        assert!(sort.runs[0] >= 17, "{:?}", sort.runs);
    });
}

#[test]
fn bytes_that_are_not_models_are_refused() {
    for (bytes, why) in [
        (&b""[..], "not a file from"),
        (b"\x89PNG", "not a file from"),
        (b"variflow-models 2\n", "version 2"),
        (b"variflow-models 1\n0 {}\n", "line 2 is damaged"),
    ] {
        let error = variflow::load_models(bytes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(why), "{error}");
    }
}
