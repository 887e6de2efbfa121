//! From a post to its callback, for an object whose backlog is a queue of payloads: I/O, a group's one-off callbacks,
//! or the jobs under a limit.
//!
//! 1. A payload is pushed onto a *shard*. A job for that shard goes to the scheduler, unless the `limit` is reached.
//! 2. The job pops a payload and calls back. Both before and after that, it queues another job if one is wanted.
//! 3. A cancel empties the shards, and leaves the jobs to find that out.
//!
//! A file's object has several shards, chosen by thread, so that workers which keep it busy share no cache line (benchmark
//! `file-io`, on cores that are far apart). The object's own state changes only as a shard does: a shard keeps the object
//! busy while a payload is expected, waiting or running, and holds a reference to it while it is busy or has a job out.

#![allow(unsafe_code)]

use super::call::Call;
use super::{Backlog, Instance, Kind, Ref};
use crate::scheduler::{Admitted, Batch, Job, Order, Priority, count_no_callback, is_expiring_timers};
use crate::sys::sync::{Adaptive, SpinGuard, SpinLock, pause, stripes_for, thread_number};
use crossbeam_utils::CachePadded;
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

/// What an idle shard may keep of the memory that a burst needed.
const SPARE_BYTES: usize = 64 << 10;

/// The backlog is a [`PayloadQueue`].
pub(crate) struct Queue;

pub(crate) trait HasQueue: Kind<Backlog = Queue, Payload: Send> {
    /// One job at a time stands for all the payloads, and may run several. Otherwise each has its own, and so
    /// alternates with other jobs.
    const BATCHES: bool = false;
    /// A manual clock waits for all its jobs.
    const IS_AWAITED: bool = false;
    /// `offer` may refuse a payload when there is no memory to double a long queue.
    const MAY_BE_FULL: bool = false;

    fn queue(&self) -> &PayloadQueue<Self::Payload>;

    /// A payload's own, in place of the object's.
    #[inline]
    fn priority(_payload: &Self::Payload) -> Option<Priority> {
        None
    }
}

pub(crate) struct PayloadQueue<P> {
    /// Shard 0. It is the only one that counts what is expected, unless `spreads_expected`.
    home: SpinLock<Shard<P>>,
    /// None, or a power of two.
    per_thread: Box<[CachePadded<SpinLock<Shard<P>>>]>,
    /// The most callbacks of one shard that run at once.
    limit: u32,
    /// Each thread counts what it expects in its own shard. Any expectation will do for any payload.
    spreads_expected: bool,
}

struct Shard<P> {
    waiting: VecDeque<P>,
    expected: usize,
    running: usize,
    /// Those in the scheduler's queues.
    jobs: usize,
    /// Delivered during a cancel, perhaps by a thread that may not run destructors. The cancel drops them.
    discarded: Vec<P>,
}

impl<P> Shard<P> {
    fn new() -> SpinLock<Self> {
        SpinLock::new(Self { waiting: VecDeque::new(), expected: 0, running: 0, jobs: 0, discarded: Vec::new() })
    }

    #[inline]
    fn is_busy(&self) -> bool {
        self.waiting.len() | self.expected | self.running != 0
    }

    #[inline]
    fn holds_reference(&self) -> bool {
        self.is_busy() || self.jobs != 0
    }

    #[inline]
    fn is_full(&mut self) -> bool {
        self.waiting.len() * size_of::<P>() > SPARE_BYTES && self.waiting.try_reserve(1).is_err()
    }

    #[inline(always)]
    fn for_push(&mut self) -> &mut VecDeque<P> {
        // Most sockets never have two.
        if self.waiting.capacity() == 0 {
            self.waiting.reserve_exact(1);
        }
        &mut self.waiting
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<P> {
        if self.waiting.capacity() * size_of::<P>() > SPARE_BYTES && self.waiting.len() <= self.waiting.capacity() / 64
        {
            self.waiting.shrink_to((2 * self.waiting.len()).max(SPARE_BYTES / size_of::<P>().max(1)));
        }
        self.waiting.pop_front()
    }
}

impl<P> PayloadQueue<P> {
    /// `threads` is how many are likely to post at once.
    pub(crate) fn new(threads: usize) -> Self {
        let count = if threads > 1 { stripes_for(threads) } else { 0 };
        let per_thread = (0..count).map(|_| Shard::new().into()).collect();
        Self { home: Shard::new(), per_thread, limit: u32::MAX, spreads_expected: false }
    }

    /// For payloads that are mostly delivered by the thread that expected them.
    pub(crate) fn spread(threads: usize) -> Self {
        Self { spreads_expected: threads > 1, ..Self::new(threads) }
    }

