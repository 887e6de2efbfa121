//! A descriptor's entry in the poller.

#![allow(unsafe_code)]

use super::reactor::{Reactor, When};
use crate::backend::{BUDGET, Direction, Listener};
use crate::sys::interest::{Interest, Trigger};
use crate::sys::poller::{self, Poller};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Events between looks at where a socket's packets arrive. The first looks come sooner (benchmark `echo`).
const LOOK_EVERY: u32 = 128;

/// It keeps the reactor armed, whether or not the poller has accepted the descriptor.
pub(crate) struct Registration {
    pub(super) reactor: Arc<Reactor>,
    pub listener: Arc<dyn Listener>,
    fd: RawFd,
    /// A poller takes a descriptor only once, so a second registration goes through a copy.
    copy: Option<OwnedFd>,
    trigger: Trigger,
    key: usize,
    interest: Interest,
    /// What the poller has been asked, once it has accepted the descriptor.
    accepted: Option<Interest>,
    misses_events: bool,
    /// Which core's poller has it, if not the main one.
    core: Option<usize>,
    /// How many events for reading came under load.
    busy_events: u32,
}

impl Registration {
    /// It starts with no interest.
    ///
    /// # Safety
    /// `fd` must stay open until the registration is dropped.
    pub unsafe fn new(
        reactor: &Arc<Reactor>,
        fd: BorrowedFd<'_>,
        trigger: Trigger,
        listener: Arc<dyn Listener>,
    ) -> Self {
        reactor.arm();
        Self {
            reactor: reactor.clone(),
            key: reactor.insert(listener.clone()),
            listener,
            fd: fd.as_raw_fd(),
            copy: None,
            trigger,
            interest: Interest::NONE,
            accepted: None,
            core: None,
            busy_events: 0,
            misses_events: poller::misses_events(fd),
        }
    }

    #[inline]
    pub fn interest(&self) -> Interest {
        self.interest
    }

    /// A change reports whatever is ready already. [`Interest::NONE`] mutes all but one last error or hang-up.
    ///
    /// Returns false if no event can be counted on: the process is out of descriptors or memory, or the poller does not
    /// support this kind of descriptor. The caller must then look for itself, and may call again.
    #[inline]
    pub fn set_interest(&mut self, interest: Interest) -> bool {
        self.interest = interest;
        if self.accepted != Some(interest) && self.tell_poller().is_ok() {
            self.accepted = Some(interest);
        }
        self.accepted == Some(interest) && !self.misses_events
    }

    /// Sees to it that the listener is called when a call in `direction` that would block is worth making again: on an
    /// event if it `has_event` and the poller can report it, and otherwise shortly.
    #[inline]
    pub fn await_edge(&mut self, direction: Direction, has_event: bool) {
        if !(self.set_interest(self.interest | direction.interest()) && has_event) {
            self.reactor.schedule_ready(Arc::downgrade(&self.listener), When::AfterRetry);
        }
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the promise made to `new`.
        self.copy.as_ref().map_or_else(|| unsafe { BorrowedFd::borrow_raw(self.fd) }, AsFd::as_fd)
    }

    /// Now and then, moves a busy socket to the poller of the core that takes in its packets. Call it for each event
    /// that a read waits for, with the poll's budget. Returns true if it has moved, and the event will come again.
    #[inline]
    pub fn follow_packets(&mut self, budget: usize) -> bool {
        let is_left_behind = || self.core.is_none() && self.reactor.per_core.in_use().next().is_some();
        // Less than a whole budget means that many descriptors were ready at once.
        if budget == BUDGET && !is_left_behind() {
            return false;
        }
        self.busy_events = self.busy_events.wrapping_add(1);
        let events = self.busy_events;
        // A connection that ends after one message is not worth moving.
        events > 1 && (events.is_power_of_two() || events.is_multiple_of(LOOK_EVERY)) && self.move_to_incoming_core()
    }

    #[cold]
    pub(super) fn move_to_incoming_core(&mut self) -> bool {
        let (per_core, cores) = (&self.reactor.per_core, self.reactor.cores);
        let chosen = poller::incoming_core(self.fd()).and_then(|core| per_core.choose(self.core, core, cores));
        let (Some(index), Some(interest)) = (chosen, self.accepted.filter(|it| it.contains(Interest::READABLE))) else {
            return false;
        };
        if per_core.get(index).poller.add(self.fd(), self.key, self.trigger, interest).is_err() {
            return false;
        }
        self.leave_poller();
        per_core.get(index).len.fetch_add(1, Relaxed);
        self.core = Some(index);
        // A sleeper may have left that poller out, as empty.
        self.reactor.wake();
        true
    }

    fn poller(&self) -> io::Result<&Poller> {
        self.core.map_or_else(|| self.reactor.poller(), |index| Ok(&self.reactor.per_core.get(index).poller))
    }

    fn leave_poller(&self) {
        // It fails only if the descriptor was closed behind its owner's back, and then it is no longer watched.
        _ = self.poller().and_then(|poller| poller.remove(self.fd()));
        self.core.inspect(|&index| _ = self.reactor.per_core.get(index).len.fetch_sub(1, Relaxed));
    }

    #[cold]
    fn tell_poller(&mut self) -> io::Result<()> {
        let poller = self.poller()?;
        if self.accepted.is_some() {
            return poller.modify(self.fd(), self.key, self.trigger, self.interest);
        }
        match poller.add(self.fd(), self.key, self.trigger, self.interest) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.copy = Some(rustix::io::fcntl_dupfd_cloexec(self.fd(), 3)?);
                self.poller()?.add(self.fd(), self.key, self.trigger, self.interest)
            }
            added => added,
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // A forked child shares the poller with its parent.
        if self.reactor.generation.is_inherited() {
            return;
        }
        if self.accepted.is_some() {
            self.leave_poller();
        }
        self.reactor.remove(self.key);
        self.reactor.disarm();
    }
}
