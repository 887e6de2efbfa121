//! The system calls that advance a stream's operation.

use crate::backend::{BUDGET, Op, Operation};
use crate::sys::descriptor::Descriptor;
use crate::sys::interest::Interest;
use crate::sys::kind::Kind;
use crate::sys::{readiness, socket};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

/// The most that one call is given: macOS refuses 2 GiB. It is a multiple of every sector size.
pub(super) const LONGEST_CALL: usize = 1 << 30;
/// The least that a call on a stream is given, whatever the budget. It keeps writes of up to `PIPE_BUF` in one piece.
const SHORTEST_CALL: usize = 16 << 10;

/// How far an operation on a stream got.
pub(super) enum Attempt {
    Done(io::Result<()>),
    WouldBlock,
    OutOfBudget,
    /// The descriptor is ready, but has only calls that may block.
    NeedsThread,
}

/// Takes an operation on a stream as far as it goes without waiting.
#[inline]
pub(super) fn attempt(descriptor: &Descriptor, op: &mut Op, may_block: bool) -> Attempt {
    while op.budget > 0 {
        match step(descriptor, op, may_block) {
            Ok(Some(true)) => return Attempt::Done(Ok(())),
            Ok(Some(false)) => {}
            Ok(None) => return Attempt::NeedsThread,
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => {}
                ErrorKind::WouldBlock => return Attempt::WouldBlock,
                _ => return Attempt::Done(Err(error)),
            },
        }
    }
    Attempt::OutOfBudget
}

/// One call on a stream. Returns whether the operation is done, or `None` if the call might block and may not.
#[inline]
fn step(descriptor: &Descriptor, op: &mut Op, may_block: bool) -> io::Result<Option<bool>> {
    let (fd, kind) = (descriptor.as_fd(), descriptor.kind);
    match op.operation {
        Operation::Read | Operation::Write => {
            return transfer(descriptor, op, may_block)?.map(|count| op.moved(kind, count)).transpose();
        }
        Operation::Readable if readiness::is_ready(fd, Interest::READABLE) => {}
        Operation::Readable => return Err(ErrorKind::WouldBlock.into()),
        Operation::Accept => {
            let (socket, peer) = descriptor.accept()?;
            (op.accepted, op.peer) = (Some(socket), peer);
        }
        Operation::Connect => {
            let begun = std::mem::replace(&mut op.connect_begun, true);
            socket::connect(fd, op.peer.as_ref().expect("a connect has an address"), begun)?;
        }
        Operation::Shutdown => descriptor.shut_down_writes()?,
        Operation::SyncAll | Operation::SyncData => unreachable!("`Op::validate` refuses a sync on a stream"),
    }
    op.budget = op.budget.saturating_sub(SHORTEST_CALL);
    Ok(Some(true))
}

#[inline]
fn transfer(descriptor: &Descriptor, op: &mut Op, may_block: bool) -> io::Result<Option<usize>> {
    let (fd, offset, peek, wants_sender) = (descriptor.as_fd(), op.next_offset(), op.peek, op.wants_sender);
    let limit = match descriptor.kind {
        // A shorter call would cut a message, and some devices carry those too.
        Kind::MessageSocket => LONGEST_CALL,
        Kind::Special => BUDGET,
        _ => op.budget.max(SHORTEST_CALL),
    };
    match (descriptor.kind, op.operation == Operation::Read) {
        (Kind::Pipe | Kind::Special, true) => {
            op.with_unfilled(limit, |slices| descriptor.read(slices, offset, may_block))
        }
        (Kind::Pipe | Kind::Special, false) => {
            let limit = if may_block { limit.min(descriptor.nonblocking_len()) } else { limit };
            op.with_unwritten(limit, |data| descriptor.write(data, offset, may_block))
        }
        (_, false) => op.with_unwritten(limit, |data| socket::send(fd, data, op.peer.as_ref())).map(Some),
        (Kind::ByteSocket, true) if op.buffers_left() == 1 && !peek && !wants_sender => {
            op.with_unfilled(limit, |slices| socket::receive(fd, &mut slices[0])).map(Some)
        }
        (_, true) => {
            let message = op.with_unfilled(limit, |slices| socket::receive_message(fd, slices, peek, wants_sender))?;
            (op.truncated, op.peer) = (message.truncated, message.sender);
            Ok(Some(message.len))
        }
    }
}
