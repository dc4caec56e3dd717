//! Plain components in a program that has no runtime.

mod methods;
mod promises;
mod signatures;
mod traits;

use variflow_dispatch::{ErrorKind, component, platform, variant};

#[component(work = bytes.len(), requires = bytes.len() < 1000)]
fn count(bytes: &[u8], byte: u8) -> usize {
    #[variant]
    fn filter(bytes: &[u8], byte: u8) -> usize {
        bytes.iter().filter(|&&it| it == byte).count()
    }

    #[variant(parallel, valid_if = platform.int("numCores") >= 1 && load.queued() == 0)]
    fn split(bytes: &[u8], byte: u8) -> usize {
        bytes.split(|&it| it == byte).count() - 1
    }

    #[variant(valid_if = platform.has("openblas") || device.is_gpu())]
    fn library(_: &[u8], _: u8) -> usize {
        unreachable!()
    }
}

#[test]
fn a_component_runs_its_valid_variants() {
    (0..100).for_each(|_| assert_eq!(count(b"banana", b'a'), 3));
    let forced = |name| count::call(b"banana", b'n').variant(name).run();
    assert_eq!(forced("split").unwrap(), 2);
    assert_eq!(
        forced("library").unwrap_err().kind(),
        ErrorKind::NoValidVariant
    );
    let explanation = count::call(b"banana", b'a').explain().unwrap();
    assert_eq!(explanation.candidates[2].missing[0].key, "openblas");
}

#[test]
fn the_platform_has_only_the_cpus_features_and_the_cores() {
    let platform = platform::get();
    assert!(platform.int("numCores") >= 1);
    assert_eq!(platform.has("sse2"), cfg!(target_feature = "sse2"));
    assert!(!platform.has("memoryBytes"));
}

#[test]
fn a_call_is_not_blamed_for_the_choosing_of_those_inside_it() {
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(200);

    fn slowly_true() -> bool {
        std::thread::sleep(PAUSE);
        true
    }

    #[component]
    fn inner() {
        #[variant(valid_if = slowly_true())]
        fn guarded() {}

        #[variant]
        fn plain() {}
    }

    #[component]
    fn outer() {
        #[variant]
        fn only() {
            inner();
        }
    }

    outer();
    let explanation = outer::call().explain().unwrap();
    let seconds = explanation.candidates[0].prediction.unwrap().run;
    // There is no sample if the thread was pre-empted.
    assert!(seconds < Some(PAUSE.as_secs_f64()), "{explanation}");
}
