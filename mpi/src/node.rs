//! One rank's state, and the progress that any of its threads can make.
//!
//! No thread waits for the link. It leaves its orders, and carries them out itself if the link is
//! free; if not, the holder finds them when it lets go. Workers do that between calls, so a rank whose
//! cores are all busy needs little of its progress thread.
//!
//! The journal's lock is taken before the others, and no two of those together.

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use variflow_core::engine::remote::{self, Answer, mix};
use variflow_core::{Buffer, Error, ErrorKind, Result};

use crate::dealer::Dealer;
use crate::journal::{Journal, Stamp, digest_of};
use crate::link::{Address, Event, Link, Order, Sink, Source};
use crate::mpi::Mpi;
use crate::outcomes::Outcomes;
use crate::wire::Notice;

/// How often a thread looks whether something that is not urgent has happened.
pub(crate) const PAUSE: Duration = Duration::from_micros(200);

pub(crate) struct Node {
    pub(crate) rank: u32,
    pub(crate) size: u32,
    /// Whether the program will finalise MPI itself.
    pub(crate) is_borrowed: bool,
    pub(crate) has_finalize_race: bool,
    journal: Mutex<Journal>,
    pub(crate) outcomes: Mutex<Outcomes>,
    pub(crate) dealer: Mutex<Dealer>,
    /// Whether a skeleton has this rank's cores.
    pub(crate) is_computing: AtomicBool,
    pub(crate) link: Mutex<Link>,
    orders: Mutex<Vec<Order>>,
    /// The link's, as of its last step.
    pub(crate) is_expecting: AtomicBool,
    /// Sends and receives of buffers, from their place in a line to their end.
    pub(crate) transfers: AtomicUsize,
    /// The messages and the bytes of containers that have been sent, and received.
    pub(crate) traffic: [[AtomicU64; 2]; 2],
    questions: AtomicU64,
    /// Why and since when the job cannot go on.
    pub(crate) failure: OnceLock<(Error, Instant)>,
    pub(crate) has_left: AtomicBool,
    pub(crate) progress_thread: Thread,
    /// Tells that thread that it is wanted, and has not just run out of its nap.
    pub(crate) is_woken: AtomicBool,
}

