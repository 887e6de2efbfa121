//! Timers and waits as futures. They work under any executor.
//!
//! Each is armed on the pool that is running the future, or else on the default pool.

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::pool::Pool;
use crate::scheduler::with_current;
use crate::sync::{Event, Outcome, Process, Semaphore, Waitable};
use crate::sys::fork::Generation;
use crate::sys::sync::Mutex;
use crate::time::{Due, Timeout};
use crate::timer::Timer;
use crate::wait::Wait;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

fn environment() -> Environment {
    super::future::polling_pool().map_or_else(|| Pool::global().environment(), Environment::new)
}

/// Carries one outcome from a callback to a future.
#[derive(Default)]
struct Handoff {
    contents: Mutex<(Option<Outcome>, Option<Waker>)>,
    /// Where a signal goes back to, if the future never collects it.
    object: Option<Waitable>,
}

impl Handoff {
    fn deliver(&self, outcome: Outcome) {
        let (_, waker) = std::mem::replace(&mut *self.contents.lock(), (Some(outcome), None));
        waker.into_iter().for_each(Waker::wake);
    }

    fn poll(&self, context: &mut Context<'_>) -> Poll<Outcome> {
        let waiting = (None, Some(context.waker().clone()));
        let (outcome, _replaced) = std::mem::replace(&mut *self.contents.lock(), waiting);
        outcome.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Handoff {
    fn drop(&mut self) {
        let uncollected = self.contents.lock().0;
        if let (Some(Outcome::Signalled), Some(object)) = (uncollected, &self.object) {
            object.put_back();
        }
    }
}

/// A future's wait. Dropping it puts back a signal that has not reached the [`Handoff`] yet.
struct WaitGuard(Wait, Generation);

impl Drop for WaitGuard {
    fn drop(&mut self) {
        if !self.1.is_inherited() {
            self.0.stop_and_put_back();
        }
    }
}

/// A future that ends after a `Duration`, counted from this call, or at an `Instant` or a `SystemTime`; never before.
/// It holds no thread, and works under any executor. Under a [`ManualClock`](crate::ManualClock), one that was made
/// outside the clock's pools counts from its first poll.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let start = Instant::now();
/// threadwell::spawn_future(threadwell::sleep(Duration::from_millis(2))).join()?;
/// assert!(start.elapsed() >= Duration::from_millis(2));
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn sleep<D: Into<Due>>(due: D) -> impl Future<Output = ()> + Send + use<D> {
    let (due, start) = (due.into(), Instant::now());
    let manual_start = with_current(|own| own.manual_time().map(|time| time.now())).flatten();
    async move {
        let environment = environment();
        let start =
            environment.settings().scheduler.manual_time().map_or(start, |time| manual_start.unwrap_or(time.now()));
        let due = match due {
            Due::After(delay) => start.checked_add(delay).map_or(due, Due::At),
            due => due,
        };
        let handoff = Arc::new(Handoff::default());
        let theirs = handoff.clone();
        let timer = Timer::new(&environment, move |_| theirs.deliver(Outcome::TimedOut));
        drop(environment);
        timer.set(due);
        std::future::poll_fn(|context| handoff.poll(context)).await;
    }
}

impl Waitable {
    /// Like [`wait`](Self::wait), as a future that holds no thread and works under any executor. If it is dropped
    /// unfinished, a signal that was taken for it is put back.
    ///
    /// # Errors
    /// Those of [`Wait::set`], and [`Error::AwaitedMutex`].
    ///
    /// ```
    /// use std::time::Duration;
    /// use threadwell::{Event, Outcome};
    ///
    /// let event = Event::auto_reset();
    /// let task = threadwell::spawn_future(async move { event.as_ref().wait_async(Duration::from_millis(1)).await });
    /// assert_eq!(task.join()??, Outcome::TimedOut);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub async fn wait_async(&self, timeout: impl Into<Timeout>) -> Result<Outcome> {
        if self.is_mutex() {
            return Err(Error::AwaitedMutex);
        }
        if self.wait(Duration::ZERO)? == Outcome::Signalled {
            return Ok(Outcome::Signalled);
        }
        let handoff = Arc::new(Handoff { contents: Mutex::default(), object: Some(self.clone()) });
        let theirs = handoff.clone();
        let wait = Wait::new(&environment(), move |_, outcome| theirs.deliver(outcome));
        let wait = WaitGuard(wait, Generation::default());
        wait.0.set(self, timeout)?;
        Ok(std::future::poll_fn(|context| handoff.poll(context)).await)
    }
}

impl Event {
    /// Like [`wait`](Self::wait), as a future. See [`Waitable::wait_async`], which also takes a timeout.
    pub async fn wait_async(&self) {
        self.as_ref().wait_async(None).await.expect("an event can always be awaited");
    }
}

impl Process {
    /// Like [`wait`](Self::wait), as a future. See [`Waitable::wait_async`], which also takes a timeout.
    ///
    /// # Errors
    /// Those of [`Wait::set`].
    pub async fn wait_async(&self) -> Result<()> {
        self.as_ref().wait_async(None).await.map(drop)
    }
}

impl Semaphore {
    /// Like [`acquire`](Self::acquire), as a future. See [`Waitable::wait_async`], which also takes a timeout.
    pub async fn acquire_async(&self) {
        self.as_ref().wait_async(None).await.expect("a semaphore can always be awaited");
    }
}
