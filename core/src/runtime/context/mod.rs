//! Sets of cores and GPUs, each with its own scheduler and workers.

mod affinity;
mod builder;
mod join;
mod lease;
mod machine;
mod oversight;
mod shared;
mod threads;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::{Arc, Weak};

use once_cell::sync::OnceCell;

pub(super) use affinity::unpin;
pub use builder::{ContextBuilder, Resize};
pub use join::with_helpers;
pub(super) use lease::Lease;
pub(super) use machine::{all, review_sharing};
pub(super) use shared::Shared;

use super::{cpu, gpu, settings, thread, wait};
use crate::Result;

/// A share of the machine: some cores and GPUs, with a scheduler and workers of its own.
///
/// Two libraries that each work in a context do not fight over the machine, and containers pass
/// between them as usual. Clones are the same context. When the last one is dropped and its calls
/// have finished, its threads end and its cores go back to the default context.
#[derive(Clone)]
pub struct Context(Arc<Handle>);

/// Kept alive by the program and by pending calls, but not by the context's own threads.
struct Handle(Arc<Shared>);

static DEFAULT: OnceCell<Result<Context>> = OnceCell::new();

thread_local! {
    static CURRENT: RefCell<Weak<Handle>> = const { RefCell::new(Weak::new()) };
    /// Saves a look at `CURRENT`, whose destructor makes that slower.
    static HAS_CURRENT: Cell<bool> = const { Cell::new(false) };
}

/// The context that this thread's calls go to.
#[inline]
pub(super) fn current() -> Result<Cow<'static, Context>> {
    match entered() {
        Some(context) => Ok(Cow::Owned(context)),
        None => default().map(Cow::Borrowed),
    }
}

#[inline]
pub(super) fn entered() -> Option<Context> {
    if !HAS_CURRENT.get() {
        return None;
    }
    let handle = CURRENT.try_with(|current| current.borrow().upgrade());
    handle.ok()?.map(Context)
}

/// The short way to [`current`], on a thread that has entered no context.
#[inline(always)]
pub(super) fn default_if_current() -> Option<&'static Shared> {
    let default = DEFAULT.get().filter(|_| !HAS_CURRENT.get())?;
    default.as_ref().ok().map(Context::shared)
}

#[inline]
fn default() -> Result<&'static Context> {
    let default = DEFAULT.get_or_init(|| settings::get().map(machine::open_default));
    default.as_ref().map_err(Clone::clone)
}

/// Makes `handle` this thread's context, and returns the one before.
fn replace_current(handle: Weak<Handle>) -> Weak<Handle> {
    HAS_CURRENT.set(!handle.ptr_eq(&Weak::new()));
    CURRENT
        .try_with(|current| current.replace(handle))
        .unwrap_or_default()
}

/// Runs rayon code on the current context's cores, or in place on a thread of any rayon pool.
pub fn install<R: Send>(code: impl FnOnce() -> R + Send) -> R {
    if rayon::current_thread_index().is_some() {
        return code();
    }
    thread::note_nested_call();
    match current() {
        Ok(context) => context.install(code),
        Err(_) => code(),
    }
}

/// How many threads [`install`] would give its code. It starts none.
#[inline]
pub fn current_width() -> u32 {
    match rayon::current_thread_index() {
        Some(_) => rayon::current_num_threads() as u32,
        None => current().map_or(1, |context| context.shared().width()),
    }
}

impl Context {
    /// Starts to describe a context. The name appears in errors and in the names of its threads.
    pub fn builder(name: impl Into<String>) -> ContextBuilder {
        ContextBuilder::new(name.into())
    }

    /// The context that this thread's calls go to: the one entered last, or else the default one,
    /// which has whatever no other holds and shares everything when nothing is left.
    ///
    /// It fails if a setting is bad.
    pub fn current() -> Result<Self> {
        current().map(Cow::into_owned)
    }

    /// The name that it was built with. The default context's is `default`.
    pub fn name(&self) -> &str {
        &self.shared().name
    }

    /// How many calls it runs at once on the CPU.
    pub fn workers(&self) -> usize {
        self.shared().crew.census().limit
    }

    /// The cores that its threads run on, as the operating system numbers them.
    pub fn core_ids(&self) -> Vec<usize> {
        self.shared().core_ids()
    }

    /// The numbers of its GPUs. This loads the driver, if there is one.
    pub fn gpus(&self) -> Vec<usize> {
        let mask = self.shared().gpu_mask();
        let count = if mask == 0 { 0 } else { gpu::all().len() };
        (0..count).filter(|gpu| mask >> gpu & 1 == 1).collect()
    }

    /// Runs `code` on this thread, with this as the context of the calls that it makes.
    pub fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Leave(Weak<Handle>);
        impl Drop for Leave {
            fn drop(&mut self) {
                replace_current(std::mem::take(&mut self.0));
            }
        }

        let _leave = Leave(replace_current(Arc::downgrade(&self.0)));
        code()
    }

    /// Runs `code`, and any rayon code in it, on this context's cores and as if entered.
    ///
    /// With no cores it gets one thread. If no thread can be started, it runs on this one.
    pub fn install<R: Send>(&self, code: impl FnOnce() -> R + Send) -> R {
        let oversight = &self.shared().oversight;
        let _guest = oversight.is_on().then(|| oversight.guest());
        match self.shared().guest_pool(thread::is_inside_variant()) {
            Ok(pool) => pool.install(code),
            Err(_) => self.enter(code),
        }
    }

    /// Starts to describe a change of its cores or GPUs, which may be made while its calls run.
    pub fn resize(&self) -> Resize<'_> {
        Resize::new(self)
    }

    /// Waits until it has no pending call. The calls' own errors are left for their tasks, their
    /// outputs and [`wait_all`](super::wait_all). It fails with `Deadlock` inside a variant, or if
    /// no worker is left to run the calls.
    pub fn wait(&self) -> Result<()> {
        wait::for_context(self.shared())
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        &self.0.0
    }

    pub(super) fn shared_arc(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        cpu::close(&self.0);
        self.0.close_pools();
        machine::release(&self.0);
    }
}

/// Equal to its clones only.
impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name())
            .field("workers", &self.workers())
            .field("core_ids", &self.core_ids())
            .finish_non_exhaustive()
    }
}
