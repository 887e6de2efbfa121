//! The ways in which a task comes to be started: through a run queue, or on the thread that joins it.

use super::state::{RawTask, Scoping};
use crate::object::one_off::Queued;
use crate::object::{Limit, Settings};
use crate::scheduler::{Job, Order, Scheduler, Tag};
use crate::scheduler::{count_callback, count_no_callback, drop_stale_jobs, may_nest, with_current};
use std::sync::Arc;

/// Dropping it unrun cancels the task, unless that has started. The tag is its scope's, if it has one.
pub(crate) struct TaskJob(pub(crate) Option<RawTask>, pub(crate) Tag);

impl Job for TaskJob {
    #[inline]
    fn run(mut self) {
        if !self.0.take().is_some_and(|task| task.start(true)) {
            count_no_callback();
        }
    }

    /// It keeps a scope's tag when it is stale, or it would hide the owner's other jobs from it.
    #[inline]
    fn tag(&self) -> Tag {
        if self.1 == Tag::NONE && self.0.as_ref().is_some_and(|task| task.has_started()) { Tag::STALE } else { self.1 }
    }
}

impl Drop for TaskJob {
    #[inline]
    fn drop(&mut self) {
        _ = self.0.take().is_some_and(|task| !task.has_started() && task.start(false));
    }
}

impl RawTask {
    /// Queues `job`, which is another reference to this task.
    #[inline]
    pub(crate) fn queue(&self, settings: &Arc<Settings>, job: Self) {
        let job = TaskJob(Some(job), Tag::NONE);
        let Some(admitted) = settings.scheduler.admit() else { return };
        if !self.needs_object {
            return match &settings.limit {
                None => settings.scheduler.push(&admitted, Order::Any(settings.priority), job),
                Some(limit) => limit.push(&admitted, settings.priority, job),
            };
        }
        // An object of its own, even in a group, so that a joiner can run it.
        let queued = Queued::new(settings, |_| job.run());
        drop(admitted);
        let mut object = Some(queued.finish());
        self.with_links(|links| links.object = object.take());
    }

    /// Runs the task on this thread, if it has not started and this thread may.
    pub(crate) fn try_run_inline(&self) {
        if self.has_started() || self.generation.is_inherited() {
            return;
        }
        let may_run_on = |own: &Scheduler| {
            // Under a limit it needs a place, which a joiner that has one lends it.
            let is_executor =
                if self.is_limited { Limit::is_held(self.executor as usize) } else { own.id() == self.executor };
            // A scope's recursion goes on as long as the stack lasts, if no other thread can take over.
            let must_nest = || self.scoping != Scoping::None && (self.is_limited || own.is_exhausted());
            is_executor.then(|| !own.is_discarding() && (may_nest() || must_nest()))
        };
        if with_current(may_run_on).flatten().unwrap_or(self.scoping == Scoping::AnyThread) {
            crate::cancel::apart(|| {
                if self.needs_object {
                    self.with_links(|links| links.object.clone()).flatten().inspect(|object| object.run_now());
                } else if self.clone().start(true) {
                    count_callback();
                }
            });
            with_current(drop_stale_jobs);
        }
    }
}
