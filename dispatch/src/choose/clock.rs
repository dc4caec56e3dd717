//! Measures calls.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::model::{Bucket, Candidate, Costs, DISASTER_SECONDS, Sample, Sampler};

/// A thread looks at its use of the CPU again once its last look is this old.
const CHECKPOINT_AGE: Duration = Duration::from_millis(1);

/// Only a call that overruns its estimate by this ratio and these seconds may have been pre-empted.
const OVERRUN: f64 = 1.25;
const OVERRUN_SECONDS: f64 = 100e-6;

/// A call that spent less than this share of its time on the CPU says nothing of its own length.
const LEAST_ON_CPU: f64 = 0.1;

/// Where a thread has both waited and been pre-empted, each pre-emption may explain so many seconds.
/// A thread of low priority can wait that long for a busy core.
const MOST_PREEMPTED_SECONDS: f64 = 0.25;

/// Waiting counts up to so many times the estimate, or so many seconds. That is still a disaster,
/// but a process that was stopped for an hour does not shun a variant for days.
const MOST_WAIT_RATIO: f64 = 200.0;
const MOST_WAIT_SECONDS: f64 = 1.0;

/// Times one call on this thread, leaving out the time for which another process had its core.
#[derive(Debug)]
pub struct Stopwatch {
    start: Instant,
    checkpoint: Option<Usage>,
}

/// Tells, for a fraction of a stopwatch's cost, whether a call took milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Watch(u64);

/// What the system has counted of a thread.
#[derive(Clone, Copy, Debug)]
struct Usage {
    at: Instant,
    cpu_seconds: f64,
    waits: i64,
    preemptions: i64,
}

thread_local!(static CHECKPOINT: Cell<Option<Usage>> = const { Cell::new(None) });

impl Stopwatch {
    /// Starts it.
    #[inline]
    pub fn start() -> Self {
        let start = Instant::now();
        match CHECKPOINT.get() {
            Some(usage) if start - usage.at < CHECKPOINT_AGE => Self {
                start,
                checkpoint: Some(usage),
            },
            _ => Self::start_afresh(),
        }
    }

    #[cold]
    #[inline]
    fn start_afresh() -> Self {
        let checkpoint = system::usage();
        CHECKPOINT.set(checkpoint);
        let start = Instant::now();
        Self { start, checkpoint }
    }

    /// The seconds since the start, never zero.
    #[inline]
    pub fn elapsed(&self) -> f64 {
        self.start.elapsed().as_secs_f64().max(1e-9)
    }

    /// What [`elapsed`](Self::elapsed) gave a serial call, less any time for which the thread was
    /// pre-empted. `None` if too little is left. `expected` is the call's estimate.
    #[inline]
    pub fn correct(&self, seconds: f64, expected: Option<f64>) -> Option<f64> {
        correct(self.checkpoint, seconds, expected)
    }
}

impl Watch {
    /// Starts it.
    #[inline(always)]
    pub fn start() -> Self {
        Self(system::coarse_nanos())
    }

    /// By how many seconds the coarse clock has advanced, if it has.
    #[inline(always)]
    pub fn stop(self) -> Option<f64> {
        match system::coarse_nanos().wrapping_sub(self.0) {
            0 => None,
            nanos => Some(nanos as f64 * 1e-9),
        }
    }
}

impl Costs {
    /// Takes in a watched call on this thread, during which the coarse clock advanced by `seconds`.
    #[cold]
    pub fn saw_tick(&self, bucket: &Bucket, work: u64, candidate: Candidate, seconds: f64) {
        let (tick, checkpoint) = (system::tick_seconds(), CHECKPOINT.get());
        Sampler::with_current(|sampler| sampler.saw_tick(bucket, tick));
        if checkpoint.is_none()
            && let Some(usage) = system::usage()
        {
            // With nothing to compare, a pre-emption would pass for a slow call.
            return CHECKPOINT.set(Some(usage));
        }
        // A virtual machine's coarse clock may stall and then leap, which the exact one shows up.
        let at_most = checkpoint.map_or(seconds, |usage| usage.at.elapsed().as_secs_f64());
        let is_long = |seconds: &f64| *seconds > 1.5 * tick;
        let expected = || Some(self.estimate(bucket, work, candidate)?.seconds);
        let seconds = Some(seconds.min(at_most)).filter(is_long);
        let seconds = seconds.and_then(|seconds| correct(checkpoint, seconds, expected()));
        if let Some(seconds) = seconds.filter(is_long) {
            let (calls, depth) = (0.0, 0);
            self.record_sample(
                bucket,
                Sample {
                    candidate,
                    work,
                    seconds,
                    calls,
                    depth,
                },
            );
        }
    }
}

