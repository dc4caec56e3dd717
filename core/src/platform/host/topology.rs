//! Cores, sockets and NUMA nodes.

use std::collections::HashSet;
use std::num::NonZero;
use std::sync::OnceLock;

use super::{members, read};
use crate::platform::Provider;

pub(super) static PROVIDER: Provider = Provider {
    keys: &[
        "numCores",
        "numLogicalCores",
        "numPhysicalCores",
        "numSockets",
        "numNumaNodes",
    ],
    probe: |key, _| {
        let count = match key {
            "numCores" => usable_cores(),
            "numLogicalCores" => online("cpu")?.len(),
            "numPhysicalCores" => distinct("thread_siblings_list")?,
            "numSockets" => distinct("physical_package_id")?,
            _ => online("node").map_or(1, |nodes| nodes.len()),
        };
        Some(count.into())
    },
};

/// The cores in the affinity mask, or fewer under a cgroup's CPU quota, when first asked.
pub fn usable_cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// The numbers of the machine's `cpu`s or `node`s.
pub(super) fn online(kind: &str) -> Option<Vec<usize>> {
    Some(members(&read(format!("/sys/devices/system/{kind}/online"))?).collect())
}

/// How many different values the cores have for one part of their topology.
fn distinct(part: &str) -> Option<usize> {
    let value = |cpu| read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{part}"));
    let values: Option<HashSet<_>> = online("cpu")?.into_iter().map(value).collect();
    Some(values?.len())
}
