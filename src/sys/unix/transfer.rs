//! Reads and writes of files, pipes and devices. Without an offset they use the descriptor's own position.

pub(crate) use crate::sys::calls::is_in_memory;

use crate::sys::calls;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::BorrowedFd;
use std::{mem, ptr};

/// The most slices that one call takes.
pub(crate) const MAX_SLICES: usize = 1024;

pub(crate) const ABORTED: i32 = libc::ECANCELED;
pub(crate) const TIMED_OUT: i32 = libc::ETIMEDOUT;
pub(crate) const NO_ACCESS: i32 = libc::EBADF;
pub(crate) const NOT_SEEKABLE: i32 = libc::ESPIPE;
pub(crate) const NOT_A_SOCKET: i32 = libc::ENOTSOCK;
pub(crate) const INVALID: i32 = libc::EINVAL;

pub(crate) fn error(code: i32) -> io::Error {
    io::Error::from_raw_os_error(code)
}

pub(crate) fn is_aborted(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ABORTED)
}

#[inline]
pub(crate) fn read(fd: BorrowedFd<'_>, slices: &mut [IoSliceMut<'_>], offset: Option<u64>) -> io::Result<usize> {
    Ok(match (slices, offset) {
        ([slice], Some(offset)) => rustix::io::pread(fd, &mut **slice, offset),
        (slices, Some(offset)) => calls::read_vectored_at(fd, slices, offset),
        (slices, None) => rustix::io::readv(fd, slices),
    }?)
}

/// Reads only what the page cache holds: `WouldBlock` if that is nothing, `Unsupported` if the file cannot tell.
#[inline]
pub(crate) fn read_cached(fd: BorrowedFd<'_>, slices: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
    match calls::read_without_waiting(fd, slices, Some(offset))? {
        // Linux 5.9 and 5.10 can report an end of file where there is none.
        0 if offset < rustix::fs::fstat(fd)?.st_size as u64 => Err(io::ErrorKind::WouldBlock.into()),
        count => Ok(count),
    }
}

pub(crate) fn write(fd: BorrowedFd<'_>, slices: &[IoSlice<'_>], offset: Option<u64>) -> io::Result<usize> {
    Ok(match (slices, offset) {
        ([slice], Some(offset)) => rustix::io::pwrite(fd, slice, offset),
        (_, Some(offset)) => calls::write_vectored_at(fd, slices, offset),
        (_, None) => rustix::io::writev(fd, slices),
    }?)
}

/// SIGPIPE goes to the writing thread, so blocking it during `write` and then taking it hides it from the process.
/// `write` must run no user code and start no thread, since those would inherit the mask.
///
/// # Errors
/// Those of `write`.
pub fn without_sigpipe(write: impl FnOnce() -> io::Result<usize>) -> io::Result<usize> {
    // SAFETY: all zeroes is a valid signal set or time, and each pointer is to a local or may be null.
    unsafe {
        let (mut sigpipe, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigemptyset(&mut sigpipe);
        libc::sigaddset(&mut sigpipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe, &mut mask);
        let written = write();
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            calls::take_if_pending(&sigpipe);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        written
    }
}

pub(crate) fn sync(fd: BorrowedFd<'_>, data_only: bool) -> io::Result<()> {
    Ok(if data_only { calls::sync_data(fd) } else { calls::sync_all(fd) }?)
}
