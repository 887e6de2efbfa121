//! Lets a worker that waits for some jobs run them itself, and no others.

#![allow(unsafe_code)]

use super::Scheduler;
use super::context::count_callback;
use super::local::Local;
use super::queue::{Class, Tag, Take, Taken};

/// While it lives, the worker's stack takes only jobs with this tag, so that no other job comes to lie on top of them.
pub(crate) struct OwnJobs<'a> {
    scheduler: &'a Scheduler,
    local: &'a Local,
    tag: Tag,
    outer: Option<Tag>,
}

impl<'a> OwnJobs<'a> {
    /// Returns nothing unless the calling thread is a worker of this pool.
    #[inline]
    pub(crate) fn claim_stack(scheduler: &'a Scheduler, tag: Tag) -> Option<Self> {
        let local = scheduler.locals.of_worker()?;
        Some(Self { scheduler, local, tag, outer: local.stack_tag.replace(Some(tag)) })
    }

    /// Runs those on this worker's stack.
    #[inline]
    pub(crate) fn run(&self) {
        // SAFETY: the job is run or dropped at once.
        while let Some(job) = unsafe { self.take() } {
            self.scheduler.run_or_discard(job);
            count_callback();
        }
    }

    /// The newest of those.
    ///
    /// # Safety
    /// As `Producer::take_newest`.
    #[inline]
    pub(crate) unsafe fn take(&self) -> Option<Taken<'a>> {
        // SAFETY: the caller's promise.
        Take::retry(|| unsafe { self.local.producer(Class::Stack).take_newest(Some(self.tag)) })
    }

    /// Moves those in other queues onto this worker's stack. Returns true if there was one. It reads every job there,
    /// so the queues of outside threads, which can be very long, are left out unless they are asked for.
    pub(crate) fn steal(&self, from_outsiders: bool) -> bool {
        let (stack, queues) = (self.local.producer(Class::Stack), &self.scheduler.queues);
        let victims = queues.select(|queue| {
            matches!(queue.class, Class::Normal | Class::Stack) && (queue.is_of_worker || from_outsiders)
        });
        let mut found = false;
        for victim in victims.iter().filter(|victim| !stack.owns(victim)) {
            found |= victim.steal_tagged(self.tag, stack);
        }
        stack.queue().filter(|_| found).inspect(|queue| self.scheduler.notify_of_push(queue)).is_some()
    }
}

impl Drop for OwnJobs<'_> {
    #[inline]
    fn drop(&mut self) {
        self.local.stack_tag.set(self.outer);
    }
}

/// Drops the stale jobs that this worker has queued last. Otherwise they would pile up while it runs tasks by joining.
#[inline]
pub(crate) fn drop_stale_jobs(scheduler: &Scheduler) {
    let Some(local) = scheduler.locals.of_worker() else { return };
    let producer = local.producer(if local.stack_tag.get() == Some(Tag::NONE) { Class::Stack } else { Class::Normal });
    // SAFETY: the job is dropped at once.
    while let Take::Job(job) = unsafe { producer.take_newest(Some(Tag::STALE)) } {
        scheduler.catch_panic(|| drop(job));
    }
}
