//! The scope of a `RawPool`, for a library that has its own types and lifetimes.
//!
//! Such a pool may add no thread in a waiter's place. So the owner also runs its jobs' forks and its own mailbox, and if
//! it works for another pool, the calls into that pool without which its scope cannot end.

#![allow(unsafe_code)]

use super::latch::{Entry, Latch};
use crate::scheduler::{Job, Lineage, Listed, Order, OwnJobs, Priority, RawPool, Scheduler, Tag, Taken};
use crate::scheduler::{count_callback, is_raw_worker, run_from_mailbox, with_current};
use crate::sys::sync::{parking, spin_before_sleep, thread_number};
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long an owner that has to look for work first sleeps, and how long at most.
const SLEEP: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(8));

/// The open scopes whose owners work for other pools.
fn cross_pool_scopes() -> MutexGuard<'static, Vec<&'static RawScope>> {
    static SCOPES: Mutex<Vec<&RawScope>> = Mutex::new(Vec::new());
    SCOPES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts jobs that borrow, and waits for them.
#[allow(missing_debug_implementations)]
pub struct RawScope {
    scheduler: &'static Scheduler,
    owner: usize,
    /// If the owner is a worker of this pool.
    lineage: Option<Lineage>,
    /// If it is a worker of another raw pool: that pool's id, and how many of the jobs have not started.
    cross_pool: Option<(u64, AtomicUsize)>,
    has_outside_jobs: AtomicBool,
    /// Here, and not on the stack, so that a recursion takes little of that.
    while_open: OwnerOnly,
    latch: Latch,
}

/// What the owner keeps from `open` to `wait`.
#[derive(Default)]
struct OwnerOnly(RefCell<(Option<OwnJobs<'static>>, Option<Listed>)>);

// SAFETY: only the owner uses it, and it is empty outside `run`.
unsafe impl Sync for OwnerOnly {}
// SAFETY: as above.
unsafe impl Send for OwnerOnly {}

/// Unlike a `ScopeJob` it is never cancelled or discarded, and so takes less stack.
struct RawJob<F, const IS_QUEUED: bool> {
    /// Valid until the entry ends. So are the closure's borrows, which is why both are hidden from the compiler.
    scope: *const RawScope,
    closure: MaybeUninit<F>,
    entry: Entry,
}

// SAFETY: a scope is `Sync`.
unsafe impl<F: Send, const IS_QUEUED: bool> Send for RawJob<F, IS_QUEUED> {}

impl<F: FnOnce() + Send, const IS_QUEUED: bool> Job for RawJob<F, IS_QUEUED> {
    #[inline(always)]
    fn run(self) {
        let Self { scope, closure, entry: _entry } = self;
        // SAFETY: the entry keeps the scope and its context valid, and `count` has put the closure there.
        unsafe {
            let (scope, job) = (&*scope, closure.assume_init());
            let run =
                move || if thread_number() == scope.owner { job() } else { scope.run_elsewhere(IS_QUEUED, (job,)) };
            scope.latch.context().run(|| scope.latch.catch_panic(run));
        }
    }

    #[inline]
    fn tag(&self) -> Tag {
        Tag(self.entry.latch().key())
    }
}

impl RawScope {
    /// The calling thread is the owner.
    ///
    /// # Safety
    /// The pool outlives the scope.
    #[inline]
    pub unsafe fn new(pool: &RawPool) -> Self {
        // SAFETY: the caller's promise.
        let scheduler = unsafe { &*Arc::as_ptr(&pool.scheduler) };
        scheduler.generation.assert_own();
        let own = with_current(Scheduler::id).filter(|_| is_raw_worker());
        Self {
            scheduler,
            owner: thread_number(),
            lineage: (own == Some(scheduler.id())).then(|| Lineage::new(scheduler)),
            cross_pool: own.filter(|&own| own != scheduler.id()).map(|own| (own, 0.into())),
            has_outside_jobs: AtomicBool::new(false),
            while_open: OwnerOnly::default(),
            latch: Latch::new(scheduler.id(), scheduler.cores(), false),
        }
    }

    /// Runs `body`, waits for every job, and resumes the first panic.
    ///
    /// # Safety
    /// The function that made the scope calls this, once.
    #[inline]
    pub unsafe fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise.
        unsafe { if self.cross_pool.is_some() { self.run_cross_pool(body) } else { self.run_and_wait(body) } }
    }

    /// # Safety
    /// As `run`.
    #[inline(never)]
    unsafe fn run_cross_pool<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Unlist(Tag);
        impl Drop for Unlist {
            fn drop(&mut self) {
                cross_pool_scopes().retain(|scope| scope.tag() != self.0);
            }
        }
        // A source of its own, which its descendants inherit and are known by.
        crate::cancel::under(&self.latch.cancel, || {
            let _unlist = Unlist(self.tag());
            // SAFETY: the caller's promise, and `_unlist` takes the reference out before the borrow ends.
            unsafe { self.run_and_wait(|| (cross_pool_scopes().push(&*std::ptr::from_ref(self)), body()).1) }
        })
    }

    /// # Safety
    /// As `run`.
    #[inline(always)]
    unsafe fn run_and_wait<R>(&self, body: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise, and nothing unwinds before `wait`.
        unsafe { self.open() };
        let outcome = catch_unwind(AssertUnwindSafe(body)).map_err(|payload| self.latch.note_body_panic(payload));
        self.wait();
        match outcome {
            Ok(value) if !self.latch.has_failed() => value,
            _ => self.resume_panic(),
        }
    }

    /// # Safety
    /// The function that made the scope goes on to call `wait`.
    #[inline(never)]
    unsafe fn open(&self) {
        self.latch.open();
        // SAFETY: the caller's promise.
        let listed = self.lineage.as_ref().and_then(|lineage| unsafe { lineage.list(self.tag()) });
        self.while_open.0.replace((OwnJobs::claim_stack(self.scheduler, self.tag()), listed));
    }

    #[cold]
    fn resume_panic(&self) -> ! {
        let first = self.latch.take_failure().panics.into_iter().next();
        resume_unwind(first.expect("these pools refuse no job").0)
    }

    /// Queues a job.
    ///
    /// # Safety
    /// `run` is waiting for the caller, and what the job borrows outlives `run`.
    #[inline]
    pub unsafe fn submit(&self, job: impl FnOnce() + Send) {
        let admitted = self.scheduler.admit().expect("these pools are never shut down");
        if !admitted.is_worker() && !self.has_outside_jobs.load(Relaxed) {
            self.has_outside_jobs.store(true, Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe { self.scheduler.push_borrowing(&admitted, Order::Any(Priority::Normal), self.count::<true>(job)) };
    }

    /// Counts a job that the caller will have run somehow.
    ///
    /// # Safety
    /// As `submit`.
    pub unsafe fn detach(&self, job: impl FnOnce() + Send) -> Box<dyn FnOnce() + Send> {
        // SAFETY: the caller's promise. The job's borrows end with its entry, for which `run` waits.
        unsafe {
            let job = self.count::<false>(job);
            std::mem::transmute(Box::new(move || job.run()) as Box<dyn FnOnce() + Send + '_>)
        }
    }

    /// # Safety
    /// As `submit`.
    #[inline]
    unsafe fn count<const IS_QUEUED: bool>(&self, job: impl FnOnce() + Send) -> impl Job {
        self.cross_pool.as_ref().filter(|_| IS_QUEUED).inspect(|(_, queued)| _ = queued.fetch_add(1, Relaxed));
        let thread = thread_number();
        // SAFETY: the caller's promise.
        let entry = unsafe { if thread == self.owner { self.latch.enter_own() } else { self.latch.enter(thread) } };
        RawJob::<_, IS_QUEUED> { scope: self, entry, closure: MaybeUninit::new(crate::trace::carry(job)) }
    }

    /// Runs one of its jobs on another thread than the owner. As a tuple, the job is copied only if it comes here.
    #[inline(never)]
    fn run_elsewhere(&self, was_queued: bool, (job,): (impl FnOnce(),)) {
        self.cross_pool.as_ref().filter(|_| was_queued).inspect(|(_, queued)| _ = queued.fetch_sub(1, Relaxed));
        match &self.lineage {
            // SAFETY: `run` waits for this job.
            Some(lineage) => unsafe { lineage.run(self.scheduler, self.tag(), job) },
            None => job(),
        }
    }

    #[inline]
    fn tag(&self) -> Tag {
        Tag(self.latch.key())
    }

    /// It has the C ABI so that it aborts rather than unwinds, which would end the borrows early.
    #[inline(always)]
    extern "C" fn wait(&self) {
        // SAFETY: the job is run at once.
        while let Some(job) = unsafe { self.take_own_job() } {
            job.run();
        }
        self.wait_for_others();
    }

    /// # Safety
    /// As `OwnJobs::take`.
    #[inline(never)]
    unsafe fn take_own_job(&self) -> Option<Taken<'static>> {
        // SAFETY: the caller's promise.
        unsafe { self.while_open.0.borrow().0.as_ref()?.take() }.inspect(|_| count_callback())
    }

    #[inline(never)]
    fn wait_for_others(&self) {
        let ((own_jobs, _listed), latch, mut sleep) = (&self.while_open.0.take(), &self.latch, SLEEP.0);
        let own_jobs = own_jobs.as_ref();
        latch.publish_own_count();
        // It reads every queued job, so it comes last.
        let steals = |jobs: &OwnJobs<'_>| jobs.steal(self.has_outside_jobs.load(Relaxed));
        let spin = || match own_jobs {
            Some(_) => spin_before_sleep(|| latch.is_clear()),
            None => self.scheduler.spin_outside(|| latch.is_clear()),
        };
        while !latch.is_clear() {
            if self.help() || sleep == SLEEP.0 && spin() || own_jobs.is_some_and(steals) {
                own_jobs.inspect(|jobs| jobs.run());
                sleep = SLEEP.0;
            } else {
                let deadline = is_raw_worker().then(|| Instant::now() + sleep);
                self.scheduler.await_own_work(|| _ = parking::park_if(latch.key(), || latch.mark_awaited(), deadline));
                sleep = SLEEP.1.min(2 * sleep);
            }
        }
    }

    /// Runs something that no other thread may be free to run. Returns true if it did.
    fn help(&self) -> bool {
        run_from_mailbox()
            || self.lineage.as_ref().is_some_and(|lineage| lineage.run_descendant(self.scheduler))
            || self.cross_pool.is_some() && with_current(|own| self.run_incoming_call(own)) == Some(true)
    }

    fn run_incoming_call(&self, own: &Scheduler) -> bool {
        let steal = || {
            let scopes = cross_pool_scopes();
            let tag = self.find_incoming_call(&scopes, own)?.tag();
            OwnJobs::claim_stack(own, tag).filter(|jobs| jobs.steal(true))
        };
        own.is_exhausted().then(steal).flatten().map(|jobs| own.run_unrelated(|| jobs.run())).is_some()
    }

    /// A scope with a job in the queues of the owner's pool, for which this one waits. It is a descendant, or else it
    /// closes a cycle of pools in which no thread is running. Then some waiter has to run what is not its own.
    fn find_incoming_call<'a>(&'a self, scopes: &[&'a Self], own: &Scheduler) -> Option<&'a Self> {
        let has_queued = |scope: &&Self| scope.cross_pool.as_ref().is_some_and(|it| it.1.load(Relaxed) > 0);
        let queued = Vec::from_iter(scopes.iter().copied().filter(has_queued));
        queued.iter().find(|scope| scope.scheduler.id() == own.id())?;
        // The job may have started since, and be the one that blocks.
        let is_stuck =
            |scope: &Self| scope.scheduler.is_stuck((scope.scheduler.id() == own.id()).into()) && has_queued(&scope);
        let (mut waiters, mut visited, mut next) = (vec![self], Vec::new(), 0);
        while let Some(&waiter) = waiters.get(next) {
            // SAFETY: a scope's context is valid while it is listed.
            for scope in queued.iter().filter(|it| unsafe { it.latch.context().includes(&waiter.latch.cancel) }) {
                let pool = scope.scheduler.id();
                if pool == own.id() && (next == 0 || is_stuck(scope)) {
                    return Some(scope);
                } else if pool != own.id() && !visited.contains(&pool) && is_stuck(scope) {
                    visited.push(pool);
                    waiters.extend(scopes.iter().filter(|it| it.cross_pool.as_ref().is_some_and(|it| it.0 == pool)));
                }
            }
            next += 1;
        }
        None
    }
}
