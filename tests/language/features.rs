//! `#[target_feature]` is a condition that nothing overrides.

#![cfg(target_arch = "x86_64")]
#![forbid(unsafe_code)]

use std::arch::x86_64::{_mm_add_epi32, _mm_cvtsi128_si32, _mm_set1_epi32};

use testkit::{Isolated, shared_dir};
use variflow::ErrorKind;
use variflow::prelude::*;

/// Every x86-64 has SSE2. None is sold with both Key Locker and AVX512-FP16, which the `nowhere`
/// variants ask for.
#[target_feature(enable = "sse2")]
fn twice(x: i32) -> i32 {
    _mm_cvtsi128_si32(_mm_add_epi32(_mm_set1_epi32(x), _mm_set1_epi32(x)))
}

fn first_missing() -> &'static str {
    if is_x86_feature_detected!("kl") {
        "avx512fp16"
    } else {
        "kl"
    }
}

#[component]
fn plain<T: Into<i32> + Send>(x: T) -> i32 {
    #[variant]
    fn portable<T: Into<i32>>(x: T) -> i32 {
        2 * x.into()
    }

    #[variant(parallel)]
    #[target_feature(enable = "sse2")]
    fn sse2<T: Into<i32>>(x: T) -> i32 {
        twice(x.into())
    }

    #[variant]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
    fn avx2<T: Into<i32>>(x: T) -> i32 {
        twice(x.into())
    }

    #[variant]
    #[target_feature(enable = "sse2,kl")]
    #[target_feature(enable = "avx512fp16")]
    fn nowhere<T>(_: T) -> i32 {
        -1
    }
}

#[target_feature(enable = "sse2")]
#[variant(of = plain<i32>, of = plain<u8>)]
fn outside<T: Into<i32>>(x: T) -> i32 {
    twice(x.into())
}

#[variant(of = plain<i32>)]
#[target_feature(enable = "kl", enable = "avx512fp16")]
fn outside_nowhere(_: i32) -> i32 {
    -1
}

#[component]
fn task(x: &mut Vector<i32>) {
    #[variant(valid_if = x.len() == 1 || x.len() == 2)]
    #[flow(RW)]
    #[target_feature(enable = "sse2")]
    fn sse2(x: &mut [i32]) {
        x.iter_mut().for_each(|x| *x = twice(*x));
    }

    #[variant(valid_if = return true)]
    #[flow(RW)]
    #[target_feature(enable = "kl,avx512fp16")]
    #[allow(unreachable_code, clippy::diverging_sub_expression)]
    fn nowhere(x: &mut [i32]) {
        x.fill(-1);
    }
}

#[variant(of = task)]
#[target_feature(enable = "sse2")]
fn outside_task(#[RW] x: &mut [i32]) {
    x.iter_mut().for_each(|x| *x = twice(*x));
}

#[variant(of = task)]
#[target_feature(enable = "kl,avx512fp16")]
fn outside_task_nowhere(#[RW] x: &mut [i32]) {
    x.fill(-1);
}

fn assert_only_detected_features_run() {
    let forced = |name| plain::call(4).variant(name).run().map_err(|it| it.kind());
    assert_eq!((forced("sse2"), forced("outside")), (Ok(8), Ok(8)));
    assert_eq!(forced("avx2").is_ok(), is_x86_feature_detected!("avx2"));
    for name in ["nowhere", "outside_nowhere"] {
        assert_eq!(forced(name), Err(ErrorKind::NoValidVariant));
    }
    assert!((0..200).all(|x| plain(x) == 2 * x));

    for name in ["nowhere", "outside_task_nowhere"] {
        let mut x = Vector::from([1]);
        let error = task::call(&mut x).variant(name).submit().wait();
        assert_eq!(error.unwrap_err().kind(), ErrorKind::NoValidVariant);
    }
    let mut x = Vector::from([1]);
    let verified = task::call(&mut x).verify().unwrap();
    assert_eq!(verified.agreed(), ["sse2", "outside_task"]);
    assert_eq!(verified.skipped().len(), 2);
    (0..20).for_each(|_| drop(task(&mut x)));
    assert_eq!(x.read().unwrap(), [1 << 20]);
}

#[test]
fn a_variant_runs_only_where_its_features_are() {
    assert_only_detected_features_run();
}

#[test]
fn a_platform_file_neither_gives_nor_takes_a_feature() {
    let file = shared_dir().join("features.toml");
    std::fs::write(&file, "kl = true\navx512fp16 = true\nsse2 = false\n").unwrap();
    Isolated::new().env("VARIFLOW_PLATFORM", &file).run(|| {
        let platform = variflow::platform::get();
        assert!(platform.has("kl") && platform.has("avx512fp16") && !platform.has("sse2"));
        assert_only_detected_features_run();
    });
}

#[test]
fn explain_names_the_missing_feature() {
    let mut x = Vector::from([1]);
    for explanation in [plain::call(1).explain(), task::call(&mut x).explain()] {
        let explanation = explanation.unwrap();
        let rows = explanation.candidates.iter();
        let rows: Vec<_> = rows.filter(|it| it.variant.ends_with("nowhere")).collect();
        assert_eq!(rows.len(), 2);
        for row in rows {
            assert!(row.ruled_out.as_ref().unwrap().contains("target_feature("));
            let missing: Vec<_> = row.missing.iter().map(|it| &it.key).collect();
            assert_eq!(missing, [first_missing()]);
        }
        let named = format!("the platform has no `{}`", first_missing());
        assert!(explanation.to_string().contains(&named), "{explanation}");
    }
}

#[test]
fn valid_if_must_hold_as_well() {
    assert_eq!(
        task::variants()[0].condition(),
        Some(r#"target_feature("sse2") && (x.len() == 1 || x.len() == 2)"#)
    );
    let mut long = Vector::zeros(3);
    assert!(
        task::call(&mut long)
            .variant("sse2")
            .submit()
            .wait()
            .is_err()
    );
}

#[test]
fn a_wrapper_fails_without_its_features_and_keeps_the_data() {
    #[flow(RW, again = (RW))]
    #[target_feature(enable = "sse2")]
    fn double(x: &mut [i32]) {
        x[0] = twice(x[0]);
    }

    #[flow(W)]
    #[target_feature(enable = "kl,avx512fp16")]
    fn nowhere(x: &mut [i32]) {
        x.fill(-1);
    }

    let mut x = Vector::from([1]);
    double(&mut x).unwrap();
    double::again(&mut x).unwrap();
    let error = nowhere(&mut x).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains(first_missing()), "{error}");
    assert_eq!(x.read().unwrap(), [4]);
}
