//! A run queue: one thread pushes jobs, and any worker takes or steals one at a time.
//!
//! 1. The producer writes a record, and then publishes a new count in `pushed`. It takes no lock.
//! 2. A consumer sets the `LOCKED` bit of `taken`, moves the oldest job out, and clears the bit before it runs the job.
//!    So no job is hidden behind one that blocks.
//! 3. Only one consumer is inside at a time, so a segment can be reused as soon as the front has left it.
//!
//! The producer may also take its newest job back, under the same bit.

#![allow(unsafe_code)]

mod job;
#[cfg(all(test, loom))]
mod loom_models;
mod producer;
mod segment;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use job::{Job, Tag, Taken};
pub(crate) use producer::Producer;

use crate::sys::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use crate::sys::sync::{Mutex, UnsafeCell, spin_wait};
use crossbeam_utils::CachePadded;
use job::Vtable;
use segment::{FreeList, Segment, Word};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool as Hint;

/// The bit of `Front::taken` that a consumer holds. The count is in the bits above.
const LOCKED: u64 = 1;

/// Which of a thread's queues a job goes to. The last four have normal priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    High,
    Low,
    Normal,
    /// Closures that a worker submitted, which it takes back newest first.
    Stack,
    /// Callbacks of timers that have fallen due.
    Timer,
    /// Blocking system calls, which run no user code.
    System,
}

impl Class {
    pub(super) const ALL: [Self; 6] = [Self::High, Self::Low, Self::Normal, Self::Stack, Self::Timer, Self::System];
}

pub(crate) struct RunQueue {
    back: CachePadded<Back>,
    front: CachePadded<Front>,
    free: Mutex<FreeList>,
    pub(super) class: Class,
    pub(super) is_of_worker: bool,
    /// The producer has been dropped.
    is_orphaned: AtomicBool,
    /// One of its jobs stands for a great many callbacks.
    pub(super) hides_backlog: Hint,
}

/// Written by the producer.
struct Back {
    pushed: AtomicU64,
    /// See `ActiveQueues`. It is here because the producer has this cache line anyway.
    is_active: AtomicBool,
}

/// Written by the consumer that holds the lock.
struct Front {
    taken: AtomicU64,
    /// `pushed` when last read, so that the producer's cache line is fetched once for many jobs.
    known: AtomicU64,
    oldest: UnsafeCell<Position>,
}

#[derive(Clone, Copy)]
struct Position {
    segment: *mut Segment,
    word: *mut Word,
}

impl Position {
    const NOWHERE: Self = Self { segment: null_mut(), word: null_mut() };

    fn start_of(segment: *mut Segment) -> Self {
        Self { segment, word: Segment::bounds(segment).0 }
    }
}

// SAFETY: a queue owns its segments and the jobs in them, which are `Send`.
unsafe impl Send for RunQueue {}
// SAFETY: `oldest` is used under the lock, and a record by one thread at a time.
unsafe impl Sync for RunQueue {}

/// What came of trying to take a job.
pub(crate) enum Take<'a> {
    Job(Taken<'a>),
    Empty,
    /// Another consumer is inside.
    Contended,
}

impl<'a> Take<'a> {
    /// Tries again while the queue is contended.
    #[inline]
    pub(super) fn retry(mut take: impl FnMut() -> Self) -> Option<Taken<'a>> {
        let mut attempt = || match take() {
            Self::Job(job) => Some(Some(job)),
            Self::Empty => Some(None),
            Self::Contended => None,
        };
        attempt().unwrap_or_else(|| spin_wait(attempt))
    }
}

impl RunQueue {
    fn new(class: Class, is_of_worker: bool) -> Self {
        let oldest = UnsafeCell::new(Position::NOWHERE);
        Self {
            back: CachePadded::new(Back { pushed: AtomicU64::new(0), is_active: AtomicBool::new(false) }),
            front: CachePadded::new(Front { taken: AtomicU64::new(0), known: AtomicU64::new(0), oldest }),
            free: Mutex::new(FreeList::new()),
            class,
            is_of_worker,
            is_orphaned: AtomicBool::new(false),
            hides_backlog: Hint::new(false),
        }
    }

    #[inline]
    pub(super) fn is_active(&self) -> &AtomicBool {
        &self.back.is_active
    }

    /// How many jobs have left by the front.
    #[inline]
    pub(super) fn taken(&self) -> u64 {
        self.front.taken.load(Relaxed) >> 1
    }

    /// Never too low for a job that was published before the call and has not been taken.
    #[inline]
    pub(super) fn len(&self) -> u64 {
        // Pairs with the Release that unlocks: `pushed` is then no older than what the consumer saw.
        let taken = self.front.taken.load(Acquire) >> 1;
        self.back.pushed.load(Relaxed).saturating_sub(taken)
    }

    /// How many jobs can be taken without reading the producer's cache line.
    #[inline]
    pub(super) fn known_len(&self) -> u64 {
        self.front.known.load(Relaxed).saturating_sub(self.taken())
    }

