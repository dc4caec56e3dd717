//! Asks for huge pages, which take fewer faults to fill and fewer entries to translate.

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// Less than this may hold no whole huge page.
pub(super) const LARGE: usize = 2 * HUGE_PAGE;

/// Advises the system that all of this memory will be used. It changes none of it.
#[inline]
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    if size_of_val(memory) >= LARGE {
        advise(memory.as_mut_ptr().cast(), size_of_val(memory));
    }
}

#[cold]
#[cfg(target_os = "linux")]
fn advise(start: *mut u8, bytes: usize) {
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let whole_pages = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: the range is within the caller's memory, and a refusal changes nothing.
    unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize) {}
