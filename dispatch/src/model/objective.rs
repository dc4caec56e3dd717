//! What choosing minimises.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::WorkerKind;
use super::candidate::gpu_named;
use crate::platform;

/// What the choice of a variant minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Objective {
    /// Seconds.
    #[default]
    Time,
    /// Joules: seconds, times the platform's `coreWatts` for each core or `gpuWatts` for a GPU.
    Energy,
}

/// The power that a busy worker of some kind draws.
pub type Watts = fn(WorkerKind) -> f64;

const DEFAULT_CORE_WATTS: f64 = 10.0;
const DEFAULT_GPU_WATTS: f64 = 200.0;

static ENERGY: AtomicBool = AtomicBool::new(false);

/// A pointer, so that a program which sets no objective does not link the platform's properties.
static WATTS: OnceLock<Watts> = OnceLock::new();

/// The process's objective.
#[inline]
pub fn objective() -> Objective {
    if ENERGY.load(Ordering::Relaxed) {
        Objective::Energy
    } else {
        Objective::Time
    }
}

/// Sets the process's objective.
pub fn set_objective(objective: Objective) {
    if objective == Objective::Energy {
        WATTS.get_or_init(|| platform_watts);
    }
    ENERGY.store(objective == Objective::Energy, Ordering::Relaxed);
}

/// What a second on this worker costs under the process's objective.
pub(super) fn rate(worker: WorkerKind) -> f64 {
    let watts = WATTS.get().filter(|_| objective() == Objective::Energy);
    watts.map_or(1.0, |watts| watts(worker))
}

fn platform_watts(worker: WorkerKind) -> f64 {
    let core = || {
        let watts = platform::get().positive("coreWatts");
        watts.unwrap_or(DEFAULT_CORE_WATTS)
    };
    match worker {
        WorkerKind::Core => core(),
        WorkerKind::Team { width } => core() * f64::from(width.max(1)),
        WorkerKind::Gpu { model } => {
            let watts = gpu_named(platform::get(), model).positive("gpuWatts");
            watts.unwrap_or(DEFAULT_GPU_WATTS)
        }
    }
}
