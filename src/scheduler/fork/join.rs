//! The owner's side of a fork.

#![allow(unsafe_code)]

use super::deque::{Awaited, Deque, Frame, ScopeFrame, Stolen};
use super::forkers::{Forker, Steal, Victims};
use crate::cancel::CancelContext;
use crate::scheduler::context::{blocking, count_callback, counted_as_running, returned_in_child};
use crate::scheduler::idle::Counts;
use crate::scheduler::{OwnJobs, PanicPayload, Scheduler, Tag, mailbox};
use crate::sys::sync::{spin_before_sleep, spin_until, thread_cell};
use crate::trace::Origin;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const BETWEEN_LOOKS: Duration = Duration::from_micros(3);

thread_cell!(
    /// Within a join: this thread's forker, as a counted reference, and its pool.
    static CURRENT: (*const Forker, *const Scheduler) = (null(), null())
);

#[repr(C)]
struct Fork<B, R> {
    frame: Frame,
    context: CancelContext,
    origin: Origin,
    stage: Stage<B, R>,
}

union Stage<B, R> {
    closure: ManuallyDrop<B>,
    outcome: ManuallyDrop<Result<R, PanicPayload>>,
}

/// Runs `a` here, and `b` here or on a thief. `b` is passed true if it was stolen. In the outermost join, `pool` gives the
/// pool whose workers may steal it.
#[inline(always)]
pub(crate) fn join<RA, RB: Send, B: FnOnce(bool) -> RB + Send>(
    pool: fn() -> *const Scheduler,
    a: impl FnOnce() -> RA,
    b: B,
) -> (RA, RB) {
    let (mut forker, mut _root) = (CURRENT.get().0, None);
    if forker.is_null() {
        forker = enter_root(pool);
        _root = Some(Root);
    }
    let (frame, stage) = (Frame::new(run_stolen::<B, RB>), Stage::<B, RB> { closure: ManuallyDrop::new(b) });
    let mut fork = Fork { frame, context: CancelContext::current(), origin: Origin::here(), stage };
    let fork = &raw mut fork;
    // SAFETY: the forker is this thread's, and `CURRENT` keeps it. Nothing unwinds between the push and the end of the
    // pop, and by then the closure is still there or a thief has replaced it with its outcome.
    unsafe {
        let deque = &(*forker).deque;
        let (parent, is_unfinished) = deque.push(fork.cast());
        if is_unfinished {
            finish_push(&*forker, parent);
        }
        let first = catch_unwind(AssertUnwindSafe(a));
        let is_stolen = deque.pop(fork.cast(), parent) && finish_pop(&*forker, fork.cast(), parent);
        match first {
            Ok(first) if !is_stolen => (first, ManuallyDrop::take(&mut (*fork).stage.closure)(false)),
            Ok(first) => (first, ManuallyDrop::take(&mut (*fork).stage.outcome).unwrap_or_else(|it| resume_unwind(it))),
            Err(payload) => finish_and_resume(fork, is_stolen, payload),
        }
    }
}

/// # Safety
/// `frame` starts a `Fork<B, R>` that still has its closure, and whose owner waits.
unsafe fn run_stolen<B: FnOnce(bool) -> R, R>(frame: *mut Frame) {
    let fork = frame.cast::<Fork<B, R>>();
    // SAFETY: the caller's promise.
    unsafe {
        let closure = ManuallyDrop::take(&mut (*fork).stage.closure);
        let run = || (*fork).context.run(|| (*fork).origin.run(|| closure(true)));
        (*fork).stage.outcome = ManuallyDrop::new(catch_unwind(AssertUnwindSafe(run)));
    }
}

/// The second closure runs even though the first has panicked.
///
/// # Safety
/// The fork has been popped.
#[cold]
unsafe fn finish_and_resume<B: FnOnce(bool) -> R, R>(
    fork: *mut Fork<B, R>,
    is_stolen: bool,
    payload: PanicPayload,
) -> ! {
    // SAFETY: the caller's promise.
    drop(unsafe {
        let stage = &mut (*fork).stage;
        match is_stolen {
            true => ManuallyDrop::take(&mut stage.outcome),
            false => catch_unwind(AssertUnwindSafe(|| ManuallyDrop::take(&mut stage.closure)(false))),
        }
    });
    resume_unwind(payload)
}

/// The outermost join of a thread.
struct Root;

impl Drop for Root {
    #[inline(always)]
    fn drop(&mut self) {
        leave((null(), null()), false);
    }
}

