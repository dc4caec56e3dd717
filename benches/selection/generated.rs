//! Streams drawn at random, in virtual time.
//!
//! Each mixes several of the troubles that a scripted stream has one of, and many have too few calls
//! to learn all that they hold. So they show how often choosing falls short, and by how much.

use std::collections::HashMap;

use fastrand::Rng;
use variflow_dispatch::model::WorkerKind;

use crate::driver::Driver;
use crate::scripted::{least, spent};

/// No rule was tuned on these.
const SEEDS: std::ops::Range<u64> = 100_000..102_000;

struct Variant {
    /// In the stream's unit, a call takes `fixed + factor * size^power`.
    fixed: f64,
    factor: f64,
    power: f64,
    is_team: bool,
    /// The seconds that its first run adds.
    set_up: f64,
    /// The share of inputs on which it is slow, and by how many times its usual time.
    tail: (f64, f64),
}

/// Given how far the stream has come, where a size lies between the least and the most.
type Sizes = fn(f64, &mut Rng) -> f64;

const SIZES: [Sizes; 7] = [
    |_, random| f64::from(random.u8(..4)) / 3.0,
    |_, random| random.f64(),
    |along, _| along,
    |along, _| 1.0 - along,
    |along, _| 0.5 - 0.5 * (20.0 * along).cos(),
    |_, random| 0.2 * random.f64() + if random.u8(..50) == 0 { 0.8 } else { 0.0 },
    |_, _| 0.0,
];

/// By what factor an input makes all variants slower.
const INPUTS: [fn(&mut Rng) -> f64; 4] = [
    |_| 1.0,
    |_| 1.0,
    |random| 0.01 + 2.0 * random.f64(),
    |random| between(random, 0.2, 5.0),
];

struct Stream {
    seed: u64,
    calls: usize,
    least: f64,
    span: f64,
    sizes: Sizes,
    inputs: fn(&mut Rng) -> f64,
    classes: u64,
    phases: usize,
    /// Whether a run after another variant's may meet page faults.
    is_cold: bool,
    variants: Vec<Variant>,
}

/// Even on a logarithmic scale.
fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Variant {
    /// One that crosses a plain loop somewhere among the sizes, or is a multiple of it.
    fn new(random: &mut Rng, least: f64, span: f64) -> Self {
        let kind = random.u8(..6);
        let crossover = least * span.powf(random.f64() * if kind == 3 { 0.4 } else { 1.0 });
        let (power, speedup) = (pick(random, &[1.5, 2.0]), between(random, 1.5, 8.0));
        let (fixed, factor, power) = match kind {
            0..3 => (0.05 * least, between(random, 0.3, 5.0), 1.0),
            3 => (0.02 * least, crossover.powf(1.0 - power), power),
            _ => (crossover * (1.0 - 1.0 / speedup), 1.0 / speedup, 1.0),
        };
        let share = between(random, 0.003, 0.1);
        Self {
            fixed,
            factor,
            power,
            is_team: kind == 5,
            set_up: f64::from(random.u8(..6) == 0) * between(random, 100e-6, 30e-3),
            tail: (
                f64::from(random.u8(..8) == 0) * share,
                between(random, 0.2, 5.0) / share,
            ),
        }
    }

    fn time(&self, size: f64, factor: f64) -> f64 {
        self.fixed + factor * self.factor * size.powf(self.power)
    }
}

