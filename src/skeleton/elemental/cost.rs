//! A first cost for an elemental function: its operations, each with a weight.
//!
//! The weights are fitted by timing a few elemental functions, once for each machine.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

use variflow_core::model;
use variflow_dispatch::choose::control::is_frozen;

use super::Elemental;
use crate::elemental;

/// Simple operations, branches, divisions and library calls; then the item's own load and store.
const TERMS: usize = 5;

type Weights = [f64; TERMS];

/// A guess at the weights in cycles, and at a cycle, for where nothing may hang on a timing.
const CYCLES: Weights = [0.5, 1.0, 6.0, 25.0, 1.0];
const CYCLE: f64 = 0.3e-9;

/// How many operations of each kind one call is expected to run.
#[derive(Clone, Copy, Debug)]
pub struct Operations([f64; TERMS - 1]);

impl Operations {
    /// From the counts of simple operations, branches, divisions and library calls.
    pub const fn new(counts: [f64; TERMS - 1]) -> Self {
        Self(counts)
    }

    /// These, and `other` run `times` times.
    #[must_use]
    pub const fn plus(mut self, other: Self, times: f64) -> Self {
        let mut kind = 0;
        while kind < self.0.len() {
            self.0[kind] += other.0[kind] * times;
            kind += 1;
        }
        self
    }

    /// The same in every run.
    pub(in crate::skeleton) fn cycles(self) -> f64 {
        dot(&self.terms(), &CYCLES)
    }

    pub(super) fn seconds(self) -> f64 {
        static WEIGHTS: LazyLock<Weights> = LazyLock::new(saved_or_fitted);
        dot(&self.terms(), &WEIGHTS)
    }

    fn terms(self) -> Weights {
        std::array::from_fn(|term| self.0.get(term).copied().unwrap_or(1.0))
    }
}

fn dot(a: &Weights, b: &Weights) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn saved_or_fitted() -> Weights {
    let profile = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let key = format!("elemental weights 1 {profile}");
    let parse = |text: String| {
        let weight = |word: &str| word.parse().ok().filter(|it| (1e-15..1e-3).contains(it));
        text.split(' ')
            .map(weight)
            .collect::<Option<Vec<f64>>>()?
            .try_into()
            .ok()
    };
    model::recall(&key).and_then(parse).unwrap_or_else(|| {
        if is_frozen() {
            return CYCLES.map(|cycles| cycles * CYCLE);
        }
        let start = std::time::Instant::now();
        let weights = fit(&[
            time(linear::elemental()),
            time(polynomial::elemental()),
            time(logistic::elemental()),
            time(folded::elemental()),
            time(rational::elemental()),
            time(root::elemental()),
            time(wave::elemental()),
            time(softplus::elemental()),
        ]);
        model::keep(
            &key,
            weights.map(|weight| format!("{weight:.2e}")).join(" "),
            start.elapsed().as_secs_f64(),
        );
        weights
    })
}

/// A function's terms, and the seconds that a call takes in a loop.
fn time<F: Elemental<Input = (f64,), Output = f64>>(function: F) -> (Weights, f64) {
    const ITEMS: usize = 256;
    let inputs: [f64; ITEMS] = std::array::from_fn(|item| (item * 97 % ITEMS + 1) as f64 / 300.0);
    let mut outputs = [0.0; ITEMS];
    let pass = |_| {
        let start = Instant::now();
        for (output, &input) in outputs.iter_mut().zip(black_box(&inputs)) {
            *output = function.apply((input,));
        }
        black_box(&mut outputs);
        start.elapsed().as_secs_f64()
    };
    let seconds = (0..3).map(pass).fold(f64::INFINITY, f64::min);
    (F::OPERATIONS.terms(), seconds.max(10e-9) / ITEMS as f64)
}

/// Positive weights with the least squared relative error, by multiplicative updates.
fn fit(samples: &[(Weights, f64)]) -> Weights {
    let rows: Vec<_> = samples
        .iter()
        .map(|(terms, seconds)| terms.map(|it| it / seconds))
        .collect();
    let mut weights = [1e-9; TERMS];
    for _ in 0..200 {
        let before = weights;
        for (term, weight) in weights.iter_mut().enumerate() {
            let wanted: f64 = rows.iter().map(|row| row[term]).sum();
            let predicted: f64 = rows.iter().map(|row| row[term] * dot(row, &before)).sum();
            *weight = (*weight * wanted / predicted).max(1e-12);
        }
    }
    weights
}

#[elemental]
fn linear(x: f64) -> f64 {
    2.5 * x + 1.0
}

#[elemental]
fn polynomial(x: f64) -> f64 {
    (((((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5) * x + 0.6) * x + 0.7
}

#[elemental]
fn logistic(mut x: f64) -> f64 {
    for _ in 0..16 {
        x = 3.7 * x * (1.0 - x);
    }
    x
}

#[elemental]
fn folded(mut x: f64) -> f64 {
    for _ in 0..16 {
        x = if x < 0.5 { 1.9 * x } else { 1.9 - 1.9 * x };
    }
    x
}

#[elemental]
fn rational(x: f64) -> f64 {
    1.0 / (1.0 + x / (2.0 + x / (3.0 + x)))
}

#[elemental]
fn root(x: f64) -> f64 {
    (x.sqrt() + 1.0).sqrt()
}

#[elemental]
fn wave(x: f64) -> f64 {
    (7.0 * x).sin() * x.cos()
}

#[elemental]
fn softplus(x: f64) -> f64 {
    (x.exp() + 1.0).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_are_counted_through_loops_and_branches() {
        assert_eq!(wave::OPERATIONS.0, [2.0, 0.0, 0.0, 2.0]);
        assert_eq!(rational::OPERATIONS.0, [3.0, 0.0, 3.0, 0.0]);
        // Sixteen trips, each with two branches, a comparison, and half of one arm and the other.
        assert_eq!(folded::OPERATIONS.0, [16.0 * 2.5, 32.0, 0.0, 0.0]);
    }

    #[test]
    fn the_fit_recovers_the_costs_behind_its_samples() {
        let truth = [0.3e-9, 0.6e-9, 2e-9, 9e-9, 0.5e-9];
        let functions = [
            linear::OPERATIONS,
            polynomial::OPERATIONS,
            logistic::OPERATIONS,
            folded::OPERATIONS,
            rational::OPERATIONS,
            wave::OPERATIONS,
        ];
        let samples = functions.map(|it| (it.terms(), dot(&it.terms(), &truth)));
        for (fitted, truth) in fit(&samples).iter().zip(truth) {
            assert!((fitted / truth - 1.0).abs() < 0.1, "{fitted} for {truth}");
        }
    }
}
