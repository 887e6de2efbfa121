//! A timer's part in the lifecycle: a deadline that posts a callback.
//!
//! The wheel holds a reference to the timer while an expiry is to come, which is what keeps a detached timer alive.

#![allow(unsafe_code)]

use super::Timer;
use super::ticks::Ticks;
use crate::object::{Count, Counted, Kind, Owner, Reason, Ref};
use crate::time::{Deadline, Expiry, Stamped};
use std::cell::Cell;
use std::mem::ManuallyDrop;

thread_local!(pub(super) static MISSED: Cell<u64> = const { Cell::new(0) });

#[repr(transparent)]
pub(super) struct TimerState {
    pub deadline: Deadline,
}

impl TimerState {
    #[inline]
    pub fn new<const NEVER_OVERLAPS: bool>() -> Self {
        Self { deadline: Deadline::for_timer(on_expiry::<NEVER_OVERLAPS>) }
    }

    #[inline]
    fn ticks(&self) -> Ticks<'_> {
        Ticks(&self.deadline.owner_word)
    }
}

impl Ref<TimerState> {
    #[inline(always)]
    pub(super) fn set(&self, schedule: Stamped) -> bool {
        self.ticks().forget();
        // A close or a shutdown first makes `may_arm()` false, and then takes the wheel's lock. So either this call is
        // refused, or the deadline is found and removed.
        let may_arm = |is_inserted: bool| {
            let may_arm = self.any().may_arm();
            if may_arm && !is_inserted {
                std::mem::forget(self.clone());
            }
            may_arm
        };
        // SAFETY: a timer has one pool, and is freed only after its close has called `stop`, when `may_arm` refuses.
        unsafe { self.any().scheduler().timers().arm_if(self.as_ptr().cast(), schedule, may_arm).0 }
    }

    #[inline]
    pub(super) fn stop(&self) -> bool {
        let was_pending = self.any().scheduler().timers().disarm_and_wait(&self.deadline);
        self.ticks().forget();
        if was_pending {
            // SAFETY: the wheel's reference has passed to us.
            drop(unsafe { Self::from_raw(self.as_ptr()) });
        }
        was_pending
    }

    #[inline]
    fn post_tick(&self) {
        // A shutdown accepts a worker's posts, but a timer must not fire once it has begun.
        if !self.any().scheduler().is_shut() {
            // Dropping the `Posted` queues the job.
            drop(self.any().post());
        }
    }
}

/// # Safety
/// The deadline is a timer's.
unsafe fn on_expiry<const NEVER_OVERLAPS: bool>(expiry: Expiry<'_>) {
    // SAFETY: `set` armed a pointer from `as_ptr`. The reference is released only if it is ours.
    let timer = ManuallyDrop::new(unsafe { Ref::<TimerState>::from_raw(expiry.deadline().cast()) });
    let expired = expiry.expired;
    if expired.ticks > 0 && timer.ticks().arrive(expired.ticks, NEVER_OVERLAPS || expired.is_exclusive) {
        timer.post_tick();
    }
    if expired.next_in.is_none() {
        drop((expiry, ManuallyDrop::into_inner(timer)));
    }
}

impl Counted for TimerState {
    #[inline]
    fn run(timer: &Ref<Self>, invoke: impl FnOnce(())) {
        let start = timer.ticks().start();
        MISSED.set(start.missed);
        invoke(());
        if start.is_exclusive && timer.ticks().end() {
            timer.post_tick();
        }
    }
}

impl Kind for TimerState {
    type Handle = Timer;
    type Payload = ();
    type Backlog = Count;

    fn handle(owner: Owner<Self>) -> Timer {
        Timer(owner)
    }

    fn discard(timer: &Ref<Self>, _count: u64) {
        timer.ticks().discard();
    }

    #[inline]
    fn disarm(timer: &Ref<Self>, _: Reason) {
        timer.stop();
    }

    fn begin_cancel(timer: &Ref<Self>) {
        timer.ticks().forget();
    }
}
