//! Saved models under damage, contention, kills and disks that refuse.

use std::fs::{self, File, Permissions};
#[cfg(target_os = "linux")]
use std::os::unix::{fs::PermissionsExt, process::ExitStatusExt};
use std::path::PathBuf;

use testkit::{Isolated, is_child, shared_dir};
use variflow::ErrorKind;
use variflow_core::model::{self, saved};

use crate::saving::{SECONDS, VARIANTS, WORK, home, learn, process, quietly, saved_driver, sort};

fn files() -> Vec<PathBuf> {
    let entries = fs::read_dir(home().join("models")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| !file.ends_with(".lock"));
    files.sort();
    files
}

fn rewrite_files(mut change: impl FnMut(Vec<u8>) -> Vec<u8>) {
    if !is_child() {
        for file in files() {
            fs::write(&file, change(fs::read(&file).unwrap())).unwrap();
        }
    }
}

/// Two components, so that a warning for each would show.
fn learn_two() {
    for component in ["app::sort", "app::scan"] {
        let mut driver = saved_driver(component, &VARIANTS);
        driver.repeat(20, WORK, &SECONDS);
        assert_eq!(driver.favourite(WORK), 1);
    }
}

#[track_caller]
fn warns_once(process: Isolated, cause: &str, body: impl FnOnce()) {
    let outcome = process.output(body);
    outcome.assert_passed();
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert!(outcome.stderr.contains(cause), "{outcome}");
}

#[track_caller]
fn assert_learned_once() {
    quietly(process(), || assert_eq!(sort().samples(WORK), [2, 18]));
}

/// Makes a write past 400 bytes of any file fail as on a full disk, or else kill the process.
#[cfg(target_os = "linux")]
fn limit_files(signal_action: libc::sighandler_t) {
    let limit = |bytes| libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: the limits outlive the calls, and the action is not a function.
    unsafe {
        libc::signal(libc::SIGXFSZ, signal_action);
        assert_eq!(libc::setrlimit(libc::RLIMIT_CORE, &limit(0)), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit(400)), 0);
    }
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_lines() {
    quietly(process(), learn);
    let file = files().remove(0);
    let whole = fs::read_to_string(&file).unwrap();
    let models = saved::list(&home()).unwrap().models;
    let ends: Vec<_> = whole.match_indices('\n').skip(1).map(|end| end.0).collect();
    assert_eq!(ends.len(), 2);
    for length in 0..=whole.len() {
        fs::write(&file, &whole[..length]).unwrap();
        let kept = ends.iter().filter(|&&end| end <= length).count();
        let listing = saved::list(&home()).unwrap();
        assert_eq!(listing.models, models[..kept], "cut at {length}");
    }
}

#[test]
fn a_changed_byte_is_never_misread() {
    quietly(process(), learn);
    let file = files().remove(0);
    let whole = fs::read(&file).unwrap();
    let models = saved::list(&home()).unwrap().models;
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        fs::write(&file, changed).unwrap();
        let listing = saved::list(&home()).unwrap();
        assert_eq!(listing.problems.len(), 1, "byte {at}");
        assert!(listing.models.iter().all(|model| models.contains(model)));
    }
}

#[test]
fn size_lines_and_nesting_are_limited() {
    quietly(process(), learn);
    let file = files().remove(0);
    let whole = fs::read_to_string(&file).unwrap();
    let (_, json) = whole.lines().nth(1).unwrap().split_once(' ').unwrap();
    // A GPU's model is the same hash as a checksum.
    let line = |json: &str| format!("{:016x} {json}\n", model::gpu_model(json));
    let models_and_problems = |lines: String| {
        fs::write(&file, format!("variflow-models 1\n{lines}")).unwrap();
        let listing = saved::list(&home()).unwrap();
        (listing.models.len(), listing.problems.len())
    };
    let with = |extra: String| line(&json.replacen('{', &format!("{{\"extra\":{extra},"), 1));

    let nested = |depth: usize| with("[".repeat(depth - 1) + &"]".repeat(depth - 1));
    assert_eq!(models_and_problems(nested(64)), (1, 0));
    assert_eq!(models_and_problems(nested(65) + &line(json)), (1, 1));
    assert_eq!(models_and_problems(line(json).repeat(8193)), (8192, 1));
    let megabyte = with(format!("\"\\\"{}\"", "[".repeat(1 << 20)));
    assert_eq!(models_and_problems(megabyte.repeat(9)), (7, 1));
}

#[test]
fn a_program_with_cut_files_warns_once_and_repairs_them() {
    quietly(process(), learn_two);
    rewrite_files(|whole| whole[..whole.len() - 10].to_vec());
    warns_once(process(), "line 3: a saved model is damaged", || {
        for component in ["app::sort", "app::scan"] {
            let mut driver = saved_driver(component, &VARIANTS);
            assert_eq!(driver.samples(WORK), [2, 0]);
            driver.repeat(20, WORK, &SECONDS);
        }
    });
    quietly(process(), learn_two);
}

