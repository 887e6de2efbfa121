//! Putting a job into the right run queue.

#![allow(unsafe_code)]

use super::context::{is_polling, own_pool};
use super::gate::{Admitted, DISCARDING, ENDED, SERIAL, SHUT};
use super::idle::Need;
use super::local::Local;
use super::policy::LONG_QUEUE;
use super::queue::{Class, Job, Producer, RunQueue, Tag};
use super::{Priority, QueueSlot, RETRY, Scheduler, driver};
use crate::error::Error;
use crate::sys::sync::thread;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// The queues of a serial pool, and of threads that have no `Local`.
pub(super) struct SharedFifo {
    producers: [Producer; Class::ALL.len()],
    /// Who queued last, and how many times in a row.
    streak: (usize, u64),
}

impl Default for SharedFifo {
    fn default() -> Self {
        Self { producers: Class::ALL.map(|class| Producer::new(class, false)), streak: (0, 0) }
    }
}

/// Where a job goes among those that the calling thread has queued.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    /// Behind them.
    Fifo(Priority),
    /// The same, but a worker runs its own normal-priority jobs newest first, while they are in cache.
    Any(Priority),
}

impl Order {
    #[inline]
    fn class(self, local: Option<&Local>, tag: Tag) -> Class {
        let (Self::Fifo(priority) | Self::Any(priority)) = self;
        match (priority, self, local.and_then(|local| local.stack_tag.get())) {
            (Priority::High, ..) => Class::High,
            (Priority::Low, ..) => Class::Low,
            (_, Self::Any(_), Some(wanted)) if wanted == Tag::NONE || wanted == tag => Class::Stack,
            (_, Self::Fifo(_), _) if local.is_some() && driver::is_expiring_timers() => Class::Timer,
            _ => Class::Normal,
        }
    }
}

/// Runs even if it is discarded.
struct SystemCall<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for SystemCall<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|call| call());
    }
}

