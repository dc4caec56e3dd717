//! Random programs that reduce and commute, among the calls that do neither.

use fastrand::Rng;
use testkit::{Isolated, emulator};
use variflow::prelude::*;
use variflow::simulate::{Call, Cost, Graph, Machine, Simulation};
use variflow::{Access, Error, Result};

use crate::components::{mirror, ramp};
use crate::program::{LEN, SLOTS};

pub const KERNELS: &str = r#"
#define EACH(i, n) size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; if (i < n)
extern "C" __global__ void add(const unsigned* x, unsigned* y, size_t n) {
    EACH(i, n) y[i] += x[i];
}
extern "C" __global__ void lower(const unsigned* x, unsigned* y, size_t n) {
    EACH(i, n) if (x[i] < y[i]) y[i] = x[i];
}
extern "C" __global__ void flip(const unsigned* x, unsigned* y, size_t n) {
    EACH(i, n) y[i] ^= x[i];
}
"#;

/// What a call does to one of its outputs, by the name of the kernel.
fn apply(kernel: &str, x: &[u32], y: &mut [u32]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = match kernel {
            "add" => y.wrapping_add(x),
            "lower" => x.min(*y),
            _ => *y ^ x,
        };
    }
}

fn launch(gpu: &Gpu, kernel: &str, x: GpuSlice<u32>, y: GpuSliceMut<u32>) -> Result<()> {
    // SAFETY: the arguments match each kernel, and all vectors are of this length.
    unsafe { gpu.kernel(KERNELS, kernel)?.launch(LEN, (x, y, LEN)) }
}

fn end(fails: bool) -> Result<()> {
    if fails {
        Err(Error::other("planted"))
    } else {
        Ok(())
    }
}

