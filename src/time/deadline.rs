//! The entry that an object embeds in order to be called at a time.
//!
//! 1. `set` stores the due time in `when`, and the deadline is inserted in a wheel.
//! 2. The polling thread takes it out and calls `expire`, which sets `when` to `EXPIRED` and `state` to `RUNNING`.
//! 3. It unlocks, and runs the hook. A `set` or `unset` meanwhile changes `state` to `STALE`.
//! 4. Dropping the [`Expiry`] sets `state` to `IDLE`, which `wait_for_hook` waits for.
//!
//! Every field is written under the lock of the shard that `shard` names, so Relaxed is enough. The exceptions are
//! step 4, and `try_extend`, which moves `when` later.

#![allow(unsafe_code)]

use super::clock::{Timing, span};
use super::wheel::{Entry, Place, Span};
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use crate::sys::sync::{spin_wait, thread_number};
use crate::sys::{prefetch_read, prefetch_write};
use std::marker::PhantomData;
use std::ptr::NonNull;

/// In `when`: the arming has a period, a window or a wall-clock time, so `try_extend` must leave it alone.
const NEEDS_LOCK: u64 = 1 << 63;
/// `when` after a one-shot has expired.
const EXPIRED: u64 = u64::MAX - 1;
/// `when` at first, and after a disarm.
const UNSET: u64 = u64::MAX;

/// In `period`: ticks may overlap.
const OVERLAPPING: u64 = 1 << 63;
/// In `slack`: see [`Deadline::for_timer`].
const TIMER: u32 = 1 << 31;

/// `state`: the hook is not running.
const IDLE: u8 = 0;
/// `state`: it is running for the current arming.
const RUNNING: u8 = 1;
/// `state`: it is running for an arming that has since been replaced or disarmed.
const STALE: u8 = 2;

pub(super) const MAX_SHARDS: usize = 32;

/// The key by which this thread picks its shard.
#[inline]
pub(super) fn thread_key() -> u8 {
    if cfg!(loom) { 0 } else { (thread_number() % MAX_SHARDS) as u8 }
}

/// A store that may race with a compare-exchange. loom fails to order a plain store after one that read the old value.
macro_rules! overwrite {
    ($atomic:expr, $value:expr, $ordering:expr) => {
        if cfg!(loom) { _ = $atomic.swap($value, $ordering) } else { $atomic.store($value, $ordering) }
    };
}

/// Runs on the polling thread, with no lock held. It may arm and disarm any deadline. It must not run user code or
/// block.
type Hook = unsafe fn(Expiry<'_>);

/// Its owner disarms it, and waits for its hook, before freeing it.
// What a re-arm reads comes first, next to the owner's header.
#[repr(C)]
pub(crate) struct Deadline {
    /// The due time, perhaps with `NEEDS_LOCK`; or `EXPIRED` or `UNSET`.
    when: AtomicU64,
    /// For the owner's own use. It would otherwise be padding.
    pub owner_word: AtomicU32,
    slot: AtomicU16,
    pub(super) shard: AtomicU8,
    state: AtomicU8,
    index: AtomicU32,
    /// In microseconds, perhaps with `TIMER`.
    slack: AtomicU32,
    period: AtomicU64,
    hook: Hook,
}

impl Deadline {
    /// For a timeout of the pool's own. It still expires during a shutdown.
    #[inline]
    pub fn new(hook: Hook) -> Self {
        Self {
            when: AtomicU64::new(UNSET),
            owner_word: AtomicU32::new(0),
            slot: AtomicU16::new(0),
            shard: AtomicU8::new(thread_key()),
            state: AtomicU8::new(IDLE),
            index: AtomicU32::new(0),
            slack: AtomicU32::new(0),
            period: AtomicU64::new(0),
            hook,
        }
    }

    /// For a user's timer, which the statistics count and a shutdown disarms. While it is in a wheel, the wheel holds a
    /// reference to the timer. That passes to whoever disarms it, or to the hook of its last expiry.
    #[inline]
    pub fn for_timer(hook: Hook) -> Self {
        Self { slack: AtomicU32::new(TIMER), ..Self::new(hook) }
    }

    /// Returns true if it has been armed since it was last disarmed, expired or not.
    #[inline]
    pub fn is_set(&self) -> bool {
        // Acquire pairs with `unset`: whoever sees it unset may free it.
        self.when.load(Acquire) != UNSET
    }

    #[inline]
    pub(super) fn is_timer(&self) -> bool {
        self.slack.load(Relaxed) & TIMER != 0
    }

    #[inline]
    pub(super) fn is_inserted(&self) -> bool {
        self.when.load(Relaxed) < EXPIRED
    }

    /// Moves a plain one-shot later without a lock, which is what a keep-alive does (benchmark `timer-rearm-4`). The
    /// wheel still reaches it at the old time, and inserts it again then.
    #[inline]
    pub(super) fn try_extend(&self, timing: &Timing) -> bool {
        // Any `when` but a plain due time has the top bit set, so it fails the comparison.
        let when = self.when.load(Relaxed);
        // Release pairs with `expire`: the hook sees what was written before the arming.
        timing.is_plain()
            && when <= timing.due
            && self.when.compare_exchange(when, timing.due, Release, Relaxed).is_ok()
    }

    #[inline]
    pub(super) fn set(&self, timing: &Timing) {
        self.mark_stale();
        self.period.store(timing.period | if timing.overlapping { OVERLAPPING } else { 0 }, Relaxed);
        self.slack.store(timing.slack_us | self.slack.load(Relaxed) & TIMER, Relaxed);
        overwrite!(self.when, timing.due | if timing.is_plain() { 0 } else { NEEDS_LOCK }, Relaxed);
    }

    #[inline]
    pub(super) fn unset(&self) {
        self.mark_stale();
        // Release pairs with `is_set`.
        overwrite!(self.when, UNSET, Release);
    }

    #[inline]
    fn mark_stale(&self) {
        if self.state.load(Relaxed) == RUNNING {
            // It fails if the hook has ended meanwhile.
            let _ = self.state.compare_exchange(RUNNING, STALE, Relaxed, Relaxed);
        }
    }

    /// Claims the expiry of an entry just taken from the wheel. `None` if it has been moved later.
    #[inline]
    pub(super) fn expire(&self, now: u64) -> Option<Expired> {
        let period = self.period.load(Relaxed);
        let (period, is_exclusive) = (period & !OVERLAPPING, period & OVERLAPPING == 0);
        let when = self.when.load(Relaxed);
        let due = when & !NEEDS_LOCK;
        if due > now {
            return None;
        } else if when == due {
            // Acquire pairs with `try_extend`, which is also why it can fail.
            self.when.compare_exchange(when, EXPIRED, Acquire, Relaxed).ok()?;
        } else if period == 0 {
            self.when.store(EXPIRED, Relaxed);
        }
        self.state.store(RUNNING, Relaxed);
        let missed = (now - due).checked_div(period).unwrap_or(0);
        let next_in = (now - due).checked_rem(period).map(|since| period - since);
        Some(Expired { ticks: missed + 1, next_in, is_exclusive: is_exclusive && period > 0 })
    }

    /// Steps a periodic entry to its next tick.
    pub(super) fn step_to(&self, due: u64) {
        self.when.store(due | NEEDS_LOCK, Relaxed);
    }

    /// Not for the hook itself, nor under a lock that it takes.
    #[inline]
    pub fn wait_for_hook(&self) {
        // Acquire pairs with the drop of an `Expiry`.
        let idle = || (self.state.load(Acquire) == IDLE).then_some(());
        idle().unwrap_or_else(|| spin_wait(idle));
    }
}

/// What an expiry stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Expired {
    /// How many due times have passed: one, unless a period passed unseen. Zero if a shutdown has disarmed a timer.
    pub ticks: u64,
    /// How long until the next. With none the deadline has left the wheel, whose reference a timer's hook must release.
    pub next_in: Option<u64>,
    /// They are ticks of a schedule whose callbacks must not overlap.
    pub is_exclusive: bool,
}

