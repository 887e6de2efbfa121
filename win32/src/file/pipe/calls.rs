//! The calls that either end of a pipe can make.

use std::os::fd::AsFd;

use rustix::net::{RecvFlags, recv};

use super::server::Instance;
use super::stream::Stream;
use crate::base::overlapped::{Overlapped, Span};
use crate::base::*;
use crate::file::blocking;
use crate::file::endpoint::Endpoint;
use crate::file::kind::Kind;

pub(super) fn stream(pipe: HANDLE) -> Result<Stream> {
    if let Ok(instance) = handle::get::<Instance>(pipe) {
        return instance.stream();
    }
    handle::get(pipe).map(Stream::Messages).or_else(|_| match handle::get::<Endpoint>(pipe)? {
        pipe if matches!(pipe.kind, Kind::Socket | Kind::Pipe) => Ok(Stream::Bytes(pipe)),
        _ => Err(Error(ERROR_INVALID_FUNCTION)),
    })
}

/// The last two are for a pipe on another machine.
#[unsafe(export_name = "threadwell_SetNamedPipeHandleState")]
extern "C" fn set_state(pipe: HANDLE, mode: Option<&DWORD>, count: Context, ms: Context) -> BOOL {
    boolean(|| match mode.copied() {
        _ if count.0 != 0 || ms.0 != 0 => Err(Error(ERROR_INVALID_PARAMETER)),
        None => handle::with_file(pipe, |_| Ok(())),
        Some(mode @ (PIPE_READMODE_BYTE | PIPE_READMODE_MESSAGE)) => match handle::get::<Instance>(pipe) {
            Ok(instance) => instance.set_read_mode(mode == PIPE_READMODE_MESSAGE),
            Err(_) => stream(pipe)?.set_read_mode(mode == PIPE_READMODE_MESSAGE),
        },
        Some(mode) => Err(Error(if mode & PIPE_NOWAIT != 0 { ERROR_NOT_SUPPORTED } else { ERROR_INVALID_PARAMETER })),
    })
}

fn peek_bytes(pipe: &Endpoint, buffer: Span) -> Result<[usize; 3]> {
    if !pipe.access.read {
        return Err(Error(ERROR_ACCESS_DENIED));
    } else if blocking::is_at_end(pipe.as_fd()) {
        return Err(Error(ERROR_BROKEN_PIPE));
    }
    let available = rustix::io::ioctl_fionread(pipe)? as usize;
    let mut bytes = vec![0; available.min(buffer.len)];
    let count = match pipe.kind {
        _ if bytes.is_empty() => 0,
        Kind::Socket => recv(pipe, &mut bytes[..], RecvFlags::PEEK | RecvFlags::DONTWAIT).map_or(0, |read| read.0),
        _ => return Err(Error(ERROR_NOT_SUPPORTED)),
    };
    Ok([buffer.fill(0, &bytes[..count]), available, 0])
}

#[unsafe(export_name = "threadwell_PeekNamedPipe")]
extern "C" fn peek(
    pipe: HANDLE,
    start: *mut u8,
    size: DWORD,
    bytes: Out<DWORD>,
    available: Out<DWORD>,
    left: Out<DWORD>,
) -> BOOL {
    boolean(|| {
        let buffer = Span { start, len: if start.is_null() { 0 } else { size as usize } };
        let counts = match stream(pipe)? {
            Stream::Bytes(pipe) => peek_bytes(&pipe, buffer),
            Stream::Messages(pipe) => pipe.peek(buffer),
        };
        [bytes, available, left].iter().zip(counts?).for_each(|(place, count)| place.put(count as DWORD));
        Ok(())
    })
}

#[unsafe(export_name = "threadwell_TransactNamedPipe")]
extern "C" fn transact(
    pipe: HANDLE,
    request: *const u8,
    request_size: DWORD,
    reply: *mut u8,
    reply_size: DWORD,
    bytes: Out<DWORD>,
    at: Option<Overlapped>,
) -> BOOL {
    boolean(|| exchange(pipe, request, request_size, Span { start: reply, len: reply_size as usize }, bytes, at))
}

pub(super) fn exchange(
    pipe: HANDLE,
    request: *const u8,
    request_size: DWORD,
    reply: Span,
    bytes: Out<DWORD>,
    at: Option<Overlapped>,
) -> Result<()> {
    let Stream::Messages(pipe) = stream(pipe)? else { return Err(Error(ERROR_BAD_PIPE)) };
    if request.is_null() && request_size != 0 || reply.start.is_null() && reply.len != 0 {
        return Err(Error(ERROR_NOACCESS));
    }
    // SAFETY: the caller lends that many bytes.
    let lent = || unsafe { std::slice::from_raw_parts(request, request_size as usize) };
    pipe.transact(if request_size == 0 { &[] } else { lent() }, reply, bytes, at).map(drop)
}
