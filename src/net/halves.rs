//! The two directions of a stream: when they yield, what a dropped future leaves behind, and when a read is idle.

use super::endpoint::{Endpoint, PollState};
use crate::object::closing::CloseListener;
use crate::sys::address::Address;
use crate::sys::kind::Kind;
use crate::sys::sync::SpinLock;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

/// How much `read_to_end` asks for at a time.
const CHUNK: usize = 16 << 10;

/// The reading half of a stream, from [`TcpStream::into_split`](super::TcpStream::into_split).
pub struct ReadHalf {
    pub(super) shared: Arc<Shared>,
    poll_state: PollState,
    coop: Coop,
    /// What a `read_exact` had read when it was dropped.
    unread: VecDeque<u8>,
    when_idle: WhenIdle,
}

/// The writing half of a stream, from [`TcpStream::into_split`](super::TcpStream::into_split).
///
/// The stream is closed when both halves have been dropped. Until then only [`shutdown`](Self::shutdown) tells the peer
/// that nothing more will come.
pub struct WriteHalf {
    /// `None` once a pipe has been shut down, which closes it.
    shared: Option<Arc<Shared>>,
    poll_state: PollState,
    coop: Coop,
    /// The last write had to wait, so the peer has yet to get what it was meant to.
    is_waiting: bool,
}

pub(super) struct Shared {
    pub endpoint: Endpoint,
    exchange: SpinLock<Exchange>,
}

#[derive(Default)]
struct Exchange {
    /// Bytes have come in since the last write, or a write is unfinished.
    owes_reply: bool,
    /// A read that a graceful close will end once no reply is owed.
    reader: Option<Waker>,
}

/// What a graceful close does to a read that has to wait while no reply is owed.
enum WhenIdle {
    Waits,
    Ends(CloseListener),
    HasEnded,
}

/// Counts calls that end at once, so that a stream which is always ready cannot keep its future from yielding.
#[derive(Default)]
pub(super) struct Coop(u8);

impl Coop {
    const LONGEST: u8 = 128;

    #[inline]
    pub fn poll<R>(&mut self, cx: &mut Context<'_>, call: impl FnOnce(&mut Context<'_>) -> Poll<R>) -> Poll<R> {
        let polled = if self.0 < Self::LONGEST {
            call(cx)
        } else {
            cx.waker().wake_by_ref();
            Poll::Pending
        };
        self.0 = if polled.is_ready() { self.0 + 1 } else { 0 };
        polled
    }
}

/// A graceful close ends the idle reads only of a stream that `is_server`. Others are waiting for a reply.
pub(super) fn split(endpoint: Endpoint, is_server: bool) -> (ReadHalf, WriteHalf) {
    let shared = Arc::new(Shared { endpoint, exchange: SpinLock::default() });
    let when_idle = if is_server { WhenIdle::Ends(CloseListener::default()) } else { WhenIdle::Waits };
    let (poll_state, coop, unread) = Default::default();
    let reader = ReadHalf { shared: shared.clone(), poll_state, coop, unread, when_idle };
    (
        reader,
        WriteHalf { shared: Some(shared), poll_state: PollState::default(), coop: Coop::default(), is_waiting: false },
    )
}

pub(super) async fn connect(address: Address) -> io::Result<(ReadHalf, WriteHalf)> {
    let endpoint = Endpoint::of_stream_socket(address.stream_socket()?)?;
    endpoint.connect(address).await?;
    Ok(split(endpoint, false))
}

/// How a graceful close ends an accept or an idle read. The end of input would pass for the peer's own.
#[cold]
pub(super) fn group_is_closing() -> io::Error {
    io::Error::new(ErrorKind::ConnectionAborted, "the cleanup group is closing")
}

impl ReadHalf {
    pub(super) fn take_over_closing(&mut self) -> impl Future<Output = ()> + Send + use<> {
        if let WhenIdle::Ends(_) = self.when_idle {
            self.when_idle = WhenIdle::Waits;
        }
        let mut close_listener = CloseListener::default();
        poll_fn(move |cx| if close_listener.is_closing(cx.waker()) { Poll::Ready(()) } else { Poll::Pending })
    }

    #[inline]
    pub(super) fn poll_into(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if !self.unread.is_empty() || buffer.is_empty() {
            return Poll::Ready(Ok(self.take_unread(buffer)));
        }
        let Self { shared, poll_state, coop, when_idle, .. } = self;
        coop.poll(cx, |cx| {
            if let WhenIdle::HasEnded = when_idle {
                return Poll::Ready(Err(group_is_closing()));
            }
            let mut polled = shared.endpoint.poll_read(poll_state, cx, buffer);
            let WhenIdle::Ends(close_listener) = when_idle else { return polled };
            if polled.is_pending() && close_listener.is_closing(cx.waker()) && shared.is_idle(cx.waker()) {
                // To close a socket with unread input would reset it.
                poll_state.look_again();
                polled = shared.endpoint.poll_read(poll_state, cx, buffer);
                if polled.is_pending() {
                    *when_idle = WhenIdle::HasEnded;
                    return Poll::Ready(Err(group_is_closing()));
                }
            }
            if let Poll::Ready(Ok(1..)) = polled {
                shared.set_owes_reply(true);
            }
            polled
        })
    }

