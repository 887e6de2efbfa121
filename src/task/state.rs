//! What a task's job and its handle share: the closure until it starts, and in the end its result.
//!
//! 1. Whoever moves `progress` from `QUEUED` to `STARTED` takes the closure: a worker, a joiner that runs the task itself,
//!    or a cancel that comes first. The closure is given the [`Promise`].
//! 2. The promise writes `result`. Then, under the lock of `listeners`, it sets `FINISHED` and takes the awaiter's waker.
//! 3. From then on `result` is the [`Receiver`]'s, unless that had set `is_result_unwanted` under the same lock.

#![allow(unsafe_code)]

use crate::cancel::{self, Flag};
use crate::error::{Error, Result, panic_message};
use crate::object::{AnyRef, Settings};
use crate::scheduler::{PanicPayload, QueueSlot, report_panic};
use crate::sync::Event;
use crate::sys::fork::Generation;
use crate::sys::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::*};
use crate::sys::sync::{SpinLock, UnsafeCell};
use crate::trace::Origin;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Poll, Waker};

const QUEUED: u8 = 0;
const STARTED: u8 = 1;
const FINISHED: u8 = 2;

/// Keep it small. One thread allocates it and often another frees it, which above 120 bytes takes a lock in glibc
/// (benchmark `future-spawn`).
#[repr(C)]
struct TaskCell<T, F> {
    header: Header,
    result: UnsafeCell<Option<TaskResult<T>>>,
    /// The job, or its drop, takes this if nobody else has.
    start: ManuallyDrop<(F, Origin, Option<QueueSlot>)>,
}

/// An error comes with a flag to set once a joiner has been given it.
pub(crate) type TaskResult<T> = Result<T, Box<(Error, Option<Arc<AtomicBool>>)>>;

pub(crate) fn cancelled<T>() -> TaskResult<T> {
    Err(Box::new((Error::Cancelled, None)))
}

pub(crate) struct Header {
    vtable: &'static Vtable,
    references: AtomicU32,
    progress: AtomicU8,
    is_result_unwanted: AtomicBool,
    pub(crate) cancel: Flag,
    pub(super) generation: Generation,
    /// The id of its limit if it `is_limited`, or else of its pool.
    pub(super) executor: u64,
    pub(super) is_limited: bool,
    /// It must be started through its `Links::object`.
    pub(crate) needs_object: bool,
    pub(super) scoping: Scoping,
    listeners: SpinLock<Listeners>,
}

/// Whether a task is a scope's, and if so which joiners may run it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scoping {
    None,
    Workers,
    AnyThread,
}

struct Vtable {
    start: unsafe fn(RawTask, bool),
    free: unsafe fn(NonNull<Header>),
}

#[derive(Default)]
struct Listeners {
    awaiter: Option<Waker>,
    links: Option<Box<Links>>,
}

/// What few tasks have.
#[derive(Default)]
pub(super) struct Links {
    /// Of its future, once that has been suspended. Dropped when the task finishes, as is the object.
    pub(super) waker: Option<Waker>,
    /// The one-off object that it runs in.
    pub(super) object: Option<AnyRef>,
    event: Option<Arc<Event>>,
}

/// Makes a task, and the reference for its job. `start` is called once, with false if it is only to finish the task.
#[inline]
pub(super) fn new<T: Send + 'static>(
    settings: &Settings,
    slot: Option<QueueSlot>,
    start: impl FnOnce(Promise<T>, bool) + Send + 'static,
) -> (Receiver<T>, RawTask) {
    // SAFETY: it borrows nothing.
    unsafe { new_borrowing(settings, Scoping::None, slot, start) }
}

