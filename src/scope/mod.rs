//! Callbacks that borrow from the caller.
//!
//! Soundness rests on no handle being dropped. The scope's function itself waits, panic or not, until the `latch`
//! says that every submitted closure is gone, and a cleanup group says the same of its `objects`.

#![allow(unsafe_code)]

mod deadlock;
#[cfg(doctest)]
mod escapes;
mod fallible;
mod job;
mod latch;
#[cfg(all(test, loom))]
mod loom_models;
mod map;
mod objects;
mod raw;
mod spawn;
mod unstarted;
mod wait;

pub use fallible::{FallibleScope, scope_until_error};
pub use map::Map;
pub use raw::RawScope;

use crate::cancel;
use crate::environment::{AsEnvironment, Environment};
use crate::error::{Error, Result};
use crate::group::CleanupGroup;
use crate::object::Limit;
use crate::pool::Pool;
use crate::scheduler::{Job, Order, OwnJobs, Priority, Scheduler, Tag, with_current};
use crate::sys::sync::thread_number;
use job::ScopeJob;
use latch::{Entry, Latch};
use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use unstarted::Unstarted;

/// Opens a [`Scope`] on the [default pool](Pool::global), and returns when all its callbacks have ended.
///
/// # Panics
/// As [`Pool::scope`].
///
/// ```
/// let mut squares = [0; 8];
/// threadwell::scope(|s| {
///     for (n, square) in squares.iter_mut().enumerate() {
///         s.submit(move || *square = n * n);
///     }
/// });
/// assert_eq!(squares[7], 49);
/// ```
#[track_caller]
pub fn scope<'env, R>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
    Pool::global().scope(body)
}

/// Makes callbacks that may borrow whatever outlives the scope, the scope itself included.
///
/// When its body returns, a scope waits for what was [submitted](Self::submit). Then it disarms its timers and waits,
/// lets queued callbacks run, and closes its objects. Every closure has been dropped by the time it returns.
///
/// A scope may be opened inside a callback. That thread then runs the scope's callbacks itself, unless others get to
/// them first, so recursion needs no more threads than it can keep busy.
///
/// ```
/// fn sum(numbers: &[u64]) -> u64 {
///     if numbers.len() < 100 {
///         return numbers.iter().sum();
///     }
///     let ((left, right), mut part) = (numbers.split_at(numbers.len() / 2), 0);
///     let rest = threadwell::scope(|s| {
///         s.submit(|| part = sum(left));
///         sum(right)
///     });
///     part + rest
/// }
/// assert_eq!(sum(&[1; 10_000]), 10_000);
/// ```
#[repr(C)] // The latch's first fields are the owner's, as these are, and `objects` is seldom used.
pub struct Scope<'scope, 'env: 'scope> {
    environment: &'scope Environment,
    owner: usize,
    /// Some job lies in the queue of a thread that is not a worker.
    has_outside_jobs: AtomicBool,
    /// Its environment has a say in how callbacks are queued or run, so each is a task.
    is_indirect: bool,
    latch: Latch,
    /// If it is indirect, and has a limit or an owner that may run its callbacks.
    unstarted: Option<Arc<Unstarted>>,
    objects: OnceLock<Box<Objects>>,
    /// Invariant, or the compiler could shorten `'scope` to fit a local of the body.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// The group of a scope's work, timers and waits.
struct Objects {
    group: CleanupGroup,
    environment: Environment,
    /// An object has been made, or its callback or destructor has ended, since the owner last looked.
    was_active: AtomicBool,
}

