//! The `variflow` command, run as a user runs it.
//!
//! `version-1.json` is a trace in the first format, which every release must read: on one worker,
//! a call of 1 s, two readers of 2 and 3 s, and a writer of 1 s.

#![cfg_attr(not(target_os = "linux"), allow(unused))]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const TRACE: &str = include_str!("version-1.json");

/// A working folder that holds `run.json`, and is also `VARIFLOW_HOME`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.put("run.json", TRACE);
        desk
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn get(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, line: &str) -> Output {
        let mut command = testkit::command(env!("CARGO_BIN_EXE_variflow"));
        command
            .args(line.split(' '))
            .current_dir(&self.0)
            .env("VARIFLOW_HOME", self.0.path());
        let _sandbox = testkit::Isolated::new().apply(&mut command);
        command.output().unwrap()
    }

    fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let output = self.run(line);
        let text = String::from_utf8(output.stderr).unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(),
            "{text}"
        );
        assert!(text.lines().count() == 1 && text.contains(cause), "{text}");
    }
}

#[test]
fn platform_says_why_there_is_no_gpu_and_writes_a_file_that_simulate_reads() {
    let desk = Desk::new();
    assert!(desk.text("platform").contains("noGpuReason"));
    desk.put("here.toml", desk.text("platform --toml"));
    let cores = desk.json("platform")["numCores"].as_u64().unwrap();
    assert_eq!(
        desk.json("simulate run.json --platform here.toml")["cores"],
        cores
    );
}

#[test]
fn tuned_models_are_listed_plotted_and_cleared() {
    let desk = Desk::new();
    assert_eq!(desk.json("models list"), json!({ "models": [] }));
    desk.text("tune --largest 256");
    let listed = desk.text("models");
    for component in ["sort", "axpy", "mvmult", "gemm", "potrf"] {
        assert!(listed.contains(&format!("::{component} ")), "{listed}");
    }
    let family = &desk.json("models list variflow::linalg::axpy")["models"][0];
    assert_eq!(family["component"], "variflow::linalg::axpy");
    assert_eq!(family["curves"][0]["points"].as_array().unwrap().len(), 2);
    desk.text("models plot axpy -o axpy.html");
    assert_eq!(desk.get("axpy.html").matches("<svg").count(), 2);
    desk.text("models export axpy -o axpy.models");
    let exported = desk.get("axpy.models");
    assert!(
        exported
            .lines()
            .skip(1)
            .all(|line| line.contains("::axpy\""))
            && exported.lines().count() > 2
    );
    variflow::load_models(exported.as_bytes()).unwrap();
    desk.refuses("models export apxy", "no saved model of `apxy`");
    assert_eq!(desk.json("models clear axpy")["cleared"], 2);
    desk.refuses("models list axpy", "no saved model of `axpy`");
    desk.text("models clear");
    assert_eq!(desk.json("models"), json!({ "models": [] }));
}

#[test]
fn a_report_has_the_totals_and_the_critical_path() {
    let report = Desk::new().json("report run.json");
    assert_eq!(
        (&report["calls"], &report["seconds"]),
        (&json!(4), &json!(7.0))
    );
    let path = &report["critical_path"];
    assert_eq!((&path["calls"], &path["seconds"]), (&json!(3), &json!(5.0)));
    assert_eq!(report["variants"][0]["component"], "</svg><script>\"&\\");
    assert_eq!(
        (&report["links"][0]["bytes"], &report["evictions"]),
        (&json!(4096), &json!(1))
    );
}

#[test]
fn a_report_says_what_chose_each_variant_and_what_exploring_cost() {
    let desk = Desk::new();
    let call = |more| ("f".to_owned(), String::from(more));
    let calls = [
        r#""reason":"trial","instead":0.25"#,
        r#""reason":"prefer_if","estimate":2,"spread":1"#,
    ];
    desk.put("choices.json", with_calls(calls.into_iter().map(call)));
    let report = desk.json("report choices.json");
    let mut rows = report["variants"].as_array().unwrap().iter();
    let row = rows.find(|row| row["component"] == "f").unwrap();
    assert_eq!(row["reasons"], json!({ "prefer_if": 1, "trial": 1 }));
    assert_eq!(row["spread"], 0.5);
    assert!((report["exploration"].as_f64().unwrap() - 0.75e-6).abs() < 1e-12);
}

