//! A callback that runs when an object is signalled.

#[cfg(all(test, loom))]
mod loom_models;
mod state;

pub(crate) use state::{count_armed, disarm_all};

use crate::environment::AsEnvironment;
use crate::error::Result;
use crate::object::{Instance, Owner, handle_methods};
use crate::sync::{Outcome, Waitable};
use crate::time::Timeout;
use state::WaitState;

/// A callback that runs when an object is signalled or a timeout passes, and holds no thread until then.
///
/// It waits as a thread would: success resets an auto-reset event, takes a semaphore's unit, or makes the callback the
/// owner of a mutex, which it must release or else abandons. Each arming gives one callback at most. If that callback
/// is discarded, the signal goes back to the object.
///
/// Dropping the handle disarms it for good. That never blocks, and callbacks already queued still run.
///
/// ```
/// use threadwell::{Event, Pool, Wait};
///
/// let (request, reply) = (Event::auto_reset(), Event::auto_reset());
/// let theirs = reply.clone();
/// let wait = Wait::new(Pool::global(), move |cx, _outcome| {
///     theirs.set();
///     cx.rearm();
/// });
/// wait.set(&request, None)?;
/// for _ in 0..3 {
///     request.set();
///     assert!(reply.wait_timeout(std::time::Duration::from_secs(60)));
/// }
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use = "a wait is disarmed when it is dropped"]
#[derive(Debug)]
pub struct Wait(Owner<WaitState>);

impl Wait {
    /// Makes an unarmed wait in a pool or an environment.
    pub fn new(
        environment: &impl AsEnvironment,
        callback: impl Fn(&Instance<'_, Self>, Outcome) + Send + Sync + 'static,
    ) -> Self {
        let wait = Owner::new(environment.as_environment().settings(), WaitState::new(), callback);
        wait.register();
        Self(wait)
    }

    /// Arms the wait for `object`, which it keeps alive, in place of any earlier arming. Returns true if the wait was
    /// armed and had not yet fired. Once it is closed, or its group or pool is closing, it stays disarmed.
    ///
    /// An object that is signalled already beats a timeout that has passed already.
    ///
    /// # Errors
    /// [`NotWaitable`](crate::Error::NotWaitable) for a Windows mutex's handle, or the system's error if it
    /// cannot watch one more. The earlier arming then stands.
    ///
    /// ```
    /// use std::time::Duration;
    /// use threadwell::{Event, Pool, Wait};
    ///
    /// let (event, wait) = (Event::auto_reset(), Wait::new(Pool::global(), |_, outcome| println!("{outcome:?}")));
    /// assert!(!wait.set(&event, None)?);
    /// assert!(wait.set(&event, Duration::from_secs(60))?);
    /// assert!(wait.stop() && !wait.stop());
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    #[inline]
    pub fn set(&self, object: &impl AsRef<Waitable>, timeout: impl Into<Timeout>) -> Result<bool> {
        self.0.set(object.as_ref(), timeout.into())
    }

    /// [`set`](Self::set), for a new wait. `Wait::new(..).set(..)` would drop the wait at once, and so disarm it.
    ///
    /// # Errors
    /// As `set`.
    ///
    /// ```
    /// use threadwell::{Event, Pool, Wait};
    ///
    /// let (event, (tell, told)) = (Event::auto_reset(), std::sync::mpsc::channel());
    /// Wait::new(Pool::global(), move |_, _| tell.send("set").unwrap()).armed(&event, None)?.detach();
    /// event.set();
    /// assert_eq!(told.recv(), Ok("set"));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn armed(self, object: &impl AsRef<Waitable>, timeout: impl Into<Timeout>) -> Result<Self> {
        self.set(object, timeout).map(|_| self)
    }

    /// Arms the wait again as it was last set; a timeout that was a duration starts afresh.
    ///
    /// Does nothing, and returns false, if it was never set, has been stopped since, or is closed. So [`stop`](Self::stop)
    /// and then [`cancel`](Self::cancel) end a wait that re-arms itself.
    #[inline]
    pub fn rearm(&self) -> bool {
        self.0.rearm()
    }

    /// Disarms the wait and lets go of its object. Returns true if it was armed. Queued callbacks still run.
    pub fn stop(&self) -> bool {
        self.0.stop()
    }

    /// Returns true if it is armed and has not yet fired.
    pub fn is_set(&self) -> bool {
        self.0.is_armed()
    }

    /// For a future that is dropped: its signal goes back now, not when a thread is free to run the callback.
    pub(crate) fn stop_and_put_back(&self) {
        self.0.stop_and_put_back();
    }

    handle_methods!();
}
