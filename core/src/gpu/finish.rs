//! Waits for launched calls to finish, and ends them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::Mutex;

use super::device::Gpu;
use super::enqueue::Work;
use super::stage::Staged;
use super::streams::Loan;
use crate::schedule::{Job, Report};
use crate::{Result, process};

/// Short calls are waited for together, up to this much predicted work, with one driver call.
const BATCH_NANOS: u64 = 200_000;

pub(super) struct Launched {
    pub(super) owner: Owner,
    pub(super) staged: Staged,
    pub(super) work: Work,
}

pub(super) enum Owner {
    Job(Job),
    /// A `#[flow]` wrapper, which has returned already.
    Wrapper(Box<dyn FnOnce(Result<()>) + Send>),
}

/// The unfinished calls of one stream, in its order.
#[derive(Default)]
pub(super) struct Watch(Mutex<Line>);

#[derive(Default)]
struct Line {
    calls: VecDeque<Launched>,
    /// How many have been taken out to be waited for.
    awaited: usize,
    has_finisher: bool,
}

impl Watch {
    pub(super) fn len(&self) -> usize {
        let line = self.0.lock();
        line.calls.len() + line.awaited
    }

    /// Fills `batch`. If it stays empty, the line has no finisher from here on.
    fn take(&self, batch: &mut Vec<Launched>) {
        let mut line = self.0.lock();
        let mut nanos = 0;
        while let Some(call) = line.calls.front() {
            nanos += call.work.nanos;
            if !batch.is_empty() && nanos > BATCH_NANOS {
                break;
            }
            batch.extend(line.calls.pop_front());
        }
        line.awaited = batch.len();
        line.has_finisher = !batch.is_empty();
    }
}

impl Gpu {
    /// Has `launched` ended when its work has. It joins the line while the stream is still on
    /// loan, so that the line is in the stream's order.
    pub(super) fn watch(&'static self, loan: Loan<'_>, mut launched: Launched) {
        launched.staged.keep_only_pins();
        let stream = loan.index;
        self.in_flight.fetch_add(1, SeqCst);
        let mut line = self.watches[stream].0.lock();
        line.calls.push_back(launched);
        let had_finisher = std::mem::replace(&mut line.has_finisher, true);
        drop((line, loan));
        if !had_finisher {
            self.finisher
                .push(0, 0, Box::new(move || self.finish_all(stream)));
        }
    }

    fn finish_all(&self, stream: usize) {
        let mut batch = Vec::new();
        while !process::is_exiting() {
            self.watches[stream].take(&mut batch);
            if batch.is_empty() {
                return;
            }
            let last = batch.iter().rev().find_map(|call| call.work.mark.as_ref());
            let finished = last.map_or(Ok(()), |mark| self.pool.wait_for(mark));
            self.watches[stream].0.lock().awaited = 0;
            batch
                .drain(..)
                .for_each(|call| self.finish(call, finished.clone()));
        }
    }

    fn finish(
        &self,
        Launched {
            owner,
            staged,
            work,
        }: Launched,
        mut finished: Result<()>,
    ) {
        let mut seconds = None;
        if let Some(mark) = &work.mark {
            if finished.is_ok() || mark.is_passed() {
                finished = Ok(());
                mark.pass();
                seconds = work
                    .start
                    .as_ref()
                    .and_then(|start| mark.fence.seconds_since(start));
            }
            self.finished_nanos.fetch_add(work.nanos, Relaxed);
        }
        drop(staged);
        if self.in_flight.fetch_sub(1, SeqCst) == 1 {
            self.pool.wake();
        }
        let outcome = work.outcome.and(finished);
        match owner {
            Owner::Job(job) => job.report(Report::Ended(outcome, seconds), None),
            Owner::Wrapper(finished) => finished(outcome),
        }
    }
}
