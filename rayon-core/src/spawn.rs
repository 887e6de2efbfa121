//! Jobs that nobody waits for.

use crate::global;
use crate::registry::Registry;

/// Runs `func` on the current pool. A thread tends to run its own jobs newest first.
///
/// A panic goes to the pool's [`panic_handler`](crate::ThreadPoolBuilder::panic_handler).
///
/// ```
/// let (answer, wait) = std::sync::mpsc::channel();
/// rayon_core::spawn(move || answer.send(6 * 7).unwrap());
/// assert_eq!(wait.recv(), Ok(42));
/// ```
pub fn spawn<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    on(global::current(), false, func);
}

/// As [`spawn`], but one thread's jobs start in the order in which it spawned them.
pub fn spawn_fifo<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    on(global::current(), true, func);
}

pub(crate) fn on(registry: &Registry, is_fifo: bool, func: impl FnOnce() + Send + 'static) {
    registry.pool.submit(is_fifo, registry.detached(func));
}
