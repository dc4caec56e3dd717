//! The simplex method, for small programs in which doing nothing is feasible.
//!
//! A general solver, with the sparse algebra beneath it, would be a sixth of a user's first build.

/// Anything smaller is a rounding error. The coefficients should be within 10^4 of one.
const TINY: f64 = 1e-9;

/// Maximises one variable, where all are at least zero and each row's sum is at most its bound.
#[derive(Default)]
pub(super) struct Program {
    variables: usize,
    rows: Vec<(Vec<(usize, f64)>, f64)>,
}

impl Program {
    /// Adds a variable, and returns its index.
    pub(super) fn variable(&mut self) -> usize {
        self.variables += 1;
        self.variables - 1
    }

    /// Bounds a sum of variables times coefficients. A variable may be in it more than once.
    pub(super) fn at_most(&mut self, terms: Vec<(usize, f64)>, bound: f64) {
        self.rows.push((terms, bound));
    }

    /// Every variable's value at the optimum. `None` if a bound is negative, or there is no optimum.
    pub(super) fn maximise(&self, goal: usize) -> Option<Vec<f64>> {
        let mut tableau = Tableau::new(self, goal)?;
        // Bland's rule cannot cycle, but rounding might make it.
        for _ in 0..64 * (self.variables + self.rows.len()) {
            let Some(column) = tableau.entering() else {
                return Some(tableau.values());
            };
            tableau.pivot(tableau.leaving(column)?, column);
        }
        None
    }
}

/// Each row says that its basic variable, plus its sum over the free ones, is its last number.
/// The last row is the goal's. A row's slack is a variable numbered after the program's own.
struct Tableau {
    rows: Vec<Vec<f64>>,
    basic: Vec<usize>,
    free: Vec<usize>,
}

impl Tableau {
    fn new(program: &Program, goal: usize) -> Option<Self> {
        let width = program.variables;
        let mut rows = vec![vec![0.0; width + 1]; program.rows.len() + 1];
        for (row, (terms, bound)) in rows.iter_mut().zip(&program.rows) {
            for &(variable, coefficient) in terms {
                row[variable] += coefficient;
            }
            row[width] = Some(*bound).filter(|&bound| bound >= 0.0)?;
        }
        rows[program.rows.len()][goal] = -1.0;
        Some(Self {
            rows,
            basic: (width..width + program.rows.len()).collect(),
            free: (0..width).collect(),
        })
    }

    /// The column of the first variable whose growth would help.
    fn entering(&self) -> Option<usize> {
        let goal = &self.rows[self.basic.len()];
        let helpful = (0..self.free.len()).filter(|&column| goal[column] < -TINY);
        helpful.min_by_key(|&column| self.free[column])
    }

    /// The row that stops that growth first.
    fn leaving(&self, column: usize) -> Option<usize> {
        let room = |row: usize| self.rows[row][self.free.len()].max(0.0) / self.rows[row][column];
        let limiting = (0..self.basic.len()).filter(|&row| self.rows[row][column] > TINY);
        let least = limiting.clone().map(room).reduce(f64::min)?;
        let tightest = limiting.filter(|&row| room(row) <= least + TINY * TINY);
        tightest.min_by_key(|&row| self.basic[row])
    }

    fn pivot(&mut self, row: usize, column: usize) {
        let mut leaving = std::mem::take(&mut self.rows[row]);
        let pivot = std::mem::replace(&mut leaving[column], 1.0);
        leaving.iter_mut().for_each(|value| *value /= pivot);
        for other in self.rows.iter_mut().filter(|other| !other.is_empty()) {
            let factor = std::mem::take(&mut other[column]);
            if factor != 0.0 {
                for (value, leaving) in other.iter_mut().zip(&leaving) {
                    *value -= factor * leaving;
                }
            }
        }
        self.rows[row] = leaving;
        std::mem::swap(&mut self.basic[row], &mut self.free[column]);
    }

    fn values(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.free.len()];
        for (row, &variable) in self.rows.iter().zip(&self.basic) {
            if let Some(value) = values.get_mut(variable) {
                *value = row[self.free.len()].max(0.0);
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::Program;

    /// Builds each program around a point and prices that prove each other optimal. Half of each
    /// are zero, so that most vertices are degenerate.
    #[test]
    fn it_reaches_an_optimum_that_duality_proves() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (width, height) = (rng.usize(1..24), rng.usize(1..24));
            let mut sparse = || f64::from(rng.bool()) * 10f64.powf(rng.f64() * 3.0 - 2.0);
            let point: Vec<f64> = (0..width).map(|_| sparse()).collect();
            let mut program = Program {
                variables: width,
                rows: Vec::new(),
            };
            let sum = |terms: &[(usize, f64)], at: &[f64]| -> f64 {
                terms.iter().map(|&(index, by)| by * at[index]).sum()
            };
            let mut gains = vec![0.0; width];
            for _ in 0..height {
                let terms: Vec<_> = (0..width).map(|i| (i, sparse() - sparse())).collect();
                let reached = sum(&terms, &point);
                let price = if reached < 0.0 { 0.0 } else { sparse() };
                terms.iter().for_each(|&(i, by)| gains[i] += price * by);
                let slack = if price > 0.0 { 0.0 } else { sparse() };
                program.at_most(terms, reached.max(0.0) + slack);
            }
            let loss = |(i, gain): (usize, &f64)| (i, f64::from(point[i] == 0.0) * sparse() - gain);
            let mut terms: Vec<_> = gains.iter().enumerate().map(loss).collect();
            let best = -sum(&terms, &point);
            let goal = program.variable();
            terms.push((goal, 1.0));
            program.at_most(terms, 0.0);

            let found = program.maximise(goal).expect("an optimum");
            assert!((found[goal] - best).abs() < 1e-6 * (1.0 + best), "{seed}");
            for (terms, bound) in &program.rows {
                assert!(sum(terms, &found) < bound + 1e-6 * (1.0 + best), "{seed}");
            }
        }
    }

    #[test]
    fn an_unbounded_goal_or_a_negative_bound_has_no_optimum() {
        let mut program = Program::default();
        let (x, y) = (program.variable(), program.variable());
        program.at_most(vec![(x, 1.0), (y, -1.0)], 1.0);
        assert_eq!(program.maximise(x), None);
        program.at_most(vec![(y, 1.0)], 2.0);
        assert_eq!(program.maximise(x), Some(vec![3.0, 2.0]));
        program.at_most(vec![(y, 1.0)], -1.0);
        assert_eq!(program.maximise(x), None);
    }
}