    #[cold]
    fn take_unread(&mut self, buffer: &mut [u8]) -> usize {
        let count = io::Read::read(&mut self.unread, buffer).expect("it only copies");
        if self.unread.is_empty() {
            self.unread.shrink_to_fit();
        }
        count
    }

    pub(super) async fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        /// Puts back what it has, unless that is all.
        struct Filling<'a>(&'a mut ReadHalf, &'a mut [u8], usize);
        impl Drop for Filling<'_> {
            fn drop(&mut self) {
                if self.2 < self.1.len() {
                    self.1[..self.2].iter().rev().for_each(|&byte| self.0.unread.push_front(byte));
                }
            }
        }
        let Filling(reader, buffer, filled) = &mut Filling(self, buffer, 0);
        while *filled < buffer.len() {
            match poll_fn(|cx| reader.poll_into(cx, &mut buffer[*filled..])).await? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => *filled += count,
            }
        }
        Ok(())
    }

    pub(super) async fn append_rest(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let before = bytes.len();
        poll_fn(|cx| {
            // On the stack of a poll, so a future that waits is small.
            let mut chunk = [0; CHUNK];
            while let count @ 1.. = ready!(self.poll_into(cx, &mut chunk))? {
                bytes.extend_from_slice(&chunk[..count]);
            }
            Poll::Ready(Ok(bytes.len() - before))
        })
        .await
    }
}

impl WriteHalf {
    #[inline]
    pub(super) fn poll_from(&mut self, cx: &mut Context<'_>, data: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let shared = self.shared.as_ref().ok_or(ErrorKind::BrokenPipe)?;
        let total: usize = data.iter().map(|slice| slice.len()).sum();
        let polled = self.coop.poll(cx, |cx| shared.endpoint.poll_write(&mut self.poll_state, cx, data));
        if total > 0 {
            self.is_waiting = polled.is_pending();
            shared.set_owes_reply(self.is_waiting || matches!(polled, Poll::Ready(Ok(count)) if count < total));
        }
        polled
    }

    #[inline]
    pub(super) fn poll_sent(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.shared.as_ref().map_or(Poll::Ready(Ok(())), |shared| shared.endpoint.poll_flush(&mut self.poll_state, cx))
    }

    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_waiting = false;
        let Some(shared) = self.shared.as_ref().filter(|shared| shared.endpoint.descriptor.kind != Kind::Pipe) else {
            let flushed = ready!(self.poll_sent(cx));
            self.shared = None;
            return Poll::Ready(flushed);
        };
        let ended = ready!(shared.endpoint.poll_shutdown(&mut self.poll_state, cx));
        shared.set_owes_reply(false);
        // Some systems refuse once the peer has gone, and then there is nobody to tell.
        Poll::Ready(ended.or_else(|error| if error.kind() == ErrorKind::NotConnected { Ok(()) } else { Err(error) }))
    }

    fn reset_on_close(&self) {
        self.shared.iter().for_each(|shared| shared.endpoint.descriptor.reset_on_close());
    }

    pub(super) async fn send_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        /// While it is set, the peer has had only a part.
        struct Sending<'a>(&'a mut WriteHalf, bool);
        impl Drop for Sending<'_> {
            fn drop(&mut self) {
                if self.1 {
                    self.0.reset_on_close();
                }
            }
        }
        let Sending(writer, is_partial) = &mut Sending(self, false);
        while !bytes.is_empty() {
            match poll_fn(|cx| writer.poll_from(cx, &[IoSlice::new(bytes)])).await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
            *is_partial = !bytes.is_empty();
        }
        poll_fn(|cx| writer.poll_sent(cx)).await
    }
}

/// Whatever loop made that write, it has been dropped part-way.
impl Drop for WriteHalf {
    fn drop(&mut self) {
        if self.is_waiting {
            self.reset_on_close();
        }
    }
}

impl Shared {
    /// If it returns false, `reader` is woken when that changes.
    #[cold]
    fn is_idle(&self, reader: &Waker) -> bool {
        let mut reader = Some(reader.clone());
        let mut exchange = self.exchange.lock();
        mem::swap(&mut exchange.reader, &mut reader);
        !exchange.owes_reply
    }

    #[inline]
    fn set_owes_reply(&self, owes_reply: bool) {
        let mut exchange = self.exchange.lock();
        exchange.owes_reply = owes_reply;
        let reader = exchange.reader.take_if(|_| !owes_reply);
        drop(exchange);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl fmt::Debug for ReadHalf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadHalf").finish_non_exhaustive()
    }
}

impl fmt::Debug for WriteHalf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteHalf").finish_non_exhaustive()
    }
}
