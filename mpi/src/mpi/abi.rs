//! MPI's functions under three ABIs: MPICH's, Open MPI's, and that of the MPI 5 standard.
//!
//! They differ in the type of a handle, in their constants, and in the layout of a status.

use std::ffi::{c_int, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use variflow_core::Result;

use super::{Channel, Library, Mpi, World};
use crate::cluster_error;

/// Under [`World::has_finalize_race`], how long the other ranks are given to stop polling.
const SETTLING: Duration = Duration::from_millis(200);

/// An `int` in MPICH's ABI, and an address in the other two.
trait Handle: Copy + Default + Send + 'static {}
impl Handle for c_int {}
impl Handle for usize {}

/// Room for the largest of the three.
#[derive(Default)]
#[repr(C, align(8))]
struct Status([c_int; 8]);

struct Constants<H> {
    world: H,
    byte: H,
    errors_return: H,
    any_source: c_int,
    thread_serialized: c_int,
    thread_multiple: c_int,
    tag_ub: c_int,
    statuses_ignore: usize,
    /// Which `int` of a status is its source.
    source: usize,
}

const MPICH: Constants<c_int> = Constants {
    world: 0x4400_0000,
    byte: 0x4c00_010d,
    errors_return: 0x5400_0001,
    any_source: -2,
    thread_serialized: 2,
    thread_multiple: 3,
    tag_ub: 0x6440_0001,
    statuses_ignore: 1,
    source: 2,
};

const STANDARD: Constants<usize> = Constants {
    world: 0x101,
    byte: 0x247,
    errors_return: 0x143,
    any_source: -1,
    thread_serialized: 2048,
    thread_multiple: 4096,
    tag_ub: 501,
    statuses_ignore: 0,
    source: 0,
};

fn open_mpi(library: &Library) -> Result<Constants<usize>> {
    let handle = |name| {
        library
            .symbol(name)
            .map(|it| it.as_ptr().expose_provenance())
    };
    Ok(Constants {
        world: handle("ompi_mpi_comm_world")?,
        byte: handle("ompi_mpi_byte")?,
        errors_return: handle("ompi_mpi_errors_return")?,
        any_source: -1,
        thread_serialized: 2,
        thread_multiple: 3,
        tag_ub: 0,
        statuses_ignore: 0,
        source: 0,
    })
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)+) => {
        #[allow(non_snake_case)]
        struct Functions<H> {
            $($name: unsafe extern "C" fn($($parameter),*) -> c_int,)+
        }

        impl<H> Functions<H> {
            fn of(library: &Library) -> Result<Self> {
                // SAFETY: these are the standard's signatures, with `H` for each handle.
                Ok(unsafe { Self { $($name: library.function(stringify!($name))?,)+ } })
            }
        }
    };
}

functions! {
    MPI_Abort(H, c_int);
    MPI_Allgather(*const u64, c_int, H, *mut u64, c_int, H, H);
    MPI_Alltoall(*const u64, c_int, H, *mut u64, c_int, H, H);
    MPI_Comm_dup(H, *mut H);
    MPI_Comm_free(*mut H);
    MPI_Comm_get_attr(H, c_int, *mut *mut c_int, *mut c_int);
    MPI_Comm_rank(H, *mut c_int);
    MPI_Comm_set_errhandler(H, H);
    MPI_Comm_size(H, *mut c_int);
    MPI_Error_string(c_int, *mut u8, *mut c_int);
    MPI_Finalize();
    MPI_Get_count(*const Status, H, *mut c_int);
    MPI_Get_library_version(*mut u8, *mut c_int);
    MPI_Init_thread(*mut c_void, *mut c_void, c_int, *mut c_int);
    MPI_Iprobe(c_int, c_int, H, *mut c_int, *mut Status);
    MPI_Irecv(*mut u8, c_int, H, c_int, c_int, H, *mut H);
    MPI_Isend(*const u8, c_int, H, c_int, c_int, H, *mut H);
    MPI_Issend(*const u8, c_int, H, c_int, c_int, H, *mut H);
    MPI_Query_thread(*mut c_int);
    MPI_Recv(*mut u8, c_int, H, c_int, c_int, H, *mut Status);
    MPI_Testsome(c_int, *mut H, *mut c_int, *mut c_int, *mut Status);
}

