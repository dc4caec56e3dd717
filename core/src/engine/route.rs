//! Shows a call on distributed data to a cluster's back end, before it is queued.

use std::mem::ManuallyDrop;
use std::panic::Location;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::invocation::Arguments;
use super::{Invocation, Operator, Request, Sharing, passed, rank};
use crate::memory::{Buffer, Home, Placement, Placing};
use crate::plan::{Table, TableRef};
use crate::variant::Access;
use crate::{Error, ErrorKind};

/// What turns calls into messages.
///
/// # Safety
/// It keeps the promises of `remote`'s functions, and of [`Home`]'s methods.
pub unsafe trait Router: Sync {
    /// Puts the messages that `call` needs in line. Its containers are borrowed meanwhile.
    fn route(&self, call: RoutedCall<'_>) -> Route;

    /// Records the calls that have been passed over, before more take their places.
    fn catch_up(&self, may_block: bool);

    /// Has the copies of these buffers dropped.
    ///
    /// # Safety
    /// Their containers are borrowed exclusively.
    unsafe fn release(&self, buffers: &[Buffer], location: &'static Location<'static>);
}

pub(super) static ROUTER: OnceLock<&dyn Router> = OnceLock::new();

/// A call that has a distributed operand.
pub struct RoutedCall<'a> {
    /// Its component's.
    pub name: &'static str,
    /// The call site.
    pub location: &'static Location<'static>,
    /// Its messages have the same.
    pub priority: i32,
    /// Where it runs.
    pub placement: Placement,
    /// Of its name, its distributed operands, and what it does to them.
    pub digest: u64,
    /// Whether the calling thread may wait, and run other calls.
    pub may_block: bool,
    /// Its distributed operands.
    pub uses: &'a [Use<'a>],
    /// One for each of those that it reduces into.
    pub reductions: &'a mut Vec<Reduction>,
}

/// What a call does to one distributed buffer.
pub struct Use<'a> {
    /// A bitwise copy of the call's own handle, which saves counting a reference.
    buffer: ManuallyDrop<Buffer>,
    parameter: usize,
    /// The buffer's.
    pub home: &'a Home,
    /// Whether it reads it, writes it, or both.
    pub access: Access,
    /// Whether it reduces into it.
    pub reduces: bool,
}

impl Use<'_> {
    /// The buffer.
    #[inline]
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}

/// An operator, with what it takes to start a rank's copy and to combine two.
pub struct Reduction(pub(super) Operator);

impl PartialEq for Reduction {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

/// What is to become of a call on this rank.
pub enum Route {
    /// It is queued here, as on all ranks.
    Everywhere,
    /// It is queued here alone, and its end is reported.
    Here {
        /// Its number among the calls on distributed data, from one.
        serial: u64,
        /// To be run once it has its place in its operands' lines.
        then: Option<Box<dyn FnOnce() + Send>>,
    },
    /// It is not queued.
    Elsewhere {
        /// Where it is.
        rank: u32,
        /// As for `Here`.
        serial: u64,
    },
}

/// The same, as the engine acts on it.
pub(super) enum Routed {
    /// It has no distributed operand.
    Local,
    Queued(Queued),
    Elsewhere {
        rank: u32,
        serial: u64,
    },
}

#[derive(Default)]
pub(super) struct Queued {
    serial: u64,
    refused: Option<Error>,
    then: Option<Box<dyn FnOnce() + Send>>,
}

impl Queued {
    /// Has `queue` put the call in line.
    #[inline(always)]
    pub(super) fn by<T>(self, mut request: Request, queue: impl FnOnce(Request) -> T) -> T {
        request.serial = self.serial;
        request.refused = self.refused.or(request.refused);
        let task = queue(request);
        self.then.into_iter().for_each(|then| then());
        task
    }

