//! The submitting end of a run queue.

#![allow(unsafe_code)]

use super::job::{self, Boxed, Job, LARGEST_INLINE, Tag, Taken, Vtable};
use super::segment::{Segment, Word};
use super::{Class, Position, RunQueue, Take, lines_ahead};
use crate::sys::sync::atomic::Ordering::*;
use std::cell::{Cell, OnceCell};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

/// The one handle that adds to a queue. It is not `Sync`, which is what makes the producer single.
pub(crate) struct Producer {
    /// Made with the first segment, since a thread uses few of its classes.
    queue: OnceCell<Arc<RunQueue>>,
    segment: Cell<*mut Segment>,
    next: Cell<*mut Word>,
    /// The segment's last word, which is kept for the end mark.
    limit: Cell<*mut Word>,
    /// A copy of the queue's count, since reading that could miss the cache.
    pushed: Cell<u64>,
    class: Class,
    is_of_worker: bool,
}

// SAFETY: the pointers are into segments that `queue` owns.
unsafe impl Send for Producer {}

impl Producer {
    pub(crate) fn new(class: Class, is_of_worker: bool) -> Self {
        let (segment, next, limit) = (Cell::new(null_mut()), Cell::new(null_mut()), Cell::new(null_mut()));
        Self { queue: OnceCell::new(), segment, next, limit, pushed: Cell::new(0), class, is_of_worker }
    }

    #[inline]
    pub(crate) fn queue(&self) -> Option<&Arc<RunQueue>> {
        self.queue.get()
    }

    pub(crate) fn owns(&self, queue: &RunQueue) -> bool {
        self.queue().is_some_and(|own| std::ptr::eq(&**own, queue))
    }

    #[inline]
    pub(crate) fn len(&self) -> u64 {
        self.queue().map_or(0, |queue| queue.len())
    }

    /// Jobs pushed, less those taken back.
    #[inline]
    pub(crate) fn pushed(&self) -> u64 {
        self.pushed.get()
    }

    /// How much of the queue a `J` takes.
    #[inline]
    pub(crate) const fn bytes_for<J>() -> usize {
        size_of::<Word>()
            * if size_of::<J>() > LARGEST_INLINE { job::words_for::<Boxed<J>>() } else { job::words_for::<J>() }
    }