/// Calls a function, and turns its code into a result.
macro_rules! call {
    ($mpi:ident.$name:ident($($argument:expr),*)) => {{
        let code = ($mpi.functions.$name)($($argument),*);
        $mpi.check(stringify!($name), code)
    }};
}

struct Abi<H> {
    functions: Functions<H>,
    constants: Constants<H>,
    world: World,
    frames: H,
    bulk: H,
    requests: Vec<H>,
    /// One for each request.
    tokens: Vec<usize>,
    ended: Vec<c_int>,
}

pub(super) fn start(library: &Library) -> Result<Box<dyn Mpi>> {
    if has_standard_abi(library) {
        Abi::start(library, STANDARD)
    } else if let Ok(constants) = open_mpi(library) {
        Abi::start(library, constants)
    } else if library.symbol("MPIR_Dup_fn").is_ok() {
        // MPICH's `mpi.h` names that function, so every library with its ABI has it.
        Abi::start(library, MPICH)
    } else {
        Err(cluster_error(format!(
            "the MPI library {} has neither MPICH's ABI, nor Open MPI's, nor the standard's",
            library.name()
        )))
    }
}

/// MPICH 5's classic library has this function too, and answers -1.
fn has_standard_abi(library: &Library) -> bool {
    type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: that is its signature, and it may be called at any time.
    unsafe {
        if let Ok(get_version) = library.function::<GetVersion>("MPI_Abi_get_version") {
            get_version(&mut major, &mut minor);
        }
    }
    major == 1
}

impl<H: Handle> Abi<H> {
    fn start(library: &Library, constants: Constants<H>) -> Result<Box<dyn Mpi>> {
        if library.flag("MPI_Finalized")? {
            return Err(cluster_error(
                "MPI has been finalised, and cannot start again",
            ));
        }
        let mut mpi = Self {
            functions: Functions::of(library)?,
            constants,
            world: World {
                rank: 0,
                size: 0,
                largest_tag: 0,
                is_borrowed: library.flag("MPI_Initialized")?,
                has_finalize_race: false,
            },
            frames: H::default(),
            bulk: H::default(),
            requests: Vec::new(),
            tokens: Vec::new(),
            ended: Vec::new(),
        };
        mpi.initialise()?;
        (mpi.frames, mpi.bulk) = (mpi.communicator()?, mpi.communicator()?);
        mpi.world = mpi.look_around()?;
        Ok(Box::new(mpi))
    }

    fn initialise(&self) -> Result<()> {
        // A program that uses MPI itself may do so while one of our threads does.
        let (wanted, name) = match self.world.is_borrowed {
            true => (self.constants.thread_multiple, "MPI_THREAD_MULTIPLE"),
            false => (self.constants.thread_serialized, "MPI_THREAD_SERIALIZED"),
        };
        let mut level = 0;
        // SAFETY: the pointers are valid, or null where MPI allows that.
        unsafe {
            match self.world.is_borrowed {
                true => call!(self.MPI_Query_thread(&mut level))?,
                false => call!(self.MPI_Init_thread(null_mut(), null_mut(), wanted, &mut level))?,
            }
        }
        match (level >= wanted, self.world.is_borrowed) {
            (true, _) => Ok(()),
            (false, false) => Err(cluster_error(format!("this MPI does not provide {name}"))),
            (false, true) => Err(cluster_error(format!(
                "the program has initialised MPI without {name}: ask `MPI_Init_thread` for that"
            ))),
        }
    }

