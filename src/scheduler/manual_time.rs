//! What a pool does differently when a test moves its time.

use super::queue::Job;
use super::{Admitted, Order, Scheduler};
use crate::time::ManualTime;
use std::sync::Arc;
use std::time::{Duration, Instant};

impl Scheduler {
    #[inline]
    pub(crate) fn manual_time(&self) -> Option<&Arc<ManualTime>> {
        self.config.manual_time.as_ref()
    }

    /// By the clock that this pool's deadlines follow.
    pub(crate) fn now(&self) -> Instant {
        self.manual_time().map_or_else(Instant::now, |time| time.now())
    }

    /// As `push`, for a job that must end before a manual clock moves on.
    #[inline]
    pub(crate) fn push_awaited(&self, admitted: &Admitted<'_>, order: Order, job: impl Job + 'static) {
        match self.manual_time().map(ManualTime::begin_job) {
            None => self.push(admitted, order, job),
            Some(awaited) => self.push(admitted, order, move || {
                let _awaited = awaited;
                job.run();
            }),
        }
    }

    /// How long until the driver has something to expire.
    pub(crate) fn time_to_next_expiry(&self) -> Option<Duration> {
        self.driver
            .timers
            .get()
            .filter(|_| !self.is_stopping() || self.driver.io.requests.any_undelivered())?
            .time_to_next()
    }

    /// Expires what is due, or wakes the thread that owns the driver to do so.
    pub(crate) fn expire_now(&self) {
        if !self.driver.try_poll() {
            self.driver.io.wake();
            std::thread::yield_now();
        }
        self.notify_if_needed();
    }
}