#[test]
fn names_stay_text_in_the_page_and_the_graph() {
    let desk = Desk::new();
    desk.text("report run.json -o run.html");
    let page = desk.get("run.html");
    assert!(!page.contains("<script") && !page.contains("<i>") && page.contains("&#60;script"));
    let graph = desk.text("report run.json --dot");
    assert!(
        graph.contains(r#"2 [label="</svg><script>\"&amp;\\\nserial, 3 s"];"#),
        "{graph}"
    );
    let edges: Vec<_> = graph
        .lines()
        .filter(|line| line.contains("->"))
        .map(str::trim)
        .collect();
    assert_eq!(edges, ["0 -> 1;", "0 -> 2;", "1 -> 3;", "2 -> 3;"]);
}

#[test]
#[ignore = "needs Chromium"]
#[cfg(target_os = "linux")]
fn a_browser_draws_the_page_and_shows_names_as_text() {
    let desk = Desk::new();
    desk.text("report run.json -o run.html");
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--dump-dom",
    ]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    if is_root(desk.0.path()) {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!(
        "--user-data-dir={}/profile",
        desk.0.path().display()
    ));
    let output = browser
        .arg(desk.0.path().join("run.html"))
        .output()
        .unwrap();
    let parsed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        (
            parsed.matches("<svg").count(),
            parsed.matches("<h2>").count()
        ),
        (3, 5),
        "{parsed}"
    );
    assert!(parsed.contains("&lt;/svg&gt;&lt;script&gt;") && !parsed.contains("<script"));
}

#[cfg(target_os = "linux")]
fn is_root(own_folder: &Path) -> bool {
    std::os::unix::fs::MetadataExt::uid(&own_folder.metadata().unwrap()) == 0
}

#[test]
fn a_page_does_not_grow_with_the_calls() {
    let desk = Desk::new();
    let call = |index: u64| {
        let args = json!({ "variant": index.to_string(), "serial": index, "work": 1 });
        let (tid, ts) = (index % 100, index * 7);
        json!({ "ph": "X", "cat": "call", "name": "f", "tid": tid, "ts": ts, "dur": index % 900, "args": args })
    };
    let calls: String = (5..20_000)
        .map(|index| format!(",\n{}", call(index)))
        .collect();
    desk.put("long.json", TRACE.replace("\n]", &calls));
    desk.text("report long.json -o long.html");
    assert!(desk.get("long.html").len() < 300_000);
}

#[test]
fn simulate_answers_for_other_machines_and_asks_for_missing_costs() {
    let desk = Desk::new();
    let seconds = |options| {
        let outcome = desk.json(&format!("simulate run.json {options}"));
        outcome["simulated_seconds"].as_f64().unwrap().round()
    };
    assert_eq!(seconds("--cores 1"), 7.0);
    assert_eq!(seconds("--cores 2 --scheduler eager"), 5.0);
    desk.put("gpu.toml", "numCores = 2\nnumGpus = 1");
    desk.refuses("simulate run.json --platform gpu.toml", "no GPU cost for `");
    assert_eq!(seconds("--platform gpu.toml --gpu-speedup split=100"), 3.0);
    let text = desk.text("simulate run.json --platform gpu.toml --gpu-cost split=0.01");
    assert!(
        text.contains("no GPU cost for") && text.contains("`left`"),
        "{text}"
    );
}

#[test]
fn a_trace_cut_at_any_byte_gives_its_whole_events() {
    let first_event = TRACE.find("}},").unwrap() + 2;
    for length in 0..TRACE.trim_end().len() {
        let cut = &TRACE[..length];
        let read = variflow_core::trace::Trace::from_reader(cut.as_bytes());
        let whole = cut
            .lines()
            .filter(|line| line.contains("\"call\"") && line.contains("]]}}"));
        let found = read
            .map(|trace| (trace.is_cut_short, trace.calls.len()))
            .ok();
        assert_eq!(
            found,
            (length >= first_event).then(|| (true, whole.count())),
            "{cut}"
        );
    }
}

