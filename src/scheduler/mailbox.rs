//! Jobs for one particular worker of a `raw_pool`. It runs them between other jobs, and also while it waits.
//!
//! No wake-up is lost: a poster adds the job and then takes the lock of the counts to see if the worker is parked, and a
//! worker takes that lock to park and then looks for a job. One that waits for a fork or a scope looks now and then.

use super::Scheduler;
use super::context::with_current;
use super::idle::ParkSlot;
use crate::sys::sync::{Mutex, thread_cell};
use std::collections::VecDeque;
use std::sync::Arc;

pub(super) type BoxedJob = Box<dyn FnOnce() + Send>;

pub(super) struct Mailbox {
    number: usize,
    jobs: Mutex<VecDeque<BoxedJob>>,
    slot: Arc<ParkSlot>,
}

thread_cell!(static OWN: *const Mailbox = std::ptr::null());

impl Mailbox {
    pub(super) fn new(number: usize) -> Arc<Self> {
        Arc::new(Self { number, jobs: Mutex::default(), slot: Arc::default() })
    }

    pub(super) fn post(&self, scheduler: &Scheduler, job: BoxedJob) {
        self.jobs.lock().push_back(job);
        // A busy worker looks when the epoch has changed.
        scheduler.queues.advance_epoch();
        scheduler.wake_this(&self.slot);
    }

    /// Makes it the calling thread's for as long as the guard lives.
    pub(super) fn own(self: &Arc<Self>) -> Owned {
        OWN.set(Arc::as_ptr(self));
        Owned { _mailbox: self.clone() }
    }
}

pub(super) struct Owned {
    _mailbox: Arc<Mailbox>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        OWN.set(std::ptr::null());
    }
}

#[inline]
#[allow(unsafe_code)]
fn with_own<R>(with: impl FnOnce(&Mailbox) -> R) -> Option<R> {
    // SAFETY: it is set only while an `Owned` lives, further up this thread's stack or for good.
    unsafe { OWN.get().as_ref() }.map(with)
}

/// Returns true on a worker of a raw pool.
#[inline]
pub(crate) fn is_raw_worker() -> bool {
    !OWN.get().is_null()
}

pub(super) fn own_number() -> Option<usize> {
    with_own(|own| own.number)
}

#[inline]
pub(super) fn has_job() -> bool {
    with_own(|own| own.jobs.lock().is_empty()) == Some(false)
}

/// Where the calling worker is to park.
pub(super) fn park_slot() -> Option<Arc<ParkSlot>> {
    with_own(|own| own.slot.clone())
}

/// Returns false if the calling thread has no such job.
pub(crate) fn run_one() -> bool {
    let job = with_own(|own| own.jobs.lock().pop_front()).flatten();
    job.and_then(|job| with_current(|pool| pool.run_unrelated(|| pool.catch_panic(job)))).is_some()
}
