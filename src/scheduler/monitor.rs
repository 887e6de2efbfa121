//! The monitor: a thread that runs no callback, and steps in when the workers may be stuck.
//!
//! It ticks while jobs wait with no permit free, while the driver is armed and nobody sleeps in it, and
//! while threads are forking.

use super::active::QueueSample;
use super::context::as_service;
use super::fence_elision::FenceElision;
use super::idle::Need;
use super::policy::{LONG_QUEUE, Policy, SHORTEST_TICK, Sample};
use super::queue::{Class, RunQueue, Take};
use super::report::Starvation;
use super::workers::Sampler;
use super::{RETRY, Scheduler};
use crate::sys::sync::atomic::{AtomicBool, Ordering::*, fence};
use crate::sys::sync::{Mutex, Parker};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::time::{Duration, Instant};

/// Between ticks, unless the policy asks for less or no thread can be added.
const TICK: Duration = Duration::from_millis(1);
/// Ticks that find the driver attended before the ticking ends. Starting one delays a callback (benchmark `timer-periodic`).
const QUIET_TICKS: u32 = 3;
/// How long the queues may be empty in the middle of a flood.
const FLOOD_GAP_TICKS: u32 = 50;
/// Ticks between sweeps of the queues, which a pool that never parks would otherwise go without.
const SWEEP_EVERY: usize = 64;
/// How long a timer's callback or a system call waits behind computing workers before it gets a thread of its own.
const LONGEST_DELAY: Duration = Duration::from_millis(2);
/// The same for a high-priority callback.
const HIGH_DELAY: Duration = Duration::from_micros(150);
/// How often a busy pool reads its affinity and quota again.
const CORES_KEEP: Duration = Duration::from_secs(1);

/// No job has run yet. A pool that runs only one needs no monitor (benchmark `lifecycle`).
const UNUSED: u8 = 0;
const ABSENT: u8 = 1;
const ALIVE: u8 = 2;
/// The system has refused the thread.
const REFUSED: u8 = 3;

pub(super) struct Monitor {
    /// Changes to and from `ALIVE` under the lock of `is_called`.
    thread: AtomicU8,
    /// The thread exists, which `ALIVE` only promises.
    pub(super) is_running: std::sync::atomic::AtomicBool,
    is_called: Mutex<bool>,
    parker: Parker,
    is_in_driver: AtomicBool,
    cores_read: Mutex<Option<Instant>>,
}

impl Monitor {
    pub(super) fn new(are_cores_known: bool) -> Self {
        Self {
            thread: AtomicU8::new(UNUSED),
            is_running: false.into(),
            is_called: Mutex::new(false),
            parker: Parker::default(),
            is_in_driver: AtomicBool::new(false),
            cores_read: Mutex::new(are_cores_known.then(Instant::now)),
        }
    }

    /// Starts the thread ahead of need. Once every worker is blocked, nobody would be left to try again.
    #[inline]
    pub(super) fn prepare(&self, scheduler: &Scheduler) {
        match self.thread.load(Relaxed) {
            UNUSED => _ = self.thread.compare_exchange(UNUSED, ABSENT, Relaxed, Relaxed),
            ABSENT if !scheduler.idle.is_at_maximum() && !scheduler.is_stopping() => _ = self.start(scheduler, false),
            _ => {}
        }
    }

    /// For the caller that has set `TICKING`. Returns false if there is no thread and none can be created.
    #[cold]
    pub(super) fn call(&self, scheduler: &Scheduler) -> bool {
        let is_alive = self.start(scheduler, true);
        self.wake(scheduler);
        is_alive
    }

    fn start(&self, scheduler: &Scheduler, calls: bool) -> bool {
        const RETRIES: u32 = 100;
        let mut is_called = self.is_called.lock();
        *is_called |= calls;
        // Nobody else may come to try again, so sit out a passing shortage. In a lasting one each call tries once.
        let mut retries = match self.thread.swap(ALIVE, Relaxed) {
            ALIVE => return true,
            REFUSED => 0,
            _ => RETRIES,
        };
        drop(is_called);
        loop {
            let pool = scheduler.to_arc();
            let body = move |_| as_service(&pool, || pool.monitor.run(&pool));
            // A model makes the monitor's steps itself, since they depend on the time.
            if cfg!(loom) || scheduler.threads.spawn("threadwell-mon", 0, body).is_ok() {
                return true;
            }
            let mut is_called = self.is_called.lock();
            if !*is_called || retries == 0 {
                self.thread.store(if *is_called { REFUSED } else { ABSENT }, Relaxed);
                if std::mem::take(&mut *is_called) {
                    scheduler.idle.end_ticking();
                }
                return false;
            }
            drop(is_called);
            retries -= 1;
            std::thread::sleep(RETRY);
        }
    }

