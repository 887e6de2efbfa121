//! Spawning on a bounded pool without blocking the thread.

use super::{Task, call, submit};
use crate::environment::{AsEnvironment, Environment};
use crate::error::Refused;
use crate::pool::Pool;
use crate::scheduler::{Order, QueueSlot};
use std::fmt;

/// Room for one task in a [bounded](crate::Builder::max_queued) queue. Dropping it gives the room back.
#[must_use = "dropping it gives the room back"]
pub struct Reservation<'a> {
    environment: &'a Environment,
    slot: Option<QueueSlot>,
}

impl Pool {
    /// Like [`spawn`](Self::spawn), but never blocks: it hands the closure back if it cannot be queued.
    ///
    /// # Errors
    /// As [`try_submit`](Self::try_submit).
    pub fn try_spawn<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        callback: F,
    ) -> Result<Task<T>, Refused<F>> {
        self.as_environment().try_spawn(callback)
    }

    /// Waits for room in a [bounded](crate::Builder::max_queued) queue, in turn with everybody else, and holds no
    /// thread meanwhile. Dropping the future loses no room.
    ///
    /// ```
    /// let pool = threadwell::Pool::builder().max_queued(1).build()?;
    /// let answer = smol::block_on(async { pool.reserve().await.spawn(|| 6 * 7).await })?;
    /// assert_eq!(answer, 42);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub async fn reserve(&self) -> Reservation<'_> {
        self.as_environment().reserve().await
    }
}

impl Environment {
    /// As [`Pool::try_spawn`], with these settings.
    ///
    /// # Errors
    /// As there.
    pub fn try_spawn<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        callback: F,
    ) -> Result<Task<T>, Refused<F>> {
        let (scheduler, order) = (&self.settings().scheduler, Order::Any(self.settings().priority));
        match scheduler.try_acquire_slot().and_then(|slot| scheduler.try_admit::<[usize; 2]>(order).map(|_| slot)) {
            Ok(slot) => Ok(Reservation { environment: self, slot }.spawn(callback)),
            Err(error) => Err(Refused { callback, error }),
        }
    }

    /// As [`Pool::reserve`], for a task with these settings.
    pub async fn reserve(&self) -> Reservation<'_> {
        Reservation { environment: self, slot: self.settings().scheduler.acquire_slot_async().await }
    }
}

impl Reservation<'_> {
    /// As [`Pool::spawn`], but never blocks.
    pub fn spawn<T: Send + 'static>(self, callback: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        submit(self.environment.settings(), self.slot, call(callback))
    }

    /// As [`Pool::spawn_future`], but never blocks.
    pub fn spawn_future<F: Future<Output: Send> + Send + 'static>(self, future: F) -> Task<F::Output> {
        super::future::submit(self.environment.settings(), self.slot, future)
    }
}

impl fmt::Debug for Reservation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reservation").field(self.environment).finish()
    }
}
