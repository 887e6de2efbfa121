//! Running one waiting job within the current one, for a worker of a `raw_pool` that asks for that.

#![allow(unsafe_code)]

use super::context::count_callback;
use super::queue::{Class, Take};
use super::{RawPool, mailbox};

impl RawPool {
    /// Whether a job or fork that this worker has made is waiting.
    pub fn has_own_work(&self) -> bool {
        let has_jobs = |class| self.scheduler.locals.of_worker().is_some_and(|local| local.producer(class).len() > 0);
        has_jobs(Class::Stack) || has_jobs(Class::Normal) || self.scheduler.has_own_fork()
    }

    /// Runs one job or fork, this worker's own if it has one. Returns false if there is none.
    pub fn run_one(&self, may_steal: bool, takes_forks: bool) -> bool {
        let scheduler = &*self.scheduler;
        let Some(local) = scheduler.locals.of_worker() else { return false };
        let (stack, queue) = (local.producer(Class::Stack), local.producer(Class::Normal).queue());
        let steal = |class| {
            let queues = scheduler.queues.select(|queue| queue.class == class);
            queues.iter().any(|queue| self.run_taken(|| queue.take_oldest()))
        };
        // SAFETY: the job is run or dropped at once.
        self.run_taken(|| unsafe { stack.take_newest(None) })
            || queue.is_some_and(|queue| self.run_taken(|| queue.take_oldest()))
            || takes_forks && scheduler.run_own_fork()
            || mailbox::run_one()
            || may_steal && (steal(Class::Stack) || steal(Class::Normal) || takes_forks && scheduler.run_any_fork())
    }

    fn run_taken<'a>(&self, take: impl FnMut() -> Take<'a>) -> bool {
        let (scheduler, mut has_run) = (&self.scheduler, false);
        scheduler.run_unrelated(|| has_run = Take::retry(take).map(|job| scheduler.run_or_discard(job)).is_some());
        if has_run {
            count_callback();
        }
        has_run
    }
}
