//! The record of one operation: what was asked, and how far it has got.

use super::buffer::Buffer;
use crate::sys::address::Address;
use crate::sys::descriptor::Descriptor;
use crate::sys::interest::Interest;
use crate::sys::kind::{FileMode, Kind};
use crate::sys::native::OwnedSocket;
use crate::sys::transfer::{self, MAX_SLICES};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

/// The most bytes that a thread moves for one descriptor before it returns to its caller or its poll.
pub(crate) const BUDGET: usize = 1 << 20;
/// The least that a call takes from a budget, so that a run of small requests uses it up too.
const CALL_COST: usize = 4 << 10;
/// Direct transfers are made of whole sectors, so only the end of the file cuts one elsewhere.
const SECTOR: usize = 512;
/// A vectored call with no more slices than this needs no allocation.
const SLICES_ON_STACK: usize = 32;

/// The kinds of request.
///
/// ```
/// use threadwell::io::{Operation, Request};
///
/// assert_eq!(Request::write("hello").operation(), Operation::Write);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Any read or receive.
    Read,
    /// Any write or send.
    Write,
    /// See [`Request::readable`](crate::io::Request::readable).
    Readable,
    /// See [`Request::accept`](crate::io::Request::accept).
    Accept,
    /// See [`Request::connect`](crate::io::Request::connect).
    Connect,
    /// See [`Request::shutdown`](crate::io::Request::shutdown).
    Shutdown,
    /// See [`Request::sync_all`](crate::io::Request::sync_all).
    SyncAll,
    /// See [`Request::sync_data`](crate::io::Request::sync_data).
    SyncData,
}

/// Which of a descriptor's two queues an operation goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::In, Self::Out];

    #[inline]
    pub fn interest(self) -> Interest {
        if self == Self::In { Interest::READABLE } else { Interest::WRITABLE }
    }
}

/// It may move while the system has its buffers, since their bytes do not.
#[derive(Debug)]
pub(crate) struct Op {
    pub operation: Operation,
    pub buffer: Buffer,
    /// Used instead of `buffer` unless empty.
    pub buffers: Vec<Buffer>,
    pub offset: Option<u64>,
    pub timeout: Option<Duration>,
    /// Where to send or connect. An accept or a receive writes its peer here.
    pub peer: Option<Address>,
    pub wants_sender: bool,
    pub peek: bool,
    pub fill: bool,
    /// A read need not be tried if the last one has emptied the socket.
    pub skips_try_if_drained: bool,
    pub transferred: usize,
    /// False if the system may have moved more than `transferred`.
    pub is_exact: bool,
    pub accepted: Option<OwnedSocket>,
    pub truncated: bool,
    #[cfg_attr(windows, allow(dead_code, reason = "there a connect is one call"))]
    pub connect_begun: bool,
    /// What is left of the [`BUDGET`] of the thread that is working on it.
    pub budget: usize,
    /// The first buffer with bytes left, and how many of its bytes are done.
    next: (usize, usize),
}

/// An operation that has left its owner's lock, for the reactor or a blocking job.
pub(crate) struct Offloaded {
    pub op: Op,
    /// The owner's name for it.
    pub number: u64,
    pub descriptor: Arc<Descriptor>,
    #[allow(dead_code, reason = "on Unix only io_uring needs it")]
    pub client: Arc<dyn Client>,
}

/// The owner of offloaded operations. It is called on a polling thread, with no lock held.
#[allow(dead_code, reason = "on Unix only io_uring needs it")]
pub(crate) trait Client: Send + Sync {
    /// Without a result, the operation is to go on in a blocking call.
    fn complete(&self, offloaded: Offloaded, result: Option<io::Result<()>>);
}

impl Op {
    #[inline(always)]
    pub fn new(operation: Operation, buffer: Buffer, buffers: Vec<Buffer>) -> Self {
        let mut op = Self {
            operation,
            buffer,
            buffers,
            offset: None,
            timeout: None,
            peer: None,
            wants_sender: false,
            peek: false,
            fill: false,
            skips_try_if_drained: false,
            transferred: 0,
            is_exact: true,
            accepted: None,
            truncated: false,
            connect_begun: false,
            budget: BUDGET,
            next: (0, 0),
        };
        op.advance(0);
        op
    }

