//! The calls on a pipe, device or socket, and when each is worth making. Every step holds the owner's lock.
//!
//! 1. `try_now` makes the call. If that would block, it sets the direction's `is_exhausted`.
//! 2. `advance` makes the call again only if an event has cleared that flag since. Otherwise it awaits an edge.
//! 3. `note_event` clears the flag, and the owner goes back to step 2. So no edge is missed.
//!
//! A short read from a TCP socket sets the flag too, and a read with `skips_try_if_drained` set then skips step 1. That saves one
//! call in three (benchmark `echo`).

#![allow(unsafe_code)]

use super::calls::{self, Attempt};
use super::reactor::{Reactor, When};
use super::registration::Registration;
use crate::backend::{BUDGET, Direction, Listener, Op, Operation, Poll, Progress};
use crate::sys::descriptor::Descriptor;
use crate::sys::interest::{Interest, Trigger};
use crate::sys::{poller, transfer};
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};

pub(crate) struct Source {
    /// There from the first `advance` on. It is dropped before the descriptor.
    registration: Option<Registration>,
    pub descriptor: Arc<Descriptor>,
    listener: Weak<dyn Listener>,
    is_exhausted: [bool; 2],
    /// A socket reports an error to only one call, so a read waits for the connect, which passes its error on.
    is_connecting: bool,
    connect_error: Option<i32>,
    /// See [`poller::short_read_drains`]. It is false until there is a registration.
    short_read_drains: bool,
}

impl Source {
    pub fn new(descriptor: Arc<Descriptor>, listener: Weak<dyn Listener>) -> Self {
        let (registration, is_exhausted, is_connecting, connect_error, short_read_drains) = Default::default();
        Self { registration, descriptor, listener, is_exhausted, is_connecting, connect_error, short_read_drains }
    }

    #[inline]
    pub fn try_now(&mut self, op: &mut Op) -> Option<io::Result<()>> {
        if op.skips_try_if_drained
            && self.short_read_drains
            && is_plain_read(op)
            && self.is_exhausted[Direction::In as usize]
        {
            return None;
        }
        if let Attempt::Done(result) = self.attempt(op) { Some(result) } else { None }
    }

    #[inline]
    pub fn advance(&mut self, reactor: &Arc<Reactor>, op: &mut Op) -> Progress {
        if self.registration.is_none() {
            self.register(reactor);
            self.short_read_drains = poller::short_read_drains(self.descriptor.as_fd());
        }
        let direction = op.direction(self.descriptor.kind);
        match if self.is_exhausted[direction as usize] { Attempt::WouldBlock } else { self.attempt(op) } {
            Attempt::Done(result) => return Progress::Done(result),
            Attempt::NeedsThread => return Progress::NeedsThread,
            Attempt::OutOfBudget => self.schedule_ready(),
            Attempt::WouldBlock => {
                // No event tells an unconnected Unix socket that its addressee has room again.
                let has_event = op.peer.as_ref().is_none_or(|peer| peer.as_ip().is_some());
                self.registration.iter_mut().for_each(|it| it.await_edge(direction, has_event));
            }
        }
        self.is_connecting |= op.operation == Operation::Connect;
        Progress::Pending
    }

    #[inline]
    pub fn note_event(&mut self, direction: Direction, ready: Interest, poll: Poll, is_awaited: bool) -> bool {
        self.short_read_drains &= !ready.contains(Interest::EXCEPTIONAL);
        self.is_exhausted[direction as usize] = false;
        // If the socket moves to another core's poller, do not read now: that poller reports the event again. Replying
        // from that core also makes a loopback peer's packets arrive there.
        let mut has_moved = || self.registration.as_mut().is_some_and(|it| it.follow_packets(poll.budget));
        is_awaited && !(direction == Direction::In && has_moved())
    }

    pub fn cancel(&mut self, op: &mut Op, last_try: bool) -> Option<io::Result<()>> {
        self.is_exhausted[op.direction(self.descriptor.kind) as usize] = false;
        if op.operation == Operation::Connect {
            self.is_connecting = false;
            self.schedule_ready();
        }
        op.budget = BUDGET;
        last_try.then(|| self.try_now(op)).flatten()
    }

    pub fn move_to(&mut self, reactor: &Arc<Reactor>) -> io::Result<()> {
        if self.registration.is_some() {
            self.register(reactor);
            // That poll finds the waiting operations, and has the new poller watch for them.
            self.schedule_ready();
        }
        Ok(())
    }

    #[cold]
    fn register(&mut self, reactor: &Arc<Reactor>) {
        let listener = self.listener.upgrade().expect("it owns the source");
        // SAFETY: the registration is dropped before the descriptor.
        self.registration =
            Some(unsafe { Registration::new(reactor, self.descriptor.as_fd(), Trigger::Edge, listener) });
    }

    #[inline]
    fn attempt(&mut self, op: &mut Op) -> Attempt {
        let direction = op.direction(self.descriptor.kind);
        let attempt = if direction == Direction::In && self.is_connecting {
            Attempt::WouldBlock
        } else if let Some(code) = self.connect_error.take_if(|_| direction == Direction::In) {
            Attempt::Done(Err(transfer::error(code)))
        } else {
            calls::attempt(&self.descriptor, op, false)
        };
        self.is_exhausted[direction as usize] = match attempt {
            Attempt::WouldBlock => true,
            // A read that has used up its budget may have been cut short by that.
            Attempt::Done(Ok(())) => {
                self.short_read_drains && is_plain_read(op) && op.transferred > 0 && !op.fill && op.budget > 0
            }
            _ => false,
        };
        if let (Operation::Connect, Attempt::Done(result)) = (op.operation, &attempt) {
            self.is_connecting = false;
            // A read that waits behind a connect has found itself exhausted, unless it is about to be tried again.
            let is_awaited = self.is_exhausted[Direction::In as usize];
            self.connect_error = result.as_ref().err().and_then(io::Error::raw_os_error).filter(|_| is_awaited);
            if is_awaited {
                self.schedule_ready();
            }
        }
        attempt
    }

    /// Has the next poll bring an event for both directions.
    fn schedule_ready(&self) {
        self.registration.iter().for_each(|it| it.reactor.schedule_ready(self.listener.clone(), When::NextPoll));
    }
}

#[inline]
fn is_plain_read(op: &Op) -> bool {
    op.operation == Operation::Read && !op.peek && op.buffers.is_empty() && !op.buffers_exhausted()
}
