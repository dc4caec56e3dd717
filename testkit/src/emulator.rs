//! Counts and controls of the emulator, for use inside an isolated body that has GPUs.
//!
//! A test that uses only [`check`], [`reset_counts`], [`wait_for`] and the holds runs on a real GPU
//! too, where those do nothing.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use libloading::Library;
use variflow_test::__private::emulator_file;

use crate::hardware::{self, Need, on_real_gpu};

/// Copies in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copies {
    /// How many the driver was asked for.
    pub count: u64,
    /// Their total size.
    pub bytes: u64,
}

/// What the process has asked of CUDA since it began, or since [`reset_counts`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Counts {
    /// Calls of every library, by the symbol's name, such as `cuMemAlloc_v2`.
    pub calls: BTreeMap<String, u64>,
    /// Calls of the driver and the maths libraries: those that faults are counted in.
    pub driver_calls: u64,
    /// Copies from the host to a device.
    pub uploads: Copies,
    /// Copies from a device to the host.
    pub downloads: Copies,
    /// Copies within one device.
    pub device_copies: Copies,
    /// Copies from one device to another.
    pub peer_copies: Copies,
    /// Kernels and library routines enqueued.
    pub launches: u64,
    /// The same, for each device.
    pub launches_by_device: Vec<u64>,
    /// Streams that were given a kernel or a library routine.
    pub compute_streams: u64,
    /// Device allocations made.
    pub allocations: u64,
    /// Bytes allocated at this moment, on all devices that still work. It is never reset.
    pub bytes_in_use: u64,
    /// The most bytes that one device held at once.
    pub peak_bytes: u64,
    /// Calls that make the host wait for a device, by the first 15 bytes of the thread's name.
    pub blocking_calls: BTreeMap<String, u64>,
    /// Those made by the thread that asked for these counts.
    pub blocking_calls_here: u64,
    /// How often that thread has waited for a device. Polling an event and then blocking is one wait.
    pub waits_here: u64,
    /// Those blocking calls in which a real driver would spin, for want of a blocking-sync flag.
    pub spinning_calls: u64,
    /// Uploads and kernels that were enqueued while one of the other sort was in flight on the same
    /// device, with nothing to order the two.
    pub upload_overlaps: u64,
    /// Injected faults that have struck.
    pub faults: u64,
}

impl Counts {
    /// The calls of every symbol whose name starts with `prefix`.
    pub fn calls_to(&self, prefix: &str) -> u64 {
        let matching = self
            .calls
            .iter()
            .filter(|(name, _)| name.starts_with(prefix));
        matching.map(|(_, count)| count).sum()
    }

    /// Copies in all directions.
    pub fn copies(&self) -> u64 {
        self.uploads.count
            + self.downloads.count
            + self.device_copies.count
            + self.peer_copies.count
    }

    fn set(&mut self, name: &str, value: u64) {
        let field = match name.split_once(' ') {
            Some(("call", symbol)) => self.calls.entry(symbol.into()).or_default(),
            Some(("blocking", thread)) => self.blocking_calls.entry(thread.into()).or_default(),
            Some(("launches", _device)) => {
                self.launches_by_device.push(value);
                &mut self.launches
            }
            Some(("copies", direction)) => &mut self.direction(direction).count,
            Some(("bytes", direction)) => &mut self.direction(direction).bytes,
            _ => match name {
                "driver_calls" => &mut self.driver_calls,
                "compute_streams" => &mut self.compute_streams,
                "allocations" => &mut self.allocations,
                "bytes_in_use" => &mut self.bytes_in_use,
                "peak_bytes" => &mut self.peak_bytes,
                "blocking_here" => &mut self.blocking_calls_here,
                "waits_here" => &mut self.waits_here,
                "spinning" => &mut self.spinning_calls,
                "upload_overlaps" => &mut self.upload_overlaps,
                "faults" => &mut self.faults,
                _ => panic!("the emulator sent the unknown count `{name}`"),
            },
        };
        *field += value;
    }

    fn direction(&mut self, name: &str) -> &mut Copies {
        match name {
            "upload" => &mut self.uploads,
            "download" => &mut self.downloads,
            "copy" => &mut self.device_copies,
            "peer" => &mut self.peer_copies,
            _ => panic!("the emulator sent the unknown direction `{name}`"),
        }
    }
}

/// Reads the counts.
pub fn counts() -> Counts {
    let mut counts = Counts::default();
    for line in control("counts").lines() {
        let (name, value) = line.rsplit_once(' ').expect("a name and a number");
        counts.set(name, value.parse().expect("a number"));
    }
    counts
}

