//! Callbacks and futures whose results come back through a handle.

mod future;
mod job;
#[cfg(all(test, loom))]
mod loom_models;
mod reserve;
pub(crate) mod state;
mod suspend;

pub(crate) use future::current_pool;
#[cfg(unix)]
pub(crate) use future::is_own_waker;
pub use future::spawn_future;
pub(crate) use job::TaskJob;
pub use reserve::Reservation;
pub use suspend::sleep;

use crate::environment::{AsEnvironment, Environment};
use crate::error::{Error, Result};
use crate::object::Settings;
use crate::pool::Pool;
use crate::scheduler::{self, QueueSlot};
use crate::sync::{Event, Waitable};
use crate::sys::fork::PerProcess;
use crate::sys::sync::{Parker, spin_before_sleep};
use state::{Promise, RawTask, Receiver, cancelled};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

/// Runs `callback` once on the [default pool](Pool::global), and gives a handle to its result.
///
/// ```
/// assert_eq!(threadwell::spawn(|| 6 * 7).join()?, 42);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[inline]
pub fn spawn<T: Send + 'static>(callback: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    Pool::global().spawn(callback)
}

/// Returns true if somebody wants the running callback to stop: its [`Task`], object, group or scope is being cancelled,
/// or its pool is in [`shutdown_now`](Pool::shutdown_now). The callbacks of a scope inherit this from whoever opened it.
pub fn is_cancelled() -> bool {
    crate::cancel::is_cancelled()
}

/// An object that is signalled, for good, once [`is_cancelled`] holds for the running callback. Wait for it in place of
/// a sleep, or beside something else in [`wait_any`](crate::wait_any). Outside a callback or a scope it never is.
///
/// A future that awaits it is dropped by [`Task::cancel`], not resumed.
///
/// ```
/// let (started, wait) = std::sync::mpsc::channel();
/// let task = threadwell::spawn(move || {
///     started.send(()).unwrap();
///     threadwell::cancellation().wait_timeout(std::time::Duration::from_secs(3600))
/// });
/// wait.recv().unwrap();
/// task.cancel();
/// assert!(task.join()?);
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn cancellation() -> Waitable {
    Waitable::for_cancellation()
}

impl Pool {
    /// Runs `callback` once, and gives a handle to its result. On a pool that has been shut down, that is
    /// [`Error::Cancelled`].
    #[inline]
    pub fn spawn<T: Send + 'static>(&self, callback: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        self.as_environment().spawn(callback)
    }
}

impl Environment {
    /// As [`Pool::spawn`], with these settings. A group that discards the callback cancels the task.
    #[inline]
    pub fn spawn<T: Send + 'static>(&self, callback: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        submit(self.settings(), self.settings().scheduler.acquire_slot(), call(callback))
    }
}

#[inline]
fn call<T>(callback: impl FnOnce() -> T + Send) -> impl FnOnce(Promise<T>, bool) + Send {
    move |promise, run| {
        // A closure that has not run is dropped last, in case its destructor panics.
        let result = if run { promise.run(callback) } else { cancelled() };
        promise.finish(result);
    }
}

#[inline]
fn submit<T: Send + 'static>(
    settings: &Arc<Settings>,
    slot: Option<QueueSlot>,
    start: impl FnOnce(Promise<T>, bool) + Send + 'static,
) -> Task<T> {
    let (receiver, job) = state::new(settings, slot, start);
    receiver.0.queue(settings, job);
    Task::new(receiver)
}

/// The result of a callback or a future: block for it, or `.await` it from any runtime.
///
/// Either gives [`Error::Panicked`] if the task panicked, and [`Error::Cancelled`] if it was cancelled or discarded.
/// Dropping the handle lets the task run on. It is also a [`Waitable`], which is signalled once the task has ended.
///
/// ```
/// let pool = threadwell::Pool::new();
/// let half = pool.spawn(|| 21);
/// let doubled = pool.spawn_future(async { half.await.map(|half| 2 * half) });
/// assert_eq!(doubled.join()??, 42);
/// # Ok::<(), threadwell::Error>(())
/// ```
pub struct Task<T> {
    receiver: Receiver<T>,
    cancels_on_drop: bool,
}

/// A panic leaves nothing half done: it becomes the result.
impl<T> std::panic::UnwindSafe for Task<T> {}
impl<T> std::panic::RefUnwindSafe for Task<T> {}

impl<T> Task<T> {
    #[inline]
    pub(crate) fn new(receiver: Receiver<T>) -> Self {
        Self { receiver, cancels_on_drop: false }
    }

    #[inline]
    pub(crate) fn raw(&self) -> &RawTask {
        &self.receiver.0
    }