    #[inline]
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        self.limit.get().addr() - self.next.get().addr() >= bytes
    }

    /// Publishes `job`. Panics unless it [has room](Self::has_room).
    ///
    /// # Safety
    /// What the job borrows outlives it.
    #[inline]
    pub(crate) unsafe fn push<J: Job>(&self, job: J) -> &Arc<RunQueue> {
        if size_of::<J>() > LARGEST_INLINE { self.push_inline(Boxed(Box::new(job))) } else { self.push_inline(job) }
    }

    #[inline]
    fn push_inline<J: Job>(&self, job: J) -> &Arc<RunQueue> {
        assert!(size_of::<J>() <= LARGEST_INLINE && self.has_room(Self::bytes_for::<J>()));
        // SAFETY: the record fits, and no consumer reads past `pushed`.
        unsafe {
            job::write(self.next.get(), job);
            self.publish(Vtable::of::<J>())
        }
    }

    /// Takes over a record of another queue. Returns false if there is no memory.
    ///
    /// # Safety
    /// As [`Vtable::relocate`].
    pub(super) unsafe fn push_record(&self, record: *mut Word, vtable: &Vtable) -> bool {
        let fits = self.has_room(vtable.words * size_of::<Word>()) || self.extend();
        if fits {
            // SAFETY: the caller's promise, and as in `push_inline`.
            unsafe {
                vtable.relocate(record, self.next.get());
                self.publish(vtable);
            }
        }
        fits
    }

    /// # Safety
    /// A record with this vtable has been written at `next`.
    #[inline]
    unsafe fn publish(&self, vtable: &Vtable) -> &Arc<RunQueue> {
        // SAFETY: there is a segment, so there is a queue.
        let (queue, record) = (unsafe { self.queue().unwrap_unchecked() }, self.next.get());
        self.next.set(record.wrapping_add(vtable.words));
        lines_ahead(record, vtable).for_each(crate::sys::prefetch_write);
        self.pushed.set(self.pushed.get() + 1);
        // Pairs with the Acquire in `RunQueue::take_oldest`.
        queue.back.pushed.store(self.pushed.get(), Release);
        queue
    }

    /// Moves to an empty segment that the queue already has. Returns false if there is none.
    pub(crate) fn extend_from_free_list(&self) -> bool {
        let (Some(queue), Some(current)) = (self.queue(), NonNull::new(self.segment.get())) else { return false };
        // SAFETY: the segment that we write in is alive, and only we write its link.
        let linked = NonNull::new(unsafe { (*current.as_ptr()).next });
        let segment = linked.or_else(|| queue.free.lock().take());
        segment.map(|segment| self.link(segment.as_ptr())).is_some()
    }

    /// Moves to an empty segment, which has room for any job. Returns false if there is no memory.
    pub(crate) fn extend(&self) -> bool {
        self.extend_from_free_list() || Segment::allocate().map(|segment| self.link(segment.as_ptr())).is_some()
    }

    /// `segment` is empty and ours.
    fn link(&self, segment: *mut Segment) {
        let queue = self.queue.get_or_init(|| Arc::new(RunQueue::new(self.class, self.is_of_worker)));
        let (previous, start) = (self.segment.get(), Position::start_of(segment));
        // SAFETY: consumers read none of this until a later `push` publishes it. The one exception would be `oldest`,
        // but nobody gets as far as that in a queue that has never had a job.
        unsafe {
            if self.next.get() == Segment::bounds(previous).0 {
                // The current segment is still empty, and a segment must start with a record.
                if segment != (*previous).next {
                    queue.free.lock().put(segment);
                }
                return;
            }
            (*segment).previous = previous;
            (*segment).next = null_mut();
            if previous.is_null() {
                queue.front.oldest.with_mut(|oldest| *oldest = start);
            } else {
                job::write_end(self.next.get());
                (*previous).end = self.next.get();
                (*previous).next = segment;
            }
        }
        self.move_to(segment, start.word);
    }

    fn move_to(&self, segment: *mut Segment, next: *mut Word) {
        self.segment.set(segment);
        self.next.set(next);
        self.limit.set(Segment::bounds(segment).1.wrapping_sub(1));
    }

    /// Takes back the newest job, or with a `tag`, only if it has that one.
    ///
    /// # Safety
    /// Nothing is pushed until the job has been run or dropped: a push would overwrite it.
    #[inline]
    pub(crate) unsafe fn take_newest(&self, tag: Option<Tag>) -> Take<'_> {
        let Some(queue) = self.queue().filter(|queue| queue.taken() != self.pushed.get()) else { return Take::Empty };
        let Some(taken) = queue.lock() else { return Take::Contended };
        if taken == self.pushed.get() {
            queue.unlock(taken);
            return Take::Empty;
        }
        // SAFETY: we hold the lock and a job remains, so its record ends at `next`, or at the end of the previous
        // segment if ours is empty.
        unsafe {
            if self.next.get() == Segment::bounds(self.segment.get()).0 {
                self.step_back(queue);
            }
            let vtable = Vtable::at(self.next.get().sub(1)).unwrap_unchecked();
            let record = self.next.get().sub(vtable.words);
            if tag.is_some_and(|tag| tag != (vtable.tag)(record)) {
                queue.unlock(taken);
                return Take::Empty;
            }
            self.next.set(record);
            self.pushed.set(self.pushed.get() - 1);
            // The lock orders these for consumers. Release keeps the records before it published.
            queue.back.pushed.store(self.pushed.get(), Release);
            queue.front.known.store(self.pushed.get(), Relaxed);
            Take::Job(Taken::new(record, vtable, &queue.front.taken, taken << 1))
        }
    }

    /// Returns to the previous segment. The empty one stays linked, for a stack that hovers at the border.
    ///
    /// # Safety
    /// The caller holds the lock, and the previous segment still has a job.
    #[cold]
    unsafe fn step_back(&self, queue: &RunQueue) {
        let empty = self.segment.get();
        // SAFETY: the front has not passed that job, so it has not given up its segment or reached the later ones.
        unsafe {
            let beyond = std::mem::take(&mut (*empty).next);
            if !beyond.is_null() {
                queue.free.lock().put(beyond);
            }
            let previous = (*empty).previous;
            self.move_to(previous, (*previous).end);
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        // Pairs with the Acquire in `RunQueue::trim`.
        self.queue().inspect(|queue| queue.is_orphaned.store(true, Release));
    }
}
