//! The study's mixed storage against the oracle: from cold, in a second process, and once learned.
//!
//! The oracle runs every variant on every matrix, and counts for each matrix the one that has been
//! best in hindsight.
//!
//! The oracle's forced calls would teach the models, so it has a process of its own. The two sides
//! take turns, one pass over the matrices at a time.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use variflow::Result;

use crate::matrices::{self, COUNT, Product, total};
use crate::option;
use crate::support::{Estimate, Target, report, seconds, show};

/// 1,000 calls.
const PASSES: usize = 5;
const LEARNING_PASSES: usize = 10;

/// Asks the oracle to run its own choices in one pass.
const MIXED: &str = "mixed";

/// A process that answers each line it is sent with the seconds of one pass.
struct Side {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Side {
    /// Also returns the seconds that it took to load its libraries.
    fn start(role: &str, home: &Path) -> Result<(Self, f64)> {
        let mut process = Command::new(std::env::current_exe()?)
            .arg(format!("--child={role}"))
            .env("VARIFLOW_HOME", home)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut side = Self { process, answers };
        let loading = side.answer()?;
        Ok((side, loading))
    }

    fn pass(&mut self) -> Result<f64> {
        self.ask("")
    }

    fn ask(&mut self, request: &str) -> Result<f64> {
        writeln!(
            self.process.stdin.as_ref().expect("it is piped"),
            "{request}"
        )?;
        self.answer()
    }

    fn answer(&mut self) -> Result<f64> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(line.trim().parse().expect("the process is still running"))
    }

    /// Its time for 1,000 calls, over the oracle's.
    fn against(&mut self, oracle: &mut Self) -> Result<f64> {
        let (mut ours, mut theirs) = (0.0, 0.0);
        for _ in 0..PASSES {
            ours += self.pass()?;
            theirs += oracle.pass()?;
        }
        Ok(ours / theirs)
    }
}

impl Drop for Side {
    /// Closes its input, and waits while it saves its models.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

pub fn run() -> Result<()> {
    let rounds = option("rounds").map_or(20, |text| text.parse().expect("a number of rounds"));
    let oracle_home = tempfile::tempdir()?;
    let (mut oracle, _) = Side::start("oracle", oracle_home.path())?;
    let (mut cold, mut second, mut learned, mut loading) = (vec![], vec![], vec![], vec![]);
    let mut mixed = Vec::new();
    for _ in 0..rounds {
        let home = tempfile::tempdir()?;
        let (mut first, seconds) = Side::start("composed", home.path())?;
        loading.push(seconds * 1e3);
        cold.push(first.against(&mut oracle)?);
        drop(first);

        let (mut again, _) = Side::start("composed", home.path())?;
        second.push(again.against(&mut oracle)?);
        for _ in 0..LEARNING_PASSES {
            again.pass()?;
        }
        for _ in 0..2 {
            learned.push(again.against(&mut oracle)?);
            mixed.push(oracle.ask(MIXED)? / oracle.pass()?);
        }
    }
    println!("\nStudy, mixed at 50%: time for 1,000 calls over the oracle's");
    for (label, ratios, limit) in [
        ("from cold, with every trial", cold, 1.15),
        ("in a second process", second, 1.05),
        ("once learned", learned, 1.03),
    ] {
        report(label, Estimate::of(ratios), Target::AtMost(limit));
    }
    show(
        "the oracle's own choices, run in one pass",
        Estimate::of(mixed),
    );
    show(
        "ms to load libraries, counted for neither side",
        Estimate::of(loading),
    );
    Ok(())
}

pub fn child(role: &str) -> Result<()> {
    let mixed = (0..COUNT).map(|index| match Product::new(index)? {
        dense if dense.is_mostly_full() => Ok(dense),
        dense => dense.to_sparse(),
    });
    let mut mixed = mixed.collect::<Result<Vec<_>>>()?;
    let products = &mut mixed.iter_mut().collect::<Vec<_>>();
    let loading =
        seconds(|| ["numGpus", "openblas", "blis"].map(|key| variflow::platform::get().has(key)));
    let mut hindsight = match role {
        "oracle" => Some(matrices::Hindsight::new(products)?),
        _ => None,
    };
    println!("{loading}");
    for request in io::stdin().lines() {
        let is_mixed = request? == MIXED;
        let seconds = match &mut hindsight {
            Some(hindsight) if is_mixed => total(products, &hindsight.plan(), 1)?,
            Some(hindsight) => hindsight.pass(products)?,
            None => total(products, &matrices::composed(), 1)?,
        };
        println!("{seconds}");
    }
    Ok(())
}
