//! How this rank's calls have ended, for the ranks that wait for their tasks.
//!
//! Few tasks are waited for, so nothing is sent unless somebody asks.

use std::collections::{BTreeMap, HashMap};

use variflow_core::{Error, Result};

use crate::cluster_error;
use crate::journal::Stamp;
use crate::link::Address;

/// The errors of so many calls are kept.
const MOST_FAILED: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Outcomes {
    /// The last call that has come to this rank.
    latest: u64,
    /// Calls that have not ended, or not come yet, with those who have asked about them and the
    /// digests that those have there.
    open: HashMap<u64, Vec<(Address, Option<u64>)>>,
    failed: BTreeMap<u64, Error>,
    /// The last call whose error has been dropped.
    forgotten: u64,
}

impl Outcomes {
    pub(crate) fn begin(&mut self, Stamp { serial, digest }: Stamp) {
        self.latest = serial;
        let askers = self.open.entry(serial).or_default();
        askers.retain(|asker| asker.1.is_none_or(|its| its == digest));
    }

    /// Returns those who are to be told.
    pub(crate) fn end(&mut self, serial: u64, outcome: &Result<()>) -> Vec<Address> {
        if let Err(error) = outcome {
            self.failed.insert(serial, error.clone());
        }
        if self.failed.len() > MOST_FAILED
            && let Some((oldest, _)) = self.failed.pop_first()
        {
            self.forgotten = self.forgotten.max(oldest);
        }
        let askers = self.open.remove(&serial).unwrap_or_default();
        askers.into_iter().map(|asker| asker.0).collect()
    }

    /// The outcome if there is one yet. If not, `end` will return `asker`.
    pub(crate) fn ask(
        &mut self,
        serial: u64,
        asker: Address,
        digest: Option<u64>,
    ) -> Option<Result<()>> {
        if serial > self.latest || self.open.contains_key(&serial) {
            self.open.entry(serial).or_default().push((asker, digest));
            return None;
        }
        Some(match self.failed.get(&serial) {
            Some(error) => Err(error.clone()),
            None if serial > self.forgotten => Ok(()),
            None => Err(cluster_error(format!(
                "how the call ended is no longer known, since over {MOST_FAILED} later ones have failed"
            ))),
        })
    }

    pub(crate) fn have_all_ended(&self) -> bool {
        self.open.keys().all(|&serial| serial > self.latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_errors_are_dropped_and_not_taken_for_successes() {
        let (mut outcomes, last) = (Outcomes::default(), MOST_FAILED as u64 + 3);
        let failure = Err(Error::other("its own"));
        for serial in 1..=last {
            outcomes.begin(Stamp { serial, digest: 0 });
            outcomes.end(serial, if serial == 9 { &Ok(()) } else { &failure });
        }
        assert_eq!(outcomes.failed.len(), MOST_FAILED);
        let mut ask = |serial| {
            let outcome = outcomes.ask(serial, Address { peer: 1, key: 0 }, None);
            outcome.unwrap().map_err(|error| error.to_string())
        };
        assert!(ask(2).unwrap_err().contains("no longer known"));
        assert_eq!([ask(3), ask(9)], [Err("its own".into()), Ok(())]);
    }
}