    /// Has it look at the pool again.
    pub(super) fn wake(&self, scheduler: &Scheduler) {
        if cfg!(loom) {
            return;
        }
        self.parker.unpark();
        // Pairs with the fence in `Ticker::run`.
        fence(SeqCst);
        if self.is_in_driver.load(Relaxed) {
            scheduler.driver.io.wake();
        }
    }

    fn run(&self, scheduler: &Scheduler) {
        let idle_deadline = || Instant::now().checked_add(scheduler.config.idle_timeout);
        let mut deadline = idle_deadline();
        self.is_running.store(true, Relaxed);
        loop {
            let has_timed_out = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let mut is_called = self.is_called.lock();
            if std::mem::take(&mut *is_called) {
                drop(is_called);
                Ticker::new(scheduler).run();
                deadline = idle_deadline();
                continue;
            }
            let counts = scheduler.idle.counts();
            if counts.stopping || has_timed_out && counts.threads == counts.parked() {
                self.is_running.store(false, Relaxed);
                return self.thread.store(ABSENT, Relaxed);
            }
            drop((counts, is_called));
            // A worker wakes us when its own idle timeout ends.
            self.parker.park(deadline.filter(|_| !has_timed_out));
        }
    }
}

/// Step 2 of the protocol in `idle`. Returns false if the ticking must go on.
pub(super) fn try_end_ticking(scheduler: &Scheduler) -> bool {
    scheduler.idle.end_ticking();
    // If somebody else has set `TICKING` meanwhile, their call starts it again.
    !((scheduler.has_unattended_work() || scheduler.forkers.is_any_active()) && scheduler.idle.begin_ticking())
}

/// Lets the pool create workers again after the system has refused one. Returns true if it had.
pub(super) fn retry_spawning(scheduler: &Scheduler) -> bool {
    let has_failed = scheduler.idle.counts().spawn_failed;
    if has_failed {
        scheduler.adjust(|counts| counts.spawn_failed = false);
    }
    has_failed
}

/// One period of ticking.
struct Ticker<'a> {
    scheduler: &'a Scheduler,
    start: Instant,
    /// While jobs wait: the policy, and when it wants its next sample.
    policy: Option<(Policy, Instant)>,
    sampler: Sampler,
    last_sample: Sample,
    starvation: Starvation,
    /// Jobs taken from long queues since the last sample, if there were any such queues.
    flood_taken: Option<u64>,
    fence_elision: FenceElision,
    polls: u64,
    quiet_ticks: u32,
    /// Ticks since a job last waited.
    empty_ticks: u32,
}

impl<'a> Ticker<'a> {
    fn new(scheduler: &'a Scheduler) -> Self {
        Self {
            scheduler,
            start: Instant::now(),
            policy: None,
            sampler: Sampler::default(),
            last_sample: Sample::default(),
            starvation: Starvation::default(),
            flood_taken: None,
            fence_elision: FenceElision::default(),
            polls: scheduler.driver.polls(),
            quiet_ticks: 0,
            empty_ticks: 0,
        }
    }

    fn run(mut self) {
        let Scheduler { driver, forkers, monitor, queues, .. } = self.scheduler;
        monitor.parker.try_park();
        monitor.parker.park(Some(self.start + SHORTEST_TICK));
        for round in (1..=SWEEP_EVERY).cycle() {
            let is_neglected = self.is_driver_neglected();
            let owned = is_neglected.then(|| driver.try_own_to_sleep()).flatten();
            self.fence_elision.follow(self.scheduler, round < SWEEP_EVERY);
            let jobs_wait = if round == SWEEP_EVERY { queues.sweep() } else { queues.jobs() > 0 };
            let forks = forkers.tick(Instant::now(), self.scheduler.is_shut());
            let mut sleep = if jobs_wait || forks > 0 { Some(self.attend_to_jobs(forks)) } else { self.rest() };
            if self.fence_elision.is_on {
                sleep = Some(TICK);
            }
            if owned.is_none() && driver.is_armed() && self.quiet_ticks < QUIET_TICKS {
                sleep = Some(sleep.map_or(TICK, |sleep| sleep.min(TICK)));
            }
            if sleep.is_none() && !try_end_ticking(self.scheduler) {
                sleep = Some(SHORTEST_TICK);
            }
            if let Some(owned) = owned {
                monitor.is_in_driver.store(true, Relaxed);
                // Pairs with the fence in `Monitor::wake`.
                fence(SeqCst);
                if !monitor.parker.try_park() {
                    owned.poll(sleep.unwrap_or(Duration::MAX).max(Duration::from_nanos(1)));
                }
                monitor.is_in_driver.store(false, Relaxed);
                drop(owned);
                self.scheduler.notify_if_needed();
            } else if let Some(sleep) = sleep {
                monitor.parker.park(Some(Instant::now() + sleep));
            }
            if sleep.is_none() {
                return;
            }
        }
    }

