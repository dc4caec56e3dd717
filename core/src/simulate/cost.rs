//! What one call takes on each kind of worker.

/// The longest that anything in a graph may take: about 30 years.
pub(super) const MOST_SECONDS: f64 = 1e9;

/// A call's seconds on each kind of worker. It has no variant for a kind that is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Cost {
    pub(super) core: Option<f64>,
    /// The seconds, and on how many cores.
    pub(super) team: Option<(f64, u32)>,
    pub(super) gpu: Option<f64>,
}

impl Cost {
    /// It runs nowhere yet.
    pub const fn new() -> Self {
        Self {
            core: None,
            team: None,
            gpu: None,
        }
    }

    /// On one core.
    pub const fn core(mut self, seconds: f64) -> Self {
        self.core = Some(seconds);
        self
    }

    /// As a parallel variant on `cores` cores.
    ///
    /// On another number it follows Amdahl's law through this and the cost on one core. Without
    /// that, it is taken to scale perfectly.
    pub const fn parallel(mut self, seconds: f64, cores: usize) -> Self {
        let fits = cores <= u32::MAX as usize;
        self.team = Some((seconds, if fits { cores as u32 } else { u32::MAX }));
        self
    }

    /// On a GPU that has its operands.
    pub const fn gpu(mut self, seconds: f64) -> Self {
        self.gpu = Some(seconds);
        self
    }

    /// The parallel variant's seconds on `width` cores.
    pub(super) fn on_team(&self, width: usize) -> Option<f64> {
        let (seconds, cores) = self.team?;
        let (cores, width) = (f64::from(cores), width.max(1) as f64);
        let divisible = match self.core {
            Some(alone) if cores > 1.0 => (alone - seconds) * cores / (cores - 1.0),
            _ => f64::INFINITY,
        };
        let divisible = divisible.clamp(0.0, seconds * cores);
        Some(seconds + divisible * (1.0 / width - 1.0 / cores))
    }

    /// The least time that it keeps cores busy for, added up over them.
    pub(super) fn core_seconds(&self) -> Option<f64> {
        self.core
            .into_iter()
            .chain(self.on_team(1))
            .reduce(f64::min)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let all = [self.core, self.team.map(|team| team.0), self.gpu];
        let mut all = all.into_iter().flatten();
        match all.find(|seconds| !(0.0..=MOST_SECONDS).contains(seconds)) {
            Some(seconds) => Err(format!("has a cost of {seconds} seconds")),
            None if self.team.is_some_and(|team| team.1 == 0) => {
                Err("has a parallel cost on 0 cores".into())
            }
            None if *self == Self::new() => Err("has no cost for any kind of worker".into()),
            None => Ok(()),
        }
    }
}
