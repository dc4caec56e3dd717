//! The report's pictures. Time is cut into a fixed number of columns, so that their size does not
//! grow with the number of calls.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use variflow_core::trace::{Call, Interval, Resize, Trace};

use super::Summary;
use crate::output::duration;
use crate::page::{self, colour, escape, shorten};

const COLUMNS: usize = 420;
const COLUMN_WIDTH: usize = 2;
const LEFT: usize = 150;
const RIGHT: usize = LEFT + COLUMNS * COLUMN_WIDTH;
const ROW_HEIGHT: usize = 20;
const SHADES: f64 = 4.0;

/// A picture has only this many of the busiest tracks, or of the contexts.
const MOST_ROWS: usize = 48;

/// One for each colour, one for all other variants, and one for copies.
const KINDS: usize = page::colours() + 2;
const COPY: usize = KINDS - 1;

/// The part of each column that each kind of work fills.
struct Row(Vec<[f64; KINDS]>);

pub struct Charts<'a> {
    start: f64,
    seconds: f64,
    ranks: HashMap<(&'a str, &'a str), usize>,
}

impl<'a> Charts<'a> {
    pub fn new(summary: &Summary<'a>) -> Self {
        let coloured = summary.variants.iter().take(page::colours());
        Self {
            start: summary.start,
            seconds: summary.seconds.max(1e-9),
            ranks: coloured
                .map(|row| (row.component, row.variant))
                .zip(0..)
                .collect(),
        }
    }

    pub fn rank(&self, component: &str, variant: &str) -> usize {
        self.ranks
            .get(&(component, variant))
            .copied()
            .unwrap_or(page::colours())
    }

    /// A row for each thread and stream.
    pub fn timeline(&self, trace: &Trace) -> String {
        let calls = trace.calls.iter().map(|call| self.work(call));
        let copies = trace.copies.iter().chain(&trace.messages);
        let work = calls.chain(copies.map(|copy| (copy.interval, COPY)));
        let mut tracks = BTreeMap::<u32, (f64, Vec<_>)>::new();
        for (interval, kind) in work {
            let track = tracks.entry(interval.track).or_default();
            track.0 += interval.seconds;
            track.1.push((interval, kind));
        }
        let name = |id| {
            trace
                .tracks
                .get(&id)
                .cloned()
                .unwrap_or_else(|| format!("track {id}"))
        };
        let mut tracks: Vec<_> = tracks
            .into_iter()
            .map(|(id, track)| (name(id), track))
            .collect();
        tracks.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        let left_out = tracks.split_off(tracks.len().min(MOST_ROWS)).len();
        // Numbers at the end of a name sort by value.
        tracks.sort_by_cached_key(|(name, _)| {
            (
                name.trim_end_matches(char::is_numeric).to_owned(),
                name.len(),
                name.clone(),
            )
        });
        let rows = tracks
            .into_iter()
            .map(|(name, (_, work))| (name, self.bars(work.into_iter())));
        self.picture(rows, left_out)
    }

    pub fn path(&self, steps: &[&Call]) -> String {
        let bars = self.bars(steps.iter().map(|call| self.work(call)));
        self.picture([("critical path".into(), bars)].into_iter(), 0)
    }

    /// For each context a row of its workers, and one of its GPUs if it ever has any.
    pub fn contexts(&self, resizes: &[Resize]) -> String {
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for resize in resizes {
            for (what, count) in [("workers", resize.workers), ("GPUs", resize.gpus)] {
                series
                    .entry((&*resize.context, what))
                    .or_default()
                    .push((resize.time, count));
            }
        }
        series.retain(|_, changes| changes.iter().any(|change| change.1 > 0));
        let most = series
            .values()
            .flatten()
            .map(|change| change.1)
            .max()
            .unwrap_or(1);
        let rows = series
            .iter()
            .take(MOST_ROWS)
            .map(|(&(context, what), changes)| {
                let name = format!("{}: {what}", shorten(context, 12));
                (
                    name,
                    self.steps(changes, most, colour(usize::from(what == "GPUs"))),
                )
            });
        self.picture(rows, series.len().saturating_sub(MOST_ROWS))
    }

    fn work(&self, call: &Call) -> (Interval, usize) {
        (call.interval, self.rank(&call.component, &call.variant))
    }

    fn column(&self, time: f64) -> f64 {
        ((time - self.start) / self.seconds * COLUMNS as f64).clamp(0.0, COLUMNS as f64)
    }

