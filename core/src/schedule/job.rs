//! A call, as a scheduler holds it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// What a job stands for. Exactly one of the two methods is called.
pub(crate) trait Work: Send + Sync {
    /// Puts itself into `claimant`, if that is of the type that its maker uses.
    fn claim(self: Arc<Self>, claimant: &mut dyn Any);

    /// The scheduler has dropped the job.
    fn stray(self: Arc<Self>);
}

/// A ready call that is waiting for a worker.
pub struct Job {
    work: Option<Arc<dyn Work>>,
    component: &'static str,
    priority: i32,
    nanos: u32,
}

impl Job {
    #[inline]
    pub(crate) fn new(
        work: Arc<dyn Work>,
        component: &'static str,
        priority: i32,
        nanos: u32,
    ) -> Self {
        Self {
            work: Some(work),
            component,
            priority,
            nanos,
        }
    }

    #[inline]
    pub(crate) fn claim(mut self, claimant: &mut dyn Any) {
        if let Some(work) = self.work.take() {
            work.claim(claimant);
        }
    }

    /// The component's name.
    pub fn component(&self) -> &'static str {
        self.component
    }

    /// Higher should run sooner. It is zero unless the call set it.
    #[inline]
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// How long it should run, if the model knows. It may saturate, from about four seconds.
    pub fn predicted(&self) -> Option<Duration> {
        (self.nanos != 0).then(|| Duration::from_nanos(self.nanos.into()))
    }
}

impl Drop for Job {
    #[inline]
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            work.stray();
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("component", &self.component)
            .field("priority", &self.priority)
            .field("predicted", &self.predicted())
            .finish()
    }
}
