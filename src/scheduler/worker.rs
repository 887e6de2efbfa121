//! A worker thread: it runs jobs, searches for a moment, parks, and in the end retires.

#![allow(unsafe_code)]

use super::context::{WorkerContext, returned_in_child};
use super::driver::DriverGuard;
use super::fork::{Steal, Stolen};
use super::idle::{Command, ParkSlot};
use super::local::Local;
use super::picker::{Pick, Picker, QUEUE_TURN};
use super::queue::{Class, RunQueue, Take};
use super::short_blocks::Reporter;
use super::{Scheduler, convoy, mailbox, report};
use crate::sys::sync::{Adaptive, Spinner, pause, spin_loop, spin_until, thread};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Turns between polls of the driver while the worker's own queue is long.
const MOST_TURNS_WITHOUT_POLL: u32 = 32;
/// The least time for which a thread sleeps in the driver before it checks that anything is still armed.
const SHORTEST_DRIVER_SLEEP: Duration = Duration::from_millis(100);
/// How long a worker sleeps when it would only slow the thread that it takes from.
const BACK_OFF: Duration = Duration::from_micros(100);
/// What waking a worker costs the thread that does it.
const COST_OF_A_WAKE: Duration = Duration::from_micros(3);
/// Jobs that take less than this are run faster by one worker than by two (benchmark `submit`).
const TINY_JOB: Duration = Duration::from_nanos(250);
/// Fewer jobs than this say little about the next ones.
const BATCH: u32 = 8;

/// `has_os_priority` is false if the thread inherited too low a priority. It then retires once idle, to be replaced.
pub(super) fn run(scheduler: &Scheduler, command: Command, stack_size: usize, has_os_priority: bool) {
    let context = WorkerContext::new(scheduler, stack_size);
    scheduler.locals.with_worker(|local| {
        let mut worker = Worker {
            scheduler,
            local,
            context: &context,
            slot: Arc::default(),
            picker: Picker::default(),
            stolen: None,
            is_searcher: false,
            spinner: Spinner::default(),
            reporter: Reporter::default(),
            convoy: convoy::Detector::default(),
            convoy_attempts: Adaptive::default(),
            idle_wakes: 0,
            alone_until: None,
            turns: 0,
            idle_timeout: if has_os_priority { scheduler.config.idle_timeout } else { Duration::ZERO },
        };
        context.enter(|| worker.work(command));
    });
    scheduler.workers.remove(&context.stats);
    scheduler.monitor.wake(scheduler);
    report::thread_retired(scheduler);
    scheduler.config.on_thread_stop.iter().for_each(|hook| scheduler.catch_panic(|| hook()));
}

struct Worker<'a> {
    scheduler: &'a Scheduler,
    local: &'a Local,
    context: &'a WorkerContext<'a>,
    slot: Arc<ParkSlot>,
    picker: Picker,
    /// A fork that the search has found, to be run next.
    stolen: Option<Stolen>,
    is_searcher: bool,
    spinner: Spinner,
    reporter: Reporter,
    convoy: convoy::Detector,
    convoy_attempts: Adaptive,
    /// How often in a row it has been woken soon after parking, and found only tiny jobs or none.
    idle_wakes: u8,
    /// Set if its last wake found a batch of tiny jobs. Until then `notify_others` may leave its work to the monitor.
    alone_until: Option<Instant>,
    turns: u32,
    idle_timeout: Duration,
}

