//! Several wheels, each behind a lock, so that threads can arm side by side while one thread expires.
//!
//! A thread inserts in the shard that its key picks, and one more shard holds the wall-clock times. A deadline moves
//! between shards only under both locks, taken highest index first.
//!
//! The polling thread sleeps until `next`, and never past a deadline:
//!
//! 1. `update_next` swaps `NEVER` into `next`. It then locks each shard in `in_use` and lowers `next` to what it finds.
//! 2. An arming inserts its deadline and, under the same lock, calls `lower_next`. If that has to write `next`, the
//!    caller wakes the polling thread.
//! 3. So if step 1 locks the shard after step 2, it finds the deadline. If it locked it before, step 2 sees the swap.
//!    If it skipped the shard, step 2 set the shard's bit after the swap, and whoever sets a bit writes `next`.

use super::clock::{Base, NEVER, START, Times, Timing, later, span};
use super::deadline::{Deadline, DeadlinePtr, Expired, MAX_SHARDS, thread_key};
use super::wheel::{Entry, Span, Wheel};
use crate::sys::set_bits;
use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::sync::{SpinGuard, SpinLock, stripes_for};
use crossbeam_utils::CachePadded;

/// The key of the wall clock's shard.
const WALL_KEY: u8 = u8::MAX;

struct LockedWheel {
    wheel: Wheel<DeadlinePtr>,
    /// How many of the wheel's deadlines are timers.
    timers: usize,
}

impl LockedWheel {
    #[inline]
    fn insert(&mut self, entry: DeadlinePtr, span: Span) {
        self.timers += usize::from(entry.get().is_timer());
        self.wheel.insert(entry, span);
    }

    #[inline]
    fn remove(&mut self, entry: DeadlinePtr) {
        self.timers -= usize::from(entry.get().is_timer());
        self.wheel.remove(entry);
    }
}

pub(super) struct Shards {
    /// The last is the wall clock's.
    shards: Box<[CachePadded<SpinLock<LockedWheel>>]>,
    /// A bit for each shard that may have entries, changed under its lock. Only the polling thread clears one, so a
    /// thread that arms and disarms in turn writes nothing that others read.
    in_use: AtomicU64,
    /// By when the polling thread must call `expire`, on each clock.
    next: [AtomicU64; 2],
}

impl Shards {
    pub fn new(cores: usize) -> Self {
        let count = stripes_for(cores).min(MAX_SHARDS);
        let shard = |_| CachePadded::new(SpinLock::new(LockedWheel { wheel: Wheel::new(START), timers: 0 }));
        let next = [AtomicU64::new(NEVER), AtomicU64::new(NEVER)];
        Self { shards: (0..=count).map(shard).collect(), in_use: AtomicU64::new(0), next }
    }

    /// May stay true after the last disarm, until the next `expire`.
    #[inline]
    pub fn is_armed(&self) -> bool {
        self.in_use.load(Relaxed) != 0
    }

    pub fn timer_count(&self) -> usize {
        self.shards.iter().map(|shard| shard.lock().timers).sum()
    }

    /// Relaxed: the wake-up that follows an arming publishes it.
    #[inline]
    pub fn next(&self, base: Base) -> u64 {
        self.next[base as usize].load(Relaxed)
    }

    /// As `next`, from the wheels themselves, since `update_next` may be half done.
    pub fn time_to_next(&self, now: Times) -> Option<u64> {
        let next = |index: usize| self.shards[index].lock().wheel.next_wake().filter(|&next| next < NEVER);
        (0..self.shards.len())
            .filter_map(|index| Some(next(index)?.saturating_sub(now[self.base(index) as usize])))
            .min()
    }

    /// As `Timers::arm_if`. The second result is true if the polling thread must be woken.
    #[inline(always)]
    pub fn arm(&self, entry: DeadlinePtr, timing: &Timing, may_arm: impl FnOnce(bool) -> bool) -> (bool, bool) {
        if entry.get().try_extend(timing) { (true, false) } else { self.arm_locked(entry, timing, may_arm) }
    }

    fn arm_locked(&self, entry: DeadlinePtr, timing: &Timing, may_arm: impl FnOnce(bool) -> bool) -> (bool, bool) {
        let deadline = entry.get();
        let key = if timing.base == Base::Wall { WALL_KEY } else { thread_key() };
        let (mut shard, mut old_shard) = self.lock_for_move(deadline, key);
        let was_pending = deadline.is_inserted();
        if !may_arm(was_pending) {
            return (false, false);
        }
        if was_pending {
            old_shard.as_mut().unwrap_or(&mut shard).remove(entry);
        }
        deadline.shard.store(key, Relaxed);
        deadline.set(timing);
        let span = span(timing.due, timing.slack_us);
        shard.insert(entry, span);
        (was_pending, self.lower_next(self.index(key), span.latest))
    }

    /// Returns true if an expiry was still to come.
    #[inline]
    pub fn disarm(&self, entry: DeadlinePtr) -> bool {
        let mut shard = self.lock_shard_of(entry.get());
        let was_pending = entry.get().is_inserted();
        if was_pending {
            shard.remove(entry);
        }
        entry.get().unset();
        was_pending
    }

