//! The requests of one descriptor, from their start to the *sink*, which is the closure that receives each `Completion`.
//! One lock covers them and the backend's [`Source`].
//!
//! 1. `try_now` makes the call on the spot, if the request is first in line. Most end there.
//! 2. `enqueue` adds it to the [`Queue`] of its direction.
//! 3. `step` gives the queue's next request to `Source::advance`. A stream's stays there until `ready` brings an event.
//!    A file's is *offloaded*: its operation goes to a [`blocking`] job, or to the reactor, which calls `complete`.
//! 4. `end` takes the request out of the queue, so it ends only once.
//! 5. `deliver` calls the sink, with no lock held.
//!
//! [`abort`] has the other ways out, and [`closing`] what is left to do after a close.

mod abort;
mod alarm;
mod blocking;
mod closing;
mod queue;
#[cfg(all(test, not(loom)))]
mod tests;

use super::completion::{Completion, Started};
use super::request::RequestId;
use crate::backend::{
    BUDGET, Client, Direction, Listener, Offloaded, Op, Operation, Poll, Progress, Source, Stoppable, file,
};
use crate::scheduler::{Handle, Priority, is_polling};
use crate::sys::descriptor::Descriptor;
use crate::sys::fork::Generation;
use crate::sys::interest::Interest;
use crate::sys::kind::Kind;
use crate::sys::sync::{Mutex, MutexGuard};
use crate::sys::transfer;
use alarm::Alarm;
use blocking::Batch;
#[cfg(unix)]
pub(crate) use closing::linger;
use closing::{Exchange, Input, Lingering};
use queue::Queue;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

/// Its owner must [`close`](Self::close) it, or the reactor would keep it alive.
pub(super) struct DescriptorState<T: Send + 'static> {
    this: Weak<Self>,
    kind: Kind,
    pub generation: Generation,
    /// Set under the lock. Only a file's first try reads it without.
    closed: AtomicBool,
    /// Set before the first request.
    sink: OnceLock<Box<dyn Fn(Completion<T>) + Send + Sync>>,
    inner: Mutex<Inner<T>>,
}

pub(super) struct Inner<T: Send + 'static> {
    queues: [Queue<T>; 2],
    /// It keeps the descriptor open, until the state is closed and has no request left.
    source: Option<Source>,
    /// In an `Arc` of its own, so that requests do not touch a count that the whole pool shares.
    pool: Arc<Handle>,
    /// The key under which the pool's shutdown finds a stream, once that has had to wait.
    shutdown_key: Option<usize>,
    last_number: u64,
    /// The requests up to this number follow a write that was cut short. They fail, or the peer would read them as its
    /// remainder. With `None` they go on, as after `CancelIoEx`.
    last_behind_partial: Option<u64>,
    exchange: Exchange,
    alarm: Option<Alarm>,
    /// The pool is shutting down gracefully, so the stream takes no more reads.
    only_writes: bool,
    /// The bytes of the writes that have ended, modulo the size of the type.
    written: usize,
    /// While a closed stream's writes go on: the last `write_progress`, and when it was first seen.
    progress: Option<(usize, Instant)>,
    input: Input,
    lingering: Option<Box<Lingering<T>>>,
    batch: Option<Box<Batch<T>>>,
}

type Locked<'a, T> = MutexGuard<'a, Inner<T>>;

