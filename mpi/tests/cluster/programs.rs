//! Seeded random programs give what a sequential model gives, and send each version once.

use std::collections::BTreeSet;

use fastrand::Rng;
use testkit::mpi::Mpi;
use variflow::cluster::Cluster;
use variflow::prelude::*;

use crate::components::{Ending, add, exchange, first, lower, mirror, mix, mixed, ramp};
use crate::job::Job;

const SLOTS: usize = 7;

/// The values, or the steps of which one is the root cause.
type Contents = Result<Vec<u32>, BTreeSet<usize>>;

struct Slot {
    contents: Contents,
    owner: usize,
    /// The other ranks that have it or, during a reduction, a part of it.
    copies: BTreeSet<usize>,
    /// Whether the open reduction is a sum.
    reduction: Option<bool>,
}

struct Program<'a> {
    cluster: &'a Cluster,
    len: usize,
    gpus: Vec<usize>,
    /// Alike on all ranks.
    rng: Rng,
    /// For what ranks may do differently.
    own_rng: Rng,
    vectors: Vec<Vector<u32>>,
    slots: Vec<Slot>,
    received: u64,
    /// Whether a tree has carried a reduction, whose shape the model does not know.
    has_reduced: bool,
    tasks: Vec<(Task, Option<BTreeSet<usize>>)>,
}

macro_rules! submit {
    ($program:ident, $call:expr) => {{
        let call = $call.priority($program.own_rng.i32(-1..=2));
        match (
            $program.own_rng.u32(..3),
            $program.own_rng.choice(&$program.gpus),
        ) {
            (0, _) => call.submit(),
            (1, _) | (_, None) => call.variant("serial").submit(),
            (_, Some(&gpu)) => call.gpu(gpu).submit(),
        }
    }};
}

/// Odd seeds have reductions. The length goes round: in a frame, in bulk, and a single element.
fn run(cluster: &Cluster, seed: u64, steps: usize) {
    let mut program = Program {
        cluster,
        len: [64, 1000, 1][seed as usize % 3],
        gpus: Context::current().unwrap().gpus(),
        rng: Rng::with_seed(seed),
        own_rng: Rng::with_seed(seed << 8 | cluster.rank() as u64),
        vectors: Vec::new(),
        slots: Vec::new(),
        received: cluster.traffic().received,
        has_reduced: false,
        tasks: Vec::new(),
    };
    for _ in 0..SLOTS {
        let (vector, slot) = program.create();
        program.vectors.push(vector);
        program.slots.push(slot);
    }
    (0..steps).for_each(|step| program.step(step, seed % 2 == 1));
    (0..SLOTS).for_each(|slot| program.gather(slot, None));
    while !program.tasks.is_empty() {
        program.wait_for_one();
    }
    if !program.has_reduced {
        assert_eq!(cluster.traffic().received, program.received, "seed {seed}");
    }
    // A skipped call's error may be one that this rank has not seen.
    if let Err(error) = cluster.wait_all() {
        failed_step(&error);
    }
}

