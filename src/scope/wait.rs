//! What the owner of a scope does once the body has returned.

use super::deadlock::Waiter;
use super::{Objects, Scope};
use crate::scheduler::{OwnJobs, blocking, may_nest};
use crate::sys::sync::{parking, spin_before_sleep};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

/// How long a worker first sleeps before it looks for jobs that no other thread can run, and how long at most.
const SLEEP: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(64));

impl Scope<'_, '_> {
    /// Returns once nothing that borrows is left. `own_jobs` is there on a worker of the scope's pool.
    ///
    /// It has the C ABI so that it aborts rather than unwinds, which would end the borrows early.
    #[inline(always)]
    pub(super) extern "C" fn wait_for_all(&self, own_jobs: Option<&OwnJobs<'_>>) {
        // With half of its stack used, it leaves its jobs to threads that have more.
        let is_deep = own_jobs.is_some() && !may_nest() && !self.is_indirect;
        if is_deep {
            self.latch.publish_own_count();
            self.wait_for_thieves();
        }
        own_jobs.inspect(|jobs| jobs.run());
        if !is_deep {
            self.latch.publish_own_count();
        }
        if !self.latch.is_clear() || self.objects.get().is_some() {
            self.wait_for_others(own_jobs);
        }
    }

    /// Objects' callbacks can submit, and submitted ones can make and post objects. So the objects are closed only after a
    /// round in which none was active: nothing was queued or running when that round found the latch clear.
    #[inline(never)]
    fn wait_for_others(&self, own_jobs: Option<&OwnJobs<'_>>) {
        let mut is_drained = false;
        loop {
            self.wait_for_jobs(own_jobs);
            let Some(Objects { group, was_active, .. }) = self.objects.get().map(Box::as_ref) else { return };
            if is_drained && !was_active.load(Acquire) {
                return;
            }
            group.members().disarm();
            let waiter = own_jobs.map(|_| Waiter::add(self, true));
            while waiter.as_ref().is_some_and(Waiter::break_deadlock) {}
            let was_posted = group.members().await_idle();
            // Not a whole drain, which would seal and close the objects that a destructor, or its job, makes meanwhile.
            is_drained = !was_active.swap(false, Acquire) && !was_posted && group.members().close_present();
        }
    }

    /// Returns once the latch is clear, or the pool has no thread left to help.
    #[inline(never)]
    fn wait_for_thieves(&self) {
        let (latch, mut sleep) = (&self.latch, SLEEP.0);
        while !latch.is_clear() && !self.scheduler().is_exhausted() {
            blocking(|| parking::park_if(latch.key(), || latch.mark_awaited(), Some(Instant::now() + sleep)));
            sleep = SLEEP.1.min(2 * sleep);
        }
    }

    fn wait_for_jobs(&self, own_jobs: Option<&OwnJobs<'_>>) {
        let (latch, mut sleep) = (&self.latch, SLEEP.0);
        let park = |deadline| parking::park_if(latch.key(), || latch.mark_awaited(), deadline);
        let run_unstarted = || self.unstarted.iter().for_each(|tasks| tasks.run());
        run_unstarted();
        while !spin_before_sleep(|| latch.is_clear()) {
            let Some(own_jobs) = own_jobs else {
                blocking(|| park(None));
                continue;
            };
            let waiter = Waiter::add(self, false);
            // A thief may have blocked with jobs of ours in its queues. While threads can be added, they see to those.
            let finds_own_jobs = || {
                self.unstarted.as_ref().is_some_and(|tasks| tasks.has_any_to_run())
                    || self.scheduler().is_exhausted() && own_jobs.steal(self.has_outside_jobs.load(Relaxed))
            };
            blocking(|| {
                while !park(Some(Instant::now() + sleep)) && !finds_own_jobs() {
                    waiter.break_deadlock();
                    sleep = SLEEP.1.min(2 * sleep);
                }
            });
            drop(waiter);
            own_jobs.run();
            run_unstarted();
        }
    }
}
