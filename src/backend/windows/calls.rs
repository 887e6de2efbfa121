//! The next system call of a stream's operation, and what its end means for the operation.

use crate::backend::{Op, Operation};
use crate::sys::address::Address;
use crate::sys::descriptor::Descriptor;
use crate::sys::kind::Kind;
use crate::sys::overlapped::{Call, LONGEST, Overlapped, Status, socket_buffer};
use crate::sys::socket;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Networking::WinSock::{WSAECONNABORTED, WSAECONNRESET, WSAEMSGSIZE};

/// The most that one call writes to a stream of bytes. Windows does not say how far a call has got until it succeeds,
/// so this is the step in which progress shows, and the most by which a failed write's count can fall short.
const PORTION: usize = 64 << 10;

/// Returns `None` if the operation needed no call that could wait, and is done.
pub(super) fn next(descriptor: &Descriptor, op: &mut Op) -> io::Result<Option<Call>> {
    let limit = if descriptor.keeps_messages { LONGEST } else { PORTION };
    let (peer, peek) = (op.peer.as_ref().and_then(Address::as_ip), op.peek);
    let with_sender = descriptor.kind == Kind::MessageSocket;
    Ok(Some(match (op.operation, descriptor.kind) {
        (Operation::Read, Kind::Pipe | Kind::Special) => Call::Read(op.first_unfilled()),
        (Operation::Read, _) => {
            let buffers = op.with_unfilled(LONGEST, |slices| {
                slices.iter_mut().map(|slice| socket_buffer(&raw mut **slice)).collect()
            });
            Call::Receive { buffers, peek, with_sender }
        }
        (Operation::Write, Kind::Pipe) if descriptor.keeps_messages && op.bytes_left() > op.first_unwritten().len() => {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a message for a pipe must be in one buffer"));
        }
        (Operation::Write, Kind::Pipe | Kind::Special) => {
            Call::Write(&op.first_unwritten()[..op.first_unwritten().len().min(limit)])
        }
        (Operation::Write, _) => {
            let buffers =
                op.with_unwritten(limit, |data| data.iter().map(|slice| socket_buffer(&raw const **slice)).collect());
            Call::Send { buffers, to: peer.map(Into::into) }
        }
        // A read of nothing ends when there is something to read. It only peeks at a datagram, which it would drop.
        (Operation::Readable, Kind::Pipe) => Call::Read(&mut []),
        (Operation::Readable, Kind::Special) => return Err(io::Error::from_raw_os_error(ERROR_NOT_SUPPORTED as i32)),
        (Operation::Readable, _) => Call::Receive { buffers: vec![socket_buffer(&[])], peek: with_sender, with_sender },
        (Operation::Accept, _) => socket::prepare_accept(&*descriptor.socket()?)?,
        (Operation::Connect, kind) => match (descriptor.socket()?, peer.expect("a connect has an address")) {
            (socket, peer) if kind == Kind::MessageSocket => return socket.connect(&peer.into()).map(|()| None),
            (socket, peer) => socket::prepare_connect(&socket, peer)?,
        },
        (Operation::Shutdown, _) => return descriptor.shut_down_writes().map(|()| None),
        (Operation::SyncAll | Operation::SyncData, _) => unreachable!("`Op::validate` refuses them"),
    }))
}

/// Applies a call that has ended. Returns true if the operation is done.
pub(super) fn finish(descriptor: &Descriptor, op: &mut Op, overlapped: Arc<Overlapped>) -> io::Result<bool> {
    let overlapped = Arc::into_inner(overlapped).expect("the helper has let go of it");
    let status @ Status { code, count } = overlapped.status();
    if op.operation == Operation::Readable && code != ERROR_OPERATION_ABORTED && code != ERROR_CANCELLED {
        // Any other error is what a read would give at once.
        return Ok(true);
    }
    let sender = op.wants_sender.then(|| overlapped.sender()).flatten();
    let count = match overlapped.call {
        Call::Read(buffer) => match code {
            ERROR_BROKEN_PIPE | ERROR_HANDLE_EOF | ERROR_PIPE_NOT_CONNECTED => 0,
            // The rest of the message is left for the next read.
            ERROR_MORE_DATA => buffer.len(),
            // The peer wrote nothing, which is not the end.
            0 if count == 0 && !buffer.is_empty() && descriptor.kind == Kind::Pipe => return Ok(false),
            ERROR_OPERATION_ABORTED if count > 0 => count,
            _ => status.result()?,
        },
        Call::Receive { buffers, .. } => {
            (op.truncated, op.peer) = (code == WSAEMSGSIZE as u32, sender.map(Address::Ip));
            match code {
                _ if op.truncated => buffers.iter().map(|buffer| buffer.len as usize).sum(),
                ERROR_OPERATION_ABORTED if count > 0 => count,
                _ => status.result()?,
            }
        }
        Call::Write(_) | Call::Send { .. } => status.result()?,
        // That client gave up while it waited; the next may not have.
        Call::Accept(_) if matches!(code as i32, WSAECONNRESET | WSAECONNABORTED) => return Ok(false),
        Call::Accept(accepted) => {
            status.result()?;
            op.peer = socket::finish_accept(&*descriptor.socket()?, &accepted)?.map(Address::Ip);
            op.accepted = Some(accepted.into());
            return Ok(true);
        }
        Call::Connect(..) => {
            return status.result().and_then(|_| socket::finish_connect(&*descriptor.socket()?)).map(|()| true);
        }
    };
    op.moved(descriptor.kind, count)
}
