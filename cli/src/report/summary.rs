//! A trace in totals.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use variflow_core::trace::{Call, Interval, Trace, Transfer};

use super::graph;
use crate::output::{duration, quantity};

#[derive(Serialize)]
pub struct Summary<'a> {
    /// When the first call or copy began.
    #[serde(skip)]
    pub start: f64,
    pub seconds: f64,
    pub calls: usize,
    pub is_cut_short: bool,
    /// The most time first.
    pub variants: Vec<Share<'a>>,
    pub links: Vec<Link<'a>>,
    /// How many ranks' traces it has: none, unless the run was on a cluster.
    pub ranks: usize,
    /// Between each two of them.
    pub messages: Vec<Link<'a>>,
    pub evictions: u64,
    /// By how many seconds trials were slower than the best known variants.
    pub exploration: f64,
    pub critical_path: Path<'a>,
}

/// Some calls of one variant.
#[derive(Default, Serialize)]
pub struct Share<'a> {
    pub component: &'a str,
    pub variant: &'a str,
    pub calls: usize,
    pub failures: usize,
    pub seconds: f64,
    /// How many ran for each reason, such as `trial` or `prefer_if`.
    pub reasons: BTreeMap<&'a str, usize>,
    /// The standard deviation behind their estimates, as a share of those.
    pub spread: Option<f64>,
    /// By how many seconds its trials were slower than the best known variant.
    pub exploration: f64,
    /// The sums of the estimates, and of their standard deviations.
    #[serde(skip)]
    estimates: (f64, f64),
}

#[derive(Default, Serialize)]
pub struct Link<'a> {
    pub link: &'a str,
    pub copies: usize,
    pub bytes: u64,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Path<'a> {
    pub seconds: f64,
    pub calls: usize,
    pub variants: Vec<Share<'a>>,
    #[serde(skip)]
    pub steps: Vec<&'a Call>,
}

impl<'a> Summary<'a> {
    pub fn of(trace: &'a Trace) -> Self {
        let copies = trace
            .copies
            .iter()
            .chain(&trace.messages)
            .map(|copy| &copy.interval);
        let intervals = trace.calls.iter().map(|call| &call.interval).chain(copies);
        let start = intervals
            .clone()
            .map(|it| it.start)
            .reduce(f64::min)
            .unwrap_or(0.0);
        let variants = shares(trace.calls.iter());
        let steps = graph::critical_path(trace.tasks());
        Self {
            start,
            seconds: intervals.map(Interval::end).fold(start, f64::max) - start,
            calls: trace.calls.len(),
            is_cut_short: trace.is_cut_short,
            exploration: variants.iter().fold(0.0, |sum, row| sum + row.exploration),
            variants,
            links: links(&trace.copies),
            ranks: trace.ranks.len(),
            messages: links(&trace.messages),
            evictions: trace.evictions,
            critical_path: Path {
                seconds: steps
                    .iter()
                    .fold(0.0, |sum, call| sum + call.interval.seconds),
                calls: steps.len(),
                variants: shares(steps.iter().copied()),
                steps,
            },
        }
    }
}

impl Share<'_> {
    pub fn name(&self) -> String {
        format!("{}::{}", self.component, self.variant)
    }

    /// As in `model 90, trial 2`.
    pub fn chosen_by(&self) -> String {
        let reasons = self
            .reasons
            .iter()
            .map(|(reason, calls)| format!("{reason} {calls}"));
        reasons.collect::<Vec<_>>().join(", ")
    }

    pub fn spread(&self) -> String {
        self.spread
            .map_or_else(String::new, |spread| format!("±{:.0}%", 100.0 * spread))
    }
}

fn links(transfers: &[Transfer]) -> Vec<Link<'_>> {
    let mut links = BTreeMap::<_, Link<'_>>::new();
    for copy in transfers {
        let row = links.entry(&*copy.link).or_default();
        row.link = &copy.link;
        row.copies += 1;
        row.bytes = row.bytes.saturating_add(copy.bytes);
        row.seconds += copy.interval.seconds;
    }
    links.into_values().collect()
}

fn shares<'a>(calls: impl Iterator<Item = &'a Call>) -> Vec<Share<'a>> {
    let mut shares = BTreeMap::<_, Share<'_>>::new();
    for call in calls {
        let row = shares
            .entry((&*call.component, &*call.variant))
            .or_default();
        (row.component, row.variant) = (&call.component, &call.variant);
        row.calls += 1;
        row.failures += usize::from(call.failed);
        row.seconds += call.interval.seconds;
        if let Some(reason) = &call.reason {
            *row.reasons.entry(reason).or_default() += 1;
        }
        if let Some((seconds, spread)) = call.estimate.filter(|it| it.0 > 0.0) {
            row.estimates = (row.estimates.0 + seconds, row.estimates.1 + spread);
            row.spread = Some(row.estimates.1 / row.estimates.0);
        }
        row.exploration += call
            .instead
            .map_or(0.0, |it| (call.interval.seconds - it).max(0.0));
    }
    let mut shares: Vec<_> = shares.into_values().collect();
    shares.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    shares
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Path { seconds, calls, .. } = self.critical_path;
        writeln!(f, "{} calls in {}", self.calls, duration(self.seconds))?;
        writeln!(f, "critical path: {calls} calls, {}", duration(seconds))?;
        for row in &self.variants {
            let (name, time) = (row.name(), duration(row.seconds));
            let line = format!(
                "  {name:<32} {:>9} calls {time:>10} {:>6}  {}",
                row.calls,
                row.spread(),
                row.chosen_by()
            );
            writeln!(f, "{}", line.trim_end())?;
        }
        if self.exploration > 0.0 {
            writeln!(f, "exploring cost {}", duration(self.exploration))?;
        }
        for row in &self.links {
            let bytes = quantity(row.bytes as f64, "B");
            writeln!(f, "  {:<32} {:>8} copies {bytes:>10}", row.link, row.copies)?;
        }
        for row in &self.messages {
            let bytes = quantity(row.bytes as f64, "B");
            writeln!(
                f,
                "  {:<32} {:>6} messages {bytes:>10}",
                row.link, row.copies
            )?;
        }
        match self.is_cut_short {
            true => {
                f.write_str("the trace ends early: the program was killed, or is still running")
            }
            false => Ok(()),
        }
    }
}
