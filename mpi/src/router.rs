//! Turns each call into this rank's sends and receives.
//!
//! Every rank follows which ranks have a copy of each buffer, so the two ends of a message agree on it
//! without a word. Messages wait in the buffers' lines as calls do, in program order. The program's
//! own order is one in which all of them can happen, so they cannot deadlock.

use std::panic::Location;

use variflow_core::engine::remote::{
    self, Answer, Home, Peers, Placement, Reduction, Route, RoutedCall, mix, tree,
};
use variflow_core::{Buffer, Result};

use crate::link::Address;
use crate::node::{Node, Step};
use crate::wire::Notice;

/// Why a buffer is sent.
#[derive(Clone, Copy)]
enum Purpose {
    Copy,
    WriteBack,
    Partial,
}

fn topic(home: &Home, purpose: Purpose) -> u64 {
    home.id() << 2 | purpose as u64
}

pub(crate) struct Router(pub(crate) &'static Node);

// SAFETY: `Step` says for each receive, and each copy that it drops, why nothing refers to the memory.
// A rank counts as having a copy only once the receive is in line.
unsafe impl remote::Router for Router {
    fn route(&self, mut call: RoutedCall<'_>) -> Route {
        let (name, digest) = ((call.name, call.location), call.digest);
        self.0
            .step_as(name, digest, call.may_block, |step| step.route(&mut call))
    }

    fn catch_up(&self, may_block: bool) {
        self.0.record_passed(may_block);
    }

    unsafe fn release(&self, buffers: &[Buffer], location: &'static Location<'static>) {
        self.0
            .step(("release", location), digest(buffers), true, |step| {
                for (buffer, home) in with_homes(buffers).filter(|it| !it.1.is_reducing()) {
                    // SAFETY: the caller's promise.
                    unsafe { step.outdate(buffer, home, home.owner()) };
                }
            });
    }
}

impl Peers for Router {
    fn ended(&self, serial: u64, outcome: &Result<()>) {
        let askers = self.0.outcomes.lock().end(serial, outcome);
        let tell = |asker| self.0.send(asker, outcome.clone().map(|()| Vec::new()));
        self.0.afterwards(|| askers.into_iter().for_each(tell));
    }

    fn ask(&self, rank: u32, serial: u64) -> Answer {
        let digest = self.0.digest_at(serial);
        self.0.ask(rank, |key| Notice::Ask {
            serial,
            digest,
            key,
        })
    }

    fn on_idle(&self) {
        self.0.wake_if_expecting();
    }
}

/// Gives `rank` a copy of each buffer or, given `None`, every rank.
pub(crate) fn gather(
    node: &'static Node,
    buffers: &[Buffer],
    rank: Option<u32>,
    location: &'static Location<'static>,
) {
    let name = rank.map_or("gather_all", |_| "gather");
    let arguments = mix(digest(buffers), rank.unwrap_or(0).into());
    node.step((name, location), arguments, true, |step| {
        // The program is about to wait for it.
        step.priority = i32::MAX;
        with_homes(buffers).for_each(|(buffer, home)| match rank {
            Some(rank) => step.bring(buffer, home, rank),
            None => step.broadcast(buffer, home),
        });
    });
}

fn with_homes(buffers: &[Buffer]) -> impl Iterator<Item = (&Buffer, &Home)> {
    buffers.iter().filter_map(|it| Some((it, it.home()?)))
}

fn digest(buffers: &[Buffer]) -> u64 {
    with_homes(buffers).fold(0, |digest, (_, home)| mix(digest, home.id()))
}

impl Step {
    fn route(&mut self, call: &mut RoutedCall<'_>) -> Route {
        self.priority = call.priority;
        let Placement::On(rank) = call.placement else {
            call.uses.iter().for_each(|it| match it.access.writes() {
                // SAFETY: the call borrows what it writes exclusively.
                true => unsafe { self.outdate(it.buffer(), it.home, it.home.owner()) },
                false if call.placement == Placement::Everywhere => {
                    self.broadcast(it.buffer(), it.home)
                }
                false => {}
            });
            return Route::Everywhere;
        };
        let (mut reductions, mut write_backs) = (call.reductions.drain(..), Vec::new());
        for it in call.uses {
            let (buffer, home) = (it.buffer(), it.home);
            if let Some(reduction) = it.reduces.then(|| reductions.next()).flatten() {
                // SAFETY: as above.
                unsafe { self.contribute(buffer, home, rank, reduction) };
                continue;
            }
            if it.access.reads() {
                self.bring(buffer, home, rank);
            }
            if it.access.writes() {
                // SAFETY: as above.
                write_backs.extend(unsafe { self.write(buffer, home, rank) });
            }
        }
        let (node, serial, priority) = (self.node, self.stamp.serial, self.priority);
        if rank != node.rank {
            return Route::Elsewhere { rank, serial };
        }
        node.outcomes.lock().begin(self.stamp);
        let then = (!write_backs.is_empty()).then(|| -> Box<dyn FnOnce() + Send> {
            let send = move |(buffer, to)| node.send_buffer(&buffer, to, priority);
            Box::new(move || node.afterwards(|| write_backs.into_iter().for_each(send)))
        });
        Route::Here { serial, then }
    }

    /// Sees that `rank` has the buffer as it is at this point of the program.
    #[inline]
    fn bring(&mut self, buffer: &Buffer, home: &Home, rank: u32) {
        self.settle(buffer, home);
        if home.is_on(rank) {
            return;
        }
        if self.node.rank == home.owner() {
            self.send(buffer, rank, topic(home, Purpose::Copy));
        } else if self.node.rank == rank {
            // SAFETY: a rank that has no copy cannot have lent it to the program.
            unsafe { self.receive(buffer, home.owner(), topic(home, Purpose::Copy)) };
        }
        // SAFETY: the receive is in line.
        unsafe { home.add_copy(rank) };
    }

    /// The same for every rank. Those that lack it pass it on in a tree.
    fn broadcast(&mut self, buffer: &Buffer, home: &Home) {
        self.settle(buffer, home);
        let lacking = (0..self.node.size).filter(|&rank| !home.is_on(rank));
        let ranks: Vec<_> = [home.owner()].into_iter().chain(lacking).collect();
        if let Some(place) = ranks.iter().position(|&rank| rank == self.node.rank) {
            if let Some(parent) = tree::parent(place) {
                // SAFETY: as in `bring`.
                unsafe { self.receive(buffer, ranks[parent], topic(home, Purpose::Copy)) };
            }
            for child in tree::children(place, ranks.len()).rev() {
                self.send(buffer, ranks[child], topic(home, Purpose::Copy));
            }
        }
        // SAFETY: the receive is in line.
        ranks[1..]
            .iter()
            .for_each(|&rank| unsafe { home.add_copy(rank) });
    }

    /// For a call on `rank` that writes it. Returns what this rank must send after the call, if that
    /// runs here and the buffer is another's.
    ///
    /// # Safety
    /// The container is borrowed exclusively.
    #[inline]
    unsafe fn write(
        &mut self,
        buffer: &Buffer,
        home: &Home,
        rank: u32,
    ) -> Option<(Buffer, Address)> {
        // SAFETY: the caller's promise.
        unsafe { self.outdate(buffer, home, rank) };
        let (owner, topic) = (home.owner(), topic(home, Purpose::WriteBack));
        if rank == owner {
            return None;
        }
        // SAFETY: nobody can look at the container before the call is in line.
        unsafe { home.add_copy(rank) };
        if self.node.rank == owner {
            // SAFETY: the caller's promise.
            unsafe { self.receive(buffer, rank, topic) };
        }
        (self.node.rank == rank).then(|| (buffer.clone(), self.address(owner, topic)))
    }

    /// Forgets all copies. Each is dropped when its readers are done, unless it is on `keeper`.
    ///
    /// # Safety
    /// The container is borrowed exclusively.
    #[inline]
    unsafe fn outdate(&mut self, buffer: &Buffer, home: &Home, keeper: u32) {
        self.settle(buffer, home);
        let own = self.node.rank;
        if own != keeper && own != home.owner() && home.is_on(own) {
            self.touch();
            // SAFETY: the caller's promise.
            unsafe { remote::discard(buffer) };
        }
        // SAFETY: the caller's promise.
        unsafe { home.forget_copies() };
    }

    /// For a call on `rank` that reduces into it. Each rank but the owner works on a copy that starts
    /// at the identity, until the buffer's next other use.
    ///
    /// # Safety
    /// The container is borrowed exclusively.
    unsafe fn contribute(&mut self, buffer: &Buffer, home: &Home, rank: u32, reduction: Reduction) {
        let is_open = home.is_reducing_by(&reduction);
        if !is_open {
            // SAFETY: the caller's promise.
            unsafe { self.outdate(buffer, home, home.owner()) };
        }
        if !home.is_on(rank) {
            if rank == self.node.rank {
                self.touch();
                // SAFETY: the caller's promise, and a call reduces into this buffer with it.
                unsafe { reduction.start(buffer) };
            }
            // SAFETY: the filling is in line.
            unsafe { home.add_copy(rank) };
        }
        if !is_open {
            home.begin_reduction(reduction);
        }
    }

    /// Ends the reduction into it, if there is one.
    #[inline]
    fn settle(&mut self, buffer: &Buffer, home: &Home) {
        if home.is_reducing() {
            // SAFETY: the call that began the reduction borrowed the container exclusively.
            unsafe { home.end_reduction(|reduction| self.combine(buffer, home, reduction)) };
        }
    }

    /// Combines the ranks' copies into the owner's, in a tree.
    #[inline(never)]
    fn combine(&mut self, buffer: &Buffer, home: &Home, reduction: &Reduction) {
        let ranks: Vec<_> = [home.owner()].into_iter().chain(home.copies()).collect();
        let Some(place) = ranks.iter().position(|&rank| rank == self.node.rank) else {
            return;
        };
        let topic = topic(home, Purpose::Partial);
        // SAFETY: the program is refused a container during a reduction, so nothing refers to it.
        // Each partial is new, and the reduction is the one that calls have made into this buffer.
        unsafe {
            for child in tree::children(place, ranks.len()) {
                let partial = reduction.partial(buffer);
                self.receive(&partial, ranks[child], topic);
                reduction.combine(partial, buffer, self.location, self.priority);
            }
            if let Some(parent) = tree::parent(place) {
                self.send(buffer, ranks[parent], topic);
                remote::discard(buffer);
            }
        }
    }
}