/// # Safety
/// What `start` and `T` borrow lasts until `start` has finished the task. With `Scoping::None` they borrow nothing.
#[inline]
pub(crate) unsafe fn new_borrowing<T: Send, F: FnOnce(Promise<T>, bool) + Send>(
    settings: &Settings,
    scoping: Scoping,
    slot: Option<QueueSlot>,
    start: F,
) -> (Receiver<T>, RawTask) {
    let header = Header {
        vtable: &Vtable { start: TaskCell::<T, F>::start, free: TaskCell::<T, F>::free },
        references: AtomicU32::new(2),
        progress: AtomicU8::new(QUEUED),
        is_result_unwanted: AtomicBool::new(false),
        cancel: Flag::default(),
        generation: settings.scheduler.generation,
        executor: settings.limit.as_ref().map_or(settings.scheduler.id(), |limit| limit.id() as u64),
        is_limited: settings.limit.is_some(),
        needs_object: settings.needs_object(),
        scoping,
        listeners: SpinLock::default(),
    };
    let (result, start) = (UnsafeCell::new(None), ManuallyDrop::new((start, Origin::here(), slot)));
    let header = NonNull::from(Box::leak(Box::new(TaskCell::<T, F> { header, result, start }))).cast();
    (Receiver(RawTask(header), PhantomData), RawTask(header))
}

impl<T, F: FnOnce(Promise<T>, bool)> TaskCell<T, F> {
    /// # Safety
    /// The task is of this type, and the caller has set `STARTED`.
    unsafe fn start(task: RawTask, run: bool) {
        // SAFETY: the caller's promise.
        let (start, origin, slot) = unsafe { ManuallyDrop::take(&mut (*task.0.cast::<Self>().as_ptr()).start) };
        drop(slot);
        origin.run(|| start(Promise(task, PhantomData), run));
    }

    /// # Safety
    /// The task is of this type, and has no reference left.
    unsafe fn free(header: NonNull<Header>) {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(header.cast::<Self>().as_ptr()) });
    }
}

/// A counted reference to a task of whatever type. It is one word, where an `Arc<dyn _>` is two and costs an indirect
/// call for each access (benchmark `await-many`).
pub(crate) struct RawTask(NonNull<Header>);

// SAFETY: the header is `Sync`. The closure and the result are `Send`, and one thread at a time has each.
unsafe impl Send for RawTask {}
// SAFETY: as above.
unsafe impl Sync for RawTask {}

impl RawTask {
    /// Takes the closure, and runs or else discards it. Returns false if it had been taken.
    #[inline]
    pub(super) fn start(self, run: bool) -> bool {
        let is_first = self.progress.compare_exchange(QUEUED, STARTED, Relaxed, Relaxed).is_ok();
        if is_first {
            // SAFETY: it is the task's own vtable.
            unsafe { (self.vtable.start)(self, run) };
        }
        is_first
    }

    /// Returns true if the task had not started.
    pub(crate) fn cancel(&self) -> bool {
        self.cancel.set();
        self.clone().start(false) || {
            // The lock orders the flag with a future that is being suspended, which reads it after linking its waker.
            self.with_links(|links| links.waker.take()).flatten().into_iter().for_each(Waker::wake);
            false
        }
    }

    /// # Safety
    /// The result is a `T`, and no other thread may touch it.
    #[inline]
    unsafe fn replace_result<T>(&self, result: Option<TaskResult<T>>) -> Option<TaskResult<T>> {
        // SAFETY: the caller's promise. The field's offset does not depend on the closure.
        unsafe { (*self.0.cast::<TaskCell<T, ()>>().as_ptr()).result.with_mut(|old| old.replace(result)) }
    }
}

impl std::ops::Deref for RawTask {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: this reference is counted.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for RawTask {
    #[inline]
    fn clone(&self) -> Self {
        self.references.fetch_add(1, Relaxed);
        Self(self.0)
    }
}

impl Drop for RawTask {
    #[inline]
    fn drop(&mut self) {
        // Every use of the task happens before it is freed.
        if self.references.load(Acquire) == 1 || self.references.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: it is the task's own vtable, and this was the last reference.
            unsafe { (self.vtable.free)(self.0) }
        }
    }
}

impl Header {
    #[inline]
    pub(crate) fn has_started(&self) -> bool {
        self.progress.load(Relaxed) != QUEUED
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.progress.load(Acquire) == FINISHED
    }

