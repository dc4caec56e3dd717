//! One call of a skeleton: how it should run, and what is learned from it.

use std::panic::Location;

use variflow_core::engine::current_width;
use variflow_dispatch::choose::control::is_frozen;

use super::call_site::{CallSite, Key, size_class};
use super::clock::{self, Laps};
use super::machine::machine;
use super::race::Side;
use crate::skeleton::plan::{Form, Machine, Memory, Plan, Sample, Start, Tuning, Work, Workload};

/// Where a skeleton was written, and what the user said about running it.
#[derive(Clone, Debug)]
pub struct CallOptions {
    pub(in crate::skeleton) location: &'static Location<'static>,
    pub(in crate::skeleton) plan: Option<Plan>,
    pub(in crate::skeleton) tuning: Tuning,
    /// Seconds for each item, to go by until there is a measurement.
    pub(in crate::skeleton) estimate: Option<f64>,
}

/// How a call runs.
pub enum Route<'a> {
    /// As one loop on this thread.
    Inline,
    /// By the user's plan, or that of frozen models.
    Fixed(Plan),
    /// By a plan that is measured and may be rewritten.
    Adaptive(Planner<'a>),
}

impl Route<'_> {
    #[inline]
    fn by(plan: Plan) -> Self {
        match plan {
            Plan::Sequential => Self::Inline,
            plan => Self::Fixed(plan),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    call: &'a CallOptions,
    site: &'static CallSite,
    pub form: Form,
    pub items: usize,
}

impl CallOptions {
    #[inline]
    pub(in crate::skeleton) fn at(location: &'static Location<'static>) -> Self {
        Self {
            location,
            plan: None,
            tuning: Tuning::DEFAULT,
            estimate: None,
        }
    }

    /// The route of job `J`, over `items`.
    #[inline]
    pub(in crate::skeleton) fn route<J>(&self, form: Form, items: usize) -> Route<'_> {
        match self.planner::<J>(form, items) {
            Ok(planner) if form != Form::Tree && planner.site.is_untimed(self.stamp()) => {
                Route::Inline
            }
            Ok(planner) if is_frozen() => Route::by(planner.frozen_plan()),
            Ok(planner) => Route::Adaptive(planner),
            Err(plan) => Route::by(plan),
        }
    }

    /// Leave to go untimed holds for one tuning, until the coarse clock ticks. So a busy site is
    /// measured every few milliseconds, and straight after a call that was slow.
    #[inline]
    fn stamp(&self) -> u64 {
        (self.tuning.fingerprint() ^ clock::tick() << 1) | 1
    }

    /// The call's planner or, if there is nothing to choose, its plan.
    #[inline]
    pub(in crate::skeleton) fn planner<J>(
        &self,
        form: Form,
        items: usize,
    ) -> Result<Planner<'_>, Plan> {
        if let Some(plan) = self.plan.filter(|plan| plan.suits(form)) {
            return Err(plan);
        }
        let width = current_width() as usize;
        if width <= 1 || (items <= 1 && form != Form::Tree) {
            return Err(Plan::Sequential);
        }
        let job = name_of::<J>();
        let key = Key {
            location: self.location,
            job,
            width,
            size: size_class(items),
        };
        Ok(Planner {
            call: self,
            site: CallSite::of(key, form),
            form,
            items,
        })
    }
}

/// Not inlined, so that every call gets the same copy of the name and compares only addresses.
#[inline(never)]
fn name_of<J>() -> &'static str {
    std::any::type_name::<J>()
}

impl Planner<'_> {
    pub fn tuning(&self) -> &Tuning {
        &self.call.tuning
    }

    pub fn machine(&self) -> Machine {
        machine(self.site.width())
    }

    pub fn workload(&self, work: Work) -> Workload {
        Workload {
            form: self.form,
            items: self.items,
            work,
            machine: self.machine(),
        }
    }

    pub fn is_measured(&self) -> bool {
        match is_frozen() {
            true => self.site.frozen(self.form).memory.work().is_some(),
            false => self.site.memory().work().is_some(),
        }
    }

    /// The plan with which the call would begin, and the workload that this goes by.
    pub fn preview(&self) -> (Plan, Option<Workload>) {
        if is_frozen() {
            let (frozen, items) = (self.site.frozen(self.form), self.items);
            let workload = frozen.workload(self.form, self.call.estimate);
            return (
                self.frozen_plan(),
                workload.map(|it| Workload { items, ..it }),
            );
        }
        let (start, workload) = self.start_from(&self.site.memory(), None);
        (start.plan, workload)
    }

    fn frozen_plan(&self) -> Plan {
        let frozen = self.site.frozen(self.form);
        frozen.plan(self.form, self.call.estimate, self.tuning())
    }

    fn start_from(&self, memory: &Memory, side: Option<Side>) -> (Start, Option<Workload>) {
        let parallel = side.map(|side| side.is_parallel);
        let workload = self.best_guess(memory).map(|work| self.workload(work));
        let start = workload.map(|workload| memory.start(&workload, self.tuning(), parallel));
        (start.unwrap_or(Start::BLIND), workload)
    }

    fn best_guess(&self, memory: &Memory) -> Option<Work> {
        let estimate = || Some(Work::even(self.form, self.call.estimate?));
        memory
            .work()
            .or_else(|| self.site.neighbours_work())
            .or_else(estimate)
    }

    /// A sequential call that looks like taking longer than this goes parallel.
    pub(super) fn patience(&self, start: &Start) -> f64 {
        let longest_task = self.tuning().range(&self.machine()).end;
        longest_task.max(4.0 * start.expected.unwrap_or(0.0))
    }

    /// Runs the call through `run`, and learns from its sample. A panic teaches nothing.
    pub(super) fn run<R>(&self, run: impl FnOnce(Start) -> (R, Sample)) -> R {
        let memory = self.site.memory();
        let side = memory
            .race(self.tuning())
            .map(|leads| self.site.race().next(self.items, leads));
        let (start, _) = self.start_from(&memory, side);
        let mut laps = Laps::start();
        let (result, sample) = run(start);
        self.learn(sample, side, laps.lap());
        result
    }

    fn learn(&self, sample: Sample, side: Option<Side>, seconds: f64) {
        let mut memory = self.site.memory();
        let parallel_leads =
            side.and_then(|side| self.site.race().record(side, self.items, seconds));
        // A trial finds the caches as the other side left them.
        if matches!(sample, Sample::Escaped) || side.is_none_or(|side| !side.is_trial) {
            memory.measure(sample, Work::even(self.form, 0.0), self.items);
        }
        let changed = memory.work().is_some_and(|work| {
            memory.review(
                &self.workload(work),
                self.tuning(),
                parallel_leads,
                clock::now(),
            )
        });
        self.site.remember(memory, changed.then_some(seconds));
        let is_racing = memory.race(self.tuning()).is_some() && parallel_leads.is_none();
        let untimed = memory.may_go_untimed(self.items) && !is_racing;
        self.site.set_untimed(untimed.then(|| self.call.stamp()));
    }
}
