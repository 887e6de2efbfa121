//! How a request ended.

use super::request::RequestId;
use crate::backend::{Buffer, Op, Operation};
use crate::sys::address::Address;
use crate::sys::native::OwnedSocket;
use crate::sys::transfer;
use std::io;
use std::mem::take;

/// The end of one request: its result, and everything that it was given.
///
/// ```
/// use threadwell::{Io, Pool};
/// # use std::io::Write;
/// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let (socket, mut peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
///
/// let io = Io::new(Pool::global(), socket, |_, done| match &done.result {
///     Ok(count) => assert_eq!(done.buffer[..*count], *b"hello"),
///     Err(error) => panic!("{:?} failed: {error}", done.operation),
/// })?;
/// io.read(vec![0; 64]);
/// peer.write_all(b"hello")?;
/// io.join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Completion<T = ()> {
    /// What was asked.
    pub operation: Operation,
    /// How many bytes were moved, or the system's error.
    pub result: io::Result<usize>,
    /// How many bytes were moved, even if the request then failed.
    pub transferred: usize,
    /// False if more than `transferred` may have been moved. That happens only to a write that failed on Windows.
    pub transferred_is_exact: bool,
    /// The request's buffer, with its window unchanged. Empty if it had none or was vectored.
    pub buffer: Buffer,
    /// The buffers of a vectored request.
    pub buffers: Vec<Buffer>,
    /// The value given to [`Request::with`](super::Request::with).
    pub value: T,
    /// The other end of an accept, a connect, a send-to or a receive-from, if it has a name.
    pub peer: Option<Address>,
    /// The connection that an accept took.
    pub accepted: Option<OwnedSocket>,
    /// The datagram was longer than the buffer, and the rest of it is lost.
    pub truncated: bool,
    /// The offset of a read that has yet to be made. No callback sees one.
    pub(super) unread_at: Option<u64>,
}

impl<T> Completion<T> {
    /// Takes everything that `op` owns.
    #[inline(always)]
    pub(super) fn new(op: &mut Op, result: io::Result<()>, value: T) -> Self {
        Self {
            operation: op.operation,
            result: result.map(|()| op.transferred),
            transferred: op.transferred,
            transferred_is_exact: op.is_exact,
            buffer: take(&mut op.buffer),
            buffers: take(&mut op.buffers),
            value,
            peer: op.peer.take(),
            accepted: op.accepted.take(),
            truncated: op.truncated,
            unread_at: None,
        }
    }

    /// Returns true if the request was aborted, by name or by closing its `Io`.
    ///
    /// ```
    /// # let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    /// # let (socket, _peer) = (std::net::TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    /// let io = threadwell::Io::new(threadwell::Pool::global(), socket, |_, done| assert!(done.is_aborted()))?;
    /// io.read(vec![0; 64]);
    /// io.abort_all();
    /// io.join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn is_aborted(&self) -> bool {
        self.result.as_ref().is_err_and(transfer::is_aborted)
    }
}

/// What became of a request in [`Io::start_inline`](crate::Io::start_inline) or
/// [`Device::start`](super::raw::Device::start).
#[derive(Debug)]
#[must_use = "a request that is done at once does not reach the callback"]
pub enum Started<T> {
    /// It succeeded or failed at once. The callback or sink is not called.
    Done(Completion<T>),
    /// It will end in the callback or sink.
    Pending(RequestId),
}
