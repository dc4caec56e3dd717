//! Printing, files and progress bars.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use variflow::{Error, ErrorKind, Result};
use variflow_core::trace::Trace;

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// Prints `text` as one line on standard error.
pub fn complain(text: &str) {
    let words: Vec<_> = text.split_whitespace().collect();
    let _ = writeln!(io::stderr(), "variflow: {}", plain(&words.join(" ")));
}

/// A name from a user's program must not drive the terminal.
fn plain(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() && letter != '\n',
        "\u{fffd}",
    )
}

pub fn print(text: impl Display) -> Result<()> {
    write(None, &plain(text.to_string().trim_end()))
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).map_err(Error::other)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    write(None, &json(value)?)
}

/// Writes `text` and a line ending to a file, or to standard output.
pub fn write(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else {
        return match writeln!(io::stdout(), "{text}") {
            // The reader has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        };
    };
    fs::write(path, format!("{text}\n"))
        .map_err(|error| invalid(format!("cannot write {}: {error}", path.display())))
}

/// It shows only at a terminal.
pub fn progress(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:24} {wide_bar} {percent:>3}% {elapsed}");
    let bar = ProgressBar::new(steps).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is well formed"))
}

pub fn read_trace(path: &Path) -> Result<Trace> {
    Trace::of_run(path, read_trace_file)
}

fn read_trace_file(path: &Path) -> Result<Trace> {
    let read = || {
        let file = Trace::open(path)?;
        let bar = progress(file.metadata()?.len()).with_message("reading the trace");
        Trace::from_reader(bar.wrap_read(file))
    };
    read().map_err(|error| invalid(format!("trace {}: {error}", path.display())))
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        0.0 => "0".into(),
        ..1e-6 => format!("{} ns", three_digits(seconds * 1e9)),
        ..1e-3 => format!("{} µs", three_digits(seconds * 1e6)),
        ..1.0 => format!("{} ms", three_digits(seconds * 1e3)),
        _ => format!("{} s", three_digits(seconds)),
    }
}

/// With a decimal prefix, as in `12.5 M` followed by `unit`.
pub fn quantity(count: f64, unit: &str) -> String {
    let prefixes = ["", "k", "M", "G", "T", "P", "E"];
    let power = ((count.max(1.0).log10() / 3.0 + 1e-9) as usize).min(prefixes.len() - 1);
    let text = format!(
        "{} {}{unit}",
        three_digits(count / 1e3_f64.powi(power as i32)),
        prefixes[power]
    );
    text.trim_end().into()
}

fn three_digits(number: f64) -> String {
    let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
    let text = format!("{number:.decimals$}");
    match decimals {
        0 => text,
        _ => text.trim_end_matches('0').trim_end_matches('.').into(),
    }
}
