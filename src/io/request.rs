//! What is asked of a file or a stream.

use crate::backend::{Buffer, Direction, Op, Operation};
use crate::sys::address::Address;
use std::time::Duration;

/// Names a request to the [`Io`](crate::Io) that started it, in order to [`abort`](crate::Io::abort) it.
#[derive(Clone, Copy, Debug)]
pub struct RequestId(pub(super) Option<(Direction, u64)>);

/// A request that has not been started: an operation, its buffers, and a value that comes back with the result.
///
/// ```
/// use std::time::Duration;
/// use threadwell::{Io, Pool, io::Request};
///
/// let io = Io::new(Pool::global(), std::fs::File::open("Cargo.toml")?, |_cx, done| {
///     assert_eq!((done.value, &*done.buffer), ("the first word", &b"package"[..]));
/// })?;
/// io.start(Request::read(vec![0; 7]).at(1).timeout(Duration::from_secs(5)).with("the first word"));
/// io.join()?;
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a request does nothing until it is started"]
pub struct Request<T = ()> {
    pub(super) op: Op,
    pub(super) value: T,
}

impl Request {
    #[inline]
    fn new(operation: Operation, buffer: Buffer, buffers: Vec<Buffer>) -> Self {
        Self { op: Op::new(operation, buffer, buffers), value: () }
    }

    fn without_buffer(operation: Operation) -> Self {
        Self::new(operation, Buffer::default(), Vec::new())
    }

    /// Reads into `buffer`: from a stream whatever is there, from a file until the buffer is full or the file ends.
    /// A result of zero means the end of input.
    #[inline]
    pub fn read(buffer: impl Into<Buffer>) -> Self {
        Self::new(Operation::Read, buffer.into(), Vec::new())
    }

    /// Writes all of `buffer`, or fails. On a datagram socket it is one message.
    #[inline]
    pub fn write(buffer: impl Into<Buffer>) -> Self {
        Self::new(Operation::Write, buffer.into(), Vec::new())
    }

    /// Reads as if into one buffer made of all these.
    pub fn read_vectored(buffers: Vec<Buffer>) -> Self {
        Self::new(Operation::Read, Buffer::default(), buffers)
    }

    /// Writes as if from one buffer made of all these.
    pub fn write_vectored(buffers: Vec<Buffer>) -> Self {
        Self::new(Operation::Write, Buffer::default(), buffers)
    }

    /// Receives a datagram and tells who sent it.
    pub fn recv_from(buffer: impl Into<Buffer>) -> Self {
        Self::read(buffer).with_sender()
    }

    /// Sends a datagram to `address`.
    pub fn send_to(buffer: impl Into<Buffer>, address: impl Into<Address>) -> Self {
        Self::write(buffer).to(address)
    }

    /// Waits until a read would not have to, and takes nothing. An idle connection then ties up no buffer.
    pub fn readable() -> Self {
        Self::without_buffer(Operation::Readable)
    }

    /// Accepts a connection on a listening socket, which stays non-blocking from then on.
    pub fn accept() -> Self {
        Self::without_buffer(Operation::Accept)
    }

    /// Connects a socket, such as one from [`Address::stream_socket`]. Writes may be queued behind it.
    pub fn connect(address: impl Into<Address>) -> Self {
        Self::without_buffer(Operation::Connect).to(address)
    }

    /// Closes the sending half of a socket, once the writes started before it have ended. On a TCP socket it fails if
    /// a write has been aborted or has timed out.
    pub fn shutdown() -> Self {
        Self::without_buffer(Operation::Shutdown)
    }

    /// Puts a file's data and metadata on the disk, once the writes started before it have ended.
    pub fn sync_all() -> Self {
        Self::without_buffer(Operation::SyncAll)
    }

    /// Like [`sync_all`](Self::sync_all), but leaves out metadata that is not needed to read the data back.
    pub fn sync_data() -> Self {
        Self::without_buffer(Operation::SyncData)
    }
}

impl<T> Request<T> {
    /// Attaches a value, which comes back in [`Completion::value`](super::Completion::value).
    #[inline]
    pub fn with<U>(self, value: U) -> Request<U> {
        Request { op: self.op, value }
    }

    /// Reads or writes at this offset of a file. Without one, a request uses and moves the file's own position, in the
    /// order started, reads and writes together. Pipes, terminals and sockets refuse an offset.
    #[inline]
    pub fn at(mut self, offset: u64) -> Self {
        self.op.offset = Some(offset);
        self
    }

    /// Fails the request with `TimedOut` unless it ends this soon after it is started. What a disk has begun cannot be
    /// stopped, so for a file this limits only the wait for its turn.
    #[inline]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.op.timeout = Some(timeout);
        self
    }

    /// Sends a write to this address.
    pub fn to(mut self, address: impl Into<Address>) -> Self {
        self.op.peer = Some(address.into());
        self
    }

    /// Has a read report its sender in [`Completion::peer`](super::Completion::peer).
    pub fn with_sender(mut self) -> Self {
        self.op.wants_sender = true;
        self
    }

    /// Has a read from a socket leave the data there, to be read again.
    pub fn peek(mut self) -> Self {
        self.op.peek = true;
        self
    }

    /// Has a read from a byte stream go on until the buffer is full or the input ends. It has no effect with `peek`.
    pub fn fill(mut self) -> Self {
        self.op.fill = true;
        self
    }

    /// Lets a read on a [`Device`](super::raw::Device) pend untried if the last one emptied the socket, even though data
    /// may have come since. That saves a system call. An `Io` does so always.
    #[inline]
    pub fn patient(mut self) -> Self {
        self.op.skips_try_if_drained = true;
        self
    }

    /// What kind of request this is.
    pub fn operation(&self) -> Operation {
        self.op.operation
    }
}
