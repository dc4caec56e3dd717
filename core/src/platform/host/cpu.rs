//! The processor's name and instruction sets.

use variflow_dispatch::platform::cpu;

use super::{labelled, read};
use crate::platform::{Provider, Value};

pub(super) static IDENTITY: Provider = Provider {
    keys: &["arch", "cpuName", "cpuModel", "cpuMHz"],
    probe: |key, _| match key {
        "arch" => Some(std::env::consts::ARCH.into()),
        "cpuName" => name().map(Value::from),
        "cpuModel" => model().map(Value::from),
        _ => megahertz().map(Value::from),
    },
};

pub(super) static FEATURES: Provider = Provider {
    keys: cpu::FEATURES,
    probe: |key, _| cpu::has_feature(key).map(Value::from),
};

#[cfg(all(target_arch = "x86_64", not(miri)))]
#[allow(unused_unsafe, reason = "it is safe only in newer releases of Rust")]
fn cpuid(leaf: u32) -> std::arch::x86_64::CpuidResult {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::__cpuid(leaf) }
}

// The store asks for these in every process, and `/proc/cpuinfo` is slow with many cores.
#[cfg(all(target_arch = "x86_64", not(miri)))]
fn name() -> Option<String> {
    let leaves = 0x8000_0002..=0x8000_0004;
    if cpuid(0x8000_0000).eax < *leaves.end() {
        return None;
    }
    let words = leaves.map(cpuid).flat_map(|r| [r.eax, r.ebx, r.ecx, r.edx]);
    let bytes = words
        .flat_map(u32::to_le_bytes)
        .take_while(|&byte| byte != 0);
    Some(bytes.map(char::from).collect())
}

/// Family, model and stepping: virtual machines give many processors the same name.
#[cfg(all(target_arch = "x86_64", not(miri)))]
fn model() -> Option<String> {
    Some(format!("{:#x}", cpuid(1).eax))
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
fn name() -> Option<String> {
    Some(labelled(&read("/proc/cpuinfo")?, "model name")?.into())
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
fn model() -> Option<String> {
    read("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
}

fn megahertz() -> Option<u64> {
    if let Some(highest) = read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq") {
        return Some(highest.parse::<u64>().ok()? / 1000);
    }
    let current: f64 = labelled(&read("/proc/cpuinfo")?, "cpu MHz")?.parse().ok()?;
    Some(current.round() as u64)
}
