//! Predicts the tasks of a plan from what the work has been measured to cost. Times are seconds.

use std::ops::Range;

use super::{DEEPEST, Plan};

/// A profile tells this many stretches of the input apart.
pub const BINS: usize = 32;

/// A node of a tree is timed around its division and its combination, and is joined.
const NODE_IN_TASKS: f64 = 5.0;

/// The kinds of skeleton, which have different equations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Items in any order.
    Map,
    /// Items whose neighbours are best kept together.
    Fold,
    /// A divide-and-conquer.
    Tree,
}

/// What running in parallel costs here.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub width: usize,
    /// To hand out and time one task.
    pub task: f64,
    /// To wake the team and hear back from it.
    pub start: f64,
}

/// The cost of one item, in each stretch of the input.
pub type Profile = [f32; BINS];

/// What a skeleton's work costs on one core, and how that is spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Items(Profile),
    Tree {
        seconds: f64,
        /// The factor by which each level multiplies the tasks.
        branching: f64,
        /// The share of a node's cost that its heaviest part has.
        heaviest: f64,
    },
}

/// Everything that a prediction goes by. A tree counts as one item.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub form: Form,
    pub items: usize,
    pub work: Work,
    pub machine: Machine,
}

/// The tasks of a plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    pub tasks: f64,
    pub mean: f64,
    pub longest: f64,
    /// From the call to its return.
    pub seconds: f64,
}

impl Machine {
    /// A usual one, for where nothing may hang on a timing.
    pub fn assumed(width: usize) -> Self {
        Self {
            width,
            task: 50e-9,
            start: 10e-6,
        }
    }
}

impl Work {
    /// Work of which only the cost for each item is known.
    pub fn even(form: Form, seconds: f64) -> Self {
        match form {
            Form::Tree => Self::Tree {
                seconds,
                branching: 2.0,
                heaviest: 0.6,
            },
            _ => Self::Items([seconds as f32; BINS]),
        }
    }

    /// The cost of an average item.
    pub fn mean(&self) -> f64 {
        match self {
            Self::Items(profile) => f64::from(profile.iter().sum::<f32>()) / BINS as f64,
            Self::Tree { seconds, .. } => *seconds,
        }
    }

    /// The cost of an item in the dearest stretch.
    pub fn peak(&self) -> f64 {
        match self {
            Self::Items(profile) => profile.iter().copied().fold(0.0, f32::max).into(),
            Self::Tree { seconds, .. } => *seconds,
        }
    }

    /// The same spread about another mean.
    pub fn with_mean(mut self, mean: f64) -> Self {
        let before = self.mean();
        match &mut self {
            Self::Items(profile) if before > 0.0 => {
                *profile = profile.map(|cost| (f64::from(cost) / before * mean) as f32);
            }
            Self::Items(profile) => profile.fill(mean as f32),
            Self::Tree { seconds, .. } => *seconds = mean,
        }
        self
    }

    /// The lower of two measurements, place by place: being preempted only ever adds time.
    pub fn least(self, other: Self) -> Self {
        match (self, other) {
            (Self::Items(a), Self::Items(b)) => {
                Self::Items(std::array::from_fn(|i| a[i].min(b[i])))
            }
            _ => self.with_mean(self.mean().min(other.mean())),
        }
    }
}

impl Workload {
    /// The cost on one core.
    pub fn total(&self) -> f64 {
        self.work.mean() * self.items as f64
    }

    pub fn predict(&self, plan: Plan) -> Prediction {
        let Machine { width, task, start } = self.machine;
        let (items, mut total) = (self.items.max(1), self.total());
        let (tasks, longest, overhead) = match (plan, &self.work) {
            (Plan::Sequential, _) => {
                return Prediction {
                    tasks: 1.0,
                    mean: total,
                    longest: total,
                    seconds: total,
                };
            }
            (
                _,
                &Work::Tree {
                    branching,
                    heaviest,
                    ..
                },
            ) => {
                let depth = plan.depth().min(DEEPEST).cast_signed();
                (
                    branching.powi(depth),
                    total * heaviest.powi(depth),
                    NODE_IN_TASKS * task,
                )
            }
            (Plan::Strided(tasks), _) => {
                // An item taken alone has its own call and its own cache line.
                total += items as f64 * task;
                let tasks = tasks.clamp(1, items) as f64;
                (tasks, total.min(total / tasks + self.work.peak()), task)
            }
            (_, Work::Items(profile)) => {
                let grain = plan.grain(items);
                (
                    items.div_ceil(grain) as f64,
                    dearest_run(profile, grain, items),
                    task,
                )
            }
        };
        // While the last task runs, the other cores have on average half of it to wait.
        let cores = tasks.min(width as f64);
        let shared = (total + tasks * overhead) / cores + longest * (1.0 - 1.0 / cores) / 2.0;
        let seconds = start + shared.max(longest);
        Prediction {
            tasks,
            mean: total / tasks,
            longest,
            seconds,
        }
    }
}

/// The cost of the dearest `run` neighbours among `items`.
fn dearest_run(profile: &Profile, run: usize, items: usize) -> f64 {
    let span = (run as f64 / items as f64 * BINS as f64) as usize;
    let span = span.clamp(1, BINS);
    let sums = profile
        .windows(span)
        .map(|window| window.iter().sum::<f32>());
    f64::from(sums.fold(0.0, f32::max)) / span as f64 * run as f64
}

impl Prediction {
    /// The factor by which the tasks miss `target`: one if they fall inside it.
    pub fn miss(&self, target: &Range<f64>) -> f64 {
        (target.start / self.mean).max(1.0) * (self.longest / target.end).max(1.0)
    }
}
