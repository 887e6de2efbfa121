//! From a post to its callback, for an object whose backlog is a count: work, a timer or a wait.
//!
//! 1. A *post* adds one to `QUEUED`. Unless the object is `SCHEDULED` already, it queues the *shared job*, which stands
//!    for the whole count. So a backlog takes no room in the scheduler.
//! 2. The worker that takes that job *claims* one callback. If more are owed it queues the job again before it runs
//!    that one, so a callback that blocks strands nothing.
//! 3. A cancel zeroes the count, and leaves the job to find that out.
//!
//! A serial pool or a limit keeps its order with a job for each post instead. That carries the count of `DISCARDS`, so
//! that a cancel makes it stale.

#![allow(unsafe_code)]

use super::call::Call;
use super::state::{Snapshot, UNLESS_CLOSED, UNLESS_FINALIZED};
use super::{AnyRef, Backlog, Instance, Kind, Ref};
use crate::scheduler::{Admitted, Batch, Job, Order, count_callback, count_no_callback};
use crate::sys::sync::pause;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

/// In a serial pool, this many posts of one object in a row get a job each, and so run in the order of submission. The rest
/// alternate with other callbacks.
const PLACES_IN_A_ROW: u64 = 4;
/// Marks the shared job. No real count of `DISCARDS` equals it.
const SHARED: u64 = 1;

/// The backlog is the count in the state word.
pub(crate) struct Count;

pub(crate) trait Counted: Kind<Backlog = Count> {
    /// One posted callback is to run. `invoke` runs it and its on-return actions, and never unwinds. The object is busy
    /// until this returns, unless the callback disassociates.
    fn run(object: &Ref<Self>, invoke: impl FnOnce(Self::Payload));
}

/// A pool that drops one unrun is shutting down, and so discards the callbacks.
struct ObjectJob {
    object: AnyRef,
    /// `SHARED`, or the `DISCARDS` bits at the time of the post. If those have changed, the job does nothing.
    discards: u64,
}

impl Job for ObjectJob {
    #[inline]
    fn run(self) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is not dropped, so the reference moves.
        unsafe { std::ptr::read(&this.object) }.run(this.discards);
    }
}

impl Drop for ObjectJob {
    fn drop(&mut self) {
        self.object.discard(self.discards == SHARED);
    }
}

