//! How near two threads are to each other's caches.

use std::path::Path;
use std::sync::OnceLock;

use super::affinity;

/// A logical core's physical core, last-level cache and NUMA node, each as 16 bits that name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location(pub(crate) u64);

impl Location {
    /// Where this thread is running now. Where the system does not tell, all threads are alike.
    pub(crate) fn current() -> Self {
        static CORES: OnceLock<Vec<Location>> = OnceLock::new();
        let cores = CORES.get_or_init(|| {
            let count = affinity::allowed().last().map_or(0, |last| last + 1);
            (0..count).map(Self::of).collect()
        });
        let known = affinity::current_core().and_then(|core| cores.get(core));
        known.copied().unwrap_or_default()
    }

    /// Asks the system about a logical core.
    pub(crate) fn of(core: usize) -> Self {
        Self::read(format!("/sys/devices/system/cpu/cpu{core}").as_ref())
    }

    pub(crate) fn new(core: u16, cache: u16, node: u16) -> Self {
        Self(u64::from(core) | u64::from(cache) << 16 | u64::from(node) << 32)
    }

    /// 0 on one physical core, 1 under one cache, 2 in one NUMA node, and otherwise 3.
    pub(crate) fn distance(self, other: Self) -> u32 {
        (u64::BITS - (self.0 ^ other.0).leading_zeros()).div_ceil(16)
    }

    /// A group of logical cores is named by its first member.
    fn read(folder: &Path) -> Self {
        let first = |list: &str| {
            let text = std::fs::read_to_string(folder.join(list)).ok()?;
            text.trim().split([',', '-']).next()?.parse().ok()
        };
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        let node = entries.find_map(|entry| {
            let name = entry.file_name();
            name.to_str()?.strip_prefix("node")?.parse().ok()
        });
        Self::new(
            first("topology/thread_siblings_list").unwrap_or(0),
            first("cache/index3/shared_cpu_list").unwrap_or(0),
            node.unwrap_or(0),
        )
    }
}
