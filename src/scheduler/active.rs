//! The run queues that may hold jobs. Workers look only at these, so a thread that has stopped submitting costs nothing.
//!
//! A producer pushes, fences and reads `is_active`. `sweep` clears `is_active`, fences and reads the length. One of the
//! two sees the other, so a queue with a job in it is always active, or about to be.

use super::queue::RunQueue;
use crate::sys::sync::Mutex;
use crate::sys::sync::atomic::{AtomicBool, AtomicU64, Ordering::*, fence};
use crossbeam_utils::CachePadded;
use std::sync::Arc;
use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct ActiveQueues {
    entries: Mutex<Vec<Entry>>,
    /// Changes whenever workers must read the list, or the limits, again. It is all that they read between two jobs.
    epoch: CachePadded<AtomicU64>,
    /// Producers may not be fencing, so `sweep` drops nothing. It changes under the lock.
    is_pinned: AtomicBool,
}

struct Entry {
    queue: Arc<RunQueue>,
    /// For the monitor: the position of the oldest job, and when it was first seen there.
    head: Option<(u64, Instant)>,
}

/// One queue, as the monitor sees it.
pub(super) struct QueueSample {
    pub(super) len: u64,
    /// Jobs that have left it since the last look.
    pub(super) taken: u64,
    /// The time since a look first saw its oldest job in front.
    pub(super) age: Duration,
}

impl ActiveQueues {
    #[inline]
    pub(super) fn epoch(&self) -> u64 {
        // Pairs with the Release in `advance_epoch`.
        self.epoch.load(Acquire)
    }

    pub(super) fn advance_epoch(&self) {
        self.epoch.fetch_add(1, Release);
    }

    /// Call it after each push.
    #[inline]
    pub(super) fn ensure_active(&self, queue: &Arc<RunQueue>) {
        if !queue.is_active().load(Relaxed) {
            self.activate(queue);
        }
    }

    #[cold]
    fn activate(&self, queue: &Arc<RunQueue>) {
        let mut entries = self.entries.lock();
        if !queue.is_active().swap(true, Relaxed) {
            entries.push(Entry { queue: queue.clone(), head: None });
            self.advance_epoch();
        }
        drop(entries);
        // Does for the list what the push's fence did for the job.
        fence(SeqCst);
    }

    pub(super) fn copy_into(&self, queues: &mut Vec<Arc<RunQueue>>) {
        queues.clear();
        queues.extend(self.entries.lock().iter().map(|entry| entry.queue.clone()));
    }

    /// Those that hold a job and are wanted.
    pub(super) fn select(&self, is_wanted: impl Fn(&RunQueue) -> bool) -> Vec<Arc<RunQueue>> {
        let entries = self.entries.lock();
        entries.iter().map(|entry| &entry.queue).filter(|queue| is_wanted(queue) && queue.len() > 0).cloned().collect()
    }

    pub(super) fn jobs(&self) -> u64 {
        self.entries.lock().iter().map(|entry| entry.queue.len()).sum()
    }

    /// Visits each queue that holds a job.
    pub(super) fn for_each_backlog(&self, now: Instant, mut visit: impl FnMut(&Arc<RunQueue>, QueueSample)) {
        for Entry { queue, head } in self.entries.lock().iter_mut() {
            let (len, position) = (queue.len(), queue.taken());
            let taken = head.map_or(0, |(before, _)| position - before);
            *head = head.filter(|_| taken == 0 && len > 0);
            if len > 0 {
                visit(queue, QueueSample { len, taken, age: now - head.get_or_insert((position, now)).1 });
            }
        }
    }

    pub(super) fn set_pinned(&self, is_pinned: bool) {
        let _entries = self.entries.lock();
        self.is_pinned.store(is_pinned, Relaxed);
    }

    /// Drops the empty queues from the list. Returns true if any job is queued.
    pub(super) fn sweep(&self) -> bool {
        let mut entries = self.entries.lock();
        if self.is_pinned.load(Relaxed) {
            return entries.iter().any(|entry| entry.queue.len() > 0);
        }
        let before = entries.len();
        entries.retain(|entry| !try_deactivate(&entry.queue));
        if entries.len() < before {
            shrink(&mut entries);
            self.advance_epoch();
        }
        !entries.is_empty()
    }
}

fn try_deactivate(queue: &RunQueue) -> bool {
    if queue.len() > 0 {
        return false;
    }
    queue.is_active().store(false, Relaxed);
    fence(SeqCst);
    if queue.len() > 0 {
        queue.is_active().store(true, Relaxed);
        return false;
    }
    queue.hides_backlog.store(false, Relaxed);
    queue.trim();
    true
}

/// Frees what a list of queues needed only during a burst.
pub(super) fn shrink<T>(list: &mut Vec<T>) {
    list.shrink_to(64.max(2 * list.len()));
}
