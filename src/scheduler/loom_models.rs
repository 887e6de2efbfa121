//! No job, deadline or wake-up is lost. A loss shows as a deadlock.
//!
//! The scheduler and its workers are the real ones. The monitor's thread depends on the time, so a model calls the
//! monitor's steps itself. Nothing times out, except at once.

#![allow(unsafe_code)]

use super::queue::Take;
use super::{Config, Handle, Order, Priority, Scheduler, blocking, monitor, shut_down};
use crate::sys::sync::loom_models::Counter;
use crate::sys::sync::{Parker, model, thread};
use crate::time::{Deadline, Expiry};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

const NEVER: Duration = Duration::from_secs(1 << 20);
/// Before every pool's clock began, so the same in each run.
static PAST: LazyLock<Instant> = LazyLock::new(Instant::now);

fn config(max_threads: usize) -> Config {
    Config { max_threads, idle_timeout: NEVER, ..Config::default() }
}

/// Gives `body` a pool with one core, and ends its threads afterwards.
fn model_with(preemptions: usize, config: Config, body: impl Fn(&Handle) + Send + Sync + 'static) {
    LazyLock::force(&PAST);
    model(preemptions, move || {
        let pool = Handle::new(config.clone()).unwrap();
        body(&pool);
        loom::skip_branch();
        shut_down(&pool, false, || ()).unwrap();
    });
}

/// For the models of other layers.
pub(crate) fn model_with_workers(preemptions: usize, body: impl Fn(&Handle) + Send + Sync + 'static) {
    model_with(preemptions, config(2), body);
}

/// For the models of other layers, whose own threads stand in for the workers.
impl Scheduler {
    /// While a searcher is counted, nothing wakes a worker.
    pub(crate) fn start_no_threads(&self) {
        assert!(self.idle.begin_search());
    }

    /// Runs or `discard`s a queued job. Returns false if there is none.
    pub(crate) fn take_job(&self, discard: bool) -> bool {
        let queues = self.queues.select(|_| true);
        let job = queues.iter().find_map(|queue| Take::retry(|| queue.take_oldest()));
        job.map(|job| if discard { drop(job) } else { job.run() }).is_some()
    }
}

/// Runs `steps` under one schedule only.
fn prepare<R>(steps: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = steps();
    loom::explore();
    result
}

fn submit(pool: &Scheduler, job: impl FnOnce() + Send + 'static) -> bool {
    pool.submit(Order::Any(Priority::Normal), job).is_ok()
}

/// Lets one thread wait for another.
#[derive(Clone, Default)]
pub(super) struct Flag(Arc<Parker>);

impl Flag {
    pub(super) fn setter(&self) -> impl FnOnce() + Send + use<> {
        let this = self.clone();
        move || _ = this.0.unpark()
    }

    pub(super) fn wait(&self) {
        self.0.park(None);
    }
}

/// The flag is set when the job has run.
fn submit_flag(pool: &Scheduler) -> Flag {
    let flag = Flag::default();
    assert!(submit(pool, flag.setter()));
    flag
}

fn is_watched(pool: &Scheduler) -> bool {
    !pool.idle.begin_ticking()
}

#[test]
fn a_job_that_races_a_parking_worker_runs() {
    for max_threads in [1, 2] {
        model_with(2, config(max_threads), |pool| {
            prepare(|| submit_flag(pool)).wait();
            submit_flag(pool).wait();
        });
    }
}

#[test]
fn a_job_that_races_a_retiring_worker_runs() {
    model_with(2, Config { idle_timeout: Duration::ZERO, ..config(1) }, |pool| {
        prepare(|| submit_flag(pool)).wait();
        submit_flag(pool).wait();
    });
}

/// The first job `wait`s for the second.
fn one_job_waits_for_the_next(pool: &Scheduler, wait: fn(&Flag)) {
    let (second, first) = (Flag::default(), Flag::default());
    let (awaited, end) = (second.clone(), first.setter());
    prepare(|| submit(pool, move || (wait(&awaited), end()).1));
    submit(pool, second.setter());
    first.wait();
}

#[test]
fn a_searcher_hands_on_a_second_job() {
    // With two workers awake, a second preemption makes too many schedules.
    model_with(1, config(2), |pool| {
        pool.set_cores(2);
        one_job_waits_for_the_next(pool, Flag::wait);
    });
}

#[test]
fn a_worker_that_blocks_hands_on_its_permit() {
    model_with(2, config(2), |pool| one_job_waits_for_the_next(pool, |flag| blocking(|| flag.wait())));
}

