//! Random programs that split vectors, join them and use ranges of them, beside a sequential model.

use std::ops::Range;

use fastrand::Rng;
use testkit::Isolated;
use variflow::prelude::*;
use variflow::{Error, Result};

use crate::components::{mixed, ramp};
use crate::model::Contents;

/// No vector is longer, so the largest call needs twice this.
const MOST: usize = 96;
const STEPS: usize = 500;

const KERNEL: &str = r#"
extern "C" __global__ void stir(const unsigned* x, size_t m, unsigned* y, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3 * y[i] + (m ? x[i % m] : 0) + 7;
}"#;

fn stirred(x: &[u32], y: &mut [u32]) {
    let mut x = x.iter().cycle();
    y.iter_mut()
        .for_each(|y| *y = mixed(*x.next().unwrap_or(&0), 1, *y));
}

fn outcome(fails_at: Option<usize>) -> Result<()> {
    fails_at.map_or(Ok(()), |step| Err(Error::other(format!("<step {step}>"))))
}

#[component]
fn stir(fails_at: Option<usize>, x: &Vector<u32>, y: &mut Vector<u32>) {
    #[variant]
    #[flow(NA, R, RW)]
    fn serial(fails_at: Option<usize>, x: &[u32], y: &mut [u32]) -> Result<()> {
        stirred(x, y);
        outcome(fails_at)
    }

    #[variant]
    #[flow(NA, GR, GRW)]
    fn cuda(
        gpu: &Gpu,
        fails_at: Option<usize>,
        x: GpuSlice<u32>,
        y: GpuSliceMut<u32>,
    ) -> Result<()> {
        let (m, n) = (x.len(), y.len());
        // SAFETY: the arguments match the kernel, which touches m and n elements.
        unsafe { gpu.kernel(KERNEL, "stir")?.launch(n, (x, m, y, n)) }?;
        outcome(fails_at)
    }
}

/// A vector, and what the model says that it holds.
struct Slot {
    vector: Vector<u32>,
    contents: Contents,
}

struct Program {
    rng: Rng,
    gpus: usize,
    /// Parts of one vector stay in their order, so neighbours can often be joined in place.
    slots: Vec<Slot>,
}

macro_rules! submit {
    ($place:expr, $call:expr) => {
        match $place {
            0 => $call.submit(),
            1 => $call.variant("serial").submit(),
            place => $call.gpu(place - 2).submit(),
        }
    };
}

impl Program {
    fn step(&mut self, step: usize) {
        while self.slots.len() < 3 {
            let values: Vec<_> = (0..MOST).map(|_| self.rng.u32(..)).collect();
            let (vector, contents) = (Vector::from(values.clone()), Ok(values));
            self.slots.push(Slot { vector, contents });
        }
        let at = self.rng.usize(..self.slots.len());
        match self.rng.u32(..100) {
            0..8 => self.ramp(at),
            8..45 => self.stir(at, None),
            45 => self.stir(at, Some(step)),
            46..58 if self.slots.len() < 10 => self.split(at),
            46..76 => self.join(at),
            76..84 => self.read_range(at),
            84..94 => self.write_range(at),
            94..97 => self.slots[at].check(),
            97 => drop(self.slots.remove(at)),
            _ => {
                let Slot { vector, contents } = self.slots.remove(at);
                assert_eq!(vector.into_vec().map_err(failed_step), contents);
            }
        }
    }

    /// Anywhere, the host, or one of the GPUs.
    fn place(&mut self) -> usize {
        self.rng
            .usize(..2 + self.gpus)
            .max(self.rng.usize(..2 + self.gpus.min(1)))
    }

    fn range(&mut self, at: usize) -> Range<usize> {
        let [a, b] = [(); 2].map(|()| self.rng.usize(..=self.slots[at].vector.len()));
        a.min(b)..a.max(b)
    }

    fn ramp(&mut self, at: usize) {
        let (start, place) = (self.rng.u32(..1 << 30), self.place());
        let Slot { vector, contents } = &mut self.slots[at];
        submit!(place, ramp::call(start, vector));
        *contents = Ok((start..).take(vector.len()).collect());
    }

    fn stir(&mut self, at: usize, fails_at: Option<usize>) {
        let (count, place) = (self.slots.len(), self.place());
        let other = (at + self.rng.usize(1..count)) % count;
        let [x, y] = self.slots.get_disjoint_mut([other, at]).unwrap();
        submit!(place, stir::call(fails_at, &x.vector, &mut y.vector));
        y.contents = x.contents.clone().and_then(|x| {
            let mut y = y.contents.clone()?;
            stirred(&x, &mut y);
            fails_at.map_or(Ok(y), Err)
        });
    }

