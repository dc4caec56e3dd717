//! Finds what a call site remembers, in a hash table that only grows and so needs no lock to read.

use std::panic::Location;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use variflow_core::model;
use variflow_dispatch::list::{List, Lists};

use super::frozen::Frozen;
use super::race::Race;
use crate::skeleton::plan::{Form, Memory, Work};

const CHAINS: usize = 1024;

/// Calls that share a memory. Closures in one function share a name, and the instances of a
/// generic function share a location, so it takes both to tell sites apart.
#[derive(Clone, Copy)]
pub struct Key {
    pub location: &'static Location<'static>,
    pub job: &'static str,
    pub width: usize,
    /// From [`size_class`].
    pub size: u32,
}

pub struct CallSite {
    key: Key,
    /// The stamp of the calls that may go untimed, or zero.
    untimed: AtomicU64,
    memory: Mutex<Memory>,
    race: OnceLock<Box<Race>>,
    frozen: OnceLock<Box<Frozen>>,
}

static TABLE: Lists<Box<CallSite>, CHAINS> = Lists::new();

/// Two classes for each power of two.
#[inline]
pub fn size_class(items: usize) -> u32 {
    let power = items.max(2).ilog2();
    2 * power + ((items >> (power - 1)) & 1) as u32
}

impl Key {
    #[inline]
    fn chain(&self) -> &'static List<Box<CallSite>> {
        let site = self.location.line() as usize * 131 + self.job.len() * 17 + self.width * 7;
        TABLE.of((site + self.size as usize) as u64)
    }

    /// Each copy of inlined code may have its own copy of a constant, so addresses are a shortcut.
    #[inline]
    fn matches(&self, other: &Self) -> bool {
        (self.size, self.width) == (other.size, other.width)
            && (ptr::eq(self.location, other.location) || self.location == other.location)
            && (ptr::eq(self.job, other.job) || self.job == other.job)
    }

    fn find(&self) -> Option<&'static CallSite> {
        self.chain()
            .find(|site| site.key.matches(self))
            .map(Box::as_ref)
    }

    fn recall(&self, form: Form) -> Option<Memory> {
        Memory::from_text(&model::recall(&self.saved_as())?, form)
    }

    /// The same site at other sizes, from the nearest to a factor of 256.
    fn neighbours(self) -> impl Iterator<Item = Self> {
        let sizes =
            (1..=16).flat_map(move |step| [self.size.checked_sub(step), Some(self.size + step)]);
        sizes.flatten().map(move |size| Self { size, ..self })
    }

    fn saved_as(&self) -> String {
        let Self {
            location,
            job,
            width,
            size,
        } = self;
        let profile = if cfg!(debug_assertions) {
            "debug"
        } else {
            "release"
        };
        format!("skeleton {location} {profile} width {width} size {size} {job}")
    }
}

impl CallSite {
    #[inline]
    pub fn of(key: Key, form: Form) -> &'static Self {
        let sites = key.chain();
        sites
            .get_or_add(|site| site.key.matches(&key), move || Self::new(key, form))
            .as_ref()
    }

    #[cold]
    fn new(key: Key, form: Form) -> Box<Self> {
        Box::new(Self {
            key,
            untimed: AtomicU64::new(0),
            memory: Mutex::new(key.recall(form).unwrap_or_default()),
            race: OnceLock::new(),
            frozen: OnceLock::new(),
        })
    }

    pub fn race(&self) -> &Race {
        self.race
            .get_or_init(|| Box::new(Race::new(self.key.width)))
    }

    /// What was saved of it, whichever calls this process has made.
    pub fn frozen(&self, form: Form) -> &Frozen {
        self.frozen.get_or_init(|| {
            let Key { size, width, .. } = self.key;
            let memory = self.key.recall(form).unwrap_or_default();
            let nearest = || self.key.neighbours().find_map(|it| it.recall(form)?.work());
            let least_items = (2 + size as usize % 2) << (size / 2 - 1);
            Box::new(Frozen::new(
                memory,
                memory.work().or_else(nearest),
                least_items,
                width,
            ))
        })
    }

    pub fn width(&self) -> usize {
        self.key.width
    }

    #[inline]
    pub fn is_untimed(&self, stamp: u64) -> bool {
        self.untimed.load(Relaxed) == stamp
    }

    pub fn set_untimed(&self, stamp: Option<u64>) {
        self.untimed.store(stamp.unwrap_or(0), Relaxed);
    }

    /// A copy, so that no lock is held while a user's rule runs. Of two calls that end together,
    /// one's measurement may be lost.
    pub fn memory(&self) -> Memory {
        *self.lock()
    }

    pub fn remember(&self, memory: Memory, worth: Option<f64>) {
        *self.lock() = memory;
        if let Some(worth) = worth
            && let Some(text) = memory.to_text()
        {
            model::keep(&self.key.saved_as(), text, worth);
        }
    }

    /// What an item cost at the nearest size that this site has seen.
    pub fn neighbours_work(&self) -> Option<Work> {
        self.key
            .neighbours()
            .find_map(|key| key.find()?.memory().work())
    }

    fn lock(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
