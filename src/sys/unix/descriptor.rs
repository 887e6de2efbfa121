//! Finds out what a descriptor is, and uses and closes it without blocking.
//!
//! `O_NONBLOCK` is shared by every copy of a descriptor, in other processes too, so it is never set on a pipe or a
//! device. A call on one is made in the first of these ways that works:
//!
//! 1. With a flag that makes just that call non-blocking.
//! 2. Through a `private` descriptor, which is the same pipe or terminal opened again.
//! 3. As it is, if its owner has made it non-blocking.
//! 4. As it is, once it is ready, by a thread that may block if another user gets there first.

use super::{closing, readiness, socket, transfer};
use crate::sys::address::Address;
use crate::sys::calls;
use crate::sys::fork::Generation;
use crate::sys::interest::Interest;
use crate::sys::kind::{FileMode, Kind};
use rustix::fs::{self, FileType, OFlags};
use rustix::io::Errno;
use rustix::net::{self, SocketType, sockopt};
use std::fmt;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// A terminal that is reported as writable takes this much without blocking.
const TERMINAL_LEN: usize = 128;
/// How often in a row the flag may refuse a ready descriptor before it is given up.
const FLAGGED_TRIES: usize = 3;

pub(crate) struct Descriptor {
    /// There until `take`.
    fd: Option<OwnedFd>,
    pub(crate) kind: Kind,
    pub(crate) is_terminal: bool,
    /// Set once a file has refused to say whether a read would wait for the disk: true if it has none, as on tmpfs.
    pub(crate) is_in_memory: OnceLock<bool>,
    generation: Generation,
    /// Set once the flag has been given up.
    private: OnceLock<Option<OwnedFd>>,
    /// A write to this TCP socket was cut short. The callers' lock orders it.
    resets: AtomicBool,
    /// `accept` has made this listener non-blocking, and the close undoes that.
    was_blocking: AtomicBool,
}

impl Descriptor {
    pub(crate) fn new(fd: OwnedFd) -> io::Result<Self> {
        let flags = fs::fcntl_getfl(&fd)?;
        if flags.intersects(calls::ONLY_A_PATH) {
            return Err(Errno::BADF.into());
        }
        let kind = match FileType::from_raw_mode(fs::fstat(&fd)?.st_mode) {
            FileType::Directory => return Err(Errno::ISDIR.into()),
            FileType::RegularFile | FileType::BlockDevice => Kind::File(FileMode {
                readable: flags & OFlags::RWMODE != OFlags::WRONLY,
                writable: flags & OFlags::RWMODE != OFlags::RDONLY,
                append: flags.contains(OFlags::APPEND),
                direct: flags.intersects(calls::DIRECT),
            }),
            FileType::Socket if sockopt::socket_type(&fd)? != SocketType::STREAM => Kind::MessageSocket,
            FileType::Socket => Kind::ByteSocket,
            FileType::Fifo => Kind::Pipe,
            _ => Kind::Special,
        };
        Self::of_kind(fd, kind)
    }

    /// For a caller that knows the kind, which saves three calls.
    pub(crate) fn of_kind(fd: OwnedFd, kind: Kind) -> io::Result<Self> {
        calls::prepare(fd.as_fd(), kind)?;
        let is_terminal = kind == Kind::Special && fd.is_terminal();
        Ok(Self {
            fd: Some(fd),
            kind,
            is_terminal,
            is_in_memory: OnceLock::new(),
            generation: Generation::default(),
            private: OnceLock::new(),
            resets: false.into(),
            was_blocking: false.into(),
        })
    }

