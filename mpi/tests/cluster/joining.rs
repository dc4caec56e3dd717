//! Finding MPI, and sharing out a machine.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use testkit::mpi::Mpi;
use variflow::cluster::Cluster;
use variflow::{Context, ErrorKind, Vector};

use crate::components::mirror;
use crate::job::Job;

/// Every rank's `own`, on every rank.
fn of_each_rank(cluster: &Cluster, own: &[usize]) -> Vec<Vec<usize>> {
    let padded = |index| own.get(index).copied().unwrap_or(usize::MAX);
    let lists = (0..cluster.size()).map(|rank| cluster.vector(rank, 1024, padded).unwrap());
    let lists: Vec<Vector<usize>> = lists.collect();
    cluster.gather_all(&lists).unwrap();
    let listed = |list: &Vector<usize>| {
        let numbers = list.read().unwrap().iter().copied();
        numbers.filter(|&it| it != usize::MAX).collect()
    };
    lists.iter().map(listed).collect()
}

fn mismatch(launcher: Mpi, library: &str) {
    let job = Job::on([2]).under(launcher);
    job.with(|it| it.env("VARIFLOW_MPI_LIBRARY", library))
        .passes(|| {
            let error = Cluster::join().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Cluster);
            let text = error.to_string();
            assert!(
                text.contains("started 2 ranks") && text.contains("sees 1"),
                "{text}"
            );
        });
}

#[test]
#[ignore = "needs MPI"]
fn mpichs_library_under_open_mpis_launcher_is_an_error() {
    mismatch(Mpi::OpenMpi, "libmpich.so.12");
}

#[test]
#[ignore = "needs MPI"]
fn open_mpis_library_under_mpichs_launcher_is_an_error() {
    mismatch(Mpi::Mpich, "libmpi.so.40");
}

#[test]
#[ignore = "needs MPI"]
fn ranks_share_out_the_cores() {
    Job::on([2]).passes(|| {
        let usable = std::thread::available_parallelism().unwrap().get();
        let cluster = Cluster::join().unwrap();
        let context = Context::current().unwrap();
        let workers = of_each_rank(&cluster, &[context.workers()]).concat();
        assert_eq!(workers.iter().sum::<usize>(), usable.max(2));
        let cores = of_each_rank(&cluster, &context.core_ids());
        assert!(usable < 2 || cores[0].iter().all(|core| !cores[1].contains(core)));
    });
}

#[test]
#[ignore = "needs MPI"]
fn ranks_share_out_the_gpus_or_their_memory() {
    let job = Job::on([2, 4]).under(Mpi::Mpich);
    job.with(|it| it.gpus(2).gpu_memory(64 << 20))
        .run(|cluster| {
            let gpus = of_each_rank(cluster, &Context::current().unwrap().gpus()).concat();
            let limit = variflow::gpu::devices()[0].memory_limit;
            match cluster.size() {
                2 => assert_eq!((gpus, limit), (vec![0, 1], 64 << 20)),
                _ => assert_eq!((gpus, limit), (vec![0, 0, 1, 1], 32 << 20)),
            }
        });
}

#[test]
#[ignore = "needs MPI"]
fn joining_again_gives_the_same_cluster_until_it_has_been_left() {
    Job::on([2]).passes(|| {
        let (cluster, again) = (Cluster::join().unwrap(), Cluster::join().unwrap());
        let x = cluster.vector(0, 2, |index| index as u32).unwrap();
        let (mut y, rank) = (again.vector(1, 2, |_| 0).unwrap(), again.rank());
        drop(cluster);
        mirror(&x, &mut y);
        drop(again);
        // Leaving has waited for the call.
        assert_eq!(y.read().ok(), (rank == 1).then_some(&[1, 0][..]));
        let mut x = x;
        let error = mirror(&y, &mut x).wait().unwrap_err();
        assert!(error.to_string().contains("has left"), "{error}");
        assert_eq!(Cluster::join().unwrap_err().kind(), ErrorKind::Cluster);
    });
}

/// Runs `body` between the program's own `MPI_Init_thread` and `MPI_Finalize`.
fn in_own_mpi(thread_level: c_int, body: impl FnOnce()) {
    type Init = unsafe extern "C" fn(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int;
    let name = match std::env::var_os("OMPI_COMM_WORLD_SIZE") {
        Some(_) => "libmpi.so.40",
        None => "libmpich.so.12",
    };
    // SAFETY: these are MPI's functions, with their signatures.
    unsafe {
        let library = Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL).unwrap();
        let init = library.get::<Init>("MPI_Init_thread").unwrap();
        assert_eq!(init(null_mut(), null_mut(), thread_level, &mut 0), 0);
        body();
        let finalize = library.get::<unsafe extern "C" fn() -> c_int>("MPI_Finalize");
        assert_eq!(finalize.unwrap()(), 0);
        std::mem::forget(library);
    }
}

#[test]
#[ignore = "needs MPI"]
fn it_joins_an_mpi_that_the_program_has_initialised() {
    const MULTIPLE: c_int = 3;
    Job::on([2]).passes(|| {
        in_own_mpi(MULTIPLE, || {
            let cluster = Cluster::join().unwrap();
            assert_eq!(of_each_rank(&cluster, &[cluster.rank()]), [[0], [1]]);
        });
    });
}

#[test]
#[ignore = "needs MPI"]
fn after_a_failure_the_program_does_not_get_to_finalise_its_mpi() {
    const MULTIPLE: c_int = 3;
    let body = || {
        in_own_mpi(MULTIPLE, || {
            let cluster = Cluster::join().unwrap();
            if cluster.rank() == 0 {
                cluster.wait_all().unwrap_err();
            }
            drop(cluster);
            println!("finalising");
        });
    };
    Job::on([2]).check(body, |outcome, _| {
        assert!(outcome.stderr.contains("ends the job"), "{outcome}");
        assert!(!outcome.stdout.contains("finalising"), "{outcome}");
    });
}

#[test]
#[ignore = "needs MPI"]
fn an_mpi_for_one_thread_is_refused() {
    const SINGLE: c_int = 0;
    Job::on([1]).passes(|| {
        in_own_mpi(SINGLE, || {
            let error = Cluster::join().unwrap_err();
            assert!(error.to_string().contains("MPI_THREAD_MULTIPLE"), "{error}");
        });
    });
}
