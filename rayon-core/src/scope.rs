//! Jobs that borrow from the caller.

use crate::global;
use crate::job::{self, Ancestor, BeginWait};
use crate::registry::{BroadcastContext, Registry};
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Mutex, MutexGuard, PoisonError};
use threadwell::rayon_support::RawScope;

/// Spawns jobs that may borrow for `'scope`. See [`scope`].
///
/// A job cannot borrow from the scope's body, which may have returned by the time that it runs:
///
/// ```compile_fail,E0373
/// rayon_core::scope(|s| {
///     let local = 1;
///     s.spawn(|_| assert_eq!(local, 1));
/// });
/// ```
///
/// Nor can the lifetime be shortened to allow that:
///
/// ```compile_fail
/// fn shorten<'s, 'short, 'long: 'short>(s: &'s rayon_core::Scope<'long>) -> &'s rayon_core::Scope<'short> {
///     s
/// }
/// ```
pub struct Scope<'scope> {
    /// Its pool, and `registry`, outlive the call that has made the scope. That hands out only references.
    raw: RawScope,
    registry: &'static Registry,
    owner: Ancestor,
    invariant: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

/// As [`Scope`], but jobs start in the order in which they were spawned. See [`scope_fifo`].
pub struct ScopeFifo<'scope> {
    scope: Box<Scope<'scope>>,
    /// The scope has one job for each of these, which runs whichever is oldest.
    queue: Mutex<VecDeque<FifoJob<'scope>>>,
}

type FifoJob<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

/// Runs `op` in the current pool, and returns once every job that was spawned in the scope has ended.
///
/// # Panics
/// With the panic of `op` or of a job, once all have run.
///
/// ```
/// let mut squares = [1, 2, 3];
/// rayon_core::scope(|s| squares.iter_mut().for_each(|n| s.spawn(|_| *n *= *n)));
/// assert_eq!(squares, [1, 4, 9]);
/// ```
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    global::current().install(|| in_place_scope(op))
}

/// As [`scope`], with a [`ScopeFifo`].
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    global::current().install(|| in_place_scope_fifo(op))
}

/// As [`scope`], but `op` always runs on the calling thread.
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    on(global::current(), op)
}

/// As [`in_place_scope`], with a [`ScopeFifo`].
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    fifo_on(global::current(), op)
}

#[inline]
pub(crate) fn on<'scope, R>(registry: &Registry, op: impl FnOnce(&Scope<'scope>) -> R) -> R {
    // SAFETY: the scope does not leave this frame, and is run once.
    unsafe {
        let scope = Scope::new(registry);
        scope.run(|| op(&scope))
    }
}

pub(crate) fn fifo_on<'scope, R>(registry: &Registry, op: impl FnOnce(&ScopeFifo<'scope>) -> R) -> R {
    // SAFETY: as in `on`.
    unsafe {
        let fifo = ScopeFifo { scope: Scope::new(registry), queue: Mutex::default() };
        fifo.scope.run(|| op(&fifo))
    }
}

impl<'scope> Scope<'scope> {
    /// On the heap, so that a recursion takes little stack.
    ///
    /// # Safety
    /// The registry outlives it, and nobody gets to see it except within `run`.
    #[inline(never)]
    unsafe fn new(registry: &Registry) -> Box<Self> {
        // SAFETY: the caller's promise.
        let (raw, registry) = unsafe { (RawScope::new(&registry.pool), &*std::ptr::from_ref(registry)) };
        Box::new(Self { raw, registry, owner: Ancestor::here(), invariant: PhantomData })
    }

    /// # Safety
    /// As `RawScope::run`.
    #[inline]
    unsafe fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let body = || {
            let _then = BeginWait(&self.owner);
            body()
        };
        // SAFETY: the caller's promise.
        unsafe { self.raw.run(body) }
    }

    /// Runs `body` before the scope ends. It is given the scope, to spawn more.
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        // SAFETY: it borrows the scope, and for `'scope`.
        unsafe { self.submit(body) }
    }

    /// Runs `body` once on each of the pool's threads before the scope ends.
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: as in `spawn`.
        unsafe { self.broadcast(move |context| body(self, context)) }
    }

    /// # Safety
    /// What `op` borrows outlives `run`.
    #[inline(never)]
    unsafe fn submit(&self, op: impl FnOnce(&Self) + Send) {
        // SAFETY: the caller's promise, and whoever has the scope is one for whom `run` waits.
        unsafe { self.raw.submit(move || job::run(self.owner.for_descendants(), || op(self))) }
    }

    /// # Safety
    /// As `submit`.
    unsafe fn broadcast(&self, op: impl Fn(BroadcastContext<'_>) + Send + Sync) {
        // SAFETY: as in `submit`.
        self.registry.broadcast(op, |call| unsafe { self.raw.detach(|| job::run(self.owner.for_descendants(), call)) });
    }
}

impl<'scope> ScopeFifo<'scope> {
    fn queue(&self) -> MutexGuard<'_, VecDeque<FifoJob<'scope>>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `body` before the scope ends, and starts it after those that were spawned earlier.
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        self.queue().push_back(Box::new(body));
        let run_oldest = move |_: &_| {
            let oldest = self.queue().pop_front().expect("each job has queued a closure");
            oldest(self);
        };
        // SAFETY: it borrows only the scope.
        unsafe { self.scope.submit(run_oldest) }
    }

    /// As [`Scope::spawn_broadcast`].
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        // SAFETY: it borrows the scope, and for `'scope`.
        unsafe { self.scope.broadcast(move |context| body(self, context)) }
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").finish_non_exhaustive()
    }
}
