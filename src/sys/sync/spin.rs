//! Waiting without sleeping.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Spins until `done`, for `limit` at most. Returns true if it came true.
pub(crate) fn spin_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    /// Reading the clock costs as much as a few checks.
    const CHECKS_PER_CLOCK_READ: u32 = 8;
    if cfg!(loom) {
        return done();
    }
    let start = Instant::now();
    loop {
        for _ in 0..CHECKS_PER_CLOCK_READ {
            if done() {
                return true;
            }
            super::spin_loop();
        }
        if start.elapsed() >= limit {
            return false;
        }
    }
}

/// Leaves a cache line to another thread that is writing it without a break, so that both can work in batches.
pub(crate) fn pause() {
    spin_until(Duration::from_micros(3), || false);
}

/// Waits for another thread to end a short step. That thread may have lost its core, so in the end this one sleeps.
#[cold]
pub fn spin_wait<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let backoff = crossbeam_utils::Backoff::new();
    loop {
        match attempt() {
            Some(outcome) => return outcome,
            None if cfg!(loom) => super::thread::yield_now(),
            None if backoff.is_completed() => std::thread::sleep(Duration::from_micros(20)),
            None => backoff.snooze(),
        }
    }
}

/// Tries something less and less often while it keeps failing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Adaptive {
    /// In a row.
    failures: u8,
    /// Calls still to skip.
    skip: u8,
}

impl Adaptive {
    /// So many failures can be chance.
    const TOLERATED: u8 = 4;

    /// Returns what `attempt` does, or false if it is skipped.
    #[inline]
    pub(crate) fn attempt(&mut self, attempt: impl FnOnce() -> bool) -> bool {
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        let succeeded = attempt();
        self.failures = if succeeded { 0 } else { (self.failures + 1).min(Self::TOLERATED + 8) };
        self.skip = ((1_u16 << self.failures.saturating_sub(Self::TOLERATED)) - 1) as u8;
        succeeded
    }

    /// Pauses for as long as another thread adds to a short queue without a break, and so is not waiting for its jobs.
    #[cold]
    pub(crate) fn let_batch_build_up(&mut self, large_enough: u64, len: impl Fn() -> u64) {
        /// Jobs added during one pause.
        const STREAMING: u64 = 16;
        let first = len();
        if first >= large_enough {
            return;
        }
        self.attempt(|| {
            let mut before = first;
            loop {
                pause();
                let now = len();
                if now < before + STREAMING || now >= large_enough {
                    return now >= first + STREAMING;
                }
                before = now;
            }
        });
    }
}

/// Waits for about as long as it would take to sleep and be woken, on a thread where that has been paying.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spinner {
    spins: Adaptive,
    /// The last yield cost a time slice, as on a busy machine. The next waits for this time, or this count of jobs.
    no_yield_until: Option<(Instant, u64)>,
    /// Yields in a row that gave the core to another thread for a moment.
    shared_yields: u8,
}

impl Spinner {
    const LIMIT: Duration = Duration::from_micros(30);
    /// Between yields.
    const SLICE: Duration = Duration::from_micros(2);
    /// A yield that takes this long has cost a time slice.
    const SLOW_YIELD: Duration = Duration::from_micros(500);
    /// Slow yields may take this share of the time, or else a microsecond for each job.
    const SLOW_SHARE: u32 = 64;

    /// Returns true if `done` comes true. It is told true after each slice, when it may do something dearer. `jobs` counts
    /// those that this thread has run.
    pub(crate) fn wait(&mut self, has_other_cores: bool, jobs: u64, mut done: impl FnMut(bool) -> bool) -> bool {
        let Self { spins, no_yield_until, shared_yields } = self;
        // Two threads that yield to each other stay on one core. A sleeper is woken on a free one (benchmark `burst-8`).
        if has_other_cores && *shared_yields > 1 && shared_yields.is_power_of_two() {
            *shared_yields += 1;
            return false;
        }
        !cfg!(loom)
            && spins.attempt(|| {
                let (start, mut slice_end) = (Instant::now(), None);
                while slice_end.is_none_or(|end| end - start < Self::LIMIT) {
                    if has_other_cores && spin_until(Self::SLICE, || done(false)) {
                        return true;
                    }
                    let before = *slice_end.insert(Instant::now());
                    // The awaited thread may be waiting for this very core (benchmark `work-cycle`).
                    if no_yield_until.is_none_or(|until| until.0 < before || until.1 <= jobs) {
                        std::thread::yield_now();
                        let took = before.elapsed();
                        *no_yield_until = (took > Self::SLOW_YIELD)
                            .then(|| (before + took * Self::SLOW_SHARE, jobs + took.as_micros() as u64));
                        *shared_yields = if took > Self::SLICE { shared_yields.wrapping_add(1) } else { 0 };
                    }
                    if done(true) {
                        return true;
                    }
                }
                false
            })
    }
}

/// Returns true if `done` comes true sooner than a sleep would pay. It does not yield, which on a busy machine costs a
/// time slice. If the awaited thread shares this core the spin fails, and the wake-up that follows finds a free core.
#[inline]
pub(crate) fn spin_before_sleep(done: impl Fn() -> bool) -> bool {
    thread_local!(static SPINS: Cell<Adaptive> = const { Cell::new(Adaptive { failures: 0, skip: 0 }) });
    done()
        || !cfg!(loom) && {
            let mut spins = SPINS.get();
            let is_done = spins.attempt(|| spin_until(Spinner::LIMIT, done));
            SPINS.set(spins);
            is_done
        }
}
