//! A pool of the program's own.

use crate::registry::{BroadcastContext, Registry, member};
use crate::scope::{self, Scope, ScopeFifo};
use crate::thread::{self, Yield};
use crate::{broadcast, join, spawn};
use std::fmt;
use std::sync::Arc;
use threadwell::rayon_support::KeepAlive;

/// A fixed number of threads, made by a [`ThreadPoolBuilder`](crate::ThreadPoolBuilder).
///
/// Dropping it never blocks. The threads end once the jobs that were spawned on it have.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(rayon_core::current_num_threads), 3);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPool {
    pub(crate) registry: Arc<Registry>,
    pub(crate) _keep_alive: KeepAlive,
}

impl ThreadPool {
    /// Runs `op` on one of the pool's threads, so that the parallel code in it uses this pool, and returns its result.
    ///
    /// # Panics
    /// If `op` does.
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        self.registry.install(op)
    }

    /// [`broadcast`](crate::broadcast()), in this pool.
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast::on(&self.registry, op)
    }

    /// How many threads it has.
    pub fn current_num_threads(&self) -> usize {
        self.registry.threads
    }

    /// The calling thread's index, if it is one of this pool's.
    pub fn current_thread_index(&self) -> Option<usize> {
        member().filter(|_| self.registry.is_current()).map(|(_, number)| number)
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), on one of this pool's threads.
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.if_current(thread::current_thread_has_pending_tasks)
    }

    /// [`join`](crate::join()), in this pool.
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| join::join(oper_a, oper_b))
    }

    /// [`scope`](crate::scope()), in this pool.
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo), in this pool.
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| self.in_place_scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope), whose jobs run in this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        scope::on(&self.registry, op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), whose jobs run in this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        scope::fifo_on(&self.registry, op)
    }

    /// [`spawn`](crate::spawn()), in this pool.
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn::on(&self.registry, false, op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo), in this pool.
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        spawn::on(&self.registry, true, op);
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast), in this pool.
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        broadcast::spawn_on(&self.registry, op);
    }

    /// [`yield_now`](crate::yield_now), on one of this pool's threads.
    pub fn yield_now(&self) -> Option<Yield> {
        self.if_current(thread::yield_now)
    }

    /// [`yield_local`](crate::yield_local), on one of this pool's threads.
    pub fn yield_local(&self) -> Option<Yield> {
        self.if_current(thread::yield_local)
    }

    fn if_current<T>(&self, ask: fn() -> Option<T>) -> Option<T> {
        self.registry.is_current().then(ask)?
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("num_threads", &self.registry.threads).finish_non_exhaustive()
    }
}
