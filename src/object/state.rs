//! The one word that holds an object's counts and flags.
//!
//! Every change is AcqRel: a post is seen by the claim that it causes, and a finish by whoever finds the object idle.

use crate::sys::sync::atomic::{AtomicU64, Ordering::*};
use crate::sys::sync::parking;
use std::time::Instant;

/// The handle was dropped, or the group closed it. It takes no new posts.
const CLOSED: u64 = 1;
/// The shared job is in the scheduler's queue, or about to be. See `post`.
const SCHEDULED: u64 = 1 << 1;
/// A thread is parked until the word changes.
const AWAITED: u64 = 1 << 2;
/// Its group is being released, so it must not be armed again.
const SEALED: u64 = 1 << 3;
/// Its group is being cancelled, so it takes no posts at all.
const REFUSING: u64 = 1 << 4;
/// It has been posted since a draining group last looked.
const TOUCHED: u64 = 1 << 5;
/// A callback has panicked since the last join.
const PANICKED: u64 = 1 << 6;
/// The closure has been dropped, or is about to be.
const FINALIZED: u64 = 1 << 7;
/// A thread is in `cancel`, so no callback is claimed.
const CANCELLING: u64 = 1 << 8;
/// Running callbacks, plus calls of `hold` that are not yet released. `THREAD_LIMIT` keeps them within 16 bits.
const BUSY: u64 = 1 << 9;
/// How often its callbacks have been discarded, in 3 bits. A wrap can only let one start early in a serial pool.
const DISCARDS: u64 = 1 << 25;
/// Callbacks owed, in 36 bits: more than can be posted in five minutes.
const QUEUED: u64 = 1 << 28;

const BUSY_BITS: u64 = DISCARDS - BUSY;
const DISCARDS_BITS: u64 = QUEUED - DISCARDS;
const QUEUED_BITS: u64 = !(QUEUED - 1);

/// The flags that bar a post, and those that bar a late one.
pub(super) const UNLESS_CLOSED: u64 = REFUSING | CLOSED;
pub(super) const UNLESS_FINALIZED: u64 = REFUSING | FINALIZED;

/// The word at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Snapshot(u64);

impl Snapshot {
    pub(super) fn queued(self) -> u64 {
        self.0 / QUEUED
    }

    pub(super) fn discards(self) -> u64 {
        self.0 & DISCARDS_BITS
    }

    pub(super) fn is_scheduled(self) -> bool {
        self.0 & SCHEDULED != 0
    }

    pub(super) fn is_busy(self) -> bool {
        self.0 & BUSY_BITS != 0
    }

    pub(super) fn is_idle(self) -> bool {
        self.0 & (QUEUED_BITS | BUSY_BITS) == 0
    }

    pub(super) fn is_closed(self) -> bool {
        self.0 & CLOSED != 0
    }

    /// By its own `cancel`, or by its group's.
    pub(super) fn is_cancelling(self) -> bool {
        self.0 & (CANCELLING | REFUSING) != 0
    }

    pub(super) fn may_arm(self) -> bool {
        self.0 & (CLOSED | SEALED) == 0
    }

    fn has_claimable(self) -> bool {
        self.0 >= QUEUED && !self.is_cancelling()
    }
}

pub(super) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

pub(super) struct State(AtomicU64);