    /// Disarms every timer, and has its hook release the wheel's reference.
    pub fn disarm_timers(&self) {
        // The wall clock's first, since deadlines move from there to the others.
        for shard in self.shards.iter().rev() {
            let mut shard = shard.lock();
            let timers: Vec<_> = shard.wheel.entries().filter(|entry| entry.get().is_timer()).collect();
            for &timer in &timers {
                shard.remove(timer);
                timer.get().unset();
            }
            drop(shard);
            for timer in timers {
                timer.get().wait_for_hook();
                timer.run_hook(Expired::default());
            }
        }
    }

    /// Runs the hook of everything that is due, the most overdue first, and returns how many there were.
    /// One thread at a time may call it.
    pub fn expire(&self, now: Times) -> usize {
        let lateness = |shard: &LockedWheel, index| {
            shard.wheel.peek_ready().map(|first| now[self.base(index) as usize].saturating_sub(first.span().latest))
        };
        // For each shard, how overdue its first ready deadline is.
        let mut overdue = [None; MAX_SHARDS + 1];
        let in_use = self.in_use.load(Relaxed);
        for index in set_bits(in_use) {
            let mut shard = self.shards[index].lock();
            shard.wheel.advance(now[self.base(index) as usize]);
            overdue[index] = lateness(&shard, index);
        }
        let mut count = 0;
        while let Some((Some(_), index)) = set_bits(in_use).map(|index| (overdue[index], index)).max() {
            let mut shard = self.shards[index].lock();
            let expired = self.expire_first(&mut shard, index, now);
            overdue[index] = lateness(&shard, index);
            drop(shard);
            if let Some((entry, expired)) = expired {
                entry.run_hook(expired);
                count += 1;
            }
        }
        self.update_next();
        count
    }

    /// Takes a shard's first ready deadline, and inserts it again if it is periodic or has been extended. Returns it if
    /// its hook must run.
    #[inline]
    fn expire_first(&self, shard: &mut LockedWheel, index: usize, now: Times) -> Option<(DeadlinePtr, Expired)> {
        let entry = shard.wheel.peek_ready()?;
        shard.remove(entry);
        let Some(expired) = entry.get().expire(now[self.base(index) as usize]) else {
            shard.insert(entry, entry.span());
            return None;
        };
        if let Some(next_in) = expired.next_in {
            entry.get().step_to(later(now[Base::Monotonic as usize], next_in));
            if self.base(index) == Base::Monotonic {
                shard.insert(entry, entry.span());
            } else {
                // Only the first tick follows the wall clock.
                let mut monotonic = self.shards[0].lock();
                entry.get().shard.store(0, Relaxed);
                monotonic.insert(entry, entry.span());
                self.lower_next(0, entry.span().latest);
            }
        }
        Some((entry, expired))
    }

    fn update_next(&self) {
        for next in &self.next {
            // Acquire pairs with `lower_next`, whose bit in `in_use` we must see if we overwrite its time.
            next.swap(NEVER, Acquire);
        }
        for index in set_bits(self.in_use.load(Relaxed)) {
            let shard = self.shards[index].lock();
            match shard.wheel.next_wake() {
                Some(wake) => self.next[self.base(index) as usize].fetch_min(wake, Relaxed),
                None => self.in_use.fetch_and(!(1 << index), Relaxed),
            };
        }
    }

    /// Makes sure that the poller checks a shard, whose lock the caller holds, no later than `latest`. Returns true if
    /// the polling thread must be woken.
    #[inline]
    fn lower_next(&self, index: usize, latest: u64) -> bool {
        let next = &self.next[self.base(index) as usize];
        if self.in_use.load(Relaxed) & 1 << index == 0 {
            self.in_use.fetch_or(1 << index, Relaxed);
        } else if next.load(Relaxed) <= latest {
            return false;
        }
        // Release pairs with `update_next`.
        next.fetch_min(latest, AcqRel);
        true
    }

    #[inline]
    fn lock_shard_of(&self, deadline: &Deadline) -> SpinGuard<'_, LockedWheel> {
        loop {
            let key = deadline.shard.load(Relaxed);
            let shard = self.shards[self.index(key)].lock();
            if deadline.shard.load(Relaxed) == key {
                return shard;
            }
        }
    }

    /// Locks the shard of `key`, and the deadline's present shard if that is another.
    #[inline]
    fn lock_for_move(
        &self,
        deadline: &Deadline,
        key: u8,
    ) -> (SpinGuard<'_, LockedWheel>, Option<SpinGuard<'_, LockedWheel>>) {
        loop {
            let old_key = deadline.shard.load(Relaxed);
            let (old, new) = (self.index(old_key), self.index(key));
            let higher = (old > new).then(|| self.shards[old].lock());
            let shard = self.shards[new].lock();
            let old_shard = higher.or_else(|| (old < new).then(|| self.shards[old].lock()));
            if deadline.shard.load(Relaxed) == old_key {
                return (shard, old_shard);
            }
        }
    }

    #[inline]
    fn index(&self, key: u8) -> usize {
        let count = self.shards.len() - 1;
        if key == WALL_KEY { count } else { usize::from(key) & (count - 1) }
    }

    #[inline]
    fn base(&self, index: usize) -> Base {
        if index == self.index(WALL_KEY) { Base::Wall } else { Base::Monotonic }
    }
}
