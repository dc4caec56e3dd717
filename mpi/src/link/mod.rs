//! Carries keyed messages between ranks, and pairs each with whoever expects it.
//!
//! A small message goes in a frame, and waits at the receiver until it is wanted. A large one is
//! *offered* in a frame, and stays with its sender until the receiver has somewhere to put it. The
//! receiver takes offers in order of priority, a few at a time, so that an urgent message does not
//! share the network with all the others. Every offer that it takes has been sent, so that limit
//! cannot deadlock. Nor can putting an offer off, which lasts only while the rank has calls to run
//! or a message is arriving.

mod ends;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use variflow_core::engine::remote::{has_many_copies, is_busy_above};
use variflow_core::{Error, Result};

pub(crate) use self::ends::{Address, Event, Order, Sink, Source};
use crate::cluster_error;
use crate::ledger::Ledger;
use crate::mpi::{Channel, Mpi, World};
use crate::wire::{Frame, INLINE_BYTES, Offer};

/// MPI counts in `int`s, so a long message goes in pieces.
const PIECE_BYTES: usize = 16 << 20;

/// No more offers are taken while this many bytes are arriving. It keeps a fast network full.
const WINDOW_BYTES: usize = 8 << 20;

/// One offer is taken this often however busy the rank is, since the program may be waiting for it.
const LONGEST_PUT_OFF: Duration = Duration::from_millis(100);

/// The most small messages that may wait at one receiver, in bytes. Later ones are offered.
const CREDIT_BYTES: usize = 4 << 20;

/// What a waiting message takes beside its bytes.
const OVERHEAD_BYTES: usize = 128;

/// A step reads no more frames than this, since a worker may be making it.
const FRAMES_IN_A_STEP: usize = 64;

pub(crate) struct Link {
    /// `None` once it has been closed.
    mpi: Option<Box<dyn Mpi>>,
    world: World,
    ledger: Ledger,
    peers: Vec<Peer>,
    /// Messages that lack a sink, and sinks that lack a message.
    mailbox: HashMap<Address, Half>,
    /// How many of those are sinks.
    expected: usize,
    /// Offers that have a sink, by priority and then by age.
    accepted: BTreeMap<(Reverse<i32>, usize), (u32, Offer, Sink)>,
    arriving_bytes: usize,
    /// That of the last offer to be taken.
    arriving_priority: i32,
    last_taken: Instant,
    /// By their tokens, with the number of their pieces that have yet to end.
    requests: HashMap<usize, (Request, usize)>,
    last_token: usize,
    tags_in_use: HashSet<(u32, u32)>,
    failure: Option<Error>,
}

#[derive(Clone, Default)]
struct Peer {
    frames_sent: u64,
    frames_received: u64,
    last_tag: u32,
    /// What it has been sent in frames, and has not said that it has taken.
    unconfirmed: usize,
    /// The same for what it has sent.
    taken: usize,
}

enum Half {
    Sink(Sink),
    Data(Vec<u8>),
    Offer(Offer),
    Poison(Error),
}

/// How a message is to go.
enum Packed {
    Frame(Vec<u8>),
    InPlace(*const u8, usize),
}

/// What MPI is reading or writing.
enum Request {
    Frame { _bytes: Vec<u8> },
    Send { source: Source, to: u32, tag: u32 },
    Receive { sink: Sink, len: usize },
}

impl Link {
    pub(crate) fn new(mpi: Box<dyn Mpi>) -> Self {
        let world = mpi.world();
        Self {
            mpi: Some(mpi),
            world,
            ledger: Ledger::new(world.rank),
            peers: vec![Peer::default(); world.size as usize],
            mailbox: HashMap::new(),
            expected: 0,
            accepted: BTreeMap::new(),
            arriving_bytes: 0,
            arriving_priority: 0,
            last_taken: Instant::now(),
            requests: HashMap::new(),
            last_token: 0,
            tags_in_use: HashSet::new(),
            failure: None,
        }
    }

    /// Whether anything waits for another rank.
    pub(crate) fn is_expecting(&self) -> bool {
        self.expected + self.accepted.len() + self.requests.len() > 0
    }