    /// Returns the count taken so far, unless another consumer is inside.
    #[inline]
    fn lock(&self) -> Option<u64> {
        let seen = self.front.taken.load(Relaxed) & !LOCKED;
        // Pairs with the Release that unlocks, in `job::consume` and `unlock`.
        self.front.taken.compare_exchange(seen, seen | LOCKED, Acquire, Relaxed).ok().map(|_| seen >> 1)
    }

    #[inline]
    fn unlock(&self, taken: u64) {
        self.front.taken.store(taken << 1, Release);
    }

    #[inline(always)]
    pub(super) fn take_oldest(&self) -> Take<'_> {
        if self.known_len() == 0 && self.len() == 0 {
            return Take::Empty;
        }
        let Some(taken) = self.lock() else { return Take::Contended };
        if taken == self.front.known.load(Relaxed) {
            // Pairs with the store in `Producer::publish`, which follows the record.
            let pushed = self.back.pushed.load(Acquire);
            if pushed == taken {
                self.unlock(taken);
                return Take::Empty;
            }
            self.front.known.store(pushed, Relaxed);
        }
        // SAFETY: we hold the lock, and a published record lies at `oldest` or just past the end mark there.
        self.front.oldest.with_mut(|oldest| unsafe {
            let oldest = &mut *oldest;
            let vtable = Vtable::at(oldest.word).unwrap_or_else(|| self.leave_segment(oldest));
            let record = oldest.word;
            oldest.word = record.add(vtable.words);
            lines_ahead(record, vtable).for_each(crate::sys::prefetch_read);
            Take::Job(Taken::new(record, vtable, &self.front.taken, (taken + 1) << 1))
        })
    }

    /// Moves the front into the next segment, and returns the vtable of the first record there.
    ///
    /// # Safety
    /// The caller holds the lock, `oldest` is at an end mark, and a published record follows.
    #[cold]
    unsafe fn leave_segment(&self, oldest: &mut Position) -> &'static Vtable {
        // SAFETY: the producer linked `next` before it published that record. It returns to the old segment only for a
        // record there, and none is left.
        unsafe {
            let emptied = std::mem::replace(oldest, Position::start_of((*oldest.segment).next)).segment;
            self.free.lock().put(emptied);
            Vtable::at(oldest.word).expect("a segment starts with a record")
        }
    }

    /// Moves every job with this tag, wherever it lies, into another queue. Returns true if there was one.
    pub(super) fn steal_tagged(&self, tag: Tag, thief: &Producer) -> bool {
        let (taken, mut found) = (spin_wait(|| self.lock()), false);
        // Pairs with the store in `Producer::publish`.
        let jobs = self.back.pushed.load(Acquire) - taken;
        if jobs > 0 {
            // SAFETY: we hold the lock, so these published records stay where they are, and are ours to change.
            self.front.oldest.with_mut(|oldest| unsafe {
                let mut place = *oldest;
                for _ in 0..jobs {
                    if Vtable::at(place.word).is_none() {
                        place = Position::start_of((*place.segment).next);
                    }
                    let vtable = Vtable::at(place.word).expect("a segment starts with a record");
                    found |= (vtable.tag)(place.word) == tag && thief.push_record(place.word, vtable);
                    place.word = place.word.add(vtable.words);
                }
            });
        }
        self.unlock(taken);
        found
    }

    /// Frees the memory that a backlog left behind, and all of it if no job can come again.
    pub(super) fn trim(&self) {
        // Pairs with the Release in the producer's drop, which follows its last push.
        let is_finished = self.is_orphaned.load(Acquire) && self.len() == 0;
        self.free.lock().trim(usize::from(!is_finished));
        if is_finished && let Some(taken) = self.lock() {
            // SAFETY: we hold the lock, and with no job and no producer nobody reads a segment again.
            unsafe { self.free_segments() };
            self.unlock(taken);
        }
    }

    /// # Safety
    /// The queue is empty for good, and the caller has it alone or holds the lock.
    unsafe fn free_segments(&self) {
        // SAFETY: the chain from the front holds every segment that is not on the free list.
        self.front.oldest.with_mut(|oldest| unsafe {
            let mut segment = oldest.replace(Position::NOWHERE).segment;
            while !segment.is_null() {
                let next = (*segment).next;
                Segment::free(segment);
                segment = next;
            }
        });
    }
}

/// The cache lines that the producer or consumer will need soon. Prefetched, they do not stall its atomic operation.
#[inline]
fn lines_ahead(record: *mut Word, vtable: &Vtable) -> impl Iterator<Item = *const Word> {
    /// Covers a trip to a far core (benchmark `submit`, `closure-256`).
    const AHEAD: usize = 1024;
    const LINE: usize = 64;
    let lines = (vtable.words * size_of::<Word>()).div_ceil(LINE);
    (0..lines).map(move |line| record.cast_const().wrapping_byte_add(AHEAD + line * LINE))
}

impl Drop for RunQueue {
    fn drop(&mut self) {
        if cfg!(loom) {
            // loom cannot see the ordering that an `Arc` gives.
            self.front.taken.fetch_add(0, Acquire);
        }
        while let Take::Job(job) = self.take_oldest() {
            drop(job);
        }
        // SAFETY: it is empty, and nobody else has it.
        unsafe { self.free_segments() }
    }
}
