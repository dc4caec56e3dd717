//! One event of a trace file, as it is written and read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::variant::Access;

/// Raised when a reader of the version before would misread the file.
pub(crate) const VERSION: u32 = 1;

/// Distributed buffers are numbered from here on.
const FIRST_DISTRIBUTED: u64 = 1 << 52;

/// The remainder of such a number by this is the buffer's owner.
const MOST_RANKS: u64 = 1 << 20;

pub(crate) fn distributed_number(id: u64, owner: u32) -> u64 {
    FIRST_DISTRIBUTED + (id.wrapping_mul(MOST_RANKS) + u64::from(owner)) % FIRST_DISTRIBUTED
}

/// The owner of the buffer that has this number, if it is distributed.
pub(crate) fn owner_of(number: u64) -> Option<u32> {
    (number / FIRST_DISTRIBUTED == 1).then_some((number % MOST_RANKS) as u32)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Line<'a> {
    pub(crate) ph: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) cat: Cow<'a, str>,
    pub(crate) name: Cow<'a, str>,
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    /// Microseconds, as is `dur`.
    pub(crate) ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dur: Option<f64>,
    pub(crate) args: Args<'a>,
}

macro_rules! optional_fields {
    ($($field:ident: $type:ty,)*) => {
        /// The arguments of every kind of event. Each kind has only some.
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default)]
        pub(crate) struct Args<'a> {$(
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(crate) $field: Option<$type>,
        )*}
    };
}

optional_fields! {
    version: u32,
    name: Cow<'a, str>,
    variant: Cow<'a, str>,
    context: Cow<'a, str>,
    serial: u64,
    work: u64,
    priority: i32,
    cores: u32,
    gpu: u32,
    reason: Cow<'a, str>,
    estimate: f64,
    spread: f64,
    instead: f64,
    failed: bool,
    operands: Cow<'a, [Operand]>,
    shared: Cow<'a, [(u32, Shared)]>,
    parts: Cow<'a, [(u32, u64, u64)]>,
    bytes: u64,
    workers: u32,
    gpus: u32,
    rank: u32,
    ranks: u32,
}

/// A buffer's number, its bytes, and what a call does with it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Operand(pub u64, pub u64, pub Use);

/// How a call shares an operand with its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shared {
    /// `#[commute]`.
    Commute,
    /// `#[reduce]`.
    Reduce,
}

/// An [`Access`], as a file spells it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Use {
    /// Read.
    R,
    /// Written.
    W,
    /// Read and written.
    RW,
}

impl From<Access> for Use {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::R,
            Access::Write => Self::W,
            _ => Self::RW,
        }
    }
}

impl Use {
    /// What it stands for.
    pub fn access(self) -> Access {
        match self {
            Self::R => Access::Read,
            Self::W => Access::Write,
            Self::RW => Access::ReadWrite,
        }
    }
}
