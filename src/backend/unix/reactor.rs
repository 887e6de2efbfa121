//! Tells listeners when their descriptors are ready.
//!
//! The system hands back a key, not a pointer, so a listener is released as soon as it is removed. An event that is
//! already on its way may reach the key's next listener, so every listener allows for one that is not meant for it.
//!
//! A listener can also ask `schedule_ready` for a call without an event: by the next poll, if it has more to do, or
//! after [`RETRY`], if no event can be counted on.

use super::per_core::{Batch, CorePoller, PerCore};
use super::ring::Ring;
use super::sleep::Sleep;
use crate::backend::requests::Requests;
use crate::backend::{BUDGET, Backend, Listener, Offloaded, Poll};
use crate::sys::fork::Generation;
use crate::sys::interest::{Interest, Trigger};
use crate::sys::poller::{Events, Poller};
use crate::sys::sync::Mutex;
use crate::sys::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use crate::sys::thread::Attributes;
use crate::sys::time::WallAlarm;
use crossbeam_utils::CachePadded;
use slab::Slab;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

/// How often a descriptor is tried if the poller cannot report it.
const RETRY: Duration = Duration::from_millis(5);
/// The bytes that one poll moves at most, shared among its listeners. Timers wait for that long.
const POLL_BUDGET: usize = 4 * BUDGET;
/// Events taken from a core's poller at a time. With more, its worker's polls are so far apart that other threads take
/// over its sockets (benchmark `echo-5k`).
const LOCAL_BATCH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    NextPoll,
    AfterRetry,
}

/// One pool's backend. It opens nothing until it is used.
#[derive(Default)]
pub(crate) struct Reactor {
    pub requests: Requests,
    pub(super) generation: Generation,
    sleep: Sleep,
    /// For the ring's thread, if the pool may have one.
    io_uring: Option<Attributes>,
    ring: OnceLock<Arc<Ring>>,
    /// Ends a sleep when the wall clock reaches a time sooner than the monotonic clock foresaw.
    wall_alarm: Mutex<Option<WallAlarm>>,
    pub(super) per_core: PerCore,
    /// How many cores share the load.
    pub(super) cores: usize,
    listeners: Mutex<Slab<Arc<dyn Listener>>>,
    scheduled: Mutex<Scheduled>,
    /// Lets a poll skip the lock of `scheduled`. It changes under that lock, and a `wake` follows each rise.
    has_scheduled: AtomicBool,
    batch: Mutex<Batch>,
    /// How many reasons there are to poll. Busy workers read it often, so it lies apart from what a poll writes.
    armed: CachePadded<AtomicUsize>,
    polls: CachePadded<AtomicU64>,
}

#[derive(Default)]
struct Scheduled {
    /// Weak, since nobody may poll again.
    next_poll: Vec<Weak<dyn Listener>>,
    after_retry: Vec<Weak<dyn Listener>>,
    retry_due: Option<Instant>,
}

impl Reactor {
    pub fn new(io_uring: bool, cores: usize, attributes: &Attributes) -> Arc<Self> {
        Arc::new(Self { cores, io_uring: io_uring.then(|| attributes.clone()), ..Self::default() })
    }

    pub fn kind(self: &Arc<Self>) -> Backend {
        if self.ring().is_some_and(|ring| ring.is_usable()) { Backend::IoUring } else { Backend::Threads }
    }

    /// Returns true if a poll has anything to wait for.
    #[inline]
    pub fn is_armed(&self) -> bool {
        // SeqCst, with the increment in `arm`, which the scheduler's `ensure_polling` follows.
        self.armed.load(SeqCst) > 0
    }

    /// Has the pool poll until the matching `disarm`.
    pub(super) fn arm(&self) {
        self.armed.fetch_add(1, SeqCst);
    }

    pub(super) fn disarm(&self) {
        self.armed.fetch_sub(1, SeqCst);
    }

    /// How many polls have begun.
    #[inline]
    pub fn poll_number(&self) -> u64 {
        // SeqCst, with the increment in `sleep`.
        self.polls.load(SeqCst)
    }

    /// Opens the poller if this is its first use.
    pub(super) fn poller(&self) -> io::Result<&Poller> {
        self.sleep.poller()
    }

    /// Returns the key to give the poller.
    pub(super) fn insert(&self, listener: Arc<dyn Listener>) -> usize {
        self.listeners.lock().insert(listener)
    }

    pub(super) fn remove(&self, key: usize) -> Arc<dyn Listener> {
        let mut listeners = self.listeners.lock();
        let listener = listeners.remove(key);
        if listeners.is_empty() {
            *listeners = Slab::new();
        }
        listener
    }

    /// Has a poll tell `listener` that both directions are ready.
    pub(super) fn schedule_ready(&self, listener: Weak<dyn Listener>, when: When) {
        let mut scheduled = self.scheduled.lock();
        if when == When::NextPoll {
            scheduled.next_poll.push(listener);
        } else {
            scheduled.after_retry.push(listener);
            scheduled.retry_due.get_or_insert_with(|| Instant::now() + RETRY);
        }
        self.has_scheduled.store(true, Relaxed);
        drop(scheduled);
        self.wake();
    }

    /// Ends the sleep of the current poll, or else of the next.
    pub fn wake(&self) {
        self.sleep.wake();
    }

