//! Shares out a row of items among the ranks, as they become free.
//!
//! Each rank asks rank 0 for its next run while it works on the one before, and for enough items to
//! last until the answer comes. Rank 0 takes short runs, so that it answers between them, and so that
//! it can even out the end.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use variflow_core::Result;
use variflow_core::engine::current_width;
use variflow_core::engine::remote::Answer;
use variflow_core::error::from_panic;

use crate::collective::Collective;
use crate::dealer::Wish;
use crate::node::Node;
use crate::wire::Notice;
use crate::{Cluster, cluster_error};

/// How long rank 0's runs take for each of its cores, or else the part of the time so far that they do.
const SHORT_RUN: Duration = Duration::from_micros(150);
const PART_OF_THE_TIME: u32 = 256;

/// Another rank's runs take at least so many round trips to rank 0.
const ROUND_TRIPS: u32 = 2;

/// Gives `work` runs of `0..count`, which over all ranks cover it once. It appends their results to
/// its second argument. Every rank gets all of those, in order, or else the error of a rank that
/// has panicked.
pub fn share_out(
    cluster: &Cluster,
    location: &'static Location<'static>,
    count: usize,
    mut work: impl FnMut(Range<usize>, &mut Vec<u8>),
) -> Result<Vec<u8>> {
    let mut work = |run, bytes: &mut Vec<u8>| {
        catch_unwind(AssertUnwindSafe(|| work(run, bytes))).map_err(from_panic)
    };
    let Some(node) = cluster.node()?.filter(|node| node.size > 1) else {
        let mut bytes = Vec::new();
        return if count == 0 {
            Ok(bytes)
        } else {
            work(0..count, &mut bytes).map(|()| bytes)
        };
    };
    let all = Collective::begin(node, ("run_across", location), count as u64);
    let mut taker = Taker::new(node, all.key, count);
    let own = taker.work(&mut work);
    // Nothing may be asked of the dealer once it has forgotten the job.
    taker.asked.take().map(|asked| asked.0.wait());
    let append = |mut first: Vec<u8>, second: Vec<u8>| {
        first.extend(second);
        first
    };
    let records = all.all_reduce(own, append, Answer::wait);
    node.dealer.lock().forget(all.key);
    Ok(in_order(&records?))
}

struct Taker {
    node: &'static Node,
    wish: Wish,
    began: Instant,
    /// The question that is on its way, and when it was asked.
    asked: Option<(Answer, Instant)>,
    /// As of the last answer that had to be waited for.
    round_trip: Duration,
}

impl Taker {
    fn new(node: &'static Node, job: u64, count: usize) -> Self {
        let least = current_width() as usize;
        let most = if node.rank == 0 { least } else { usize::MAX };
        Self {
            node,
            wish: Wish {
                job,
                count,
                least,
                most,
            },
            began: Instant::now(),
            asked: None,
            round_trip: Duration::ZERO,
        }
    }

    /// Returns a record for each run: its start, the length of its result, and that.
    fn work(
        &mut self,
        work: &mut impl FnMut(Range<usize>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let mut records = Vec::new();
        loop {
            let run = self.next()?;
            if run.is_empty() {
                return Ok(records);
            }
            let (header, start) = (records.len(), Instant::now());
            records.extend([0; HEADER]);
            self.node.is_computing.store(true, Relaxed);
            let outcome = work(run.clone(), &mut records);
            self.node.is_computing.store(false, Relaxed);
            outcome?;
            let words = [run.start, records.len() - header - HEADER];
            records[header..][..HEADER].copy_from_slice(bytemuck::bytes_of(&words));
            self.adapt(run.len(), start.elapsed());
            self.node.progress();
        }
    }

    fn next(&mut self) -> Result<Range<usize>> {
        let node = self.node;
        if let Some((error, _)) = node.failure.get() {
            return Err(error.clone());
        } else if node.rank == 0 {
            return Ok(node.dealer.lock().deal(self.wish, node.size));
        }
        let (answer, asked_at) = self.asked.take().unwrap_or_else(|| self.ask());
        let is_late = !answer.is_given();
        if is_late {
            node.wake_if_expecting();
        }
        let words = bytemuck::try_pod_read_unaligned(&answer.wait()?);
        if is_late {
            self.round_trip = asked_at.elapsed();
        }
        let [start, end]: [usize; 2] =
            words.map_err(|_| cluster_error("rank 0 has dealt no run"))?;
        if start < end {
            node.is_computing.store(true, Relaxed);
            self.asked = Some(self.ask());
        }
        Ok(start..end.min(self.wish.count))
    }

    fn ask(&self) -> (Answer, Instant) {
        let (wish, now) = (self.wish, Instant::now());
        (self.node.ask(0, |key| Notice::Take { wish, key }), now)
    }

    /// Sizes the next run by the last. It may double at most, since the next items may cost far more.
    fn adapt(&mut self, items: usize, time: Duration) {
        let width = current_width();
        let worth = |wanted: Duration| {
            let factor = wanted
                .div_duration_f64(time.max(Duration::from_nanos(1)))
                .min(2.0);
            ((items as f64 * factor) as usize).max(width as usize)
        };
        match self.node.rank {
            0 => {
                self.wish.most =
                    worth((SHORT_RUN * width).max(self.began.elapsed() / PART_OF_THE_TIME))
            }
            _ => self.wish.least = worth(self.round_trip * ROUND_TRIPS),
        }
    }
}

const HEADER: usize = size_of::<[usize; 2]>();

/// The results in `records`, in the order of their runs.
fn in_order(mut records: &[u8]) -> Vec<u8> {
    let mut results = Vec::new();
    while let Some((header, rest)) = records.split_at_checked(HEADER) {
        let [start, len]: [usize; 2] = bytemuck::pod_read_unaligned(header);
        let result;
        (result, records) = rest.split_at(len);
        results.push((start, result));
    }
    results.sort_unstable_by_key(|result| result.0);
    Vec::from_iter(results.into_iter().map(|result| result.1)).concat()
}
