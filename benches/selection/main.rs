//! How close choosing comes to an oracle, and what it costs.
//!
//! `cargo bench --bench selection` runs everything, and `-- sort` one part:
//!
//! - `study`: the conditional-composition paper's matrices. `--plot=FILE` draws it as SVG.
//! - `learning`: the same matrices from cold, in a second process, and once learned.
//! - `sort`: three sorts, in every decade of size.
//! - `overhead`: a plain component's cost over a hand-written `if`.
//! - `scripted` and `real`: streams of calls with no hints, over the best fixed variants in hindsight.
//! - `held_out`: more of both, which no rule was tuned on.
//! - `generated`: two thousand scripted streams, drawn at random.
//! - `hinted`: right thresholds, in processes of few calls and of many.
//! - `tuned`: the search of a `tune` against an exhaustive one.
//!
//! `--rounds=N` shortens `real`, `held_out`, `tuned` and `learning`. `--stream=TEXT` keeps the real streams with that
//! in their name.

#[path = "../support/mod.rs"]
mod support;

#[path = "../../tests/choosing/driver.rs"]
mod driver;

mod generated;
mod held_out;
mod hinted;
mod kernels;
mod learning;
mod matrices;
mod overhead;
mod plot;
mod real;
mod scripted;
mod sort;
mod streams;
mod study;
mod tuned;

use std::path::Path;
use std::process::{Command, Stdio};

use support::Filter;

fn main() -> variflow::Result<()> {
    if let Some(role) = option("child") {
        return child(&role);
    }
    let filter = Filter::from_args();
    filter.require_known(&[
        "overhead",
        "scripted",
        "real",
        "held_out",
        "generated",
        "hinted",
        "tuned",
        "sort",
        "study",
        "learning",
    ]);
    // No earlier run may have tuned this one.
    let home = tempfile::tempdir()?;
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("VARIFLOW_HOME", home.path()) };

    let parts: [(_, fn()); _] = [
        ("overhead", overhead::run),
        ("scripted", streams::run_scripted),
        ("real", streams::run_real),
        ("held_out", streams::run_held_out),
        ("generated", generated::run),
        ("hinted", hinted::run),
        ("tuned", tuned::run),
        ("sort", sort::run),
    ];
    parts
        .iter()
        .filter(|part| filter.selects(part.0))
        .for_each(|part| part.1());
    if filter.selects("study") {
        let study = study::run()?;
        if let Some(file) = option("plot") {
            std::fs::write(file, plot::svg(&study))?;
        }
    }
    if filter.selects("learning") {
        learning::run()?;
    }
    // Or else exiting would make the folder again.
    variflow::save_models()
}

/// What a process that was started with `--child=role` does.
fn child(role: &str) -> variflow::Result<()> {
    let number = |word: &str| word.parse().expect("a number");
    let figures = match role.split(' ').collect::<Vec<_>>()[..] {
        ["stream", stream, part, plan] => streams::child(number(stream), number(part), plan),
        ["hinted", calls, side] => hinted::child(number(calls), number(side)),
        ["tuned"] => tuned::child(),
        ["spin"] => streams::spin(),
        _ => return learning::child(role),
    };
    figures.iter().for_each(|figure| println!("{figure}"));
    Ok(())
}

/// The figures from a new process, which has learned only what `home` holds.
fn ask_child(role: &str, home: &Path) -> Vec<f64> {
    let mut command = Command::new(std::env::current_exe().expect("this program"));
    command
        .arg(format!("--child={role}"))
        .env("VARIFLOW_HOME", home);
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .expect("a process");
    assert!(output.status.success(), "`{role}` failed");
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines()
        .map(|line| line.parse().expect("a number"))
        .collect()
}

/// The value of `--name=value`.
fn option(name: &str) -> Option<String> {
    let prefix = format!("--{name}=");
    std::env::args().find_map(|argument| Some(argument.strip_prefix(&prefix)?.into()))
}