macro_rules! components {
    ($($name:ident($(#[$($how:tt)*] $y:ident: $kernel:literal),+) $host:tt $device:tt;)+) => {$(
        #[component]
        fn $name(fails: bool, x: &Vector<u32>, $(#[$($how)*] $y: &mut Vector<u32>),+) {
            #[variant]
            #[flow$host]
            fn serial(fails: bool, x: &[u32], $($y: &mut [u32]),+) -> Result<()> {
                $(apply($kernel, x, $y);)+
                end(fails)
            }

            #[variant]
            #[flow$device]
            fn cuda(gpu: &Gpu, fails: bool, x: GpuSlice<u32>, $($y: GpuSliceMut<u32>),+) -> Result<()> {
                $(launch(gpu, $kernel, x, $y)?;)+
                end(fails)
            }
        }
    )+};
}

components! {
    add(#[reduce(sum)] y: "add") (NA, R, RW) (NA, GR, GRW);
    lower(#[reduce(min)] y: "lower") (NA, R, RW) (NA, GR, GRW);
    flip(#[commute] y: "flip") (NA, R, RW) (NA, GR, GRW);
    add_twice(#[reduce(sum)] y: "add", #[reduce(sum)] z: "add") (NA, R, RW, RW) (NA, GR, GRW, GRW);
    add_and_flip(#[reduce(sum)] y: "add", #[commute] z: "flip") (NA, R, RW, RW) (NA, GR, GRW, GRW);
    flip_twice(#[commute] y: "flip", #[commute] z: "flip") (NA, R, RW, RW) (NA, GR, GRW, GRW);
}

/// What the program may find in a vector.
#[derive(Clone)]
enum Contents {
    Values(Vec<u32>),
    Poison,
}

struct Program {
    rng: Rng,
    gpus: usize,
    vectors: Vec<Vector<u32>>,
    model: Vec<Contents>,
}

macro_rules! submit {
    ($program:expr, $call:expr) => {{
        let call = $call.priority($program.rng.i32(-1..=2));
        match $program.rng.usize(..2 + 2 * $program.gpus) {
            0 => call.submit(),
            1 => call.variant("serial").submit(),
            place => call.gpu(place / 2 - 1).submit(),
        }
    }};
}

impl Program {
    fn run(seed: u64, gpus: usize) {
        let mut program = Self {
            rng: Rng::with_seed(seed),
            gpus,
            vectors: (0..SLOTS).map(|_| Vector::zeros(LEN)).collect(),
            model: vec![Contents::Values(vec![0; LEN]); SLOTS],
        };
        (0..SLOTS).for_each(|y| program.ramp(y));
        (0..120).for_each(|_| program.step());
        (0..SLOTS).for_each(|y| program.read(y));
        _ = variflow::wait_all();
    }

    fn step(&mut self) {
        let mut slots = Vec::from_iter(0..SLOTS);
        self.rng.shuffle(&mut slots);
        let (y, z, inputs) = (slots[0], slots[1], &slots[2..]);
        match self.rng.u32(..20) {
            0..3 => self.ramp(y),
            3..5 => self.mirror(z, y),
            5..7 => self.read(y),
            7 => self.fail(inputs[0], y),
            kind => {
                for _ in 0..self.rng.usize(1..8) {
                    let x = inputs[self.rng.usize(..inputs.len())];
                    let task = self.share(kind % 6, x, y, z);
                    if self.rng.u32(..10) == 0 {
                        _ = task.wait();
                    }
                }
            }
        }
    }

    fn share(&mut self, kind: u32, x: usize, y: usize, z: usize) -> Task {
        // A poisoned operand would fail whichever of the group's calls had not run yet, and with them
        // their other outputs. That has more than one right answer.
        if (3..).contains(&kind) {
            for slot in [x, y, z] {
                if matches!(self.model[slot], Contents::Poison) {
                    self.ramp(slot);
                }
            }
        } else if matches!(self.model[x], Contents::Poison) {
            self.read(y);
        }
        let [a, b, c] = self.vectors.get_disjoint_mut([x, y, z]).unwrap();
        let (task, kernels): (_, &[_]) = match kind {
            0 => (submit!(self, add::call(false, a, b)), &["add"]),
            1 => (submit!(self, lower::call(false, a, b)), &["lower"]),
            2 => (submit!(self, flip::call(false, a, b)), &["flip"]),
            3 => (submit!(self, add_twice::call(false, a, b, c)), &["add"; 2]),
            4 => (
                submit!(self, add_and_flip::call(false, a, b, c)),
                &["add", "flip"],
            ),
            _ => (
                submit!(self, flip_twice::call(false, a, b, c)),
                &["flip"; 2],
            ),
        };
        for (kernel, output) in kernels.iter().zip([y, z]) {
            match self.model.get_disjoint_mut([x, output]).unwrap() {
                [Contents::Values(x), Contents::Values(y)] => apply(kernel, x, y),
                [_, y] => *y = Contents::Poison,
            }
        }
        task
    }

    fn fail(&mut self, x: usize, y: usize) {
        // So that no call with a second output shares `y` with the one that fails.
        self.read(y);
        let unused = (0..SLOTS).find(|&it| it != x && it != y).unwrap();
        (0..self.rng.usize(..4)).for_each(|_| _ = self.share(0, x, y, unused));
        let [a, b] = self.vectors.get_disjoint_mut([x, y]).unwrap();
        match self.rng.bool() {
            true => submit!(self, add::call(true, a, b)),
            false => submit!(self, flip::call(true, a, b)),
        };
        self.model[y] = Contents::Poison;
    }

    fn ramp(&mut self, y: usize) {
        let start = self.rng.u32(..1 << 30);
        submit!(self, ramp::call(start, &mut self.vectors[y]));
        self.model[y] = Contents::Values((start..).take(LEN).collect());
    }

    fn mirror(&mut self, x: usize, y: usize) {
        let [a, b] = self.vectors.get_disjoint_mut([x, y]).unwrap();
        submit!(self, mirror::call(a, b));
        self.model[y] = self.model[x].clone();
        if let Contents::Values(values) = &mut self.model[y] {
            values.reverse();
        }
    }

    fn read(&mut self, y: usize) {
        match (self.vectors[y].read(), &self.model[y]) {
            (Ok(found), Contents::Values(expected)) => assert_eq!(found, expected),
            (Err(error), Contents::Poison) => {
                assert!(error.to_string().contains("planted"), "{error}")
            }
            (Ok(_), _) => panic!("vector {y} should be poisoned"),
            (Err(error), _) => panic!("{error}"),
        }
    }
}

#[test]
fn on_the_cpu() {
    for (cores, inline, explore) in [
        ("1", "1", "1"),
        ("3", "1", "1"),
        ("3", "0", "1"),
        ("3", "1", "0"),
    ] {
        let process = Isolated::new()
            .env("VARIFLOW_CORES", cores)
            .env("VARIFLOW_INLINE", inline);
        let process = process.env("VARIFLOW_EXPLORE", explore);
        process.run(|| (0..20).for_each(|seed| Program::run(seed, 0)));
    }
}

#[cfg(target_os = "linux")]
fn on_gpus(count: usize) {
    let process = Isolated::new().gpus(count).env("VARIFLOW_CORES", "3");
    // The largest call has three operands.
    let tight = process.clone().env(
        "VARIFLOW_GPU_MEMORY",
        (3 * LEN * size_of::<u32>()).to_string(),
    );
    process.run_seeds(0..3, |seed| Program::run(seed, count));
    tight.run_seeds(3..7, |seed| Program::run(seed, count));
    tight
        .env("VARIFLOW_EXPLORE", "0")
        .run_seeds(7..9, |seed| Program::run(seed, count));
}

#[test]
#[cfg(target_os = "linux")]
fn on_one_gpu() {
    on_gpus(1);
}

#[test]
#[cfg(target_os = "linux")]
fn on_two_gpus() {
    on_gpus(2);
}

#[test]
#[cfg(target_os = "linux")]
fn on_three_gpus() {
    on_gpus(3);
}

#[test]
#[cfg(target_os = "linux")]
fn on_two_gpus_each_ones_sums_cross_once() {
    Isolated::new().gpus(2).run_seeds(0..4, |_| {
        let mut parts = Vec::from_iter((0..40).map(|_| Vector::zeros(LEN)));
        for (index, part) in parts.iter_mut().enumerate() {
            ramp::call(0, part).gpu(index % 2).submit();
        }
        let mut sums = Vector::from(vec![1; LEN]);
        for (index, part) in parts.iter().enumerate() {
            // Waiting for a call does not end the reduction.
            add::call(false, part, &mut sums)
                .gpu(index % 2)
                .submit()
                .wait()
                .unwrap();
        }
        assert!(
            sums.read()
                .unwrap()
                .iter()
                .zip(0..)
                .all(|(&sum, i)| sum == 1 + 40 * i)
        );
        emulator::check(|counts| assert_eq!((counts.downloads.count, counts.copies()), (2, 2)));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_context_with_a_gpu_and_no_cores_reduces_into_a_total_on_the_host() {
    Isolated::new().gpus(1).run_seeds(0..4, |_| {
        let context = Context::builder("gpu").cores(0).gpus([0]).build().unwrap();
        let (x, mut sums) = (Vector::from(vec![2; LEN]), Vector::from(vec![1; LEN]));
        context.enter(|| {
            (0..5).for_each(|_| _ = add(false, &x, &mut sums));
            assert_eq!(sums.read().unwrap(), [11; LEN]);
        });
    });
}

#[test]
fn in_the_simulator_reductions_overlap_and_commuting_calls_take_turns() {
    let seconds = |share: fn(Call<'static>, _) -> Call<'static>| {
        let mut graph = Graph::new();
        let (shared, slow) = (graph.container(8), graph.container(8));
        let call = |name, seconds| Call::new(name, Cost::new().core(seconds));
        graph.call(call("produce", 7.0).operand(slow, Access::Write));
        graph.call(share(
            call("update", 1.0).operand(slow, Access::Read),
            shared,
        ));
        (0..30).for_each(|_| _ = graph.call(share(call("update", 1.0), shared)));
        graph.call(call("consume", 1.0).operand(shared, Access::Read));
        let machine = Machine::new(6, 0).unwrap();
        let outcome = Simulation::new(&graph, &machine).run().unwrap();
        assert!(graph.lower_bound(&machine).unwrap() <= outcome.seconds);
        outcome.seconds.round()
    };
    assert_eq!(
        seconds(|call, it| call.operand(it, Access::ReadWrite)),
        39.0
    );
    assert_eq!(seconds(Call::commute), 32.0);
    assert_eq!(seconds(Call::reduce), 9.0);
}

#[test]
fn a_trace_keeps_what_was_shared() {
    let path = testkit::shared_dir().join("run.json");
    Isolated::new().env("VARIFLOW_TRACE", &path).run(|| {
        let [x, mut y, mut z] = [(); 3].map(|()| Vector::zeros(LEN));
        (0..8).for_each(|_| _ = add(false, &x, &mut y));
        add_and_flip(false, &x, &mut y, &mut z);
        variflow::wait_all().unwrap();
    });
    let text = std::fs::read_to_string(&path).unwrap();
    assert_eq!(text.matches(r#""shared":[[1,"reduce"]]"#).count(), 8);
    assert_eq!(
        text.matches(r#""shared":[[1,"reduce"],[2,"commute"]]"#)
            .count(),
        1
    );

    let graph = Graph::recorded(&path).unwrap();
    let bound = |cores| graph.lower_bound(&Machine::new(cores, 0).unwrap()).unwrap();
    assert!(bound(16) < bound(1));
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_compile_with_nvrtc() {
    testkit::nvrtc::assert_compiles(KERNELS, &["add", "lower", "flip"]);
}
