use super::ownership;
use super::signal::{Outcome, Signal, ThreadId};
use super::waitable::Waitable;
use crate::error::{Error, Result};
use std::marker::PhantomData;
use std::time::Duration;

/// A lock that its owner may take again, and that can be waited for together with other objects.
///
/// If the owning thread ends without releasing it, the next owner is told that it was *abandoned*. Waiters are served
/// in the order they came. It guards no data of its own, and a clone is the same mutex.
///
/// ```
/// let mutex = threadwell::RecursiveMutex::new();
/// let theirs = mutex.clone();
/// std::thread::spawn(move || std::mem::forget(theirs.lock())).join().unwrap();
/// assert!(mutex.lock().was_abandoned());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecursiveMutex(Waitable);

/// One level of ownership of a [`RecursiveMutex`], released when dropped. It stays on its thread.
///
/// ```compile_fail,E0277
/// let guard = threadwell::RecursiveMutex::new().lock();
/// std::thread::spawn(move || drop(guard));
/// ```
#[derive(Debug)]
#[must_use = "the mutex is released when the guard is dropped"]
pub struct RecursiveMutexGuard {
    mutex: RecursiveMutex,
    abandoned: bool,
    not_send: PhantomData<*const ()>,
}

impl RecursiveMutex {
    /// A mutex that nobody owns.
    pub fn new() -> Self {
        Self(Waitable::new(Signal::Mutex { owner: None, depth: 0, abandoned: false }))
    }

    /// Blocks until this thread owns the mutex.
    pub fn lock(&self) -> RecursiveMutexGuard {
        self.acquire(None).expect("there is no timeout")
    }

    /// Like [`lock`](Self::lock), but gives up after `timeout`.
    pub fn lock_timeout(&self, timeout: Duration) -> Option<RecursiveMutexGuard> {
        self.acquire(Some(timeout))
    }

    /// Gives up one level of ownership that came without a guard: from [`Waitable::wait`],
    /// [`wait_any`](crate::wait_any), [`wait_all`](crate::wait_all) or a [`Wait`](crate::Wait).
    ///
    /// # Errors
    /// [`Error::NotOwner`] if this thread does not own the mutex.
    ///
    /// ```
    /// let mutex = threadwell::RecursiveMutex::new();
    /// mutex.as_ref().wait(None)?;
    /// mutex.release()?;
    /// assert!(mutex.release().is_err());
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn release(&self) -> Result<()> {
        if self.0.unlock(ThreadId::current(), false) { Ok(()) } else { Err(Error::NotOwner) }
    }

    /// Returns true if the calling thread owns the mutex.
    pub fn is_owned_by_current_thread(&self) -> bool {
        matches!(self.0.signal(), Signal::Mutex { owner, .. } if owner == Some(ThreadId::current()))
    }

    /// Abandons every mutex that the calling thread owns, as the thread's end would.
    pub fn abandon_all() {
        ownership::abandon_all();
    }

    fn acquire(&self, timeout: Option<Duration>) -> Option<RecursiveMutexGuard> {
        let outcome = self.0.wait_in_process(timeout);
        let abandoned = outcome == Outcome::Abandoned;
        (outcome != Outcome::TimedOut).then(|| RecursiveMutexGuard {
            mutex: self.clone(),
            abandoned,
            not_send: PhantomData,
        })
    }
}

impl Default for RecursiveMutex {
    fn default() -> Self {
        Self::new()
    }
}

impl AsRef<Waitable> for RecursiveMutex {
    fn as_ref(&self) -> &Waitable {
        &self.0
    }
}

impl RecursiveMutexGuard {
    /// Returns true if the last owner ended without releasing the mutex, so that what it guards may be half changed.
    pub fn was_abandoned(&self) -> bool {
        self.abandoned
    }
}

impl Drop for RecursiveMutexGuard {
    fn drop(&mut self) {
        // It fails only if this level was already released or abandoned by hand.
        let _ = self.mutex.release();
    }
}
