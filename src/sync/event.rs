use super::signal::Signal;
use super::waitable::Waitable;
use std::time::Duration;

/// A flag that threads and [`Wait`](crate::Wait)s can wait for. A clone is the same event.
///
/// ```
/// let done = threadwell::Event::manual_reset();
/// let signal = done.clone();
/// threadwell::submit(move || signal.set());
/// done.wait();
/// assert!(done.is_set());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event(Waitable);

impl Event {
    /// An unset event that serves one waiter each time it is set. Sets that find no waiter do not add up.
    ///
    /// ```
    /// let event = threadwell::Event::auto_reset();
    /// event.set();
    /// event.wait();
    /// assert!(!event.is_set());
    /// ```
    pub fn auto_reset() -> Self {
        Self(Waitable::new(Signal::Event { set: false, manual: false }))
    }

    /// An unset event that, once set, serves every waiter until it is reset.
    pub fn manual_reset() -> Self {
        Self(Waitable::new(Signal::Event { set: false, manual: true }))
    }

    /// Sets the event. The waiters that it serves are chosen before this returns, so a reset does not undo that.
    #[inline]
    pub fn set(&self) {
        self.store(true);
    }

    /// Unsets the event.
    pub fn reset(&self) {
        self.store(false);
    }

    /// Returns true if the event is set. Unlike a wait, this does not reset it.
    pub fn is_set(&self) -> bool {
        matches!(self.0.signal(), Signal::Event { set: true, .. })
    }

    /// Blocks until the event is set. Inside a callback, the pool runs other work meanwhile.
    pub fn wait(&self) {
        self.0.wait_in_process(None);
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout` and returns false.
    #[must_use = "false means that the wait timed out"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }

    #[inline]
    fn store(&self, value: bool) {
        self.0.update(|signal| {
            let Signal::Event { set, .. } = signal else { unreachable!("an event has an event's signal") };
            *set = value;
        });
    }
}

impl AsRef<Waitable> for Event {
    fn as_ref(&self) -> &Waitable {
        &self.0
    }
}
