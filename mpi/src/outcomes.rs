//! How this rank's calls have ended, for the ranks that wait for their tasks.
//!
//! Few tasks are waited for, so nothing is sent unless somebody asks.

use std::collections::HashMap;

use variflow_core::{Error, Result};

use crate::link::Address;

#[derive(Default)]
pub(crate) struct Outcomes {
    /// The last call that has come to this rank.
    latest: u64,
    /// Calls that have not ended, or not come yet, with those who have asked about them.
    open: HashMap<u64, Vec<Address>>,
    failed: HashMap<u64, Error>,
}

impl Outcomes {
    pub(crate) fn begin(&mut self, serial: u64) {
        self.latest = serial;
        self.open.entry(serial).or_default();
    }

    /// Returns those who are to be told.
    pub(crate) fn end(&mut self, serial: u64, outcome: &Result<()>) -> Vec<Address> {
        if let Err(error) = outcome {
            self.failed.insert(serial, error.clone());
        }
        self.open.remove(&serial).unwrap_or_default()
    }

    /// The outcome if there is one yet. If not, `end` will return `asker`.
    pub(crate) fn ask(&mut self, serial: u64, asker: Address) -> Option<Result<()>> {
        if serial > self.latest || self.open.contains_key(&serial) {
            self.open.entry(serial).or_default().push(asker);
            return None;
        }
        Some(self.failed.get(&serial).cloned().map_or(Ok(()), Err))
    }

    pub(crate) fn have_all_ended(&self) -> bool {
        self.open.keys().all(|&serial| serial > self.latest)
    }
}
