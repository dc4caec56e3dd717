//! Starts MPI jobs whose traffic stays on this machine.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// The folder in which MPICH 5 is installed, for [`Mpi::Standard`].
pub const MPICH_5: &str = "TESTKIT_MPICH_5";

const ON_THIS_MACHINE: [(&str, &str); 5] = [
    ("UCX_TLS", "self,sm"),
    ("FI_PROVIDER", "shm"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
];

/// A launcher, with its library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    /// Debian's `mpich`.
    Mpich,
    /// Debian's `openmpi-bin`.
    OpenMpi,
    /// MPICH 5's library with the standard ABI.
    Standard,
}

impl Mpi {
    /// Starts so many ranks, bound to no cores, of the program that is added to it. It ends them
    /// after `limit`, with the status 124.
    pub fn command(self, ranks: usize, limit: Duration) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=10", &limit.as_secs().to_string()]);
        match self {
            Self::Mpich => command.arg("mpiexec.mpich"),
            Self::OpenMpi => command
                .args(["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe"])
                .args(["--bind-to", "none"]),
            Self::Standard => {
                let prefix = std::env::var_os(MPICH_5).map(PathBuf::from);
                let prefix = prefix.unwrap_or_else(|| panic!("{MPICH_5} is not set"));
                let library = prefix.join("lib/libmpi_abi.so.1");
                command.env("VARIFLOW_MPI_LIBRARY", library);
                command.arg(prefix.join("bin/mpiexec"))
            }
        };
        command
            .args(["-n", &ranks.to_string()])
            .envs(ON_THIS_MACHINE);
        command
    }
}