    /// One of our own, whose errors come back as codes.
    fn communicator(&self) -> Result<H> {
        let mut new = H::default();
        // SAFETY: MPI is initialised, and the handles are its own.
        unsafe {
            call!(self.MPI_Comm_dup(self.constants.world, &mut new))?;
            call!(self.MPI_Comm_set_errhandler(new, self.constants.errors_return))?;
        }
        Ok(new)
    }

    fn look_around(&self) -> Result<World> {
        /// What the standard promises.
        const LEAST_BOUND: c_int = 32767;
        let Constants { world, tag_ub, .. } = self.constants;
        let (mut rank, mut size, mut bound, mut found) = (0, 0, null_mut(), 0);
        // SAFETY: as in `communicator`. The attribute points to an `int` that MPI keeps.
        let bound = unsafe {
            call!(self.MPI_Comm_rank(self.frames, &mut rank))?;
            call!(self.MPI_Comm_size(self.frames, &mut size))?;
            call!(self.MPI_Comm_get_attr(world, tag_ub, &mut bound, &mut found))?;
            if found == 0 { LEAST_BOUND } else { *bound }
        };
        Ok(World {
            rank: rank as u32,
            size: size as u32,
            largest_tag: bound as u32,
            has_finalize_race: has_finalize_race(&self.library_version()?),
            ..self.world
        })
    }

    fn library_version(&self) -> Result<String> {
        let (mut text, mut len) = (vec![0; 8192], 0);
        // SAFETY: no ABI's `MPI_MAX_LIBRARY_VERSION_STRING` is larger.
        unsafe { call!(self.MPI_Get_library_version(text.as_mut_ptr(), &mut len)) }?;
        text.truncate(len as usize);
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    #[inline]
    fn check(&self, function: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let (mut text, mut len) = ([0; 1024], 0);
        // SAFETY: no ABI's `MPI_MAX_ERROR_STRING` is larger.
        unsafe { (self.functions.MPI_Error_string)(code, text.as_mut_ptr(), &mut len) };
        let text = String::from_utf8_lossy(text.get(..len as usize).unwrap_or_default());
        Err(cluster_error(format!("`{function}` failed: {text}")))
    }

    fn follow(&mut self, request: H, token: usize) {
        self.requests.push(request);
        self.tokens.push(token);
    }
}

fn has_finalize_race(version: &str) -> bool {
    let field = |name| version.lines().find_map(|line| line.strip_prefix(name));
    let is_old = |number: &str| {
        ["3.", "4.0", "4.1"]
            .iter()
            .any(|it| number.trim().starts_with(it))
    };
    field("MPICH Version:").is_some_and(is_old)
        && field("MPICH Device:").is_some_and(|device| device.contains("ucx"))
}

fn count(bytes: usize) -> Result<c_int> {
    c_int::try_from(bytes).map_err(|_| cluster_error(format!("MPI cannot count {bytes} bytes")))
}

impl<H: Handle> Mpi for Abi<H> {
    fn world(&self) -> World {
        self.world
    }

    unsafe fn send(
        &mut self,
        bytes: *const [u8],
        to: u32,
        on: Channel,
        token: usize,
    ) -> Result<()> {
        let (start, len, to) = (bytes.cast(), count(bytes.len())?, to as c_int);
        let (byte, mut new) = (self.constants.byte, H::default());
        // SAFETY: the caller's promise.
        unsafe {
            match on {
                Channel::Frames => {
                    call!(self.MPI_Isend(start, len, byte, to, 0, self.frames, &mut new))?
                }
                Channel::Bulk { tag } => {
                    call!(self.MPI_Issend(start, len, byte, to, tag as _, self.bulk, &mut new))?
                }
            }
        }
        self.follow(new, token);
        Ok(())
    }

