//! A queue of chores, served by a few threads that are started on demand and never spin.
//!
//! Everything that blocks on a GPU happens on one of these, so no worker does.

use std::borrow::Cow;
use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{context, exit};
use crate::schedule::Line;

type Chore = Box<dyn FnOnce() + Send>;

const STACK_BYTES: usize = 8 << 20;

pub(super) struct Lane {
    name: Cow<'static, str>,
    most_threads: usize,
    state: Mutex<State>,
    filled: Condvar,
}

struct State {
    /// Contexts take turns, so one that floods the lane does not hold up another.
    owners: VecDeque<Owner>,
    chores: usize,
    threads: usize,
    idle: usize,
}

struct Owner {
    id: usize,
    chores: Line<Chore>,
}

/// Does something that may block, off this thread.
pub(super) fn errand(chore: impl FnOnce() + Send + 'static) {
    ERRANDS.push(0, 0, Box::new(chore));
}

pub(super) static ERRANDS: Lane = Lane::new(Cow::Borrowed("variflow errand"), 16);

impl Lane {
    pub(super) const fn new(name: Cow<'static, str>, most_threads: usize) -> Self {
        Self {
            name,
            most_threads,
            state: Mutex::new(State {
                owners: VecDeque::new(),
                chores: 0,
                threads: 0,
                idle: 0,
            }),
            filled: Condvar::new(),
        }
    }

    /// Whether a chore is under way.
    pub(super) fn is_active(&self) -> bool {
        let state = self.state.lock();
        state.threads > state.idle
    }

    pub(super) fn push(&'static self, owner: usize, priority: i32, chore: Chore) {
        let mut state = self.state.lock();
        state.push(owner, priority, chore);
        if state.chores <= state.idle || state.threads == self.most_threads {
            self.filled.notify_one();
            return;
        }
        state.threads += 1;
        drop(state);
        let thread = std::thread::Builder::new().name(self.name.to_string());
        if thread
            .stack_size(STACK_BYTES)
            .spawn(|| self.serve())
            .is_err()
        {
            // With no other thread to do them, the chores fall to this one.
            let mut state = self.state.lock();
            while state.threads == 1 && Self::do_one(&mut state) {}
            state.threads -= 1;
        }
    }

    fn serve(&self) {
        context::unpin();
        let mut state = self.state.lock();
        loop {
            if !Self::do_one(&mut state) {
                state.idle += 1;
                self.filled.wait(&mut state);
                state.idle -= 1;
            }
        }
    }

    fn do_one(state: &mut MutexGuard<State>) -> bool {
        let chore = if exit::has_begun() { None } else { state.pop() };
        chore
            .map(|chore| MutexGuard::unlocked(state, chore))
            .is_some()
    }
}

impl State {
    fn push(&mut self, id: usize, priority: i32, chore: Chore) {
        self.chores += 1;
        match self.owners.iter_mut().find(|owner| owner.id == id) {
            Some(owner) => owner.chores.push(priority, chore),
            None => {
                let mut chores = Line::default();
                chores.push(priority, chore);
                self.owners.push_back(Owner { id, chores });
            }
        }
    }

    fn pop(&mut self) -> Option<Chore> {
        let mut owner = self.owners.pop_front()?;
        let chore = owner.chores.pop()?;
        self.chores -= 1;
        if !owner.chores.is_empty() {
            self.owners.push_back(owner);
        }
        Some(chore)
    }
}
