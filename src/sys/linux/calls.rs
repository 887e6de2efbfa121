//! What Linux does its own way, among the calls on descriptors.

pub(in crate::sys) use rustix::fs::{fdatasync as sync_data, fsync as sync_all};
pub(in crate::sys) use rustix::io::{preadv as read_vectored_at, pwritev as write_vectored_at};

use crate::sys::kind::Kind;
use crate::sys::stdio::above_stdio;
use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, ReadWriteFlags, Result};
use rustix::net::{SendFlags, SocketAddrAny, SocketAddrUnix};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net as unix;

pub(in crate::sys) const ONLY_A_PATH: OFlags = OFlags::PATH;
pub(in crate::sys) const DIRECT: OFlags = OFlags::DIRECT;
pub(in crate::sys) const NO_SIGNAL: SendFlags = SendFlags::NOSIGNAL;

/// The offset that stands for the descriptor's own position.
const AT_POSITION: u64 = u64::MAX;
/// The major device numbers of a pseudo-terminal's slave.
const PTY_SLAVES: std::ops::RangeInclusive<u32> = 136..=143;

/// Fails with `WouldBlock` instead of waiting, or with `Unsupported` if this descriptor cannot do that.
#[inline]
pub(in crate::sys) fn read_without_waiting(
    fd: BorrowedFd<'_>,
    slices: &mut [IoSliceMut<'_>],
    at: Option<u64>,
) -> io::Result<usize> {
    rustix::io::preadv2(fd, slices, at.unwrap_or(AT_POSITION), ReadWriteFlags::NOWAIT).map_err(flag_error)
}

/// Like [`read_without_waiting`].
pub(in crate::sys) fn write_without_waiting(
    fd: BorrowedFd<'_>,
    slices: &[IoSlice<'_>],
    at: Option<u64>,
) -> io::Result<usize> {
    rustix::io::pwritev2(fd, slices, at.unwrap_or(AT_POSITION), ReadWriteFlags::NOWAIT).map_err(flag_error)
}

/// Returns true if the file has no disk behind it. A block device's node is on such a file system, but its contents are
/// not.
pub(crate) fn is_in_memory(fd: BorrowedFd<'_>) -> bool {
    const TMPFS: fs::FsWord = 0x0102_1994;
    fs::fstatfs(fd).is_ok_and(|system| system.f_type == TMPFS)
        && fs::fstat(fd).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::RegularFile)
}

fn flag_error(errno: Errno) -> io::Error {
    match errno {
        Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM => io::ErrorKind::Unsupported.into(),
        errno => errno.into(),
    }
}

/// Opens a pipe or a pseudo-terminal again. Opening any other device may have effects, or give a different one.
pub(in crate::sys) fn reopen_nonblocking(fd: BorrowedFd<'_>) -> Option<OwnedFd> {
    let (status, flags) = (fs::fstat(fd).ok()?, fs::fcntl_getfl(fd).ok()?);
    match FileType::from_raw_mode(status.st_mode) {
        FileType::Fifo => {}
        FileType::CharacterDevice if PTY_SLAVES.contains(&fs::major(status.st_rdev)) => {}
        _ => return None,
    }
    let mode = flags & OFlags::RWMODE | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let new = fs::open(format!("/proc/thread-self/fd/{}", fd.as_raw_fd()), mode, Mode::empty()).ok()?;
    // This keeps a pipe's packet mode, which `open` refuses.
    fs::fcntl_setfl(&new, flags & OFlags::DIRECT | OFlags::NONBLOCK).ok()?;
    let is_same = fs::fstat(&new).is_ok_and(|new| (new.st_dev, new.st_ino) == (status.st_dev, status.st_ino));
    above_stdio(new).ok().filter(|_| is_same)
}

/// The bytes in a socket's send queue.
pub(in crate::sys) fn unsent(fd: BorrowedFd<'_>) -> usize {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one integer. If it fails, that stays zero.
    unsafe { libc::ioctl(fd.as_raw_fd(), libc::TIOCOUTQ, &mut count) };
    count as usize
}

pub(in crate::sys) fn has_backlog(fd: BorrowedFd<'_>) -> bool {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one integer. If it fails, that stays zero.
    unsafe { libc::ioctl(fd.as_raw_fd(), libc::SIOCOUTQNSD as _, &mut count) };
    count > 0
}

/// Each call can ask for itself not to block or signal.
pub(in crate::sys) fn prepare(_: BorrowedFd<'_>, _: Kind) -> Result<()> {
    Ok(())
}

pub(in crate::sys) fn take_if_pending(signal: &libc::sigset_t) {
    // SAFETY: all zeroes is a valid time, and the details may be left out.
    unsafe { libc::sigtimedwait(signal, std::ptr::null_mut(), &std::mem::zeroed()) };
}

pub(in crate::sys) fn abstract_to_system(address: &unix::SocketAddr) -> io::Result<SocketAddrAny> {
    Ok(SocketAddrUnix::new_abstract_name(address.as_abstract_name().ok_or(Errno::DESTADDRREQ)?)?.into())
}

pub(in crate::sys) fn abstract_from_system(address: &SocketAddrUnix) -> Option<unix::SocketAddr> {
    // rustix gives an unnamed socket an empty abstract name.
    unix::SocketAddr::from_abstract_name(address.abstract_name().filter(|name| !name.is_empty())?).ok()
}