#[inline]
fn correct(checkpoint: Option<Usage>, seconds: f64, expected: Option<f64>) -> Option<f64> {
    let is_overrun = seconds > OVERRUN * expected.unwrap_or(0.0) + OVERRUN_SECONDS;
    let Some((before, now)) = checkpoint
        .filter(|_| is_overrun)
        .and_then(|it| Some((it, system::usage()?)))
    else {
        return Some(seconds);
    };
    CHECKPOINT.set(Some(now));
    let on_cpu = now.cpu_seconds - before.cpu_seconds;
    // Not `clamp`, whose panic would link the code that prints floats.
    let off_cpu = ((now.at - before.at).as_secs_f64() - on_cpu)
        .max(0.0)
        .min(seconds);
    let preemptions = (now.preemptions - before.preemptions) as f64;
    let is_outlier = expected.is_some_and(|it| LEAST_ON_CPU * seconds > it);
    let (preempted, least) = match now.waits == before.waits {
        true if preemptions == 0.0 => return Some(seconds),
        true => (off_cpu, (LEAST_ON_CPU * seconds).min(1e-3)),
        // The wait may have been before the call, as a worker's sleep is, and the pre-emption in it.
        // So what is left over is believed only if it is as long as a disaster.
        false if is_outlier && preemptions > 0.0 => (
            off_cpu.min(preemptions * MOST_PREEMPTED_SECONDS),
            DISASTER_SECONDS,
        ),
        false => (0.0, 0.0),
    };
    let most_wait = expected.map_or(f64::INFINITY, |it| {
        (MOST_WAIT_RATIO * it).max(MOST_WAIT_SECONDS)
    });
    Some(seconds - off_cpu + (off_cpu - preempted).min(most_wait)).filter(|&own| own > least)
}

#[cfg(target_os = "linux")]
mod system {
    use std::mem::MaybeUninit;
    use std::time::Instant;

    use super::Usage;

    type Query = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

    #[inline(always)]
    fn nanos(query: Query, clock: libc::clockid_t) -> u64 {
        let mut time = MaybeUninit::<libc::timespec>::zeroed();
        // SAFETY: both queries only write to the `timespec`, which is valid as zeros if they fail.
        let time = unsafe {
            query(clock, time.as_mut_ptr());
            time.assume_init()
        };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }

    #[inline(always)]
    pub fn coarse_nanos() -> u64 {
        nanos(libc::clock_gettime, libc::CLOCK_MONOTONIC_COARSE)
    }

    pub fn tick_seconds() -> f64 {
        nanos(libc::clock_getres, libc::CLOCK_MONOTONIC_COARSE) as f64 * 1e-9
    }

    #[allow(clippy::useless_conversion, reason = "a `c_long` may have 32 bits")]
    #[inline]
    pub fn usage() -> Option<Usage> {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: it only writes to the `rusage`, which is valid as zeros.
        let (status, usage) = unsafe {
            let status = libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            (status, usage.assume_init())
        };
        // The times in `usage` are as old as the last tick.
        let cpu = nanos(libc::clock_gettime, libc::CLOCK_THREAD_CPUTIME_ID);
        (status == 0 && cpu != 0).then(|| Usage {
            at: Instant::now(),
            cpu_seconds: cpu as f64 * 1e-9,
            waits: usage.ru_nvcsw.into(),
            preemptions: usage.ru_nivcsw.into(),
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::sync::LazyLock;
    use std::time::Instant;

    const TICK_NANOS: u64 = 1 << 22;

    pub fn coarse_nanos() -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64 / TICK_NANOS * TICK_NANOS
    }

    pub fn tick_seconds() -> f64 {
        TICK_NANOS as f64 * 1e-9
    }

    pub fn usage() -> Option<super::Usage> {
        None
    }
}
