//! A [`Wait`](crate::Wait)'s entry in the queue of the object that it waits for.
//!
//! One arming goes through these steps:
//!
//! 1. [`StatusWord::arm`] sets `ARMED` and `IN_QUEUE`, under the queue's lock.
//! 2. A signaller calls [`Entry::fire`] under the same lock. It replaces `ARMED` with `FIRED` and posts the callback.
//!    The signal is taken only if the post is accepted.
//! 3. The callback clears `FIRED` as it starts, and so knows that this signal is its own.
//!
//! Most callbacks re-arm their wait. For those, step 2 may leave the entry in the queue, so that step 3 and
//! [`StatusWord::try_rearm`] are one atomic step each and take no lock (benchmark `wait-event-1k`). No signal is missed: a
//! signaller that finds an entry not armed must `evict` it. Either the eviction comes first and `try_rearm`
//! fails, or the eviction fails and the signaller fires the entry.

#![allow(unsafe_code)]

use crate::object::{AnyRef, Posted, Ref};
use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::ptr::NonNull;
use std::task::Waker;

const ARMED: u64 = 1;
const FIRED: u64 = 1 << 1;
const IN_QUEUE: u64 = 1 << 2;
const FLAGS: u64 = ARMED | FIRED | IN_QUEUE;
/// The bits above the flags hold the number of the first poll that may fire the entry, or zero for any.
const POLL: u64 = FLAGS + 1;

/// How far a wait's latest arming has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Idle,
    Armed,
    /// A signal has been taken for a callback that has not started.
    Fired,
}

impl Status {
    #[inline]
    fn of(word: u64) -> Self {
        match word & (ARMED | FIRED) {
            ARMED => Self::Armed,
            FIRED => Self::Fired,
            _ => Self::Idle,
        }
    }
}

/// Every write releases and every read acquires, so a callback sees what was written before its arming.
#[derive(Default)]
pub(crate) struct StatusWord(AtomicU64);

impl StatusWord {
    #[inline]
    pub(crate) fn get(&self) -> Status {
        Status::of(self.0.load(Acquire))
    }

    /// Clears `FIRED`. Returns true if it was set.
    pub(crate) fn take_fired(&self) -> bool {
        self.update(|word| (word & FIRED != 0).then_some(word & !FIRED))
    }

    /// As `take_fired`, but only if the entry was left in the queue.
    #[inline]
    pub(crate) fn take_fired_in_queue(&self) -> bool {
        self.update(|word| (word & FLAGS == FIRED | IN_QUEUE).then_some(word & !FIRED))
    }

    /// Arms an idle entry that is still in the queue. `next_poll` is called only for a descriptor.
    #[inline]
    pub(super) fn try_rearm(&self, next_poll: impl Fn() -> u64) -> bool {
        let first_poll = |word| if word < POLL { 0 } else { next_poll() };
        self.update(|word| (word & FLAGS == IN_QUEUE).then(|| (first_poll(word) * POLL) | IN_QUEUE | ARMED))
    }

    /// Marks an entry that is about to be queued as armed.
    pub(super) fn arm(&self, first_poll: u64) {
        self.0.store((first_poll * POLL) | IN_QUEUE | ARMED, Release);
    }

    /// The first poll that may fire it, or `None` if it is not armed.
    #[inline]
    pub(super) fn first_poll(&self) -> Option<u64> {
        let word = self.0.load(Acquire);
        (word & ARMED != 0).then_some(word / POLL)
    }

    /// Returns true if it is not armed. It then cannot be re-armed in place, and the caller must remove it.
    #[inline]
    pub(super) fn evict(&self) -> bool {
        self.update(|word| (word & (ARMED | IN_QUEUE) == IN_QUEUE).then_some(word & FIRED))
    }

    /// Returns the status before. The caller holds the queue's lock, and must remove the entry.
    pub(super) fn reset(&self) -> Status {
        Status::of(self.0.swap(0, AcqRel))
    }

    #[inline]
    fn update(&self, next: impl FnMut(u64) -> Option<u64>) -> bool {
        self.0.fetch_update(AcqRel, Acquire, next).is_ok()
    }
}

/// Keeps its wait alive. Dropping it can close a detached wait, which runs user code. Call its methods under the
/// queue's lock.
pub(crate) struct Entry {
    wait: AnyRef,
    status: NonNull<StatusWord>,
    /// It may stay in the queue after it has fired.
    pub(super) is_reusable: bool,
}

// SAFETY: the pointer stands for a shared reference, and a `StatusWord` is `Sync`.
unsafe impl Send for Entry {}

impl Entry {
    pub(super) fn new<K: AsRef<StatusWord>>(wait: &Ref<K>, is_reusable: bool) -> Self {
        Self { wait: wait.any().clone(), status: K::as_ref(wait).into(), is_reusable }
    }

    /// Its lines were last written by a worker, and reading them first would fetch each twice.
    #[inline]
    pub(super) fn prefetch(&self) {
        crate::sys::prefetch_write(self.status.as_ptr());
        self.wait.prefetch();
    }

    /// Posts the callback. Returns false if the wait is closed or its pool refuses. The caller must remove the entry,
    /// unless this returns true and `keep` is true.
    #[inline(always)]
    pub(super) fn fire(&self, keep: bool, deferred: &mut Deferred) -> bool {
        let word = &self.status().0;
        // First, because the callback can start at once.
        word.store(if keep { word.load(Acquire) & !ARMED | FIRED } else { FIRED }, Release);
        let Some(posted) = self.wait.post() else {
            self.status().reset();
            return false;
        };
        match deferred.first_callback {
            None => deferred.first_callback = Some(posted),
            Some(_) => deferred.rest().callbacks.push(posted),
        }
        true
    }

    #[inline]
    pub(super) fn status(&self) -> &StatusWord {
        // SAFETY: it was borrowed from the wait, which `self.wait` keeps alive and in place.
        unsafe { self.status.as_ref() }
    }
}

/// What may start a thread or run user code, and so must wait until the queue is unlocked. Dropping this does it, field
/// by field. The usual signal fills only the first, and so allocates nothing.
#[derive(Default)]
pub(crate) struct Deferred {
    first_callback: Option<Posted>,
    rest: Option<Box<Rest>>,
}

/// The entries come last, because a shutdown waits for a `Posted`, and a destructor may wait for anything.
#[derive(Default)]
pub(super) struct Rest {
    callbacks: Vec<Posted>,
    pub threads: Vec<WakeOnDrop>,
    pub entries: Vec<Entry>,
}

pub(super) struct WakeOnDrop(pub Waker);

impl Deferred {
    pub(super) fn rest(&mut self) -> &mut Rest {
        self.rest.get_or_insert_default()
    }
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}