/// A deadline that is in a wheel, or whose hook is about to run: its owner keeps it alive through both.
#[derive(Clone, Copy)]
pub(super) struct DeadlinePtr(NonNull<Deadline>);

// SAFETY: it stands for a shared reference, and a `Deadline` is `Sync`.
unsafe impl Send for DeadlinePtr {}

impl DeadlinePtr {
    /// # Safety
    /// The deadline must stay alive and in place for as long as the result is used.
    #[inline]
    pub unsafe fn new(deadline: NonNull<Deadline>) -> Self {
        Self(deadline)
    }

    #[inline]
    pub fn get(&self) -> &Deadline {
        // SAFETY: the promise made to `new`.
        unsafe { self.0.as_ref() }
    }

    /// Runs the hook for an expiry that `expire` claimed. The deadline may be freed before it returns.
    #[inline]
    pub fn run_hook(self, expired: Expired) {
        let hook = self.get().hook;
        // SAFETY: a hook asks only to be given the pointer that was armed, while its owner lives.
        unsafe { hook(Expiry { deadline: self, expired, call: PhantomData }) };
    }
}

impl Entry for DeadlinePtr {
    #[inline]
    fn span(self) -> Span {
        span(self.get().when.load(Relaxed) & !NEEDS_LOCK, self.get().slack.load(Relaxed) & !TIMER)
    }

    #[inline]
    fn place(self) -> Place {
        Place { slot: self.get().slot.load(Relaxed), index: self.get().index.load(Relaxed) }
    }

    #[inline]
    fn set_place(self, place: Place) {
        self.get().slot.store(place.slot, Relaxed);
        self.get().index.store(place.index, Relaxed);
    }

    #[inline]
    fn prefetch(self) {
        prefetch_write(self.0.as_ptr());
        prefetch_write(&self.get().slack);
    }

    #[inline]
    fn prefetch_owner(self) {
        // A timer's header lies just before its deadline, and its closure just after.
        prefetch_write(self.0.as_ptr().wrapping_byte_sub(32));
        prefetch_read(self.0.as_ptr().wrapping_add(1).wrapping_byte_add(8));
    }
}

/// What a [`Hook`] is told. The hook counts as running until this is dropped, and from then on the deadline may be freed.
pub(crate) struct Expiry<'a> {
    deadline: DeadlinePtr,
    pub expired: Expired,
    call: PhantomData<&'a Deadline>,
}

impl Drop for Expiry<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `wait_for_hook`.
        overwrite!(self.deadline.get().state, IDLE, Release);
    }
}

impl Expiry<'_> {
    /// The pointer that was armed, from which the hook finds its owner.
    pub fn deadline(&self) -> NonNull<Deadline> {
        self.deadline.0
    }

    /// False once the deadline has been armed or disarmed again. An owner that asks under the lock under which it arms
    /// and disarms needs no generation count.
    pub fn is_current(&self) -> bool {
        self.deadline.get().state.load(Relaxed) == RUNNING
    }
}