    /// Carries out `orders`, and takes in what has come. It never waits for another rank's program.
    pub(crate) fn step(&mut self, orders: &mut Vec<Order>, events: &mut Vec<Event>) {
        orders.sort_by_key(|order| match order {
            Order::Send(_, priority, _) => Reverse(*priority),
            _ => Reverse(i32::MAX),
        });
        for order in orders.drain(..) {
            if let Err(error) = self.obey(order, events) {
                self.fail_all(error, events);
            }
        }
        if self.mpi.is_some()
            && let Err(error) = self.poll(events)
        {
            self.fail_all(error, events);
        }
    }

    /// Takes every frame that is still on its way, and ends MPI. No rank may send any more.
    pub(crate) fn close(&mut self) -> Result<()> {
        let World { rank, size, .. } = self.world;
        if self.world.has_finalize_race {
            for peer in (1..size).map(|step| (rank + step) % size) {
                self.post(peer, &Frame::Credit { bytes: 0 })?;
            }
        }
        let sent: Vec<_> = self.peers.iter().map(|peer| peer.frames_sent).collect();
        let due: u64 = self.mpi()?.all_to_all(&sent)?.into_iter().sum();
        let mut left = due - self.peers.iter().map(|it| it.frames_received).sum::<u64>();
        while left > 0 || !self.requests.is_empty() {
            left -= u64::from(self.mpi()?.next_frame()?.is_some());
            self.complete(&mut Vec::new())?;
            std::thread::yield_now();
        }
        self.failure = Some(has_left());
        self.mpi.take().map_or(Ok(()), Mpi::close)
    }

    pub(crate) fn abort(&mut self) {
        self.mpi.iter_mut().for_each(|mpi| mpi.abort());
    }

    fn mpi(&mut self) -> Result<&mut (dyn Mpi + 'static)> {
        self.mpi.as_deref_mut().ok_or_else(has_left)
    }

    fn obey(&mut self, order: Order, events: &mut Vec<Event>) -> Result<()> {
        match (order, self.failure.clone()) {
            (Order::Send(address, priority, source), None) => {
                return self.send(address, priority, source, events);
            }
            (Order::Receive(address, sink), None) => {
                return self.pair(address, Half::Sink(sink), events);
            }
            (Order::Tell(peer, notice), None) => return self.post(peer, &Frame::Notice(notice)),
            (Order::Fail(error), None) => return Err(error),
            (Order::Send(.., source), Some(_)) => source.end(events),
            (Order::Receive(_, sink), Some(error)) => sink.end(Err(error), events),
            (Order::Tell(..) | Order::Fail(_), Some(_)) => {}
        }
        Ok(())
    }

    fn post(&mut self, to: u32, frame: &Frame<'_>) -> Result<()> {
        self.post_encoded(to, frame.encode())
    }

    fn post_encoded(&mut self, to: u32, bytes: Vec<u8>) -> Result<()> {
        let token = self.next_token();
        // SAFETY: the request keeps the bytes.
        unsafe { self.mpi()?.send(&*bytes, to, Channel::Frames, token) }?;
        self.requests
            .insert(token, (Request::Frame { _bytes: bytes }, 1));
        self.peers[to as usize].frames_sent += 1;
        Ok(())
    }

    fn send(
        &mut self,
        Address { peer: to, key }: Address,
        priority: i32,
        source: Source,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let unconfirmed = &mut self.peers[to as usize].unconfirmed;
        let packed = source.read(|bytes| {
            if bytes.len() > INLINE_BYTES || *unconfirmed >= CREDIT_BYTES {
                return Packed::InPlace(bytes.as_ptr(), bytes.len());
            }
            *unconfirmed += bytes.len() + OVERHEAD_BYTES;
            Packed::Frame(Frame::Data { key, bytes }.encode())
        });
        let posted = match packed {
            Err(cause) => {
                let cause = self.ledger.report(&cause);
                self.post(to, &Frame::Poison { key, cause })
            }
            Ok(Packed::Frame(frame)) => self.post_encoded(to, frame),
            Ok(Packed::InPlace(start, len)) => {
                let Some(tag) = self.free_tag(to) else {
                    source.end(events);
                    return Err(cluster_error("more messages wait than MPI has tags for"));
                };
                let token = self.start(Request::Send { source, to, tag }, len);
                for (offset, len) in pieces(len) {
                    let piece = std::ptr::slice_from_raw_parts(start.wrapping_add(offset), len);
                    // SAFETY: the request keeps the source until its last piece has ended.
                    unsafe { self.mpi()?.send(piece, to, Channel::Bulk { tag }, token) }?;
                }
                let offer = Offer { len, tag, priority };
                return self.post(to, &Frame::Offer { key, offer });
            }
        };
        source.end(events);
        posted
    }

