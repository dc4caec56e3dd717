//! Errors as they travel between ranks.
//!
//! An error keeps one name wherever it goes. So a rank reports a root cause once, by however many
//! ways it arrives, and the rank that it came from gets the original back.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use variflow_core::{Error, ErrorKind};

/// An older error that comes again counts as a new one.
const MOST_KEPT: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The rank on which it arose, and its number there.
    name: (u32, u64),
    kind: ErrorKind,
    component: Option<String>,
    variant: Option<String>,
    text: String,
}

pub(crate) struct Ledger {
    rank: u32,
    own: u64,
    /// The newest first.
    known: VecDeque<(Error, Report)>,
    names: BTreeSet<&'static str>,
}

impl Ledger {
    pub(crate) fn new(rank: u32) -> Self {
        Self {
            rank,
            own: 0,
            known: VecDeque::new(),
            names: BTreeSet::new(),
        }
    }

    pub(crate) fn report(&mut self, error: &Error) -> Report {
        if let Some((_, report)) = self.known.iter().find(|known| known.0.is_same(error)) {
            return report.clone();
        }
        self.own += 1;
        let report = Report {
            name: (self.rank, self.own),
            kind: error.kind(),
            component: error.component().map(Into::into),
            variant: error.variant().map(Into::into),
            // That may run the user's `Display`.
            text: variflow_core::engine::remote::contain(|| error.to_string()).unwrap_or_default(),
        };
        self.keep(error.clone(), report.clone());
        report
    }

    pub(crate) fn error(&mut self, report: Report) -> Error {
        if let Some((error, _)) = self.known.iter().find(|known| known.1.name == report.name) {
            return error.clone();
        }
        let kind = report.kind;
        let [component, variant] =
            [&report.component, &report.variant].map(|name| Some(self.for_good(name.as_ref()?)));
        let error = Error::new(kind, &report.text).of_rank(report.name.0, component, variant);
        // As on one machine, whoever cancelled a call knows of it.
        let error = match kind {
            ErrorKind::Cancelled => error.seen(),
            _ => error,
        };
        self.keep(error.clone(), report);
        error
    }

    fn keep(&mut self, error: Error, report: Report) {
        self.known.truncate(MOST_KEPT - 1);
        self.known.push_front((error, report));
    }

    fn for_good(&mut self, name: &str) -> &'static str {
        let known = self.names.get(name).copied();
        let name = known.unwrap_or_else(|| String::leak(name.into()));
        self.names.insert(name);
        name
    }
}
