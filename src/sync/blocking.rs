//! Waits that block the calling thread.

use super::signal::{Outcome, ThreadId};
use super::thread_waiter::{self, Mode, Waited};
use super::waitable::Waitable;
use crate::error::Result;
use crate::time::Timeout;
use std::time::Duration;

impl Waitable {
    /// Blocks until the object is signalled or `timeout` passes. `None` waits for ever, and zero only looks. Inside a
    /// callback, the pool runs other work meanwhile.
    ///
    /// # Errors
    /// Only for a descriptor or a process, if the system cannot wait for it.
    pub fn wait(&self, timeout: impl Into<Timeout>) -> Result<Outcome> {
        Ok(match wait_any(&[self], timeout)? {
            Waited::Signalled(_) => Outcome::Signalled,
            Waited::Abandoned(_) => Outcome::Abandoned,
            Waited::TimedOut => Outcome::TimedOut,
        })
    }

    /// Like [`wait`](Self::wait), and returns false if `timeout` passed first.
    ///
    /// # Panics
    /// Where `wait` gives an error.
    ///
    /// ```
    /// assert!(!threadwell::cancellation().wait_timeout(std::time::Duration::from_millis(1)));
    /// ```
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_in_process(Some(timeout)) != Outcome::TimedOut
    }

    pub(super) fn wait_in_process(&self, timeout: Option<Duration>) -> Outcome {
        self.wait(timeout).expect("the system cannot wait for this descriptor")
    }

    fn try_take(&self) -> Option<Outcome> {
        let taken = self.lock().signal.try_take(ThreadId::current());
        taken.inspect(|_| self.record_owner()).or_else(|| self.take_descriptor().then_some(Outcome::Signalled))
    }
}

/// Blocks until one of `objects` is signalled, and takes only that one. If several are, the lowest index wins.
///
/// The timeout is `None`, a `Duration` or an `Instant`. A `SystemTime` is taken as the time that is left until then.
///
/// # Errors
/// [`NothingToWaitFor`](crate::Error::NothingToWaitFor) for an empty list, or the system's error if the list has a
/// descriptor or a process that it cannot wait for.
///
/// ```
/// use threadwell::{Event, Semaphore, Waited, wait_any};
///
/// let (quit, jobs) = (Event::manual_reset(), Semaphore::new(1, 10)?);
/// assert_eq!(wait_any(&[quit.as_ref(), jobs.as_ref()], None)?, Waited::Signalled(1));
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn wait_any(objects: &[&Waitable], timeout: impl Into<Timeout>) -> Result<Waited> {
    match (objects.first().and_then(|first| first.try_take()), timeout.into().delay()) {
        (Some(outcome), _) => Ok(Waited::at(0, outcome)),
        (None, Some(Duration::ZERO)) if objects.len() == 1 => Ok(Waited::TimedOut),
        (None, timeout) => thread_waiter::wait(objects, Mode::Any, timeout),
    }
}

/// Blocks until all of `objects` are signalled at one instant, and takes them together. Until then it takes none.
///
/// # Errors
/// As [`wait_any`], and [`DuplicateWaitable`](crate::Error::DuplicateWaitable) if an object is listed twice.
///
/// ```
/// use std::time::Duration;
/// use threadwell::{Semaphore, Waited, wait_all};
///
/// let (left, right) = (Semaphore::new(1, 1)?, Semaphore::new(0, 1)?);
/// assert_eq!(wait_all(&[left.as_ref(), right.as_ref()], Duration::ZERO)?, Waited::TimedOut);
/// assert_eq!(left.available(), 1);
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn wait_all(objects: &[&Waitable], timeout: impl Into<Timeout>) -> Result<Waited> {
    thread_waiter::wait(objects, Mode::All, timeout.into().delay())
}