#[inline(never)]
fn enter_root(pool: fn() -> *const Scheduler) -> *const Forker {
    // SAFETY: it is the default pool, or the one whose worker this is.
    enter(unsafe { &*pool() });
    let forker = CURRENT.get().0;
    // Its caller has waited for this thread already, so a few fences more are not felt.
    if mailbox::is_raw_worker() {
        // SAFETY: `CURRENT` keeps the forker.
        unsafe { &*forker }.deque.expect_thieves();
    }
    forker
}

/// Returns true if an outsider is in a join of this pool already, further up its stack.
fn enter(scheduler: &Scheduler) -> bool {
    scheduler.generation.assert_own();
    let forker = match scheduler.locals.get() {
        Some(local) => local.forker.get_or_init(|| Forker::new(local.is_worker())).clone(),
        None => Forker::new(false),
    };
    let was_present = scheduler.forkers.set_present(&forker, true);
    CURRENT.set((Arc::into_raw(forker), scheduler));
    was_present
}

#[inline(never)]
fn leave(outer: (*const Forker, *const Scheduler), is_still_present: bool) {
    let (forker, scheduler) = CURRENT.replace(outer);
    // SAFETY: `enter` counted the reference, and its caller keeps the pool.
    unsafe { (*scheduler).forkers.set_present(&Arc::from_raw(forker), is_still_present) };
}

impl Scheduler {
    /// Runs `code`, whose forks go to this pool.
    #[inline]
    pub(crate) fn forking<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Leave((*const Forker, *const Scheduler), bool);
        impl Drop for Leave {
            fn drop(&mut self) {
                leave(self.0, self.1);
            }
        }
        let outer = CURRENT.get();
        let _leave = (!std::ptr::eq(outer.1, self)).then(|| Leave(outer, enter(self)));
        code()
    }

    /// In a raw pool the workers' jobs go first. A fork may block until an older job has run, and take its last thread.
    pub(in crate::scheduler) fn steal_fork(&self, victims: &mut Victims) -> Steal {
        if !mailbox::is_raw_worker() {
            return victims.steal(&self.forkers, None);
        }
        victims.steal_unless(&self.forkers, None, |_| !self.queues.select(|queue| queue.is_of_worker).is_empty())
    }

    pub(in crate::scheduler) fn run_fork(&self, stolen: Stolen) {
        self.with_deque(|deque| deque.run(stolen));
    }

    fn with_deque<R>(&self, code: impl FnOnce(&Deque) -> R) -> R {
        // SAFETY: `forking` keeps the forker.
        self.forking(|| code(&unsafe { &*CURRENT.get().0 }.deque))
    }

    /// Runs a job within one that does not wait for it, so that the outer one's waiters leave its forks alone.
    pub(crate) fn run_unrelated(&self, job: impl FnOnce()) {
        // SAFETY: the deque is this thread's.
        self.with_deque(|deque| unsafe { deque.under(null_mut(), || crate::cancel::apart(job)) });
    }

    pub(in crate::scheduler) fn has_own_fork(&self) -> bool {
        self.with_deque(|deque| deque.peek().1)
    }

    /// Runs this thread's oldest pending fork, as a thief would. Returns false if there is none.
    pub(in crate::scheduler) fn run_own_fork(&self) -> bool {
        self.has_own_fork() && self.with_deque(|deque| deque.steal(None).map(|stolen| deque.run(stolen)).is_some())
    }

    /// Returns false if no fork is there to be stolen.
    pub(in crate::scheduler) fn run_any_fork(&self) -> bool {
        self.steal_and_run(None)
    }

    fn steal_and_run(&self, only_under: Option<*mut Frame>) -> bool {
        // A fork is stolen only once it has been seen to wait.
        let look = || self.try_run_stolen(only_under, |stolen| self.run_fork(stolen));
        look().or_else(|| (spin_until(BETWEEN_LOOKS, || false), look()).1) == Some(true)
    }

    /// Steals a fork for `run`. For the reason given at `steal_fork`, a waiter runs instead the queued jobs of a scope that
    /// the fork's owner is in, if it waits for those too. Returns whether it ran anything, or nothing if it should retry.
    fn try_run_stolen(&self, only_under: Option<*mut Frame>, run: impl FnOnce(Stolen)) -> Option<bool> {
        let Some(local) = self.locals.get() else { return Some(false) };
        let mut jobs = None;
        let steal = local.victims.borrow_mut().steal_unless(&self.forkers, only_under, |owner| {
            jobs = jobs.take().or_else(|| self.steal_jobs(owner, only_under?));
            jobs.is_some()
        });
        match (steal, jobs) {
            (Steal::Fork(stolen), _) => {
                run(stolen);
                count_callback();
            }
            (_, Some(jobs)) => jobs.run(),
            (Steal::Retry, None) => return None,
            (Steal::Empty, None) => return Some(false),
        }
        Some(true)
    }

    fn steal_jobs(&self, owner: &Forker, awaited: *mut Frame) -> Option<OwnJobs<'_>> {
        let scopes = owner.scopes.lock();
        // SAFETY: a scope cannot end while it is listed. So its tag is not reused either.
        let descendants = scopes.iter().filter(|(frame, _)| unsafe { Frame::is_under(frame.0, awaited) });
        descendants.filter_map(|&(_, tag)| OwnJobs::claim_stack(self, tag)).find(|jobs| jobs.steal(false))
    }

    /// `spin_before_sleep`, for an outside thread that has queued a job. No thief is woken for its core meanwhile, which
    /// would cost a short job more than it takes (benchmark `rayon-small`).
    pub(crate) fn spin_outside(&self, done: impl Fn() -> bool) -> bool {
        let is_done = self.forkers.count_during(|| spin_before_sleep(done));
        if !is_done {
            self.admit().inspect(|_| self.notify_of_forks());
        }
        is_done
    }

    /// Sleeps while this pool runs what the caller waits for. That does not make a raw pool grow, which programs can
    /// tell, unless queued jobs could use the core.
    pub(crate) fn await_own_work(&self, sleep: impl FnOnce()) {
        let is_own_raw_pool = mailbox::is_raw_worker() && self.locals.of_worker().is_some();
        let is_ungrown = |counts: &Counts| counts.threads == counts.min && counts.threads < counts.max;
        if is_own_raw_pool && is_ungrown(&self.idle.counts()) && self.queues.jobs() == 0 {
            counted_as_running(sleep)
        } else {
            leave_core(sleep)
        }
    }

    /// Returns true if a worker could be woken, and would have a core to itself.
    #[inline]
    fn wants_thief(&self) -> bool {
        self.idle.unsought_permits().is_some_and(|permits| permits > self.forkers.outsiders())
    }

    /// For a thread that leaves a core free, or will not steal the forks that it has seen.
    #[inline]
    pub(in crate::scheduler) fn notify_of_forks(&self) {
        if self.forkers.is_any_active() && self.wants_thief() && self.forkers.pending() > 0 {
            self.wake_thief();
        }
    }

    /// It tries only once. Unlike a queued job, a fork is not lost for want of a thread: its owner will run it.
    fn wake_thief(&self) {
        if self.idle.wake_searcher(1).is_some_and(|wakeup| self.wake(wakeup).is_err()) && self.has_unattended_work() {
            self.notify();
        }
    }
}