/// A callback that has been counted. Dropping this queues its job, if it needs one. That runs no user code, but may
/// start a thread.
#[must_use]
pub(crate) struct Posted(Option<(Admitted<'static>, NewJob, AnyRef)>);

enum NewJob {
    Shared,
    /// The post needs a place of its own. This was the state before it.
    InOrder(Snapshot),
}

impl Drop for Posted {
    #[inline(always)]
    fn drop(&mut self) {
        match self.0.take() {
            Some((admitted, NewJob::Shared, object)) => {
                // SAFETY: the pool outlives `admitted`, even if the job drops its last handle.
                let scheduler = unsafe { &*std::ptr::from_ref(object.scheduler()) };
                let order = Order::Fifo(object.settings().priority);
                scheduler.push(&admitted, order, ObjectJob { object, discards: SHARED });
            }
            // The object is dropped last, since it may be all that keeps the pool.
            Some((admitted, NewJob::InOrder(before), object)) => object.queue_in_order(admitted, before),
            None => {}
        }
    }
}

impl AnyRef {
    /// Owes one more callback, unless the object is closed or its pool shut down. It runs no other code, so it may be
    /// called under a lock.
    #[inline(always)]
    pub(crate) fn post(&self) -> Option<Posted> {
        self.post_unless(UNLESS_CLOSED)
    }

    /// As `post`, but also for a closed object that is not finalized.
    pub(crate) fn post_late(&self) -> bool {
        let (header, is_disassociated) = (self.header(), self.is_disassociated_here());
        if is_disassociated {
            // The object may have gone idle while this callback ran. The callback has kept the closure alive until now.
            header.closure_users.fetch_add(1, Relaxed);
            if !header.state.revive() {
                header.closure_users.fetch_sub(1, Relaxed);
            }
        }
        let is_posted = self.post_unless(UNLESS_FINALIZED).is_some();
        if is_disassociated {
            self.release();
        }
        is_posted
    }

    #[inline(always)]
    fn post_unless(&self, barred: u64) -> Option<Posted> {
        let (scheduler, state) = (self.scheduler(), &self.header().state);
        // A shutdown waits for the shared job, so a post that it stands for needs no admission.
        if !scheduler.refuses() && !scheduler.is_serial() && state.post_if_scheduled(barred) {
            return Some(Posted(None));
        }
        let admitted = scheduler.admit()?;
        let shares = !scheduler.is_serial() && !self.settings().has_limit_or_manual_clock();
        let before = state.post(barred, shares)?;
        let job =
            if shares { (!before.is_scheduled()).then_some(NewJob::Shared) } else { Some(NewJob::InOrder(before)) };
        // SAFETY: it borrows the pool, which the reference beside it keeps.
        let admitted = unsafe { std::mem::transmute::<Admitted<'_>, Admitted<'static>>(admitted) };
        Some(Posted(job.map(|job| (admitted, job, self.clone()))))
    }

    fn job(&self, discards: u64) -> ObjectJob {
        ObjectJob { object: self.clone(), discards }
    }

    #[cold]
    fn queue_in_order(&self, admitted: Admitted<'_>, before: Snapshot) {
        if self.settings().has_limit_or_manual_clock() {
            return self.settings().route(&admitted, self.job(before.discards()));
        }
        let has_place = self.scheduler().streak_of(self.id()).min(before.queued()) < PLACES_IN_A_ROW;
        if has_place || self.header().state.schedule() {
            let job = self.job(if has_place { before.discards() } else { SHARED });
            self.scheduler().push_in_order(&admitted, self.settings().priority, self.id(), job);
        }
    }

    /// Queues the shared job of an object that is `SCHEDULED`. If the pool refuses it, the callbacks are discarded.
    pub(super) fn reschedule(&self) {
        match self.scheduler().admit() {
            Some(admitted) => self.settings().route(&admitted, self.job(SHARED)),
            None => self.discard(true),
        }
    }

    /// Runs a callback on this worker, ahead of its job, if one is owed.
    pub(crate) fn run_now(&self) {
        let state = self.header().state.load();
        if state.queued() > 0 {
            self.run(state.discards());
            count_callback();
        }
    }
}

impl<K: Counted> Backlog<K> for Count {
    #[inline]
    fn run(object: &Ref<K>, discards: u64, closure: impl Fn(&Instance<'_, K::Handle>, K::Payload)) {
        let (any, state) = (object.any(), &object.any().header().state);
        let claimed =
            if discards == SHARED { state.claim_shared() } else { state.claim_unless_stale(discards).then_some(0) };
        let Some(left) = claimed else { return count_no_callback() };
        let mut batch = None;
        if left > 0 {
            any.reschedule();
            any.scheduler().note_backlog(any.settings().priority, left);
            batch = Batch::begin(any.settings().priority);
        }
        let (handle, release) = (object.lend(), || any.release());
        let call = Call::of_callback(any, &release);
        call.enter(|| {
            loop {
                // The kind's own part can drop a user's value.
                any.scheduler()
                    .catch_panic(|| K::run(object, |payload| call.invoke(&*handle, |cx| closure(cx, payload))));
                let batch = batch.as_mut().filter(|_| call.is_associated());
                if batch.and_then(|batch| batch.next(|| claim_next(any).then_some(()))).is_none() {
                    break;
                }
            }
        });
        if call.is_associated() { any.release() } else { any.end_disassociated() }
    }
}

#[inline]
fn claim_next(object: &AnyRef) -> bool {
    let state = &object.header().state;
    state.try_claim_next().unwrap_or_else(|| {
        // Somebody is posting without a break (benchmark `resubmit`).
        if object.scheduler().cores() > 1 {
            pause();
        }
        state.try_claim_next() == Some(true)
    })
}