impl<T: Send + 'static> DescriptorState<T> {
    pub fn new(pool: &Handle, descriptor: &Arc<Descriptor>, fails_behind_partial: bool) -> Arc<Self> {
        pool.generation.assert_own();
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            this: this.clone(),
            kind: descriptor.kind,
            generation: Generation::default(),
            closed: AtomicBool::new(false),
            sink: OnceLock::new(),
            inner: Mutex::new(Inner {
                queues: [Queue::new(), Queue::new()],
                source: Some(Source::new(descriptor.clone(), this.clone())),
                pool: Arc::new(pool.clone()),
                shutdown_key: None,
                last_number: 0,
                last_behind_partial: fails_behind_partial.then_some(0),
                exchange: Exchange::Idle,
                alarm: None,
                only_writes: false,
                written: 0,
                progress: None,
                input: Input::Unclaimed,
                lingering: None,
                batch: None,
            }),
        })
    }

    pub fn set_sink(&self, sink: impl Fn(Completion<T>) + Send + Sync + 'static) {
        self.sink.get_or_init(|| Box::new(sink));
    }

    pub fn in_flight(&self) -> usize {
        self.inner.lock().len()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    /// Returns the result of a request that ends at once. The outer `Err` is no failure, but the lock for `enqueue`.
    #[inline]
    pub fn try_now(&self, descriptor: &Descriptor, op: &mut Op) -> Result<io::Result<()>, Locked<'_, T>> {
        if let refused @ Err(_) = op.validate(descriptor) {
            return Ok(refused);
        }
        if self.is_file() && !self.is_closed() {
            let is_empty = matches!(op.operation, Operation::Read | Operation::Write) && op.buffers_exhausted();
            if is_empty || op.operation == Operation::Readable {
                return Ok(Ok(()));
            }
            if let Some(result) = file::try_now(descriptor, op) {
                return Ok(result);
            }
        }
        let (mut inner, direction) = (self.inner.lock(), op.direction(self.kind));
        if op.operation == Operation::Read && inner.input == Input::Unclaimed {
            inner.input = Input::Ours;
        }
        if self.is_closed() || inner.only_writes && direction == Direction::In {
            return Ok(Err(op.refuse(descriptor)));
        }
        let is_first = !self.is_file() && inner.queue(direction).len() == 0;
        let result = is_first.then(|| inner.source().try_now(op)).flatten();
        inner.exchange.note(self.kind, op, true);
        result.ok_or(inner)
    }

    /// Accepts a request that `try_now` could not end. It is done at once if the pool refuses it or the backend ends
    /// it.
    #[inline(always)]
    pub fn enqueue(&self, mut inner: Locked<'_, T>, mut op: Op, value: T) -> Started<T> {
        let pool = inner.pool.clone();
        // A shutdown waits for this guard, and then finds the request counted and the stream listed.
        let Some(_admitted) = pool.admit() else {
            let refusal = op.refuse(&inner.source().descriptor);
            return Started::Done(Completion::new(&mut op, Err(refusal), value));
        };
        let discards_if_shutting_down = self.list_for_shutdown(&mut inner).or(inner.only_writes.then_some(false));
        pool.backend().requests.note_started(1);
        inner.last_number += 1;
        let (direction, number, mut budget) = (op.direction(self.kind), inner.last_number, op.budget);
        let deadline = op.timeout.and_then(|timeout| pool.now().checked_add(timeout));
        let is_next = inner.queue(direction).push(number, op, value, deadline);
        let step = if is_next { self.step(&mut inner, direction, &mut budget) } else { None };
        match step {
            Some((index, Progress::Done(result))) => {
                let completion = self.end(&mut inner, direction, index, result, &pool);
                pool.backend().note_delivered(1);
                return Started::Done(completion);
            }
            Some((index, Progress::NeedsThread)) => {
                let offloaded = self.offload(&mut inner, direction, index);
                self.unlock_with_alarm(inner, deadline);
                self.submit(offloaded, &pool);
            }
            _ => {
                self.unlock_with_alarm(inner, deadline);
                step.inspect(|_| pool.ensure_polling());
            }
        }
        discards_if_shutting_down.into_iter().for_each(|discard| self.shut_down(discard));
        Started::Pending(RequestId(Some((direction, number))))
    }

    /// Steps through the queue as far as it goes. Whoever makes room in one calls it.
    fn advance<'a>(&'a self, mut inner: Locked<'a, T>, direction: Direction, mut budget: usize) {
        while let Some((index, progress)) = self.step(&mut inner, direction, &mut budget) {
            let (pool, has_more) = (inner.pool.clone(), inner.queue(direction).len() > 1);
            match progress {
                Progress::Done(result) => {
                    let completion = self.end(&mut inner, direction, index, result, &pool);
                    self.unlock(inner);
                    self.deliver(completion, &pool);
                }
                Progress::NeedsThread => {
                    let offloaded = self.offload(&mut inner, direction, index);
                    drop(inner);
                    self.submit(offloaded, &pool);
                }
                Progress::Pending => {
                    drop(inner);
                    return pool.ensure_polling();
                }
            }
            if !has_more {
                return;
            }
            inner = self.inner.lock();
        }
    }

    /// Takes the queue's next request as far as it goes without waiting, and returns its index too.
    #[inline(always)]
    fn step(&self, inner: &mut Inner<T>, direction: Direction, budget: &mut usize) -> Option<(usize, Progress)> {
        let index = inner.queue(direction).next(self.kind)?;
        if inner.is_behind_partial(direction, index) {
            let error = io::Error::new(ErrorKind::ConnectionAborted, "the write before it was cut short");
            return Some((index, Progress::Done(Err(error))));
        } else if self.is_file() {
            return Some((index, Progress::NeedsThread));
        }
        let (op, source) = (&mut inner.queues[direction as usize][index].op, inner.source.as_mut()?);
        op.budget = *budget;
        let progress = source.advance(inner.pool.backend(), op);
        *budget = op.budget;
        Some((index, progress))
    }

    fn offload(&self, inner: &mut Inner<T>, direction: Direction, index: usize) -> Offloaded {
        let (mut op, pool) = (Op::blank(), inner.pool.clone());
        let number = inner.queue(direction).offload(index, self.kind, pool, &mut op);
        Offloaded { op, number, descriptor: inner.source().descriptor.clone(), client: self.shared() }
    }

    fn submit(&self, offloaded: Offloaded, pool: &Arc<Handle>) {
        match file::submit(pool.backend(), offloaded) {
            None => pool.ensure_polling(),
            Some(offloaded) => self.submit_blocking(offloaded, pool),
        }
    }

    /// Each completion comes with the pool that counts it.
    fn deliver_and_advance(
        &self,
        mut inner: Locked<'_, T>,
        direction: Direction,
        ended: impl IntoIterator<Item = (Completion<T>, Arc<Handle>)>,
    ) {
        let has_more = inner.queue(direction).next(self.kind).is_some();
        self.unlock(inner);
        ended.into_iter().for_each(|(completion, pool)| self.deliver(completion, &pool));
        if has_more {
            self.advance(self.inner.lock(), direction, BUDGET);
        }
    }

    /// After the last request of a closed state this may close the descriptor, which the sink can then rely on.
    #[inline]
    fn unlock(&self, mut inner: Locked<'_, T>) {
        if self.is_closed() && inner.len() == 0 {
            let source = inner.source.take();
            drop(inner);
            drop(source);
        }
    }

    #[inline(always)]
    fn end(
        &self,
        inner: &mut Inner<T>,
        direction: Direction,
        index: usize,
        result: io::Result<()>,
        pool: &Handle,
    ) -> Completion<T> {
        let op = &inner.queues[direction as usize][index].op;
        let was_stopped = |error: &io::Error| transfer::is_aborted(error) || error.kind() == ErrorKind::TimedOut;
        if result.as_ref().is_err_and(was_stopped) && op.has_unwritten() {
            inner.source.iter().for_each(|source| source.descriptor.reset_on_close());
            let is_bytes = matches!(self.kind, Kind::ByteSocket | Kind::Pipe | Kind::Special);
            if is_bytes && (op.transferred > 0 || !op.is_exact) {
                inner.last_behind_partial = inner.last_behind_partial.and(Some(inner.last_number));
            }
        }
        if direction == Direction::Out {
            inner.written = inner.written.wrapping_add(op.transferred);
        }
        inner.exchange.note(self.kind, op, false);
        pool.backend().requests.note_ended(1);
        inner.queue(direction).remove(index, result)
    }

    #[inline(always)]
    fn deliver(&self, completion: Completion<T>, pool: &Handle) {
        let sink = self.sink.get().expect("it is set before the first request");
        // The thread that we are on has other requests to look after.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| sink(completion))) {
            pool.report_panic(panic);
        }
        pool.backend().note_delivered(1);
    }

    /// Lists a stream with its pool. If that is shutting down already, returns whether it discards.
    #[inline]
    fn list_for_shutdown(&self, inner: &mut Inner<T>) -> Option<bool> {
        if self.is_file() || inner.shutdown_key.is_some() {
            return None;
        }
        let listed = inner.pool.backend().requests.list(self.this.clone());
        inner.shutdown_key = listed.ok();
        listed.err()
    }

    #[inline]
    fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is only reached through its `Arc`")
    }
}

