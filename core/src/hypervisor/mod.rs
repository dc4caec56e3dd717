//! How cores and GPUs are divided between contexts while their calls run.
//!
//! This floor starts no threads and reads no clock. Whoever drives it, the runtime or the
//! simulator, shows an [`Arbiter`] a [`Sample`] of each context every [`PERIOD`], and carries out
//! the [`Holding`]s that it arrives at.

mod arbiter;
mod fit;
mod idleness;
mod ledger;
mod program;
mod remaining;
mod requested;
mod seat;
mod share;
mod simplex;
mod situation;
mod speed;

pub(crate) use arbiter::{Arbiter, PERIOD};
pub use idleness::Idleness;
pub(crate) use ledger::{Ledger, Price, Ticket};
pub(crate) use remaining::Remaining;
pub use requested::Requested;
pub(crate) use seat::Sample;
pub(crate) use share::Holding;
pub use share::{Limits, Share};
pub use situation::{Member, Situation};
pub use speed::Speed;

/// Decides how many cores and GPUs each context of a hypervisor should have.
///
/// It is asked every 16 to 64 ms while calls are pending, and at once when a context has calls and
/// no workers or the program makes a request. The hypervisor keeps the answer within each context's
/// limits and picks which cores and GPUs move, so no answer can do harm. A panic changes nothing.
pub trait Policy: Send + Sync + 'static {
    /// Changes `shares`, which start as what each of the situation's members has.
    ///
    /// Workers that it gives to nobody stay where they are.
    fn divide(&self, situation: &Situation, shares: &mut [Share]);
}
