//! One closure on every thread of a pool.

use crate::registry::{BroadcastContext, Registry};
use crate::{global, scope};
use std::sync::Mutex;

/// Runs `op` once on each thread of the current pool, and returns the results in the order of the threads' indices.
///
/// That is every thread that has run one of the pool's jobs, or ever will: the global pool adds none from then on.
///
/// # Panics
/// With one of the panics, once every thread has run `op`.
///
/// ```
/// let indices = rayon_core::broadcast(|context| context.index());
/// assert_eq!(indices, Vec::from_iter(0..rayon_core::current_num_threads()));
/// ```
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    on(global::current(), op)
}

/// As [`broadcast`], but returns at once. Each panic goes to the pool's handler.
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    spawn_on(global::current(), op);
}

pub(crate) fn on<R: Send>(registry: &Registry, op: impl Fn(BroadcastContext<'_>) -> R + Sync) -> Vec<R> {
    let results = Mutex::new(Vec::from_iter((0..registry.stop_growing()).map(|_| None)));
    scope::on(registry, |scope| {
        scope.spawn_broadcast(|_, context| {
            let (index, result) = (context.index(), op(context));
            results.lock().expect("nothing panics under this lock")[index] = Some(result);
        });
    });
    results.into_inner().expect("nothing panics under this lock").into_iter().flatten().collect()
}

pub(crate) fn spawn_on(registry: &Registry, op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static) {
    registry.broadcast(op, |call| Box::new(registry.detached(call)));
}
