//! A descriptor's entry among the pool's timers.

#![allow(unsafe_code)]

use crate::scheduler::Handle;
use crate::time::{Deadline, Expiry, WakePoller};
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};
use std::time::Instant;

/// What an alarm calls, on the polling thread.
pub(super) trait Alarmed: Send + Sync {
    fn on_alarm(&self);
}

pub(super) struct Alarm {
    /// Never shared; an `Arc` because, unlike a `Box`, it may move while the timers point into it.
    entry: Arc<Entry>,
    due: Option<Instant>,
}

struct Entry {
    deadline: Deadline,
    pool: Arc<Handle>,
    target: Weak<dyn Alarmed>,
}

impl Alarm {
    pub(super) fn new(pool: &Arc<Handle>, target: Weak<dyn Alarmed>) -> Self {
        Self { entry: Arc::new(Entry { deadline: Deadline::new(expired), pool: pool.clone(), target }), due: None }
    }

    /// Has the target called at `due`, or sooner. Drop the result with no lock held.
    pub(super) fn ring_by<'a>(&mut self, pool: &'a Arc<Handle>, due: Instant) -> Option<WakePoller<'a>> {
        assert!(Arc::ptr_eq(pool, &self.entry.pool), "an alarm stays with its pool");
        self.due.is_none_or(|set| due < set).then(|| {
            self.due = Some(due);
            let deadline = Arc::as_ptr(&self.entry).wrapping_byte_add(offset_of!(Entry, deadline));
            // SAFETY: it points into our allocation, always goes to these timers, and `drop` waits for it.
            unsafe { pool.timers().arm(NonNull::new_unchecked(deadline as *mut Deadline), due) }
        })
    }

    /// Forgets the time that was set. The target does this when it is called.
    pub(super) fn reset(&mut self) {
        self.due = None;
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.entry.pool.timers().disarm_and_wait(&self.entry.deadline);
    }
}

unsafe fn expired(expiry: Expiry<'_>) {
    // SAFETY: this is the pointer from `ring_by`, and the entry lives until `expiry` is dropped.
    let entry = unsafe { expiry.deadline().byte_sub(offset_of!(Entry, deadline)).cast::<Entry>().as_ref() };
    let target = entry.target.upgrade();
    // First, since ours may be the last reference to the target, and so to the alarm.
    drop(expiry);
    target.inspect(|target| target.on_alarm());
}