    /// Returns true if nobody has polled since the last tick, and no worker can be woken for that.
    fn is_driver_neglected(&mut self) -> bool {
        let driver = &self.scheduler.driver;
        let was_polled = std::mem::replace(&mut self.polls, driver.polls()) != self.polls;
        let is_unattended = driver.is_unattended();
        self.quiet_ticks = if was_polled || is_unattended { 0 } else { self.quiet_ticks.saturating_add(1) };
        let has_worker = is_unattended && !was_polled && self.scheduler.idle.need() == Need::Worker;
        if has_worker {
            self.scheduler.notify();
        }
        is_unattended && !was_polled && !has_worker
    }

    /// No job waits.
    fn rest(&mut self) -> Option<Duration> {
        // One job may stand for a whole flood, and be in a worker's hands. A new policy would take the flood for a stall.
        self.empty_ticks = self.empty_ticks.saturating_add(1);
        let was_flooded = self.policy.as_ref().is_some_and(|(policy, _)| policy.is_flooded());
        if was_flooded && self.empty_ticks <= FLOOD_GAP_TICKS && self.scheduler.idle.counts().awake > 1 {
            return Some(TICK);
        }
        self.policy = None;
        self.starvation.end(self.scheduler);
        self.scheduler.forkers.is_any_active().then_some(TICK)
    }

    /// Returns the time until the next tick.
    fn attend_to_jobs(&mut self, forks: u64) -> Duration {
        let (scheduler, now) = (self.scheduler, Instant::now());
        self.empty_ticks = 0;
        let has_failed_to_spawn = retry_spawning(scheduler);
        self.follow_cores(now);
        let (mut jobs, mut has_long_queue, mut urgent, mut aged) = (0, false, Vec::new(), Vec::new());
        let mut sleep = if has_failed_to_spawn { 10 * RETRY } else { Duration::MAX };
        scheduler.queues.for_each_backlog(now, |queue, QueueSample { len, taken, age }| {
            if len > LONG_QUEUE && queue.class != Class::Low {
                *self.flood_taken.get_or_insert(0) += taken;
            }
            let is_long = len > LONG_QUEUE || queue.hides_backlog.load(Relaxed);
            (jobs, has_long_queue) = (jobs + len, has_long_queue | is_long);
            match queue.class {
                Class::High if age < HIGH_DELAY => sleep = HIGH_DELAY,
                Class::High => urgent.push(queue.clone()),
                Class::Timer | Class::System if age >= LONGEST_DELAY => urgent.push(queue.clone()),
                Class::Normal | Class::Timer | Class::System if age >= TICK && !is_long => aged.push(queue.clone()),
                _ => {}
            }
        });
        // Each worker that is in its start hook will take a job afterwards. One more is allowed, in case it never does.
        let (has_only_forks, jobs) = (jobs == 0, jobs + forks);
        let wanted = (jobs + 1).saturating_sub(scheduler.workers.starting.load(Relaxed) as u64);
        // Permits that are left unused for the cores of outsiders do a fork no good.
        let outsiders = if has_only_forks { scheduler.forkers.outsiders().max(0) } else { 0 };
        if wanted == 0 || scheduler.idle.is_any_backing_off() {
            return TICK;
        } else if scheduler.idle.has_searcher()
            || scheduler.idle.unsought_permits().is_some_and(|free| free > outsiders)
        {
            // Permits are still being taken up.
            scheduler.queues.advance_epoch();
            self.hand_out_permits(wanted.min(jobs), outsiders);
            return SHORTEST_TICK;
        }
        let next_sample = self.apply_policy(now, has_long_queue, wanted.min(jobs), has_only_forks.then_some(outsiders));
        if self.last_sample.exhausted {
            self.overflow_system_calls();
            return if has_failed_to_spawn { 10 * RETRY } else { next_sample };
        }
        // A flood gets no threads for itself, but that must not hold up the other queues while a core is idle.
        let idle_cores = self.last_sample.capacity.saturating_sub(self.last_sample.running());
        let aged = aged.into_iter().take(if has_long_queue { idle_cores } else { 0 });
        urgent.into_iter().chain(aged).for_each(|queue| self.wake_for_starved(queue));
        sleep.min(next_sample).min(2 * TICK)
    }

