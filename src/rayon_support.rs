//! What the replacement for `rayon-core` needs of the engine. It is for nothing else, and may change in any release.

use crate::sys::sync::Mutex;
use crate::sys::{Activity, Probe};

pub use crate::scheduler::{KeepAlive, RawPool};
pub use crate::scope::RawScope;

/// As [`join`](crate::join), and `b` is told whether it has been stolen.
#[inline(always)]
pub fn join<RA, RB: Send>(a: impl FnOnce() -> RA, b: impl FnOnce(bool) -> RB + Send) -> (RA, RB) {
    crate::scheduler::join(crate::join::own_or_default_pool, a, b)
}

/// Runs one job that `RawPool::post_to_each` has given this thread. Returns false if there is none.
pub fn run_from_mailbox() -> bool {
    crate::scheduler::run_from_mailbox()
}

/// A thread that others can look at.
#[allow(missing_debug_implementations)]
pub struct Observed(Mutex<Probe>);

impl Observed {
    pub fn this_thread() -> Self {
        Self(Mutex::new(Probe::of_this_thread()))
    }

    /// Whether it is blocked on a lock, a channel or the like.
    pub fn is_waiting(&self) -> bool {
        self.0.lock().activity(false) == Activity::Waiting
    }
}