#[test]
fn a_program_with_rubbish_for_files_warns_once_and_replaces_them() {
    quietly(process(), learn_two);
    let mut random = fastrand::Rng::with_seed(1);
    rewrite_files(|_| (0..5000).map(|_| random.u8(..)).collect());
    warns_once(process(), "damaged", learn_two);
    assert_learned_once();
}

#[test]
fn a_file_from_a_newer_version_is_left_alone() {
    const NEWER: &[u8] = b"variflow-models 2\n\xffanything";
    quietly(process(), learn_two);
    rewrite_files(|_| NEWER.to_vec());
    warns_once(process(), "version 2", learn_two);
    assert_eq!(saved::clear(&home(), |_| true).unwrap(), 0);
    let contents: Vec<_> = files().iter().flat_map(fs::read).collect();
    assert_eq!(contents, [NEWER; 2]);
}

#[test]
fn a_folder_in_a_files_place_costs_only_that_model() {
    quietly(process(), learn_two);
    if !is_child() {
        let scan = files().remove(0);
        fs::remove_file(&scan).unwrap();
        fs::create_dir(scan).unwrap();
    }
    warns_once(process(), "not a regular file", learn_two);
    quietly(process(), || assert_eq!(sort().samples(WORK), [2, 38]));
}

#[test]
fn processes_that_save_at_once_lose_nothing() {
    const NAME: &str = "damage::processes_that_save_at_once_lose_nothing";
    const SAVES: u64 = 40;
    if std::env::var_os("SAVER").is_some() {
        let mut only = saved_driver("app::sort", &[("only", 1)]);
        // The parent closes the pipe when all have started.
        std::io::stdin().read_line(&mut String::new()).unwrap();
        for _ in 0..SAVES {
            only.repeat(1, WORK, &[1e-3]);
            variflow::save_models().unwrap();
        }
        return;
    }
    let (gate, opener) = std::io::pipe().unwrap();
    let savers = [(); 3].map(|()| {
        let mut command = testkit::command(std::env::current_exe().unwrap());
        command
            .args([NAME, "--exact"])
            .stdin(gate.try_clone().unwrap());
        command.stdout(std::process::Stdio::null());
        let sandbox = process().env("SAVER", "1").apply(&mut command);
        (command.spawn().unwrap(), sandbox)
    });
    drop(opener);
    for (mut saver, _sandbox) in savers {
        assert!(saver.wait().unwrap().success());
    }
    let listing = saved::list(&home()).unwrap();
    assert!(listing.problems.is_empty());
    assert_eq!(listing.models[0].sizes[0].timings.count, 3 * SAVES);
}

#[test]
fn a_lock_that_is_never_released_does_not_keep_a_program_from_exiting() {
    quietly(process(), learn);
    let lock = File::open(home().join("models/.lock")).unwrap();
    if !is_child() {
        lock.lock().unwrap();
    }
    warns_once(process(), "holds its lock", learn);
    assert_learned_once();
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_during_a_save_leaves_the_old_model() {
    quietly(process(), learn);
    let killed = process().output(|| {
        learn();
        limit_files(libc::SIG_DFL);
        model::save();
    });
    assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
    assert!(
        is_child() || files().len() == 2,
        "it died with a draft half written"
    );
    assert_learned_once();
    quietly(process(), learn);
    assert_eq!(files().len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_leaves_the_old_models() {
    quietly(process(), learn_two);
    warns_once(process(), "cannot save", || {
        learn_two();
        limit_files(libc::SIG_IGN);
        assert_eq!(variflow::save_models().unwrap_err().kind(), ErrorKind::Io);
    });
    assert_learned_once();
    assert_eq!(files().len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_folder_is_still_read() {
    const NOBODY: libc::uid_t = 65534;
    let set_mode = |mode| fs::set_permissions(home().join("models"), Permissions::from_mode(mode));
    quietly(process(), learn);
    warns_once(process(), "Permission denied", || {
        set_mode(0o555).unwrap();
        // Root may write anywhere; for others this does nothing. `seteuid` would signal the main
        // thread, which crashes if `exit` unmaps its signal stack before the handler has returned.
        // SAFETY: it takes and returns plain numbers.
        let user = unsafe { libc::setfsuid(NOBODY) };
        let mut sort = sort();
        sort.repeat(20, WORK, &SECONDS);
        assert_eq!(sort.runs, [0, 20]);
        model::save();
        // SAFETY: as above.
        unsafe { libc::setfsuid(user.cast_unsigned()) };
        set_mode(0o755).unwrap();
        let models = saved::list(&home()).unwrap().models;
        assert_eq!(models[1].sizes[0].timings.count, 18);
    });
}

#[test]
fn a_home_that_cannot_be_made_is_one_warning() {
    fs::write(shared_dir().join("home"), "a file").unwrap();
    warns_once(process(), "cannot save models in", learn_two);
}

#[test]
fn with_no_home_folder_nothing_is_saved_or_said() {
    let variables = ["VARIFLOW_HOME", "XDG_CACHE_HOME", "HOME"];
    let homeless = variables.iter().fold(Isolated::new(), Isolated::env_remove);
    quietly(homeless, || {
        learn_two();
        let error = variflow::save_models().unwrap_err();
        assert!(error.to_string().contains("VARIFLOW_HOME"));
    });
}