impl Worker<'_> {
    fn work(&mut self, mut command: Command) {
        self.is_searcher = matches!(command, Command::Search);
        self.run_start_hook();
        let mut had_tiny_batch = false;
        mailbox::park_slot().into_iter().for_each(|slot| self.slot = slot);
        loop {
            match command {
                Command::Retire => return,
                Command::RunStarved(queue) => self.run_starved(&queue),
                Command::Search => {}
            }
            // After the hook or a starved queue, it is awake without being a searcher.
            if !self.is_searcher && !self.scheduler.idle.has_surplus() {
                self.run_jobs();
            }
            self.idle_wakes = self.idle_wakes.saturating_add(1);
            let now = Instant::now();
            self.alone_until = std::mem::take(&mut had_tiny_batch).then(|| now + BACK_OFF);
            let mut woken = Some((now, self.context.stats.callbacks()));
            while self.search() || self.stand_by_if_woken_in_vain() && self.search() {
                self.run_jobs();
                if let Some((woken, before)) = woken.take() {
                    let jobs = (self.context.stats.callbacks() - before).min(1 << 16) as u32;
                    let each = woken.elapsed().saturating_sub(COST_OF_A_WAKE) / jobs.max(1);
                    self.idle_wakes *= u8::from(each < TINY_JOB);
                    had_tiny_batch = jobs >= BATCH && each < 2 * TINY_JOB;
                }
            }
            command = self.park();
            self.is_searcher = matches!(command, Command::Search);
        }
    }

    /// The hook and a tracing subscriber may block, so they run as a job would.
    fn run_start_hook(&mut self) {
        let (scheduler, hook) = (self.scheduler, &self.scheduler.config.on_thread_start);
        if hook.is_none() && !report::is_listening() {
            return;
        }
        let starting = scheduler.workers.starting.fetch_add(1, Relaxed) as u64 + 1;
        self.end_search(starting + 1);
        if self.sees_jobs(1) {
            scheduler.ensure_ticking();
        }
        report::thread_started(scheduler);
        hook.iter().for_each(|hook| scheduler.catch_panic(|| hook()));
        self.context.reclaim_permit();
        scheduler.workers.starting.fetch_sub(1, Relaxed);
    }

    /// Runs the jobs that a starved queue holds now.
    fn run_starved(&mut self, queue: &RunQueue) {
        self.context.stats.runs_starved_queue.store(true, Relaxed);
        self.scheduler.ensure_driver_is_attended();
        for _ in 0..queue.len() {
            self.refresh();
            let Some(job) = Take::retry(|| queue.take_oldest()) else { break };
            run_job(self.context, || self.scheduler.run_or_discard(job));
            if self.scheduler.idle.is_at_maximum() {
                break;
            }
        }
        self.context.stats.runs_starved_queue.store(false, Relaxed);
        self.scheduler.idle.end_starved_run(queue.class);
    }

    /// Brings the picker up to date. Returns true if the epoch had changed.
    #[inline]
    fn refresh(&mut self) -> bool {
        let is_stale = self.picker.epoch != Some(self.scheduler.queues.epoch());
        if is_stale {
            self.read_queues();
        }
        is_stale
    }

    #[cold]
    fn read_queues(&mut self) {
        self.picker.refresh(&self.scheduler.queues, self.local);
        self.context.view.set((self.picker.epoch.unwrap_or_default(), self.picker.outranked()));
        if self.scheduler.workers.wants_reports.load(Relaxed) {
            self.context.stats.report(&mut self.reporter);
        }
    }

    fn sees_jobs(&mut self, at_least: u64) -> bool {
        self.refresh();
        self.picker.sees(at_least) || at_least == 1 && mailbox::has_job()
    }

    fn finds_job(&mut self) -> bool {
        let driver = &self.scheduler.driver;
        self.sees_jobs(1)
            || driver.is_armed() && driver.poll_local(true) && self.sees_jobs(1)
            || driver.try_poll() && self.sees_jobs(1)
            || self.scheduler.forkers.is_any_active() && self.finds_fork()
    }

    /// Keeps trying to steal while other threads are forking, so that they need not wake a worker. Returns true once it
    /// has stolen a fork or sees a queued job.
    fn finds_fork(&mut self) -> bool {
        /// A sleep would miss the start of a loop's next join (benchmark `rayon-large`).
        const LOOKS_BEFORE_FIRST_SLEEP: u64 = 32;
        const LOOKS_BETWEEN_SLEEPS: u64 = 8;
        let scheduler = self.scheduler;
        for looks in 1_u64.. {
            match self.try_steal_fork() {
                Steal::Fork(stolen) => self.stolen = Some(stolen),
                Steal::Empty => break,
                Steal::Retry if cfg!(loom) => thread::yield_now(),
                Steal::Retry if looks < LOOKS_BEFORE_FIRST_SLEEP || looks % LOOKS_BETWEEN_SLEEPS != 0 => pause(),
                Steal::Retry if scheduler.idle.is_any_backing_off() => break,
                Steal::Retry => self.back_off(),
            }
            if self.stolen.is_some() || self.sees_jobs(1) {
                return true;
            }
        }
        false
    }

    fn try_steal_fork(&self) -> Steal {
        let scheduler = self.scheduler;
        let has_core = scheduler.idle.free_permits() >= scheduler.forkers.outsiders() && !scheduler.idle.has_surplus();
        if has_core { scheduler.steal_fork(&mut self.local.victims.borrow_mut()) } else { Steal::Empty }
    }

    /// Gives a fork that has been waiting a turn among the queued jobs.
    #[cold]
    fn run_waiting_fork(&mut self) {
        let mut steal = self.try_steal_fork();
        if let Steal::Retry = steal {
            pause();
            steal = self.try_steal_fork();
        }
        if let Steal::Fork(stolen) = steal {
            self.notify_others(1);
            run_job(self.context, || self.scheduler.run_fork(stolen));
        }
    }

    /// Looks for a job, as the only searcher that spins. Returns false if the worker is to park.
    fn search(&mut self) -> bool {
        let idle = &self.scheduler.idle;
        if idle.has_surplus() && !mailbox::has_job() {
            return false;
        }
        self.is_searcher = self.is_searcher || idle.begin_search();
        // In a raw pool all spin: its caller only waits, so a loop's next call needs every one (benchmark `rayon-ndarray`).
        if !self.is_searcher && !mailbox::is_raw_worker() {
            return false;
        }
        let found = self.finds_job() || (idle.searchers() == 1 || mailbox::is_raw_worker()) && self.spin();
        if found {
            self.end_search(if self.stolen.is_some() { 1 } else { 2 });
        }
        found
    }

    /// Sleeps briefly, counted as a searcher, so that no other worker is woken in its place.
    fn back_off(&mut self) {
        let was_searcher = std::mem::replace(&mut self.is_searcher, true);
        self.scheduler.idle.back_off(was_searcher, || std::thread::sleep(BACK_OFF));
        self.convoy = Default::default();
        self.scheduler.driver.try_poll();
    }

    /// Sleeps in short steps while the other workers keep up (benchmark `burst-8`), or drain a single queue at one job per
    /// `pace` or faster (benchmark `submit`). Returns false if neither held after the first sleep.
    #[cold]
    fn stand_by(&mut self, pace: Duration) -> bool {
        /// The fewest jobs, during one sleep, that count as a stream.
        const STREAM: u64 = 64;
        /// Whether the worker would help can be found out only by trying.
        const MOST_SLEEPS: usize = 128;
        self.refresh();
        // Count jobs and not callbacks: one job can run any number, and keep its worker from the queues.
        let (mut start, mut before) = (Instant::now(), self.picker.taken());
        let is_spare = |_: &usize| {
            self.back_off();
            let (passed, taken) = (start.elapsed(), self.picker.taken() - before);
            self.refresh();
            (start, before) = (start + passed, self.picker.taken());
            let Scheduler { idle, forkers, .. } = self.scheduler;
            (taken >= STREAM && !self.picker.sees(taken)
                || keeps_pace(taken, passed, pace) && self.picker.busy_queues() <= 1)
                && !(idle.has_surplus() || forkers.has_waiting() || mailbox::has_job())
        };
        (0..MOST_SLEEPS).take_while(is_spare).count() > 0
    }

    /// Returns true if the worker has stood by, and is a searcher.
    #[cold]
    fn leaves_convoy(&mut self) -> bool {
        if let Some(pace) = self.convoy.measure(self.scheduler).filter(|_| self.scheduler.idle.may_stand_by()) {
            let mut attempts = self.convoy_attempts;
            attempts.attempt(|| self.stand_by(pace));
            self.convoy_attempts = attempts;
        }
        self.is_searcher
    }

    /// Returns true if the worker has stood by instead of parking, since it would only be woken for nothing again.
    fn stand_by_if_woken_in_vain(&mut self) -> bool {
        const IDLE_WAKES: u8 = 3;
        let stands_by = self.idle_wakes >= IDLE_WAKES && !cfg!(loom) && self.scheduler.idle.may_stand_by();
        if stands_by {
            self.idle_wakes = 0;
            self.stand_by(TINY_JOB);
        }
        stands_by
    }

    /// Returns true if a job comes sooner than parking would pay.
    fn spin(&mut self) -> bool {
        let (scheduler, mut spinner, mut found) = (self.scheduler, self.spinner, false);
        spinner.wait(scheduler.cores() > 1, self.context.stats.callbacks(), |may_poll| {
            found = if may_poll { self.finds_job() } else { self.sees_jobs(1) };
            found || scheduler.is_stopping()
        });
        self.spinner = spinner;
        found
    }

    /// Step 2 of the protocol in `idle`: another worker is notified if there are `too_many` jobs for this one.
    fn end_search(&mut self, too_many: u64) {
        if std::mem::take(&mut self.is_searcher) {
            self.scheduler.idle.end_search();
        }
        self.notify_others(too_many);
        self.scheduler.monitor.prepare(self.scheduler);
    }

    /// Notifies another worker if `too_many` jobs are queued, and leaves neither forks nor the driver unattended.
    fn notify_others(&mut self, too_many: u64) {
        // Waking a second worker costs more than a batch of tiny timer callbacks (benchmark `timer-window`). The monitor
        // does it if they turn out not to be.
        self.alone_until.take_if(|until| *until <= Instant::now());
        let needs_no_help = self.alone_until.is_some()
            && self.scheduler.driver.is_armed()
            && self.scheduler.monitor.is_running.load(Relaxed);
        if self.sees_jobs(too_many) && !(needs_no_help && self.scheduler.ensure_ticking()) {
            self.scheduler.notify();
        }
        self.scheduler.notify_of_forks();
        self.scheduler.ensure_driver_is_attended();
    }

    /// Returns when there is no job, when this worker is one too many, or as a searcher after backing off.
    fn run_jobs(&mut self) {
        let (scheduler, context) = (self.scheduler, self.context);
        let mut collisions = 0;
        if let Some(stolen) = self.stolen.take() {
            run_job(context, || scheduler.run_fork(stolen));
        }
        self.run_mailbox();
        // Each job of a raw pool may need a thread index, so a surplus worker must not take one.
        if mailbox::is_raw_worker() && scheduler.idle.has_surplus() {
            return;
        }
        loop {
            if self.refresh() {
                self.run_mailbox();
                if scheduler.idle.has_surplus() {
                    return;
                } else if scheduler.forkers.has_waiting() {
                    self.run_waiting_fork();
                }
            }
            if self.picker.is_turn_next() {
                self.turns = self.turns.wrapping_add(1);
                if self.poll_between_jobs() {
                    self.notify_others(2);
                } else if self.turns.is_multiple_of(convoy::JOBS / QUEUE_TURN) && !cfg!(loom) && self.leaves_convoy() {
                    return;
                }
            }
            // SAFETY: the job is run or dropped at once.
            match unsafe { self.picker.pick(self.local) } {
                Pick::Job(job) => {
                    run_job(context, || scheduler.run_or_discard(job));
                    collisions = 0;
                }
                Pick::Nothing => return,
                Pick::Contended(queue) => {
                    collisions += 1;
                    if is_better_left_alone(self.local, queue, collisions) {
                        break;
                    }
                }
            }
        }
        self.stand_by(TINY_JOB);
    }

    #[inline]
    fn run_mailbox(&self) {
        while mailbox::has_job() {
            run_job(self.context, || _ = mailbox::run_one());
        }
    }

    /// If it returns true, the caller must look for jobs.
    #[inline]
    fn poll_between_jobs(&mut self) -> bool {
        if !self.scheduler.driver.is_armed() {
            return false;
        }
        // What the last poll posted goes first, or it would have left the cache by the time that it runs (benchmark
        // `echo-5k`).
        let has_room = self.local.producer(Class::Normal).len() <= QUEUE_TURN.into();
        // A poll writes cache lines that all the workers share, so the more they are, the fewer each makes.
        let every = if has_room { (self.scheduler.cores() as u32 / 2).max(1) } else { MOST_TURNS_WITHOUT_POLL };
        // It makes fewer still while its own core's sockets keep it busy (benchmark `echo`).
        let polled = self.scheduler.driver.poll_local(has_room || self.turns.is_multiple_of(every));
        polled | (self.turns.is_multiple_of(if polled { 4 * every } else { every }) && self.scheduler.driver.try_poll())
    }

    /// Sleeps until there is a command.
    fn park(&mut self) -> Command {
        let scheduler = self.scheduler;
        let mut driver = scheduler.driver.try_own_to_sleep();
        self.picker.clear();
        // Reset both, or they would count this park as a blocked callback.
        (self.reporter, self.convoy) = Default::default();
        self.context.stats.has_permit.store(false, Relaxed);
        let stays = scheduler.idle.park(&self.slot, self.is_searcher, driver.is_some());
        driver.take_if(|_| !stays);
        // Check the queues again, now that this worker is no longer responsible for them (see `idle`).
        if scheduler.queues.sweep() || scheduler.driver.is_unowned() {
            scheduler.notify();
        }
        scheduler.notify_of_forks();
        if !stays {
            return Command::Retire;
        } else if mailbox::has_job() {
            scheduler.wake_this(&self.slot);
        }
        let start = Instant::now();
        let deadline = start.checked_add(self.idle_timeout);
        let command = driver.and_then(|driver| self.sleep_in_driver(driver)).unwrap_or_else(|| self.sleep(deadline));
        self.context.stats.has_permit.store(true, Relaxed);
        self.idle_wakes *= u8::from(start.elapsed() < 2 * BACK_OFF);
        command
    }

    /// Returns nothing if the worker is to stay parked elsewhere, because nothing is armed or no permit is free.
    fn sleep_in_driver(&self, driver: DriverGuard<'_>) -> Option<Command> {
        let (scheduler, mut has_jobs) = (self.scheduler, false);
        while !has_jobs && self.slot.command.lock().is_none() && scheduler.driver.is_armed() {
            driver.poll(self.idle_timeout.max(SHORTEST_DRIVER_SLEEP));
            has_jobs = scheduler.queues.jobs() > 0;
        }
        let command = scheduler.idle.leave_driver(&self.slot, has_jobs);
        drop(driver);
        if !matches!(command, Some(Command::Search)) {
            scheduler.notify_if_needed();
        }
        command
    }

    fn sleep(&self, mut deadline: Option<Instant>) -> Command {
        let scheduler = self.scheduler;
        loop {
            if let Some(command) = self.slot.command.lock().take() {
                return command;
            }
            if self.slot.parker.park(deadline) {
                // With no command, the minimum has been lowered.
                deadline = deadline.or_else(|| Instant::now().checked_add(self.idle_timeout));
            } else if !self.context.is_persistent.get() && scheduler.idle.time_out(&self.slot) {
                scheduler.notify_if_needed();
                return Command::Retire;
            } else {
                deadline = None;
                scheduler.monitor.wake(scheduler);
            }
        }
    }
}

