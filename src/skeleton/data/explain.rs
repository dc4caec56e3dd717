//! A skeleton's plan, in words.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use variflow_dispatch::choose::control::is_frozen;

use crate::skeleton::plan::{Form, Plan, Prediction};
use crate::skeleton::run::CallOptions;

/// A skeleton without its plan.
#[derive(Clone, Debug)]
pub struct Outline {
    name: &'static str,
    form: Form,
    items: usize,
    functions: String,
}

impl Outline {
    pub(super) fn new(
        name: &'static str,
        form: Form,
        items: usize,
        own: &[&str],
        stages: &[&str],
    ) -> Self {
        let mut functions: Vec<_> = own.iter().map(|name| short(name).to_owned()).collect();
        if !stages.is_empty() {
            let stages: Vec<_> = stages.iter().map(|name| short(name)).collect();
            functions.push(format!("({})", stages.join(" . ")));
        }
        Self {
            name,
            form,
            items,
            functions: functions.join(" "),
        }
    }
}

/// The last word of a function's path.
fn short(path: &str) -> &str {
    if path.ends_with("{{closure}}") {
        return "closure";
    }
    let end = if path.ends_with('>') {
        path.find('<')
    } else {
        None
    };
    let path = &path[..end.filter(|&end| end > 0).unwrap_or(path.len())];
    path.rsplit("::").next().unwrap_or(path)
}

/// A skeleton's plan and the prediction behind it. It prints like this:
///
/// ```text
/// par-map/chunk 412 (shade . escape_time) over 1000000 items
///   2428 tasks of 41µs, the longest 160µs; the target is 16µs to 164µs; measured
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    outline: Outline,
    plan: Plan,
    basis: Basis,
    tasks: Option<(Prediction, Range<f64>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Basis {
    Fixed,
    Unmeasured,
    Measured,
}

impl Explanation {
    pub(super) fn new<J>(outline: Outline, call: &CallOptions) -> Self {
        let planner = match call.planner::<J>(outline.form, outline.items) {
            Ok(planner) => planner,
            Err(plan) => {
                return Self {
                    outline,
                    plan,
                    basis: Basis::Fixed,
                    tasks: None,
                };
            }
        };
        let (plan, workload) = planner.preview();
        let tasks = workload.map(|it| (it.predict(plan), call.tuning.range(&it.machine)));
        let basis = if planner.is_measured() {
            Basis::Measured
        } else {
            Basis::Unmeasured
        };
        Self {
            outline,
            plan,
            basis,
            tasks,
        }
    }

    /// The plan.
    pub fn plan(&self) -> Plan {
        self.plan
    }

    /// Whether it rests on a measurement of this site at this size, in this run or a saved one.
    pub fn is_measured(&self) -> bool {
        self.basis == Basis::Measured
    }

    /// What an average task is predicted to cost, if there is anything to predict it from.
    pub fn task_cost(&self) -> Option<Duration> {
        self.tasks
            .as_ref()
            .map(|(prediction, _)| duration(prediction.mean))
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outline {
            name,
            form,
            items,
            functions,
        } = &self.outline;
        match self.plan {
            Plan::Sequential => write!(f, "{name}")?,
            Plan::Parallel => write!(f, "par-{name}")?,
            sized => write!(f, "par-{name}/{sized}")?,
        }
        if !functions.is_empty() {
            write!(f, " {functions}")?;
        }
        match (*name, form) {
            (_, Form::Tree) => {}
            ("fold", Form::Map) => write!(f, " over {items} blocks")?,
            _ => write!(f, " over {items} items")?,
        }
        write!(f, "\n  ")?;
        if let Some((tasks, target)) = &self.tasks {
            let [mean, longest, low, high] =
                [tasks.mean, tasks.longest, target.start, target.end].map(duration);
            match tasks.tasks {
                ..=1.0 => write!(f, "one task of {mean:.1?}")?,
                count => write!(
                    f,
                    "{count:.0} tasks of {mean:.1?}, the longest {longest:.1?}"
                )?,
            }
            write!(f, "; the target is {low:.0?} to {high:.0?}; ")?;
        }
        f.write_str(match self.basis {
            Basis::Fixed => "fixed",
            Basis::Measured if is_frozen() => "measured, and frozen",
            Basis::Measured => "measured",
            Basis::Unmeasured if is_frozen() => "not measured, and frozen",
            Basis::Unmeasured => "not measured yet",
        })
    }
}