impl Scheduler {
    /// Lets the caller queue, post, arm or start something, unless it is an outsider and a shutdown has begun.
    #[inline]
    pub(crate) fn admit(&self) -> Option<Admitted<'_>> {
        self.generation.assert_own();
        self.gate.enter(self.locals.get(), SHUT, || self.is_own_thread())
    }

    /// As `admit`, for the completion of something that was accepted earlier. A shutdown waits for those.
    #[inline]
    pub(crate) fn admit_completion(&self) -> Option<Admitted<'_>> {
        self.generation.assert_own();
        self.gate.enter(self.locals.get(), ENDED, || self.is_own_thread())
    }

    /// As `admit`, for a caller that wants an error instead of a panic in a forked child. It also does now whatever
    /// could fail in queuing a job of the size of `J`.
    #[inline]
    pub(crate) fn try_admit<J>(&self, order: Order) -> Result<Admitted<'_>, Error> {
        if self.generation.is_inherited() {
            return Err(Error::Inherited);
        }
        let (admitted, bytes) = (self.admit().ok_or(Error::ShutDown)?, Producer::bytes_for::<J>());
        if self.idle.need() == Need::Worker {
            self.add_workers(|_| 1)?;
        }
        let has_room = if let Some(local) = admitted.local.filter(|_| !self.is_serial()) {
            let producer = local.producer(order.class(Some(local), Tag::NONE));
            producer.has_room(bytes) || self.make_room(local, producer, bytes)
        } else {
            let producer = &self.fifo.lock().producers[order.class(None, Tag::NONE) as usize];
            producer.has_room(bytes) || producer.extend()
        };
        if has_room { Ok(admitted) } else { Err(Error::OutOfMemory) }
    }

    /// Returns true if `admit` would fail now.
    #[inline]
    pub(crate) fn refuses(&self) -> bool {
        self.generation.assert_own();
        self.is_shut() && !self.is_own_thread()
    }

    fn is_own_thread(&self) -> bool {
        own_pool().is_some_and(|pool| std::ptr::eq(pool, self))
    }

    /// Waits for room under `max_queued`, if the pool has that limit.
    #[inline]
    pub(crate) fn acquire_slot(&self) -> Option<QueueSlot> {
        self.generation.assert_own();
        self.bound.as_ref().map(|bound| bound.acquire(self))
    }

    /// The same, as a future that holds no thread.
    pub(crate) async fn acquire_slot_async(&self) -> Option<QueueSlot> {
        self.generation.assert_own();
        Some(self.bound.as_ref().filter(|_| !self.refuses())?.acquire_async().await)
    }

    #[inline]
    pub(crate) fn try_acquire_slot(&self) -> Result<Option<QueueSlot>, Error> {
        match &self.bound {
            Some(_) if self.generation.is_inherited() => Err(Error::Inherited),
            Some(_) if self.refuses() => Err(Error::ShutDown),
            bound => bound.as_ref().map(|bound| bound.try_acquire()).transpose(),
        }
    }

    #[inline]
    pub(crate) fn is_bounded(&self) -> bool {
        self.bound.is_some()
    }

    /// Queues a job, or hands it back after a shutdown.
    #[inline]
    pub(crate) fn submit<J: Job + 'static>(&self, order: Order, job: J) -> Result<(), J> {
        let Some(admitted) = self.admit() else { return Err(job) };
        self.push(&admitted, order, job);
        Ok(())
    }

    #[inline]
    pub(crate) fn push(&self, admitted: &Admitted<'_>, order: Order, job: impl Job + 'static) {
        // SAFETY: it borrows nothing.
        unsafe { self.push_borrowing(admitted, order, job) }
    }

    /// # Safety
    /// What the job borrows outlives it.
    #[inline]
    pub(crate) unsafe fn push_borrowing(&self, admitted: &Admitted<'_>, order: Order, job: impl Job) {
        // SAFETY: the caller's promise.
        unsafe {
            match admitted.local.filter(|_| !self.is_serial()) {
                Some(local) => self.push_local(local, order.class(Some(local), job.tag()), job),
                None => self.push_shared(order.class(None, Tag::NONE), 0, job),
            }
        }
    }

    #[inline]
    unsafe fn push_local<J: Job>(&self, local: &Local, class: Class, job: J) {
        let (producer, bytes) = (local.producer(class), Producer::bytes_for::<J>());
        while !producer.has_room(bytes) && !self.make_room(local, producer, bytes) {
            std::thread::sleep(RETRY);
        }
        // SAFETY: the caller's promise.
        self.notify_of_push(unsafe { producer.push(job) });
    }

    /// After a push: fences, lists the queue, and notifies unless somebody is responsible for the job (see `idle`).
    #[inline]
    pub(super) fn notify_of_push(&self, queue: &Arc<RunQueue>) {
        self.idle.fence_after_push();
        self.queues.ensure_active(queue);
        if self.idle.submitter_must_notify() {
            self.notify_of(queue);
        }
    }

    #[cold]
    fn notify_of(&self, queue: &RunQueue) {
        // A quick worker may have the job already, and a polling thread sees to its own.
        let queued = queue.len();
        if queued > 0 && !self.driver.is_polled_by_this_thread() {
            self.notify();
            // Waiting for each woken worker to wake the next would add up (benchmark `latency-blocked`).
            if self.idle.is_eager() && self.idle.wake_searcher(queued).is_some_and(|wakeup| self.wake(wakeup).is_err())
            {
                self.notify_if_needed();
            }
        }
    }

    #[cold]
    unsafe fn push_shared<J: Job>(&self, class: Class, owner: usize, job: J) {
        let mut fifo = self.fifo.lock();
        fifo.streak = (owner, if fifo.streak.0 == owner { fifo.streak.1 + 1 } else { 1 });
        let producer = &fifo.producers[class as usize];
        while !producer.has_room(Producer::bytes_for::<J>()) && !producer.extend() {
            std::thread::sleep(RETRY);
        }
        // SAFETY: the caller's promise.
        let queue = unsafe { producer.push(job) }.clone();
        drop(fifo);
        self.notify_of_push(&queue);
    }

    /// Queues a job in the shared FIFO, and counts it in `owner`'s streak.
    pub(crate) fn push_in_order(&self, _: &Admitted<'_>, priority: Priority, owner: usize, job: impl Job + 'static) {
        // SAFETY: it borrows nothing.
        unsafe { self.push_shared(Order::Fifo(priority).class(None, Tag::NONE), owner, job) }
    }

    /// How many of the last jobs in the shared FIFO were `owner`'s.
    pub(crate) fn streak_of(&self, owner: usize) -> u64 {
        Some(self.fifo.lock().streak).filter(|streak| streak.0 == owner).map_or(0, |streak| streak.1)
    }

    /// Tells the policy that the job which this worker has just queued stands for so many callbacks.
    #[inline]
    pub(crate) fn note_backlog(&self, priority: Priority, callbacks: u64) {
        if callbacks > LONG_QUEUE
            && let Some(local) = self.locals.of_worker()
            && let Some(queue) = local.producer(Order::Fifo(priority).class(None, Tag::NONE)).queue()
        {
            queue.hides_backlog.store(true, Relaxed);
        }
    }

    /// Queues a job that makes blocking system calls and runs no user code. It is never refused or discarded.
    pub(crate) fn submit_system_call(&self, call: impl FnOnce() + Send + 'static) {
        let call = SystemCall(Some(call));
        let admitted = self.admit_completion().filter(|_| !self.idle.is_at_maximum() && !self.is_serial());
        match admitted.as_ref().and_then(|admitted| admitted.local) {
            // The first worker has to be there, or the caller would wait for one.
            Some(local) if self.idle.need() != Need::Worker || self.add_workers(|_| 1).is_ok() => {
                // SAFETY: it borrows nothing.
                unsafe { self.push_local(local, Class::System, move || drop(call)) }
            }
            _ => {
                drop(admitted);
                self.overflow.submit(self, Box::new(move || drop(call)));
            }
        }
    }

    /// Has a worker drop `value` if this thread may not run user code. A pool that discards jobs drops it all the same.
    #[inline]
    pub(crate) fn drop_on_worker<T: Send + 'static>(&self, priority: Priority, value: T) {
        let candidates = [Some(self), own_pool()].into_iter().flatten().filter(|_| is_polling());
        match candidates.into_iter().find_map(|pool| Some((pool, pool.admit_completion()?))) {
            Some((pool, admitted)) => pool.push(&admitted, Order::Fifo(priority), move || drop(value)),
            None => self.catch_panic(|| drop(value)),
        }
    }

    #[inline]
    pub(crate) fn is_shut(&self) -> bool {
        self.gate.is(SHUT)
    }

    #[inline]
    pub(crate) fn is_serial(&self) -> bool {
        self.gate.is(SERIAL)
    }

    #[inline]
    pub(crate) fn is_discarding(&self) -> bool {
        self.gate.is(DISCARDING)
    }

    /// Returns false if there is no memory.
    #[cold]
    fn make_room(&self, local: &Local, producer: &Producer, job_bytes: usize) -> bool {
        /// The backlog, in bytes, at which a submitter yields to the workers, so that its queue stays in cache
        /// (benchmark `submit`).
        const DEEP_BACKLOG: u64 = 256 << 10;
        const YIELDS: u32 = 64;
        /// Segments that a thread fills before it has the monitor look for a stream.
        const STREAM: u32 = 64;
        if local.segments.replace(local.segments.get().wrapping_add(1)) % STREAM == STREAM - 1 {
            self.ensure_ticking();
        }
        if producer.extend_from_free_list() {
            return true;
        }
        let (backlog, doublings) = (producer.len() * job_bytes as u64, &local.backlog_doublings);
        if backlog < DEEP_BACKLOG {
            doublings.set(0);
        } else if backlog >= DEEP_BACKLOG << doublings.get() && !local.is_worker() && !is_polling() {
            let start = Instant::now();
            for _ in (0..YIELDS).take_while(|_| start.elapsed() < RETRY) {
                thread::yield_now();
                if producer.extend_from_free_list() {
                    return true;
                }
            }
            // The jobs are slow or blocked, and yielding will not help for a while.
            doublings.set(doublings.get() + 1);
        }
        producer.extend()
    }
}