    /// Stands in for one that is elsewhere.
    pub fn blank() -> Self {
        Self::new(Operation::Readable, Buffer::default(), Vec::new())
    }

    /// The error of an operation that is not accepted.
    #[cold]
    pub fn refuse(&self, descriptor: &Descriptor) -> io::Error {
        // Without this write, what the peer has had may be only part of a message.
        if self.has_unwritten() {
            descriptor.reset_on_close();
        }
        transfer::error(transfer::ABORTED)
    }

    /// Refuses what the descriptor can never do, so that the caller learns of it at once.
    #[inline]
    pub fn validate(&self, descriptor: &Descriptor) -> io::Result<()> {
        let Self { operation, offset, .. } = *self;
        let needs_socket = self.peer.is_some() || self.wants_sender || self.peek;
        let needs_socket = needs_socket || matches!(operation, Operation::Accept | Operation::Shutdown);
        Err(transfer::error(match descriptor.kind {
            Kind::File(_) | Kind::Pipe | Kind::Special if needs_socket => transfer::NOT_A_SOCKET,
            _ if offset.is_some_and(|offset| offset > i64::MAX as u64) => transfer::INVALID,
            Kind::File(mode) if operation == Operation::Read && !mode.readable => transfer::NO_ACCESS,
            Kind::File(mode) if operation == Operation::Write && !mode.writable => transfer::NO_ACCESS,
            Kind::File(_) => return Ok(()),
            Kind::Special if offset.is_some() && !descriptor.is_terminal => return Ok(()),
            _ if offset.is_some() => transfer::NOT_SEEKABLE,
            _ if matches!(operation, Operation::SyncAll | Operation::SyncData) => transfer::INVALID,
            // A message cannot be split over several calls.
            Kind::MessageSocket if self.buffers_left() > MAX_SLICES => transfer::INVALID,
            _ => return Ok(()),
        }))
    }

    /// A read that uses a file's position queues with the writes, which use it too.
    #[inline]
    pub fn direction(&self, kind: Kind) -> Direction {
        match (self.operation, kind) {
            (Operation::Read, Kind::File(_)) if self.offset.is_none() => Direction::Out,
            (Operation::Read | Operation::Readable | Operation::Accept, _) => Direction::In,
            _ => Direction::Out,
        }
    }

    /// Notes that a call has moved `count` bytes. Returns true if the operation is done.
    #[inline]
    pub fn moved(&mut self, kind: Kind, count: usize) -> io::Result<bool> {
        self.advance(count);
        self.budget = self.budget.saturating_sub(count.max(CALL_COST));
        match (self.operation, kind) {
            _ if self.buffers_exhausted() => Ok(true),
            (Operation::Write, _) if count == 0 => Err(ErrorKind::WriteZero.into()),
            (Operation::Write, _) => Ok(false),
            (_, Kind::File(FileMode { direct, .. })) => Ok(count == 0 || direct && !count.is_multiple_of(SECTOR)),
            (_, Kind::MessageSocket) => Ok(true),
            _ => Ok(count == 0 || !self.fill || self.peek),
        }
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.transferred += count;
        let (mut index, mut done) = (self.next.0, self.next.1 + count);
        while let Some(buffer) = self.buffers().get(index).filter(|buffer| done >= buffer.len()) {
            (index, done) = (index + 1, done - buffer.len());
        }
        self.next = (index, done);
    }

    /// Takes what the operation would use from `budget`, if there is that much.
    pub fn charge_to(&self, budget: &mut usize) -> bool {
        budget.checked_sub(self.bytes_left().max(CALL_COST)).inspect(|&left| *budget = left).is_some()
    }

    /// Returns true if every buffer has been used up.
    #[inline]
    pub fn buffers_exhausted(&self) -> bool {
        self.buffers_left() == 0
    }

