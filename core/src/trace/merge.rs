//! Puts the traces of a cluster's ranks together.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::{Interval, Trace, owner_of};
use crate::{Error, ErrorKind, Result};

/// A process that joined a cluster.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rank {
    /// Its own.
    pub number: u32,
    /// How many ranks there were.
    pub of: u32,
    /// When it joined, which all ranks do at once.
    pub joined: f64,
}

/// Where a rank writes the trace that is asked for as `path`: `run.json` becomes `run.rank-3.json`.
pub(crate) fn path_of_rank(path: &Path, rank: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".rank-{rank}"));
    if let Some(extension) = path.extension() {
        name.extend([".".as_ref(), extension]);
    }
    path.with_file_name(name)
}

impl Trace {
    /// The latest run whose `VARIFLOW_TRACE` was `path`, from files that are each got by `read`.
    pub fn of_run(path: &Path, mut read: impl FnMut(&Path) -> Result<Self>) -> Result<Self> {
        let written = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        match (written(&path_of_rank(path, 0)), written(path)) {
            (ranks @ Some(_), alone) if ranks >= alone => Self::of_ranks(path, read),
            _ => read(path),
        }
    }

    /// Their clocks are set alike at the moment of joining. Tracks and contexts are named by rank.
    fn of_ranks(path: &Path, mut read: impl FnMut(&Path) -> Result<Self>) -> Result<Self> {
        let (mut whole, mut size) = (Self::default(), None);
        for number in 0.. {
            let path = path_of_rank(path, number);
            let part = read(&path)?;
            let is_expected =
                |it: &&Rank| it.number == number && *size.get_or_insert(it.of) == it.of;
            let Some(&rank) = part.ranks.first().filter(is_expected) else {
                let message = format!("{} is not rank {number} of that run", path.display());
                return Err(Error::new(ErrorKind::InvalidInput, message));
            };
            whole.add(part, rank);
            if number + 1 >= rank.of {
                break;
            }
        }
        whole
            .calls
            .sort_by_key(|it| (it.serial.is_none(), it.serial));
        whole.resizes.sort_by(|a, b| a.time.total_cmp(&b.time));
        Ok(whole)
    }

    fn add(&mut self, mut part: Self, rank: Rank) {
        let shift = self
            .ranks
            .first()
            .map_or(0.0, |first| first.joined - rank.joined);
        let named = |name: &str| format!("rank {} {name}", rank.number);

        let mut tracks = BTreeMap::new();
        let mut renumber = |interval: &mut Interval| {
            interval.start += shift;
            interval.track = *tracks.entry(interval.track).or_insert_with_key(|old| {
                let new = self.tracks.len() as u32;
                let name = part.tracks.get(old).map_or("thread", String::as_str);
                self.tracks.insert(new, named(name));
                new
            });
        };
        let transfers = part.copies.iter_mut().chain(&mut part.messages);
        transfers.for_each(|transfer| renumber(&mut transfer.interval));
        part.calls
            .iter_mut()
            .for_each(|call| renumber(&mut call.interval));

        // The other buffers are each rank's own.
        let mut buffers = HashMap::new();
        for operand in part.calls.iter_mut().flat_map(|call| &mut call.operands) {
            if owner_of(operand.0).is_none() {
                let new = buffers.len() as u64 * u64::from(rank.of) + u64::from(rank.number);
                operand.0 = *buffers.entry(operand.0).or_insert(new);
            }
        }
        for resize in &mut part.resizes {
            (resize.context, resize.time) = (named(&resize.context).into(), resize.time + shift);
        }
        part.calls
            .iter_mut()
            .for_each(|call| call.rank = Some(rank.number));
        self.calls.append(&mut part.calls);
        self.copies.append(&mut part.copies);
        self.messages.append(&mut part.messages);
        self.resizes.append(&mut part.resizes);
        self.evictions = self.evictions.saturating_add(part.evictions);
        self.is_cut_short |= part.is_cut_short;
        self.ranks.push(rank);
    }
}
