//! What code that runs on a pool's thread can tell the pool, and ask of it.

#![allow(unsafe_code)]

use super::workers::WorkerStats;
use super::{PanicPayload, Priority, Scheduler, driver};
use crate::sys::stack_pointer;
use crate::sys::sync::thread_cell;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The part of a worker that its callbacks reach.
pub(super) struct WorkerContext<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) stats: Arc<WorkerStats>,
    pub(super) is_persistent: Cell<bool>,
    /// The running job has turned out to be no callback.
    pub(super) job_ran_no_callback: Cell<bool>,
    /// The epoch that the worker has read, and for each priority, whether a higher one had an active queue then.
    pub(super) view: Cell<(u64, [bool; 3])>,
    /// The address at which half of the thread's stack is used.
    stack_middle: usize,
}

thread_cell!(static WORKER: *const WorkerContext<'static> = std::ptr::null());
thread_cell!(
    /// The pool for which this thread monitors or makes system calls.
    static SERVICE: *const Scheduler = std::ptr::null()
);

/// Keep the result only on the stack, within the call that asked for it.
#[inline]
fn worker() -> Option<&'static WorkerContext<'static>> {
    // SAFETY: it is set only while `enter` is further up this thread's stack, or by `adopt`. A context is not `Sync`.
    unsafe { WORKER.get().as_ref() }.filter(|context| !context.scheduler.generation.is_inherited())
}

/// The pool that this thread works for, as a worker or otherwise.
pub(super) fn own_pool() -> Option<&'static Scheduler> {
    // SAFETY: as in `worker`, with `as_service`.
    worker().map(|context| context.scheduler).or_else(|| unsafe { SERVICE.get().as_ref() })
}

struct Leave;

impl Drop for Leave {
    fn drop(&mut self) {
        WORKER.set(std::ptr::null());
        SERVICE.set(std::ptr::null());
    }
}

/// Runs the body of a thread that belongs to the pool, but runs no callback.
pub(super) fn as_service(scheduler: &Scheduler, body: impl FnOnce()) {
    let _leave = Leave;
    SERVICE.set(scheduler);
    body();
}

/// Gives the calling thread a context for good.
pub(super) fn adopt(scheduler: &'static Scheduler) {
    let context = Box::leak(Box::new(WorkerContext::new(scheduler, 0)));
    context.stats.is_in_job.store(true, Relaxed);
    WORKER.set(context);
}

impl<'a> WorkerContext<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, stack_size: usize) -> Self {
        Self {
            scheduler,
            stats: scheduler.workers.add_this_thread(),
            is_persistent: Cell::new(false),
            job_ran_no_callback: Cell::new(false),
            view: Cell::default(),
            stack_middle: stack_pointer().saturating_sub(stack_size / 2),
        }
    }

    /// Makes this the calling thread's for as long as `work` runs.
    pub(super) fn enter(&self, work: impl FnOnce()) {
        let _leave = Leave;
        WORKER.set(std::ptr::from_ref(self).cast());
        crate::cancel::as_worker(self.scheduler, work);
    }

    /// Returns false if the permit is gone already, or inside a driver, where a worker may have none.
    fn release_permit(&self) -> bool {
        let releases = !driver::is_inside_any() && self.stats.has_permit.load(Relaxed);
        if releases {
            self.stats.has_permit.store(false, Relaxed);
            self.scheduler.idle.release_permit();
            self.scheduler.notify_if_needed();
        }
        releases
    }

    #[inline]
    pub(super) fn reclaim_permit(&self) {
        if !self.stats.has_permit.load(Relaxed) {
            self.stats.has_permit.store(true, Relaxed);
            if self.scheduler.idle.reclaim_permit() {
                self.scheduler.queues.advance_epoch();
            }
        }
    }
}

/// Runs `wait`, telling the pool that this thread is about to block.
///
/// A pool notices blocked callbacks by itself, within a few milliseconds on Linux and later where the system does not
/// tell what a thread is doing. This saves that time: another thread takes over at once. Outside a callback it only
/// calls `wait`.
///
/// ```
/// let task = threadwell::spawn(|| threadwell::blocking(|| std::fs::read_to_string("Cargo.toml")));
/// assert!(task.join()??.starts_with("[package]"));
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn blocking<R>(wait: impl FnOnce() -> R) -> R {
    struct Reclaim(&'static WorkerContext<'static>);
    impl Drop for Reclaim {
        fn drop(&mut self) {
            self.0.reclaim_permit();
        }
    }
    let _reclaim = worker().filter(|context| context.release_permit()).map(Reclaim);
    wait()
}

