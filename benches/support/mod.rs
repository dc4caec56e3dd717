//! What the benchmarks share: paired timing, intervals, verdicts and the choice of workloads.
//!
//! One run can be several times slower than the next, so a speed is always a ratio to a peer that
//! ran a moment before or after. A benchmark includes this file with
//! `#[path = "../support/mod.rs"] mod support;` and then writes:
//!
//! ```ignore
//! if Filter::from_args().selects("sort") {
//!     let times = alternate(PAIRS, || seconds(ours), || seconds(theirs));
//!     report("sort, speed over std's", times.speedup(), Target::AtLeast(1.5));
//! }
//! ```

// Each benchmark uses only a part of this module.
#![allow(dead_code)]

use std::fmt;
use std::hint::black_box;
use std::time::Instant;

/// The usual number of pairs. Fewer than six give no 95% interval.
pub const PAIRS: usize = 20;

/// The seconds that `run` takes. Its result is kept from the optimiser and dropped off the clock.
pub fn seconds<T>(run: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = black_box(run());
    start.elapsed().as_secs_f64()
}

/// Measures both sides `pairs` times after a warm-up, swapping which one goes first.
///
/// Each closure returns its own time, usually from [`seconds`], so that it can prepare its input
/// and check its output off the clock.
pub fn alternate(
    pairs: usize,
    mut ours: impl FnMut() -> f64,
    mut theirs: impl FnMut() -> f64,
) -> Paired {
    ours();
    theirs();
    let mut paired = Paired::default();
    for pair in 0..pairs {
        if pair % 2 == 0 {
            paired.ours.push(ours());
            paired.theirs.push(theirs());
        } else {
            paired.theirs.push(theirs());
            paired.ours.push(ours());
        }
    }
    paired
}

/// Measurements of two sides; those with the same index were taken together.
#[derive(Clone, Debug, Default)]
pub struct Paired {
    pub ours: Vec<f64>,
    pub theirs: Vec<f64>,
}

impl Paired {
    /// Ours divided by theirs. For times, below 1 is a win.
    pub fn ratio(&self) -> Estimate {
        self.combine(|ours, theirs| ours / theirs)
    }

    /// Theirs divided by ours. For times, above 1 is a win.
    pub fn speedup(&self) -> Estimate {
        self.combine(|ours, theirs| theirs / ours)
    }

    /// Ours less theirs.
    pub fn difference(&self) -> Estimate {
        self.combine(|ours, theirs| ours - theirs)
    }

    fn combine(&self, pair: impl Fn(f64, f64) -> f64) -> Estimate {
        let pairs = self.ours.iter().zip(&self.theirs);
        Estimate::of(pairs.map(|(&ours, &theirs)| pair(ours, theirs)))
    }
}

/// The median of the samples, or NaN if there are none.
pub fn median(samples: &[f64]) -> f64 {
    Estimate::of(samples.iter().copied()).median
}

/// A median with its 95% confidence interval. It prints as `1.23 [1.20, 1.31]`, or as
/// `1.23 [too few rounds]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Takes the interval from order statistics, which assumes nothing of the distribution. It is
    /// unbounded with fewer than six samples. A NaN, such as infinity over infinity, is left out.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = samples.into_iter().filter(|x| !x.is_nan()).collect();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let median = match count {
            0 => f64::NAN,
            _ => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
        };
        let (low, high) = match interval_rank(count) {
            0 => (f64::NEG_INFINITY, f64::INFINITY),
            rank => (sorted[rank - 1], sorted[count - rank]),
        };
        Self { median, low, high }
    }

    /// The same estimate in another unit; `factor` is positive.
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            median: self.median * factor,
            low: self.low * factor,
            high: self.high * factor,
        }
    }

    /// A target is met or missed only if the whole interval says so.
    pub fn judge(self, target: Target) -> Verdict {
        match target {
            Target::AtMost(limit) if self.high <= limit => Verdict::Met,
            Target::AtMost(limit) if self.low > limit => Verdict::Missed,
            Target::AtLeast(limit) if self.low >= limit => Verdict::Met,
            Target::AtLeast(limit) if self.high < limit => Verdict::Missed,
            _ => Verdict::Inconclusive,
        }
    }
}

/// The largest k for which the true median lies below the k-th smallest of `count` samples with
/// a probability of at most 2.5%: the tail of a binomial distribution with p = 1/2.
fn interval_rank(count: usize) -> usize {
    // In logarithms, since 2^-count underflows for a long run.
    let mut log_term = -(count as f64) * 2f64.ln();
    let mut tail = 0.0;
    for rank in 0..count {
        tail += log_term.exp();
        if tail > 0.025 {
            return rank;
        }
        log_term += ((count - rank) as f64 / (rank + 1) as f64).ln();
    }
    0
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { median, low, high } = *self;
        let decimals = match median.abs() {
            100.0.. => 0,
            10.0.. => 1,
            1.0.. => 2,
            _ => 3,
        };
        let interval = match (low, high) {
            (f64::NEG_INFINITY, f64::INFINITY) => "too few rounds".into(),
            _ => format!("{low:.decimals$}, {high:.decimals$}"),
        };
        f.pad(&format!("{median:.decimals$} [{interval}]"))
    }
}

/// What an estimate should be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::AtMost(limit) => format!("at most {limit}"),
            Self::AtLeast(limit) => format!("at least {limit}"),
        })
    }
}

/// How an estimate stands to its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Met,
    Missed,
    Inconclusive,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Met => "met",
            Self::Missed => "missed",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// Prints one line with the estimate, the target and the verdict.
pub fn report(label: &str, estimate: Estimate, target: Target) -> Verdict {
    let verdict = estimate.judge(target);
    println!("{label:<52} {estimate:<26} {target}: {verdict}");
    verdict
}

/// Prints an estimate that has no target, in the columns of [`report`].
pub fn show(label: &str, estimate: Estimate) {
    println!("{label:<52} {estimate}");
}

/// The workloads that the command line names.
#[derive(Clone, Debug)]
pub struct Filter {
    words: Vec<String>,
}

impl Filter {
    /// Reads the command line, less the flags: cargo adds `--bench`.
    pub fn from_args() -> Self {
        Self::new(std::env::args().skip(1))
    }

    pub fn new(arguments: impl IntoIterator<Item = String>) -> Self {
        let words = arguments.into_iter().filter(|word| !word.starts_with('-'));
        Self {
            words: words.collect(),
        }
    }

    /// True if an argument is a part of `name`, or there are no arguments.
    pub fn selects(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// Ends the process with the list of `names` if an argument selects none of them.
    pub fn require_known(&self, names: &[&str]) {
        let known = |word: &&String| names.iter().any(|name| name.contains(*word));
        if let Some(word) = self.words.iter().find(|word| !known(word)) {
            eprintln!(
                "no workload matches `{word}`; there are: {}",
                names.join(", ")
            );
            std::process::exit(2);
        }
    }
}
