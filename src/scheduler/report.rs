//! What a pool says about its threads. A subscriber or handler is user code, so none is called under a lock.

use super::Scheduler;
use super::config::Stall;
use super::policy::Sample;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long jobs must wait, with no thread to be had and no callback ending, for the `tracing` event.
const STARVED_AFTER: Duration = Duration::from_secs(1);
/// The same, with every worker blocked on a lock or the like, for `Builder::on_stall`.
const STALLED_AFTER: Duration = Duration::from_secs(5);

macro_rules! event {
    ($scheduler:ident, $level:ident, $($field:ident = $value:expr,)* $message:literal) => {
        #[cfg(feature = "tracing")]
        {
            let (pool, $($field),*) = (&$scheduler.config.thread_name, $($value),*);
            $scheduler.catch_panic(|| tracing::$level!(target: "threadwell", pool, $($field,)* $message));
        }
        #[cfg(not(feature = "tracing"))]
        let _ = $scheduler;
    };
}

pub(super) fn is_listening() -> bool {
    #[cfg(feature = "tracing")]
    return tracing::level_filters::LevelFilter::current() >= tracing::Level::DEBUG;
    #[cfg(not(feature = "tracing"))]
    false
}

pub(super) fn thread_started(scheduler: &Scheduler) {
    event!(scheduler, debug, threads = scheduler.idle.counts().threads, "thread started");
}

pub(super) fn thread_retired(scheduler: &Scheduler) {
    event!(scheduler, debug, threads = scheduler.idle.counts().threads, "thread retired");
}

#[derive(Default)]
pub(super) struct Starvation {
    since: Option<Duration>,
    /// When a worker was last seen to run or sleep.
    last_alive: Duration,
    is_reported: bool,
}

impl Starvation {
    /// Jobs are waiting.
    pub(super) fn observe(&mut self, scheduler: &Scheduler, sample: &Sample) {
        if !sample.exhausted || sample.completed > 0 {
            return self.end(scheduler);
        }
        let since = *self.since.get_or_insert(sample.now);
        if sample.now - since >= STARVED_AFTER && !std::mem::replace(&mut self.is_reported, true) {
            event!(
                scheduler,
                warn,
                threads = scheduler.idle.counts().threads,
                queued = scheduler.queues.jobs(),
                "starved: no thread can be added and no callback ends"
            );
        }
        if sample.waiting < sample.awake || !scheduler.idle.is_at_maximum() {
            self.last_alive = sample.now;
        }
        if sample.now - since.max(self.last_alive) >= STALLED_AFTER && !scheduler.has_stalled.swap(true, Relaxed) {
            let threads = scheduler.idle.counts().threads;
            let stall = Stall {
                pool: scheduler.config.thread_name.clone(),
                threads,
                queued: scheduler.queues.jobs() + scheduler.forkers.pending(),
            };
            match &scheduler.config.on_stall {
                Some(handler) => scheduler.catch_panic(|| handler(&stall)),
                None => _ = std::io::stderr().write_all(format!("threadwell: {stall}\n").as_bytes()),
            }
        }
    }

    pub(super) fn end(&mut self, scheduler: &Scheduler) {
        if std::mem::take(self).is_reported {
            event!(scheduler, info, "moving again");
        }
    }
}
