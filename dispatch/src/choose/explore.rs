//! Hands out trials: runs of a candidate that is not known to be the best.
//!
//! One that might win is tried soon, by the rules in `promise`. Any other is tried when it can pay,
//! by those in `share`. Where a `prefer_if` holds there are only paid trials, and in training only
//! promising ones.
//!
//! A trial counts when it is handed out, not when it comes back. That bounds trials when many calls
//! are placed at once.

use std::sync::atomic::Ordering::Relaxed;

use super::outlook::Field;
use super::share::Purchase;
use super::training;
use crate::hash;

/// A candidate gets so many trials before any has come back.
pub(super) const BLIND_TRIALS: u32 = 2;

/// A candidate within this ratio of the leader is close.
pub(super) const CLOSE: f64 = 2.5;

/// A first run finds cold caches and sleeping threads. That no longer matters in a run of so many seconds.
pub(super) const WARM: f64 = 2e-3;

/// Trials are thought over again by the time that a bucket's total has grown by this factor.
const REVIEW_GROWTH: f64 = 1.125;

enum Proposal {
    Free(usize),
    Paid(usize, Purchase),
    /// No trial is due until the bucket's total comes to this.
    Wait(f64),
}

impl Field<'_> {
    /// The candidate to try with this call, if any. With none, the bucket is settled.
    pub(super) fn trial(&self, commits: bool) -> Option<usize> {
        let (bucket, total) = (self.bucket, self.bucket.total.get());
        let field = hash::of_value(&self.candidates);
        if total < bucket.next_review.get() && bucket.reviewed.load(Relaxed) == field {
            return None;
        }
        let is_training = self.costs.identity().is_some() && training::is_on();
        let (index, purchase) = match self.propose(is_training) {
            Proposal::Free(index) => (index, None),
            Proposal::Paid(index, purchase) => (index, Some(purchase)),
            Proposal::Wait(due) => {
                let is_measured = |index: usize| self.entries[index].cell.samples() > 0;
                if commits && !is_training && self.preferred().is_none_or(is_measured) {
                    self.costs.rank(bucket, self.work, self.candidates);
                    bucket.reviewed.store(field, Relaxed);
                    bucket.next_review.set(due.min(total * REVIEW_GROWTH));
                }
                return None;
            }
        };
        if commits {
            // Another thread may have taken the same trial.
            let account = &self.entries[index].cell.account;
            account.start(self.entries[index].started).then_some(())?;
            if let Some(purchase) = purchase {
                purchase.pay(account, total);
            }
            if is_training {
                training::count_trial();
            }
            bucket.unsettle();
        }
        Some(index)
    }

    fn propose(&self, is_training: bool) -> Proposal {
        let mut accounts = self.entries.iter().map(|entry| &entry.cell.account);
        let prepaid = accounts.position(|account| account.has_prepaid());
        let is_hinted = self.bucket.preferred().is_some() && !is_training;
        let promising = || (!is_hinted).then(|| self.promising(is_training))?;
        if let Some(index) = prepaid.or_else(promising) {
            return Proposal::Free(index);
        }
        // Paid trials never run out, and training must.
        let Some(leader) = self.leader(true).filter(|_| !is_training) else {
            return Proposal::Wait(0.0);
        };
        let due = |index, _: &_| (index != leader.index).then(|| self.purchase(index, leader).due);
        match self.lowest(&due) {
            Some((index, due)) if due <= self.bucket.total.get() => {
                Proposal::Paid(index, self.purchase(index, leader))
            }
            next => Proposal::Wait(next.map_or(f64::INFINITY, |next| next.1)),
        }
    }
}