    /// Returns true for a write that has bytes left.
    #[inline]
    pub fn has_unwritten(&self) -> bool {
        self.operation == Operation::Write && !self.buffers_exhausted()
    }

    #[inline]
    pub fn buffers_left(&self) -> usize {
        self.buffers().len() - self.next.0
    }

    #[inline]
    pub fn bytes_left(&self) -> usize {
        self.buffers()[self.next.0..].iter().map(|buffer| buffer.len()).sum::<usize>() - self.next.1
    }

    /// The file offset of the next byte.
    #[inline]
    pub fn next_offset(&self) -> Option<u64> {
        self.offset.map(|offset| offset + self.transferred as u64)
    }

    /// Calls `read` with what is left to fill, up to `limit` bytes and as many slices as one system call takes.
    #[inline]
    pub fn with_unfilled<R>(&mut self, limit: usize, read: impl FnOnce(&mut [IoSliceMut<'_>]) -> R) -> R {
        let mut window = self.window(limit);
        if self.buffers_left() <= 1 {
            let unfilled = self.first_unfilled();
            let len = unfilled.len().min(limit);
            return read(&mut [IoSliceMut::new(&mut unfilled[..len])]);
        }
        let slices = self.buffers[self.next.0..].iter_mut().map(|buffer| {
            let range = window(buffer.len());
            IoSliceMut::new(&mut buffer[range])
        });
        gather(slices, || IoSliceMut::new(&mut []), read)
    }

    /// Like [`with_unfilled`](Self::with_unfilled), for a write.
    #[inline]
    pub fn with_unwritten<R>(&self, limit: usize, write: impl FnOnce(&[IoSlice<'_>]) -> R) -> R {
        if self.buffers_left() <= 1 {
            let data = self.first_unwritten();
            return write(&[IoSlice::new(&data[..data.len().min(limit)])]);
        }
        let mut window = self.window(limit);
        let slices = self.buffers[self.next.0..].iter().map(|buffer| IoSlice::new(&buffer[window(buffer.len())]));
        gather(slices, || IoSlice::new(&[]), |slices| write(slices))
    }

    /// What is left of the first unfinished buffer, for a call that takes only one.
    #[inline]
    pub fn first_unfilled(&mut self) -> &mut [u8] {
        let Self { buffer, buffers, .. } = self;
        let buffers = if buffers.is_empty() { std::slice::from_mut(buffer) } else { buffers };
        buffers.get_mut(self.next.0).map_or(&mut [], |buffer| &mut buffer[self.next.1..])
    }

    /// Like [`first_unfilled`](Self::first_unfilled), for a write.
    #[inline]
    pub fn first_unwritten(&self) -> &[u8] {
        self.buffers().get(self.next.0).map_or(&[], |buffer| &buffer[self.next.1..])
    }

    /// Maps the length of each unfinished buffer in turn to the part of it that the next call uses.
    #[inline]
    fn window(&self, mut limit: usize) -> impl FnMut(usize) -> std::ops::Range<usize> + use<> {
        let mut done = self.next.1;
        move |len| {
            let start = take(&mut done);
            let used = (len - start).min(limit);
            limit -= used;
            start..start + used
        }
    }

    #[inline]
    fn buffers(&self) -> &[Buffer] {
        if self.buffers.is_empty() { std::slice::from_ref(&self.buffer) } else { &self.buffers }
    }
}

fn gather<S, R>(slices: impl ExactSizeIterator<Item = S>, blank: fn() -> S, call: impl FnOnce(&mut [S]) -> R) -> R {
    let count = slices.len();
    if count > SLICES_ON_STACK {
        return call(&mut slices.take(MAX_SLICES).collect::<Vec<_>>());
    }
    let mut array: [S; SLICES_ON_STACK] = std::array::from_fn(|_| blank());
    array.iter_mut().zip(slices).for_each(|(place, slice)| *place = slice);
    call(&mut array[..count])
}
