//! What the host is made of. A fact that this operating system does not give is missing.

mod compilers;
mod cpu;
mod links;
mod memory;
mod system;
mod topology;

use std::fs;
use std::path::Path;

use super::Provider;

pub use topology::usable_cores;

pub(super) static PROVIDERS: [&Provider; 8] = [
    &topology::PROVIDER,
    &cpu::IDENTITY,
    &cpu::FEATURES,
    &memory::PROVIDER,
    &links::PROVIDER,
    &system::PROVIDER,
    &compilers::PROVIDER,
    &POWER,
];

/// Nothing reports these, so only a platform file gives them. Listing them makes them known.
static POWER: Provider = Provider {
    keys: &["coreWatts", "gpuWatts"],
    probe: |_, _| None,
};

/// The text of one of Linux's `/sys` or `/proc` files.
fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// What follows the colon on the first line that has this label, as in `/proc/cpuinfo`.
fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    Some(fields.find(|field| field.0.trim() == label)?.1.trim())
}

/// The members of a list such as `0-3,8`.
fn members(list: &str) -> impl Iterator<Item = usize> {
    let ranges = list.split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    ranges.flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_has_ranges_and_single_members() {
        assert!(super::members("0-2,8,10-11").eq([0, 1, 2, 8, 10, 11]));
        assert_eq!(super::members("").count(), 0);
    }
}
