//! The linear program that finds the split with which all contexts end soonest.
//!
//! For one kind of call in each context `c`, with work `W` and speeds `v`, it is
//!
//! ```text
//! maximise 1/t, where  cores[c] * v_core[c] + gpus[c] * v_gpu[c] >= W[c] / t  for each c,
//!                      and the cores and GPUs add up to no more than there are.
//! ```
//!
//! Here each lot of a context's calls has a row of that form, since a GPU speeds some up more than
//! others. A context also stays within its limits, and uses no more workers than its parallelism.

use super::Situation;
use super::simplex::Program;

/// A lot that is a smaller part of the time than this would only add rounding errors.
const NEGLIGIBLE: f64 = 1e-4;

/// The best split, in fractions of workers.
pub(super) struct Optimum {
    pub(super) seconds: f64,
    /// How many GPUs each context keeps busy.
    pub(super) gpus: Vec<f64>,
}

/// Solves it for the part `left[c]` of each context's remaining work. `None` if some of that cannot
/// run at all, or the solver fails.
pub(super) fn solve(situation: &Situation, left: &[f64]) -> Option<Optimum> {
    let members = || situation.members.iter().zip(left);
    // No context can end sooner than with all that it may have, so the rate is at most one.
    let alone = members().filter(|(_, left)| **left > 0.0);
    let alone = alone.map(|(member, left)| member.seconds_with(member.most) * left);
    let unit = alone.fold(0.0, f64::max);
    if unit == 0.0 || unit.is_infinite() {
        let gpus = vec![0.0; left.len()];
        return (unit == 0.0).then_some(Optimum { seconds: 0.0, gpus });
    }

    let mut program = Program::default();
    let rate = program.variable();
    program.at_most(vec![(rate, 1.0)], 1.0);
    let (mut all_cores, mut all_gpus, mut gpu_use) = (Vec::new(), Vec::new(), Vec::new());
    for (member, &left) in members() {
        // The workers that each lot takes. What the cores do not get through, the GPUs do.
        let (mut on_cores, mut on_gpus) = (Vec::new(), Vec::new());
        for lot in member.remaining.lots() {
            let (core, gpu) = (lot.core * left / unit, lot.gpu * left / unit);
            if left == 0.0 || core.min(gpu) < NEGLIGIBLE {
                continue;
            }
            if gpu.is_infinite() {
                on_cores.push((rate, core));
            } else if core.is_infinite() {
                on_gpus.push((rate, gpu));
            } else {
                let by_cores = program.variable();
                program.at_most(vec![(by_cores, 1.0), (rate, -1.0)], 0.0);
                on_cores.push((by_cores, core));
                on_gpus.extend([(rate, gpu), (by_cores, -gpu)]);
            }
        }
        let on_both = [&on_cores[..], &on_gpus].concat();
        program.at_most(on_both, member.parallelism.max(1) as f64);
        gpu_use.push(on_gpus.clone());

        let (least, most) = (member.least, member.most);
        for (mut taken, least, most, all) in [
            (on_cores, least.cores, most.cores, &mut all_cores),
            (on_gpus, least.gpus, most.gpus, &mut all_gpus),
        ] {
            let above_least = program.variable();
            program.at_most(vec![(above_least, 1.0)], most as f64 - least as f64);
            taken.push((above_least, -1.0));
            program.at_most(taken, least as f64);
            all.push((above_least, 1.0));
        }
    }
    let (mut cores, mut gpus) = (situation.total.cores as f64, situation.total.gpus as f64);
    for member in &situation.members {
        cores -= member.least.cores as f64;
        gpus -= member.least.gpus as f64;
    }
    program.at_most(all_cores, cores);
    program.at_most(all_gpus, gpus);

    let values = program.maximise(rate)?;
    let busy = |terms: &Vec<(usize, f64)>| -> f64 {
        let workers = |&(variable, workers): &(usize, f64)| values[variable] * workers;
        terms.iter().map(workers).sum()
    };
    (values[rate] > 0.0).then(|| Optimum {
        seconds: unit / values[rate],
        gpus: gpu_use.iter().map(busy).collect(),
    })
}
