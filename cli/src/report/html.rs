//! The report as one page.

use variflow_core::trace::Trace;

use super::charts::Charts;
use super::summary::{Link, Share, Summary};
use crate::output::{duration, quantity};
use crate::page::{self, colour, escape, swatch, table};

/// Longer tables are cut short; `--json` has them whole.
const MOST_ROWS: usize = 40;

pub fn page(name: &str, trace: &Trace, summary: &Summary<'_>) -> String {
    let charts = Charts::new(summary);
    let path = &summary.critical_path;
    let bytes = summary
        .links
        .iter()
        .fold(0.0, |sum, link| sum + link.bytes as f64);
    let figures = [
        (duration(summary.seconds), "from first to last"),
        (summary.calls.to_string(), "calls"),
        (duration(path.seconds), "critical path"),
        (duration(summary.exploration), "lost to exploring"),
        (quantity(bytes, "B"), "copied"),
        (summary.evictions.to_string(), "evictions"),
    ];
    let figures = figures
        .map(|(figure, what)| format!("<div><b>{figure}</b>{what}</div>"))
        .concat();
    let ending = match summary.is_cut_short {
        true => "<p>The trace ends early: the program was killed, or is still running.</p>",
        false => "",
    };
    let sections = [
        (
            "Timeline",
            "The colour is the variant that took most of that moment, and paler means idler. Copies \
             have the colour of this page's headings. Open the trace in Perfetto to zoom in.",
            charts.timeline(trace),
        ),
        (
            "Variants",
            "Each variant's share of the time spent in calls, the spread behind its estimates, and \
             what chose it.",
            shares(&charts, &summary.variants),
        ),
        (
            "Critical path",
            "The longest chain of calls that depend on each other. No number of workers beats it, \
             and its gaps are queues, copies and the program's own time.",
            charts.path(&path.steps) + &shares(&charts, &path.variants),
        ),
        (
            "Copies",
            if summary.links.is_empty() {
                "Nothing was copied."
            } else {
                ""
            },
            links("copies", &summary.links),
        ),
        (
            "Contexts",
            "What each context had, over time.",
            charts.contexts(&trace.resizes),
        ),
    ];
    let messages = (summary.ranks > 1).then(|| {
        let lead = "The containers that went between ranks, and how long they took to arrive.";
        ("Messages", lead, links("messages", &summary.messages))
    });
    let sections: String = sections
        .into_iter()
        .chain(messages)
        .map(|(title, lead, body)| format!("<h2>{title}</h2><p>{lead}</p>\n{body}"))
        .collect();
    page::document(
        name,
        &format!("<div class=\"figures\">{figures}</div>{ending}\n{sections}"),
    )
}

fn shares(charts: &Charts<'_>, shares: &[Share<'_>]) -> String {
    let total: f64 = shares.iter().map(|row| row.seconds).sum();
    let rows = shares.iter().take(MOST_ROWS).map(|row| {
        let swatch = swatch(colour(charts.rank(row.component, row.variant)));
        let calls = match row.failures {
            0 => row.calls.to_string(),
            failures => format!("{} ({failures} failed)", row.calls),
        };
        [
            swatch + &escape(&row.name()),
            calls,
            duration(row.seconds / row.calls as f64),
            duration(row.seconds),
            format!("{:.1}%", 100.0 * row.seconds / total.max(f64::MIN_POSITIVE)),
            row.spread(),
            escape(&row.chosen_by()),
        ]
    });
    table(
        [
            "variant",
            "calls",
            "each",
            "total",
            "share",
            "spread",
            "chosen by",
        ],
        rows,
    ) + &left_out(shares.len())
}

fn links(what: &str, links: &[Link<'_>]) -> String {
    if links.is_empty() {
        return String::new();
    }
    let rows = links.iter().take(MOST_ROWS).map(|row| {
        let bytes = row.bytes as f64;
        let speed = quantity(bytes / row.seconds.max(1e-9), "B/s");
        [
            escape(row.link),
            row.copies.to_string(),
            quantity(bytes, "B"),
            duration(row.seconds),
            speed,
        ]
    });
    table(["link", what, "bytes", "time", "speed"], rows) + &left_out(links.len())
}

fn left_out(rows: usize) -> String {
    match rows.saturating_sub(MOST_ROWS) {
        0 => String::new(),
        more => format!("<p>{more} more rows are left out.</p>\n"),
    }
}
