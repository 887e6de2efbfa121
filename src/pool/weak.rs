//! A reference to a pool that does not keep it.

use super::Pool;
use crate::scheduler::{Handle, Scheduler};
use std::sync::Weak;

/// Reaches a pool for as long as anything else keeps it: a handle, an object, or a callback queued or running.
#[derive(Clone, Debug)]
pub struct WeakPool(Weak<Scheduler>);

impl Pool {
    /// A reference that lets the pool end.
    ///
    /// ```
    /// let pool = threadwell::Pool::new();
    /// let weak = pool.downgrade();
    /// assert!(weak.upgrade().is_some());
    /// drop(pool);
    /// assert!(weak.upgrade().is_none());
    /// ```
    pub fn downgrade(&self) -> WeakPool {
        WeakPool(self.scheduler.downgrade())
    }
}

impl WeakPool {
    /// The pool, unless it has ended. One that was only finishing its callbacks carries on.
    pub fn upgrade(&self) -> Option<Pool> {
        self.0.upgrade().map(Handle::renew).map(Pool::on)
    }
}