thread_local! {
    /// This thread will make progress before it returns, so what it calls need not.
    static IS_DEFERRING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps what this thread calls from making progress. That would recurse without bound, or take a
/// lock twice.
struct Deferring(bool);

impl Deferring {
    #[inline]
    fn start() -> Self {
        Self(IS_DEFERRING.with(|flag| flag.replace(true)))
    }
}

impl Drop for Deferring {
    #[inline]
    fn drop(&mut self) {
        IS_DEFERRING.with(|flag| flag.set(self.0));
    }
}

/// One call of the program, for which messages are being put in line.
pub(crate) struct Step {
    pub(crate) node: &'static Node,
    pub(crate) stamp: Stamp,
    pub(crate) location: &'static Location<'static>,
    pub(crate) priority: i32,
    has_messages: bool,
}

impl Node {
    /// The calling thread is to be its progress thread.
    pub(crate) fn new(mpi: Box<dyn Mpi>) -> &'static Self {
        let world = mpi.world();
        Box::leak(Box::new(Self {
            rank: world.rank,
            size: world.size,
            is_borrowed: world.is_borrowed,
            has_finalize_race: world.has_finalize_race,
            journal: Mutex::new(Journal::new(world.rank, world.size)),
            outcomes: Mutex::default(),
            dealer: Mutex::default(),
            is_computing: AtomicBool::new(false),
            link: Mutex::new(Link::new(mpi)),
            orders: Mutex::default(),
            is_expecting: AtomicBool::new(false),
            transfers: AtomicUsize::new(0),
            traffic: Default::default(),
            questions: AtomicU64::new(0),
            failure: OnceLock::new(),
            has_left: AtomicBool::new(false),
            progress_thread: std::thread::current(),
            is_woken: AtomicBool::new(false),
        }))
    }

    /// Records a call that every rank makes, and has `act` do this rank's part of it. If `may_block`,
    /// it then waits while this rank is too far ahead. `arguments` is a digest of what the ranks must
    /// agree on, beside the name.
    pub(crate) fn step<R>(
        &'static self,
        call: (&'static str, &'static Location<'static>),
        arguments: u64,
        may_block: bool,
        act: impl FnOnce(&mut Step) -> R,
    ) -> R {
        let digest = mix(digest_of(call.0.as_bytes()), arguments);
        self.step_as(call, digest, may_block, act)
    }

    /// The same, given a digest that covers the name.
    #[inline]
    pub(crate) fn step_as<R>(
        &'static self,
        (name, location): (&'static str, &'static Location<'static>),
        digest: u64,
        may_block: bool,
        act: impl FnOnce(&mut Step) -> R,
    ) -> R {
        let deferring = Deferring::start();
        let mut journal = self.journal();
        let mut step = Step {
            node: self,
            stamp: journal.record(name, location, digest),
            location,
            priority: 0,
            has_messages: false,
        };
        remote::reach(step.stamp.serial);
        let result = act(&mut step);
        let is_due = journal.is_due();
        drop((journal, deferring));
        if is_due || step.has_messages {
            self.catch_up(is_due, may_block);
        }
        result
    }

    /// Records the calls in which this rank has had no part, and then waits as a step does.
    pub(crate) fn record_passed(&self, may_block: bool) {
        if self.journal().is_due() {
            self.catch_up(true, may_block);
        }
    }

    /// Locked, and with all calls so far.
    #[inline]
    fn journal(&self) -> MutexGuard<'_, Journal> {
        let mut journal = self.journal.lock();
        let passed = remote::passed_after(journal.calls());
        journal.record_all(passed);
        journal
    }

    #[inline(never)]
    fn catch_up(&self, is_mark_due: bool, may_block: bool) {
        if is_mark_due {
            self.mark();
        }
        if !may_block {
            return self.progress_thread.unpark();
        }
        self.hurry();
        remote::make_room();
        while is_mark_due && self.journal().is_full() && self.is_running() {
            std::thread::sleep(PAUSE);
            self.progress();
        }
    }

    /// Runs `act`, which puts messages in line outside of a step, and then makes progress.
    pub(crate) fn afterwards(&self, act: impl FnOnce()) {
        let deferring = Deferring::start();
        act();
        drop(deferring);
        self.hurry();
    }

    pub(crate) fn is_running(&self) -> bool {
        self.failure.get().is_none() && !self.has_left.load(SeqCst)
    }

    pub(crate) fn mark(&self) {
        let mut tell = |to, notice| self.leave_order(Order::Tell(to, notice));
        self.journal().mark(&mut tell);
    }

    fn leave_order(&self, order: Order) {
        self.orders.lock().push(order);
    }

    pub(crate) fn order(&self, order: Order) {
        self.leave_order(order);
        self.hurry();
    }

    /// Sends bytes that are no container's. A program's thread waits for them.
    pub(crate) fn send(&self, address: Address, bytes: Result<impl Into<Arc<Vec<u8>>>>) {
        let bytes = bytes.map(Into::into);
        self.order(Order::Send(address, i32::MAX, Source::Bytes(bytes)));
    }

    pub(crate) fn expect(&self, address: Address) -> Answer {
        let answer = Answer::default();
        let sink = Sink::Answer(answer.clone(), Vec::new());
        self.order(Order::Receive(address, sink));
        answer
    }

    /// Waits for another rank. A context that has calls and no workers ends that wait only if the other
    /// rank might be waiting for those calls, and then it does so on every rank.
    pub(crate) fn wait(&self, answer: Answer) -> Result<Vec<u8>> {
        while let Err(error) = answer.wait() {
            if error.kind() != ErrorKind::Deadlock {
                return Err(error);
            } else if !self.is_done() {
                self.order(Order::Fail(error.clone()));
                return Err(error);
            }
        }
        answer.take()
    }

    /// Whether this rank has done its part of all calls so far.
    pub(crate) fn is_done(&self) -> bool {
        self.transfers.load(SeqCst) == 0 && self.outcomes.lock().have_all_ended()
    }

    /// Sends `peer` a question, which is given the key of its answer.
    pub(crate) fn ask(&self, peer: u32, question: impl FnOnce(u64) -> Notice) -> Answer {
        let key = mix(u64::MAX, self.questions.fetch_add(1, Relaxed));
        self.leave_order(Order::Tell(peer, question(key)));
        self.expect(Address { peer, key })
    }

    /// Makes progress, and has the progress thread go on with it if a core is free.
    pub(crate) fn hurry(&self) {
        if !IS_DEFERRING.with(Cell::get) {
            self.progress();
            if !self.is_busy() {
                self.wake_if_expecting();
            }
        }
    }

    /// Whether the progress thread could run only at the cost of other work.
    pub(crate) fn is_busy(&self) -> bool {
        self.is_computing.load(Relaxed) || remote::is_busy()
    }

    pub(crate) fn wake_if_expecting(&self) {
        if self.is_expecting.load(Relaxed) {
            self.is_woken.store(true, Relaxed);
            self.progress_thread.unpark();
        }
    }

    /// Has the link take a step, unless another thread is doing so. Returns whether anything happened.
    pub(crate) fn progress(&self) -> bool {
        self.advance(false)
    }

    /// The same for the progress thread, which is in the middle of nothing and so may run tiny calls.
    pub(crate) fn serve(&self) -> bool {
        self.advance(true)
    }

    fn advance(&self, may_run_calls: bool) -> bool {
        let _deferring = Deferring::start();
        let (mut orders, mut events, mut has_moved) = (Vec::new(), Vec::new(), false);
        while let Some(mut link) = self.link.try_lock() {
            orders.append(&mut self.orders.lock());
            has_moved |= !orders.is_empty();
            link.step(&mut orders, &mut events);
            self.is_expecting.store(link.is_expecting(), Relaxed);
            drop(link);
            has_moved |= !events.is_empty();
            events
                .drain(..)
                .for_each(|event| self.handle(event, may_run_calls));
            if self.orders.lock().is_empty() {
                break;
            }
        }
        has_moved
    }

    /// Ends MPI, once every order has been carried out. Another thread may have had the link when
    /// the last of them was left.
    pub(crate) fn close(&self) -> Result<()> {
        loop {
            self.progress();
            let mut link = self.link.lock();
            if self.orders.lock().is_empty() {
                return link.close();
            }
        }
    }

    /// What the calls up to this one come to, unless the neighbours are known to agree on them.
    pub(crate) fn digest_at(&self, serial: u64) -> Option<u64> {
        self.journal().digest_at(serial)
    }

    fn handle(&self, event: Event, may_run_calls: bool) {
        match event {
            Event::Ended(turn, outcome) => {
                turn.end(outcome, may_run_calls);
                self.transfers.fetch_sub(1, SeqCst);
            }
            Event::Answered(answer, bytes) => answer.give(bytes),
            Event::Failed(error) => _ = self.failure.set((error, Instant::now())),
            Event::Heard(peer, notice) => self.hear(peer, notice),
        }
    }

    fn hear(&self, peer: u32, notice: Notice) {
        match notice {
            Notice::Mark { calls, digest } => {
                let mut tell = |to, notice| self.leave_order(Order::Tell(to, notice));
                self.journal().hear(peer, (calls, digest), &mut tell);
            }
            Notice::Dispute { agreed, calls } => {
                let error = self.journal().judge(peer, agreed, &calls);
                self.order(Order::Fail(error));
            }
            Notice::Take { wish, key } => {
                let run = self.dealer.lock().deal(wish, self.size);
                let words = bytemuck::bytes_of(&[run.start, run.end]).to_vec();
                self.send(Address { peer, key }, Ok(words));
            }
            Notice::Ask {
                serial,
                digest,
                key,
            } => {
                let (asker, journal) = (Address { peer, key }, self.journal());
                // It means another call. The marks will show that, and end its wait.
                if journal
                    .digest_at(serial)
                    .zip(digest)
                    .is_some_and(|(own, its)| own != its)
                {
                    return;
                }
                let outcome = self.outcomes.lock().ask(serial, asker, digest);
                drop(journal);
                if let Some(outcome) = outcome {
                    self.send(asker, outcome.map(|()| Vec::new()));
                }
            }
        }
    }

    /// Puts a send of `buffer` in its line.
    pub(crate) fn send_buffer(&'static self, buffer: &Buffer, address: Address, priority: i32) {
        self.count(0, buffer);
        let send = move |turn| self.order(Order::Send(address, priority, Source::Buffer(turn)));
        // SAFETY: the program's call or `gather` borrows the container.
        unsafe { remote::send(buffer, Box::new(send)) }
    }

    fn count(&self, direction: usize, buffer: &Buffer) {
        let [messages, bytes] = &self.traffic[direction];
        messages.fetch_add(1, Relaxed);
        bytes.fetch_add(buffer.size() as u64, Relaxed);
        self.transfers.fetch_add(1, SeqCst);
    }
}

impl Step {
    /// `topic` tells apart the messages of one step between two ranks.
    pub(crate) fn address(&self, peer: u32, topic: u64) -> Address {
        let key = mix(self.stamp.digest, topic);
        Address { peer, key }
    }

    pub(crate) fn send(&mut self, buffer: &Buffer, to: u32, topic: u64) {
        self.has_messages = true;
        let address = self.address(to, topic);
        self.node.send_buffer(buffer, address, self.priority);
    }

    /// # Safety
    /// As for [`remote::receive`].
    pub(crate) unsafe fn receive(&mut self, buffer: &Buffer, from: u32, topic: u64) {
        self.has_messages = true;
        let (node, address) = (self.node, self.address(from, topic));
        node.count(1, buffer);
        let receive = move |turn| node.order(Order::Receive(address, Sink::Buffer(turn)));
        // SAFETY: the caller's promise.
        unsafe { remote::receive(buffer, from, Box::new(receive)) }
    }

    /// Something else has been put in a line, which may have let a message go.
    pub(crate) fn touch(&mut self) {
        self.has_messages = true;
    }
}

#[cfg(test)]
mod tests;
