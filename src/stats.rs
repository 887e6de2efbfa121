//! A view inside a pool.

use crate::environment::AsEnvironment;
use crate::pool::Pool;

/// What a pool was doing when [`Pool::stats`] looked. It is not stopped for that, so while it is busy the figures are
/// from slightly different moments.
///
/// ```
/// let pool = threadwell::Pool::new();
/// let alarm = threadwell::Timer::new(&pool, |_| ());
/// alarm.set(std::time::Duration::from_secs(3600));
/// let stats = pool.stats();
/// assert_eq!((stats.timers_armed, stats.queued), (1, 0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Threads in a callback that is using a core, or waiting for one.
    pub running_threads: usize,
    /// Threads in a callback that is blocked, or has said that it may run long.
    pub blocked_threads: usize,
    /// Threads with no callback.
    pub idle_threads: usize,
    /// Jobs waiting for a thread. The whole backlog of one work, timer or wait is one job, and so is each
    /// I/O completion.
    pub queued: u64,
    /// Callbacks, polls of futures, stolen forks and blocking file calls that have ended since the pool was made. A task
    /// that was cancelled before it started does not count.
    pub completed: u64,
    /// Timers and sleeps with an expiry to come.
    pub timers_armed: usize,
    /// Waits that are armed and have not fired.
    pub waits_armed: usize,
    /// I/O requests that have been started and have not ended.
    pub io_in_flight: usize,
}

impl Stats {
    /// All the pool's workers.
    pub fn threads(&self) -> usize {
        self.running_threads + self.blocked_threads + self.idle_threads
    }
}

impl Pool {
    /// Looks at the pool's threads, queue and armed objects.
    ///
    /// The counting is done here and not as callbacks run, so the call takes time in proportion to the busy threads
    /// and the waits. It suits a dashboard, not a hot loop.
    pub fn stats(&self) -> Stats {
        let scheduler = &self.as_environment().settings().scheduler;
        scheduler.generation.assert_own();
        let snapshot = scheduler.snapshot();
        Stats {
            running_threads: snapshot.running,
            blocked_threads: snapshot.blocked,
            idle_threads: snapshot.idle,
            queued: snapshot.queued,
            completed: snapshot.completed,
            timers_armed: scheduler.timers().timer_count(),
            waits_armed: crate::wait::count_armed(scheduler),
            io_in_flight: scheduler.backend().requests.in_flight(),
        }
    }
}
