//! The task graph of a tiled Cholesky factorisation: its steps, their order and their priorities.

use std::ops::Range;

/// One call. Rows and columns count tiles, and `source` is a finished column left of `col`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Factorises a diagonal tile.
    Potrf { col: usize },
    /// Finishes a tile below the diagonal.
    Trsm { row: usize, col: usize },
    /// Takes a finished column out of a diagonal tile.
    Syrk { col: usize, source: usize },
    /// Takes a finished column out of a tile below the diagonal.
    Gemm {
        row: usize,
        col: usize,
        source: usize,
    },
}

// The arithmetic in each kind of step, in thirds of the tile's size cubed.
const POTRF: usize = 1;
const TRSM: usize = 3;
const SYRK: usize = 3;
const GEMM: usize = 6;

/// The columns that are finished together. As many tiles of a row, to their left, stay in a core's
/// cache while they update that row of them all.
const PANEL: usize = 8;

/// On a cluster, so many columns are finished before the rest of the matrix is updated with the first.
const LOOKAHEAD: usize = 2;

impl Step {
    fn cost(self) -> usize {
        match self {
            Self::Potrf { .. } => POTRF,
            Self::Trsm { .. } => TRSM,
            Self::Syrk { .. } => SYRK,
            Self::Gemm { .. } => GEMM,
        }
    }
}

/// A tile's steps for some sources. The one for its own column finishes it.
fn steps_of(row: usize, col: usize, sources: Range<usize>) -> impl Iterator<Item = Step> + Clone {
    sources.map(move |source| match (row == col, source == col) {
        (true, false) => Step::Syrk { col, source },
        (true, true) => Step::Potrf { col },
        (false, false) => Step::Gemm { row, col, source },
        (false, true) => Step::Trsm { row, col },
    })
}

/// The graph for a square grid.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    tiles: usize,
}

impl Steps {
    pub(super) fn new(tiles: usize) -> Self {
        Self { tiles }
    }

    /// Each step with its priority, in the order of submission.
    ///
    /// The order is left-looking: a panel's row gets all of its updates together, so it is brought into
    /// a cache or onto a GPU once, and written back once.
    ///
    /// A priority is how long before the end the step must start. That is the longest path behind
    /// it, or a worker's share of the work left in this order if that is more. So the order holds
    /// while there is work for everyone, and the critical path leads when there is not.
    pub(super) fn in_order(self, workers: usize) -> impl Iterator<Item = (Step, i32)> {
        let mut work_left = self.tiles.saturating_pow(3);
        self.runs().flat_map(move |run| {
            let share = work_left / workers.max(1);
            work_left -= run.clone().map(Step::cost).sum::<usize>();
            run.map(move |step| {
                let urgency = share.max(self.longest_path(step));
                (step, urgency.try_into().unwrap_or(i32::MAX))
            })
        })
    }

    /// The steps that finish a column and take it out of the rest, with their priorities.
    ///
    /// Column after column, that is the right-looking order. It suits a cluster, where a rank needs
    /// copies of only the few columns that are being taken out. Within a stage the left columns
    /// go first, so a rank can take the tile that each column needs when it comes to that column.
    pub(super) fn of_column(self, source: usize) -> impl Iterator<Item = (Step, i32)> {
        let tiles = self.tiles;
        (source..tiles).flat_map(move |col| {
            let steps = (col..tiles).flat_map(move |row| steps_of(row, col, source..source + 1));
            steps.map(move |step| {
                let stage = col.min(source + LOOKAHEAD);
                let rank = match step {
                    _ if col > stage => 2,
                    Step::Potrf { .. } | Step::Syrk { .. } => 0,
                    Step::Trsm { .. } | Step::Gemm { .. } => 1,
                };
                let urgency = (3 * (tiles - stage) - rank) * tiles - col;
                (step, urgency.try_into().unwrap_or(i32::MAX))
            })
        })
    }

    /// Runs of steps on one tile. They have one priority, so a worker keeps to its run.
    fn runs(self) -> impl Iterator<Item = impl Iterator<Item = Step> + Clone> {
        (0..self.tiles).step_by(PANEL).flat_map(move |left| {
            (left..self.tiles).flat_map(move |row| {
                (0..left + PANEL).step_by(PANEL).flat_map(move |first| {
                    let cols = left.max(first)..(left + PANEL).min(row + 1);
                    cols.map(move |col| steps_of(row, col, first..(first + PANEL).min(col + 1)))
                })
            })
        })
    }

    /// The arithmetic on the longest path from the start of `step` to the end of the graph. Past
    /// the step's own tile, that path runs along the last row.
    fn longest_path(self, step: Step) -> usize {
        let last = self.tiles - 1;
        let from_trsm = |col| (TRSM + GEMM) * (last - 1 - col) + TRSM + SYRK + POTRF;
        let from_potrf = |col| POTRF + if col < last { from_trsm(col) } else { 0 };
        match step {
            Step::Potrf { col } => from_potrf(col),
            Step::Trsm { col, .. } => from_trsm(col),
            Step::Syrk { col, source } => SYRK * (col - source) + from_potrf(col),
            Step::Gemm { col, source, .. } => GEMM * (col - source) + from_trsm(col),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Tile = (usize, usize);

    /// The tile that a step writes, and those that it reads.
    fn operands(step: Step) -> (Tile, Vec<Tile>) {
        match step {
            Step::Potrf { col } => ((col, col), vec![]),
            Step::Trsm { row, col } => ((row, col), vec![(col, col)]),
            Step::Syrk { col, source } => ((col, col), vec![(col, source)]),
            Step::Gemm { row, col, source } => ((row, col), vec![(row, source), (col, source)]),
        }
    }

    #[test]
    fn with_many_workers_priorities_are_the_longest_paths_in_the_graph() {
        for steps in (1..=8).map(Steps::new) {
            let order: Vec<_> = steps.in_order(1000).collect();
            let mut later: Vec<(Vec<Tile>, i32)> = Vec::new();
            for &(step, priority) in order.iter().rev() {
                let (written, mut used) = operands(step);
                let successors = later.iter().filter(|(used, _)| used.contains(&written));
                let path =
                    step.cost() as i32 + successors.map(|&(_, path)| path).max().unwrap_or(0);
                assert_eq!(priority, path, "{step:?}");
                used.push(written);
                later.push((used, path));
            }
        }
    }

    #[test]
    fn with_one_worker_priorities_keep_the_order_of_submission() {
        let priorities: Vec<_> = Steps::new(9)
            .in_order(1)
            .map(|(_, priority)| priority)
            .collect();
        assert!(priorities.is_sorted_by(|earlier, later| earlier >= later));
        // All the work, and then the last step's.
        assert_eq!((priorities[0], priorities[164]), (729, 1));
    }
}
