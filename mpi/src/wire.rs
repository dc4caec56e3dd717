//! The bytes of a frame: four words, and then a body. All ranks run the same program.

use serde::{Deserialize, Serialize};
use variflow_core::Result;

use crate::cluster_error;
use crate::dealer::Wish;
use crate::ledger::Report;

type Header = [u64; 4];

/// A message of up to this many bytes goes in its frame. Every MPI sends that much without waiting
/// for the receiver.
pub(crate) const INLINE_BYTES: usize = 3 << 10;

pub(crate) enum Frame<'a> {
    /// A whole message.
    Data {
        key: u64,
        bytes: &'a [u8],
    },
    /// A message that is on its way as bulk data.
    Offer {
        key: u64,
        offer: Offer,
    },
    /// What stands in the place of a message.
    Poison {
        key: u64,
        cause: Report,
    },
    /// So much `Data` has been taken.
    Credit {
        bytes: usize,
    },
    Failure(Report),
    Notice(Notice),
}

#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub(crate) len: usize,
    pub(crate) tag: u32,
    pub(crate) priority: i32,
}

/// What one rank tells another unasked.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// The digest of its first so many calls.
    Mark { calls: u64, digest: u64 },
    /// Its calls after the `agreed` ones, of which one is not the receiver's.
    Dispute {
        agreed: u64,
        calls: Vec<(u64, String)>,
    },
    /// It waits for the end of a call that the receiver runs.
    Ask {
        serial: u64,
        digest: Option<u64>,
        key: u64,
    },
    /// It wants more of a skeleton's items.
    Take { wish: Wish, key: u64 },
}

impl<'a> Frame<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let join = |header: Header, body: &[u8]| [bytemuck::bytes_of(&header), body].concat();
        match *self {
            Self::Data { key, bytes } => join([0, key, 0, 0], bytes),
            Self::Offer { key, offer } => {
                let packed = u64::from(offer.tag) << 32 | u64::from(offer.priority as u32);
                join([1, key, offer.len as u64, packed], &[])
            }
            Self::Poison { key, ref cause } => join([2, key, 0, 0], &to_json(cause)),
            Self::Credit { bytes } => join([3, 0, bytes as u64, 0], &[]),
            Self::Failure(ref cause) => join([4, 0, 0, 0], &to_json(cause)),
            Self::Notice(ref notice) => join([5, 0, 0, 0], &to_json(notice)),
        }
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self> {
        let decoded = || {
            let (header, body) = bytes.split_at_checked(size_of::<Header>())?;
            let [kind, key, len, packed] = bytemuck::pod_read_unaligned::<Header>(header);
            let len = usize::try_from(len).ok()?;
            Some(match kind {
                0 => Self::Data { key, bytes: body },
                1 => {
                    let (tag, priority) = ((packed >> 32) as u32, packed as i32);
                    let offer = Offer { len, tag, priority };
                    Self::Offer { key, offer }
                }
                2 => {
                    let cause = serde_json::from_slice(body).ok()?;
                    Self::Poison { key, cause }
                }
                3 => Self::Credit { bytes: len },
                4 => Self::Failure(serde_json::from_slice(body).ok()?),
                5 => Self::Notice(serde_json::from_slice(body).ok()?),
                _ => return None,
            })
        };
        decoded().ok_or_else(|| cluster_error("a rank has sent a frame that makes no sense"))
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}
