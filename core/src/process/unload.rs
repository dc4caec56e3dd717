//! Keeps a plug-in's code in memory for as long as our threads may run it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Makes unloading the library that holds this code do nothing. An executable is not affected.
///
/// Call it before starting a thread or registering an exit handler: both outlive `dlclose`.
#[inline]
pub fn keep_loaded() {
    // Not a `Once`: pinning takes the loader's lock, which a thread that waited here might hold.
    static IS_PINNED: AtomicBool = AtomicBool::new(false);
    if !IS_PINNED.load(Relaxed) {
        pin();
        IS_PINNED.store(true, Relaxed);
    }
}

#[cfg(all(unix, not(miri)))]
#[cold]
fn pin() {
    use libc::{RTLD_LAZY, RTLD_NODELETE, RTLD_NOLOAD};

    if is_in_executable() {
        return;
    }
    let mut place = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `place` if it succeeds, and `RTLD_NOLOAD` runs no new code.
    unsafe {
        if libc::dladdr(pin as *const libc::c_void, place.as_mut_ptr()) != 0 {
            let flags = RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE;
            if libc::dlopen(place.assume_init().dli_fname, flags).is_null() {
                // It is the executable. The program's next `dlerror` must not report this.
                libc::dlerror();
            }
        }
    }
}

/// True if this code is known to be the executable's. The loader takes 20 us to say so.
#[cfg(all(unix, not(miri)))]
fn is_in_executable() -> bool {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            /// The linker puts this at the start of each executable and library.
            static __ehdr_start: u8;
        }
        // SAFETY: it only reads what the kernel passed to the process.
        let headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
        // The executable's program headers follow its first header, in the same page.
        headers.wrapping_sub((&raw const __ehdr_start).addr()) < 4096
    }
    #[cfg(not(target_os = "linux"))]
    false
}

#[cfg(windows)]
#[cold]
fn pin() {
    use std::ffi::c_void;

    const PIN: u32 = 1;
    const FROM_ADDRESS: u32 = 4;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, name: *const u16, module: *mut *mut c_void) -> i32;
    }
    let mut module = std::ptr::null_mut();
    // SAFETY: with `FROM_ADDRESS` the name is an address, which is not read.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, pin as *const u16, &mut module) };
}

#[cfg(not(any(all(unix, not(miri)), windows)))]
fn pin() {}