    /// Each column takes the colour of what fills most of it, paler the idler it is.
    fn bars(&self, work: impl Iterator<Item = (Interval, usize)>) -> String {
        let mut row = Row(vec![[0.0; KINDS]; COLUMNS]);
        work.for_each(|(it, kind)| row.add(self.column(it.start), self.column(it.end()), kind));
        let looks = row.0.iter().map(|kinds| {
            let kind = (0..KINDS)
                .max_by(|&a, &b| kinds[a].total_cmp(&kinds[b]))
                .unwrap_or(0);
            (
                kind,
                (kinds.iter().sum::<f64>().min(1.0) * SHADES).ceil() as u32,
            )
        });
        let mut svg = String::new();
        for (x, width, (kind, shade)) in runs(looks).filter(|run| run.2.1 > 0) {
            let fill = if kind == COPY {
                "currentColor"
            } else {
                colour(kind)
            };
            let (height, opacity) = (ROW_HEIGHT - 4, f64::from(shade) / SHADES);
            let _ = write!(
                svg,
                r#"<rect x="{x}" width="{width}" height="{height}" fill="{fill}" opacity="{opacity}"/>"#
            );
        }
        svg
    }

    fn steps(&self, changes: &[(f64, u32)], most: u32, fill: &str) -> String {
        let counts = (1..=COLUMNS).map(|column| {
            let past = changes.partition_point(|change| self.column(change.0) < column as f64);
            changes[..past].last().map_or(0, |change| change.1)
        });
        let mut svg = String::new();
        for (x, width, count) in runs(counts).filter(|run| run.2 > 0) {
            let full = (ROW_HEIGHT - 4) as f64;
            let height = full * f64::from(count) / f64::from(most);
            let y = full - height;
            let _ = write!(
                svg,
                r#"<rect x="{x}" y="{y:.1}" width="{width}" height="{height:.1}" fill="{fill}" opacity=".5"><title>{count}</title></rect>"#
            );
            if width >= 24 {
                let _ = write!(svg, r#"<text x="{x}" dx="4" y="12">{count}</text>"#);
            }
        }
        svg
    }

    /// Named rows above a time axis.
    fn picture(
        &self,
        rows: impl ExactSizeIterator<Item = (String, String)>,
        left_out: usize,
    ) -> String {
        let (bottom, width, height) = (rows.len() * ROW_HEIGHT, RIGHT - LEFT, ROW_HEIGHT - 4);
        let mut svg = format!(
            r#"<svg viewBox="0 0 1000 {}" role="img" shape-rendering="crispEdges">"#,
            bottom + 20
        );
        for ((name, content), y) in rows.zip((0..).step_by(ROW_HEIGHT)) {
            let (label, name) = (escape(&shorten(&name, 22)), escape(&name));
            let _ = writeln!(
                svg,
                r#"<g transform="translate(0 {y})"><text y="12">{label}<title>{name}</title></text><rect class="well" x="{LEFT}" width="{width}" height="{height}"/>{content}</g>"#
            );
        }
        for tick in 0..=4 {
            let (x, y) = (LEFT + width * tick / 4, bottom + 12);
            let anchor = ["start", "middle", "middle", "middle", "end"][tick];
            let time = duration(self.seconds * tick as f64 / 4.0);
            let _ = write!(
                svg,
                r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{time}</text>"#
            );
        }
        match left_out {
            0 => svg + "</svg>\n",
            _ => format!("{svg}</svg>\n<p>{left_out} more rows are left out.</p>\n"),
        }
    }
}

impl Row {
    fn add(&mut self, from: f64, to: f64, kind: usize) {
        let touched = self
            .0
            .iter_mut()
            .enumerate()
            .take(to.ceil() as usize)
            .skip(from as usize);
        for (column, kinds) in touched {
            kinds[kind] += to.min(column as f64 + 1.0) - from.max(column as f64);
        }
    }
}

/// Joins neighbouring columns that look alike: the left edge, the width and the look of each run.
fn runs<T: PartialEq>(looks: impl Iterator<Item = T>) -> impl Iterator<Item = (usize, usize, T)> {
    let mut runs: Vec<(usize, usize, T)> = Vec::new();
    for (column, look) in looks.enumerate() {
        match runs.last_mut() {
            Some(run) if run.2 == look => run.1 += COLUMN_WIDTH,
            _ => runs.push((LEFT + column * COLUMN_WIDTH, COLUMN_WIDTH, look)),
        }
    }
    runs.into_iter()
}