impl Stream {
    fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let (least, span) = (between(random, 30.0, 3000.0), between(random, 30.0, 5000.0));
        let count = pick(random, &[2, 2, 2, 3, 3, 4, 6]);
        let mut variants: Vec<_> = (0..count)
            .map(|_| Variant::new(random, least, span))
            .collect();
        // The manual asks for a general-purpose variant first.
        (variants[0].fixed, variants[0].factor) = (0.05 * least, 1.0);
        (variants[0].power, variants[0].is_team) = (1.0, false);
        Self {
            seed,
            calls: between(random, 1000.0, 40_000.0) as usize,
            least,
            span,
            sizes: pick(random, &SIZES),
            inputs: pick(random, &INPUTS),
            classes: pick(random, &[1, 1, 1, 1, 3, 12]),
            phases: pick(random, &[1, 1, 1, 1, 1, 3]),
            is_cold: random.bool(),
            variants,
        }
    }

    fn is_plain(&self) -> bool {
        (self.classes, self.phases) == (1, 1) && self.variants.iter().all(|it| it.tail.0 == 0.0)
    }

    /// The chooser's time over that of the best fixed variants, and over that of the first variant.
    fn ratios(&self) -> (f64, f64) {
        let random = &mut Rng::with_seed(!self.seed);
        let size = |index| {
            let place = (self.sizes)(index as f64 / self.calls as f64, random);
            (self.least * self.span.powf(place)).round()
        };
        let sizes: Vec<_> = (0..self.calls).map(size).collect();
        let best = |&size: &f64| least(self.variants.iter().map(|it| it.time(size, 1.0)));
        let unit = between(random, 1.0, 3.0) / sizes.iter().map(best).sum::<f64>();

        let mut driver = Driver::new(self.variants.len(), self.seed);
        for (candidate, _) in driver
            .candidates
            .iter_mut()
            .zip(&self.variants)
            .filter(|it| it.1.is_team)
        {
            candidate.worker = WorkerKind::Team { width: 8 };
        }
        let (mut totals, mut last) = (HashMap::<_, Vec<f64>>::new(), 0);
        for (index, &size) in sizes.iter().enumerate() {
            let (class, phase) = (random.u64(..self.classes), index * self.phases / self.calls);
            let (input, luck) = (unit * (self.inputs)(random), random.f64());
            // Each class and phase has its own order of the variants.
            let own = &mut Rng::with_seed(self.seed << 16 | class << 8 | phase as u64);
            let time = |it: &Variant| {
                let tail = if luck < it.tail.0 { it.tail.1 } else { 0.0 };
                input * it.time(size, between(own, 0.5, 2.0)) * (1.0 + tail)
            };
            let seconds: Vec<_> = self.variants.iter().map(time).collect();
            let fault =
                f64::from(self.is_cold && random.u8(..3) == 0) * between(random, 1e-6, 100e-6);
            let runs = driver.runs.clone();
            driver.class = class;
            last = driver.call(size as u64, |it| {
                let set_up = f64::from(runs[it] == 0) * self.variants[it].set_up;
                seconds[it] + set_up + f64::from(it != last) * fault
            });
            let group = totals.entry(((2.0 * size.log2()) as u32, class, phase));
            let group = group.or_insert_with(|| vec![0.0; seconds.len()]);
            group
                .iter_mut()
                .zip(seconds)
                .for_each(|(total, seconds)| *total += seconds);
        }
        let ours = spent(&driver) / (1.0 + driver.noise / 2.0);
        let yardstick: f64 = totals.values().map(|it| least(it.iter().copied())).sum();
        let first: f64 = totals.values().map(|it| it[0]).sum();
        (ours / yardstick, ours / first)
    }
}

pub fn run() {
    let streams = SEEDS.map(Stream::new);
    let results: Vec<_> = streams.map(|it| (it.is_plain(), it.ratios())).collect();
    println!("\nStreams drawn at random");
    let plain = results.iter().filter(|it| it.0);
    print("over the yardstick", results.iter().map(|it| it.1.0));
    print(
        "those with one class, one phase and no tail",
        plain.map(|it| it.1.0),
    );
    print(
        "over the first variant alone",
        results.iter().map(|it| it.1.1),
    );
}

fn print(label: &str, ratios: impl Iterator<Item = f64>) {
    let ratios: Vec<_> = ratios.collect();
    let count = ratios.len() as f64;
    let mean = (ratios.iter().map(|it| it.ln()).sum::<f64>() / count).exp();
    let over = |limit| 100.0 * ratios.iter().filter(|&&it| it > limit).count() as f64 / count;
    println!(
        "{label:<52} {count} streams: median {:.2}, geometric mean {mean:.2}, {:.0}% over 1.15, {:.1}% over 2",
        crate::support::median(&ratios),
        over(1.15),
        over(2.0),
    );
}
