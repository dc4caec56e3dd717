//! The state of all devices, behind one lock.
//!
//! There is no device thread. Enqueued work runs inside a later call, on the caller's thread: when
//! the host waits for it or, with a seed, at random. So work that nothing waits for stays undone,
//! and a missing wait shows.

mod call;
mod clock;
mod counts;
mod fault;
mod history;
mod lend;
mod memory;
mod reach;
mod run;
mod stream;

use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};

pub use self::call::Call;
pub use self::clock::{Clock, StreamId};
use self::counts::Counts;
pub use self::fault::{Fault, Injection};
pub use self::lend::{allocation_at, note_touched};
pub use self::memory::{Access, Address, Memory, POISON, Place, copy, fill, read, write};
pub use self::stream::{Failure, Point, Sort, Stream, Work};
use crate::error::Error;
use crate::settings::SETTINGS;

pub struct Machine {
    pub initialised: bool,
    pub devices: Vec<Device>,
    pub memory: Memory,
    /// Each device's default stream, in order, and then all others that were ever made.
    pub streams: Vec<Stream>,
    pub counts: Counts,
    pub faults: Vec<Injection>,
    /// The work that has run, or was dropped with its device.
    finished: Clock,
    /// The work that the host has waited for. Its threads count as one, since we cannot see how
    /// they signal each other.
    awaited: Clock,
    suspicions: Vec<reach::Suspicion>,
    /// How much work has been enqueued.
    tickets: u64,
    /// Picks what runs next. Without it streams are lazy.
    random: Option<fastrand::Rng>,
}

/// A device, and its primary context.
#[derive(Default)]
pub struct Device {
    pub retains: usize,
    pub flags: u32,
    pub bytes_in_use: usize,
    /// What another program is supposed to have taken.
    pub foreign_bytes: usize,
    /// What the maths libraries have taken for themselves.
    pub library_bytes: usize,
    /// Their routines that have run, and whether on a large problem.
    pub loaded_routines: Vec<(&'static str, bool)>,
    /// The devices whose memory its kernels may use.
    pub peers: Vec<usize>,
    /// It runs nothing while this is above zero.
    pub holds: usize,
    pub sticky: Option<Error>,
}

impl Device {
    pub fn free_bytes(&self) -> usize {
        SETTINGS.memory - self.bytes_in_use - self.library_bytes - self.foreign_bytes
    }

    pub fn take_free_memory(&mut self) {
        self.foreign_bytes += self.free_bytes();
    }
}

impl Machine {
    pub fn lock() -> MutexGuard<'static, Self> {
        static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(|| Mutex::new(Machine::new()));
        MACHINE.lock()
    }

    fn new() -> Self {
        let fault = |text: &String| Injection::parse(text).expect("a valid CUDA_EMULATOR_FAULT");
        let devices = 0..SETTINGS.gpus;
        Self {
            initialised: false,
            devices: devices.clone().map(|_| Device::default()).collect(),
            memory: Memory::default(),
            streams: devices.map(|device| Stream::new(device, true)).collect(),
            counts: Counts::new(0),
            faults: SETTINGS.fault.iter().map(fault).collect(),
            finished: Clock::default(),
            awaited: Clock::default(),
            suspicions: Vec::new(),
            tickets: 0,
            random: (SETTINGS.seed != 0).then(|| fastrand::Rng::with_seed(SETTINGS.seed)),
        }
    }

    /// The memory allocated on the devices that still work.
    pub fn bytes_in_use(&self) -> usize {
        let working = self.devices.iter().filter(|device| device.sticky.is_none());
        working.map(|device| device.bytes_in_use).sum()
    }

    pub fn reset_counts(&mut self) {
        let held = self.devices.iter().map(|device| device.bytes_in_use);
        self.counts = Counts::new(held.max().unwrap_or(0));
    }
}
