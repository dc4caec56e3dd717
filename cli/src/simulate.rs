//! `variflow simulate`

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;
use variflow::Result;
use variflow::schedule::{Eager, Heft, Priority, Stealing};
use variflow::simulate::{Cost, Graph, Machine, Network, Simulation};
use variflow_core::trace::{Call, Trace};

use crate::output::{self, duration, invalid};

#[derive(clap::Args)]
pub struct Options {
    /// The file that VARIFLOW_TRACE named
    trace: PathBuf,
    /// The machine, as `variflow platform --toml` prints one
    #[arg(long, value_name = "FILE", required_unless_present = "cores")]
    platform: Option<PathBuf>,
    /// This many cores instead
    #[arg(long, value_name = "N")]
    cores: Option<usize>,
    /// This many GPUs instead
    #[arg(long, value_name = "N")]
    gpus: Option<usize>,
    /// For the trace of a cluster, the latency between its machines [default: 5e-6]
    #[arg(long, value_name = "SECONDS")]
    latency: Option<f64>,
    /// For the trace of a cluster, the bandwidth of each machine [default: 1e10]
    #[arg(long, value_name = "BYTES_A_SECOND")]
    bandwidth: Option<f64>,
    /// Every context's scheduler
    #[arg(long, value_enum, default_value_t)]
    scheduler: Scheduler,
    /// What a call takes on a GPU, where the trace does not tell
    #[arg(long, value_name = "COMPONENT=SECONDS", value_parser = assignment)]
    gpu_cost: Vec<(String, f64)>,
    /// What a call takes on a core, where the trace does not tell
    #[arg(long, value_name = "COMPONENT=SECONDS", value_parser = assignment)]
    core_cost: Vec<(String, f64)>,
    /// How many times as fast as a core a GPU is, where the trace has only one of them
    #[arg(long, value_name = "COMPONENT=FACTOR", value_parser = assignment)]
    gpu_speedup: Vec<(String, f64)>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Scheduler {
    #[default]
    Heft,
    Eager,
    Stealing,
    Priority,
}

fn assignment(text: &str) -> Result<(String, f64), &'static str> {
    let (name, number) = text.rsplit_once('=').ok_or("it has no `=`")?;
    Ok((
        name.into(),
        number
            .parse()
            .map_err(|_| "what follows `=` is not a number")?,
    ))
}

