//! A pool's deadlines. They have no thread: whichever thread polls the pool's driver expires them.

#![allow(unsafe_code)]

mod clock;
mod deadline;
#[cfg(all(test, loom))]
mod loom_models;
mod manual;
mod schedule;
mod shards;
mod timeout;
mod wheel;

pub(crate) use deadline::{Deadline, Expiry};
pub(crate) use manual::ManualTime;
pub(crate) use schedule::Stamped;
pub use schedule::{Due, Schedule};
pub use timeout::Timeout;

use clock::{Base, Clock, NEVER, later};
use deadline::DeadlinePtr;
use shards::Shards;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::*, fence};
use std::time::{Duration, Instant};

/// So many expiries at once show that deadlines are falling due faster than a thread can sleep and wake.
const BUSY_BATCH: usize = 4;
/// The next batch then waits this many nanoseconds, which trades a little lateness for most of a core (benchmark
/// `timer-fire`).
const BATCH_INTERVAL: u64 = 80_000;
/// How often, in nanoseconds, the wall clock is read when the system cannot be asked to watch it.
const WALL_CHECK: u64 = 500_000_000;

/// Wakes the polling thread, if an arming needs that, as it is dropped. That may start a thread, so unlock first.
pub(crate) struct WakePoller<'a>(Option<&'a Timers>);

impl Drop for WakePoller<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|timers| (timers.on_earlier)());
    }
}

pub(crate) struct Timers {
    clock: Clock,
    shards: Shards,
    /// The end of the `BATCH_INTERVAL`. Only the polling thread uses it.
    next_batch: AtomicU64,
    /// Called when the next expiry has moved earlier, so that the polling thread plans its sleep again.
    on_earlier: Box<dyn Fn() + Send + Sync>,
}

impl Timers {
    pub fn new(cores: usize, manual: Option<Arc<ManualTime>>, on_earlier: impl Fn() + Send + Sync + 'static) -> Self {
        let (clock, shards) = (Clock::new(manual), Shards::new(cores));
        Self { clock, shards, next_batch: AtomicU64::new(0), on_earlier: Box::new(on_earlier) }
    }

    /// Arms or re-arms. The deadline's expiry function never runs inside the call.
    ///
    /// # Safety
    /// The deadline is armed in this pool only, and stays alive and in place until `disarm_and_wait` returns.
    #[inline]
    pub unsafe fn arm(&self, deadline: NonNull<Deadline>, when: impl Into<Schedule>) -> WakePoller<'_> {
        // SAFETY: the caller's promise.
        unsafe { self.arm_if(deadline, when.into().stamped(), |_| true).1 }
    }

    /// Arms for an owner that has no lock of its own. Returns true if it replaced an expiry that was still to come.
    ///
    /// Unless that expiry is only moved later, `may_arm` is called under the shard's lock, and may refuse. It is told
    /// whether the deadline is in a wheel already.
    ///
    /// # Safety
    /// As `arm`.
    #[inline(always)]
    pub unsafe fn arm_if(
        &self,
        deadline: NonNull<Deadline>,
        when: Stamped,
        may_arm: impl FnOnce(bool) -> bool,
    ) -> (bool, WakePoller<'_>) {
        // SAFETY: the caller's promise.
        let deadline = unsafe { DeadlinePtr::new(deadline) };
        let (was_pending, is_earliest) = self.shards.arm(deadline, &self.clock.timing(when), may_arm);
        (was_pending, WakePoller(is_earliest.then_some(self)))
    }

    /// Returns true if an expiry was still to come. One already taken from the wheel still runs, and is not waited
    /// for, so this may be called under any lock. Any later `may_arm` sees what was written before it.
    #[inline]
    pub fn disarm(&self, deadline: &Deadline) -> bool {
        // SAFETY: the pointer is used only during this call.
        self.shards.disarm(unsafe { DeadlinePtr::new(deadline.into()) })
    }

    /// Disarms, and then calls [`Deadline::wait_for_hook`].
    #[inline]
    pub fn disarm_and_wait(&self, deadline: &Deadline) -> bool {
        let was_pending = self.disarm(deadline);
        deadline.wait_for_hook();
        was_pending
    }

    /// How many timers have an expiry to come.
    pub fn timer_count(&self) -> usize {
        self.shards.timer_count()
    }

    /// How long until `expire` has something to do. Any thread may ask, even while another expires, and then gets zero
    /// until that one has posted everything.
    pub fn time_to_next(&self) -> Option<Duration> {
        let is_due = self.is_due();
        // Pairs with the fence in each post.
        fence(SeqCst);
        let now = [self.clock.monotonic(), self.clock.wall()];
        if is_due { Some(Duration::ZERO) } else { self.shards.time_to_next(now).map(Duration::from_nanos) }
    }

    /// Returns true if there is something to wait for. It may stay true after the last disarm, until the next `expire`.
    #[inline]
    pub fn is_armed(&self) -> bool {
        self.shards.is_armed() && (!self.clock.is_manual() || self.is_due())
    }

    /// Returns true if `expire` has something to do.
    #[inline]
    pub fn is_due(&self) -> bool {
        let (monotonic, wall) = (self.shards.next(Base::Monotonic), self.shards.next(Base::Wall));
        monotonic < NEVER && monotonic.max(self.next_batch.load(Relaxed)) <= self.clock.monotonic()
            || wall < NEVER && wall <= self.clock.wall()
    }

    /// The earliest wall-clock deadline, as the system's time since the epoch.
    pub fn next_wall_time(&self) -> Option<Duration> {
        Some(self.shards.next(Base::Wall))
            .filter(|&wall| wall < NEVER && !self.clock.is_manual())
            .map(Duration::from_nanos)
    }

    /// When the polling thread must wake. With a wall-clock deadline and no alarm for it, that is within `WALL_CHECK`, so
    /// that a change of the clock is noticed.
    pub fn next_wake(&self, has_wall_alarm: bool) -> Option<Instant> {
        if self.clock.is_manual() {
            return self.is_due().then(Instant::now);
        }
        let mut wake = self.shards.next(Base::Monotonic);
        let wall = self.shards.next(Base::Wall);
        if wall < NEVER {
            let left = wall.saturating_sub(self.clock.wall());
            wake = wake.min(later(self.clock.monotonic(), if has_wall_alarm { left } else { left.min(WALL_CHECK) }));
        }
        self.clock.instant(wake.max(self.next_batch.load(Relaxed)))
    }

    /// Runs the expiry hook, which is not user code, of each deadline that is due. One thread at a time may call it.
    pub fn expire(&self) {
        // In this order, a period that starts from a wall-clock time cannot come out short.
        let (wall, monotonic) = (self.clock.wall(), self.clock.monotonic());
        if self.shards.expire([monotonic, wall]) >= BUSY_BATCH && !self.clock.is_manual() {
            self.next_batch.store(monotonic + BATCH_INTERVAL, Relaxed);
        }
    }

    /// Disarms the timers of a pool that has begun to shut down, which frees those that are detached. Their `may_arm`
    /// refuses by now. Other deadlines go on.
    pub fn shut_down(&self) {
        self.shards.disarm_timers();
    }
}
