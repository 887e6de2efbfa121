//! A pool's timers and I/O, and which thread polls them.
//!
//! The driver has no thread. Any worker may poll its own core's sockets. For the rest, one thread at a time owns it:
//!
//! - an idle worker sleeps in it, and runs what it finds there with no hop between threads;
//! - busy workers poll it between jobs, without sleeping;
//! - the monitor sleeps in it if nobody has polled for a tick.
//!
//! No event is missed, by the protocol of `idle` with "armed" in place of "queued". Whoever arms something fences and
//! reads `state`. Whoever gives up ownership writes `state`, fences, and reads `is_armed`.

use crate::backend::Reactor;
use crate::sys::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*, fence};
use crate::sys::sync::thread_cell;
use crate::time::Timers;
use crossbeam_utils::CachePadded;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const FREE: u8 = 0;
const POLLING: u8 = 1;
const SLEEPING: u8 = 2;

thread_cell!(
    /// The driver that this thread is inside, and whether it is expiring timers there.
    static INSIDE: (*const Driver, bool) = (std::ptr::null(), false)
);

#[inline]
pub(super) fn is_inside_any() -> bool {
    !INSIDE.get().0.is_null()
}

#[inline]
pub(crate) fn is_expiring_timers() -> bool {
    INSIDE.get().1
}

pub(super) struct Driver {
    pub(super) timers: OnceLock<Timers>,
    pub(super) io: Arc<Reactor>,
    /// The pool is stopping, so only accepted requests keep a thread.
    is_stopping: AtomicBool,
    ownership: CachePadded<Ownership>,
}

#[derive(Default)]
struct Ownership {
    state: AtomicU8,
    polls: AtomicU64,
}

/// The right to poll. After dropping it, see to it that the driver is not left unattended.
pub(super) struct DriverGuard<'a>(&'a Driver);

impl Driver {
    pub(super) fn new(io: Arc<Reactor>) -> Self {
        Self { timers: OnceLock::new(), io, is_stopping: AtomicBool::new(false), ownership: CachePadded::default() }
    }

    /// Returns true if a poll has anything to wait for.
    #[inline]
    pub(super) fn is_armed(&self) -> bool {
        (self.timers.get().is_some_and(Timers::is_armed) || self.io.is_armed())
            && (!self.is_stopping.load(Relaxed) || self.io.requests.any_undelivered())
    }

    pub(super) fn set_stopping(&self, is_stopping: bool) {
        self.is_stopping.store(is_stopping, Relaxed);
    }

    #[inline]
    pub(super) fn has_sleeper(&self) -> bool {
        self.ownership.state.load(Relaxed) == SLEEPING
    }

    /// Returns true if something is armed, and no thread is asleep in the driver.
    #[inline]
    pub(super) fn is_unattended(&self) -> bool {
        self.is_armed() && !self.has_sleeper()
    }

    /// As `is_unattended`, and nobody is polling either. Whoever is will look at it again afterwards.
    pub(super) fn is_unowned(&self) -> bool {
        self.is_armed() && self.ownership.state.load(Relaxed) == FREE
    }

    #[inline]
    pub(super) fn is_polled_by_this_thread(&self) -> bool {
        std::ptr::eq(INSIDE.get().0, self)
    }

    /// How many polls have ended.
    pub(super) fn polls(&self) -> u64 {
        self.ownership.polls.load(Relaxed)
    }

    #[inline]
    fn try_own(&self, manner: u8) -> Option<DriverGuard<'_>> {
        let state = &self.ownership.state;
        // Pairs with the Release in the drop of `DriverGuard`.
        (self.is_armed()
            && state.load(Relaxed) == FREE
            && state.compare_exchange(FREE, manner, Acquire, Relaxed).is_ok())
        .then(|| DriverGuard(self))
    }

    /// Fails if nothing is armed, or another thread owns the driver.
    pub(super) fn try_own_to_sleep(&self) -> Option<DriverGuard<'_>> {
        self.try_own(SLEEPING)
    }

    /// See [`Reactor::poll_local`], which needs no ownership. If it returns true, the caller must look for jobs.
    #[inline]
    pub(super) fn poll_local(&self, should_poll: bool) -> bool {
        INSIDE.set((self, false));
        let polled = self.io.poll_local(should_poll);
        INSIDE.set((std::ptr::null(), false));
        polled
    }

    /// Polls without sleeping, if nobody owns the driver. If it returns true, the caller must look for jobs.
    #[inline]
    pub(super) fn try_poll(&self) -> bool {
        self.try_own(POLLING).map(|owned| owned.poll(Duration::ZERO)).is_some()
    }
}

impl DriverGuard<'_> {
    /// Sleeps for `limit` at most, and posts what is due. Those jobs wake nobody: the caller must look for them.
    pub(super) fn poll(&self, limit: Duration) {
        let Driver { timers, io, ownership, .. } = self.0;
        INSIDE.set((self.0, false));
        if limit.is_zero() {
            io.poll();
        } else {
            let has_wall_alarm = io.set_wall_alarm(timers.get().and_then(Timers::next_wall_time));
            io.sleep(timers.get().and_then(|timers| timers.next_wake(has_wall_alarm)), limit);
        }
        // After a sleep even if nothing is due, so as to notice that nothing is armed any more.
        if let Some(timers) = timers.get().filter(|timers| !limit.is_zero() && timers.is_armed() || timers.is_due()) {
            INSIDE.set((self.0, true));
            timers.expire();
            if timers.next_wall_time().is_none() {
                io.set_wall_alarm(None);
            }
        }
        INSIDE.set((std::ptr::null(), false));
        ownership.polls.store(self.0.polls() + 1, Relaxed);
    }
}

impl Drop for DriverGuard<'_> {
    fn drop(&mut self) {
        self.0.ownership.state.store(FREE, Release);
        fence(SeqCst);
    }
}
