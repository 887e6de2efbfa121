//! The plainest form of those calls on descriptors that differ from one Unix to the next.

#[cfg(not(target_vendor = "apple"))]
pub(in crate::sys) use rustix::fs::{fsync as sync_all, fsync as sync_data};
// There `fsync` leaves the data in the disk's own cache.
#[cfg(target_vendor = "apple")]
pub(in crate::sys) use rustix::fs::{fcntl_fullfsync as sync_all, fcntl_fullfsync as sync_data};

use crate::sys::kind::Kind;
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::net::{SendFlags, SocketAddrAny, SocketAddrUnix};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net as unix;

pub(in crate::sys) const ONLY_A_PATH: OFlags = OFlags::empty();
#[cfg(any(target_os = "linux", target_os = "freebsd", target_os = "netbsd"))]
pub(in crate::sys) const DIRECT: OFlags = OFlags::DIRECT;
#[cfg(not(any(target_os = "linux", target_os = "freebsd", target_os = "netbsd")))]
pub(in crate::sys) const DIRECT: OFlags = OFlags::empty();
#[cfg(not(target_vendor = "apple"))]
pub(in crate::sys) const NO_SIGNAL: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
pub(in crate::sys) const NO_SIGNAL: SendFlags = SendFlags::empty();

pub(in crate::sys) fn read_without_waiting(
    _: BorrowedFd<'_>,
    _: &mut [IoSliceMut<'_>],
    _: Option<u64>,
) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(in crate::sys) fn write_without_waiting(_: BorrowedFd<'_>, _: &[IoSlice<'_>], _: Option<u64>) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A pipe has no name to open, and on FreeBSD the name of a pseudo-terminal's master is that of its slave.
pub(in crate::sys) fn reopen_nonblocking(_: BorrowedFd<'_>) -> Option<OwnedFd> {
    None
}

pub(in crate::sys) fn unsent(_: BorrowedFd<'_>) -> usize {
    0
}

pub(in crate::sys) fn has_backlog(_: BorrowedFd<'_>) -> bool {
    false
}

/// Short, as any read may be.
pub(in crate::sys) fn read_vectored_at(
    fd: BorrowedFd<'_>,
    slices: &mut [IoSliceMut<'_>],
    offset: u64,
) -> Result<usize> {
    slices.first_mut().map_or(Ok(0), |first| rustix::io::pread(fd, &mut **first, offset))
}

pub(in crate::sys) fn write_vectored_at(fd: BorrowedFd<'_>, slices: &[IoSlice<'_>], offset: u64) -> Result<usize> {
    slices.first().map_or(Ok(0), |first| rustix::io::pwrite(fd, first, offset))
}

#[cfg(not(target_vendor = "apple"))]
pub(in crate::sys) fn prepare(_: BorrowedFd<'_>, _: Kind) -> Result<()> {
    Ok(())
}

/// There a send cannot ask for itself not to block or signal, and SIGPIPE may go to any thread.
#[cfg(target_vendor = "apple")]
pub(in crate::sys) fn prepare(fd: BorrowedFd<'_>, kind: Kind) -> Result<()> {
    const F_SETNOSIGPIPE: libc::c_int = 73;
    if matches!(kind, Kind::File(_) | Kind::Special) {
        return Ok(());
    }
    // SAFETY: this command takes an integer. It fails only for a socket that is shut down in both directions.
    unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&fd), F_SETNOSIGPIPE, 1) };
    if kind == Kind::Pipe { Ok(()) } else { rustix::io::ioctl_fionbio(fd, true) }
}

/// `signal` holds just SIGPIPE, which is blocked.
pub(in crate::sys) fn take_if_pending(signal: &libc::sigset_t) {
    // SAFETY: all zeroes is a valid set, and each pointer is to a live value.
    unsafe {
        let mut pending = std::mem::zeroed();
        if libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, libc::SIGPIPE) == 1 {
            libc::sigwait(signal, &mut 0);
        }
    }
}

/// Only Linux has abstract names, so this one has no name at all.
pub(in crate::sys) fn abstract_to_system(_: &unix::SocketAddr) -> io::Result<SocketAddrAny> {
    Err(Errno::DESTADDRREQ.into())
}

pub(in crate::sys) fn abstract_from_system(_: &SocketAddrUnix) -> Option<unix::SocketAddr> {
    None
}

pub(crate) fn is_in_memory(_: BorrowedFd<'_>) -> bool {
    false
}