impl State {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(TOUCHED))
    }

    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Returns the word before the change.
    #[inline]
    fn change(&self, next: impl FnMut(u64) -> Option<u64>) -> Option<Snapshot> {
        self.0.fetch_update(AcqRel, Acquire, next).ok().map(Snapshot)
    }

    /// A change that somebody may be waiting for. Returns the word before it, and whether the object must be finalized: it
    /// is closed and idle, which is reported once in its life.
    #[inline]
    fn change_and_wake(&self, next: impl Fn(u64) -> u64) -> (Snapshot, bool) {
        let (mut wakes, mut finalizes, key) = (false, false, self.key());
        let before = self.0.fetch_update(AcqRel, Acquire, |before| {
            let word = Snapshot(next(before));
            wakes = before & AWAITED != 0 && (word.is_idle() || before & CANCELLING != 0);
            finalizes = word.is_idle() && word.0 & (CLOSED | FINALIZED) == CLOSED;
            Some(word.0 & !(if wakes { AWAITED } else { 0 }) | if finalizes { FINALIZED } else { 0 })
        });
        if wakes {
            parking::unpark_all(key);
        }
        (Snapshot(before.unwrap_or_else(|word| word)), finalizes)
    }

    /// Under which threads park until the object changes.
    #[inline]
    pub(super) fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Parks until `is_done`, which may depend on the object being idle, or during a cancel on anything.
    pub(super) fn wait_until(&self, is_done: impl Fn(Snapshot) -> bool, deadline: Option<Instant>) {
        let mut goes_on = true;
        while goes_on && !has_passed(deadline) {
            let mark_awaited = || self.change(|word| (!is_done(Snapshot(word))).then_some(word | AWAITED)).is_some();
            parking::park_if(self.key(), || (goes_on = mark_awaited(), goes_on).1, deadline);
        }
    }

    /// Owes one more callback, if the object is `SCHEDULED` and has none of the `barred` flags.
    #[inline]
    pub(super) fn post_if_scheduled(&self, barred: u64) -> bool {
        self.change(|word| (word & (SCHEDULED | barred) == SCHEDULED).then_some((word + QUEUED) | TOUCHED)).is_some()
    }

    /// Owes one more callback. If it `shares`, the caller must queue the shared job unless the object was `SCHEDULED`
    /// already. If not, it must queue a job of its own.
    #[inline]
    pub(super) fn post(&self, barred: u64, shares: bool) -> Option<Snapshot> {
        self.change(|word| (word & barred == 0).then(|| (word + QUEUED) | TOUCHED | if shares { SCHEDULED } else { 0 }))
    }

    /// Returns true if the caller must queue the shared job.
    pub(super) fn schedule(&self) -> bool {
        self.0.fetch_or(SCHEDULED, AcqRel) & SCHEDULED == 0
    }

    /// The shared job starts a callback, if it may. Returns how many more are owed: if any, it must be queued again.
    #[inline]
    pub(super) fn claim_shared(&self) -> Option<u64> {
        let before = self.change(|word| {
            Some(match Snapshot(word).queued() {
                _ if !Snapshot(word).has_claimable() => word & !SCHEDULED,
                1 => (word - QUEUED + BUSY) & !SCHEDULED,
                _ => word - QUEUED + BUSY,
            })
        })?;
        before.has_claimable().then(|| before.queued() - 1)
    }

    pub(super) fn claim_unless_stale(&self, discards: u64) -> bool {
        let may_claim = |word: Snapshot| word.has_claimable() && word.discards() == discards;
        self.change(|word| may_claim(Snapshot(word)).then(|| word - QUEUED + BUSY)).is_some()
    }

    /// Ends one callback and starts the next in one step, if there is one. `None` if another thread got in the way.
    #[inline]
    pub(super) fn try_claim_next(&self) -> Option<bool> {
        let word = self.0.load(Relaxed);
        if !Snapshot(word).has_claimable() {
            return Some(false);
        }
        self.0.compare_exchange(word, word - QUEUED, AcqRel, Relaxed).ok().map(|_| true)
    }

    /// Makes the object busy with no callback. Returns false if it is finalized.
    pub(super) fn hold(&self) -> bool {
        self.change(|word| (word & FINALIZED == 0).then_some((word + BUSY) | TOUCHED)).is_some()
    }

    /// As `hold`, but it calls the finalizing off. Returns true if it did, and the caller must then keep the closure.
    pub(super) fn revive(&self) -> bool {
        self.change(|word| Some((word + BUSY) & !FINALIZED)).is_some_and(|before| before.0 & FINALIZED != 0)
    }

    /// Ends a callback or a hold. Returns true if the object must be finalized.
    #[inline]
    #[must_use]
    pub(super) fn finish(&self) -> bool {
        self.change_and_wake(|word| word - BUSY).1
    }

    /// Forgets the callbacks owed, and returns how many they were. The caller has a hold, unless the object is finalized.
    pub(super) fn discard(&self, unschedules: bool) -> u64 {
        let cleared = QUEUED_BITS | if unschedules { SCHEDULED } else { 0 };
        let discards = |word: u64| (word + if word >= QUEUED { DISCARDS } else { 0 }) & DISCARDS_BITS;
        self.change(|word| Some(word & !(cleared | DISCARDS_BITS) | discards(word))).map_or(0, Snapshot::queued)
    }

    /// Stops claims, once no other cancel is under way.
    pub(super) fn begin_cancel(&self, wait: impl Fn(&dyn Fn(Snapshot) -> bool)) {
        while self.0.fetch_or(CANCELLING, AcqRel) & CANCELLING != 0 {
            wait(&|state| state.0 & CANCELLING == 0);
        }
    }

    /// Lets claims go on. Returns true if the caller must queue the shared job, for a post that has just come.
    #[must_use]
    pub(super) fn end_cancel(&self) -> bool {
        // An idle object that is closed has been reported already.
        let (before, _) = self.change_and_wake(|word| word & !CANCELLING | if word >= QUEUED { SCHEDULED } else { 0 });
        before.queued() > 0 && !before.is_scheduled()
    }

    /// Returns whether it was open until now, and whether it must be finalized.
    #[inline]
    pub(super) fn close(&self) -> (bool, bool) {
        let (before, finalizes) = self.change_and_wake(|word| word | CLOSED);
        (!before.is_closed(), finalizes)
    }

    pub(super) fn seal(&self, refusing: bool) {
        self.0.fetch_or(SEALED | if refusing { REFUSING } else { 0 }, AcqRel);
    }

    /// Returns true if it has been posted or held since the last call, or is not idle.
    pub(super) fn take_touched(&self) -> bool {
        let clear = |word| (Snapshot(word).is_idle() && word & TOUCHED != 0).then_some(word & !TOUCHED);
        self.0.fetch_update(AcqRel, Acquire, clear).map_or_else(|word| !Snapshot(word).is_idle(), |_| true)
    }

    pub(super) fn set_panicked(&self) {
        self.0.fetch_or(PANICKED, AcqRel);
    }

    #[inline]
    pub(super) fn take_panicked(&self) -> bool {
        self.change(|word| (word & PANICKED != 0).then_some(word & !PANICKED)).is_some()
    }
}
