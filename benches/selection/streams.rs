//! Total time, learning included, over that of the best fixed variant for each size, class and phase.

use std::ops::Range;
use std::process::{Child, Command};

use crate::support::{Estimate, PAIRS, Target, median, report, seconds};
use crate::{ask_child, held_out, option, real, scripted};

/// A real stream's calls alternate with the yardstick's in so many slices.
const SLICES: usize = 40;

/// A stream's name, and its ratio in each round.
type Row = (&'static str, Vec<f64>);

pub fn run_scripted() {
    print("Scripted costs", &scripted_rows(scripted::STREAMS, 0.0));
    println!("\nScripted, with wrong thresholds: time after the first second over the yardstick's");
    for (name, ratios) in scripted_rows(scripted::MISLED, 1.0) {
        report(name, Estimate::of(ratios), Target::AtMost(1.1));
    }
}

pub fn run_real() {
    print("Real code", &real_rows(0..real::STREAMS.len()));
}

pub fn run_held_out() {
    print(
        "Held out, scripted",
        &scripted_rows(held_out::scripted(), 0.0),
    );
    let (first, count) = (real::STREAMS.len(), held_out::real::STREAMS.len());
    print("Held out, real code", &real_rows(first..first + count));
}

fn scripted_rows(
    streams: impl IntoIterator<Item = &'static scripted::Stream>,
    settling: f64,
) -> Vec<Row> {
    let row = |stream: &scripted::Stream| {
        let ratio = |seed| scripted::ratio(stream, seed, settling);
        (stream.name, (1..=PAIRS as u64).map(ratio).collect())
    };
    streams.into_iter().map(row).collect()
}

/// A real stream, with its inputs made. The held-out ones are numbered last.
fn real_stream(number: usize) -> &'static real::Stream {
    real::prepare();
    held_out::real::prepare();
    let mut all = real::STREAMS.iter().chain(held_out::real::STREAMS);
    all.nth(number).expect("a stream's number")
}

fn real_rows(numbers: Range<usize>) -> Vec<Row> {
    let rounds = option("rounds").map_or(PAIRS, |text| text.parse().expect("a number of rounds"));
    let only = option("stream").unwrap_or_default();
    let row = |number| {
        let stream = Some(real_stream(number)).filter(|it| it.name.contains(&only))?;
        let plan = best_choices(stream);
        let _crowd = stream.is_crowded.then(Crowd::start);
        let round = |_| {
            let home = tempfile::tempdir().expect("a temporary folder");
            let part = |part| ask_child(&format!("stream {number} {part} {plan}"), home.path());
            let times: Vec<_> = (0..stream.processes).map(part).collect();
            times.iter().map(|it| it[0]).sum::<f64>() / times.iter().map(|it| it[1]).sum::<f64>()
        };
        Some((stream.name, (0..rounds).map(round).collect()))
    };
    numbers.filter_map(row).collect()
}

fn print(title: &str, rows: &[Row]) {
    let Some((_, first)) = rows.first() else {
        return;
    };
    println!("\n{title}: time over the yardstick's");
    for (name, ratios) in rows {
        report(
            name,
            Estimate::of(ratios.iter().copied()),
            Target::AtMost(1.15),
        );
    }
    let mean = |round: usize| {
        (rows.iter().map(|row| row.1[round].ln()).sum::<f64>() / rows.len() as f64).exp()
    };
    report(
        "geometric mean",
        Estimate::of((0..first.len()).map(mean)),
        Target::AtMost(1.05),
    );
    let worst = rows
        .iter()
        .flat_map(|row| &row.1)
        .fold(0.0, |worst, &it| f64::max(worst, it));
    println!("{:<52} {worst:.2}", "the worst round of any");
}

/// The best choice for each group, as digits.
fn best_choices(stream: &real::Stream) -> String {
    const ROUNDS: usize = 5;
    let groups = (0..stream.calls).map(stream.group).max().unwrap_or(0) + 1;
    let best = |group| {
        let calls: Vec<_> = (0..stream.calls)
            .filter(|&index| (stream.group)(index) == group)
            .collect();
        let sample = &calls[..(calls.len() / 50).max(10)];
        let mut times = vec![Vec::new(); stream.choices];
        for choice in (0..ROUNDS).flat_map(|_| 0..stream.choices) {
            let mut is_possible = true;
            let time = seconds(|| {
                sample
                    .iter()
                    .for_each(|&index| is_possible &= (stream.call)(index, Some(choice)))
            });
            times[choice].push(if is_possible { time } else { f64::INFINITY });
        }
        let best =
            (0..stream.choices).min_by(|&a, &b| median(&times[a]).total_cmp(&median(&times[b])));
        best.unwrap_or(0).to_string()
    };
    (0..groups).map(best).collect()
}

/// One process's share of a stream: our seconds, saving included, and the yardstick's.
pub fn child(number: usize, part: usize, plan: &str) -> Vec<f64> {
    let stream = real_stream(number);
    let slice = |of: Range<usize>, index, count| {
        of.start + of.len() * index / count..of.start + of.len() * (index + 1) / count
    };
    let share = slice(0..stream.calls, part, stream.processes);
    let best = |index| usize::from(plan.as_bytes()[(stream.group)(index)] - b'0');
    let mut totals = vec![0.0; 2];
    for index in 0..SLICES {
        for side in [index % 2, 1 - index % 2] {
            let calls = slice(share.clone(), index, SLICES);
            let choices: Vec<_> = calls
                .clone()
                .map(|index| (side == 1).then(|| best(index)))
                .collect();
            totals[side] += seconds(|| {
                calls
                    .zip(choices)
                    .for_each(|(index, choice)| _ = (stream.call)(index, choice))
            });
        }
    }
    totals[0] += seconds(|| variflow::save_models().expect("the folder is writable"));
    totals
}

/// A busy process for each core.
struct Crowd(Vec<Child>);

impl Crowd {
    fn start() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let spin = |_| {
            let mut command = Command::new(std::env::current_exe().expect("this program"));
            command
                .arg("--child=spin")
                .stdin(std::process::Stdio::piped());
            command.spawn().expect("a process")
        };
        Self((0..cores).map(spin).collect())
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        // Waiting closes a child's input, which ends it.
        self.0.iter_mut().for_each(|child| _ = child.wait());
    }
}

/// Keeps a core busy until standard input is closed.
pub fn spin() -> Vec<f64> {
    std::thread::spawn(|| {
        loop {
            std::hint::black_box(());
        }
    });
    std::io::stdin().lines().for_each(drop);
    std::process::exit(0)
}
