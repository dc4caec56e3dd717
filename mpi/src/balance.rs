//! Shares out a row of items among the ranks, as they become free.
//!
//! Until near the end, each rank asks rank 0 for its next run while it works on the one before, and for
//! enough items to last until the answer comes. Rank 0 takes short runs, so that it answers between
//! them, and so that it can even out the end.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use variflow_core::Result;
use variflow_core::engine::current_width;
use variflow_core::engine::remote::{Answer, Apart, mix};
use variflow_core::error::from_panic;

use crate::collective::Collective;
use crate::dealer::Wish;
use crate::journal::digest_of;
use crate::node::Node;
use crate::wire::Notice;
use crate::{Cluster, cluster_error};

/// How long rank 0's runs take for each of its cores, or else the part of the time so far that they do.
const SHORT_RUN: Duration = Duration::from_micros(150);
const PART_OF_THE_TIME: u32 = 256;

/// Another rank's runs take at least so many round trips to rank 0.
const ROUND_TRIPS: u32 = 2;

/// One `run_across`, during which the program is refused the cluster.
pub struct Across {
    /// `None` in a cluster of one.
    rank: Option<(&'static Node, Apart)>,
    location: &'static Location<'static>,
    /// Tells it from other skeletons.
    digest: u64,
}

impl Across {
    /// The ranks must agree on the name of the `job`'s type, on the digest of its `items`, and on where
    /// it was written.
    pub fn begin(
        cluster: &Cluster,
        (job, items): (&str, u64),
        location: &'static Location<'static>,
    ) -> Result<Self> {
        let node = cluster.node()?.filter(|node| node.size > 1);
        let rank = node.map(|node| Apart::begin().map(|apart| (node, apart)));
        // Closures of one function have the same name.
        let facts = [location.line().into(), location.column().into(), items];
        Ok(Self {
            rank: rank.transpose()?,
            location,
            digest: facts.into_iter().fold(digest_of(job.as_bytes()), mix),
        })
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.rank.as_ref().map_or(1, |it| it.0.size as usize)
    }

    /// Gives `work` runs of `0..count`, which over all ranks cover it once. It appends their results to
    /// its second argument. Every rank gets all of those, in order, or else the error of a rank that
    /// has panicked.
    pub fn share_out(
        &self,
        count: usize,
        mut work: impl FnMut(Range<usize>, &mut Vec<u8>),
    ) -> Result<Vec<u8>> {
        let mut work = |run, bytes: &mut Vec<u8>| caught(|| work(run, bytes));
        let Some((node, _)) = self.rank else {
            let mut bytes = Vec::new();
            if count > 0 {
                work(0..count, &mut bytes)?;
            }
            return Ok(bytes);
        };
        let all = self.collective(node, mix(self.digest, count as u64));
        let mut taker = Taker::new(node, all.key, count);
        let own = taker.work(&mut work);
        if own.is_err() {
            taker.take_the_rest();
        }
        let append = |mut first: Vec<u8>, second: Vec<u8>| {
            first.extend(second);
            first
        };
        let records = all.all_reduce(own, append, |it| node.wait(it));
        node.dealer.lock().forget(all.key);
        Ok(in_order(&records?))
    }

    /// Runs `code` on every rank. If it panics on one, that is an error on all.
    pub fn everywhere<R>(&self, code: impl FnOnce() -> R) -> Result<R> {
        let own = caught(code);
        if let Some((node, _)) = self.rank {
            let nothing = own.as_ref().map(|_| Vec::new()).map_err(Clone::clone);
            let all = self.collective(node, self.digest);
            all.all_reduce(nothing, |own, _| own, |it| node.wait(it))?;
        }
        own
    }

    fn collective(&self, node: &'static Node, arguments: u64) -> Collective {
        Collective::begin(node, ("run_across", self.location), arguments)
    }
}

fn caught<R>(code: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(code)).map_err(from_panic)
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
            if run.end == self.wish.count {
                return Ok(records);
            }
        }
    }

    /// Leaves the other ranks nothing to do, since the job has failed.
    fn take_the_rest(&mut self) {
        // Nothing may be asked of the dealer once it has forgotten the job.
        self.asked.take().map(|asked| self.node.wait(asked.0));
        self.wish.least = usize::MAX;
        let _ = self.next();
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
        let words = bytemuck::try_pod_read_unaligned(&node.wait(answer)?);
        if is_late {
            self.round_trip = asked_at.elapsed();
        }
        let [start, end]: [usize; 2] =
            words.map_err(|_| cluster_error("rank 0 has dealt no run"))?;
        // Near the end, a second run in hand might be one that an idle rank could have had.
        let left = self.wish.count.saturating_sub(end);
        if start < end && left / node.size as usize >= end - start {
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
