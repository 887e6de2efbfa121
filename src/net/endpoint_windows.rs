//! Calls on a handle, as the requests of an [`Io`] with buffers of their own.
//!
//! A request stays in its [`PollState`] when a future is dropped, and the next poll collects it. A write counts as done
//! once it is copied, and a later call reports how it ended.

use crate::environment::Environment;
use crate::error::Error;
use crate::io::{Address, Buffer, Completion, Io, OwnedDescriptor, OwnedSocket, Request, Started};
use crate::object::Settings;
use crate::sys::descriptor::Descriptor;
use crate::sys::sync::Mutex;
use std::io::{self, IoSlice};
use std::os::windows::io::{AsSocket, BorrowedSocket};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

/// The most that one request moves.
const PORTION: usize = 64 << 10;

pub(super) struct Endpoint {
    pub descriptor: Arc<Descriptor>,
    io: OnceLock<Io<Reply>>,
}

/// What the one user of a direction keeps from poll to poll.
#[derive(Default)]
pub(super) struct PollState {
    in_flight: Option<Arc<Mutex<Handoff>>>,
    /// What has been read and did not fit, with the length of the part that has been handed over.
    surplus: (Buffer, usize),
    has_shut_down: bool,
}

#[derive(Default)]
struct Handoff {
    outcome: Option<io::Result<Outcome>>,
    waker: Option<Waker>,
}

struct Outcome {
    /// Its window is what was moved.
    buffer: Buffer,
    accepted: Option<OwnedSocket>,
    peer: Option<Address>,
}

/// A request's value. Dropping it ends the wait, also if a shutdown has discarded the callback.
struct Reply(Arc<Mutex<Handoff>>, Option<io::Result<Outcome>>);

impl Reply {
    fn send(Completion { result, buffer, accepted, peer, mut value, .. }: Completion<Self>) {
        value.1 = Some(result.map(|count| Outcome { buffer: buffer.window(..count), accepted, peer }));
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let outcome = self.1.take().filter(|outcome| !outcome.as_ref().is_err_and(crate::sys::transfer::is_aborted));
        let outcome = Some(outcome.unwrap_or_else(|| Err(io::Error::other(Error::ShutDown))));
        let before = std::mem::replace(&mut *self.0.lock(), Handoff { outcome, waker: None });
        before.waker.into_iter().for_each(Waker::wake);
    }
}

impl Endpoint {
    pub fn new(owned: OwnedDescriptor) -> io::Result<Self> {
        Ok(Self { descriptor: Arc::new(Descriptor::new(owned)?), io: OnceLock::new() })
    }

    pub fn of_stream_socket(socket: impl Into<OwnedSocket>) -> io::Result<Self> {
        Self::new(socket.into().into())
    }

    pub fn socket(&self) -> BorrowedSocket<'_> {
        self.descriptor.owned_socket().expect("only a socket is asked").as_socket()
    }

    pub fn poll_read(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if poll_state.surplus.0.is_empty() {
            let request = || Request::read(Buffer::zeroed(into.len().min(PORTION)));
            poll_state.surplus = (ready!(self.poll(poll_state, cx, request))?.buffer, 0);
        }
        let (buffer, taken) = std::mem::take(&mut poll_state.surplus);
        let count = into.len().min(buffer.len() - taken);
        into[..count].copy_from_slice(&buffer[taken..][..count]);
        if taken + count < buffer.len() {
            poll_state.surplus = (buffer, taken + count);
        }
        Poll::Ready(Ok(count))
    }

    pub fn poll_write(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(poll_state, cx))?;
        let mut copy = Vec::new();
        data.iter().for_each(|slice| copy.extend_from_slice(&slice[..slice.len().min(PORTION - copy.len())]));
        let count = copy.len();
        poll_state.in_flight = (count > 0).then(|| self.start(Request::write(copy)));
        Poll::Ready(Ok(count))
    }

    pub fn poll_flush(&self, poll_state: &mut PollState, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if poll_state.in_flight.is_none() { Poll::Ready(Ok(())) } else { poll_state.collect(cx).map_ok(drop) }
    }

    pub fn poll_shutdown(&self, poll_state: &mut PollState, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !poll_state.has_shut_down {
            ready!(self.poll_flush(poll_state, cx))?;
            (poll_state.in_flight, poll_state.has_shut_down) = (Some(self.start(Request::shutdown())), true);
        }
        self.poll_flush(poll_state, cx)
    }

    pub fn poll_accept(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(OwnedSocket, Option<Address>)>> {
        self.poll(poll_state, cx, Request::accept).map_ok(|done| (done.accepted.expect("it has succeeded"), done.peer))
    }

    pub async fn connect(&self, address: Address) -> io::Result<()> {
        let mut poll_state =
            PollState { in_flight: Some(self.start(Request::connect(address))), ..PollState::default() };
        std::future::poll_fn(|cx| poll_state.collect(cx)).await.map(drop)
    }

    fn poll(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        request: impl FnOnce() -> Request,
    ) -> Poll<io::Result<Outcome>> {
        poll_state.in_flight.get_or_insert_with(|| self.start(request()));
        poll_state.collect(cx)
    }

    fn start(&self, request: Request) -> Arc<Mutex<Handoff>> {
        let io = self.io.get_or_init(|| {
            let environment = Environment::new(Arc::new(Settings::new(crate::task::current_pool())));
            Io::with_descriptor(&environment, self.descriptor.clone(), |_, done| Reply::send(done))
        });
        let handoff = Arc::<Mutex<Handoff>>::default();
        if let Started::Done(done) = io.start_inline(request.with(Reply(handoff.clone(), None))) {
            Reply::send(done);
        }
        handoff
    }
}

impl PollState {
    /// The request that is in flight is looking already.
    pub fn look_again(&mut self) {}

    fn collect(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Outcome>> {
        let waiting = Handoff { outcome: None, waker: Some(cx.waker().clone()) };
        let before = std::mem::replace(&mut *self.in_flight.as_ref().expect("one has been started").lock(), waiting);
        let Some(outcome) = before.outcome else { return Poll::Pending };
        self.in_flight = None;
        Poll::Ready(outcome)
    }
}
