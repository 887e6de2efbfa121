//! A listening socket of any family, on which any number of futures may wait.

use super::endpoint::{Endpoint, PollState};
use super::halves::{Coop, group_is_closing};
use crate::object::closing::CloseListener;
use crate::sync::Semaphore;
use crate::sys::address::Address;
use crate::sys::native::OwnedSocket;
use crate::sys::sync::Mutex;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::Poll;

pub(super) struct Acceptor {
    pub endpoint: Endpoint,
    /// The endpoint serves one future at a time, which holds this semaphore's unit and borrows the state.
    admission: Semaphore,
    state: Mutex<(PollState, Coop)>,
}

/// Gives both back when it is dropped.
struct Admitted<'a>(&'a Acceptor, (PollState, Coop));

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut *self.0.state.lock(), &mut self.1);
        self.0.admission.release(1).expect("the unit was taken");
    }
}

impl Acceptor {
    pub fn new(listener: impl Into<OwnedSocket>) -> io::Result<Self> {
        let admission = Semaphore::new(1, 1).expect("the counts are valid");
        Ok(Self { endpoint: Endpoint::of_stream_socket(listener)?, admission, state: Mutex::default() })
    }

    pub async fn accept(&self) -> io::Result<(Endpoint, Option<Address>)> {
        let (mut close_listener, mut accept, mut has_yielded) =
            (CloseListener::default(), pin!(self.accept_when_admitted()), false);
        poll_fn(|cx| {
            if !close_listener.is_closing(cx.waker()) {
                accept.as_mut().poll(cx)
            } else if std::mem::replace(&mut has_yielded, true) {
                Poll::Ready(Err(group_is_closing()))
            } else {
                // Or a loop that ignores errors could not be cancelled at the deadline.
                cx.waker().wake_by_ref();
                Poll::Pending
            }
        })
        .await
    }

    async fn accept_when_admitted(&self) -> io::Result<(Endpoint, Option<Address>)> {
        self.admission.acquire_async().await;
        let state = std::mem::take(&mut *self.state.lock());
        let Admitted(_, (poll_state, coop)) = &mut Admitted(self, state);
        let (socket, peer) = poll_fn(|cx| coop.poll(cx, |cx| self.endpoint.poll_accept(poll_state, cx))).await?;
        Ok((Endpoint::of_stream_socket(socket)?, peer))
    }
}
