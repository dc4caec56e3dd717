//! What this process is as a rank of a cluster: its share of its machine, and its word with the others.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use once_cell::race::OnceBox;

use super::signal::Signal;
use crate::schedule::GpuExecutor;
use crate::{Error, ErrorKind, Result, gpu, process, thread};

/// The other ranks, as calls and their tasks need them.
pub trait Peers: Sync {
    /// A call that was routed here has ended. This thread may be a worker.
    fn ended(&self, serial: u64, outcome: &Result<()>);

    /// Asks how a call that was routed elsewhere has ended.
    fn ask(&self, rank: u32, serial: u64) -> Answer;

    /// A core has run out of calls.
    fn on_idle(&self);
}

/// With the process that has joined them.
static PEERS: OnceLock<(&dyn Peers, u32)> = OnceLock::new();
static IS_JOINED: AtomicBool = AtomicBool::new(false);
static IS_APART: AtomicBool = AtomicBool::new(false);

/// Where it shares them: this rank's cores, and how many workers they are worth; and its GPUs.
pub(super) static CORES: OnceLock<(Vec<usize>, usize)> = OnceLock::new();
pub(super) static GPUS: OnceLock<Share> = OnceLock::new();

pub(super) fn join(peers: &'static dyn Peers) {
    PEERS.get_or_init(|| (peers, std::process::id()));
    IS_JOINED.store(true, Relaxed);
}

#[inline(always)]
pub(super) fn is_joined() -> bool {
    IS_JOINED.load(Relaxed)
}

pub(super) fn peers() -> &'static dyn Peers {
    PEERS.wait().0
}

/// Whether this thread can do what all ranks must. A variant cannot, since it runs on one rank, and
/// nothing can while the ranks are [`Apart`].
#[inline]
pub fn check_caller() -> Result<()> {
    match is_usual_caller() {
        true => Ok(()),
        false => check_unusual_caller(),
    }
}

#[inline]
pub(super) fn is_usual_caller() -> bool {
    !thread::is_inside_variant() && !process::is_forked() && !IS_APART.load(Relaxed)
}

#[cold]
fn check_unusual_caller() -> Result<()> {
    let who = match PEERS.get() {
        _ if thread::is_inside_variant() => "a variant",
        Some(&(_, joined)) if joined != std::process::id() => "a rank's forked child",
        _ if IS_APART.load(Relaxed) => IN_SKELETON,
        _ => return Ok(()),
    };
    Err(refusal(who))
}

const IN_SKELETON: &str = "code that runs during a `run_across`";

fn refusal(who: &str) -> Error {
    let message = format!("{who} cannot use a cluster, or make calls on distributed containers");
    Error::new(ErrorKind::InvalidInput, message)
}

/// While this lives, each rank runs its own share of a skeleton's closures, on any of its threads.
pub struct Apart(());

impl Apart {
    /// It fails if another lives.
    pub fn begin() -> Result<Self> {
        match IS_APART.swap(true, Relaxed) {
            true => Err(refusal(IN_SKELETON)),
            false => Ok(Self(())),
        }
    }
}

impl Drop for Apart {
    fn drop(&mut self) {
        IS_APART.store(false, Relaxed);
    }
}

/// A rank's place among those that have been given the same cores, or the same GPUs.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// From zero.
    pub place: usize,
    /// How many they are, itself included.
    pub sharers: usize,
}

impl Share {
    /// Its run of `count` things. If there are too few, it has one of them along with other ranks.
    pub(super) fn of(self, count: usize) -> Range<usize> {
        let start = self.place * count / self.sharers;
        let end = (self.place + 1) * count / self.sharers;
        start..end.max(start + 1).min(count)
    }
}

/// This rank's GPUs, if it shares the machine's. They have to be counted, which loads the driver.
pub(super) fn gpu_mask() -> Option<u64> {
    let own = GPUS.get()?.of(gpu::Gpus.count());
    Some(own.fold(0, |mask, gpu| mask | 1 << gpu))
}

/// What another rank is to send: some bytes, or an error. Clones are the same answer.
#[derive(Clone)]
pub struct Answer(pub(super) Arc<Signal<Vec<u8>>>);

impl Default for Answer {
    fn default() -> Self {
        Self(Arc::new(Signal::new()))
    }
}

impl Answer {
    /// Wakes whoever waits.
    pub fn give(self, bytes: Result<Vec<u8>>) {
        thread::contain(|| self.0.set(Some(bytes)));
    }

    /// Whether [`take`](Self::take) may be called.
    pub fn is_given(&self) -> bool {
        self.0.is_set()
    }
}

/// A call that another rank runs. That is asked how it has ended only if the program wants to know.
pub(super) struct Elsewhere<T> {
    pub(super) rank: u32,
    /// Whether `T` is `()`. No other result can travel.
    is_unit: bool,
    serial: u64,
    answer: OnceBox<Answer>,
    result: PhantomData<fn() -> T>,
}

impl<T> Elsewhere<T> {
    #[inline]
    pub(super) fn new(rank: u32, serial: u64) -> Self
    where
        T: 'static,
    {
        Self {
            rank,
            is_unit: TypeId::of::<T>() == TypeId::of::<()>(),
            serial,
            answer: OnceBox::new(),
            result: PhantomData,
        }
    }

    /// Set when the call has ended.
    #[cold]
    pub(super) fn signal(&self) -> &Signal<Vec<u8>> {
        let ask = || Box::new(peers().ask(self.rank, self.serial));
        &self.answer.get_or_init(ask).0
    }

    #[cold]
    pub(super) fn take(&self) -> Option<Result<T>> {
        Some(self.signal().take()?.and_then(|_| match self.is_unit {
            // SAFETY: `T` is `()`.
            true => Ok(unsafe { std::mem::transmute_copy(&()) }),
            false => {
                let message = format!(
                    "the call has run on rank {}, which alone has its result: have it write a \
                     distributed container",
                    self.rank
                );
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
        }))
    }
}
