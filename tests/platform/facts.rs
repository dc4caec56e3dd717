//! What is found without a file, and how it compares.

use std::fs;
#[cfg(target_os = "linux")]
use std::os::unix::fs::PermissionsExt;

use testkit::{Isolated, shared_dir};
use variflow::platform;
use variflow_core::platform::record_missing;

use crate::files::with_file;

#[test]
#[cfg(target_os = "linux")]
fn the_host_agrees_with_the_c_library() {
    Isolated::new().run(|| {
        let platform = platform::get();
        // SAFETY: it takes and returns plain numbers.
        let ask = |name| unsafe { libc::sysconf(name) };
        let cores = std::thread::available_parallelism().unwrap().get();
        let logical = ask(libc::_SC_NPROCESSORS_ONLN);
        assert!(platform.int("numCores") == cores as i64);
        assert!(platform.int("numLogicalCores") == logical);
        for key in ["numPhysicalCores", "numSockets"] {
            assert!(
                (1..=logical).contains(&platform.int(key).unwrap_or(0)),
                "{key}"
            );
        }
        assert!(platform.int("numNumaNodes") >= 1);
        let installed = ask(libc::_SC_PHYS_PAGES) * ask(libc::_SC_PAGESIZE);
        assert!((1 << 20..=installed).contains(&platform.int("memoryBytes").unwrap_or(0)));
        assert!(platform.text("os") == "linux");
        assert!(platform.version("osVersion") > "2.6");
    });
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_processor_agrees_with_the_kernel() {
    Isolated::new().run(|| {
        let platform = platform::get();
        let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap();
        assert!(cpuinfo.contains(platform.text("cpuName").get().unwrap()));
        for feature in ["sse2", "avx2", "avx512f", "neon"] {
            let flagged = cpuinfo.split_whitespace().any(|flag| flag == feature);
            assert_eq!(platform.has(feature), flagged, "{feature}");
        }
        macro_rules! as_std_detects {
            ($($feature:tt)*) => {$(
                assert_eq!(platform.has($feature), is_x86_feature_detected!($feature), $feature);
            )*};
        }
        as_std_detects!("sse" "fxsr" "tsc" "aes" "abm" "lzcnt" "pclmulqdq" "sha" "gfni" "avx512vbmi");
        assert!(platform.int("cacheLineBytes") == 64);
        let first = platform.int("l1CacheBytes").get().unwrap();
        assert!(first >= 16 << 10 && platform.int("l2CacheBytes") > first);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_compiler_is_run_when_asked_about_and_only_once() {
    let (nvcc, runs) = (shared_dir().join("nvcc"), shared_dir().join("runs"));
    Isolated::new().env("PATH", shared_dir()).run(|| {
        let script = format!("#!/bin/sh\necho >> {runs:?}\necho 'release 12.4, V12.4.131'");
        fs::write(&nvcc, script).unwrap();
        fs::set_permissions(&nvcc, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(!platform::get().has("gcc"));
        assert!(!runs.exists());
        for key in ["nvcc", "NVCC", "nvcc"] {
            assert!(platform::get().version(key) == "12.4.131");
        }
        assert_eq!(fs::read_to_string(&runs).unwrap(), "\n");
    });
}

#[test]
#[ignore = "needs a BLAS"]
#[cfg(target_os = "linux")]
fn a_library_is_loaded_only_when_asked_about() {
    let loaded = || {
        fs::read_to_string("/proc/self/maps")
            .unwrap()
            .contains("openblas")
    };
    Isolated::new().run(|| {
        assert!(platform::get().has("numCores"));
        assert!(!loaded());
        assert!(platform::get().version("openblas") >= "0.3");
        assert!(loaded());
    });
    with_file("openblas = false").run(|| {
        assert!(!platform::get().has("openblas"));
        assert!(!loaded());
    });
}

#[test]
fn every_comparison_with_a_missing_property_is_false() {
    with_file("word = 'many'").run(|| {
        let platform = platform::get();
        for int in [platform.int("absent"), platform.int("word")] {
            let comparisons = [int == 0, int != 0, int < 0, int >= 0, 0 < int, 0 != int];
            assert_eq!(comparisons, [false; 6]);
        }
        let text = platform.text("absent");
        let others = [
            platform.has("absent"),
            platform.float("absent") <= f64::MAX,
            platform.version("absent") != "1",
            text != "",
            text.contains(""),
        ];
        assert_eq!(others, [false; 5]);
    });
}

#[test]
fn a_missing_property_is_named_with_the_nearest_known_one() {
    with_file("siteLicence = true").run(|| {
        let keys = ["numCore", "siteLicense", "coreWatts", "zzz", "numCores"];
        let (_, missing) = record_missing(|| keys.map(|key| platform::get().has(key)));
        let nearest: Vec<_> = missing.iter().map(|one| one.nearest.as_deref()).collect();
        assert_eq!(nearest, [Some("numCores"), Some("siteLicence"), None, None]);
    });
}
