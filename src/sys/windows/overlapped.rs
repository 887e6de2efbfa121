//! One system call on a handle or a socket, with the `OVERLAPPED` and the other memory that it lends to the system.

use super::handle::{Event, code_of};
use super::transfer::error;
use socket2::{SockAddr, SockAddrStorage, Socket};
use std::cell::UnsafeCell;
use std::io;
use std::net::SocketAddr;
use std::os::windows::io::{AsRawHandle, AsRawSocket, BorrowedHandle};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Acquire};
use std::time::Duration;
use windows_sys::Win32::Foundation::{ERROR_IO_PENDING, HANDLE, STATUS_PENDING};
use windows_sys::Win32::Networking::WinSock::*;
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED, OVERLAPPED_0_0};

/// The most that one call moves, and a multiple of every sector size.
pub(crate) const LONGEST: usize = 1 << 30;
const ADDRESS_SIZE: usize = size_of::<SOCKADDR_STORAGE>();

/// A function and its arguments. It points to buffers without borrowing them.
pub(crate) enum Call {
    Read(*mut [u8]),
    Write(*const [u8]),
    Receive {
        buffers: Vec<WSABUF>,
        peek: bool,
        with_sender: bool,
    },
    Send {
        buffers: Vec<WSABUF>,
        to: Option<SockAddr>,
    },
    /// The socket is the one that takes the connection.
    Accept(Socket),
    Connect(LPFN_CONNECTEX, SockAddr),
}

/// How a call ended: its error code or zero, and the bytes that it moved.
#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) code: u32,
    pub(crate) count: usize,
}

impl Status {
    pub(crate) fn result(self) -> io::Result<usize> {
        if self.code == 0 { Ok(self.count) } else { Err(error(self.code as i32)) }
    }
}

/// How the end of a call becomes known.
pub(crate) enum Notify {
    /// The handle is bound to a port, which gets a packet unless the call ends at once.
    Port,
    /// The system sets the event, and sends no packet. It cancels the call if the thread that made it ends.
    Event(Event),
    /// The handle is not overlapped, so the call returns only when it has ended.
    Return,
}

pub(crate) struct Overlapped {
    raw: UnsafeCell<OVERLAPPED>,
    output: UnsafeCell<Output>,
    handle: HANDLE,
    pub(crate) call: Call,
    pub(crate) notify: Notify,
    has_offset: bool,
    /// Set if the call ended before it returned.
    returned: OnceLock<Status>,
}

// SAFETY: `start`'s caller vouches for the pointers. The cells belong to the system until the call has ended, and are
// only read after that.
unsafe impl Send for Overlapped {}
// SAFETY: as above.
unsafe impl Sync for Overlapped {}

/// What socket calls write besides data.
#[derive(Default)]
struct Output {
    /// An accept wants room for two addresses, and 16 more bytes for each.
    addresses: [SOCKADDR_STORAGE; 3],
    address_len: i32,
    flags: u32,
}

impl Overlapped {
    pub(crate) fn new(handle: BorrowedHandle<'_>, call: Call, offset: Option<u64>, notify: Notify) -> Self {
        let mut raw = OVERLAPPED { Internal: STATUS_PENDING as usize, ..Default::default() };
        let at = offset.unwrap_or(0);
        raw.Anonymous.Anonymous = OVERLAPPED_0_0 { Offset: at as u32, OffsetHigh: (at >> 32) as u32 };
        if let Notify::Event(event) = &notify {
            // The low bit holds the packet back.
            raw.hEvent = event.0.as_raw_handle().map_addr(|address| address | 1);
        }
        let (handle, has_offset) = (handle.as_raw_handle(), offset.is_some());
        Self {
            raw: raw.into(),
            output: Default::default(),
            handle,
            call,
            notify,
            has_offset,
            returned: OnceLock::new(),
        }
    }