    /// Returns the time until the next sample. `outsiders` are counted if nothing but forks is waiting.
    fn apply_policy(&mut self, now: Instant, has_long_queue: bool, jobs: u64, outsiders: Option<isize>) -> Duration {
        let scheduler = self.scheduler;
        if let Some((_, due)) = self.policy.as_ref().filter(|(_, due)| now < *due) {
            return *due - now;
        }
        // Has each worker give the other queues a turn.
        scheduler.queues.advance_epoch();
        let counts = scheduler.idle.counts();
        let (capacity, awake, permits) = (counts.capacity(), counts.awake, counts.permits);
        let (exhausted, since) = (!counts.has_spare_thread(), now - self.start);
        drop(counts);
        let mut sample =
            Sample { now: since, capacity, awake, permits, exhausted, has_long_queue, ..Sample::default() };
        scheduler.workers.sample(&mut sample, &mut self.sampler);
        // Other callbacks that complete must not hide that a flood is stuck, or blur what threads gain it.
        sample.completed = sample.completed.min(self.flood_taken.take().unwrap_or(u64::MAX));
        if let Some(outsiders) = outsiders {
            // A fork can hold any amount of work, so nothing completes by which to tell a convoy from a stall.
            (sample.awake, sample.waiting) = (awake + outsiders as usize, sample.waiting - sample.contending);
        }
        let (policy, due) = self.policy.get_or_insert_with(|| {
            // Those date from before the jobs began to wait.
            sample.completed = 0;
            (Policy::new(since, scheduler.config.starvation_backstop), now)
        });
        let decision = policy.decide(&sample);
        (*due, self.last_sample) = (now + decision.next_sample, sample);
        self.starvation.observe(scheduler, &sample);
        if decision.permits != permits {
            scheduler.adjust(|counts| counts.permits = decision.permits);
        }
        if decision.permits > sample.awake {
            self.hand_out_permits(jobs, outsiders.unwrap_or(0));
        }
        decision.next_sample.saturating_sub(now.elapsed())
    }

    /// Left alone, each new worker would start the next, one at a time (benchmark `chain`).
    fn hand_out_permits(&self, jobs: u64, outsiders: isize) {
        let (scheduler, start) = (self.scheduler, Instant::now());
        // A worker that has stopped searching may not have taken its job yet, so the queues alone would ask for too many.
        let mut left = jobs.saturating_sub(scheduler.idle.searchers() as u64);
        while start.elapsed() < TICK
            && let Some(rest) = left.checked_sub(1)
            && scheduler.idle.free_permits() > outsiders
            && let Some(wakeup) =
                scheduler.idle.wake_searcher(jobs.min(scheduler.queues.jobs() + scheduler.forkers.pending()))
        {
            left = rest;
            if scheduler.wake(wakeup).is_err() {
                return scheduler.notify_if_needed();
            }
        }
    }

    /// Gives a starved queue a worker of its own. For each class, no more of those may be running than there are cores.
    fn wake_for_starved(&self, queue: Arc<RunQueue>) {
        let scheduler = self.scheduler;
        let starved_runs = scheduler.idle.counts().starved_runs[queue.class as usize];
        let blocked = || scheduler.workers.count_blocked(|stats| stats.runs_starved_queue.load(Relaxed));
        let limit = self.last_sample.capacity;
        if (starved_runs < limit || starved_runs < limit + blocked())
            && let Some(wakeup) = scheduler.idle.wake_for_starved(queue)
        {
            _ = scheduler.wake(wakeup);
        }
    }

    /// For calls that were queued before the pool reached its maximum.
    fn overflow_system_calls(&self) {
        for queue in self.scheduler.queues.select(|queue| queue.class == Class::System) {
            for _ in self.scheduler.overflow.backlog() as u64..queue.len() {
                let queue = queue.clone();
                let call = move || Take::retry(|| queue.take_oldest()).into_iter().for_each(|job| job.run());
                self.scheduler.overflow.submit(self.scheduler, Box::new(call));
            }
        }
    }

    fn follow_cores(&self, now: Instant) {
        let (scheduler, mut read) = (self.scheduler, self.scheduler.monitor.cores_read.lock());
        if read.is_none_or(|read| now - read >= CORES_KEEP) {
            *read = Some(now);
            let mut attributes = scheduler.threads.attributes.lock();
            attributes.scheduling.follow_process();
            let cores = attributes.scheduling.cores();
            drop((attributes, read));
            scheduler.set_cores(cores);
        }
    }
}
