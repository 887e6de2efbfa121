//! What "signalled" means for each kind of object, and what a successful wait takes.

use crate::sys::sync::thread_cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How a wait for one object ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// The object was signalled, and the wait has had its effect on it.
    Signalled,
    /// The waiter now owns a mutex whose last owner ended without releasing it.
    Abandoned,
    /// The timeout passed, and nothing was taken.
    TimedOut,
}

/// A thread's id. It is even, which leaves a critical section one bit for a flag, and is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ThreadId(pub(super) NonZeroU64);

impl ThreadId {
    /// Stands for a queued callback, until a thread starts it.
    pub(super) const CALLBACK: Self = Self(NonZeroU64::MAX);

    #[inline]
    pub(super) fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(2);
        thread_cell!(static CURRENT: Option<ThreadId> = None);
        if CURRENT.get().is_none() {
            CURRENT.set(NonZeroU64::new(NEXT.fetch_add(2, Relaxed)).map(Self));
        }
        CURRENT.get().expect("2^63 threads")
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Signal {
    Event {
        set: bool,
        manual: bool,
    },
    Semaphore {
        count: u32,
        maximum: u32,
    },
    Mutex {
        owner: Option<ThreadId>,
        depth: u32,
        abandoned: bool,
    },
    /// A descriptor's or a handle's, which only the kernel knows.
    Kernel,
}

impl Signal {
    /// Returns true if one successful wait would leave nothing for the next.
    #[inline]
    pub(super) fn serves_one(&self) -> bool {
        matches!(self, Self::Event { manual: false, .. } | Self::Semaphore { count: 1, .. })
    }

    /// A semaphore or an auto-reset event for which `waiters` queue is probably in use as a lock.
    pub(super) fn counts_as_lock(&self, waiters: usize) -> bool {
        match self {
            Self::Mutex { .. } => true,
            Self::Semaphore { .. } | Self::Event { manual: false, .. } => waiters > 1,
            Self::Event { .. } | Self::Kernel => false,
        }
    }

    /// How a wait by `waiter` would end now, or `None` if it would block.
    #[inline]
    pub(super) fn peek(&self, waiter: ThreadId) -> Option<Outcome> {
        let signalled = match *self {
            Self::Event { set, .. } => set,
            Self::Semaphore { count, .. } => count > 0,
            Self::Mutex { owner: None, abandoned: true, .. } => return Some(Outcome::Abandoned),
            // All queued callbacks have the same id, so it gives no right to lock again.
            Self::Mutex { owner, .. } => owner.is_none_or(|owner| owner == waiter && waiter != ThreadId::CALLBACK),
            Self::Kernel => false,
        };
        signalled.then_some(Outcome::Signalled)
    }

    /// Has the effect of a successful wait. Call it only after `peek` has returned an outcome.
    #[inline]
    pub(super) fn take(&mut self, waiter: ThreadId) {
        match self {
            Self::Event { set, manual } => *set = *manual,
            Self::Semaphore { count, .. } => *count -= 1,
            Self::Mutex { owner, depth, abandoned } => {
                *depth = depth.checked_add(1).expect("a recursive mutex was locked 2^32 times");
                *owner = Some(waiter);
                // A callback reads the flag when it starts.
                *abandoned &= waiter == ThreadId::CALLBACK;
            }
            Self::Kernel => {}
        }
    }

    #[inline]
    pub(super) fn try_take(&mut self, waiter: ThreadId) -> Option<Outcome> {
        self.peek(waiter).inspect(|_| self.take(waiter))
    }

    /// Undoes a `take` for a callback. A semaphore that has been filled meanwhile stays at its maximum.
    pub(super) fn put_back(&mut self) {
        match self {
            Self::Event { set, manual } => *set |= !*manual,
            Self::Semaphore { count, maximum } => *count += u32::from(*count < *maximum),
            Self::Mutex { owner, depth, .. } => (*owner, *depth) = (None, 0),
            Self::Kernel => {}
        }
    }
}
