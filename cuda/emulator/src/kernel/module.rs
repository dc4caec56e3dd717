//! A loaded shared object. The `repr(C)` types mirror those of `emulator.h`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::Arc;
use std::{ptr, slice};

use libloading::Library;

use super::grid::Registers;
use crate::machine::Address;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "the C++ side makes these")]
pub enum Passing {
    Number,
    ConstPointer,
    Pointer,
    /// A value that may have pointers inside it.
    Struct,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    pub size: usize,
    pub alignment: usize,
    pub passing: Passing,
}

/// Runs one thread, given a pointer to each argument.
type Thread = unsafe extern "C" fn(*const *const c_void);

#[repr(C)]
struct Entry {
    symbol: *const c_char,
    name: *const c_char,
    thread: Option<Thread>,
    parameters: *const Parameter,
    parameter_count: usize,
}

#[repr(C)]
struct Exports {
    /// The last has no `thread`.
    kernels: *const Entry,
    registers: *mut Registers,
    dynamic_shared: *mut u8,
    /// A thread-local variable, at this thread's address.
    anchor: *mut u8,
}

type GetExports = unsafe extern "C" fn() -> Exports;

pub struct Kernel {
    symbol: String,
    pub name: Arc<str>,
    pub parameters: Vec<Parameter>,
    pub(super) thread: Thread,
    exports: GetExports,
}

/// Where a module keeps the state of the running block.
pub(super) struct BlockMemory {
    pub registers: *mut Registers,
    pub dynamic_shared: Address,
    /// The start and the size of all its `__shared__` variables, for this thread of the host.
    pub static_shared: (Address, usize),
}

impl Kernel {
    pub(super) fn memory(&self) -> BlockMemory {
        // SAFETY: modules are never unloaded.
        let exports = unsafe { (self.exports)() };
        BlockMemory {
            registers: exports.registers,
            dynamic_shared: exports.dynamic_shared as Address,
            static_shared: thread_local_block(exports.anchor as Address),
        }
    }
}

/// The start and the size of the thread-local storage that holds `anchor`.
fn thread_local_block(anchor: Address) -> (Address, usize) {
    extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, block: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object's description, and the pointer that it was given.
        let (info, block) = unsafe { (&*info, &mut *block.cast::<(Address, usize)>()) };
        // SAFETY: an object has as many program headers as it says.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let storage = headers.iter().find(|header| header.p_type == libc::PT_TLS);
        let (start, bytes) = (
            info.dlpi_tls_data as Address,
            storage.map_or(0, |s| s.p_memsz),
        );
        let found = (start..start + bytes).contains(&block.0);
        if found {
            *block = (start, bytes as usize);
        }
        found.into()
    }
    let mut block = (anchor, 0_usize);
    // SAFETY: `visit` takes a pointer to such a pair.
    unsafe { libc::dl_iterate_phdr(Some(visit), ptr::from_mut(&mut block).cast()) };
    block
}

pub struct Module(Vec<Kernel>);

impl Module {
    /// Loads what [`build`](super::build) made, for the life of the process.
    pub fn load(file: &Path) -> &'static Self {
        let mut kernels = Vec::new();
        // SAFETY: the object was compiled with `emulator.h`, which defines this function and ends
        // its table with an empty entry.
        unsafe {
            let library =
                std::mem::ManuallyDrop::new(Library::new(file).expect("a compiled module loads"));
            let exports = library.get::<GetExports>("emulator_exports");
            let exports = *exports.expect("a module has its exports");
            let text = |text| CStr::from_ptr(text).to_string_lossy();
            let mut next = exports().kernels;
            while let entry @ Entry {
                thread: Some(thread),
                ..
            } = &*next
            {
                kernels.push(Kernel {
                    symbol: text(entry.symbol).into(),
                    name: text(entry.name).into(),
                    parameters: slice::from_raw_parts(entry.parameters, entry.parameter_count)
                        .into(),
                    thread: *thread,
                    exports,
                });
                next = next.add(1);
            }
        }
        Box::leak(Box::new(Self(kernels)))
    }

    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.0.iter().find(|kernel| kernel.symbol == symbol)
    }
}
