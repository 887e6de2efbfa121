//! Futures on the pool.
//!
//! A future waits in its task, as a closure does. The worker that starts it moves it into an `async_task`, so that
//! memory is made and mostly freed on one thread. It is tied to its pool only if it is ever suspended.

#![allow(unsafe_code)]

use super::Task;
use super::state::{Promise, TaskResult, cancelled};
use crate::cancel::{self, CancelSource, Watcher};
use crate::environment::{AsEnvironment, Environment};
use crate::object::{Extension, Settings};
use crate::pool::Pool;
use crate::scheduler::{Handle, Order, Priority, QueueSlot, Scheduler, report_panic, with_current};
use crate::time::ManualTime;
use crate::trace::Origin;
use async_task::{Builder, Runnable};
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Waker};

thread_local! {
    /// The waker's data, while this thread polls one of a pool's futures.
    static IN_FUTURE: Cell<Option<*const ()>> = const { Cell::new(None) };
}

/// Runs `future` on the [default pool](Pool::global). See [`Pool::spawn_future`].
#[inline]
pub fn spawn_future<F: Future<Output: Send> + Send + 'static>(future: F) -> Task<F::Output> {
    Pool::global().spawn_future(future)
}

impl Pool {
    /// Runs `future`, and gives a handle to its result. It may block, as any callback may.
    ///
    /// It lives, and keeps the pool alive, until it ends or is cancelled. A shutdown cancels those that are suspended.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let task = threadwell::Pool::new().spawn_future(async {
    ///     threadwell::sleep(Duration::from_millis(1)).await;
    ///     std::thread::sleep(Duration::from_millis(1));
    ///     "rested"
    /// });
    /// assert_eq!(task.join()?, "rested");
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    #[inline]
    pub fn spawn_future<F: Future<Output: Send> + Send + 'static>(&self, future: F) -> Task<F::Output> {
        self.as_environment().spawn_future(future)
    }
}

impl Environment {
    /// As [`Pool::spawn_future`], with these settings. The future is one callback from its first poll to its end: it
    /// keeps its place under a [limit](Self::max_concurrent), a group's drain waits for it, and a group's cancel drops it.
    ///
    /// ```
    /// let group = threadwell::CleanupGroup::new();
    /// let task = threadwell::Pool::global().environment().group(&group).spawn_future(std::future::pending::<()>());
    /// group.cancel()?;
    /// assert!(matches!(task.join(), Err(threadwell::Error::Cancelled)));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    #[inline]
    pub fn spawn_future<F: Future<Output: Send> + Send + 'static>(&self, future: F) -> Task<F::Output> {
        submit(self.settings(), self.settings().scheduler.acquire_slot(), future)
    }
}

#[inline]
pub(super) fn submit<F>(settings: &Arc<Settings>, slot: Option<QueueSlot>, future: F) -> Task<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    /// The task keeps the room that the future had in it, for as long as there is a handle.
    const LARGEST_INLINE: usize = 256;
    let (priority, manual_time) = (settings.priority, settings.scheduler.manual_time());
    if size_of::<F>() <= LARGEST_INLINE && settings.is_plain() && priority == Priority::Normal && manual_time.is_none()
    {
        return super::submit(settings, slot, move |promise, run| {
            if run { start(future, promise, Priority::Normal, None) } else { promise.finish(cancelled()) }
        });
    }
    let (future, non_plain) = (Box::pin(future), (!settings.is_plain()).then(|| settings.clone()));
    // Under a limit, it may have to wait for the time to move. The limit's own jobs are awaited instead.
    let awaited = manual_time.filter(|_| settings.limit.is_none()).map(ManualTime::begin_job);
    super::submit(settings, slot, move |promise, run| {
        let (_awaited, extend) = (awaited, |settings: Arc<_>| Box::new(Extension::of_current(&settings)));
        if run { start(future, promise, priority, non_plain.map(extend)) } else { promise.finish(cancelled()) }
    })
}

/// The pool whose future this thread is polling.
pub(super) fn polling_pool() -> Option<Arc<Settings>> {
    IN_FUTURE.get().and_then(|_| settings_of_this_worker())
}

/// The same, or else the default pool.
pub(crate) fn current_pool() -> Handle {
    polling_pool().map_or_else(|| Pool::global().scheduler.clone(), |pool| pool.scheduler.clone())
}

/// Returns true for the waker of the future that this thread is polling. It runs no user code.
#[cfg(unix)]
#[inline]
pub(crate) fn is_own_waker(waker: &Waker) -> bool {
    IN_FUTURE.get() == Some(waker.data())
}

/// A worker's futures share one handle, since taking one each would write a count that the whole pool shares.
fn settings_of_this_worker() -> Option<Arc<Settings>> {
    thread_local!(static SHARED: RefCell<Weak<Settings>> = const { RefCell::new(Weak::new()) });
    SHARED.with_borrow(Weak::upgrade).filter(|shared| !shared.scheduler.generation.is_inherited()).or_else(|| {
        let mut settings = Settings::new(Handle::renew(with_current(Scheduler::to_arc)?));
        // Its timers and waits only wake futures, which can run from the moment that the callback is posted.
        settings.is_awaited = true;
        Some(Arc::new(settings)).inspect(|settings| SHARED.set(Arc::downgrade(settings)))
    })
}

