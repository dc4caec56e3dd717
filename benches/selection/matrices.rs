//! The study's 200 random matrices, and timed products with them.

use std::time::Instant;

use variflow::linalg::mvmult;
use variflow::{Matrix, Result, Vector};

use crate::support::median;

pub const COUNT: usize = 200;
const SIDES: std::ops::RangeInclusive<usize> = 16..=1536;

/// The variant for each matrix. `None` leaves the choice to the runtime.
pub type Plan = Vec<Option<&'static str>>;

/// A matrix with its vectors.
pub struct Product {
    pub a: Matrix<f32>,
    x: Vector<f32>,
    y: Vector<f32>,
    /// The sum of the elements of `A x`. Small whole numbers keep it exact in any order.
    checksum: f64,
    pub density: f64,
}

impl Product {
    /// The study's matrix of that index, dense. Its sides and its density are uniformly random.
    pub fn new(index: usize) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(index as u64);
        let (rows, cols) = (random.usize(SIDES), random.usize(SIDES));
        let threshold = random.u8(1..);
        let mut draws = vec![0; rows * cols];
        random.fill(&mut draws);
        let value = |&draw: &u8| u8::from(draw < threshold) * (draw % 4 + 1);
        let values: Vec<u8> = draws.iter().map(value).collect();
        let x: Vec<f32> = (0..cols).map(|_| random.u8(1..4).into()).collect();
        let sum = |column: &[u8]| column.iter().map(|&value| u32::from(value)).sum::<u32>();
        let columns = values.chunks(rows).zip(&x);
        let nonzeros = values.iter().filter(|&&value| value != 0).count();
        Ok(Self {
            checksum: columns
                .map(|(column, &x)| f64::from(sum(column)) * f64::from(x))
                .sum(),
            density: nonzeros as f64 / values.len() as f64,
            a: Matrix::from_dense(rows, cols, values.into_iter().map(f32::from).collect())?,
            x: x.into(),
            y: Vector::zeros(rows),
        })
    }

    pub fn to_sparse(&self) -> Result<Self> {
        Ok(Self {
            a: self.a.to_csr()?,
            x: self.x.clone(),
            y: self.y.clone(),
            ..*self
        })
    }

    /// The paper's rule for mixed storage.
    pub fn is_mostly_full(&self) -> bool {
        self.density > 0.5
    }

    pub fn bytes(&self) -> usize {
        match self.a.is_dense() {
            true => 4 * self.a.stored(),
            false => 8 * self.a.stored() + 8 * (self.a.rows() + 1),
        }
    }

    /// The seconds from the call until the host has the result, which is then checked.
    pub fn time(&mut self, variant: Option<&'static str>) -> Result<f64> {
        let start = Instant::now();
        match variant {
            Some(name) => mvmult::call(&self.a, &self.x, &mut self.y)
                .variant(name)
                .submit(),
            None => mvmult(&self.a, &self.x, &mut self.y),
        };
        let y = self.y.read()?;
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(y.iter().map(|&y| f64::from(y)).sum::<f64>(), self.checksum);
        Ok(seconds)
    }

    /// The valid variants, each with its predicted seconds if it has any.
    pub fn candidates(&mut self) -> Result<Vec<(&'static str, Option<f64>)>> {
        let report = mvmult::call(&self.a, &self.x, &mut self.y).explain()?;
        let valid = report.candidates.iter();
        Ok(valid
            .filter_map(|it| Some((it.variant, it.prediction?.run)))
            .collect())
    }
}

/// Multiplies by each matrix in turn, so that none is in the cache, and returns each one's seconds.
pub fn pass(products: &mut [&mut Product], plan: &Plan) -> Result<Vec<f64>> {
    let calls = products.iter_mut().zip(plan);
    calls
        .map(|(product, &variant)| product.time(variant))
        .collect()
}

/// The total seconds of several passes.
pub fn total(products: &mut [&mut Product], plan: &Plan, passes: usize) -> Result<f64> {
    (0..passes)
        .map(|_| Ok(pass(products, plan)?.iter().sum::<f64>()))
        .sum()
}

pub fn composed() -> Plan {
    vec![None; COUNT]
}

/// For each variant that is valid for some of the matrices, a plan that uses it wherever it is,
/// and the serial Rust variant elsewhere.
pub fn alone(products: &mut [&mut Product]) -> Result<Vec<(&'static str, Plan)>> {
    let valid = products.iter_mut().map(|product| product.candidates());
    let valid = valid.collect::<Result<Vec<_>>>()?;
    let mut plans = Vec::new();
    for name in mvmult::<f32>::variants()
        .iter()
        .map(|variant| variant.name())
    {
        let or_serial = |valid: &Vec<(&'static str, _)>| {
            Some(valid.iter().find(|it| it.0 == name).unwrap_or(&valid[0]).0)
        };
        let plan: Plan = valid.iter().map(or_serial).collect();
        if plan.contains(&Some(name)) {
            plans.push((name, plan));
        }
    }
    Ok(plans)
}

/// The plan that gives each matrix the variant with the lowest median time.
pub fn oracle(products: &mut [&mut Product], plans: &[(&'static str, Plan)]) -> Result<Plan> {
    const ROUNDS: usize = 7;
    let mut times = vec![vec![Vec::new(); plans.len()]; COUNT];
    for _ in 0..ROUNDS {
        for (index, (_, plan)) in plans.iter().enumerate() {
            for (times, seconds) in times.iter_mut().zip(pass(products, plan)?) {
                times[index].push(seconds);
            }
        }
    }
    let best = |(matrix, times): (usize, &Vec<Vec<f64>>)| {
        let medians = times.iter().map(|times| median(times)).zip(plans);
        let (_, (_, plan)) = medians.min_by(|a, b| a.0.total_cmp(&b.0))?;
        plan[matrix]
    };
    Ok(times.iter().enumerate().map(best).collect())
}

/// The best fixed variant for each matrix, judged by all passes so far, the latest included.
pub struct Hindsight {
    plans: Vec<(&'static str, Plan)>,
    /// For each plan, each matrix's total seconds.
    totals: Vec<Vec<f64>>,
}

impl Hindsight {
    pub fn new(products: &mut [&mut Product]) -> Result<Self> {
        let plans = alone(products)?;
        // Libraries load and threads start in the first pass.
        plans
            .iter()
            .try_for_each(|plan| pass(products, &plan.1).map(drop))?;
        let totals = vec![vec![0.0; COUNT]; plans.len()];
        Ok(Self { plans, totals })
    }

    /// Makes a pass with every variant, and returns the seconds that the best ones took in it.
    pub fn pass(&mut self, products: &mut [&mut Product]) -> Result<f64> {
        let passes = self.plans.iter().map(|plan| pass(products, &plan.1));
        let passes = passes.collect::<Result<Vec<_>>>()?;
        for (totals, times) in self.totals.iter_mut().zip(&passes) {
            totals
                .iter_mut()
                .zip(times)
                .for_each(|(total, time)| *total += time);
        }
        Ok((0..COUNT)
            .map(|matrix| passes[self.best(matrix)][matrix])
            .sum())
    }

    /// The best variants, for one pass that mixes them as a program would have to.
    pub fn plan(&self) -> Plan {
        (0..COUNT)
            .map(|matrix| self.plans[self.best(matrix)].1[matrix])
            .collect()
    }

    fn best(&self, matrix: usize) -> usize {
        let total = |plan: usize| self.totals[plan][matrix];
        let best = (0..self.plans.len()).min_by(|&a, &b| total(a).total_cmp(&total(b)));
        best.expect("a variant is valid")
    }
}
