//! Which cores a thread may run on. Only Linux enforces it; elsewhere cores are just counted.

use std::sync::OnceLock;

pub(crate) use system::{ThreadId, busy_seconds, current_core, this_thread};

/// The cores that the process could use when first asked. No thread of ours ever leaves them.
pub(crate) fn allowed() -> &'static [usize] {
    static ALLOWED: OnceLock<Vec<usize>> = OnceLock::new();
    let count = crate::platform::usable_cores;
    ALLOWED.get_or_init(|| system::get().unwrap_or_else(|| (0..count()).collect()))
}

/// The cores that this thread may run on now.
pub(crate) fn of_this_thread() -> Vec<usize> {
    system::get().unwrap_or_else(|| allowed().to_vec())
}

/// Keeps `thread` on `core_ids`, or on any allowed core if there are none.
pub(crate) fn pin(thread: ThreadId, core_ids: &[usize]) {
    system::set(
        thread,
        if core_ids.is_empty() {
            allowed()
        } else {
            core_ids
        },
    );
}

/// Frees this thread from the cores of the one that started it.
pub(crate) fn unpin() {
    pin(this_thread(), &[]);
}

#[cfg(target_os = "linux")]
mod system {
    pub(crate) type ThreadId = libc::pid_t;

    /// Room for the most cores that the kernel can be built for.
    type Mask = [libc::c_ulong; 8192 / BITS];
    const BITS: usize = libc::c_ulong::BITS as usize;

    pub(crate) fn this_thread() -> ThreadId {
        // SAFETY: the call takes no argument and cannot fail.
        unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
    }

    pub(crate) fn current_core() -> Option<usize> {
        // SAFETY: the call takes no argument.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }

    /// How long a thread of this process has been on a core.
    pub(crate) fn busy_seconds(thread: ThreadId) -> Option<f64> {
        let stat = std::fs::read_to_string(format!("/proc/self/task/{thread}/stat")).ok()?;
        // User and system time are the 12th and 13th fields after the name, in hundredths.
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        times
            .map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0))
            .sum()
    }

    pub(crate) fn get() -> Option<Vec<usize>> {
        let mut mask: Mask = [0; _];
        // SAFETY: the kernel writes at most the given size.
        let status =
            unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
        let is_set = |&core: &usize| mask[core / BITS] >> (core % BITS) & 1 == 1;
        (status == 0).then(|| (0..mask.len() * BITS).filter(is_set).collect())
    }

    /// A refusal, as in some sandboxes, leaves the thread where it was.
    pub(crate) fn set(thread: ThreadId, core_ids: &[usize]) {
        let mut mask: Mask = [0; _];
        core_ids
            .iter()
            .for_each(|core| mask[core / BITS] |= 1 << (core % BITS));
        // SAFETY: the kernel reads at most the given size.
        unsafe { libc::sched_setaffinity(thread, size_of::<Mask>(), mask.as_ptr().cast()) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(crate) type ThreadId = std::thread::ThreadId;

    pub(crate) fn this_thread() -> ThreadId {
        std::thread::current().id()
    }

    pub(crate) fn current_core() -> Option<usize> {
        None
    }

    pub(crate) fn busy_seconds(_: ThreadId) -> Option<f64> {
        None
    }

    pub(crate) fn get() -> Option<Vec<usize>> {
        None
    }

    pub(crate) fn set(_: ThreadId, _: &[usize]) {}
}
