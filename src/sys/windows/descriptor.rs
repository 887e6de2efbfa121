//! An open handle or socket, and what kind it is.

use super::handle::check_status;
use super::native::{OwnedDescriptor, OwnedSocket};
use super::port::Port;
use super::transfer::{NOT_A_SOCKET, error};
use crate::sys::kind::{FileMode, Kind};
use crate::sys::sync::Mutex;
use socket2::{SockRef, Type};
use std::io::{self, ErrorKind, IsTerminal};
use std::os::windows::io::OwnedHandle;
use std::os::windows::io::{AsHandle, AsRawHandle, AsRawSocket, BorrowedHandle};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use windows_sys::Wdk::Storage::FileSystem::{
    FILE_INFORMATION_CLASS, FILE_NO_INTERMEDIATE_BUFFERING, FILE_SYNCHRONOUS_IO_ALERT, FILE_SYNCHRONOUS_IO_NONALERT,
    FileAccessInformation, FileModeInformation, NtQueryInformationFile,
};
use windows_sys::Win32::Networking::WinSock::WSAECONNABORTED;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;
use windows_sys::Win32::System::Pipes::{GetNamedPipeInfo, PIPE_TYPE_MESSAGE};

#[derive(Debug)]
pub(crate) struct Descriptor {
    /// There until `take`.
    owned: Option<OwnedDescriptor>,
    pub(crate) kind: Kind,
    pub(crate) is_terminal: bool,
    pub(crate) is_overlapped: bool,
    /// Each write is a message, which may not be split.
    pub(crate) keeps_messages: bool,
    /// The options with which it was opened.
    pub(super) options: u32,
    /// A write to this TCP socket was cut short. The callers' lock orders it.
    resets: AtomicBool,
    /// Set once a file has been offered to a port: that port, if it took the file.
    pub(crate) port: OnceLock<Option<Weak<Port>>>,
    /// A second, overlapped opening of a synchronous file, for the calls with an offset.
    pub(super) reopened: OnceLock<Option<OwnedHandle>>,
    /// Held by a call that uses or moves a file's position.
    pub(super) position: OnceLock<Arc<Mutex<()>>>,
}

impl Descriptor {
    pub(crate) fn new(owned: OwnedDescriptor) -> io::Result<Self> {
        let (kind, options) = match &owned {
            OwnedDescriptor::Socket(socket) if SockRef::from(socket).r#type()? == Type::STREAM => (Kind::ByteSocket, 0),
            OwnedDescriptor::Socket(_) => (Kind::MessageSocket, 0),
            OwnedDescriptor::Handle(handle) if handle.is_terminal() => (Kind::Special, FILE_SYNCHRONOUS_IO_NONALERT),
            OwnedDescriptor::Handle(handle) => {
                let options = query(handle.as_handle(), FileModeInformation)?;
                // SAFETY: the handle is open.
                let kind = match unsafe { GetFileType(handle.as_raw_handle()) } {
                    FILE_TYPE_DISK => Kind::File(file_mode(handle.as_handle(), options)?),
                    FILE_TYPE_PIPE => Kind::Pipe,
                    _ => Kind::Special,
                };
                (kind, options)
            }
        };
        let is_overlapped = options & (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT) == 0;
        let (is_terminal, keeps_messages) = match &owned {
            OwnedDescriptor::Handle(it) => (it.is_terminal(), kind == Kind::Pipe && is_message_pipe(it.as_handle())),
            OwnedDescriptor::Socket(_) => (false, kind == Kind::MessageSocket),
        };
        let (owned, (resets, port, reopened, position)) = (Some(owned), Default::default());
        Ok(Self { owned, kind, is_terminal, is_overlapped, keeps_messages, options, resets, port, reopened, position })
    }

    /// If this is a TCP socket, has its close reset the connection.
    pub(crate) fn reset_on_close(&self) {
        if let (Kind::ByteSocket, Ok(socket)) = (self.kind, self.socket()) {
            // It fails only if the connection has been reset already.
            _ = socket.set_linger(Some(Duration::ZERO));
            self.resets.store(true, Relaxed);
        }
    }

