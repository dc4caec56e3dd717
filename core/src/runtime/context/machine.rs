//! Who holds which cores and GPUs, and what that leaves for the default context.

use std::cmp::Reverse;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::shared::Share;
use super::{Context, Shared, affinity};
use crate::order::Arrange;
use crate::runtime::call::ReadyList;
use crate::runtime::cpu::MOST_WORKERS;
use crate::runtime::settings::{self, Resolved};
use crate::runtime::{dispatch, gpu};
use crate::{Error, ErrorKind, Result};

/// What a builder has named.
#[derive(Clone, Debug, Default)]
pub(super) struct Wish {
    pub(super) cores: Option<Cores>,
    pub(super) workers: Option<usize>,
    pub(super) gpus: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(super) enum Cores {
    Count(usize),
    Named(Vec<usize>),
}

/// What a context holds. `None` is a share in everything.
#[derive(Clone)]
pub(super) struct Holding {
    pub(super) context: Arc<Shared>,
    pub(super) core_ids: Option<Vec<usize>>,
    pub(super) workers: Option<usize>,
    pub(super) gpu_mask: Option<u64>,
}

/// The default context is the first.
pub(super) static HOLDINGS: Mutex<Vec<Holding>> = Mutex::new(Vec::new());

/// Every live context.
pub(in crate::runtime) fn all() -> Vec<Arc<Shared>> {
    let holdings = HOLDINGS.lock();
    holdings
        .iter()
        .map(|held| Arc::clone(&held.context))
        .collect()
}

pub(super) fn open_default(settings: &Resolved) -> Context {
    let context = Shared::open("default".into(), settings.default_scheduler(), true);
    let mut holdings = HOLDINGS.lock();
    holdings.push(Holding::nothing(context.shared()));
    let share = what_is_left(&holdings, settings);
    context
        .shared()
        .take_share(share, &mut ReadyList::default());
    context
}

/// Gives a new or a live context what `wish` names.
pub(super) fn grant(context: &Shared, wish: Wish) -> Result<()> {
    let invalid = |problem: String| {
        let message = format!("context `{}`: {problem}", context.name);
        Error::new(ErrorKind::InvalidInput, message)
    };
    let gpu_mask = wish
        .gpus
        .as_deref()
        .map(gpu_mask)
        .transpose()
        .map_err(invalid)?;
    if let Some(workers) = wish.workers.filter(|&workers| workers > MOST_WORKERS) {
        return Err(invalid(format!(
            "{workers} workers are more than the {MOST_WORKERS} allowed"
        )));
    }

    let mut holdings = HOLDINGS.lock();
    let place = holdings.iter().position(|held| held.is(context));
    let mut new = match place {
        Some(0) => {
            return Err(invalid(
                "it has what the others leave, so resize those".into(),
            ));
        }
        Some(_) if context.oversight.is_on() => {
            return Err(invalid("it is under a hypervisor, so ask that".into()));
        }
        Some(place) => holdings[place].clone(),
        None => Holding::nothing(context),
    };
    if let Some(cores) = wish.cores {
        new.core_ids = Some(pick_cores(&holdings, &new, cores).map_err(invalid)?);
        new.workers = None;
    }
    new.workers = wish.workers.or(new.workers);
    new.gpu_mask = gpu_mask.or(new.gpu_mask);
    if new.core_ids.as_ref().is_some_and(Vec::is_empty) && new.workers.is_some_and(|n| n > 0) {
        return Err(invalid("workers need at least one core".into()));
    }

    if place.is_none() {
        holdings.push(Holding::nothing(context));
    }
    dispatch::all(replace(holdings, [new]));
    Ok(())
}

/// Gives what a context held back to the default one.
pub(super) fn release(context: &Shared) {
    crate::runtime::observe::resize(context, 0, 0);
    let mut holdings = HOLDINGS.lock();
    holdings.retain(|held| !held.is(context));
    dispatch::all(replace(holdings, []));
}

/// Gives live contexts their `new` holdings all at once, and the default one what that leaves.
/// Returns the calls to place again, which runs their conditions and so must hold no lock.
#[must_use]
pub(super) fn replace(
    mut holdings: MutexGuard<'_, Vec<Holding>>,
    new: impl IntoIterator<Item = Holding>,
) -> ReadyList {
    let mut ready = ReadyList::default();
    let Ok(settings) = settings::get() else {
        return ready;
    };
    for new in new {
        if let Some(held) = holdings.iter_mut().find(|held| held.is(&new.context)) {
            new.context.take_share(new.share(settings), &mut ready);
            *held = new;
        }
    }
    if let Some(default) = holdings.first() {
        let left = what_is_left(&holdings, settings);
        default.context.take_share(left, &mut ready);
    }
    mark_contested(&holdings);
    ready
}

/// To be called when a context first uses a GPU.
pub(in crate::runtime) fn review_sharing() {
    mark_contested(&HOLDINGS.lock());
}

/// Tells each context which of its GPUs another has named or is using, or a hypervisor may move.
fn mark_contested(holdings: &[Holding]) {
    let claim = |held: &Holding| {
        let in_use = held.context.gates.used() & held.context.gpu_mask();
        held.gpu_mask.unwrap_or(in_use)
    };
    for own in holdings {
        let others = holdings.iter().filter(|held| !held.is(&own.context));
        let contested = match own.context.oversight.is_on() {
            true => u64::MAX,
            false => others.fold(0, |mask, held| mask | claim(held)),
        };
        own.context.gates.set_contested(contested);
    }
}

impl Holding {
    fn nothing(context: &Shared) -> Self {
        Self {
            context: context.share(),
            core_ids: None,
            workers: None,
            gpu_mask: None,
        }
    }