    /// Makes the call. Returns true if it has ended.
    ///
    /// # Safety
    /// Call it once. Until the call has ended, `self` must stay where it is, the handle open, and the buffers valid and
    /// used by nothing else. The handle must still be open for [`status`](Self::status).
    pub(crate) unsafe fn start(&self) -> bool {
        const LEN: u32 = ADDRESS_SIZE as u32 + 16;
        let uses_position = matches!(self.notify, Notify::Return) && !self.has_offset;
        let (raw, output) = (if uses_position { null_mut() } else { self.raw.get() }, self.output.get());
        let (handle, socket, mut count) = (self.handle, self.handle as SOCKET, 0);
        let clamp = |len: usize| len.min(LONGEST) as u32;
        // SAFETY: the caller's promise. `count` is written only before the call returns.
        let code = code_of(unsafe {
            let (flags, address) = (&raw mut (*output).flags, &raw mut (*output).addresses);
            match &self.call {
                Call::Read(into) => ReadFile(handle, into.cast(), clamp(into.len()), &mut count, raw) != 0,
                Call::Write(data) => WriteFile(handle, data.cast(), clamp(data.len()), &mut count, raw) != 0,
                Call::Receive { buffers, peek, with_sender } => {
                    let (list, len, size) = (buffers.as_ptr(), buffers.len() as u32, &raw mut (*output).address_len);
                    (*flags, *size) = (if *peek { MSG_PEEK as u32 } else { 0 }, ADDRESS_SIZE as i32);
                    0 == match with_sender {
                        true => WSARecvFrom(socket, list, len, &mut count, flags, address.cast(), size, raw, None),
                        false => WSARecv(socket, list, len, &mut count, flags, raw, None),
                    }
                }
                Call::Send { buffers, to } => {
                    let (list, len) = (buffers.as_ptr(), buffers.len() as u32);
                    0 == match to {
                        Some(to) => {
                            WSASendTo(socket, list, len, &mut count, 0, to.as_ptr().cast(), to.len(), raw, None)
                        }
                        None => WSASend(socket, list, len, &mut count, 0, raw, None),
                    }
                }
                Call::Accept(new) => {
                    AcceptEx(socket, new.as_raw_socket() as _, address.cast(), 0, LEN, LEN, &mut count, raw) != 0
                }
                Call::Connect(connect, to) => connect.is_some_and(|connect| {
                    connect(socket, to.as_ptr().cast(), to.len(), null(), 0, &mut count, raw) != 0
                }),
            }
        });
        code != ERROR_IO_PENDING && self.returned.set(Status { code, count: count as usize }).is_ok()
    }

    /// Returns true if the system is done with the call. With [`Notify::Port`], it may not say so until the packet has
    /// been taken from the port.
    pub(crate) fn has_ended(&self) -> bool {
        // SAFETY: the field is aligned, and the system writes it last.
        let status = unsafe { AtomicUsize::from_ptr(&raw mut (*self.raw.get()).Internal) };
        match &self.notify {
            _ if self.returned.get().is_some() => true,
            Notify::Port => status.load(Acquire) != STATUS_PENDING as usize,
            Notify::Event(event) => event.wait(Duration::ZERO),
            Notify::Return => false,
        }
    }

    /// Asks the system to end a pending call soon.
    pub(crate) fn cancel(&self) {
        // SAFETY: the pointer only names the call. If that has ended, nothing happens.
        unsafe { CancelIoEx(self.handle, self.raw.get()) };
    }

    /// How a call that has ended did so.
    pub(crate) fn status(&self) -> Status {
        self.returned.get().copied().unwrap_or_else(|| {
            let (raw, mut count, mut flags) = (self.raw.get(), 0, 0);
            // SAFETY: the promise made to `start`. Neither function waits.
            let succeeded = unsafe {
                match self.call {
                    Call::Read(_) | Call::Write(_) => GetOverlappedResult(self.handle, raw, &mut count, 0),
                    _ => WSAGetOverlappedResult(self.handle as SOCKET, raw, &mut count, 0, &mut flags),
                }
            };
            Status { code: code_of(succeeded != 0), count: count as usize }
        })
    }

    /// Who sent what a receive has brought.
    pub(crate) fn sender(&self) -> Option<SocketAddr> {
        assert!(self.has_ended());
        let mut storage = SockAddrStorage::zeroed();
        // SAFETY: that is the type of the storage. It is a valid address, or all zeroes, which is of no family.
        unsafe {
            *storage.view_as() = (*self.output.get()).addresses[0];
            SockAddr::new(storage, ADDRESS_SIZE as _).as_socket()
        }
    }

    /// The tag of the call's packet.
    pub(crate) fn tag(&self) -> usize {
        self.raw.get().addr()
    }
}

/// A slice as the socket calls take it.
pub(crate) fn socket_buffer(slice: *const [u8]) -> WSABUF {
    WSABUF { buf: slice.cast_mut().cast(), len: slice.len() as u32 }
}
