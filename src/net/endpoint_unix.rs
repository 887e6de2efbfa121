//! Calls on a descriptor, straight into the caller's buffer. So a future that is dropped has taken nothing.
//!
//! 1. `poll` reads the direction's count of `events`, and makes the call.
//! 2. If that would block, it notes the count in its [`PollState`], and makes no call until the count changes.
//! 3. `wait` leaves the waker, under the lock, unless the count has changed. `ready` counts and wakes under that lock.

#![allow(unsafe_code)]

use crate::backend::{Direction, Listener, Registration, Stoppable};
use crate::error::Error;
use crate::scheduler::{Handle, Priority};
use crate::sys::address::Address;
use crate::sys::descriptor::Descriptor;
use crate::sys::fork::Generation;
use crate::sys::interest::{Interest, Trigger};
use crate::sys::kind::Kind;
use crate::sys::native::{OwnedDescriptor, OwnedSocket};
use crate::sys::sync::Mutex;
use crate::sys::transfer::MAX_SLICES;
use crate::sys::{poller, socket};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::task::{Context, Poll, Waker, ready};

pub(super) struct Endpoint {
    pub descriptor: Arc<Descriptor>,
    has_read: AtomicBool,
    /// The reactor may hold it for a moment longer, which must not delay the close.
    waiters: Arc<Waiters>,
    generation: Generation,
}

/// What the one user of a direction keeps from poll to poll.
#[derive(Default)]
pub(super) struct PollState {
    /// The count of events before the last call, if the next would only block.
    exhausted_at: Option<u32>,
}

#[derive(Default)]
struct Waiters {
    /// By direction. Release and Acquire, so whoever sees an event also sees what it did to `short_read_drains`.
    events: [AtomicU32; 2],
    /// See [`poller::short_read_drains`].
    short_read_drains: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    wakers: [Option<Wakeup>; 2],
    /// There from the first wait until the close.
    binding: Option<Binding>,
    is_shut_down: bool,
}

struct Binding {
    registration: Registration,
    pool: Handle,
    /// The key under which the pool's shutdown finds it.
    shutdown_key: usize,
}

enum Wakeup {
    /// That of a future on a pool, which only queues it.
    Own(Waker),
    /// User code, which a polling thread does not run.
    Foreign(Waker),
}

/// Wakes when it is dropped, as even a pool that discards its jobs will do.
struct WakeOnDrop(Waker);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

impl Endpoint {
    pub fn new(fd: OwnedDescriptor) -> io::Result<Self> {
        Descriptor::new(fd).map(Self::over)
    }

    pub fn of_stream_socket(socket: impl Into<OwnedSocket>) -> io::Result<Self> {
        Descriptor::of_kind(socket.into(), Kind::ByteSocket).map(Self::over)
    }

    fn over(descriptor: Descriptor) -> Self {
        Self {
            descriptor: descriptor.into(),
            has_read: false.into(),
            waiters: Arc::default(),
            generation: Generation::default(),
        }
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }

    #[inline]
    pub fn poll_read(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let read = || match self.descriptor.kind {
            Kind::ByteSocket => socket::receive(self.socket(), buffer),
            // It is made only once the pipe is ready, so it blocks only if another reader takes the input first.
            _ => Ok(self.descriptor.read(&mut [IoSliceMut::new(buffer)], None, true)?.expect("the call may block")),
        };
        self.has_read.store(true, Relaxed);
        let (count, events) = ready!(self.poll(Direction::In, poll_state, cx, true, read))?;
        if (1..buffer.len()).contains(&count) && self.waiters.short_read_drains.load(Relaxed) {
            poll_state.exhausted_at = Some(events);
        }
        Poll::Ready(Ok(count))
    }

    #[inline]
    pub fn poll_write(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = || match self.descriptor.kind {
            Kind::ByteSocket => socket::send(self.socket(), &data[..data.len().min(MAX_SLICES)], None),
            _ => self.write_to_pipe(data.iter().find(|slice| !slice.is_empty()).map_or(&[], |slice| slice)),
        };
        self.poll(Direction::Out, poll_state, cx, true, write).map_ok(|(count, _)| count)
    }

    /// Nothing is kept back.
    pub fn poll_flush(&self, _: &mut PollState, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    pub fn poll_shutdown(&self, _: &mut PollState, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.descriptor.shut_down_writes())
    }

