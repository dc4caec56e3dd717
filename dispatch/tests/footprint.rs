//! What the crate leaves alone when it is by itself. One test, so that its calls are the first.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fs;
use std::sync::Mutex;

use variflow_dispatch::{component, platform, variant};

static OPENED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Takes the place of the C library's, through which the standard library opens every file.
#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the caller gives what `open` takes.
    unsafe {
        let name = CStr::from_ptr(path).to_string_lossy().into_owned();
        OPENED.lock().unwrap().push(name);
        libc::openat64(libc::AT_FDCWD, path, flags, mode)
    }
}

fn opened_by(code: impl FnOnce()) -> Vec<String> {
    OPENED.lock().unwrap().clear();
    code();
    OPENED.lock().unwrap().clone()
}

fn keep_to_this_core() {
    // SAFETY: the set is plain data, and the kernel reads no more than its size.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

#[component(work = values.len())]
fn sum(values: &[u32]) -> u32 {
    #[variant]
    fn forwards(values: &[u32]) -> u32 {
        values.iter().sum()
    }

    #[variant(parallel, valid_if = platform.int("numCores") >= 1)]
    fn backwards(values: &[u32]) -> u32 {
        values.iter().rev().sum()
    }
}

#[test]
fn it_opens_no_file_and_starts_no_thread() {
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    keep_to_this_core();
    let opened = opened_by(|| {
        (0..1000).for_each(|_| assert_eq!(sum(&[1; 1000]), 1000));
        assert_eq!(sum::call(&[1, 2]).verify().unwrap().agreed().len(), 2);
        sum::call(&[1, 2]).explain().unwrap();
        assert!(platform::get().int("numCores") == 1);
    });
    assert!(opened.is_empty(), "{opened:?}");
    assert_eq!(threads(), before);
    assert_eq!(opened_by(|| drop(fs::read("/dev/null"))), ["/dev/null"]);
}
