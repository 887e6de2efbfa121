//! Named pipes, on Unix stream sockets.

mod calls;
mod folder;
mod frames;
mod message;
mod server;
mod stream;

use std::time::{Duration, Instant};

pub use folder::Name;

use super::kind::Access;
use crate::base::overlapped::{Notifier, Span};
use crate::base::text::{Text, export_a_and_w};
use crate::base::*;
use stream::Stream;

/// The client's end of a free instance.
pub fn connect(name: &Name, access: Access, is_overlapped: bool) -> Result<HANDLE> {
    let (socket, has_messages) = name.connect(access)?;
    handle::insert(Stream::new(socket, has_messages, access, is_overlapped.then(Notifier::new))?.into_object())
}

export_a_and_w!("WaitNamedPipe", wait_for_instance(name: Name, ms: DWORD) -> BOOL);
fn wait_for_instance(name: impl Text, ms: DWORD) -> BOOL {
    boolean(|| {
        let name = parse(name)?;
        retry(ms, || Ok(name.has_free_instance()?.then_some(())))
    })
}

export_a_and_w!(
    "CallNamedPipe",
    call(name: Name, request: *const u8, request_size: DWORD, reply: *mut u8, reply_size: DWORD, bytes: Out<DWORD>, ms: DWORD) -> BOOL
);
fn call(
    name: impl Text,
    request: *const u8,
    request_size: DWORD,
    reply: *mut u8,
    reply_size: DWORD,
    bytes: Out<DWORD>,
    ms: DWORD,
) -> BOOL {
    boolean(|| {
        let name = parse(name)?;
        let pipe = retry(ms, || match connect(&name, Access { read: true, write: true }, false) {
            Err(Error(ERROR_PIPE_BUSY)) if ms != NMPWAIT_NOWAIT => Ok(None),
            connected => connected.map(Some),
        })?;
        let reply = Span { start: reply, len: reply_size as usize };
        let exchanged = calls::stream(pipe)
            .and_then(|stream| stream.set_read_mode(true))
            .and_then(|()| calls::exchange(pipe, request, request_size, reply, bytes, None));
        handle::close(pipe).and(exchanged)
    })
}

fn parse(name: impl Text) -> Result<Name> {
    Name::parse(&name.required()?).ok_or(Error(ERROR_BAD_PATHNAME))?
}

/// The server may be another process, and nothing tells of a free instance, so we poll.
fn retry<T>(ms: DWORD, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
    /// Windows' wait when neither side names one.
    const USUAL_MS: DWORD = 50;
    /// The first sleep, and the longest.
    const SLEEP: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(2));
    let (start, limit) = (Instant::now(), timeout(if ms == NMPWAIT_USE_DEFAULT_WAIT { USUAL_MS } else { ms }));
    loop {
        match attempt()? {
            Some(value) => return Ok(value),
            None if limit.is_some_and(|limit| start.elapsed() >= limit) => return Err(Error(ERROR_SEM_TIMEOUT)),
            None => threadwell::blocking(|| std::thread::sleep(start.elapsed().clamp(SLEEP.0, SLEEP.1))),
        }
    }
}