/// The common ancestor of the forks that a scope's jobs make on other threads, so that its owner can steal them.
pub(crate) struct Lineage(Frame);

/// Keeps a scope in this thread's `Forker::scopes`.
pub(crate) struct Listed(*const Forker);

impl Drop for Listed {
    fn drop(&mut self) {
        // SAFETY: the promise made to `Lineage::list`.
        unsafe { &*self.0 }.scopes.lock().pop();
    }
}

// SAFETY: nothing writes the frame, and its ancestor is only read, under the lock of a deque.
unsafe impl Sync for Lineage {}
// SAFETY: as above.
unsafe impl Send for Lineage {}

impl Lineage {
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        let (forker, pool) = CURRENT.get();
        // SAFETY: `CURRENT` keeps the forker.
        let forker = unsafe { forker.as_ref() }.filter(|_| std::ptr::eq(pool, scheduler));
        Self(Frame::of_scope(forker.map_or(null_mut(), |forker| forker.deque.running())))
    }

    /// # Safety
    /// The caller of `new` does not return before this does.
    pub(crate) unsafe fn run(&self, scheduler: &Scheduler, tag: Tag, job: impl FnOnce()) {
        // SAFETY: the deque is this thread's, and the caller's promise keeps the frame's ancestors.
        scheduler.with_deque(|deque| unsafe { deque.under(self.frame(), || (self.list(tag), job()).1) });
    }

    /// Lets the threads that wait for this scope, whose jobs have `tag`, find it. Returns nothing if there can be none.
    ///
    /// # Safety
    /// The caller drops the result before it returns, and the caller of `new` does not return before that.
    pub(crate) unsafe fn list(&self, tag: Tag) -> Option<Listed> {
        // SAFETY: `CURRENT` keeps the forker.
        let forker = unsafe { CURRENT.get().0.as_ref() }.filter(|forker| !forker.deque.running().is_null())?;
        forker.scopes.lock().push((ScopeFrame(self.frame()), tag));
        Some(Listed(forker))
    }

    /// Returns false if there is none to be stolen.
    pub(crate) fn run_descendant(&self, scheduler: &Scheduler) -> bool {
        scheduler.steal_and_run(Some(self.frame()))
    }

    fn frame(&self) -> *mut Frame {
        std::ptr::from_ref(&self.0).cast_mut()
    }
}

