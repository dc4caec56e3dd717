//! The program's handle to its cluster.

use std::fmt;
use std::panic::Location;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use variflow_core::container::distributed::{self, Data};
use variflow_core::engine::remote;
use variflow_core::{Error, Result};

use crate::collective::Collective;
use crate::node::Node;
use crate::{invalid, life, router};

/// The processes, or *ranks*, that run one program together.
///
/// Every rank makes the same calls on distributed containers, in the same order. That goes for the
/// methods here too, but for those that only answer a question.
///
/// Clones are the same cluster. When the last is dropped the rank *leaves*: it waits for its calls on
/// distributed data and for the other ranks, and ends MPI.
#[derive(Clone)]
pub struct Cluster(Arc<Membership>);

struct Membership {
    /// `None` for a process that is alone.
    node: Option<&'static Node>,
    containers: AtomicU64,
}

/// The copies of containers that a rank's calls have needed so far. Some may still be on their way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many it sends.
    pub sent: u64,
    /// Their size.
    pub bytes_sent: u64,
    /// How many it receives.
    pub received: u64,
    /// Their size.
    pub bytes_received: u64,
}

impl Cluster {
    /// Joins the ranks that a launcher such as `mpiexec` has started with this process. With no
    /// launcher it is a cluster of one, and loads no MPI.
    ///
    /// Join before the first call, so that ranks on one machine can share out its cores and GPUs. If
    /// the program has initialised MPI itself, that must be with `MPI_THREAD_MULTIPLE`, and the
    /// program finalises it after leaving. While the cluster lives, joining again gives a clone.
    #[track_caller]
    pub fn join() -> Result<Self> {
        static LIVE: Mutex<Weak<Membership>> = Mutex::new(Weak::new());
        let mut live = LIVE.lock();
        if let Some(membership) = live.upgrade() {
            return Ok(Self(membership));
        }
        let membership = Arc::new(Membership {
            node: life::join(Location::caller())?,
            containers: AtomicU64::new(0),
        });
        *live = Arc::downgrade(&membership);
        Ok(Self(membership))
    }

    /// This process's number, from zero.
    pub fn rank(&self) -> usize {
        self.0.node.map_or(0, |node| node.rank as usize)
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.node.map_or(1, |node| node.size as usize)
    }

    /// The rank on which `data` lives: `None` if it is not distributed, or lives on several.
    pub fn owner(&self, data: &(impl Data + ?Sized)) -> Option<usize> {
        let buffers = distributed::buffers(data);
        let mut owners = buffers.iter().filter_map(|it| Some(it.home()?.owner()));
        let first = owners.next()?;
        owners.all(|it| it == first).then_some(first as usize)
    }

    /// Gives `rank` a copy of `data`, which it can then read until a call writes it. This does not
    /// wait: the read does.
    #[track_caller]
    pub fn gather(&self, data: &(impl Data + ?Sized), rank: usize) -> Result<()> {
        self.copy_to(data, Some(self.existing(rank)?))
    }

    /// [`gather`](Self::gather)s `data` on every rank.
    #[track_caller]
    pub fn gather_all(&self, data: &(impl Data + ?Sized)) -> Result<()> {
        self.copy_to(data, None)
    }

    /// Has every rank but the owner drop its copy of `data`, as soon as the calls so far are done with
    /// it. A later call that needs one has it sent again.
    #[track_caller]
    pub fn release(&self, data: &mut (impl Data + ?Sized)) -> Result<()> {
        distributed::release(data)
    }

    /// Waits until no call is pending on any rank. If some rank has an error that it has not seen, as
    /// its own `wait_all` would return, then every rank gets an error.
    #[track_caller]
    pub fn wait_all(&self) -> Result<()> {
        let Some(node) = self.node()? else {
            return variflow_core::engine::wait_all();
        };
        let all = Collective::begin(node, ("wait_all", Location::caller()), 0);
        let own = variflow_core::engine::wait_all();
        let nothing = own.clone().map(|()| Vec::new());
        let any = all.all_reduce(nothing, |own, _| own, |it| node.wait(it));
        own.and(any.map(drop).map_err(Error::seen))
    }

    /// What this rank has sent and received.
    pub fn traffic(&self) -> Traffic {
        let count = |direction: usize, what: usize| {
            let node = self.0.node;
            node.map_or(0, |node| node.traffic[direction][what].load(Relaxed))
        };
        Traffic {
            sent: count(0, 0),
            bytes_sent: count(0, 1),
            received: count(1, 0),
            bytes_received: count(1, 1),
        }
    }

    #[track_caller]
    fn copy_to(&self, data: &(impl Data + ?Sized), rank: Option<u32>) -> Result<()> {
        let buffers = distributed::buffers(data);
        if let Some(node) = self.node()?.filter(|_| !buffers.is_empty()) {
            router::gather(node, &buffers, rank, Location::caller());
        }
        Ok(())
    }

    /// The node, for a call that every rank makes.
    pub(crate) fn node(&self) -> Result<Option<&'static Node>> {
        remote::check_caller().map(|()| self.0.node)
    }

    pub(crate) fn existing(&self, rank: usize) -> Result<u32> {
        match self.size() {
            size if rank < size => Ok(rank as u32),
            size => Err(invalid(format!(
                "there is no rank {rank} in a cluster of {size}"
            ))),
        }
    }

    /// The first of so many numbers that no container has had.
    pub(crate) fn new_ids(&self, count: usize) -> u64 {
        self.0.containers.fetch_add(count as u64, Relaxed)
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.node.into_iter().for_each(life::leave);
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish()
    }
}
