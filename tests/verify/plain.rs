//! `verify()` for plain components.

use std::borrow::Cow;

use variflow::ErrorKind;
use variflow::prelude::*;

#[component(work = items.len(), requires = items.len() < 100)]
fn sort<T: Ord>(items: &mut [T], label: Cow<str>) -> usize {
    #[variant]
    fn standard<T: Ord>(items: &mut [T], label: Cow<str>) -> usize {
        items.sort();
        label.len()
    }

    #[variant(always_if = items.len() < 4)]
    fn one_pass<T: Ord>(items: &mut [T], label: Cow<str>) -> usize {
        for at in 1..items.len() {
            if items[at - 1] > items[at] {
                items.swap(at - 1, at);
            }
        }
        label.len()
    }

    #[variant(valid_if = items.len() == 1)]
    fn nothing<T: Ord>(items: &mut [T], label: Cow<str>) -> usize {
        label.len() * items.len()
    }
}

#[test]
fn a_wrong_variant_is_named_and_not_chosen_again_unless_it_is_forced() {
    let mut items = [2, 1, 3];
    let verified = sort::call(&mut items, "a".into()).verify().unwrap();
    assert_eq!(verified.agreed(), ["standard", "one_pass"]);
    assert_eq!((verified.skipped()[0].0, items), ("nothing", [2, 1, 3]));

    let mut items = [3, 2, 1];
    let error = sort::call(&mut items, "a".into()).verify().unwrap_err();
    assert_eq!(
        (error.kind(), error.variant()),
        (ErrorKind::Mismatch, Some("one_pass"))
    );
    assert!(
        error
            .to_string()
            .ends_with("`items` at index 0 is 2, but `standard` gives 1"),
        "{error}"
    );

    sort::<i32>::pin("one_pass").unwrap();
    for _ in 0..1000 {
        let mut items = [3, 2, 1];
        sort(&mut items, "a".into());
        assert_eq!(items, [1, 2, 3]);
    }
    let explanation = sort::call(&mut items, "a".into()).explain().unwrap();
    assert_eq!(
        explanation.candidates[1].ruled_out.as_deref(),
        Some("`verify()` found it wrong")
    );
    sort::call(&mut items, "a".into())
        .variant("one_pass")
        .run()
        .unwrap();
    assert_eq!(items, [2, 1, 3]);

    let broken = sort::call(&mut [0; 100], "a".into()).verify().unwrap_err();
    assert_eq!(broken.kind(), ErrorKind::Precondition);
}

#[component]
fn scaled(items: &mut Vec<f32>, error: f32) -> &[f32] {
    #[variant]
    fn exact(items: &mut Vec<f32>, _: f32) -> &[f32] {
        items.push(1.0);
        &items[..0]
    }

    #[variant]
    fn rounded(items: &mut Vec<f32>, error: f32) -> &[f32] {
        items.push(1.0 + error);
        &items[..0]
    }
}

#[test]
fn floats_may_differ_by_the_tolerance_and_a_result_may_borrow() {
    assert!(scaled::call(&mut vec![], 1e-6).verify().is_ok());
    assert!(scaled::call(&mut vec![], 1e-2).verify_within(0.1).is_ok());
    assert!(scaled::call(&mut vec![], 1e-2).verify().is_err());
}

#[component]
fn write(to: &mut dyn std::fmt::Write) {
    #[variant]
    fn only(to: &mut dyn std::fmt::Write) {
        to.write_char('a').unwrap();
    }
}

#[component]
fn keep<'a>(name: &'a mut str, names: &mut Vec<&'a str>) {
    #[variant]
    fn only<'a>(name: &'a mut str, names: &mut Vec<&'a str>) {
        names.push(name);
    }
}

#[test]
fn an_argument_that_cannot_be_copied_is_named() {
    let (mut text, mut name) = (String::new(), String::new());
    let error = write::call(&mut text).verify().unwrap_err();
    assert!(
        error.to_string().ends_with("`to` is not `Clone`"),
        "{error}"
    );
    let error = keep::call(&mut name, &mut Vec::new()).verify().unwrap_err();
    assert!(
        error.to_string().contains("`name` is borrowed for longer"),
        "{error}"
    );
    assert_eq!(text, "");
}

#[test]
fn the_fallback_is_trusted_wherever_it_is_written() {
    #[component]
    fn length(bytes: &[u8]) -> usize {
        #[variant(valid_if = bytes.len() >= 32, prefer_if = true)]
        fn without_the_tail(bytes: &[u8]) -> usize {
            bytes.len() / 32 * 32
        }

        #[variant]
        fn scalar(bytes: &[u8]) -> usize {
            bytes.len()
        }
    }

    let error = length::call(&[0; 40]).verify().unwrap_err();
    assert_eq!(error.variant(), Some("without_the_tail"));
    assert_eq!(length(&[0; 40]), 40);
}