/// As `blocking`, and an outsider that is in a join leaves its core to a thief too. `sleep` must not unwind.
fn leave_core(sleep: impl FnOnce()) {
    // SAFETY: `CURRENT` keeps the forker.
    let Some(forker) = (unsafe { CURRENT.get().0.as_ref() }) else { return blocking(sleep) };
    let scheduler = current_pool();
    scheduler.forkers.set_blocked(forker, true);
    blocking(|| {
        scheduler.admit().inspect(|_| scheduler.notify_of_forks());
        sleep();
    });
    scheduler.forkers.set_blocked(forker, false);
}

/// The pool of the join that this thread is in.
fn current_pool<'a>() -> &'a Scheduler {
    // SAFETY: this is called only within a join, which keeps its pool.
    unsafe { &*CURRENT.get().1 }
}

/// Like `finish_pop`, it has the C ABI so that it aborts rather than unwinds while a thief may have the frame.
#[inline(never)]
extern "C" fn finish_push(forker: &Forker, parent: *mut Frame) {
    let pool = current_pool();
    if !pool.generation.is_inherited()
        && forker.deque.finish_push(parent)
        && (!forker.is_active.load(Relaxed) || pool.wants_thief())
    {
        announce(pool);
    }
}

#[cold]
fn announce(scheduler: &Scheduler) {
    let Some(_admitted) = scheduler.admit() else { return };
    // SAFETY: `enter` made it from an `Arc`, whose reference stays counted.
    let forker = ManuallyDrop::new(unsafe { Arc::from_raw(CURRENT.get().0) });
    if !forker.is_active.load(Relaxed) {
        scheduler.forkers.activate(Arc::clone(&forker));
    }
    if scheduler.wants_thief() {
        scheduler.wake_thief();
    }
    scheduler.ensure_ticking();
    scheduler.prepare_barrier();
}

/// # Safety
/// It follows the `pop` of these frames.
#[cold]
#[inline(never)]
unsafe extern "C" fn finish_pop(forker: &Forker, frame: *mut Frame, parent: *mut Frame) -> bool {
    // A forked child has no thieves, and one of the parent's may have held the lock.
    if current_pool().generation.is_inherited() {
        return if forker.deque.is_base(frame) { returned_in_child() } else { false };
    }
    // SAFETY: the caller's promise.
    unsafe { forker.deque.finish_pop(frame, parent, |awaited| wait(current_pool(), forker, &awaited)) }
}

/// Runs descendants of the stolen fork while there are any, and otherwise leaves the core to a thread that may run anything.
fn wait(scheduler: &Scheduler, forker: &Forker, awaited: &Awaited) {
    /// So many fruitless looks take about as long as the shortest sleep and a wake-up (benchmark `rayon-large`).
    const LOOKS: u32 = if cfg!(loom) { 1 } else { 48 };
    /// How long it first sleeps, and how long at most, if the pool can add no thread in its place.
    const SLEEP: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(8));
    let (mut looks, mut sleep) = (0, SLEEP.0);
    while !awaited.is_done() {
        if scheduler.try_run_stolen(Some(awaited.0), |stolen| forker.deque.run(stolen)) == Some(true) {
            (looks, sleep) = (0, SLEEP.0);
        } else if mailbox::run_one() {
            sleep = SLEEP.0;
        } else if looks < LOOKS && scheduler.cores() > 1 {
            looks += 1;
            spin_until(BETWEEN_LOOKS, || awaited.is_done());
        } else {
            let looks_again = (scheduler.idle.is_at_maximum() || mailbox::is_raw_worker()) && !cfg!(loom);
            scheduler.await_own_work(|| awaited.park(looks_again.then(|| Instant::now() + sleep)));
            (looks, sleep) = (LOOKS - 1, SLEEP.1.min(2 * sleep));
        }
    }
}