    /// A bulk send ends only after it has been matched, so its tag is then free on both sides.
    fn free_tag(&mut self, to: u32) -> Option<u32> {
        let (last, largest) = (
            &mut self.peers[to as usize].last_tag,
            self.world.largest_tag,
        );
        let mut tags = (*last + 1..=largest).chain(0..=*last);
        *last = tags.find(|&tag| self.tags_in_use.insert((to, tag)))?;
        Some(*last)
    }

    fn next_token(&mut self) -> usize {
        self.last_token = self.last_token.wrapping_add(1);
        self.last_token
    }

    fn start(&mut self, request: Request, len: usize) -> usize {
        let token = self.next_token();
        self.requests.insert(token, (request, pieces(len).count()));
        token
    }

    /// Puts a half into the mailbox or, if the other is there, brings them together.
    fn pair(&mut self, address: Address, new: Half, events: &mut Vec<Event>) -> Result<()> {
        let old = match self.mailbox.entry(address) {
            Entry::Occupied(entry) => entry.remove(),
            Entry::Vacant(entry) => {
                self.expected += usize::from(matches!(entry.insert(new), Half::Sink(_)));
                return Ok(());
            }
        };
        self.expected -= usize::from(matches!(old, Half::Sink(_)));
        let (mut sink, message) = match (old, new) {
            (Half::Sink(sink), message) | (message, Half::Sink(sink)) => (sink, message),
            _ => return Err(confusion()),
        };
        match message {
            Half::Poison(cause) => sink.end(Err(cause), events),
            Half::Offer(offer) => self.accept(address.peer, offer, sink),
            Half::Data(bytes) => {
                let room = sink.room(bytes.len()).ok_or_else(confusion);
                let outcome = room.map(|room| room.copy_from_slice(&bytes));
                sink.end(outcome.clone(), events);
                return outcome.and(self.confirm(address.peer, bytes.len()));
            }
            Half::Sink(other) => {
                sink.end(Err(confusion()), events);
                other.end(Err(confusion()), events);
                return Err(confusion());
            }
        }
        Ok(())
    }

    fn accept(&mut self, from: u32, offer: Offer, sink: Sink) {
        let place = (Reverse(offer.priority), self.next_token());
        self.accepted.insert(place, (from, offer, sink));
    }

