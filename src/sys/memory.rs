//! What the allocator does not tell or do.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

/// Ask before a thread first uses a thread-local with a destructor: glibc aborts if it has no memory to note that.
pub(crate) fn has_memory() -> bool {
    /// Too large for the caches of small blocks, which glibc does not search for such a note.
    const PROBE: Layout = Layout::new::<[usize; 512]>();
    // SAFETY: the layout is not empty, and the block is freed at once.
    unsafe {
        let block = std::hint::black_box(System.alloc(PROBE));
        (!block.is_null()).then(|| System.dealloc(block, PROBE)).is_some()
    }
}

/// Has the whole pages within this memory mapped now, in one call instead of a fault for each.
pub(crate) fn prefault(start: NonNull<u8>, bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        let page = rustix::param::page_size();
        let skipped = start.align_offset(page);
        if let length @ 1.. = bytes.saturating_sub(skipped) / page * page {
            // SAFETY: it changes no byte. A kernel before 5.14 refuses, and then the faults come later.
            unsafe { libc::madvise(start.as_ptr().wrapping_add(skipped).cast(), length, libc::MADV_POPULATE_WRITE) };
        }
    }
    let _ = (start, bytes);
}

/// The register itself where that is simple, since AddressSanitizer moves local variables off the stack.
#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let address: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only reads a register.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it only reads a register.
    unsafe {
        std::arch::asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    {
        let here = 0u8;
        address = std::ptr::from_ref(std::hint::black_box(&here)).addr();
    }
    address
}
