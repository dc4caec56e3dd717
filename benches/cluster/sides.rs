//! Starts each side as a job of its own, and reads the figures that it prints.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use testkit::mpi::Mpi;

#[derive(Clone)]
pub struct Side {
    /// `None` is variflow.
    peer: Option<&'static str>,
    /// With one, there is no launcher.
    ranks: usize,
    work: &'static str,
    env: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Copy)]
pub struct Bench {
    rounds: usize,
}

impl Side {
    pub fn ours(ranks: usize, work: &'static str) -> Self {
        let (peer, env) = (None, Vec::new());
        Self {
            peer,
            ranks,
            work,
            env,
        }
    }

    pub fn peer(name: &'static str, work: &'static str) -> Self {
        let side = Self {
            peer: Some(name),
            ..Self::ours(2, work)
        };
        side.with("OPENBLAS_NUM_THREADS", "1")
    }

    /// By default StarPU has a worker and a thread for MPI, and both poll. With one core to a rank it
    /// may do better with `one_thread` for both, as its manual advises.
    pub fn starpu(work: &'static str, one_thread: bool) -> Self {
        let side = Self::peer("starpu", work)
            .with("STARPU_NCPU", "1")
            .with("STARPU_SILENT", "1");
        let side = side.with("STARPU_WORKERS_GETBIND", "1");
        match one_thread {
            true => side
                .with("STARPU_MPI_DRIVER_CALL_FREQUENCY", "1")
                .with("STARPU_MPI_DRIVER_TASK_FREQUENCY", "1"),
            false => side.with("OMPI_MCA_mpi_yield_when_idle", "1"),
        }
    }

    pub fn with(mut self, name: &'static str, value: &'static str) -> Self {
        self.env.push((name, value));
        self
    }

    pub fn name(&self) -> &'static str {
        self.peer.unwrap_or(if self.ranks == 1 {
            "one process"
        } else {
            "variflow"
        })
    }

    pub fn run(&self) -> Vec<f64> {
        static HOME: OnceLock<TempDir> = OnceLock::new();
        let home = HOME.get_or_init(|| TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let program = self
            .peer
            .map_or_else(|| std::env::current_exe().unwrap(), |it| peers().join(it));
        let mut command = Command::new(&program);
        if self.ranks > 1 {
            command = Mpi::OpenMpi.command(self.ranks, Duration::from_secs(120));
            command.arg(&program);
        }
        command
            .args(self.peer.is_none().then_some("--rank"))
            .args(self.work.split(' '));
        command
            .env("VARIFLOW_HOME", home.path())
            .env("STARPU_HOME", home.path());
        let output = command.envs(self.env.clone()).output().expect("it starts");
        let text = String::from_utf8_lossy(&output.stdout);
        let figures = text.lines().find_map(|line| line.strip_prefix("figures "));
        let Some(figures) = figures.filter(|_| output.status.success()) else {
            panic!(
                "{command:?} failed: {text}{}",
                String::from_utf8_lossy(&output.stderr)
            );
        };
        figures.split(' ').map(|it| it.parse().unwrap()).collect()
    }
}

impl Bench {
    pub fn new(rounds: usize) -> Self {
        Self { rounds }
    }

    pub fn at_most(self, rounds: usize) -> Self {
        Self::new(self.rounds.min(rounds))
    }

    /// The configuration whose time is least, in three runs of each. One alone may be upset by the machine.
    pub fn best(&self, sides: impl IntoIterator<Item = Side>) -> Side {
        let sides = Vec::from_iter(sides);
        let mut least = vec![f64::INFINITY; sides.len()];
        for place in (0..sides.len()).cycle().take(3 * sides.len()) {
            least[place] = least[place].min(sides[place].run()[0]);
        }
        let timed = least.into_iter().zip(sides);
        let timed = timed.inspect(|(time, side)| {
            println!(
                "  {} takes {time:.3e} s with {:?}",
                side.name(),
                &side.env[1..]
            )
        });
        timed
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("a configuration")
            .1
    }

    /// Each side's figures in each round. The sides take turns, in an order that goes round.
    pub fn race<const N: usize>(&self, sides: &[Side; N]) -> [Vec<Vec<f64>>; N] {
        let mut figures = [const { Vec::new() }; N];
        for round in 0..self.rounds {
            for side in (0..N).map(|side| (side + round) % N) {
                figures[side].push(sides[side].run());
            }
        }
        figures
    }
}

/// Builds the peers, and returns their folder.
fn peers() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cluster-peers");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cluster");
        let mut make = Command::new("make");
        make.args(["-s", "-C", source, &format!("BUILD={}", folder.display())]);
        let is_built = make.status().is_ok_and(|status| status.success());
        assert!(
            is_built,
            "cannot build the peers: benches/cluster/main.rs lists their packages"
        );
        folder
    })
}