    unsafe fn receive(
        &mut self,
        bytes: *mut [u8],
        from: u32,
        tag: u32,
        token: usize,
    ) -> Result<()> {
        let (start, len, from) = (bytes.cast(), count(bytes.len())?, from as c_int);
        let (byte, mut new) = (self.constants.byte, H::default());
        // SAFETY: the caller's promise.
        unsafe { call!(self.MPI_Irecv(start, len, byte, from, tag as _, self.bulk, &mut new)) }?;
        self.follow(new, token);
        Ok(())
    }

    fn next_frame(&mut self) -> Result<Option<(u32, Vec<u8>)>> {
        let (byte, anybody, frames) = (self.constants.byte, self.constants.any_source, self.frames);
        let (mut status, mut found, mut len) = (Status::default(), 0, 0);
        // SAFETY: the pointers are valid, and the frame has room for what the probe found.
        unsafe {
            call!(self.MPI_Iprobe(anybody, 0, frames, &mut found, &mut status))?;
            // A probe may look first and poll afterwards, and the next one can be a long call away.
            if found == 0 {
                call!(self.MPI_Iprobe(anybody, 0, frames, &mut found, &mut status))?;
            }
            if found == 0 {
                return Ok(None);
            }
            call!(self.MPI_Get_count(&status, byte, &mut len))?;
            let (from, mut frame) = (status.0[self.constants.source], vec![0; len as usize]);
            call!(self.MPI_Recv(frame.as_mut_ptr(), len, byte, from, 0, frames, &mut status))?;
            Ok(Some((from as u32, frame)))
        }
    }

    fn finished(&mut self, tokens: &mut Vec<usize>) -> Result<()> {
        if self.requests.is_empty() {
            return Ok(());
        }
        self.ended.resize(self.requests.len(), 0);
        let (len, requests) = (count(self.requests.len())?, self.requests.as_mut_ptr());
        let ignored = without_provenance_mut(self.constants.statuses_ignore);
        let (mut found, places) = (0, self.ended.as_mut_ptr());
        // SAFETY: the requests are live, and there is room for the place of each.
        unsafe { call!(self.MPI_Testsome(len, requests, &mut found, places, ignored)) }?;
        let ended = &mut self.ended[..found.max(0) as usize];
        ended.sort_unstable();
        for &place in ended.iter().rev() {
            self.requests.swap_remove(place as usize);
            tokens.push(self.tokens.swap_remove(place as usize));
        }
        Ok(())
    }

    fn all_gather(&mut self, own: &[u64]) -> Result<Vec<u64>> {
        let mut all = vec![0; own.len() * self.world.size as usize];
        let (len, byte, to) = (
            count(size_of_val(own))?,
            self.constants.byte,
            all.as_mut_ptr(),
        );
        // SAFETY: there is room for as much from every rank.
        unsafe { call!(self.MPI_Allgather(own.as_ptr(), len, byte, to, len, byte, self.frames)) }?;
        Ok(all)
    }

    fn all_to_all(&mut self, words: &[u64]) -> Result<Vec<u64>> {
        assert_eq!(words.len(), self.world.size as usize);
        let mut all = vec![0; words.len()];
        let (byte, to) = (self.constants.byte, all.as_mut_ptr());
        // SAFETY: each has eight bytes for every rank.
        unsafe { call!(self.MPI_Alltoall(words.as_ptr(), 8, byte, to, 8, byte, self.frames)) }?;
        Ok(all)
    }

    fn close(self: Box<Self>) -> Result<()> {
        if self.world.has_finalize_race {
            std::thread::sleep(SETTLING);
        }
        let (mut frames, mut bulk) = (self.frames, self.bulk);
        // SAFETY: the communicators are not used again.
        unsafe {
            call!(self.MPI_Comm_free(&mut frames))?;
            call!(self.MPI_Comm_free(&mut bulk))?;
            match self.world.is_borrowed {
                true => Ok(()),
                false => call!(self.MPI_Finalize()),
            }
        }
    }

    fn abort(&mut self) {
        // SAFETY: the handle is MPI's own.
        unsafe { (self.functions.MPI_Abort)(self.constants.world, 1) };
    }
}
