//! Ending a pool on request.

use super::Scheduler;
use super::context::blocking;
use super::gate::{DISCARDING, ENDED, SHUT};
use super::queue::{Class, Take};
use crate::cancel::{CancelSource, Watcher};
use crate::error::Error;
use crate::sys::sync::{spin_wait, thread_cell};
use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Between checks for callbacks that wait for a future which nothing will wake. A model must not depend on the time.
const CHECK_EVERY: Duration = Duration::from_millis(if cfg!(loom) { 3_600_000 } else { 20 });
/// Callbacks that have all been blocked for this long may be waiting for something that a suspended future owns.
const STUCK: Duration = Duration::from_secs(1);

thread_cell!(
    /// The id of the pool that this thread is shutting down, in case a destructor tries to do so too.
    static SHUTTING_DOWN: u64 = 0
);

/// Runs or `discard`s the queued jobs, and returns once every thread has ended. `disarm` ends what else could post.
pub(crate) fn shut_down(scheduler: &Scheduler, discard: bool, disarm: impl FnOnce()) -> Result<(), Error> {
    let Scheduler { gate, locals, driver, futures, .. } = scheduler;
    let outer = SHUTTING_DOWN.get();
    if scheduler.generation.is_inherited() {
        return Err(Error::Inherited);
    } else if scheduler.threads.includes_this_thread() || outer == locals.id {
        return Err(Error::WouldDeadlock);
    }
    SHUTTING_DOWN.set(locals.id);
    // 1. Refuse outsiders, and wait for those that are in the middle of a submit.
    gate.close(if discard { SHUT | DISCARDING } else { SHUT }, locals);
    scheduler.bound.iter().for_each(|bound| bound.shut_down(scheduler));
    // 2. Disarm. Reads end as aborted, and writes go on unless they are discarded.
    driver.timers.get().inspect(|timers| timers.shut_down());
    driver.io.requests.shut_down(discard);
    disarm();
    if discard {
        // On this thread, since a running callback may be waiting for a closure to be dropped, or joining a future.
        discard_queued(scheduler);
        scheduler.watchers.notify();
        futures.cancel_all(true);
    }
    // 3. Wait for the queues, the requests and the threads.
    scheduler.stop_or_resume();
    await_threads(scheduler);
    // A suspended future may keep a place under a limit, which queued callbacks are waiting for.
    futures.cancel_all(true);
    // 4. Refuse late completions too, and wait for any that got in before.
    gate.close(ENDED, locals);
    await_threads(scheduler);
    driver.io.join();
    // One that another thread is waking just now is about to be refused.
    spin_wait(|| futures.cancel_all(true).then_some(()));
    SHUTTING_DOWN.set(outer);
    Ok(())
}

impl CancelSource for Scheduler {
    fn is_cancelled(&self) -> bool {
        self.is_discarding() && !self.generation.is_inherited()
    }

    fn watch(&self, watcher: &Weak<dyn Watcher>) {
        self.watchers.add(watcher);
    }
}

fn await_threads(scheduler: &Scheduler) {
    let mut last_progress = (0, Instant::now());
    loop {
        let had_requests = scheduler.driver.io.requests.any_undelivered();
        let has_ended = blocking(|| scheduler.threads.join(Some(Instant::now() + CHECK_EVERY)));
        if has_ended && !had_requests {
            return;
        } else if has_ended {
            // An outside thread is about to post a completion, or a call that runs there is about to end.
            std::thread::sleep(super::RETRY);
        }
        scheduler.futures.drop_refused();
        // Timers and waits no longer fire, so if every callback is joining a task, nothing will wake a future.
        let counts = scheduler.snapshot();
        let is_only_joining = counts.running + counts.blocked <= scheduler.workers.joining.load(Relaxed);
        if counts.running > 0 || counts.completed != last_progress.0 {
            last_progress = (counts.completed, Instant::now());
        }
        let is_stuck =
            is_only_joining && (counts.queued == 0 || counts.idle == 0) || last_progress.1.elapsed() >= STUCK;
        if is_stuck && !scheduler.driver.io.requests.any_undelivered() {
            scheduler.futures.cancel_all(false);
        }
    }
}

fn discard_queued(scheduler: &Scheduler) {
    for queue in scheduler.queues.select(|queue| queue.class != Class::System) {
        while let Some(job) = Take::retry(|| queue.take_oldest()) {
            scheduler.catch_panic(|| drop(job));
        }
    }
}
