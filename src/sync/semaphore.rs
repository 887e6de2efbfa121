use super::signal::Signal;
use super::waitable::Waitable;
use crate::error::{Error, Result};
use std::time::Duration;

/// A bounded count of units. Each successful wait takes one, and anybody may release some. A clone is the same
/// semaphore.
///
/// ```
/// let slots = threadwell::Semaphore::new(1, 1)?;
/// slots.acquire();
/// let theirs = slots.clone();
/// threadwell::submit(move || assert!(theirs.release(1).is_ok()));
/// slots.acquire();
/// assert_eq!(slots.available(), 0);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Semaphore(Waitable);

impl Semaphore {
    /// A semaphore that starts with `initial` units and never holds more than `maximum`.
    ///
    /// # Errors
    /// [`Error::InvalidSemaphore`] if `maximum` is zero or below `initial`.
    pub fn new(initial: u32, maximum: u32) -> Result<Self> {
        if maximum == 0 || initial > maximum {
            return Err(Error::InvalidSemaphore { initial, maximum });
        }
        Ok(Self(Waitable::new(Signal::Semaphore { count: initial, maximum })))
    }

    /// Adds `units`, which serve waiters in the order they came. Returns how many there were before.
    ///
    /// # Errors
    /// [`Error::SemaphoreFull`] if that would pass the maximum. Nothing is added then.
    ///
    /// ```
    /// let semaphore = threadwell::Semaphore::new(1, 3)?;
    /// assert_eq!(semaphore.release(2)?, 1);
    /// assert!(semaphore.release(1).is_err());
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn release(&self, units: u32) -> Result<u32> {
        self.0.update(|signal| {
            let Signal::Semaphore { count, maximum } = signal else { unreachable!("a semaphore has a count") };
            if units > *maximum - *count {
                return Err(Error::SemaphoreFull { available: *count, released: units, maximum: *maximum });
            }
            Ok(std::mem::replace(count, *count + units))
        })
    }

    /// How many units there are now.
    pub fn available(&self) -> u32 {
        let Signal::Semaphore { count, .. } = self.0.signal() else { unreachable!("a semaphore has a count") };
        count
    }

    /// Takes one unit, blocking until there is one. Inside a callback, the pool runs other work meanwhile.
    pub fn acquire(&self) {
        self.0.wait_in_process(None);
    }

    /// Like [`acquire`](Self::acquire), but gives up after `timeout` and returns false.
    #[must_use = "false means that no unit was taken"]
    pub fn acquire_timeout(&self, timeout: Duration) -> bool {
        self.0.wait_timeout(timeout)
    }
}

impl AsRef<Waitable> for Semaphore {
    fn as_ref(&self) -> &Waitable {
        &self.0
    }
}
