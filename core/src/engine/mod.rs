//! Takes a call from its submission to its end.
//!
//! [`submit`] runs a call at once if it is tiny and its operands are free. Otherwise the call
//! becomes a [`node`], which waits for a turn on each operand. With all of its turns it is
//! [`ready`]: it is planned, and given to an executor as a job. When the executor reports the
//! job's end, the call gives up its turns, which makes the next calls ready on that same thread.
//!
//! Calls that reduce into a buffer, or commute on it, share one turn there as a [`group`].

mod backpressure;
mod builder;
mod claims;
mod context;
mod exit;
mod explain;
mod failures;
#[cfg_attr(not(unix), allow(dead_code, reason = "there is no `fork`"))]
mod fork;
mod group;
mod handover;
mod hooks;
mod host;
mod hypervisor;
mod immediate;
mod invocation;
mod node;
mod parallel;
mod passed;
mod rank;
mod ready;
mod recycle;
pub mod remote;
mod route;
mod settings;
mod sharing;
mod signal;
mod startup;
mod state;
mod status;
mod submit;
mod task;
mod train;
mod wait;

pub(crate) use backpressure::MOST_PENDING;
pub use builder::{ContextBuilder, Resize};
pub use context::Context;
pub(crate) use context::{Cores, Machine, Wish};
pub use explain::explain;
pub(crate) use handover::regroup;
pub use hooks::{install as set_up, may_wait};
pub(crate) use host::fetch;
pub(crate) use hypervisor::Supervisor;
pub use hypervisor::{Hypervisor, HypervisorBuilder};
pub use immediate::run_here;
pub use invocation::{Invocation, Request};
pub(crate) use node::Unsubmitted;
pub use parallel::{current_width, install, with_helpers};
pub use settings::Settings;
pub(crate) use sharing::{Combining, Copier};
pub use sharing::{Operator, Sharing};
pub use status::{gpus, release_gpu_cache};
pub(crate) use submit::submit_here;
pub use submit::{submit, submit_async};
pub use task::Task;
pub use train::train;
pub use wait::wait_all;

pub use crate::gpu::Lent;