impl Pool {
    /// Opens a [`Scope`], and returns when all its callbacks have ended.
    ///
    /// # Panics
    /// With the body's panic, or else the first callback's, once the others have ended. And with the message of any
    /// error that [`try_scope`](Self::try_scope) would give.
    #[track_caller]
    pub fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        self.as_environment().scope(body)
    }

    /// Like [`scope`](Self::scope), but gives an error if some of its callbacks could not be run.
    ///
    /// # Errors
    /// [`NoThreadForScope`](crate::Error::NoThreadForScope) if the pool's maximum leaves no thread to run them, and
    /// [`ShutDown`](crate::Error::ShutDown) if a shutdown refused or discarded any.
    ///
    /// # Panics
    /// With the body's panic, or else the first callback's.
    ///
    /// ```
    /// use threadwell::{Error, Pool};
    ///
    /// let serial = Pool::builder().max_threads(1).build()?;
    /// serial.scope(|s| {
    ///     s.submit(|| assert!(matches!(serial.try_scope(|_| ()), Err(Error::NoThreadForScope { maximum: 1 }))));
    /// });
    /// # Ok::<(), Error>(())
    /// ```
    pub fn try_scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> Result<R> {
        self.as_environment().try_scope(body)
    }
}

impl Environment {
    /// As [`Pool::scope`], with these settings. The scope's work, timers and waits have all but the group, since they
    /// are in one of the scope's own.
    ///
    /// # Panics
    /// As there.
    ///
    /// ```
    /// let order = std::sync::Mutex::new(Vec::new());
    /// let serial = threadwell::Pool::global().environment().max_concurrent(1);
    /// serial.scope(|s| [1, 2, 3].iter().for_each(|n| s.submit(|| order.lock().unwrap().push(*n))));
    /// assert_eq!(*order.lock().unwrap(), [1, 2, 3]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        let scope = Scope::new(self, false);
        completed(scope.run(false, || body(&scope)))
    }

    /// As [`Pool::try_scope`], with these settings.
    ///
    /// # Errors
    /// As there, and [`Cancelled`](crate::Error::Cancelled) if the group has discarded a callback.
    pub fn try_scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> Result<R> {
        let scope = Scope::new(self, false);
        scope.run(false, || body(&scope)).map_err(|error| *error)
    }
}

#[inline(always)]
#[track_caller]
fn completed<R>(outcome: Result<R, Box<Error>>) -> R {
    #[cold]
    #[track_caller]
    fn fail(error: Box<Error>) -> ! {
        panic!("cannot complete a scope: {error}")
    }
    match outcome {
        Ok(value) => value,
        Err(error) => fail(error),
    }
}