    fn confirm(&mut self, from: u32, len: usize) -> Result<()> {
        let taken = &mut self.peers[from as usize].taken;
        *taken += len + OVERHEAD_BYTES;
        if *taken < CREDIT_BYTES / 4 {
            return Ok(());
        }
        let bytes = std::mem::take(taken);
        self.post(from, &Frame::Credit { bytes })
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<()> {
        for _ in 0..FRAMES_IN_A_STEP {
            let Some((from, frame)) = self.mpi()?.next_frame()? else {
                break;
            };
            self.peers[from as usize].frames_received += 1;
            self.read(from, Frame::decode(&frame)?, events)?;
        }
        self.complete(events)?;
        if !self.accepted.is_empty() {
            self.take_offers(events)?;
            self.complete(events)?;
        }
        Ok(())
    }

    fn read(&mut self, peer: u32, frame: Frame<'_>, events: &mut Vec<Event>) -> Result<()> {
        let (key, half) = match (frame, &self.failure) {
            (Frame::Data { key, bytes }, None) => (key, Half::Data(bytes.into())),
            (Frame::Offer { key, offer }, None) => (key, Half::Offer(offer)),
            (Frame::Poison { key, cause }, None) => (key, Half::Poison(self.ledger.error(cause))),
            (frame, failure) => {
                match (frame, failure) {
                    (Frame::Credit { bytes }, _) => self.peers[peer as usize].unconfirmed -= bytes,
                    (Frame::Notice(notice), None) => events.push(Event::Heard(peer, notice)),
                    (Frame::Failure(cause), None) => {
                        let cause = self.ledger.error(cause);
                        self.fail(cause, events);
                    }
                    (Frame::Offer { offer, .. }, _) => self.accept(peer, offer, Sink::drain()),
                    _ => {}
                }
                return Ok(());
            }
        };
        self.pair(Address { peer, key }, half, events)
    }

    fn take_offers(&mut self, events: &mut Vec<Event>) -> Result<()> {
        while self.arriving_bytes < WINDOW_BYTES
            && !self.puts_off_next_offer()
            && let Some((_, (from, offer, mut sink))) = self.accepted.pop_first()
        {
            let Offer { len, tag, .. } = offer;
            let Some(start) = sink.room(len).map(<[u8]>::as_mut_ptr) else {
                sink.end(Err(confusion()), events);
                self.accept(from, offer, Sink::drain());
                return Err(confusion());
            };
            self.arriving_bytes += len;
            (self.arriving_priority, self.last_taken) = (offer.priority, Instant::now());
            let token = self.start(Request::Receive { sink, len }, len);
            for (offset, len) in pieces(len) {
                let piece = std::ptr::slice_from_raw_parts_mut(start.wrapping_add(offset), len);
                // SAFETY: the request keeps the sink until its last piece has ended.
                unsafe { self.mpi()?.receive(piece, from, tag, token) }?;
            }
        }
        Ok(())
    }

    /// A rank that has many copies takes no more while it has more urgent work, or that is arriving.
    fn puts_off_next_offer(&self) -> bool {
        let Some(((Reverse(priority), _), _)) = self.accepted.first_key_value() else {
            return false;
        };
        let is_behind = self.arriving_bytes > 0 && *priority < self.arriving_priority;
        self.failure.is_none()
            && has_many_copies()
            && (is_behind || is_busy_above(*priority))
            && self.last_taken.elapsed() < LONGEST_PUT_OFF
    }

    /// Ends the requests whose last pieces have ended.
    fn complete(&mut self, events: &mut Vec<Event>) -> Result<()> {
        let mut tokens = Vec::new();
        self.mpi()?.finished(&mut tokens)?;
        for token in tokens {
            let Entry::Occupied(mut entry) = self.requests.entry(token) else {
                continue;
            };
            entry.get_mut().1 -= 1;
            if entry.get().1 > 0 {
                continue;
            }
            match entry.remove().0 {
                Request::Frame { .. } => {}
                Request::Send { source, to, tag } => {
                    self.tags_in_use.remove(&(to, tag));
                    source.end(events);
                }
                Request::Receive { sink, len } => {
                    self.arriving_bytes -= len;
                    sink.end(Ok(()), events);
                }
            }
        }
        Ok(())
    }

    /// Fails here, and on every rank that can still be reached.
    fn fail_all(&mut self, error: Error, events: &mut Vec<Event>) {
        if self.failure.is_none() {
            let (frame, World { rank, size, .. }) =
                (Frame::Failure(self.ledger.report(&error)), self.world);
            for peer in (0..size).filter(|&peer| peer != rank) {
                // One that does not hear of it is ended with the job.
                let _ = self.post(peer, &frame);
            }
            self.fail(error, events);
        }
    }

    /// MPI may still touch what is in flight, so that goes on. Offers are taken and thrown away, which
    /// lets their senders end too.
    fn fail(&mut self, error: Error, events: &mut Vec<Event>) {
        events.push(Event::Failed(error.clone()));
        for (address, half) in std::mem::take(&mut self.mailbox) {
            match half {
                Half::Sink(sink) => sink.end(Err(error.clone()), events),
                Half::Offer(offer) => self.accept(address.peer, offer, Sink::drain()),
                Half::Data(_) | Half::Poison(_) => {}
            }
        }
        (self.expected, self.failure) = (0, Some(error));
    }
}

/// The offset and the length of each. An empty message has one.
fn pieces(len: usize) -> impl Iterator<Item = (usize, usize)> {
    let offsets = (0..len.max(1)).step_by(PIECE_BYTES);
    offsets.map(move |offset| (offset, PIECE_BYTES.min(len - offset)))
}

pub(crate) fn has_left() -> Error {
    cluster_error(
        "this rank has left its cluster: keep the `Cluster` for as long as its containers are in use",
    )
}

fn confusion() -> Error {
    cluster_error("two ranks disagree about a message")
}