/// Gives the counts to `assertions`. On a real GPU, which has no counts, it skips them.
pub fn check(assertions: impl FnOnce(Counts)) {
    if !on_real_gpu() {
        assertions(counts());
    }
}

/// Sets the counts to zero.
pub fn reset_counts() {
    control_if_emulated("reset");
}

/// As [`wait_until`], but on a real GPU it returns at once.
pub fn wait_for(condition: impl FnMut(&Counts) -> bool) {
    if !on_real_gpu() {
        wait_until(condition);
    }
}

/// Waits until the counts meet `condition`, and returns them. The process's timeout bounds the wait.
pub fn wait_until(mut condition: impl FnMut(&Counts) -> bool) -> Counts {
    loop {
        let counts = counts();
        if condition(&counts) {
            return counts;
        }
        thread::sleep(Duration::from_micros(200));
    }
}

/// A failure of the driver. It strikes once, at the first call from its place on that can fail so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An allocation, or the making of a context, stream, event, module or handle, finds no memory.
    OutOfMemory,
    /// A kernel, a library routine or a pitched copy is refused. The device goes on working.
    FailedLaunch,
    /// The current device drops its unfinished work, and answers `CUDA_ERROR_ILLEGAL_ADDRESS` for ever.
    Sticky,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 3] = [Self::OutOfMemory, Self::FailedLaunch, Self::Sticky];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::OutOfMemory => "memory",
            Self::FailedLaunch => "launch",
            Self::Sticky => "sticky",
        }
    }
}

/// Injects `fault` after `calls` more driver calls. [`Counts::faults`] tells whether it struck.
pub fn inject(fault: Fault, calls: u64) {
    hardware::leave_out(Need::Fault);
    control(&format!("fault {} {calls}", fault.name()));
}

/// Injects `fault` at the next call of a symbol whose name starts with `prefix`.
pub fn inject_at(fault: Fault, prefix: &str) {
    hardware::leave_out(Need::Fault);
    control(&format!("fault {} 0 {prefix}", fault.name()));
}

/// Withdraws the faults that have not struck.
pub fn clear_faults() {
    control_if_emulated("heal");
}

/// Gives `device` a sticky error at once.
pub fn break_device(device: usize) {
    hardware::leave_out(Need::Fault);
    control(&format!("break {device}"));
}

/// Keeps a device or the compiler from running anything until it is dropped. A real GPU is not
/// held.
#[derive(Debug)]
#[must_use = "dropping it ends the hold"]
pub struct Hold(String);

/// Stops `device`. It still accepts work, but none finishes, and waits for that work block.
pub fn hold(device: usize) -> Hold {
    control_if_emulated(&format!("hold {device}"));
    Hold(device.to_string())
}

/// Makes `nvrtcCompileProgram` block. A call shows in the counts before it does.
pub fn hold_compiler() -> Hold {
    control_if_emulated("hold compiler");
    Hold("compiler".into())
}

/// Takes all the memory that GPU 0 has free at this moment, as another program might.
pub fn hold_free_memory() -> Hold {
    hardware::leave_out(Need::Fault);
    control("hold memory");
    Hold("memory".into())
}

impl Drop for Hold {
    fn drop(&mut self) {
        control_if_emulated(&format!("release {}", self.0));
    }
}

fn control_if_emulated(command: &str) {
    if !on_real_gpu() {
        control(command);
    }
}

fn control(command: &str) -> String {
    type Control = unsafe extern "C" fn(*const c_char) -> *const c_char;
    // The loader knows a library by its inode, so this is the copy that the back end has loaded.
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: the emulator runs nothing when it is loaded.
        unsafe { Library::new(emulator_file()) }.expect("the emulator loads")
    });
    hardware::leave_out(Need::Other("counts"));
    assert!(
        env::var_os("CUDA_EMULATOR_GPUS").is_some(),
        "the emulator is present only in the body of an `Isolated` that has GPUs"
    );
    let command = CString::new(command).expect("a command has no NUL");
    // SAFETY: the symbol has this type, and its reply lasts until this thread's next command.
    let reply = unsafe {
        let control = LIBRARY.get::<Control>("variflow_emulator_control");
        CStr::from_ptr(control.expect("the emulator's control")(command.as_ptr()))
    };
    let reply = reply.to_string_lossy().into_owned();
    assert!(!reply.starts_with("error"), "{command:?}: {reply}");
    reply
}