impl Program<'_> {
    fn create(&mut self) -> (Vector<u32>, Slot) {
        let (owner, start) = (
            self.rng.usize(..self.cluster.size()),
            self.rng.u32(..1 << 30),
        );
        let vector = self
            .cluster
            .vector(owner, self.len, |index| start + index as u32);
        let slot = Slot {
            contents: Ok((start..).take(self.len).collect()),
            owner,
            copies: BTreeSet::new(),
            reduction: None,
        };
        (vector.unwrap(), slot)
    }

    fn step(&mut self, step: usize, reduces: bool) {
        let y = self.rng.usize(..SLOTS);
        let [a, b] = [(); 2].map(|()| (y + self.rng.usize(1..SLOTS)) % SLOTS);
        match self.rng.u32(..if reduces { 130 } else { 100 }) {
            0..12 => self.ramp(y),
            12..28 => self.mirror(a, y),
            28..62 => self.mix(Ending::Well, a, b, y),
            62 => self.mix(Ending::Error(step), a, b, y),
            63 => self.mix(Ending::Panic(step), a, b, y),
            64..72 => self.exchange(a, y),
            72..77 => {
                let rank = self.rng.usize(..self.cluster.size());
                self.gather(y, Some(rank));
            }
            77..79 => self.gather(y, None),
            79..81 => self.first(y),
            81..86 => self.write(y),
            86..90 => self.release(y),
            90..94 => (self.vectors[y], self.slots[y]) = self.create(),
            94..100 => self.look(y),
            _ => {
                let is_sum = self.rng.u32(..4) > 0;
                for _ in 0..self.rng.u32(1..5) {
                    let x = (y + self.rng.usize(1..SLOTS)) % SLOTS;
                    self.reduce(is_sum, x, y);
                }
            }
        }
        if self.own_rng.u32(..30) == 0 {
            self.wait_for_one();
        }
    }

    fn settle(&mut self, slot: usize) {
        if self.slots[slot].reduction.take().is_some() {
            self.slots[slot].copies.clear();
            self.has_reduced = true;
        }
    }

    fn bring(&mut self, slot: usize, rank: usize) -> Contents {
        self.settle(slot);
        let slot = &mut self.slots[slot];
        let is_sent = rank != slot.owner && slot.copies.insert(rank);
        self.received += u64::from(is_sent && rank == self.cluster.rank());
        slot.contents.clone()
    }

    fn inputs<const N: usize>(
        &mut self,
        slots: [usize; N],
        rank: usize,
    ) -> Result<[Vec<u32>; N], BTreeSet<usize>> {
        let inputs = slots.map(|slot| self.bring(slot, rank));
        match inputs.iter().find_map(|input| input.clone().err()) {
            Some(causes) => Err(causes),
            None => Ok(inputs.map(Result::unwrap)),
        }
    }

    fn written(&mut self, slot: usize, rank: usize, contents: Contents) {
        self.settle(slot);
        let slot = &mut self.slots[slot];
        slot.contents = contents;
        slot.copies = BTreeSet::from_iter((rank != slot.owner).then_some(rank));
        self.received += u64::from(rank != slot.owner && slot.owner == self.cluster.rank());
    }

    fn called(&mut self, task: Task, y: usize, contents: Contents) {
        if self.own_rng.u32(..4) == 0 {
            self.tasks.push((task, contents.clone().err()));
        }
        self.written(y, self.slots[y].owner, contents);
    }

    fn ramp(&mut self, y: usize) {
        let start = self.rng.u32(..1 << 30);
        let task = submit!(self, ramp::call(start, &mut self.vectors[y]));
        self.called(task, y, Ok((start..).take(self.len).collect()));
    }

    fn mirror(&mut self, x: usize, y: usize) {
        let [input, output] = self.vectors.get_disjoint_mut([x, y]).unwrap();
        let task = submit!(self, mirror::call(input, output));
        let inputs = self.inputs([x], self.slots[y].owner);
        self.called(task, y, inputs.map(|[x]| x.into_iter().rev().collect()));
    }

    fn mix(&mut self, ending: Ending, a: usize, b: usize, y: usize) {
        let mut output = std::mem::take(&mut self.vectors[y]);
        let (first, second) = (&self.vectors[a], &self.vectors[b]);
        let task = submit!(self, mix::call(ending, first, second, &mut output));
        self.vectors[y] = output;
        let inputs = self.inputs([a, b, y], self.slots[y].owner);
        let contents = inputs.and_then(|[a, b, y]| match ending {
            Ending::Well => Ok((0..self.len).map(|i| mixed(a[i], b[i], y[i])).collect()),
            Ending::Error(step) | Ending::Panic(step) => Err([step].into()),
        });
        self.called(task, y, contents);
    }

    fn exchange(&mut self, x: usize, y: usize) {
        let [one, other] = self.vectors.get_disjoint_mut([x, y]).unwrap();
        let (task, rank) = (exchange(one, other), self.slots[x].owner);
        let inputs = self.inputs([x, y], rank);
        self.written(y, rank, inputs.clone().map(|[x, _]| x));
        self.called(task, x, inputs.map(|[_, y]| y));
    }

    fn reduce(&mut self, is_sum: bool, x: usize, y: usize) {
        let [input, total] = self.vectors.get_disjoint_mut([x, y]).unwrap();
        match is_sum {
            true => submit!(self, add::call(input, total)),
            false => lower(input, total),
        };
        let input = self.bring(x, self.slots[x].owner);
        let slot = &mut self.slots[y];
        slot.reduction = Some(is_sum);
        let combine = |(a, b): (u32, u32)| if is_sum { a.wrapping_add(b) } else { a.min(b) };
        slot.contents = match (input, slot.contents.clone()) {
            (Ok(x), Ok(total)) => Ok(x.into_iter().zip(total).map(combine).collect()),
            (x, total) => Err([x, total]
                .into_iter()
                .filter_map(Result::err)
                .flatten()
                .collect()),
        };
    }

    fn gather(&mut self, slot: usize, rank: Option<usize>) {
        match rank {
            Some(rank) => self.cluster.gather(&self.vectors[slot], rank).unwrap(),
            None => self.cluster.gather_all(&self.vectors[slot]).unwrap(),
        }
        let ranks = rank.map_or(0..self.cluster.size(), |rank| rank..rank + 1);
        ranks.for_each(|rank| _ = self.bring(slot, rank));
        self.look(slot);
    }

    fn first(&mut self, slot: usize) {
        let found = first(&self.vectors[slot]).wait();
        (0..self.cluster.size()).for_each(|rank| _ = self.bring(slot, rank));
        agree(found, self.slots[slot].contents.clone().map(|it| it[0]));
    }

    /// A rank can read what it owns or has a copy of, and nothing else.
    fn look(&mut self, slot: usize) {
        let (found, rank) = (self.vectors[slot].read(), self.cluster.rank());
        let slot = &self.slots[slot];
        if slot.reduction.is_none() && (slot.owner == rank || slot.copies.contains(&rank)) {
            agree(found.map(<[u32]>::to_vec), slot.contents.clone());
        } else {
            let error = found.unwrap_err();
            let text = error.to_string();
            assert!(
                text.contains("`gather` it first") && text.contains(file!()),
                "{text}"
            );
        }
    }

    fn release(&mut self, slot: usize) {
        self.cluster.release(&mut self.vectors[slot]).unwrap();
        self.slots[slot].copies.clear();
    }

    /// Only the owner can write, and only while it has the one copy.
    fn write(&mut self, slot: usize) {
        if self.rng.bool() {
            self.release(slot);
        }
        let (value, rank) = (self.rng.u32(..), self.cluster.rank());
        let written = self.vectors[slot].overwrite().map(|it| it.fill(value));
        let slot = &mut self.slots[slot];
        let is_allowed = slot.reduction.is_none() && slot.copies.is_empty();
        assert_eq!(
            written.is_ok(),
            is_allowed && slot.owner == rank,
            "{written:?}"
        );
        if is_allowed {
            slot.contents = Ok(vec![value; self.len]);
        }
    }

    fn wait_for_one(&mut self) {
        if !self.tasks.is_empty() {
            let (task, causes) = self
                .tasks
                .swap_remove(self.own_rng.usize(..self.tasks.len()));
            agree(task.wait(), causes.map_or(Ok(()), Err));
        }
    }
}

