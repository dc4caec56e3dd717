//! Runs a test again as each rank of an MPI job.

use std::time::Duration;

use testkit::mpi::Mpi;
use testkit::{Isolated, Outcome};
use variflow::cluster::Cluster;

const IS_RANK: &str = "CLUSTER_TEST_RANK";
const LIMIT: Duration = Duration::from_secs(150);

/// What a rank prints when its body has returned.
const DONE: &str = "<the body has returned>";

#[derive(Clone)]
pub struct Job {
    pub launchers: Vec<Mpi>,
    pub sizes: Vec<usize>,
    pub process: Isolated,
}

impl Job {
    /// A job of each of these sizes, under MPICH and under Open MPI.
    pub fn on(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self {
            launchers: vec![Mpi::Mpich, Mpi::OpenMpi],
            sizes: sizes.into_iter().collect(),
            process: Isolated::new().timeout(2 * LIMIT),
        }
    }

    pub fn under(self, launcher: Mpi) -> Self {
        let launchers = vec![launcher];
        Self { launchers, ..self }
    }

    pub fn with(self, change: impl FnOnce(Isolated) -> Isolated) -> Self {
        let process = change(self.process);
        Self { process, ..self }
    }

    /// Every rank must get through `body`, and leave.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(&Cluster)) {
        self.passes(|| body(&Cluster::join().unwrap()));
    }

    /// The same for a body that joins by itself.
    #[track_caller]
    pub fn passes(&self, body: impl FnOnce()) {
        self.check(body, |outcome, ranks| {
            outcome.assert_passed();
            assert_eq!(outcome.stdout.matches(DONE).count(), ranks, "{outcome}");
        });
    }

    /// The job must end by itself with a bad status, and have printed all of `texts`.
    #[track_caller]
    pub fn fails(&self, texts: &[&str], body: impl FnOnce()) {
        self.check(body, |outcome, _| {
            let has_timed_out = outcome.status.code() == Some(124);
            assert!(!outcome.status.success() && !has_timed_out, "{outcome}");
            let printed = outcome.to_string();
            for text in texts {
                assert!(printed.contains(text), "no `{text}` in {outcome}");
            }
        });
    }

    /// In a rank it runs `body`, and exits. So a test can have only one.
    #[track_caller]
    pub fn check(&self, body: impl FnOnce(), check: impl Fn(&Outcome, usize)) {
        if std::env::var_os(IS_RANK).is_some() {
            body();
            println!("{DONE}");
            std::process::exit(0);
        }
        let thread = std::thread::current();
        let test = thread.name().expect("the test's name");
        for &launcher in &self.launchers {
            for &ranks in &self.sizes {
                eprintln!("{ranks} ranks under {launcher:?}");
                let mut command = launcher.command(ranks, LIMIT);
                command
                    .env(IS_RANK, "1")
                    .arg(std::env::current_exe().unwrap());
                command.args([test, "--exact", "--include-ignored", "--nocapture"]);
                check(&self.process.command(&mut command), ranks);
            }
        }
    }
}

/// Longer than a job may take.
pub fn sleep_for_good() {
    std::thread::sleep(2 * LIMIT);
}

/// Waits for `condition`, and gives up after looking for half a minute.
pub fn comes_true(condition: impl Fn() -> bool) -> bool {
    (0..30_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        condition()
    })
}