    fn refused(error: Error) -> Routed {
        Routed::Queued(Self {
            refused: Some(error),
            ..Self::default()
        })
    }
}

#[inline(always)]
pub(super) fn route<I: Invocation>(call: &I, request: &Request, may_block: bool) -> Routed {
    route_at(call, request.location, request.priority as i32, may_block)
}

/// Most calls of a large cluster are passed over, so that much is compiled for each component.
#[inline(never)]
fn route_at<I: Invocation>(
    call: &I,
    location: &'static Location<'static>,
    priority: i32,
    may_block: bool,
) -> Routed {
    let TableRef::Static(table) = call.table() else {
        return Routed::Local;
    };
    let mut elsewhere = None;
    call.operands(&mut |_, buffer, access| {
        if access.writes() {
            elsewhere = buffer.home().filter(|it| !it.is_here()).map(Home::owner);
        }
    });
    if let Some(rank) = elsewhere.filter(|_| !I::REDUCES && rank::is_usual_caller()) {
        let (mut is_left_out, mut has_messages, mut digest) = (true, false, table.name_hash);
        call.operands(&mut |_, buffer, access| match buffer.home() {
            Some(home) => {
                digest = fold(digest, home, access as u64);
                if !home.is_ready_on(rank, access) {
                    has_messages = true;
                    is_left_out &= home.is_left_out(rank, access);
                }
            }
            None => is_left_out &= !access.writes(),
        });
        if is_left_out {
            if has_messages {
                // SAFETY: this process is left out.
                call.operands(&mut |_, buffer, access| unsafe { note_use(buffer, rank, access) });
            }
            let serial = passed::add(&table.name, location, digest);
            if serial.is_multiple_of(passed::PERIOD) {
                catch_up(may_block);
            }
            return Routed::Elsewhere { rank, serial };
        }
    }
    let mut is_local = true;
    call.operands(&mut |_, buffer, _| is_local &= buffer.home().is_none());
    if is_local {
        return Routed::Local;
    }
    let sharing = |parameter, access| call.sharing(parameter, access);
    let sharing = I::REDUCES.then_some(&sharing as _);
    route_any(call, sharing, table, location, priority, may_block)
}

/// Notes the copies that are left by a call on `rank`, whose messages are all between other ranks.
///
/// # Safety
/// This process neither gains a copy nor loses one.
#[inline(never)]
unsafe fn note_use(buffer: &Buffer, rank: u32, access: Access) {
    // SAFETY: the caller's promise.
    unsafe {
        match buffer.home() {
            Some(home) if access.writes() => home.forget_copies(),
            Some(home) if !home.is_on(rank) => home.add_copy(rank),
            _ => {}
        }
    }
}

#[cold]
fn catch_up(may_block: bool) {
    router().catch_up(may_block);
}

fn router() -> &'static dyn Router {
    *ROUTER.get().expect("it has joined")
}

#[inline(never)]
fn route_any(
    call: &dyn Arguments,
    sharing: Option<&dyn Fn(usize, Access) -> Option<Sharing>>,
    table: &Table,
    location: &'static Location<'static>,
    priority: i32,
    may_block: bool,
) -> Routed {
    let (mut uses, mut placing) = (SmallVec::<[_; 8]>::new(), Placing::default());
    call.each_operand(&mut |parameter, buffer, access| match buffer.home() {
        None => placing.add(None, 0, access, false),
        // SAFETY: the call keeps its buffers for as long as it is borrowed, and the copy is never dropped.
        Some(home) => uses.push(unsafe {
            Use {
                buffer: ManuallyDrop::new(std::ptr::read(buffer)),
                parameter,
                home: &*std::ptr::from_ref(home),
                access,
                reduces: false,
            }
        }),
    });
    let (mut reductions, mut digest) = (Vec::new(), table.name_hash);
    if let Some(sharing) = sharing {
        for it in &mut uses {
            if let Some(Sharing::Reduce(operator)) = sharing(it.parameter, it.access) {
                it.reduces = true;
                reductions.push(Reduction(operator));
            }
        }
    }
    let uses = &*uses;
    for it in uses {
        placing.add(
            Some(it.home.owner()),
            it.buffer.size(),
            it.access,
            it.reduces,
        );
        let usage = if it.reduces { 3 } else { it.access as u64 };
        digest = fold(digest, it.home, usage);
    }
    let placement = placing.placement().expect("an operand is distributed");
    // The placement also hangs on local operands, in which ranks may differ.
    digest ^= match placement {
        Placement::On(_) => 0,
        Placement::Everywhere => 1,
        Placement::Nowhere => 2,
    };
    if let Err(error) = rank::check_caller() {
        return Queued::refused(error);
    }
    let route = router().route(RoutedCall {
        name: table.name,
        location,
        priority,
        placement,
        digest,
        may_block,
        uses,
        reductions: &mut reductions,
    });
    match route {
        Route::Elsewhere { rank, serial } => Routed::Elsewhere { rank, serial },
        Route::Here { serial, then } => Routed::Queued(Queued {
            serial,
            refused: None,
            then,
        }),
        Route::Everywhere if placement == Placement::Nowhere => {
            let message = "it writes a distributed container, so it runs on one rank, and cannot also \
                           write one that is not distributed: make that with the `Cluster` too";
            Queued::refused(Error::new(ErrorKind::InvalidInput, message))
        }
        Route::Everywhere => Routed::Queued(Queued::default()),
    }
}

/// Adds a use to a call's digest.
#[inline(always)]
fn fold(digest: u64, home: &Home, usage: u64) -> u64 {
    chain(digest, home.id() << 2 | usage)
}

/// A cheaper [`mix`], whose low bits are weak.
#[inline(always)]
pub fn chain(digest: u64, word: u64) -> u64 {
    (digest.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Folds a word into a digest that is the same in every process.
#[inline]
pub fn mix(digest: u64, word: u64) -> u64 {
    let spread = (digest.rotate_left(23) ^ word).wrapping_add(0x2545_f491_4f6c_dd1d);
    let product = spread.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ product >> 32
}