    /// Its payloads start in order, with at most `limit` running at once. Those that wait hold no thread.
    pub(crate) fn limited(limit: u32) -> Self {
        Self { limit, ..Self::new(1) }
    }

    /// How many payloads are waiting or running.
    pub(super) fn len(&self) -> usize {
        self.indices().map(|index| self.lock(index)).map(|shard| shard.waiting.len() + shard.running).sum()
    }

    fn indices(&self) -> std::ops::RangeInclusive<usize> {
        0..=self.per_thread.len()
    }

    #[inline]
    fn shard(&self, index: usize) -> &SpinLock<Shard<P>> {
        self.per_thread.get(index.wrapping_sub(1)).map_or(&self.home, |shard| shard)
    }

    #[inline]
    fn lock(&self, index: usize) -> SpinGuard<'_, Shard<P>> {
        self.shard(index).lock()
    }

    #[inline]
    fn index_of_this_thread(&self) -> usize {
        self.per_thread.len().checked_sub(1).map_or(0, |mask| 1 + (thread_number() & mask))
    }

    #[inline]
    fn index_to_expect(&self) -> usize {
        if self.spreads_expected { self.index_of_this_thread() } else { 0 }
    }

    /// A shard that expects something, locked.
    #[inline]
    fn find_expecting(&self) -> Option<(usize, SpinGuard<'_, Shard<P>>)> {
        let locked = |index| (index, self.lock(index));
        let is_expecting = |(_, shard): &(usize, SpinGuard<'_, Shard<P>>)| shard.expected > 0;
        Some(locked(self.index_to_expect())).filter(is_expecting).or_else(|| {
            let all = || self.indices().filter(|_| self.spreads_expected).map(locked);
            // Others may have expected behind the first search and taken ahead of it. Only all the locks at once can tell.
            all().find(is_expecting).or_else(|| Vec::from_iter(all()).into_iter().find(is_expecting))
        })
    }
}

/// Counts a payload that is to come. Returns false if the object is finalized or being cancelled.
#[inline]
pub(crate) fn expect<K: HasQueue>(object: &Ref<K>) -> bool {
    let mut shard = object.queue().lock(object.queue().index_to_expect());
    let is_taken = make_busy(object, &shard);
    shard.expected += usize::from(is_taken);
    is_taken
}

/// Undoes one `expect`. Returns false if there is none.
pub(crate) fn undo_expect<K: HasQueue>(object: &Ref<K>) -> bool {
    let Some((index, shard)) = object.queue().find_expecting() else { return false };
    drop(update(object, index, shard, |shard| shard.expected -= 1));
    true
}

/// Queues the callback for an expected payload. If none is expected, hands it back. The expectation may be all that
/// keeps the object alive, provided that something else keeps its pool.
#[inline(always)]
pub(crate) fn deliver<K: HasQueue>(object: &Ref<K>, payload: K::Payload) -> Result<(), K::Payload> {
    let (scheduler, priority) = (object.any().scheduler(), object.any().settings().priority);
    let admitted = scheduler.admit_completion();
    let Some((index, mut shard)) = object.queue().find_expecting() else { return Err(payload) };
    match admitted {
        _ if object.any().is_cancelling() => {
            shard.discarded.push(payload);
            let after = update(object, index, shard, |shard| shard.expected -= 1);
            drop((admitted, after));
        }
        Some(admitted) => {
            shard.expected -= 1;
            shard.for_push().push_back(payload);
            let job = next_job(object, index, &mut shard);
            drop(shard);
            job.into_iter().for_each(|job| job.submit(&admitted));
        }
        None => {
            drop(shard);
            scheduler.drop_on_worker(priority, payload);
            undo_expect(object);
        }
    }
    Ok(())
}

/// Queues the callback for a payload that was not expected, unless `expect` would refuse.
#[inline(always)]
pub(crate) fn post<K: HasQueue>(object: &Ref<K>, payload: K::Payload) {
    let scheduler = object.any().scheduler();
    let (admitted, mut job) = (scheduler.admit_completion(), None);
    let offered = match admitted {
        Some(_) => offer(object, payload, &mut job, VecDeque::push_back),
        None => Err(payload),
    };
    admitted.zip(job).into_iter().for_each(|(admitted, job)| job.submit(&admitted));
    offered.unwrap_or_else(|payload| scheduler.drop_on_worker(object.any().settings().priority, payload));
}

/// The first half of `post`, which starts no thread and runs no user code. The caller submits the `job`.
///
/// Both results are written in place, since copying what has just been written stalls (benchmark `group`).
#[inline(always)]
pub(super) fn offer<K: HasQueue, T>(
    object: &Ref<K>,
    value: T,
    job: &mut Option<ShardJob<K>>,
    push: impl FnOnce(&mut VecDeque<K::Payload>, T),
) -> Result<(), T> {
    let index = object.queue().index_of_this_thread();
    let mut shard = object.queue().lock(index);
    if K::MAY_BE_FULL && shard.is_full() || !make_busy(object, &shard) {
        return Err(value);
    }
    push(shard.for_push(), value);
    if let Some(wanted) = next_job(object, index, &mut shard) {
        *job = Some(wanted);
    }
    Ok(())
}

/// Counts one more callback as running, in a `limited` queue that has one running already.
pub(super) fn add_running<K: HasQueue>(object: &Ref<K>) {
    object.queue().lock(0).running += 1;
}

pub(super) fn remove_running<K: HasQueue>(object: &Ref<K>) {
    drop(update(object, 0, object.queue().lock(0), |shard| shard.running -= 1));
}

/// Undoes every `expect`.
pub(crate) fn undo_all_expects<K: HasQueue>(object: &Ref<K>) {
    object.queue().indices().for_each(|index| discard_shard(object, index, |shard| shard.expected = 0));
}

/// Drops the payloads that wait, and those that came during a cancel.
pub(super) fn discard<K: HasQueue>(object: &Ref<K>) {
    for index in object.queue().indices() {
        discard_shard(object, index, |_| ());
        let discarded = std::mem::take(&mut object.queue().lock(index).discarded);
        drop_payloads(object, discarded);
    }
}

fn discard_shard<K: HasQueue>(object: &Ref<K>, index: usize, change: impl FnOnce(&mut Shard<K::Payload>)) {
    let (payloads, _after) = update(object, index, object.queue().lock(index), |shard| {
        change(shard);
        // They count as running until they are gone, or a callback that ends meanwhile could free the object.
        shard.running += usize::from(!shard.waiting.is_empty());
        std::mem::take(&mut shard.waiting)
    });
    if !payloads.is_empty() {
        drop_payloads(object, payloads);
        drop(update(object, index, object.queue().lock(index), |shard| shard.running -= 1));
    }
}

fn drop_payloads<K: HasQueue>(object: &Ref<K>, payloads: impl IntoIterator<Item = K::Payload>) {
    payloads.into_iter().for_each(|payload| object.any().as_callback(|| drop(payload)));
}

/// Makes the object busy, and takes the reference, as far as a locked shard is about to need that.
#[inline]
fn make_busy<K: HasQueue>(object: &Ref<K>, shard: &Shard<K::Payload>) -> bool {
    if object.any().is_cancelling() || !(shard.is_busy() || object.any().hold()) {
        return false;
    }
    if !shard.holds_reference() {
        std::mem::forget(object.clone());
    }
    true
}

/// Counts another job, if one is wanted.
#[inline]
fn next_job<K: HasQueue>(object: &Ref<K>, index: usize, shard: &mut Shard<K::Payload>) -> Option<ShardJob<K>> {
    let is_covered =
        shard.jobs >= shard.waiting.len() || K::BATCHES && shard.jobs > 0 && !object.any().scheduler().is_serial();
    (!is_covered && shard.jobs + shard.running < object.queue().limit as usize).then(|| {
        let priority = shard.waiting.get(shard.jobs).and_then(K::priority);
        shard.jobs += 1;
        // SAFETY: the copy is never dropped, and the shard's reference stands behind it.
        ShardJob { object: ManuallyDrop::new(unsafe { Ref::from_raw(object.as_ptr()) }), index: index as u32, priority }
    })
}

/// Makes a change that cannot make an idle shard busy, and unlocks it.
#[inline(always)]
fn update<K: HasQueue, R>(
    object: &Ref<K>,
    index: usize,
    mut shard: SpinGuard<'_, Shard<K::Payload>>,
    change: impl FnOnce(&mut Shard<K::Payload>) -> R,
) -> (R, AfterUnlock<K>) {
    let (was_busy, held_reference) = (shard.is_busy(), shard.holds_reference());
    let result = change(&mut shard);
    let (job, is_released) = (next_job(object, index, &mut shard), was_busy && !shard.is_busy());
    let object = match held_reference && !shard.holds_reference() {
        // SAFETY: this is the reference that `make_busy` forgot.
        true => Some(unsafe { Ref::from_raw(object.as_ptr()) }),
        false => (is_released || job.is_some()).then(|| object.clone()),
    };
    (result, AfterUnlock { job, is_released, object })
}

/// Dropping this queues the job, and gives up what the shard no longer needs. That may free the object.
#[must_use]
struct AfterUnlock<K: HasQueue> {
    job: Option<ShardJob<K>>,
    is_released: bool,
    object: Option<Ref<K>>,
}

impl<K: HasQueue> Drop for AfterUnlock<K> {
    #[inline]
    fn drop(&mut self) {
        let Some(object) = self.object.as_ref().map(Ref::any) else { return };
        if let Some(job) = self.job.take()
            && let Some(admitted) = object.scheduler().admit_completion()
        {
            job.submit(&admitted);
        }
        if self.is_released {
            object.release();
        }
    }
}

/// It is counted in its shard, which therefore keeps the object alive.
pub(super) struct ShardJob<K: HasQueue> {
    object: ManuallyDrop<Ref<K>>,
    index: u32,
    priority: Option<Priority>,
}

impl<K: HasQueue> ShardJob<K> {
    /// The caller keeps the pool alive, since the job may end the object before this returns.
    #[inline]
    pub(super) fn submit(self, admitted: &Admitted<'_>) {
        let settings = self.object.any().settings();
        let order = Order::Fifo(self.priority.unwrap_or(settings.priority));
        // SAFETY: as above.
        let scheduler = unsafe { &*std::ptr::from_ref(self.object.any().scheduler()) };
        if K::IS_AWAITED || settings.limit.is_none() && is_expiring_timers() {
            scheduler.push_awaited(admitted, order, self);
        } else if let Some(limit) = settings.limit.clone() {
            limit.push(admitted, settings.priority, self);
        } else {
            scheduler.push(admitted, order, self);
        }
    }
}

impl<K: HasQueue> Job for ShardJob<K> {
    #[inline]
    fn run(self) {
        let this = ManuallyDrop::new(self);
        this.object.any().run(this.index.into());
    }
}

/// A pool that drops a job unrun is shutting down, and so discards the callbacks.
impl<K: HasQueue> Drop for ShardJob<K> {
    fn drop(&mut self) {
        discard_shard(&self.object, self.index as usize, |shard| shard.jobs -= 1);
    }
}

impl<K: HasQueue> Backlog<K> for Queue {
    fn drop_payloads(object: &Ref<K>) {
        discard(object);
    }