#[inline]
fn start<F>(future: F, promise: Promise<F::Output>, priority: Priority, extension: Option<Box<Extension>>)
where
    F: Future<Output: Send> + Send + 'static,
{
    let builder = Builder::new().metadata(Home { pool: OnceLock::new(), priority });
    let (future, promise, origin) = (Some(future), Some(promise), Origin::here());
    let make = |home| Harness { future, promise, home, key: None, extension, watcher: None, origin };
    // SAFETY: the future is `Send`, and borrows only the metadata, which outlives it.
    let (runnable, handle) = unsafe { builder.spawn_unchecked(make, schedule) };
    handle.detach();
    runnable.run();
}

/// Where a future is queued again, once it has been suspended.
struct Home {
    pool: OnceLock<Arc<Settings>>,
    priority: Priority,
}

fn schedule(runnable: Runnable<Home>) {
    // The future may have ended, and its home gone, before the push returns.
    let Home { pool, priority } = runnable.metadata();
    let (pool, order) = (pool.get().expect("it has been suspended").clone(), Order::Fifo(*priority));
    match pool.scheduler.admit() {
        Some(admitted) => pool.scheduler.push_awaited(&admitted, order, move || _ = runnable.run()),
        None => pool.scheduler.futures.refuse(runnable),
    }
}

struct WakeOnCancel(Waker);

impl Watcher for WakeOnCancel {
    fn notify(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}

/// A user's future, from which no panic escapes: `async_task` would abort the process for one in a destructor.
struct Harness<'a, F: Future> {
    /// Pinned.
    future: Option<F>,
    promise: Option<Promise<F::Output>>,
    home: &'a Home,
    /// Among the pool's suspended futures.
    key: Option<usize>,
    /// If its environment has a say in how it runs.
    extension: Option<Box<Extension>>,
    /// Wakes it when its group is cancelled.
    watcher: Option<Arc<WakeOnCancel>>,
    origin: Origin,
}

/// Runs user code as a part of the future's task, and of its callback if that goes on.
#[inline]
fn enter<T, R>(promise: &Promise<T>, extension: Option<&Extension>, code: impl FnOnce() -> R) -> TaskResult<R> {
    match extension {
        Some(extension) => extension.run(|| promise.run(code)),
        None => promise.run(code),
    }
}

impl<F: Future> Harness<'_, F> {
    #[inline]
    fn advance(&mut self, context: &mut Context<'_>) -> Poll<TaskResult<F::Output>> {
        let (Some(promise), Some(future)) = (&self.promise, &mut self.future) else { unreachable!("it has not ended") };
        let extension = self.extension.as_deref();
        // A `Task::cancel` that came too late to keep it from starting has said so, and must not stop the first poll.
        let is_cancelled = self.key.is_some() && promise.0.cancel.is_cancelled();
        if is_cancelled || extension.is_some_and(|it| it.run(cancel::is_cancelled)) {
            return Poll::Ready(cancelled());
        }
        // SAFETY: `self` is pinned, and the future is only ever dropped in place.
        let future = unsafe { Pin::new_unchecked(future) };
        let outer = IN_FUTURE.replace(Some(context.waker().data()));
        let polled = enter(promise, extension, || self.origin.run(|| future.poll(context)));
        IN_FUTURE.set(outer);
        match polled? {
            Poll::Pending if self.key.is_none() && !self.suspend(context.waker()) => Poll::Ready(cancelled()),
            polled => polled.map(Ok),
        }
    }

    /// Lets wakers, a cancel and a shutdown reach the future. Returns false if it has missed one of the last two.
    fn suspend(&mut self, waker: &Waker) -> bool {
        let home = self.home.pool.get_or_init(|| settings_of_this_worker().expect("workers poll futures"));
        self.key = home.scheduler.futures.add(waker);
        let task = &self.promise.as_ref().expect("it has not ended").0;
        task.with_links(|links| links.waker = Some(waker.clone()));
        if let Some(extension) = &self.extension {
            extension.run(|| cancel::watch(self.watcher.insert(Arc::new(WakeOnCancel(waker.clone()))).clone()));
        }
        self.key.is_some() && !task.cancel.is_cancelled()
    }

    /// Drops the future, and only then gives the result.
    #[inline]
    fn end(&mut self, result: impl FnOnce() -> TaskResult<F::Output>) {
        let Some(promise) = self.promise.take() else { return };
        self.watcher = None;
        let dropped = enter(&promise, self.extension.as_deref(), || self.future = None);
        if let (Some(key), Some(home)) = (self.key, self.home.pool.get()) {
            home.scheduler.futures.remove(key);
        }
        // This drops the output if nobody wants it.
        let finish = move || promise.finish(result().and_then(|output| dropped.map(|()| output)));
        _ = catch_unwind(AssertUnwindSafe(finish)).map_err(report_panic);
        // Last, so that a group's drain finds the task finished.
        _ = catch_unwind(AssertUnwindSafe(|| drop(self.extension.take()))).map_err(report_panic);
    }
}

impl<F: Future> Future for Harness<'_, F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // SAFETY: nothing moves the future.
        let this = unsafe { self.get_unchecked_mut() };
        this.advance(context).map(|result| this.end(|| result))
    }
}

impl<F: Future> Drop for Harness<'_, F> {
    #[inline]
    fn drop(&mut self) {
        self.end(cancelled);
    }
}