    /// Reads from a pipe or a device. Returns `None` if that might block and it may not.
    pub(crate) fn read(
        &self,
        slices: &mut [IoSliceMut<'_>],
        at: Option<u64>,
        may_block: bool,
    ) -> io::Result<Option<usize>> {
        // With VMIN=0 a terminal that is only quiet reads as if it had ended.
        if self.is_terminal && !readiness::is_ready(self.as_fd(), Interest::READABLE) {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.call(Interest::READABLE, may_block, |fd, flagged| match flagged {
            true => calls::read_without_waiting(fd, slices, at),
            false => transfer::read(fd, slices, at),
        })
    }

    /// Like [`read`](Self::read). If it `may_block`, give it no more than `nonblocking_len`.
    pub(crate) fn write(&self, slices: &[IoSlice<'_>], at: Option<u64>, may_block: bool) -> io::Result<Option<usize>> {
        self.call(Interest::WRITABLE, may_block, |fd, flagged| {
            let write = || match flagged {
                true => calls::write_without_waiting(fd, slices, at),
                false => transfer::write(fd, slices, at),
            };
            if self.kind == Kind::Pipe { transfer::without_sigpipe(write) } else { write() }
        })
    }

    /// No flag makes just this call non-blocking, so the listener and its copies are until the close.
    pub(crate) fn accept(&self) -> io::Result<(OwnedFd, Option<Address>)> {
        let fd = self.as_fd();
        if !fs::fcntl_getfl(fd)?.contains(OFlags::NONBLOCK) {
            rustix::io::ioctl_fionbio(fd, true)?;
            self.was_blocking.store(true, Relaxed);
        } else if !self.was_blocking.load(Relaxed) && socket::is_idle_listener(fd) {
            // The mode may be that of a copy, whose close could take it away just before the call.
            return Err(ErrorKind::WouldBlock.into());
        }
        socket::accept(fd)
    }

    /// Returns true for the end of a pipe that can never do this, and so is never ready.
    pub(crate) fn is_wrong_end(&self, interest: Interest) -> bool {
        let wrong = if interest == Interest::READABLE { OFlags::WRONLY } else { OFlags::RDONLY };
        fs::fcntl_getfl(self).is_ok_and(|flags| flags & OFlags::RWMODE == wrong)
    }

    /// How much a blocking write takes at once, when the descriptor is writable.
    pub(crate) fn nonblocking_len(&self) -> usize {
        match self.kind {
            Kind::Pipe => rustix::pipe::PIPE_BUF,
            _ if self.is_terminal => TERMINAL_LEN,
            _ => usize::MAX,
        }
    }

    /// How many written bytes the peer has yet to take, where the system can tell.
    pub(crate) fn unsent(&self) -> usize {
        if self.kind == Kind::ByteSocket { calls::unsent(self.as_fd()) } else { 0 }
    }

    /// As `unsent`, if that is not zero, this is a live TCP connection, and no reset has been asked for.
    pub(crate) fn undelivered(&self) -> Option<usize> {
        let resets = || sockopt::socket_linger(self) == Ok(Some(Duration::ZERO));
        Some(self.unsent()).filter(|&left| left > 0 && socket::peer_address(self.as_fd()).is_ok() && !resets())
    }

    /// What is `undelivered` if a close could lose it, and whether some of it has not even been sent. What is only
    /// unacknowledged is not worth delaying the end of the stream for, unless input makes a reset certain.
    pub(crate) fn output_at_risk(&self) -> Option<(usize, bool)> {
        let left = self.undelivered().filter(|_| !self.generation.is_inherited())?;
        let has_backlog = calls::has_backlog(self.as_fd());
        (has_backlog || self.input_len() > 0).then_some((left, has_backlog))
    }

    /// Only what has arrived by now, so a peer that keeps sending cannot hold the caller.
    pub(crate) fn discard_input(&self) {
        let (mut left, mut scratch) = (self.input_len(), [0; 8 << 10]);
        while left > 0
            && let Ok(count @ 1..) = socket::receive(self.as_fd(), &mut scratch)
        {
            left = left.saturating_sub(count);
        }
    }

    fn input_len(&self) -> usize {
        if self.kind == Kind::ByteSocket { rustix::io::ioctl_fionread(self).unwrap_or(0) as usize } else { 0 }
    }

    /// If this is a TCP socket, has its close reset the connection. That holds even if the process exits first.
    pub(crate) fn reset_on_close(&self) {
        let is_ip = || net::getsockname(self).and_then(std::net::SocketAddr::try_from).is_ok();
        if self.kind == Kind::ByteSocket && !self.resets.load(Relaxed) && is_ip() {
            self.resets.store(true, Relaxed);
            _ = sockopt::set_socket_linger(self, Some(Duration::ZERO));
        }
    }

    /// Fails after `reset_on_close`, since the peer would take a half-close for the end of a whole message.
    pub(crate) fn shut_down_writes(&self) -> io::Result<()> {
        if self.resets.load(Relaxed) {
            return Err(Errno::CONNABORTED.into());
        }
        Ok(net::shutdown(self, net::Shutdown::Write)?)
    }

    /// Gives the descriptor back in the mode that it came in. Only a drop may follow.
    pub(crate) fn take(&mut self) -> OwnedFd {
        if self.was_blocking.load(Relaxed) {
            _ = rustix::io::ioctl_fionbio(&*self, false);
        }
        self.fd.take().expect("it is taken once")
    }

    /// `call` is told whether to pass the flag.
    fn call(
        &self,
        interest: Interest,
        may_block: bool,
        mut call: impl FnMut(BorrowedFd<'_>, bool) -> io::Result<usize>,
    ) -> io::Result<Option<usize>> {
        let fd = self.as_fd();
        for _ in 0..if self.private.get().is_none() { FLAGGED_TRIES } else { 0 } {
            match call(fd, true) {
                Err(error) if error.kind() == ErrorKind::Unsupported => break,
                // The flag also refuses to wait for a lock, and no event would tell when that is free.
                Err(error) if error.kind() == ErrorKind::WouldBlock && readiness::is_ready(fd, interest) => {}
                result => return result.map(Some),
            }
        }
        if let Some(private) = self.private.get_or_init(|| calls::reopen_nonblocking(fd)) {
            return call(private.as_fd(), false).map(Some);
        }
        if fs::fcntl_getfl(fd)?.contains(OFlags::NONBLOCK) || self.is_wrong_end(interest) {
            call(fd, false).map(Some)
        } else if readiness::is_ready(fd, interest) {
            may_block.then(|| call(fd, false)).transpose()
        } else {
            Err(ErrorKind::WouldBlock.into())
        }
    }
}

/// The plain close of a socket could block. A forked child shares the options with its parent, and must change none.
impl Drop for Descriptor {
    fn drop(&mut self) {
        let is_socket = matches!(self.kind, Kind::ByteSocket | Kind::MessageSocket);
        if is_socket && self.fd.is_some() && !self.generation.is_inherited() {
            if self.resets.load(Relaxed) {
                _ = sockopt::set_socket_linger(&*self, Some(Duration::ZERO));
            }
            closing::close_socket(self.take());
        }
    }
}

impl fmt::Debug for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Descriptor").field(&self.as_fd()).field(&self.kind).finish()
    }
}

impl AsFd for Descriptor {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_ref().expect("it has not been taken").as_fd()
    }
}