pub fn run(options: &Options, json: bool) -> Result<()> {
    let base = options
        .platform
        .as_ref()
        .map_or_else(|| Machine::new(1, 0), Machine::read)?;
    let (cores, gpus) = (
        options.cores.unwrap_or(base.cores()),
        options.gpus.unwrap_or(base.gpus()),
    );
    let machine = base.resized(cores, gpus)?;
    let trace = output::read_trace(&options.trace)?;
    let recorded = span(trace.tasks()).ok_or_else(|| invalid("the trace has no task calls"))?;
    let graph = options.graph(&trace)?;

    let lacking = |on_gpu| options.without_cost(&trace, on_gpu);
    let (no_core_cost, no_gpu_cost) = (
        lacking(false),
        if gpus > 0 { lacking(true) } else { Vec::new() },
    );
    let advice = |worker, option, names: &[&str]| {
        let names = names.join("`, `");
        format!(
            "the trace has no {worker} cost for `{names}`; give one with {option} or --gpu-speedup"
        )
    };
    if gpus == 0 && !no_core_cost.is_empty() {
        return Err(invalid(advice("core", "--core-cost", &no_core_cost)));
    }
    if !no_gpu_cost.is_empty() && no_gpu_cost.len() == components(trace.tasks().iter()).len() {
        return Err(invalid(advice("GPU", "--gpu-cost", &no_gpu_cost)));
    }

    let (mut simulation, machines) = (Simulation::new(&graph, &machine), trace.ranks.len().max(1));
    if machines > 1 {
        let network = Network::new(machines);
        let network = options.latency.into_iter().fold(network, Network::latency);
        simulation = simulation.network(
            options
                .bandwidth
                .into_iter()
                .fold(network, Network::bandwidth),
        );
    } else if options.latency.or(options.bandwidth).is_some() {
        return Err(invalid(
            "--latency and --bandwidth need the trace of several ranks",
        ));
    }
    let bar = output::progress(1).with_message("simulating");
    bar.enable_steady_tick(std::time::Duration::from_millis(250));
    let outcome = match options.scheduler {
        Scheduler::Heft => simulation.scheduler(Heft::default),
        Scheduler::Eager => simulation.scheduler(Eager::default),
        Scheduler::Stealing => simulation.scheduler(Stealing::default),
        Scheduler::Priority => simulation.scheduler(Priority::default),
    }
    .run()?;
    drop(bar);
    let bound = match machines {
        1 => graph.lower_bound(&machine)?,
        // One machine with all their workers is no slower, if there can be one so large.
        _ => machine
            .resized(cores * machines, gpus * machines)
            .map_or(Ok(0.0), |all| graph.lower_bound(&all))?,
    };
    if json {
        return output::print_json(&json!({
            "calls": graph.calls(),
            "machines": machines,
            "cores": cores,
            "gpus": gpus,
            "recorded_seconds": recorded,
            "simulated_seconds": outcome.seconds,
            "lower_bound_seconds": bound,
            "bytes_moved": outcome.bytes_moved,
            "messages": outcome.messages,
            "bytes_sent": outcome.bytes_sent,
            "core_utilisation": outcome.core_utilisation,
            "gpu_utilisation": outcome.gpu_utilisation,
            "no_core_cost": no_core_cost,
            "no_gpu_cost": no_gpu_cost,
        }));
    }
    let (calls, recorded, bound) = (graph.calls(), duration(recorded), duration(bound));
    let mut text = format!(
        "{calls} calls, recorded in {recorded}\ncores: {cores}, GPUs: {gpus}; no scheduler could beat {bound}\n{outcome}"
    );
    for (worker, option, names) in [
        ("core", "--core-cost", no_core_cost),
        ("GPU", "--gpu-cost", no_gpu_cost),
    ] {
        if !names.is_empty() {
            text += &format!("\nnote: {}", advice(worker, option, &names));
        }
    }
    output::print(text)
}

impl Options {
    fn graph(&self, trace: &Trace) -> Result<Graph> {
        let mut graph = trace.graph();
        for (component, seconds) in &self.core_cost {
            graph.assume_cost(component, Cost::new().core(*seconds))?;
        }
        for (component, seconds) in &self.gpu_cost {
            graph.assume_cost(component, Cost::new().gpu(*seconds))?;
        }
        for (component, factor) in &self.gpu_speedup {
            graph.assume_speedup(component, *factor)?;
        }
        Ok(graph)
    }

    /// The components that never ran on that kind of worker, and have been given no cost for it.
    fn without_cost<'a>(&self, trace: &'a Trace, on_gpu: bool) -> Vec<&'a str> {
        let measured = components(
            trace
                .tasks()
                .iter()
                .filter(|call| call.gpu.is_some() == on_gpu),
        );
        let costs = if on_gpu {
            &self.gpu_cost
        } else {
            &self.core_cost
        };
        let is_given = |name: &str| {
            costs
                .iter()
                .chain(&self.gpu_speedup)
                .any(|given| given.0 == name)
        };
        let all = components(trace.tasks().iter());
        all.difference(&measured)
            .copied()
            .filter(|name| !is_given(name))
            .collect()
    }
}

fn components<'a>(calls: impl Iterator<Item = &'a Call>) -> BTreeSet<&'a str> {
    calls.map(|call| &*call.component).collect()
}

fn span(calls: &[Call]) -> Option<f64> {
    let start = calls
        .iter()
        .map(|call| call.interval.start)
        .reduce(f64::min)?;
    Some(
        calls
            .iter()
            .map(|call| call.interval.end())
            .fold(start, f64::max)
            - start,
    )
}
