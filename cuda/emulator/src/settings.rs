//! The `CUDA_EMULATOR_*` variables, which `variflow-test` sets.

use std::env;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

pub struct Settings {
    pub gpus: usize,
    /// Zero makes streams lazy.
    pub seed: u64,
    pub memory: usize,
    /// What a maths library takes at a time, if not the usual share of the memory.
    pub footprint: Option<usize>,
    pub speed: f64,
    pub multiprocessors: Vec<i32>,
    /// As in `sm_90`.
    pub capability: i32,
    /// The static shared memory that every kernel is said to have.
    pub static_shared_bytes: u32,
    /// The devices that the driver counts, and that fail when asked anything.
    pub dead: Vec<usize>,
    pub peer_access: bool,
    pub stub: bool,
    pub fault: Option<String>,
    /// A length for which cuFFT makes no plan.
    pub refused_fft: Option<i32>,
    pub ignored_wait: Option<String>,
    pub cache: Option<PathBuf>,
    pub report: Option<PathBuf>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    // With no setting there is no device, so the emulator cannot pass for a GPU by accident.
    // The one use of CUDA's own variable that tests make: hiding every device.
    gpus: match std::env::var("CUDA_VISIBLE_DEVICES").as_deref() {
        Ok("-1") => 0,
        _ => read("GPUS").unwrap_or(0),
    },
    seed: read("SEED").unwrap_or(0),
    memory: read("MEMORY").unwrap_or(1 << 30),
    footprint: read("FOOTPRINT"),
    speed: read("SPEED").unwrap_or(1.0) / read("CLOCK_ERROR").unwrap_or(1.0),
    multiprocessors: read::<String>("MULTIPROCESSORS").map_or(vec![16], |list| {
        let counts = list.split(',');
        counts.map(|n| parse("MULTIPROCESSORS", n)).collect()
    }),
    capability: read("CAPABILITY").unwrap_or(90),
    static_shared_bytes: read("STATIC_SHARED").unwrap_or(0),
    dead: read::<String>("DEAD").map_or(Vec::new(), |list| {
        list.split(',').map(|n| parse("DEAD", n)).collect()
    }),
    peer_access: read("PEER_ACCESS").unwrap_or(true),
    stub: read("STUB").unwrap_or(false),
    fault: read("FAULT"),
    refused_fft: read("REFUSED_FFT"),
    ignored_wait: read("IGNORE_WAIT"),
    cache: read("CACHE"),
    report: read("REPORT"),
});

fn read<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(format!("CUDA_EMULATOR_{name}")).ok()?;
    Some(parse(name, &text))
}

fn parse<T: FromStr>(name: &str, text: &str) -> T {
    let value = text.parse().ok();
    value.unwrap_or_else(|| panic!("CUDA_EMULATOR_{name} cannot be `{text}`"))
}
