//! The few things that are asked of MPI, whichever library it is.

mod abi;
mod launcher;
mod library;

use variflow_core::Result;

use crate::cluster_error;
pub(crate) use launcher::Launcher;
pub(crate) use library::Library;

/// This process's place in its job.
#[derive(Clone, Copy)]
pub(crate) struct World {
    pub(crate) rank: u32,
    pub(crate) size: u32,
    pub(crate) largest_tag: u32,
    /// The program initialised MPI, and so finalises it.
    pub(crate) is_borrowed: bool,
    /// This is MPICH before 4.2 on UCX. Its `MPI_Finalize` has each peer that it has sent to
    /// acknowledge a flush, and then waits at the launcher's barrier, where it answers nobody. So a rank
    /// that acknowledges a peer's flush before it has sent its own waits for good. That cannot happen
    /// if every pair has talked both ways, and no rank still polls when the first begins to finalise.
    pub(crate) has_finalize_race: bool,
}

/// Each has a communicator, so that a look for a frame never searches through bulk data.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    /// Messages that are taken as they come.
    Frames,
    /// Messages that are received in place, by tag. A send ends only once it has been matched.
    Bulk { tag: u32 },
}

/// An initialised MPI. One thread uses it at a time.
pub(crate) trait Mpi: Send {
    fn world(&self) -> World;

    /// Starts a send. [`finished`](Self::finished) gives `token` back at its end.
    ///
    /// # Safety
    /// The bytes stay as they are until then.
    unsafe fn send(&mut self, bytes: *const [u8], to: u32, on: Channel, token: usize)
    -> Result<()>;

    /// Starts a receive of bulk data.
    ///
    /// # Safety
    /// Nothing else touches the bytes until its end.
    unsafe fn receive(&mut self, bytes: *mut [u8], from: u32, tag: u32, token: usize)
    -> Result<()>;

    /// Takes a frame, if one has come, with the rank that sent it.
    fn next_frame(&mut self) -> Result<Option<(u32, Vec<u8>)>>;

    /// Adds the tokens of the sends and receives that have ended.
    fn finished(&mut self, tokens: &mut Vec<usize>) -> Result<()>;

    /// Blocks until it has every rank's words, in the order of the ranks.
    fn all_gather(&mut self, own: &[u64]) -> Result<Vec<u64>>;

    /// Blocks until it has sent each rank its word, and has one from each.
    fn all_to_all(&mut self, words: &[u64]) -> Result<Vec<u64>>;

    /// Ends this use of MPI, and MPI itself unless the program initialised that. Only the thread that
    /// started it may do so.
    fn close(self: Box<Self>) -> Result<()>;

    /// Ends the job with a status of 1. It returns only if that fails.
    fn abort(&mut self);
}

/// Initialises `library`, or joins it if the program has, and checks it against the launcher.
pub(crate) fn start(library: &Library, launcher: Option<&Launcher>) -> Result<Box<dyn Mpi>> {
    let mpi = abi::start(library)?;
    let size = mpi.world().size;
    match launcher.filter(|launcher| launcher.size != size) {
        None => Ok(mpi),
        Some(launcher) => {
            let message = format!(
                "the launcher started {} ranks ({}), but the MPI library {} sees {size}: use that \
                 library's own `mpiexec`, or name the launcher's library in {}",
                launcher.size,
                launcher.variable,
                library.name(),
                library::VARIABLE,
            );
            // The mismatch is what the user must hear of.
            let _ = mpi.close();
            Err(cluster_error(message))
        }
    }
}
