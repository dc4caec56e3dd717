//! What `Isolated` promises of a child process.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

use std::panic::{self, UnwindSafe};
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, thread};

use testkit::{Isolated, is_child, nvrtc, shared_dir};

fn failure_of(test: impl FnOnce() + UnwindSafe) -> String {
    let payload = panic::catch_unwind(test).expect_err("it should fail");
    *payload.downcast().expect("a formatted message")
}

#[test]
fn a_child_has_its_own_settings_and_an_empty_home() {
    Isolated::new().env("VARIFLOW_CORES", "3").run(|| {
        assert_eq!(env::var("VARIFLOW_CORES").unwrap(), "3");
        let home = env::var("VARIFLOW_HOME").unwrap();
        assert_eq!(fs::read_dir(home).unwrap().count(), 0);
    });
}

#[test]
fn each_child_of_a_loop_runs_only_its_own_body() {
    let log = shared_dir().join("log");
    let append = |item: u64| {
        let before = fs::read_to_string(&log).unwrap_or_default();
        fs::write(&log, format!("{before}{item}")).unwrap();
    };
    for item in 0..3 {
        Isolated::new().run(|| append(item));
    }
    Isolated::new().run_seeds(3..6, append);
    assert_eq!(fs::read_to_string(&log).unwrap(), "012345");
}

#[test]
fn later_children_see_earlier_outcomes() {
    let first = Isolated::new().output(|| {
        println!("out");
        eprintln!("err");
        process::exit(3);
    });
    assert_eq!(
        (first.stdout.as_str(), first.stderr.as_str()),
        ("out\n", "err\n")
    );
    assert_eq!(first.status.code(), Some(3));
    let id = Isolated::new().eval(process::id);
    assert_eq!(Isolated::new().eval(|| id + 1), id + 1);
}

#[test]
fn a_panic_fails_the_test() {
    let message = failure_of(|| Isolated::new().run(|| panic!("the cause")));
    assert!(message.contains("the cause"), "{message}");
}

#[test]
fn an_early_exit_fails_the_test() {
    let message = failure_of(|| Isolated::new().run(|| process::exit(0)));
    assert!(message.contains("before its body returned"), "{message}");
}

#[test]
fn a_hang_fails_the_test() {
    let process = Isolated::new().timeout(Duration::from_millis(100));
    let message = failure_of(|| {
        process.run(|| {
            loop {
                thread::park()
            }
        })
    });
    assert!(message.contains("hung"), "{message}");
}

#[test]
fn a_body_that_never_runs_fails_the_test() {
    if !is_child() {
        let message = failure_of(|| Isolated::new().run(|| ()));
        assert!(message.contains("never reached"), "{message}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn any_command_gets_the_environment() {
    let mut command = Command::new("sh");
    command
        .args(["-c", "echo $A $B $CUDA_EMULATOR_GPUS"])
        .env("B", "own");
    let outcome = Isolated::new()
        .env("A", "a")
        .env("B", "b")
        .gpus(2)
        .command(&mut command);
    assert_eq!(outcome.stdout, "a own 2\n");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvidias_compiler_accepts_a_kernel_and_explains_a_mistake() {
    let source = "template <class T> __global__ void zero(T* x) { x[threadIdx.x] = 0; }";
    nvrtc::assert_compiles(source, &["zero<float>"]);
    let log = nvrtc::compile(source, &["absent"], &[]).unwrap_err();
    assert!(log.contains("absent"), "{log}");
}
