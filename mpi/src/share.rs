//! Shares out a machine's cores and GPUs among the ranks on it.
//!
//! A launcher may have done so already, by affinity masks or by `CUDA_VISIBLE_DEVICES`. So only ranks
//! that have been given the same share it out.

use variflow_core::Result;
use variflow_core::engine::remote::{Share, allowed_cores};

use crate::cluster_error;
use crate::journal::digest_of;
use crate::mpi::Mpi;

/// What each rank tells the others: digests, all.
#[derive(Clone, Copy)]
pub(crate) struct Greeting([u64; 4]);

const VERSION: usize = 0;
const MACHINE: usize = 1;
const CORES: usize = 2;
const GPUS: usize = 3;

impl Greeting {
    /// For the thread that joins.
    pub(crate) fn new() -> Self {
        let gpus = std::env::var_os("CUDA_VISIBLE_DEVICES").unwrap_or_default();
        let cores = allowed_cores();
        let facts = [
            env!("CARGO_PKG_VERSION").as_bytes(),
            &machine(),
            bytemuck::cast_slice(&cores),
            gpus.as_encoded_bytes(),
        ];
        Self(facts.map(digest_of))
    }

    /// Returns this rank's share of the cores, and of the GPUs.
    pub(crate) fn exchange(self, mpi: &mut dyn Mpi) -> Result<[Share; 2]> {
        let (Self(own), rank) = (self, mpi.world().rank as usize);
        let all = mpi.all_gather(&own)?;
        let all: &[[u64; 4]] = all.as_chunks().0;
        if let Some(other) = all.iter().position(|other| other[VERSION] != own[VERSION]) {
            let message = format!("ranks {rank} and {other} have different versions of variflow");
            return Err(cluster_error(message));
        }
        Ok([CORES, GPUS].map(|what| {
            let shares = |other: &&[u64; 4]| [MACHINE, what].iter().all(|&it| other[it] == own[it]);
            Share {
                place: all[..rank].iter().filter(shares).count(),
                sharers: all.iter().filter(shares).count(),
            }
        }))
    }
}

/// Machines that were made from one image may have one name, but each boots with its own number.
fn machine() -> Vec<u8> {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    [boot, host_name()].concat()
}

#[cfg(unix)]
fn host_name() -> Vec<u8> {
    let mut name = vec![0; 256];
    // SAFETY: it writes at most so many bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    name
}

#[cfg(not(unix))]
fn host_name() -> Vec<u8> {
    Vec::new()
}