    /// Blocks until the task has ended. A worker of the task's pool runs the task itself if no other thread has started
    /// it, so the locks and thread-locals of the caller are in place while it runs. It never runs other work.
    ///
    /// # Errors
    /// [`Error::Panicked`], [`Error::Cancelled`], [`Error::WouldDeadlock`] from the task itself or its scopes and
    /// forks, and [`Error::Inherited`] in a forked child.
    ///
    /// # Panics
    /// If the result has been taken already.
    pub fn join(mut self) -> Result<T> {
        self.raw().try_run_inline();
        self.block_until(None)
    }

    /// Like [`join`](Self::join), but gives up after `timeout`. The task runs on, and can be joined again.
    ///
    /// # Errors
    /// [`Error::TimedOut`], and those of `join`.
    ///
    /// # Panics
    /// As `join`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use threadwell::Error;
    ///
    /// let (go, wait) = std::sync::mpsc::channel();
    /// let mut task = threadwell::spawn(move || wait.recv());
    /// assert!(matches!(task.join_timeout(Duration::from_millis(1)), Err(Error::TimedOut)));
    /// go.send(7).unwrap();
    /// assert_eq!(task.join()?, Ok(7));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn join_timeout(&mut self, timeout: Duration) -> Result<T> {
        self.block_until(Instant::now().checked_add(timeout))
    }

    /// Asks the task to stop, without waiting, and returns true if that kept it from starting.
    ///
    /// One that has not started never will: it ends at once, and this call drops its closure. A future is dropped when
    /// it is next suspended. A running callback can only be told, through [`is_cancelled`], and what it returns is still
    /// its result.
    ///
    /// ```
    /// let task = threadwell::spawn_future(std::future::pending::<()>());
    /// task.cancel();
    /// assert!(matches!(task.join(), Err(threadwell::Error::Cancelled)));
    /// ```
    pub fn cancel(&self) -> bool {
        self.raw().generation.assert_own();
        self.raw().cancel()
    }

    /// Makes the drop of this handle [`cancel`](Self::cancel) the task, as when a `select` or a timeout gives up on it.
    ///
    /// ```
    /// let (alive, watch) = std::sync::mpsc::channel::<()>();
    /// let task = threadwell::spawn(move || (threadwell::cancellation().wait(None), alive).0).cancel_on_drop();
    /// drop(task);
    /// assert!(watch.recv().is_err());
    /// ```
    #[must_use = "dropping it cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancels_on_drop = true;
        self
    }

    /// Returns true if a join would return at once.
    pub fn is_finished(&self) -> bool {
        self.raw().is_finished() || self.is_inherited()
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.raw().generation.is_inherited()
    }

    pub(crate) fn block_until(&mut self, deadline: Option<Instant>) -> Result<T> {
        if !self.is_finished() && crate::cancel::is_under(&self.raw().cancel) {
            return Err(Error::WouldDeadlock);
        }
        let is_late = || deadline.is_some_and(|deadline| deadline <= Instant::now());
        let parker = (!spin_before_sleep(|| self.is_finished() || is_late())).then(|| Arc::new(Parker::default()));
        let waker = parker.clone().map_or_else(|| Waker::noop().clone(), Waker::from);
        loop {
            match (self.receiver.poll(&waker), &parker) {
                (Poll::Ready(result), _) => return result,
                (_, Some(parker)) if !is_late() => scheduler::joining(|| _ = parker.park(deadline)),
                _ => return Err(Error::TimedOut),
            }
        }
    }
}

impl<T> Drop for Task<T> {
    #[inline]
    fn drop(&mut self) {
        if self.cancels_on_drop && !self.is_finished() {
            self.cancel();
        }
    }
}

/// ```
/// use threadwell::{Waited, spawn, spawn_future, wait_any};
///
/// let (endless, quick) = (spawn_future(std::future::pending::<()>()).cancel_on_drop(), spawn(|| 7));
/// assert_eq!(wait_any(&[endless.as_ref(), quick.as_ref()], None)?, Waited::Signalled(1));
/// assert_eq!(quick.join()?, 7);
/// # Ok::<(), threadwell::Error>(())
/// ```
impl<T> AsRef<Waitable> for Task<T> {
    fn as_ref(&self) -> &Waitable {
        // In a forked child, the task's lock may be held for good.
        static ALWAYS_SET: PerProcess<Event> = PerProcess::new(|| {
            let event = Event::manual_reset();
            event.set();
            event
        });
        if self.is_inherited() { ALWAYS_SET.as_ref() } else { self.raw().event().as_ref() }
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.receiver.poll(context.waker())
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("finished", &self.is_finished()).finish()
    }
}