    /// Fails after `reset_on_close`, since the peer would take a half-close for the end of a whole message.
    pub(crate) fn shut_down_writes(&self) -> io::Result<()> {
        if self.resets.load(Relaxed) {
            return Err(error(WSAECONNABORTED));
        }
        self.socket()?.shutdown(std::net::Shutdown::Write)
    }

    /// The system does not tell what is left in a socket's send buffer. So none lingers, and input may as well stay.
    pub(crate) fn unsent(&self) -> usize {
        0
    }

    pub(crate) fn undelivered(&self) -> Option<usize> {
        None
    }

    pub(crate) fn output_at_risk(&self) -> Option<(usize, bool)> {
        None
    }

    pub(crate) fn discard_input(&self) {}

    pub(crate) fn socket(&self) -> io::Result<SockRef<'_>> {
        self.owned_socket().map(SockRef::from).ok_or_else(|| error(NOT_A_SOCKET))
    }

    pub(crate) fn owned_socket(&self) -> Option<&OwnedSocket> {
        if let Some(OwnedDescriptor::Socket(socket)) = &self.owned { Some(socket) } else { None }
    }

    /// Gives the handle back as it is. Only a drop may follow.
    pub(crate) fn take(&mut self) -> OwnedDescriptor {
        self.owned.take().expect("it is taken once")
    }
}

impl AsHandle for Descriptor {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        match self.owned.as_ref().expect("it has not been taken") {
            OwnedDescriptor::Handle(handle) => handle.as_handle(),
            // SAFETY: a socket is a handle too, for everything but closing it.
            OwnedDescriptor::Socket(socket) => unsafe { BorrowedHandle::borrow_raw(socket.as_raw_socket() as _) },
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // The close of a lingering socket would block. Without the option, the system sends the rest in the background.
        if let Ok(socket) = self.socket()
            && socket.linger().is_ok_and(|linger| linger.is_some_and(|time| !time.is_zero()))
        {
            _ = socket.set_linger(None);
        }
    }
}

fn file_mode(file: BorrowedHandle<'_>, options: u32) -> io::Result<FileMode> {
    if file_information(file).dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY != 0 {
        return Err(ErrorKind::IsADirectory.into());
    }
    let access = query(file, FileAccessInformation)?;
    let [readable, writes, appends] = [FILE_READ_DATA, FILE_WRITE_DATA, FILE_APPEND_DATA].map(|bit| access & bit != 0);
    let direct = options & FILE_NO_INTERMEDIATE_BUFFERING != 0;
    Ok(FileMode { readable, writable: writes || appends, append: appends && !writes, direct })
}

/// All zeroes for a whole disk.
pub(super) fn file_information(file: BorrowedHandle<'_>) -> BY_HANDLE_FILE_INFORMATION {
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: `information` is ours to write. A call that fails leaves it as it is.
    unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut information) };
    information
}

fn is_message_pipe(pipe: BorrowedHandle<'_>) -> bool {
    let mut flags = 0;
    // SAFETY: `flags` is ours to write, and the rest is optional. If the handle does not allow the question it stays zero.
    unsafe { GetNamedPipeInfo(pipe.as_raw_handle(), &mut flags, null_mut(), null_mut(), null_mut()) };
    flags & PIPE_TYPE_MESSAGE != 0
}

/// For the classes whose answer is one set of flags.
fn query(handle: BorrowedHandle<'_>, class: FILE_INFORMATION_CLASS) -> io::Result<u32> {
    let (mut status, mut flags) = (IO_STATUS_BLOCK::default(), 0u32);
    // SAFETY: both are ours to write, and these classes are answered before the call returns.
    check_status(unsafe {
        NtQueryInformationFile(handle.as_raw_handle(), &mut status, (&raw mut flags).cast(), 4, class)
    })?;
    Ok(flags)
}
