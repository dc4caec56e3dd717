//! Saved models, links and skeletons' plans, in format 1.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::{Isolated, is_child, shared_dir};
use variflow::Vector;
use variflow::explain::Explanation;
use variflow_core::model::{recall, saved};

use crate::program::{ITEMS, SCALES, largest, scale};
use crate::{on_that_machine, stored};

const MODELS: [&str; 2] = [
    "largest-3a7ee637fa015a72.model",
    "scale-6b8495a61728550c.model",
];

/// The objects on a file's lines.
fn records(file: &str) -> Vec<Value> {
    let text = fs::read_to_string(stored("models").join(file)).unwrap();
    let objects = text.lines().skip(1).map(|it| it.split_once(' ').unwrap().1);
    objects.map(|it| it.parse().unwrap()).collect()
}

/// A home with a copy of the stored models.
fn home() -> PathBuf {
    let folder = shared_dir().join("models");
    if !is_child() && fs::create_dir(&folder).is_ok() {
        for file in MODELS.iter().chain(&["links", "notes"]) {
            fs::copy(stored("models").join(file), folder.join(file)).unwrap();
        }
    }
    shared_dir().to_owned()
}

/// Runs as that program did, and fails on any warning.
fn at_home(process: Isolated, body: impl FnOnce()) {
    let process = process.env("VARIFLOW_HOME", home());
    let outcome = process.env("VARIFLOW_CORES", "2").output(body);
    outcome.assert_passed();
    assert_eq!(outcome.stderr, "");
}

/// Whether `found` has all that `written` has. It may have further fields.
fn holds(found: &Value, written: &Value) -> bool {
    match (found, written) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, it)| holds(&found[name], it))
        }
        (Value::Array(found), Value::Array(written)) => {
            found.len() == written.len() && found.iter().zip(written).all(|(a, b)| holds(a, b))
        }
        // Timings are kept in single precision.
        _ if written.is_f64() => {
            found.as_f64().map(|it| it as f32) == written.as_f64().map(|it| it as f32)
        }
        _ => found == written,
    }
}

#[track_caller]
fn assert_holds(found: &Value, written: &[Value]) {
    let found = found.as_array().unwrap();
    assert!(!written.is_empty());
    for record in written {
        assert!(found.iter().any(|it| holds(it, record)), "lost: {record}");
    }
}

fn listed() -> [Value; 2] {
    let listing = saved::list(&home()).unwrap();
    assert!(listing.problems.is_empty(), "{:?}", listing.problems);
    let models = serde_json::to_value(listing.models).unwrap();
    [models, serde_json::to_value(listing.links).unwrap()]
}

#[test]
fn every_field_of_every_model_and_link_is_read() {
    let [models, links] = listed();
    assert_holds(&models, &MODELS.map(records).concat());
    assert_holds(&links, &records("links"));
}

#[test]
fn a_skeletons_plan_is_recalled() {
    at_home(on_that_machine(), || {
        let [note] = &records("notes")[..] else {
            panic!("one note was stored");
        };
        let text = recall(note["key"].as_str().unwrap());
        assert_eq!(text.as_deref(), note["text"].as_str());
    });
}

/// Checks that each variant's prediction comes from the timings that were stored for it.
#[track_caller]
fn assert_tuned(explanation: &Explanation, file: &str, is_class_0: bool, variants: &[&str]) {
    let records = records(file);
    for &variant in variants {
        let is_it = |it: &&Value| it["variant"] == variant && (it["class"] == 0) == is_class_0;
        let sizes = records.iter().find(is_it).unwrap()["sizes"].as_array();
        let mut sizes = sizes.unwrap().iter();
        let timings = &sizes.find(|it| it["work"] == explanation.work).unwrap()["timings"];
        let latest = timings["latest"].as_array().unwrap().iter();
        let seconds = latest.map(|it| it.as_f64().unwrap() * explanation.work as f64);

        let mut candidates = explanation.candidates.iter();
        let candidate = candidates.find(|it| it.variant == variant).unwrap();
        let prediction = candidate.prediction.unwrap();
        assert_eq!(timings["count"], prediction.samples, "{explanation}");
        let run = prediction.run.unwrap();
        assert!(seconds.clone().any(|it| it <= run * 1.01), "{explanation}");
        assert!(seconds.clone().any(|it| it >= run * 0.99), "{explanation}");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "the models are a debug build's")]
#[cfg(target_os = "linux")]
fn the_same_program_starts_tuned() {
    // The stored timings are of the emulated GPU.
    let gpus = usize::from(cfg!(feature = "cuda") && !testkit::on_real_gpu());
    at_home(on_that_machine().gpus(gpus), || {
        for (by, len) in SCALES {
            let mut x = Vector::from(vec![1.0; len]);
            let explanation = scale::call(by, &mut x).explain().unwrap();
            let variants = &["serial", "threads", "cuda"][..2 + gpus];
            assert_tuned(&explanation, MODELS[1], by < 0.0, variants);
        }
        let items = vec![0_u32; ITEMS];
        let explanation = largest::call(&items).explain().unwrap();
        assert_tuned(&explanation, MODELS[0], true, &["forwards", "backwards"]);
    });
}

#[test]
fn saving_on_other_hardware_keeps_all_that_was_there() {
    let platform = shared_dir().join("platform.toml");
    fs::write(&platform, "cpuName = 'another'").unwrap();
    at_home(Isolated::new().env("VARIFLOW_PLATFORM", platform), || {
        let items = vec![0_u32; ITEMS];
        // Enough to be worth saving, also when it is optimised.
        let (start, mut calls) = (Instant::now(), 0);
        while calls < 3 || start.elapsed() < Duration::from_millis(300) {
            largest::call(&items).variant("forwards").run().unwrap();
            calls += 1;
        }
    });
    if !is_child() {
        let ([models, _], written) = (listed(), MODELS.map(records).concat());
        assert_holds(&models, &written);
        assert_eq!(models.as_array().unwrap().len(), written.len() + 1);
    }
}
