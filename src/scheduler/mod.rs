//! The scheduler: run queues, workers and permits. It knows nothing of objects, only of jobs.
//!
//! `submit` puts a job in a run `queue`. `idle` decides whether to wake a `worker`, whose `picker` chooses or steals a
//! job. The `monitor` samples the `workers`, and hands out permits as the `policy` says. The `driver` polls timers and I/O.
//! A worker with no job steals a `fork`.

mod active;
mod bound;
mod config;
mod context;
mod convoy;
mod driver;
mod fence_elision;
mod fork;
mod futures;
mod gate;
mod handle;
mod idle;
mod local;
#[cfg(all(test, loom))]
pub(crate) mod loom_models;
mod mailbox;
mod manual_time;
mod monitor;
mod overflow;
mod own_jobs;
mod picker;
mod policy;
mod queue;
mod raw_pool;
mod registry;
mod report;
mod short_blocks;
mod shutdown;
mod submit;
mod threads;
mod worker;
mod workers;
mod yielding;

pub(crate) use bound::QueueSlot;
pub(crate) use config::{Config, PanicPayload};
pub use config::{Priority, Stall, THREAD_LIMIT};
pub(crate) use context::{
    Batch, count_callback, count_no_callback, is_polling, joining, may_nest, persist, report_panic, run_long,
    with_current,
};
pub use context::{blocking, is_worker};
pub(crate) use driver::is_expiring_timers;
pub(crate) use fork::join::{Lineage, Listed, join};
pub(crate) use gate::Admitted;
pub(crate) use handle::Handle;
pub(crate) use mailbox::{is_raw_worker, run_one as run_from_mailbox};
pub(crate) use own_jobs::{OwnJobs, drop_stale_jobs};
pub(crate) use queue::{Job, Tag, Taken};
pub use raw_pool::{KeepAlive, RawPool};
pub(crate) use shutdown::shut_down;
pub(crate) use submit::Order;

use crate::backend::Reactor;
use crate::error::Error;
use crate::sys::fork::Generation;
use crate::sys::sync::atomic::{AtomicUsize, Ordering::*, fence};
use crate::sys::sync::{Mutex, barrier};
use crate::sys::thread::Attributes;
use crate::time::Timers;
use bound::Bound;
use crossbeam_utils::CachePadded;
use idle::{Command, Counts, Idle, Need, Wakeup};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// Between attempts to get memory or a thread, for a caller that cannot be refused.
const RETRY: Duration = Duration::from_millis(1);

pub(crate) struct Scheduler {
    gate: gate::Gate,
    pub(crate) generation: Generation,
    bound: Option<Arc<Bound>>,
    locals: local::Locals,
    cores: std::sync::atomic::AtomicUsize,
    fifo: CachePadded<Mutex<submit::SharedFifo>>,
    queues: active::ActiveQueues,
    forkers: fork::Forkers,
    idle: Idle,
    driver: driver::Driver,
    workers: workers::Workers,
    monitor: monitor::Monitor,
    overflow: overflow::Overflow,
    threads: Arc<threads::Threads>,
    /// What is in no queue, and a shutdown must end. The waits are by address.
    pub(crate) futures: futures::Futures,
    pub(crate) waits: registry::Registry<usize>,
    /// Those who wait for `is_discarding`.
    pub(crate) watchers: crate::cancel::Watchers,
    config: Config,
    has_stalled: std::sync::atomic::AtomicBool,
    handles: CachePadded<AtomicUsize>,
    this: Weak<Self>,
}

/// What the workers are doing.
pub(crate) struct WorkerCounts {
    pub(crate) running: usize,
    pub(crate) blocked: usize,
    pub(crate) idle: usize,
    pub(crate) queued: u64,
    pub(crate) completed: u64,
}

impl Scheduler {
    /// It counts one handle.
    fn new(config: Config, bound: Option<Arc<Bound>>) -> Arc<Self> {
        let attributes =
            if config.like_main_thread { Attributes::of_main_thread() } else { Attributes::of_this_thread() };
        let (cores, locals) = (attributes.scheduling.cores(), local::Locals::default());
        Arc::new_cyclic(|this| Self {
            gate: gate::Gate::new(config.max_threads == 1),
            generation: Generation::default(),
            bound,
            cores: cores.into(),
            fifo: CachePadded::default(),
            queues: active::ActiveQueues::default(),
            forkers: fork::Forkers::default(),
            idle: Idle::new(cores, config.min_threads, config.max_threads),
            driver: driver::Driver::new(Reactor::new(config.io_uring, cores, &attributes)),
            workers: workers::Workers::default(),
            // A pinned thread cannot tell the quota.
            monitor: monitor::Monitor::new(cores == crate::sys::usable_cores()),
            overflow: overflow::Overflow::default(),
            threads: threads::Threads::new(locals.id, attributes, config.stack_size),
            locals,
            futures: futures::Futures::new(cores),
            waits: registry::Registry::new(cores),
            watchers: Default::default(),
            config,
            has_stalled: false.into(),
            handles: CachePadded::new(AtomicUsize::new(1)),
            this: this.clone(),
        })
    }