#[inline(always)]
fn run_job(context: &WorkerContext<'_>, job: impl FnOnce()) {
    let (scheduler, stats) = (context.scheduler, &*context.stats);
    stats.is_in_job.store(true, Relaxed);
    job();
    stats.is_in_job.store(false, Relaxed);
    if scheduler.generation.is_inherited() {
        returned_in_child();
    }
    if context.job_ran_no_callback.get() {
        context.job_ran_no_callback.set(false)
    } else {
        stats.count_callback()
    }
    context.reclaim_permit();
}

/// Waits a moment for the worker that is in the queue. Returns true if that one is taking tiny jobs.
#[cold]
fn is_better_left_alone(local: &Local, queue: &RunQueue, collisions: u32) -> bool {
    if cfg!(loom) || collisions > 16 {
        // The other worker has lost its core while inside, perhaps to this one.
        thread::yield_now();
    } else if local.producer(queue.class).owns(queue) {
        spin_loop();
    } else {
        let (start, before) = (Instant::now(), queue.taken());
        spin_until(4 * TINY_JOB, || false);
        return keeps_pace(queue.taken() - before, start.elapsed(), TINY_JOB);
    }
    false
}

fn keeps_pace(jobs: u64, time: Duration, pace: Duration) -> bool {
    time.as_nanos() <= pace.as_nanos() * u128::from(jobs)
}