#[track_caller]
fn agree<T: PartialEq + std::fmt::Debug>(
    found: variflow::Result<T>,
    expected: Result<T, BTreeSet<usize>>,
) {
    match (found, expected) {
        (Ok(found), Ok(expected)) => assert_eq!(found, expected),
        (Err(error), Err(causes)) => assert!(
            causes.contains(&failed_step(&error)),
            "{error}, not {causes:?}"
        ),
        (found, expected) => panic!("found {found:?}, and expected {expected:?}"),
    }
}

fn failed_step(error: &variflow::Error) -> usize {
    let text = error.to_string();
    assert_eq!(error.component(), Some("mix"), "{text}");
    let step = text
        .split_once("<step ")
        .and_then(|(_, rest)| rest.split_once('>'));
    step.and_then(|(step, _)| step.parse().ok()).expect(&text)
}

#[test]
#[ignore = "needs MPI"]
fn on_one_to_four_ranks() {
    Job::on(1..=4).run(|cluster| (0..12).for_each(|seed| run(cluster, seed, 400)));
}

#[test]
#[ignore = "needs MPI"]
fn with_several_workers_on_each_rank() {
    let job = Job::on([3]).with(|it| it.env("VARIFLOW_CORES", "3").env("VARIFLOW_INLINE", "0"));
    job.run(|cluster| (12..24).for_each(|seed| run(cluster, seed, 400)));
}

#[test]
#[ignore = "needs MPI"]
fn on_emulated_gpus_short_of_memory() {
    let job = Job::on(1..=4).with(|it| it.gpus(4).seed(1).env("VARIFLOW_GPU_MEMORY", "16K"));
    job.run(|cluster| {
        (24..30).for_each(|seed| run(cluster, seed, 200));
        assert!(testkit::emulator::counts().launches > 0);
    });
}

#[test]
#[ignore = "needs MPICH 5"]
fn under_the_standard_abi() {
    let job = Job::on([2, 3]).under(Mpi::Standard);
    job.run(|cluster| (30..36).for_each(|seed| run(cluster, seed, 400)));
}
