//! The host's pages and their protection.

use std::ops::Range;

pub(crate) fn page_size() -> usize {
    // SAFETY: it only reads a constant.
    #[cfg(unix)]
    return unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize };
    #[cfg(not(unix))]
    4096
}

/// Makes whole pages fault when accessed, or makes them accessible again. Returns whether it could.
pub(crate) fn guard(_pages: Range<usize>, _faults: bool) -> bool {
    #[cfg(unix)]
    {
        let rights = if _faults { libc::PROT_NONE } else { libc::PROT_READ | libc::PROT_WRITE };
        // SAFETY: an allocation owns its pages, and the launch's handler opens any that is touched.
        unsafe { libc::mprotect(_pages.start as *mut _, _pages.len(), rights) == 0 }
    }
    #[cfg(not(unix))]
    false
}
