//! Runs the current test again in a child, which picks out one body by its position.

use std::cell::{Cell, LazyCell};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process, thread};

use tempfile::TempDir;

use crate::outcome::Outcome;
use crate::sandbox::{Process, Sandbox};
use crate::system::{self, decode_status, encode_status};

const BODY: &str = "TESTKIT_BODY";
const TEST_DIR: &str = "TESTKIT_DIR";
const VALUE_FILE: &str = "TESTKIT_VALUE";
/// Separates the harness's output from the body's, and proves that the body began.
const BEGIN: &str = "--- testkit: the body begins\n";

/// The position of the body that this process is to run, if it is a child.
static CHOSEN: LazyLock<Option<u64>> = LazyLock::new(|| env::var(BODY).ok()?.parse().ok());

thread_local! {
    /// How many bodies this test has passed. The harness gives each test a thread of its own.
    static POSITION: Cell<u64> = const { Cell::new(0) };
    static DIR: LazyCell<TempDir> =
        LazyCell::new(|| TempDir::with_prefix("testkit-").expect("a temporary directory"));
}

/// Whether this process is a child that runs one body of a test.
pub fn is_child() -> bool {
    CHOSEN.is_some()
}

/// A temporary directory that is the same for the current test and all of its children.
pub fn shared_dir() -> PathBuf {
    let dir = test_dir().join("shared");
    fs::create_dir_all(&dir).expect("the test's directory is writable");
    dir
}

fn test_dir() -> PathBuf {
    match env::var_os(TEST_DIR) {
        Some(dir) => dir.into(),
        None => DIR.with(|dir| dir.path().into()),
    }
}

/// Moves past the next body, if this is a child and that body is an earlier child's.
pub fn step_over() -> bool {
    let earlier = CHOSEN.is_some_and(|chosen| POSITION.get() < chosen);
    POSITION.set(POSITION.get() + u64::from(earlier));
    earlier
}

/// In the parent, runs `body` in a child. In that child, never returns. In later ones, gives `None`.
#[track_caller]
pub fn once(process: &Process, body: impl FnOnce() -> String) -> Option<Outcome> {
    if step_over() {
        return None;
    }
    let position = POSITION.replace(POSITION.get() + 1);
    match *CHOSEN {
        None => Some(spawn(process, position)),
        Some(chosen) if chosen == position => run_and_exit(body),
        Some(_) => panic!("an isolated body cannot start another"),
    }
}

/// As [`once`], but later children get the outcome too, so that they follow the parent's path.
#[track_caller]
pub fn remembered(process: &Process, body: impl FnOnce() -> String) -> Outcome {
    let file = test_dir().join(POSITION.get().to_string());
    match once(process, body) {
        Some(outcome) => {
            fs::write(file, encode(&outcome)).expect("the test's directory is writable");
            outcome
        }
        None => {
            let text = fs::read_to_string(file).ok();
            text.and_then(|text| decode(&text, process.seed))
                .expect("the test makes the same calls each time")
        }
    }
}

#[track_caller]
fn spawn(process: &Process, position: u64) -> Outcome {
    let thread = thread::current();
    let test = thread.name().filter(|name| *name != "main");
    let test = test.expect("a body must be started on the thread of a #[test]");
    let mut command = system::command(env::current_exe().expect("the test's own path"));
    command.args([test, "--exact", "--include-ignored", "--nocapture"]);
    let sandbox = Sandbox::new(process, &mut command);
    command
        .env(BODY, position.to_string())
        .env(TEST_DIR, test_dir())
        .env(VALUE_FILE, sandbox.path("value"));

    let mut outcome = sandbox.run(&mut command);
    outcome.value = fs::read_to_string(sandbox.path("value")).ok();
    let (Some((_, stdout)), Some((_, stderr))) = (
        outcome.stdout.split_once(BEGIN),
        outcome.stderr.split_once(BEGIN),
    ) else {
        panic!("the child of `{test}` never reached body {position}: {outcome}");
    };
    (outcome.stdout, outcome.stderr) = (stdout.into(), stderr.into());
    outcome
}

fn run_and_exit(body: impl FnOnce() -> String) -> ! {
    print!("{BEGIN}");
    eprint!("{BEGIN}");
    let returned = panic::catch_unwind(AssertUnwindSafe(body));
    let _ = io::stdout().flush();
    let Ok(value) = returned else {
        process::exit(101)
    };
    let file = env::var_os(VALUE_FILE).expect("the parent names a file");
    fs::write(file, value).expect("the sandbox is writable");
    process::exit(0)
}

/// Writes each field after its length.
fn encode(outcome: &Outcome) -> String {
    let waits: Vec<_> = outcome.waits.iter().map(String::as_str).collect();
    let fields = [
        &encode_status(outcome.status),
        &outcome.stdout,
        &outcome.stderr,
        &outcome.violations.join("\n"),
        &waits.join("\n"),
        &outcome.ran_kernel.to_string(),
    ];
    let fields = fields.into_iter().chain(&outcome.value);
    fields
        .map(|field| format!("{} {field}", field.len()))
        .collect()
}

fn decode(mut text: &str, seed: Option<u64>) -> Option<Outcome> {
    let mut field = || {
        let (length, rest) = text.split_once(' ')?;
        let field;
        (field, text) = rest.split_at_checked(length.parse().ok()?)?;
        Some(field)
    };
    Some(Outcome {
        status: decode_status(field()?)?,
        stdout: field()?.into(),
        stderr: field()?.into(),
        violations: field()?.lines().map(String::from).collect(),
        waits: field()?.lines().map(String::from).collect(),
        ran_kernel: field()?.parse().ok()?,
        value: field().map(String::from),
        seed,
    })
}
