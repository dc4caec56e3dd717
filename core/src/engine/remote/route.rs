//! Shows a call on distributed data to the back end, before it is queued.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;

use smallvec::SmallVec;

use super::{Reduction, back_end, check_outside_variant, mix};
use crate::engine::invocation::Arguments;
use crate::engine::{Invocation, Request, Sharing};
use crate::memory::{Buffer, Home, Site, Siting};
use crate::variant::Access;
use crate::{Error, ErrorKind, process};

/// A call that has a distributed operand.
pub struct Call<'a> {
    /// Its component's.
    pub name: &'static str,
    /// The call site.
    pub location: &'static Location<'static>,
    /// Its messages have the same.
    pub priority: i32,
    /// Where it runs.
    pub site: Site,
    /// Of its distributed operands, and what it does to them.
    pub digest: u64,
    /// Whether the calling thread may wait, and run other calls.
    pub may_block: bool,
    /// Its distributed operands.
    pub uses: &'a [Use<'a>],
}

/// What a call does to one distributed buffer.
pub struct Use<'a> {
    /// A bitwise copy of the call's own handle, which saves counting a reference.
    buffer: ManuallyDrop<Buffer>,
    call: PhantomData<&'a Buffer>,
    /// Whether it reads it, writes it, or both.
    pub access: Access,
    /// How it reduces into it, if it does.
    pub reduction: Cell<Option<Box<Reduction>>>,
}

impl Use<'_> {
    /// The buffer.
    #[inline]
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The buffer's home.
    #[inline]
    pub fn home(&self) -> &Home {
        self.buffer.home().expect("it is distributed")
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
pub(in crate::engine) enum Routed {
    /// It has no distributed operand.
    Local,
    Queued(Queued),
    Elsewhere {
        rank: u32,
        serial: u64,
    },
}

#[derive(Default)]
pub(in crate::engine) struct Queued {
    serial: u64,
    refused: Option<Error>,
    then: Option<Box<dyn FnOnce() + Send>>,
}

impl Queued {
    /// Has `queue` put the call in line.
    #[inline(always)]
    pub(in crate::engine) fn by<T>(
        self,
        mut request: Request,
        queue: impl FnOnce(Request) -> T,
    ) -> T {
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
pub(in crate::engine) fn route<I: Invocation>(
    call: &I,
    request: &Request,
    may_block: bool,
) -> Routed {
    let sharing = |parameter, access| call.sharing(parameter, access);
    let sharing = I::REDUCES.then_some(&sharing as _);
    let (name, priority) = (call.table().name(), request.priority as i32);
    route_any(call, sharing, name, request.location, priority, may_block)
}

#[inline(never)]
fn route_any(
    call: &dyn Arguments,
    sharing: Option<&dyn Fn(usize, Access) -> Option<Sharing>>,
    name: &'static str,
    location: &'static Location<'static>,
    priority: i32,
    may_block: bool,
) -> Routed {
    let (mut uses, mut siting, mut digest) = (SmallVec::<[_; 8]>::new(), Siting::default(), 0);
    call.each_operand(&mut |parameter, buffer, access| {
        let Some(home) = buffer.home() else {
            return siting.add(None, 0, access, false);
        };
        let reduction = match sharing.and_then(|sharing| sharing(parameter, access)) {
            Some(Sharing::Reduce(operator)) => Some(Box::new(Reduction(operator))),
            _ => None,
        };
        siting.add(
            Some(home.owner()),
            buffer.size(),
            access,
            reduction.is_some(),
        );
        digest = mix(digest, home.id() << 2 | access as u64);
        uses.push(Use {
            // SAFETY: the call keeps its buffers for as long as it is borrowed, and the copy is never
            // dropped.
            buffer: ManuallyDrop::new(unsafe { std::ptr::read(buffer) }),
            call: PhantomData,
            access,
            reduction: Cell::new(reduction),
        });
    });
    let Some(site) = siting.site() else {
        return Routed::Local;
    };
    if let Err(error) = process::check_fork().and_then(|()| check_outside_variant()) {
        return Queued::refused(error);
    }
    let route = back_end().route(Call {
        name,
        location,
        priority,
        site,
        digest,
        may_block,
        uses: &uses,
    });
    match route {
        Route::Elsewhere { rank, serial } => Routed::Elsewhere { rank, serial },
        Route::Here { serial, then } => Routed::Queued(Queued {
            serial,
            refused: None,
            then,
        }),
        Route::Everywhere if site == Site::Nowhere => {
            let message = "it writes a distributed container, so it runs on one rank, and cannot also \
                           write one that is not distributed";
            Queued::refused(Error::new(ErrorKind::InvalidInput, message))
        }
        Route::Everywhere => Routed::Queued(Queued::default()),
    }
}
