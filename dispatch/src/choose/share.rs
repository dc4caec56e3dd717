//! A loser is tried again when it can pay, from its share of what its bucket's calls have cost.

use super::explore::{BLIND_TRIALS, CLOSE, WARM};
use super::outlook::{Field, Leader};
use crate::model::{Account, EXPLORATION_SHARE, TIMING_COST, WorkerKind};

/// A close rival whose runs are short gets so many in a row, since the first is cold.
const BURST: u32 = 4;

/// A paid run costs at least this share of the leader's cost, so that equals are seldom compared.
const FEE: f64 = 0.25;

/// With nothing known, a candidate is priced at so many times the leader's cost.
const UNKNOWN: f64 = 4.0;

/// A loser's next runs.
#[derive(Clone, Copy)]
pub(super) struct Purchase {
    /// The bucket's total at which it can pay.
    pub due: f64,
    runs: u32,
    /// What each run is expected to cost.
    allowance: f64,
    /// What they are likely to lose in all.
    price: f64,
    /// The share of the bucket's total that it earns.
    share: f64,
}

impl Purchase {
    pub fn pay(self, account: &Account, total: f64) {
        // It keeps enough for one more, so that one which gains goes on. A hoard would be spent all at once.
        let left = ((total - self.due) * self.share).min(self.price);
        account.pay(total, left, self.runs, self.allowance);
    }
}

impl Field<'_> {
    pub(super) fn purchase(&self, index: usize, leader: Leader) -> Purchase {
        let (cell, transfer) = (self.entries[index].cell, self.entries[index].transfer);
        let lead = leader.cost / cell.rate;
        let seconds = cell.seconds(self.work);
        let seconds = seconds.unwrap_or_else(|| self.feared(index, leader));
        // Threads and GPUs take longer to wake.
        let close = match cell.candidate.worker {
            WorkerKind::Core => CLOSE,
            _ => 4.0 * CLOSE,
        };
        let runs = match cell.samples() {
            _ if seconds >= WARM => 1,
            0 => BLIND_TRIALS,
            _ if seconds < close * lead => BURST,
            _ => 1,
        };
        let allowance = seconds.max(lead);
        // The fewer its samples, the likelier that they were all unlucky.
        let belief = match cell.samples() as f64 {
            0.0 => 1.0,
            samples => samples / (samples + 1.0),
        };
        let loss = (belief * (allowance - lead)).max(FEE * lead) + TIMING_COST;
        let price = loss * cell.rate * f64::from(runs) + transfer;

        let losers = (self.entries.len().max(2) - 1) as f64;
        let share = EXPLORATION_SHARE / losers / cell.account.thrift();
        let share = share.max(cell.account.bonus(price, self.bucket.total.get()));
        Purchase {
            due: cell.account.affords_at(price, share),
            runs,
            allowance: allowance * cell.rate,
            price,
            share,
        }
    }

    /// The seconds that a candidate's first run at this size is priced at.
    fn feared(&self, index: usize, leader: Leader) -> f64 {
        let entry = &self.entries[index];
        let unknown = UNKNOWN * leader.cost / entry.cell.rate;
        // What it did on other kinds of input can only raise the price. Classes that do not meet at
        // this size may differ only by a threshold on the size.
        let is_informed = self.forecast(index).is_some()
            || entry.listed.cost.is_some()
            || !self.costs.shares_its_size(self.bucket);
        match self.outlook(index, Some(leader)) {
            Some(outlook) if is_informed => outlook.worst,
            Some(outlook) => outlook.worst.max(unknown),
            None => unknown,
        }
    }
}