    /// Calls `visit` under the lock, unless the task has finished.
    pub(super) fn with_links<R>(&self, visit: impl FnOnce(&mut Links) -> R) -> Option<R> {
        let mut listeners = self.listeners.lock();
        (!self.is_finished()).then(|| visit(listeners.links.get_or_insert_default()))
    }

    /// An event that is set once the task has finished.
    pub(super) fn event(&self) -> &Event {
        let mut listeners = self.listeners.lock();
        let event = listeners.links.get_or_insert_default().event.get_or_insert_with(|| Event::manual_reset().into());
        // SAFETY: the header keeps it for good.
        let event = unsafe { &*Arc::as_ptr(event) };
        drop(listeners);
        if self.is_finished() {
            event.set();
        }
        event
    }
}

/// The right, and the duty, to give a task its result.
pub(crate) struct Promise<T>(pub(crate) RawTask, PhantomData<fn(T) -> T>);

impl<T> Promise<T> {
    /// Runs user code as part of the task.
    #[inline]
    pub(crate) fn catch<R>(&self, code: impl FnOnce() -> R) -> Result<R, PanicPayload> {
        cancel::under(&self.0.cancel, || catch_unwind(AssertUnwindSafe(code)))
    }

    /// As `catch`, and a panic goes to the pool's handler.
    #[inline]
    pub(super) fn run<R>(&self, code: impl FnOnce() -> R) -> TaskResult<R> {
        self.catch(code).map_err(|payload| {
            let message = panic_message(&*payload);
            crate::object::note_panic_in_group(&message);
            report_panic(payload);
            Box::new((Error::Panicked { message }, None))
        })
    }

    #[inline]
    pub(crate) fn finish(self, result: TaskResult<T>) {
        let task = self.0;
        // SAFETY: step 2.
        unsafe { task.replace_result(Some(result)) };
        let mut listeners = task.listeners.lock();
        // SAFETY: it is not the receiver's yet.
        let _unwanted = task.is_result_unwanted.load(Relaxed).then(|| unsafe { task.replace_result::<T>(None) });
        let awaiter = listeners.awaiter.take();
        let links =
            listeners.links.as_mut().map(|links| (links.event.clone(), links.waker.take(), links.object.take()));
        task.progress.store(FINISHED, Release);
        drop(listeners);
        links.and_then(|links| links.0).inspect(|event| event.set());
        awaiter.into_iter().for_each(Waker::wake);
    }
}

/// The right to take a task's result.
pub(crate) struct Receiver<T>(pub(crate) RawTask, PhantomData<fn(T) -> T>);

impl<T> Receiver<T> {
    #[inline]
    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Result<T>> {
        let task = &self.0;
        if task.generation.is_inherited() {
            return Poll::Ready(Err(Error::Inherited));
        }
        if !task.is_finished() {
            // A waker's clone and drop are user code, so both happen outside the lock.
            let mut waker = Some(waker.clone());
            let mut listeners = task.listeners.lock();
            if !task.is_finished() {
                std::mem::swap(&mut listeners.awaiter, &mut waker);
                return Poll::Pending;
            }
        }
        // SAFETY: step 3.
        let result = unsafe { task.replace_result(None) }.expect("the task's result has been taken already");
        Poll::Ready(result.map_err(|failure| {
            failure.1.inspect(|is_joined| is_joined.store(true, Relaxed));
            failure.0
        }))
    }
}

/// A scoped result may borrow, so it is not left to the last reference, which may be a job that outlives the scope.
impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        let task = &self.0;
        if task.scoping == Scoping::None || task.generation.is_inherited() {
            return;
        }
        if !task.is_finished() {
            let _listeners = task.listeners.lock();
            task.is_result_unwanted.store(true, Relaxed);
            if !task.is_finished() {
                return;
            }
        }
        // SAFETY: step 3.
        unsafe { task.replace_result::<T>(None) };
    }
}