    /// Different for each pool that the process ever has.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.locals.id
    }

    #[inline]
    pub(crate) fn cores(&self) -> usize {
        self.cores.load(Relaxed)
    }

    fn set_cores(&self, cores: usize) {
        if self.cores.swap(cores, Relaxed) != cores {
            self.adjust(|counts| {
                counts.permits = (counts.permits + cores).saturating_sub(std::mem::replace(&mut counts.cores, cores));
            });
        }
    }

    /// How many workers there can be.
    pub(crate) fn most_threads(&self) -> usize {
        let counts = self.idle.counts();
        counts.max.max(counts.threads)
    }

    /// Returns true if a queued job has to wait until some callback ends.
    pub(crate) fn is_exhausted(&self) -> bool {
        !self.idle.counts().has_spare_thread()
    }

    #[inline]
    pub(crate) fn is_at_maximum(&self) -> bool {
        self.idle.is_at_maximum()
    }

    /// Returns true if it can add no thread, and all but `besides` of its threads are blocked in jobs. One that is yet to
    /// start, or is between jobs, will take a queued job however long it is delayed.
    pub(crate) fn is_stuck(&self, besides: usize) -> bool {
        // Read twice, or one that gives up its permit meanwhile would count as blocked twice.
        let awake = self.idle.counts().awake;
        let blocked = self.workers.count_blocked(|it| it.has_permit.load(Relaxed) && it.is_in_job.load(Relaxed));
        let counts = self.idle.counts();
        !counts.has_spare_thread() && counts.threads >= counts.min && counts.awake.max(awake) <= blocked + besides
    }

    pub(crate) fn snapshot(&self) -> WorkerCounts {
        let found_blocked = self.workers.count_blocked(|stats| stats.has_permit.load(Relaxed));
        let counts = self.idle.counts();
        let (threads, awake, parked) = (counts.threads, counts.awake, counts.parked());
        let searching = self.idle.searchers().min(awake);
        drop(counts);
        let (running, idle) = ((awake - searching).saturating_sub(found_blocked), parked + searching);
        // Those neither awake nor parked have said that they block.
        let blocked = threads.saturating_sub(running + idle);
        WorkerCounts { running, blocked, idle, queued: self.queues.jobs(), completed: self.workers.completed() }
    }

    pub(crate) fn downgrade(&self) -> Weak<Self> {
        self.this.clone()
    }

    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the caller holds the scheduler")
    }

    /// This pool's deadlines, which take no memory until they are asked for.
    #[inline]
    pub(crate) fn timers(&self) -> &Timers {
        self.driver.timers.get_or_init(|| {
            let this = self.downgrade();
            Timers::new(self.cores(), self.manual_time().cloned(), move || {
                if let Some(this) = this.upgrade() {
                    this.driver.io.wake();
                    this.ensure_polling();
                }
            })
        })
    }

    #[inline]
    pub(crate) fn backend(&self) -> &Arc<Reactor> {
        &self.driver.io
    }

    /// Makes sure that somebody will poll the driver. Call it after arming anything. It may start a thread.
    #[inline]
    pub(crate) fn ensure_polling(&self) {
        fence(SeqCst);
        if self.driver.has_sleeper() || self.idle.has_searcher() || self.driver.is_polled_by_this_thread() {
            return;
        }
        // A worker will be back soon, as a rule. Waking a second for each timer that it sets would be waste.
        if self.locals.of_worker().is_some() {
            self.ensure_ticking();
        } else if let Some(_admitted) = self.admit_completion() {
            self.notify();
        }
    }

    /// Before a worker turns to a job, which may take any time.
    #[inline]
    fn ensure_driver_is_attended(&self) {
        if self.driver.is_unattended() {
            self.ensure_ticking();
        }
    }

    /// Makes sure that the monitor is ticking. Returns false if there is none and none can be created.
    #[inline]
    fn ensure_ticking(&self) -> bool {
        !self.idle.begin_ticking() || self.monitor.call(self)
    }

    /// For a job that the caller has seen queued: wakes a worker if a permit is free, and otherwise the monitor.
    fn notify(&self) {
        loop {
            match self.idle.need() {
                Need::Nothing => return,
                Need::Monitor => {
                    self.ensure_ticking();
                    return;
                }
                Need::Worker => {}
            }
            let Some(wakeup) = self.idle.wake_searcher(1) else { continue };
            if self.wake(wakeup).is_ok() || self.ensure_ticking() || self.idle.counts().threads > 0 {
                return;
            }
            // With no thread at all, only this one can see to it that the job is not lost.
            std::thread::sleep(RETRY);
        }
    }

    fn has_unattended_work(&self) -> bool {
        self.queues.jobs() > 0 || self.driver.is_unattended()
    }

    /// Checks the queues again, for a thread that has stopped being responsible for them (see `idle`).
    fn notify_if_needed(&self) {
        if self.has_unattended_work() {
            self.notify();
        }
        self.notify_of_forks();
    }

    fn wake(&self, wakeup: Wakeup) -> Result<(), Error> {
        match wakeup {
            Wakeup::Unpark(slot) => _ = slot.parker.unpark(),
            Wakeup::Driver => self.driver.io.wake(),
            Wakeup::Spawn(command) => {
                let (this, first, stack) = (self.to_arc(), command.clone(), self.threads.stack_size.load(Relaxed));
                let body = move |has_os_priority| {
                    worker::run(&this, first, threads::usable_stack_size(stack), has_os_priority)
                };
                let spawned = self.threads.spawn(&self.config.thread_name, stack, body);
                spawned.inspect_err(|_| self.idle.spawn_failed(&command))?;
            }
        }
        Ok(())
    }

    /// Has the barrier made ready in the background, if nobody has asked for that before.
    fn prepare_barrier(&self) {
        static IS_ASKED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
        if !barrier::is_ready() && barrier::is_asymmetric() && !IS_ASKED.swap(true, Relaxed) {
            _ = self.threads.spawn("threadwell-mon", 0, |_| barrier::prepare());
        }
    }

    fn wake_this(&self, slot: &Arc<idle::ParkSlot>) {
        self.idle.wake_this(slot).into_iter().for_each(|wakeup| _ = self.wake(wakeup));
    }

    /// Starts workers until there are as many as `wanted`.
    fn add_workers(&self, wanted: impl Fn(&Counts) -> usize) -> Result<(), Error> {
        while self.idle.add_worker(&wanted) {
            // Others may have counted on the searcher that never came.
            self.wake(Wakeup::Spawn(Command::Search)).inspect_err(|_| self.notify_if_needed())?;
        }
        Ok(())
    }

    /// Changes the limits or the permits, and acts on it.
    fn adjust(&self, change: impl FnOnce(&mut Counts)) {
        self.generation.assert_own();
        self.idle.adjust(change).into_iter().for_each(|wakeup| _ = self.wake(wakeup));
        self.queues.advance_epoch();
        self.notify_if_needed();
    }

    fn is_stopping(&self) -> bool {
        self.handles.load(Relaxed) == 0 || self.is_shut()
    }

    /// Stops the threads, or calls that off. It is decided under the lock of the counts, so that the latest word holds.
    fn stop_or_resume(&self) {
        self.adjust(|counts| {
            counts.stopping = self.is_stopping();
            self.driver.set_stopping(counts.stopping);
        });
        self.monitor.wake(self);
        self.overflow.wake_all();
    }

    #[inline(always)]
    fn run_or_discard(&self, job: queue::Taken<'_>) {
        self.catch_panic(|| if self.is_discarding() { drop(job) } else { job.run() });
    }

    /// Runs user code. A panic goes to the pool's handler.
    #[inline]
    pub(crate) fn catch_panic(&self, code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
            self.report_panic(payload);
        }
    }

    #[cold]
    pub(crate) fn report_panic(&self, payload: PanicPayload) {
        let handle = || if let Some(handler) = &self.config.on_panic { handler(payload) } else { drop(payload) };
        // The handler can panic, and so can dropping a payload: even that of the second panic.
        if let Err(second) = catch_unwind(AssertUnwindSafe(handle))
            && let Err(third) = catch_unwind(AssertUnwindSafe(|| drop(second)))
        {
            std::mem::forget(third);
        }
    }
}