    #[inline]
    fn run(object: &Ref<K>, index: u64, closure: impl Fn(&Instance<'_, K::Handle>, K::Payload)) {
        let (any, index, mut left) = (object.any(), index as usize, 0);
        let (payload, after) = update(object, index, object.queue().lock(index), |shard| {
            shard.jobs -= 1;
            shard.pop().inspect(|_| (shard.running, left) = (shard.running + 1, shard.waiting.len()))
        });
        drop(after);
        let Some(mut payload) = payload else { return count_no_callback() };
        let (mut batch, mut popper) = (None, Popper { left, ..Popper::default() });
        if K::BATCHES && left > 0 {
            let priority = K::priority(&payload).unwrap_or(any.settings().priority);
            any.scheduler().note_backlog(priority, left as u64);
            batch = Batch::begin(priority);
        }
        // A callback that disassociates no longer counts as running, and needs a reference of its own.
        let (kept, is_over) = (Cell::new(None), Cell::new(false));
        let release = || {
            kept.set((!is_over.get()).then(|| object.clone()));
            drop(update(object, index, object.queue().lock(index), |shard| shard.running -= 1));
        };
        let call = Call::of_callback(any, &release);
        call.enter(|| {
            loop {
                call.invoke(&*object.lend(), |cx| closure(cx, payload));
                let batch = batch.as_mut().filter(|_| call.is_associated());
                let Some(next) = batch.and_then(|batch| batch.next(|| popper.pop(object.queue(), index))) else {
                    break;
                };
                payload = next;
            }
        });
        is_over.set(true);
        if call.is_associated() { release() } else { any.end_disassociated() }
    }
}

/// Takes the payloads of a batch. Each look at a shard slows a thread that is posting to it without a break (benchmark
/// `group`).
#[derive(Default)]
struct Popper {
    /// How many were waiting after the last pop.
    left: usize,
    pauses: Adaptive,
}

impl Popper {
    #[inline]
    fn pop<P>(&mut self, queue: &PayloadQueue<P>, index: usize) -> Option<P> {
        let shard = queue.shard(index);
        let mut locked = shard.try_lock().unwrap_or_else(|| (pause(), shard.lock()).1);
        if locked.waiting.len() > self.left {
            drop(locked);
            self.pauses.let_batch_build_up(1024, || shard.lock().waiting.len() as u64);
            locked = shard.lock();
        }
        self.left = locked.waiting.len().saturating_sub(1);
        // The previous callback may still count against the limit (`add_running`).
        if locked.jobs + locked.running <= queue.limit as usize { locked.pop() } else { None }
    }
}