    pub(super) fn is(&self, context: &Shared) -> bool {
        std::ptr::eq(&*self.context, context)
    }

    fn holds(&self, core: usize) -> bool {
        self.core_ids
            .as_ref()
            .is_some_and(|ids| ids.contains(&core))
    }

    fn share(&self, settings: &Resolved) -> Share {
        let cores = self.core_ids.as_ref().map_or(settings.cores, Vec::len);
        Share {
            core_ids: self
                .core_ids
                .as_deref()
                .unwrap_or(affinity::allowed())
                .to_vec(),
            workers: self.workers.unwrap_or(cores),
            gpu_mask: self.gpu_mask.unwrap_or(settings.gpu_mask()),
        }
    }
}

fn what_is_left(holdings: &[Holding], settings: &Resolved) -> Share {
    let mut share = holdings[0].share(settings);
    let is_free = |core: &usize| !holdings.iter().any(|held| held.holds(*core));
    let free: Vec<_> = share.core_ids.iter().copied().filter(is_free).collect();
    if !free.is_empty() {
        let held = share.core_ids.len() - free.len();
        share.workers = settings.cores.saturating_sub(held).max(1);
        share.core_ids = free;
    }
    let masks = holdings.iter().filter_map(|held| held.gpu_mask);
    let held = masks.fold(0, |all, mask| all | mask);
    if held != 0 && (held.count_ones() as usize) < gpu::all().len() {
        share.gpu_mask &= !held;
    }
    share
}

fn pick_cores(holdings: &[Holding], own: &Holding, cores: Cores) -> Result<Vec<usize>, String> {
    let allowed = affinity::allowed();
    let mut ids = match cores {
        Cores::Named(ids) => match ids.iter().find(|id| !allowed.contains(id)) {
            Some(id) => return Err(format!("there is no core {id}; the cores are {allowed:?}")),
            None => ids,
        },
        Cores::Count(count) if count > allowed.len() => {
            return Err(format!(
                "{count} cores are too many; the cores are {allowed:?}"
            ));
        }
        Cores::Count(count) => {
            let others = || holdings.iter().filter(|held| !held.is(&own.context));
            let holders = |core| others().filter(|held| held.holds(core)).count();
            let mut ids = allowed.to_vec();
            ids.arrange_by_key(|&core| (holders(core), !own.holds(core), Reverse(core)));
            ids.truncate(count);
            ids
        }
    };
    ids.arrange();
    ids.dedup();
    Ok(ids)
}

fn gpu_mask(numbers: &[usize]) -> Result<u64, String> {
    numbers
        .iter()
        .try_fold(0, |mask, &gpu| match gpu::all().len() {
            count if gpu < count => Ok(mask | 1 << gpu),
            0 => Err(format!("there is no GPU {gpu}, nor any other")),
            count => Err(format!(
                "there is no GPU {gpu}; the GPUs are {:?}",
                Vec::from_iter(0..count)
            )),
        })
}