impl<T: Send + 'static> Inner<T> {
    #[inline]
    fn len(&self) -> usize {
        self.queues.iter().map(Queue::len).sum()
    }

    #[inline]
    fn queue(&mut self, direction: Direction) -> &mut Queue<T> {
        &mut self.queues[direction as usize]
    }

    #[inline]
    fn source(&mut self) -> &mut Source {
        self.source.as_mut().expect("it is open, or has a request")
    }

    #[inline]
    fn is_behind_partial(&self, direction: Direction, index: usize) -> bool {
        direction == Direction::Out && Some(self.queues[direction as usize][index].number) <= self.last_behind_partial
    }
}

impl<T: Send + 'static> Listener for DescriptorState<T> {
    fn ready(&self, ready: Interest, poll: Poll) {
        for direction in [Direction::Out, Direction::In].into_iter().filter(|it| ready.contains(it.interest())) {
            let mut inner = self.inner.lock();
            let is_awaited = inner.queue(direction).len() > 0;
            if inner.source.as_mut().is_some_and(|source| source.note_event(direction, ready, poll, is_awaited)) {
                self.advance(inner, direction, poll.budget);
            }
        }
    }
}

impl<T: Send + 'static> Client for DescriptorState<T> {
    fn complete(&self, mut offloaded: Offloaded, result: Option<io::Result<()>>) {
        let (mut inner, direction) = (self.inner.lock(), offloaded.op.direction(self.kind));
        let Some(result) = result else {
            let pool = inner.queue(direction).pool_of(offloaded.number);
            drop(inner);
            return self.submit_blocking(offloaded, &pool);
        };
        let (index, pool) = inner.queue(direction).take_back(offloaded.number, &mut offloaded.op);
        drop(offloaded);
        let completion = self.end(&mut inner, direction, index, result, &pool);
        self.deliver_and_advance(inner, direction, [(completion, pool)]);
    }
}

impl<T: Send + 'static> Drop for DescriptorState<T> {
    fn drop(&mut self) {
        let inner = self.inner.lock();
        let (pool, key) = (inner.pool.clone(), inner.shutdown_key);
        drop(inner);
        key.into_iter().for_each(|key| pool.backend().requests.unlist(key));
        // What the sink has captured is the user's, and its destructor must not hold up the polling thread.
        if let Some(sink) = self.sink.take().filter(|_| is_polling()) {
            pool.drop_on_worker(Priority::Normal, sink);
        }
    }
}
