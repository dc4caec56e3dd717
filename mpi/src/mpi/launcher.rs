//! What started this process, as the environment tells.

const OPEN_MPI: &[&str] = &["libmpi.so.40", "libmpi.40.dylib"];

/// MPICH and the libraries that share its ABI, and then the standard's.
const MPICH: &[&str] = &[
    "libmpi.so.12",
    "libmpich.so.12",
    "libmpi_cray.so.12",
    "libmpi.12.dylib",
];
const STANDARD: &[&str] = &["libmpi_abi.so.1", "libmpi_abi.1.dylib"];

pub(crate) struct Launcher {
    /// How many ranks it says that it has started.
    pub(super) size: u32,
    /// Where it says so.
    pub(super) variable: &'static str,
    /// The libraries that it may belong to, the likeliest first.
    pub(super) libraries: Vec<&'static str>,
}

impl Launcher {
    pub(crate) fn detect() -> Option<Self> {
        // Slurm comes last: it is also what starts the helpers of the other two. And it starts
        // single tasks that have nothing to do with MPI.
        let known: [(_, _, &[&[&str]]); 3] = [
            ("OMPI_COMM_WORLD_SIZE", 1, &[OPEN_MPI, STANDARD]),
            ("PMI_SIZE", 1, &[MPICH, STANDARD, OPEN_MPI]),
            ("SLURM_STEP_NUM_TASKS", 2, &[OPEN_MPI, MPICH, STANDARD]),
        ];
        known.into_iter().find_map(|(variable, least, libraries)| {
            let size = std::env::var(variable).ok()?.trim().parse().ok()?;
            (size >= least).then(|| Self {
                size,
                variable,
                libraries: libraries.concat(),
            })
        })
    }
}