    /// Has `sleep` end when the wall clock reads `since_epoch`. Returns false if the system cannot do that.
    pub fn set_wall_alarm(&self, since_epoch: Option<Duration>) -> bool {
        let mut alarm = self.wall_alarm.lock();
        let Some(time) = since_epoch else {
            alarm.take().inspect(|alarm| _ = self.poller().and_then(|poller| poller.remove(alarm.as_fd())));
            return false;
        };
        // No listener has this key, and the event has done its work by ending the sleep.
        let add = |it: &WallAlarm| self.poller()?.add(it.as_fd(), usize::MAX - 1, Trigger::Edge, Interest::READABLE);
        *alarm = alarm.take().or_else(|| WallAlarm::new().ok().filter(|alarm| add(alarm).is_ok()));
        alarm.as_mut().is_some_and(|alarm| alarm.set(time).is_ok())
    }

    /// Gives a file's operation to io_uring, or returns it.
    pub(super) fn submit(self: &Arc<Self>, offloaded: Offloaded) -> Option<Offloaded> {
        let Some(ring) = self.ring() else { return Some(offloaded) };
        self.arm();
        ring.submit(offloaded).inspect(|_| self.disarm())
    }

    /// Waits for the backend's own threads to end, once there are no requests.
    pub fn join(&self) {
        self.ring.get().inspect(|ring| ring.join());
    }

    /// Tells the listeners what is ready, without sleeping.
    #[inline]
    pub fn poll(&self) {
        if self.is_armed() {
            self.sleep(None, Duration::ZERO);
        }
    }

    /// As `poll`, after sleeping until an event, a `wake`, `deadline` (exactly) or `limit`. It may return early.
    pub fn sleep(&self, deadline: Option<Instant>, limit: Duration) {
        let batch = &mut *self.batch.lock();
        // SeqCst, with the load in `poll_number`.
        let number = self.polls.fetch_add(1, SeqCst) + 1;
        let scheduled_due =
            (!limit.is_zero() && self.has_scheduled.load(Relaxed)).then(|| self.scheduled.lock().due()).flatten();
        let others = self.per_core.in_use().map(|local| &local.poller);
        self.sleep.wait(&mut batch.events, others, deadline.into_iter().chain(scheduled_due).min(), limit);

        if self.has_scheduled.load(Relaxed) {
            self.take_scheduled(&mut batch.ready);
        }
        self.dispatch(batch, number);
        if let Some(count @ 1..) = self.ring.get().map(|ring| ring.complete_ended()) {
            self.armed.fetch_sub(count, SeqCst);
        }
        for local in self.per_core.in_use() {
            if !limit.is_zero() {
                // Not `try_lock`: events left in this poller would end the next sleep at once.
                self.poll_core(local, &mut local.batch.lock());
            } else if local.is_neglected() {
                self.try_poll_core(local);
            }
        }
    }

    /// Says that a worker is active on this thread's core and, if it `should_poll`, polls that core's sockets. Returns
    /// true if it did. Any number of threads may call it. It is only for speed: `poll` finds the same in the end.
    #[inline]
    pub fn poll_local(&self, should_poll: bool) -> bool {
        self.per_core.visit_own().is_some_and(|local| should_poll && self.try_poll_core(local))
    }

    fn ring(self: &Arc<Self>) -> Option<&Arc<Ring>> {
        let attributes = self.io_uring.as_ref()?;
        Some(self.ring.get_or_init(|| {
            let this = Arc::downgrade(self);
            Arc::new(Ring::new(attributes, move || this.upgrade().into_iter().for_each(|this| this.wake())))
        }))
    }

    fn try_poll_core(&self, local: &CorePoller) -> bool {
        local.batch.try_lock().map(|mut batch| self.poll_core(local, &mut batch)).is_some()
    }

    fn poll_core(&self, local: &CorePoller, batch: &mut Batch) {
        let events = batch.events.get_or_insert_with(|| Events::new(LOCAL_BATCH));
        local.poller.wait(events, std::iter::empty(), None, Duration::ZERO);
        // Only streams are here. Poll number 0 makes a `Wait` that has reused the key ignore a stale event.
        self.dispatch(batch, 0);
    }

    fn dispatch(&self, Batch { events, ready }: &mut Batch, number: u64) {
        if let Some(events) = events.as_ref().filter(|events| events.iter().next().is_some()) {
            let listeners = self.listeners.lock();
            ready.extend(events.iter().filter_map(|(key, interest)| Some((listeners.get(key)?.clone(), interest))));
        }
        if let Some(share) = POLL_BUDGET.checked_div(ready.len()) {
            let poll = Poll { number, budget: share.clamp(1, BUDGET) };
            ready.drain(..).for_each(|(listener, interest)| listener.ready(interest, poll));
        }
    }

    fn take_scheduled(&self, ready: &mut Vec<(Arc<dyn Listener>, Interest)>) {
        let mut scheduled = self.scheduled.lock();
        let Scheduled { next_poll, after_retry, retry_due } = &mut *scheduled;
        if retry_due.take_if(|due| *due <= Instant::now()).is_some() {
            next_poll.append(after_retry);
        }
        ready.extend(next_poll.drain(..).filter_map(|listener| Some((listener.upgrade()?, Interest::BOTH))));
        self.has_scheduled.store(retry_due.is_some(), Relaxed);
        drop(scheduled);
        // A listener may schedule itself whenever it is called, so duplicates would multiply.
        let address = |entry: &(Arc<dyn Listener>, Interest)| Arc::as_ptr(&entry.0).addr();
        ready.sort_unstable_by_key(address);
        ready.dedup_by_key(|entry| address(entry));
    }
}

impl Scheduled {
    fn due(&self) -> Option<Instant> {
        if self.next_poll.is_empty() { self.retry_due } else { Some(Instant::now()) }
    }
}