/// [`blocking`], for a wait for a task. `wait` must not unwind.
pub(crate) fn joining(wait: impl FnOnce()) {
    let joining = worker().map(|context| &context.scheduler.workers.joining);
    joining.inspect(|joining| _ = joining.fetch_add(1, Relaxed));
    blocking(wait);
    joining.inspect(|joining| _ = joining.fetch_sub(1, Relaxed));
}

/// The opposite of [`blocking`]: no thread takes over during `wait`, which must not unwind.
pub(super) fn counted_as_running(wait: impl FnOnce()) {
    let set = |is_set| worker().inspect(|context| context.stats.counts_as_running.store(is_set, Relaxed));
    set(true);
    wait();
    set(false);
}

/// Gives up the permit until the current job ends. Returns true if another thread is free or could be started.
pub(crate) fn run_long() -> bool {
    worker().is_none_or(|context| {
        let counts = context.scheduler.idle.counts();
        let (has_spare_thread, threads) = (counts.has_spare_thread(), counts.threads);
        drop(counts);
        // One that is searching, or on its way to park, is free too.
        let is_free = has_spare_thread || context.scheduler.workers.in_jobs() < threads;
        context.release_permit();
        is_free
    })
}

/// Returns true if the calling thread is a worker of some pool.
///
/// ```
/// assert!(threadwell::spawn(threadwell::is_worker).join()?);
/// assert!(!threadwell::is_worker());
/// # Ok::<(), threadwell::Error>(())
/// ```
pub fn is_worker() -> bool {
    worker().is_some()
}

/// Returns true inside a driver, and on a pool's threads that are not workers. No user code may run there.
#[inline]
pub(crate) fn is_polling() -> bool {
    driver::is_inside_any() || !SERVICE.get().is_null()
}

/// Hands a panic to the current worker's pool.
pub(crate) fn report_panic(payload: PanicPayload) {
    if let Some(context) = worker() {
        context.scheduler.report_panic(payload);
    }
}

/// Calls `with` if this thread is a worker.
#[inline]
pub(crate) fn with_current<R>(with: impl FnOnce(&Scheduler) -> R) -> Option<R> {
    worker().map(|context| with(context.scheduler))
}

/// Returns true on a worker that has stack to spare for running a job within the current one.
#[inline]
pub(crate) fn may_nest() -> bool {
    worker().is_some_and(|context| stack_pointer() > context.stack_middle) && !driver::is_inside_any()
}

/// The current job has found no callback to run.
pub(crate) fn count_no_callback() {
    worker().inspect(|context| context.job_ran_no_callback.set(true));
}

/// The current job has run a further callback within itself.
#[inline]
pub(crate) fn count_callback() {
    worker().inspect(|context| context.stats.count_callback());
}

/// Keeps the current worker from retiring when idle.
pub(crate) fn persist() {
    worker().inspect(|context| context.is_persistent.set(true));
}

/// Lets a job run several callbacks in a row, for as long as nothing else has a better claim on the worker.
pub(crate) struct Batch {
    context: &'static WorkerContext<'static>,
    left: u32,
}

impl Batch {
    /// Long enough to spread the cost of a trip through the queue (benchmark `resubmit`).
    const LONGEST: u32 = 256;

    pub(crate) fn begin(priority: Priority) -> Option<Self> {
        let context = worker().filter(|context| !context.view.get().1[priority as usize])?;
        (!context.scheduler.is_serial()).then_some(Self { context, left: Self::LONGEST })
    }

    /// Returns what `claim` finds, if the batch may go on.
    #[inline]
    pub(crate) fn next<T>(&mut self, claim: impl FnOnce() -> Option<T>) -> Option<T> {
        let WorkerContext { scheduler, stats, view, .. } = self.context;
        self.left -= 1;
        let goes_on = self.left > 0
            && stats.has_permit.load(Relaxed)
            && scheduler.queues.epoch() == view.get().0
            && !scheduler.generation.is_inherited();
        goes_on.then(claim).flatten().inspect(|_| stats.count_callback())
    }
}

/// The jobs in this copy of the pool are the parent's to run, and the thread has nothing else to return to.
#[cold]
pub(super) fn returned_in_child() -> ! {
    eprintln!("threadwell: a callback forked, and returned in the child, which must exec or exit instead");
    std::process::abort()
}