#[test]
fn the_monitor_does_not_stop_ticking_while_a_job_waits() {
    model_with(3, config(2), |pool| {
        let (started, release) = (Flag::default(), Flag::default());
        let (start, released) = (started.setter(), release.clone());
        prepare(|| {
            submit(pool, move || (start(), released.wait()).1);
            started.wait();
            assert!(pool.ensure_ticking());
        });
        let theirs = pool.clone();
        let monitor = thread::spawn(move || monitor::try_end_ticking(&theirs));
        submit(pool, || ());
        monitor.join().unwrap();
        assert!(is_watched(pool));
        loom::skip_branch();
        release.setter()();
    });
}

#[test]
fn a_job_that_counted_on_a_failed_spawn_runs() {
    model_with(2, config(2), |pool| {
        pool.threads.refusals.store(1, Relaxed);
        let theirs = pool.clone();
        // It queues nothing, so only the other thread's job can be the reason to try again.
        let starter = thread::spawn(move || _ = theirs.add_workers(|_| 1));
        let ran = submit_flag(pool);
        starter.join().unwrap();
        if is_watched(pool) {
            monitor::retry_spawning(pool);
        }
        ran.wait();
    });
}

#[test]
fn a_system_call_is_made_although_no_thread_can_be_created() {
    model_with(2, config(1), |pool| {
        pool.threads.refusals.store(2, Relaxed);
        let (theirs, calls) = (pool.clone(), [Flag::default(), Flag::default()]);
        let call = calls[0].setter();
        let other = thread::spawn(move || theirs.submit_system_call(call));
        pool.submit_system_call(calls[1].setter());
        other.join().unwrap();
        calls.iter().for_each(Flag::wait);
    });
}

/// A deadline whose expiry queues a job, as a timer's does.
#[repr(C)]
struct Alarm {
    deadline: Deadline,
    pool: Handle,
    ran: Flag,
}

impl Alarm {
    /// It is leaked, so that it outlives any expiry.
    fn new(pool: &Handle) -> &'static Self {
        unsafe fn on_expiry(expiry: Expiry<'_>) {
            // SAFETY: the deadline is the first field of an `Alarm`.
            let alarm = unsafe { expiry.deadline().cast::<Alarm>().as_ref() };
            submit(&alarm.pool, alarm.ran.setter());
        }
        // Made now, since loom cannot see the ordering that a `OnceLock` gives.
        pool.timers();
        Box::leak(Box::new(Self { deadline: Deadline::new(on_expiry), pool: pool.clone(), ran: Flag::default() }))
    }

    fn set(&'static self, due: Instant) {
        // SAFETY: it is never freed, and has one pool.
        drop(unsafe { self.pool.timers().arm(NonNull::from(self).cast(), due) });
    }
}

#[test]
fn the_worker_in_the_driver_takes_both_a_job_and_a_due_deadline() {
    model_with(2, config(2), |pool| {
        let alarm = Alarm::new(pool);
        prepare(|| {
            alarm.set(Instant::now() + NEVER);
            while !pool.driver.has_sleeper() {
                thread::yield_now();
            }
        });
        let ran = submit_flag(pool);
        alarm.set(*PAST);
        ran.wait();
        alarm.ran.wait();
    });
}

#[test]
fn a_deadline_that_races_a_parking_worker_expires() {
    model_with(2, config(2), |pool| {
        let alarm = Alarm::new(pool);
        prepare(|| submit_flag(pool)).wait();
        alarm.set(*PAST);
        alarm.ran.wait();
    });
}

#[test]
fn a_worker_that_blocks_leaves_the_driver_to_another() {
    model_with(2, config(2), |pool| {
        let (alarm, ended) = (Alarm::new(pool), Flag::default());
        let end = ended.setter();
        prepare(|| submit(pool, move || (blocking(|| alarm.ran.wait()), end()).1));
        alarm.set(*PAST);
        ended.wait();
    });
}

#[test]
fn a_submit_that_races_a_shutdown_is_refused_or_runs_before_it_returns() {
    model_with(2, config(2), |pool| {
        let runs = Counter::default();
        let (theirs, counted) = (pool.clone(), runs.clone());
        let submitter = thread::spawn(move || submit(&theirs, move || counted.increment()));
        shut_down(pool, false, || ()).unwrap();
        assert_eq!(runs.get(), u32::from(submitter.join().unwrap()));
        assert_eq!(pool.idle.counts().threads, 0);
    });
}

#[test]
fn a_guard_of_a_thread_without_a_local_nests_during_a_shutdown() {
    use super::gate::SHUT;
    model_with(3, config(2), |pool| {
        let (theirs, steps) = (pool.clone(), Counter::default());
        let counted = steps.clone();
        let submitter = thread::spawn(move || {
            let enter = || theirs.gate.enter(None, SHUT, || false);
            enter().map(|_outer| (enter().expect("it holds a guard"), counted.increment())).is_some()
        });
        pool.gate.close(SHUT, &pool.locals);
        assert_eq!(steps.get(), u32::from(submitter.join().unwrap()));
    });
}