#[test]
fn the_layout_of_a_trace_changes_nothing() {
    let desk = Desk::new();
    let pretty = serde_json::to_string_pretty(&serde_json::from_str::<Value>(TRACE).unwrap());
    desk.put(
        "other.json",
        format!("\u{feff}{}", pretty.unwrap().replace('\n', "\r\n")),
    );
    assert_eq!(desk.json("report other.json"), desk.json("report run.json"));
    // What Windows PowerShell's `>` writes.
    let marked = format!("\u{feff}{TRACE}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    desk.put("other.json", utf16);
    assert_eq!(desk.json("report other.json"), desk.json("report run.json"));
}

#[test]
fn a_compressed_trace_is_not_blamed_on_its_syntax() {
    let desk = Desk::new();
    desk.put("run.json.gz", b"\x1f\x8b\x08\0");
    desk.refuses("report run.json.gz", "unpack it");
}

/// The shell empties the file before `variflow platform --toml > FILE` starts.
#[test]
fn platform_only_warns_of_an_empty_file_in_force() {
    let desk = Desk::new();
    for (text, passes, said) in [("", true, "is empty"), ("?", false, "line 1")] {
        desk.put("here.toml", text);
        let mut command = testkit::command(env!("CARGO_BIN_EXE_variflow"));
        let process = testkit::Isolated::new();
        let process = process.env("VARIFLOW_PLATFORM", desk.0.path().join("here.toml"));
        let outcome = process.command(command.args(["platform", "--toml"]));
        assert_eq!(outcome.status.success(), passes);
        assert_eq!(outcome.stdout.contains("numCores"), passes);
        assert!(outcome.stderr.contains(said), "{}", outcome.stderr);
    }
}

/// The sample, and then a call for each of these names and arguments.
fn with_calls(calls: impl Iterator<Item = (String, String)>) -> String {
    let call = |(name, args)| {
        let args = format!(r#"{{"variant":"v","serial":9,"work":1,{args}}}"#);
        format!(r#",{{"ph":"X","cat":"call","name":"{name}","dur":1,"args":{args}}}"#)
    };
    TRACE.replace("\n]", &calls.map(call).collect::<String>())
}

#[test]
fn a_traces_size_nesting_and_names_are_limited() {
    let desk = Desk::new();
    let huge = fs::File::create(desk.0.path().join("huge.json")).unwrap();
    huge.set_len((64 << 30) + 1).unwrap();
    desk.refuses("report huge.json", "larger than 64 GiB");

    // The list, the event and its arguments are three levels.
    let nested = |depth: usize| {
        let extra = format!(
            r#""x":{}"\"["{}"#,
            "[".repeat(depth - 3),
            "]".repeat(depth - 3)
        );
        with_calls([("f".into(), extra)].into_iter())
    };
    desk.put("deep.json", nested(64));
    desk.text("report deep.json");
    desk.put("deep.json", nested(65));
    desk.refuses("report deep.json", "line 10: nested more than 64");

    let named =
        |name: usize, context: usize| (name.to_string(), format!(r#""context":"{context}""#));
    desk.put(
        "many.json",
        with_calls((0..16_384).map(|index| named(index, 0))),
    );
    desk.refuses("report many.json", "more than 16384 components");
    desk.put(
        "many.json",
        with_calls((0..16_384).map(|index| named(0, index))),
    );
    desk.refuses("report many.json", "more than 16384 contexts");
}

#[test]
fn a_call_with_very_many_operands_is_simulated() {
    let desk = Desk::new();
    let operands: Vec<_> = (10..200_000).map(|it| format!(r#"[{it},8,"R"]"#)).collect();
    // The sample's last call writes buffer 1, and a call must not wait for itself.
    let args = format!(r#""operands":[[1,8,"R"],{},[1,8,"W"]]"#, operands.join(","));
    desk.put("wide.json", with_calls([("f".into(), args)].into_iter()));
    let bound = &desk.json("simulate wide.json --cores 8")["lower_bound_seconds"];
    assert!(bound.as_f64().unwrap() > 5.0);
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let desk = Desk::new();
    let traces = [
        (String::new(), "no events"),
        ("hello".into(), "it is not JSON"),
        ("[hello".into(), "line 1"),
        (TRACE.replace("\"X\"", "\"x\""), "the phase `x`"),
        (r#"[{"name":"other"}]"#.into(), "variflow's header"),
        (TRACE.replace("\"version\":1", "\"version\":2"), "version 2"),
        (
            TRACE.replace("\"dur\":2000000.0", "\"dur\":-1"),
            "line 7: an event's `dur`",
        ),
        (
            TRACE.replace("\"work\":8,\"priority\"", "\"priority\""),
            "no `work`",
        ),
        (TRACE.replace("\"RW\"", "\"X\""), "unknown variant `X`"),
        (
            TRACE.replace("left", &"x".repeat(17 << 20)),
            "longer than 16 MiB",
        ),
    ];
    for (trace, cause) in traces {
        desk.put("bad.json", trace);
        desk.refuses("report bad.json", cause);
    }
    desk.refuses("report absent.json", "absent.json");
    desk.refuses("report run.json -o run.json", "overwrite the trace");
    desk.refuses("simulate run.json", "--platform");
    desk.refuses("simulate run.json --cores 0", "cores");
    desk.refuses(
        "simulate run.json --cores 1 --gpu-cost right=1",
        "no call of `right`",
    );
    desk.refuses(
        "simulate run.json --cores 1 --gpu-cost left=NaN",
        "NaN seconds",
    );
    desk.refuses("tune gem", "'gem'");
    desk.refuses("reprot", "'report'");
}

#[test]
fn the_traces_of_a_clusters_ranks_are_one_report() {
    // Rank 1's clock is 5 s ahead. It reads the distributed buffer that rank 0 has written.
    let rank = |rank: u32, joined: f64, call: &str, more: &str| {
        format!(
            r#"[{{"ph":"M","name":"variflow","args":{{"version":1}}}},
            {{"ph":"i","cat":"join","name":"join","ts":{joined},"args":{{"rank":{rank},"ranks":2}}}},
            {{"ph":"X","cat":"call","tid":1,"dur":1e6,{call}}}{more}]"#
        )
    };
    let make = r#""name":"make","ts":0,"args":{"variant":"v","context":"default","serial":1048577,
        "work":1,"operands":[[4503599627370496,1000,"W"],[1,8,"R"]]}"#;
    let take = r#""name":"take","ts":7e6,"args":{"variant":"v","context":"default","serial":2097153,
        "work":1,"operands":[[4503599627370496,1000,"R"],[1,8,"W"]]}"#;
    let message = r#",{"ph":"X","cat":"message","name":"rank 0 to rank 1","tid":2,"ts":6e6,"dur":1e6,
        "args":{"bytes":1000}}"#;
    let desk = Desk::new();
    desk.put("job.rank-0.json", rank(0, 0.0, make, ""));
    desk.refuses("report job.json", "job.rank-1.json");
    desk.put("job.rank-1.json", rank(0, 0.0, make, ""));
    desk.refuses("report job.json", "is not rank 1 of that run");
    desk.put("job.rank-1.json", rank(1, 5e6, take, message));

    let report = desk.json("report job.json");
    assert_eq!(
        [&report["ranks"], &report["seconds"]],
        [&json!(2), &json!(3.0)]
    );
    assert_eq!(report["critical_path"]["calls"], 2);
    let expected =
        json!([{"link": "rank 0 to rank 1", "copies": 1, "bytes": 1000, "seconds": 1.0}]);
    assert_eq!(report["messages"], expected);
    desk.text("report job.json -o job.html");
    assert!(desk.get("job.html").contains("<h2>Messages</h2>"));
    assert_eq!(desk.json("report job.rank-1.json")["calls"], 1);

    let simulated = desk.json("simulate job.json --cores 1 --latency 2 --bandwidth 250");
    assert_eq!(simulated["simulated_seconds"], 1.0 + 2.0 + 4.0 + 1.0);
    desk.refuses("simulate run.json --cores 1 --latency 2", "several ranks");
}