    fn split(&mut self, at: usize) {
        let (Slot { vector, contents }, count) = (self.slots.remove(at), self.rng.usize(1..5));
        let parts = match self.rng.u32(..4) {
            0 => match vector.into_chunks(count) {
                Ok(chunks) if contents.is_ok() => chunks,
                other => return assert_eq!(other.err().map(failed_step), contents.err()),
            },
            _ => vector.split(count),
        };
        let mut start = 0;
        let slots = parts.into_iter().map(|vector| {
            let range = start..start + vector.len();
            start = range.end;
            let contents = contents.clone().map(|all| all[range].to_vec());
            Slot { vector, contents }
        });
        self.slots.splice(at..at, slots);
    }

    fn join(&mut self, at: usize) {
        let (mut len, most) = (0, self.rng.usize(1..6));
        let fits = |slot: &&Slot| {
            len += slot.vector.len();
            len <= MOST
        };
        let count = self.slots[at..].iter().take(most).take_while(fits).count();
        let mut slots: Vec<_> = self.slots.drain(at..at + count).collect();
        if self.rng.u32(..8) == 0 {
            self.rng.shuffle(&mut slots);
        }
        let contents: Result<Vec<_>, _> = slots.iter().map(|it| it.contents.clone()).collect();
        let contents = contents.map(|parts| parts.concat());
        let parts = slots.into_iter().map(|slot| slot.vector);
        let waits = self.rng.u32(..4) == 0;
        let joined = if waits {
            Vector::from_chunks(parts)
        } else {
            Vector::join(parts)
        };
        match joined {
            Ok(vector) => {
                assert!(!waits || contents.is_ok());
                self.slots.insert(at, Slot { vector, contents });
            }
            Err(error) => assert_eq!(Err(failed_step(error)), contents),
        }
    }

    fn read_range(&mut self, at: usize) {
        let range = self.range(at);
        let Slot { vector, contents } = &self.slots[at];
        let found = vector.read_range(range.clone()).map_err(failed_step);
        assert_eq!(
            found,
            contents
                .as_ref()
                .map(|all| &all[range])
                .map_err(|step| *step)
        );
    }

    fn write_range(&mut self, at: usize) {
        let (range, value) = (self.range(at), self.rng.u32(..));
        let Slot { vector, contents } = &mut self.slots[at];
        let update = |values: &mut [u32]| stirred(&[value], values);
        let found = vector.write_range(range.clone()).map(update);
        let expected = contents.as_mut().map(|all| update(&mut all[range]));
        assert_eq!(found.map_err(failed_step), expected.map_err(|step| *step));
    }
}

impl Slot {
    fn check(&self) {
        let found = self.vector.read().map(<[u32]>::to_vec);
        assert_eq!(found.map_err(failed_step), self.contents);
    }
}

pub fn failed_step(error: Error) -> usize {
    let text = error.to_string();
    let step = text
        .split_once("<step ")
        .and_then(|(_, rest)| rest.split_once('>'));
    step.and_then(|(step, _)| step.parse().ok()).expect(&text)
}

fn run(seed: u64, gpus: usize) {
    let (rng, slots) = (Rng::with_seed(seed), Vec::new());
    let mut program = Program { rng, gpus, slots };
    (0..STEPS).for_each(|step| program.step(step));
    program.slots.iter().for_each(Slot::check);
    drop(program);
    // A failure whose output was overwritten or dropped has not been seen.
    if let Err(unseen) = variflow::wait_all() {
        failed_step(unseen);
    }
}

#[test]
fn on_the_cpu() {
    for inline in ["0", "1"] {
        let process = Isolated::new().env("VARIFLOW_CORES", "3");
        let process = process.env("VARIFLOW_INLINE", inline);
        process.run(|| (0..20).for_each(|seed| run(seed, 0)));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_gpus_with_ample_memory() {
    for (gpus, peers) in [(1, true), (2, true), (2, false)] {
        let process = Isolated::new().gpus(gpus).peer_access(peers);
        process.run_seeds(0..6, |seed| run(seed, gpus));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn on_gpus_short_of_memory() {
    for (gpus, vectors) in [(1, 2), (2, 3), (3, 2)] {
        let limit = vectors * MOST * size_of::<u32>();
        let process = Isolated::new().gpus(gpus);
        let process = process.env("VARIFLOW_GPU_MEMORY", limit.to_string());
        process.run_seeds(10..18, |seed| run(seed, gpus));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernel_compiles_with_nvrtc() {
    testkit::nvrtc::assert_compiles(KERNEL, &["stir"]);
}