impl<'scope> Scope<'scope, '_> {
    /// On the heap, so that a recursion takes little stack.
    #[inline(never)]
    fn new(environment: &'scope Environment, cancels_on_panic: bool) -> Box<Self> {
        let (settings, scheduler) = (environment.settings(), &environment.settings().scheduler);
        scheduler.generation.assert_own();
        let is_indirect = !settings.is_plain() || settings.priority != Priority::Normal;
        let owner_may_run = is_indirect
            && with_current(Scheduler::id) == Some(scheduler.id())
            && settings.limit.as_ref().is_none_or(|limit| Limit::is_held(limit.id()));
        let mut scope = Box::new(Self {
            environment,
            owner: thread_number(),
            has_outside_jobs: AtomicBool::new(false),
            is_indirect,
            unstarted: None,
            latch: Latch::new(scheduler.id(), scheduler.cores(), cancels_on_panic),
            objects: OnceLock::new(),
            lifetimes: PhantomData,
        });
        if owner_may_run || settings.limit.is_some() {
            scope.unstarted = Some(Unstarted::new(owner_may_run, &scope.latch.cancel));
        }
        scope
    }

    /// Runs the body, and waits for all that borrows. If it `accepts_group_cancel`, a callback that its group discards is
    /// no error, just as one that `request_cancel` discards is none.
    ///
    /// A recursion has this frame on the stack once for each level. So errors are boxed, and whatever is not under way
    /// while a callback runs is kept out of line.
    #[inline(always)]
    fn run<R>(&self, accepts_group_cancel: bool, body: impl FnOnce() -> R) -> Result<R, Box<Error>> {
        let own_jobs = OwnJobs::claim_stack(self.scheduler(), self.tag());
        if own_jobs.is_some() && self.scheduler().is_serial() {
            // Running the scope's callbacks here would take them out of their turn.
            return Err(Box::new(Error::NoThreadForScope { maximum: 1 }));
        }
        let outcome = cancel::under(&self.latch.cancel, || {
            self.latch.open();
            let outcome = catch_unwind(AssertUnwindSafe(body)).map_err(|payload| self.latch.note_body_panic(payload));
            self.wait_for_all(own_jobs.as_ref());
            outcome
        });
        match outcome {
            Ok(value) if !self.latch.has_failed() => Ok(value),
            outcome => self.fail(outcome.ok(), accepts_group_cancel),
        }
    }

    #[cold]
    #[inline(never)]
    fn fail<R>(&self, value: Option<R>, accepts_group_cancel: bool) -> Result<R, Box<Error>> {
        let (failure, mut first) = (self.latch.take_failure(), None);
        for (payload, is_joined) in failure.panics {
            if first.is_none() && !is_joined.is_some_and(|is_joined| is_joined.load(Relaxed)) {
                first = Some(payload);
            } else {
                self.scheduler().report_panic(payload);
            }
        }
        if let Some(payload) = first {
            self.scheduler().catch_panic(|| drop(value));
            resume_unwind(payload);
        }
        let error = match failure.error {
            // A callback that is dropped cannot tell whether its pool or its group did that.
            Some(Error::ShutDown) if !self.scheduler().is_shut() => (!accepts_group_cancel).then_some(Error::Cancelled),
            error => error,
        };
        error.map_or_else(|| Ok(value.expect("the body has not panicked")), |error| Err(error.into()))
    }

    /// Discards the callbacks that have not started and those submitted from now on, disarms the scope's timers and
    /// waits, and [tells](crate::is_cancelled) the body and the running callbacks. It waits for nothing.
    ///
    /// ```
    /// let found = std::sync::OnceLock::new();
    /// threadwell::scope(|s| {
    ///     for n in (1..).take_while(|_| !threadwell::is_cancelled()) {
    ///         let found = &found;
    ///         s.submit(move || _ = (n * n == 1369).then(|| (found.set(n), s.request_cancel())));
    ///     }
    /// });
    /// assert_eq!(found.get(), Some(&37));
    /// ```
    pub fn request_cancel(&self) {
        self.latch.cancel.set();
    }

    /// Runs `callback` once, before the scope ends. A closure of up to 16 words is queued without allocating.
    #[inline(never)]
    pub fn submit<F: FnOnce() + Send + 'scope>(&'scope self, callback: F) {
        if self.is_indirect {
            return drop(self.spawn(callback));
        }
        let callback = crate::trace::carry(callback);
        if !self.scheduler().is_bounded() {
            return self.push(ScopeJob::new(callback, self.enter(), self.tag()));
        }
        let slot = self.scheduler().acquire_slot();
        self.push(ScopeJob::new(move || (drop(slot), callback()).1, self.enter(), self.tag()));
    }

    /// Keeps the scope from ending.
    #[inline]
    fn enter(&self) -> Entry {
        let thread = thread_number();
        // SAFETY: only the body, the scope's callbacks and what they outlive can have the scope, and `wait_for_all`
        // awaits them all before it last finds the latch clear.
        unsafe { if thread == self.owner { self.latch.enter_own() } else { self.latch.enter(thread) } }
    }

    /// The job uses what it borrows only while it has an entry. Dropping it records that it was refused.
    #[inline]
    fn push(&self, job: impl Job + 'scope) {
        let scheduler = self.scheduler();
        let Some(admitted) = scheduler.admit() else { return };
        if (!admitted.is_worker() || scheduler.is_serial()) && !self.has_outside_jobs.load(Relaxed) {
            self.has_outside_jobs.store(true, Relaxed);
        }
        // SAFETY: `'scope` lasts until the latch is clear, and the job's entry is in it.
        unsafe { scheduler.push_borrowing(&admitted, Order::Any(Priority::Normal), job) };
    }

    #[inline]
    fn tag(&self) -> Tag {
        Tag(self.latch.key())
    }

    #[inline]
    fn scheduler(&self) -> &Scheduler {
        &self.environment.settings().scheduler
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("environment", self.environment).finish_non_exhaustive()
    }
}
