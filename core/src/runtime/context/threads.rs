//! A context's threads: its workers, and the rayon pools that parallel code runs on.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::affinity::{self, ThreadId};
use super::{Shared, replace_current};
use crate::runtime::thread;
use crate::{Error, ErrorKind, Result};

/// As much as a main thread has, so that a variant behaves the same wherever it runs.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Threads {
    seats: Mutex<Seats>,
    /// Runs parallel variants. Its lock admits one at a time.
    team: Mutex<Option<Arc<ThreadPool>>>,
    /// These run the code under `install`: the program's, which may wait for calls and so must
    /// not occupy the team, and a variant's, which may not.
    guests: [Mutex<Option<Arc<ThreadPool>>>; 2],
}

#[derive(Default)]
struct Seats {
    core_ids: Vec<usize>,
    threads: Vec<ThreadId>,
}

impl Threads {
    /// Moves every thread at once, even in the middle of a call.
    pub(super) fn move_to(&self, core_ids: Vec<usize>) {
        let mut seats = self.seats.lock();
        if seats.core_ids != core_ids {
            seats
                .threads
                .iter()
                .for_each(|&thread| affinity::pin(thread, &core_ids));
            seats.core_ids = core_ids;
        }
    }

    pub(super) fn is_team_busy(&self) -> bool {
        self.team.is_locked()
    }

    fn join(&self) {
        let mut seats = self.seats.lock();
        let thread = affinity::this_thread();
        affinity::pin(thread, &seats.core_ids);
        seats.threads.push(thread);
    }

    fn leave(&self) {
        let this = affinity::this_thread();
        self.seats.lock().threads.retain(|&thread| thread != this);
    }
}

impl Shared {
    pub(super) fn core_ids(&self) -> Vec<usize> {
        self.threads.seats.lock().core_ids.clone()
    }

    pub(super) fn core_count(&self) -> usize {
        self.threads.seats.lock().core_ids.len()
    }

    /// Runs a parallel variant, once the one before it has ended.
    pub(in crate::runtime) fn with_team<R: Send>(
        &self,
        code: impl FnOnce() -> R + Send,
    ) -> Result<R> {
        let mut team = self.threads.team.lock();
        Ok(self.pool_in(&mut team, "team", true)?.install(code))
    }

    pub(super) fn guest_pool(&self, is_in_variant: bool) -> Result<Arc<ThreadPool>> {
        let mut pool = self.threads.guests[usize::from(is_in_variant)].lock();
        self.pool_in(&mut pool, "rayon", is_in_variant).cloned()
    }

    pub(super) fn close_pools(&self) {
        let Threads { team, guests, .. } = &self.threads;
        guests
            .iter()
            .chain([team])
            .for_each(|pool| *pool.lock() = None);
    }

    /// Starts a pool whose threads stay on this context's cores, and make their calls in it.
    pub(in crate::runtime) fn start_pool(
        &self,
        width: usize,
        role: impl Fn(usize) -> String + 'static,
        on_start: fn(),
    ) -> Result<ThreadPool> {
        let (name, joining, leaving) = (self.name.replace('\0', " "), self.share(), self.share());
        ThreadPoolBuilder::new()
            .num_threads(width)
            .stack_size(STACK_BYTES)
            .thread_name(move |index| format!("{name} {}", role(index)))
            .start_handler(move |_| {
                joining.threads.join();
                replace_current(joining.handle.clone());
                on_start();
            })
            .exit_handler(move |_| leaving.threads.leave())
            .build()
            .map_err(|error| {
                let message = format!("cannot start a thread for context `{}`: {error}", self.name);
                Error::new(ErrorKind::Io, message)
            })
    }

    /// A rayon pool cannot be resized, so one of the wrong width is replaced.
    fn pool_in<'a>(
        &self,
        slot: &'a mut Option<Arc<ThreadPool>>,
        role: &'static str,
        is_in_variant: bool,
    ) -> Result<&'a Arc<ThreadPool>> {
        let width = self.width() as usize;
        match slot
            .take()
            .filter(|pool| pool.current_num_threads() == width)
        {
            Some(pool) => Ok(slot.insert(pool)),
            None => {
                let on_start = if is_in_variant {
                    thread::stay_inside_variant
                } else {
                    || {}
                };
                let pool =
                    self.start_pool(width, move |index| format!("{role} {index}"), on_start)?;
                Ok(slot.insert(Arc::new(pool)))
            }
        }
    }
}
