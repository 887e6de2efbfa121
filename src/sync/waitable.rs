//! A signal and its waiters, under one lock.
//!
//! Whoever signals an object hands the signal to its waiters before unlocking, oldest first. So a reset cannot take
//! back a signal that a waiter was due, and a waiter that is removed under the lock gets no signal afterwards.

use super::entry::{Deferred, Entry};
use super::queue::Queue;
use super::registration::Direction;
use super::signal::{Signal, ThreadId};
use crate::cancel::{self, Watcher};
use crate::sys::readiness::Claim;
use crate::sys::sync::{SpinGuard, SpinLock};
use std::fmt;
use std::sync::Arc;

/// Any object that can be waited for. A clone is the same object, and keeps it alive.
#[derive(Clone)]
pub struct Waitable(Arc<Shared>);

struct Shared {
    state: SpinLock<State>,
    is_mutex: bool,
    direction: Option<Box<Direction>>,
}

pub(super) struct State {
    pub(super) signal: Signal,
    pub(super) queue: Queue<Waiter>,
}

pub(super) enum Waiter {
    Callback(Entry),
    /// With this object's position among those that the thread waits for.
    Thread(Arc<dyn WaitingThread>, usize),
}

/// A thread that is blocked on one or more objects.
pub(super) trait WaitingThread: Send + Sync {
    /// Offers the signal of the object at `position`, which is locked. Returns true if the thread's wait is over.
    fn offer(&self, position: usize, signal: &mut Signal, deferred: &mut Deferred) -> bool;
}

impl Waitable {
    pub(super) fn new(signal: Signal) -> Self {
        Self::with(signal, None)
    }

    /// An event that is set when the running callback is cancelled.
    pub(crate) fn for_cancellation() -> Self {
        let event = Self::new(Signal::Event { set: false, manual: true });
        cancel::watch(event.0.clone());
        event
    }

    pub(super) fn for_descriptor(direction: Direction) -> Self {
        Self::with(Signal::Kernel, Some(Box::new(direction)))
    }

    fn with(signal: Signal, direction: Option<Box<Direction>>) -> Self {
        let state = SpinLock::new(State { signal, queue: Queue::default() });
        Self(Arc::new(Shared { state, is_mutex: matches!(signal, Signal::Mutex { .. }), direction }))
    }

    /// How many threads and waits are queued on the object at this moment. For a descriptor or a process, only threads
    /// count.
    pub fn waiters(&self) -> usize {
        let is_idle =
            |waiter: &Waiter| matches!(waiter, Waiter::Callback(entry) if entry.status().first_poll().is_none());
        self.lock().queue.iter().filter(|waiter| !is_idle(waiter)).count()
    }

    /// Returns a signal that was taken for a callback or a future that will never see it.
    pub(crate) fn put_back(&self) {
        self.direction().map_or_else(|| self.update(Signal::put_back), Direction::put_back);
    }

    /// Changes the signal, and hands it to the waiters that it then satisfies.
    #[inline]
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut Signal) -> R) -> R {
        let mut deferred = Deferred::default();
        let mut state = self.lock();
        let result = change(&mut state.signal);
        state.notify_waiters(&mut deferred);
        drop(state);
        result
    }

    #[inline]
    pub(super) fn lock(&self) -> SpinGuard<'_, State> {
        self.0.state.lock()
    }

    pub(super) fn try_lock(&self) -> Option<SpinGuard<'_, State>> {
        self.0.state.try_lock()
    }

    pub(super) fn signal(&self) -> Signal {
        self.lock().signal
    }

    #[inline]
    pub(crate) fn is_mutex(&self) -> bool {
        self.0.is_mutex
    }

    #[inline]
    pub(super) fn direction(&self) -> Option<&Direction> {
        self.0.direction.as_deref()
    }

    /// Claims the kernel's signal, if this is a descriptor that is ready. Dropping the claim puts it back.
    pub(super) fn claim_descriptor(&self) -> Option<Claim> {
        self.direction().and_then(Direction::claim)
    }

    /// Takes the kernel's signal, and returns true, if this is a descriptor that is ready.
    pub(crate) fn take_descriptor(&self) -> bool {
        self.claim_descriptor().map(Claim::keep).is_some()
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl Watcher for Shared {
    fn notify(self: Arc<Self>) {
        Waitable(self).update(|signal| *signal = Signal::Event { set: true, manual: true });
    }
}

impl State {
    /// Hands out the signal, oldest waiter first, for as long as it lasts.
    #[inline]
    pub(super) fn notify_waiters(&mut self, deferred: &mut Deferred) {
        let (Self { signal, queue }, mut from) = (self, 0);
        while signal.peek(ThreadId::CALLBACK).is_some()
            && let Some((key, waiter)) = queue.first_from(from)
        {
            from = key + 1;
            if let Waiter::Callback(entry) = waiter {
                entry.prefetch();
            }
            let stays = match waiter {
                Waiter::Thread(thread, position) => !thread.offer(*position, signal, deferred),
                Waiter::Callback(entry) if entry.status().evict() => false,
                Waiter::Callback(entry) => {
                    // Among other waiters it would always be first. With a signal left, its re-arming must fire.
                    let keep = entry.is_reusable && queue.len() == 1 && signal.serves_one();
                    let fired = entry.fire(keep, deferred);
                    if fired {
                        signal.take(ThreadId::CALLBACK);
                    }
                    fired && keep
                }
            };
            // Dropping a thread's waiter frees nothing: the thread keeps a reference until it has had this lock.
            if !stays && let Some(Waiter::Callback(entry)) = queue.remove(key) {
                deferred.rest().entries.push(entry);
            }
        }
    }
}

impl AsRef<Self> for Waitable {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl PartialEq for Waitable {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Waitable {}

impl fmt::Debug for Waitable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.direction() {
            Some(direction) => direction.fmt(f),
            None => self.signal().fmt(f),
        }
    }
}
