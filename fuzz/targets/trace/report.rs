//! `variflow report`, less its command line.

#[path = "../../../cli/src/report/charts.rs"]
mod charts;
#[path = "../../../cli/src/report/graph.rs"]
mod graph;
#[path = "../../../cli/src/report/html.rs"]
mod html;
#[path = "../../../cli/src/report/summary.rs"]
mod summary;

use summary::Summary;
use variflow_core::trace::Trace;

pub fn render(trace: &Trace) {
    let summary = Summary::of(trace);
    let _ = summary.to_string();
    crate::output::json(&summary).unwrap();
    graph::dot(trace.tasks());
    assert!(!html::page("input", trace, &summary).contains("<script"));
}