    pub fn poll_accept(
        &self,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(OwnedSocket, Option<Address>)>> {
        self.poll(Direction::In, poll_state, cx, true, || self.descriptor.accept()).map_ok(|(accepted, _)| accepted)
    }

    pub async fn connect(&self, address: Address) -> io::Result<()> {
        // No event tells a Unix socket that the listener's backlog has room again.
        let (mut poll_state, mut begun, has_event) = (PollState::default(), false, address.as_ip().is_some());
        let mut connect = || socket::connect(self.socket(), &address, std::mem::replace(&mut begun, true));
        std::future::poll_fn(|cx| self.poll(Direction::Out, &mut poll_state, cx, has_event, &mut connect))
            .await
            .map(drop)
    }

    fn write_to_pipe(&self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(count) = self.descriptor.write(&[IoSlice::new(bytes)], None, false)? {
            return Ok(count);
        }
        let bytes = &bytes[..bytes.len().min(self.descriptor.nonblocking_len())];
        Ok(self.descriptor.write(&[IoSlice::new(bytes)], None, true)?.expect("the call may block"))
    }

    /// Also returns the count of events before the call.
    #[inline]
    fn poll<R>(
        &self,
        direction: Direction,
        poll_state: &mut PollState,
        cx: &mut Context<'_>,
        has_event: bool,
        mut call: impl FnMut() -> io::Result<R>,
    ) -> Poll<io::Result<(R, u32)>> {
        loop {
            let events = self.waiters.events[direction as usize].load(Acquire);
            if poll_state.exhausted_at.take() != Some(events) {
                match call() {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    result => return Poll::Ready(result.map(|value| (value, events))),
                }
            }
            if self.wait(direction, events, cx.waker(), has_event)? {
                poll_state.exhausted_at = Some(events);
                return Poll::Pending;
            }
        }
    }

    /// Returns false if there has been an event since the count was `events`.
    fn wait(&self, direction: Direction, events: u32, waker: &Waker, has_event: bool) -> io::Result<bool> {
        self.generation.assert_own();
        // Declared before the guard, so that whichever waker it ends up with is dropped with no lock held.
        let mut wakeup =
            Some(if crate::task::is_own_waker(waker) { Wakeup::Own } else { Wakeup::Foreign }(waker.clone()));
        let mut state = self.waiters.state.lock();
        if self.waiters.events[direction as usize].load(Relaxed) != events {
            return Ok(false);
        }
        let new_pool = state.binding.is_none().then(crate::task::current_pool);
        if let Some(pool) = &new_pool {
            state.binding = self.bind(pool);
        }
        let State { binding: Some(binding), wakers, is_shut_down: false } = &mut *state else {
            return Err(io::Error::other(Error::ShutDown));
        };
        binding.registration.await_edge(direction, has_event);
        std::mem::swap(&mut wakers[direction as usize], &mut wakeup);
        drop(state);
        new_pool.inspect(|pool| pool.ensure_polling());
        Ok(true)
    }

    /// Returns nothing if the pool has been shut down.
    #[cold]
    fn bind(&self, pool: &Handle) -> Option<Binding> {
        let shutdown_key = pool.backend().requests.list(Arc::<Waiters>::downgrade(&self.waiters)).ok()?;
        self.waiters.short_read_drains.store(poller::short_read_drains(self.socket()), Relaxed);
        // SAFETY: `drop` takes the binding away before the descriptor is closed.
        let registration =
            unsafe { Registration::new(pool.backend(), self.socket(), Trigger::Edge, self.waiters.clone()) };
        Some(Binding { registration, pool: pool.clone(), shutdown_key })
    }
}

impl PollState {
    /// Has the next poll make its call, whatever is known of the descriptor.
    pub fn look_again(&mut self) {
        self.exhausted_at = None;
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // A forked child shares the poller with its parent, and may find the lock held.
        if self.generation.is_inherited() {
            return std::mem::forget(self.waiters.clone());
        }
        let state = std::mem::take(&mut *self.waiters.state.lock());
        let pool = state.binding.map(|Binding { pool, shutdown_key, .. }| {
            pool.backend().requests.unlist(shutdown_key);
            pool
        });
        if self.descriptor.output_at_risk().is_some() {
            let pool = pool.unwrap_or_else(crate::task::current_pool);
            crate::io::linger(&pool, &self.descriptor, self.has_read.load(Relaxed));
        }
    }
}

impl Waiters {
    #[inline]
    fn notify(&self, direction: Direction, goes_ahead: impl FnOnce(&mut Registration) -> bool) {
        let mut state = self.state.lock();
        let events = &self.events[direction as usize];
        events.store(events.load(Relaxed).wrapping_add(1), Release);
        let State { binding: Some(binding), wakers, .. } = &mut *state else { return };
        match wakers[direction as usize].take_if(|_| goes_ahead(&mut binding.registration)) {
            Some(Wakeup::Own(waker)) => {
                drop(state);
                waker.wake();
            }
            Some(Wakeup::Foreign(waker)) => {
                let pool = binding.pool.clone();
                drop(state);
                pool.drop_on_worker(Priority::Normal, WakeOnDrop(waker));
            }
            None => {}
        }
    }
}

impl Listener for Waiters {
    fn ready(&self, ready: Interest, poll: crate::backend::Poll) {
        if ready.contains(Interest::EXCEPTIONAL) {
            // Under the lock, so that it follows the store in `bind`.
            let _state = self.state.lock();
            self.short_read_drains.store(false, Relaxed);
        }
        if ready.contains(Interest::WRITABLE) {
            self.notify(Direction::Out, |_| true);
        }
        if ready.contains(Interest::READABLE) {
            self.notify(Direction::In, |registration| !registration.follow_packets(poll.budget));
        }
    }
}

impl Stoppable for Waiters {
    fn shut_down(&self, _discard: bool) {
        self.state.lock().is_shut_down = true;
        Direction::BOTH.into_iter().for_each(|direction| self.notify(direction, |_| true));
    }
}
