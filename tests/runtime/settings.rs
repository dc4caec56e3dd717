//! The builder, the environment, and bad values of both.

use testkit::Isolated;
use variflow::prelude::*;
use variflow::{ErrorKind, Settings};

use crate::support::*;

fn workers() -> usize {
    Context::current().unwrap().workers()
}

#[test]
fn the_environment_overrides_the_builder() {
    for (variable, expected) in [("", 3), (" 5 ", 5)] {
        Isolated::new().env("VARIFLOW_CORES", variable).run(|| {
            Settings::new().cores(3).apply().unwrap();
            assert_eq!(workers(), expected);
        });
    }
}

#[test]
fn a_bad_value_is_an_error_that_names_it() {
    let bad = [
        ("VARIFLOW_CORES", "0"),
        ("VARIFLOW_CORES", "-1"),
        ("VARIFLOW_CORES", "many"),
        ("VARIFLOW_CORES", "99999999"),
        ("VARIFLOW_GPUS", "0,1"),
        ("VARIFLOW_GPU_MEMORY", "12 parsecs"),
        ("VARIFLOW_GPU_MEMORY", "99999999999999G"),
        ("VARIFLOW_SCHEDULER", "dmda"),
        ("VARIFLOW_INLINE", "2"),
        ("VARIFLOW_SAVE", "perhaps"),
        ("VARIFLOW_OBJECTIVE", "money"),
    ];
    for (name, value) in bad {
        Isolated::new().env(name, value).run(|| {
            let mut out = Scalar::new(0);
            let error = assign(1, &mut out).wait().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Setting);
            assert!(
                error
                    .to_string()
                    .contains(&format!("{name} is \"{value}\"")),
                "{error}"
            );
            assert_eq!(out.get().unwrap_err().kind(), ErrorKind::Setting);
            assert_eq!(
                Context::builder("any").build().unwrap_err().kind(),
                ErrorKind::Setting
            );
        });
    }
}

#[test]
fn the_builder_refuses_no_cores_a_missing_file_and_coming_late() {
    let refusal = |settings: Settings| settings.apply().unwrap_err().to_string();
    Isolated::new().run(|| assert!(refusal(Settings::new().cores(0)).contains("`cores` is 0")));
    Isolated::new().run(|| {
        assert!(refusal(Settings::new().platform("absent.toml")).contains("absent.toml"));
    });
    Isolated::new().run(|| {
        assign(1, &mut Scalar::new(0)).wait().unwrap();
        assert!(refusal(Settings::new()).contains("before the first call"));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn emulated_gpus_can_be_limited_in_number_and_memory() {
    let process = Isolated::new().gpus(3).env("VARIFLOW_GPU_MEMORY", "2M");
    for count in [0, 2] {
        process
            .clone()
            .env("VARIFLOW_GPUS", count.to_string())
            .run(|| {
                let limits: Vec<_> = variflow::gpu::devices()
                    .iter()
                    .map(|gpu| gpu.memory_limit)
                    .collect();
                assert_eq!(limits, vec![2 << 20; count]);
            });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_worker_count_honours_the_affinity_mask() {
    Isolated::new().run(|| {
        // SAFETY: a zeroed set is an empty one, and its size is passed along.
        let core = unsafe {
            let (core, mut set) = (libc::sched_getcpu() as usize, std::mem::zeroed());
            libc::CPU_SET(core, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
            core
        };
        assert_eq!(workers(), 1);
        assert_eq!(Context::current().unwrap().core_ids(), [core]);
    });
}

#[test]
#[ignore = "needs a mount namespace, and so root"]
#[cfg(target_os = "linux")]
fn the_worker_count_honours_a_cpu_quota() {
    Isolated::new().run(|| {
        // Only this process sees the folder that stands in for the cgroups.
        // SAFETY: the arguments are C strings, or null where they are ignored.
        unsafe {
            let (tmpfs, none) = (c"tmpfs".as_ptr(), std::ptr::null());
            assert_eq!(libc::unshare(libc::CLONE_NEWNS), 0);
            let private = libc::MS_REC | libc::MS_PRIVATE;
            assert_eq!(libc::mount(tmpfs, c"/".as_ptr(), tmpfs, private, none), 0);
            assert_eq!(
                libc::mount(tmpfs, c"/sys/fs/cgroup".as_ptr(), tmpfs, 0, none),
                0
            );
        }
        for line in std::fs::read_to_string("/proc/self/cgroup")
            .unwrap()
            .lines()
        {
            let group = line.splitn(3, ':').last().unwrap();
            for (hierarchy, file, text) in [
                ("", "cgroup.controllers", "cpu"),
                ("", "cpu.max", "100000 100000"),
                ("/cpu", "cpu.cfs_quota_us", "100000"),
                ("/cpu", "cpu.cfs_period_us", "100000"),
            ] {
                let folder = format!("/sys/fs/cgroup{hierarchy}{group}");
                std::fs::create_dir_all(&folder).unwrap();
                std::fs::write(format!("{folder}/{file}"), text).unwrap();
            }
        }
        assert_eq!(workers(), 1);
        assert!(variflow_dispatch::platform::get().int("numCores") == 1);
        assert!(
            Context::current().unwrap().core_ids().len() > 1,
            "it takes two cores to tell"
        );
    });
}

#[test]
#[cfg(target_os = "linux")]
fn no_thread_starts_before_the_first_call() {
    with_cores(4).run(|| {
        let before = threads();
        let mut out = Scalar::new(0);
        assert_eq!((workers(), out.get().unwrap(), threads()), (4, 0, before));
        assign(1, &mut out).wait().unwrap();
        assert_eq!(threads(), before + 1);
    });
}
