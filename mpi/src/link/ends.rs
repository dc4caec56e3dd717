//! What a message is sent from and received into, and what the link hands back.

use std::sync::Arc;

use variflow_core::engine::remote::{Answer, Turn};
use variflow_core::{Error, Result};

use crate::wire::Notice;

/// Names a message between this rank and another. Both work its key out from the calls so far.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub(crate) peer: u32,
    pub(crate) key: u64,
}

pub(crate) enum Source {
    Buffer(Turn),
    Bytes(Result<Arc<Vec<u8>>>),
}

pub(crate) enum Sink {
    Buffer(Turn),
    /// With the bytes so far.
    Answer(Answer, Vec<u8>),
}

/// What a thread asks of the link.
pub(crate) enum Order {
    Send(Address, i32, Source),
    Receive(Address, Sink),
    Tell(u32, Notice),
    /// Stops all traffic, and tells the other ranks why.
    Fail(Error),
}

/// What is to be done once the link's lock is free, since it may run calls and give new orders.
pub(crate) enum Event {
    Ended(Turn, Result<()>),
    Answered(Answer, Result<Vec<u8>>),
    Heard(u32, Notice),
    Failed(Error),
}

impl Source {
    /// The bytes stay in place until `self` ends, wherever it is moved.
    pub(super) fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        match self {
            Self::Buffer(turn) => turn.read(read),
            Self::Bytes(bytes) => bytes.as_deref().map(|it| read(it)).map_err(Clone::clone),
        }
    }

    pub(super) fn end(self, events: &mut Vec<Event>) {
        if let Self::Buffer(turn) = self {
            events.push(Event::Ended(turn, Ok(())));
        }
    }
}

impl Sink {
    /// One that takes anything, for nobody.
    pub(super) fn drain() -> Self {
        Self::Answer(Answer::default(), Vec::new())
    }

    /// Where a message of `len` bytes goes, if it fits. That holds wherever `self` is moved.
    pub(super) fn room(&mut self, len: usize) -> Option<&mut [u8]> {
        match self {
            Self::Buffer(turn) => turn.room().filter(|room| room.len() == len),
            Self::Answer(_, bytes) => {
                *bytes = vec![0; len];
                Some(bytes)
            }
        }
    }

    pub(super) fn end(self, outcome: Result<()>, events: &mut Vec<Event>) {
        events.push(match self {
            Self::Buffer(turn) => Event::Ended(turn, outcome),
            Self::Answer(answer, bytes) => Event::Answered(answer, outcome.map(|()| bytes)),
        });
    }
}
