//! A clock for tests.

use crate::scheduler::{Scheduler, blocking, with_current};
use crate::sys::sync::{Mutex, spin_before_sleep};
use crate::time::ManualTime;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

/// A clock that stands still until it is [advanced](Self::advance). Clones are the same clock.
///
/// It drives the timers, [`sleep`](crate::sleep)s and timeouts of waits and I/O of the pools that are
/// [built with it](crate::Builder::clock). A call that blocks its thread, such as `wait_timeout`, keeps real time.
///
/// ```
/// use std::time::Duration;
/// use threadwell::{ManualClock, Pool};
///
/// let (clock, (ring, rung)) = (ManualClock::new(), std::sync::mpsc::channel());
/// let pool = Pool::builder().clock(&clock).build()?;
/// pool.submit_after(Duration::from_secs(3600), move || ring.send("an hour").unwrap());
/// clock.advance(Duration::from_secs(3599));
/// assert!(rung.try_recv().is_err());
/// clock.advance(Duration::from_secs(1));
/// assert_eq!(rung.try_recv(), Ok("an hour"));
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ManualClock(Arc<Shared>);

#[derive(Default)]
struct Shared {
    time: Arc<ManualTime>,
    pools: Mutex<Vec<Weak<Scheduler>>>,
    /// Held while the time is being changed.
    changing: Mutex<()>,
}

impl ManualClock {
    /// Makes a clock that shows the present.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to use in place of `Instant::now` for the due times of its pools.
    pub fn now(&self) -> Instant {
        self.0.time.now()
    }

    /// What to use in place of `SystemTime::now`.
    pub fn system_time(&self) -> SystemTime {
        self.0.time.system_time()
    }

    /// Moves the time on, and returns when the callbacks that fell due have run.
    ///
    /// It stops at each due time on the way, so a periodic timer misses no tick, and a timer that a callback sets fires
    /// too if it is in reach. Before each step it also waits for the futures that can run, and for the callbacks that a
    /// [`max_concurrent`](crate::Environment::max_concurrent) lets run. So none of these may block until time moves on.
    ///
    /// # Panics
    /// In a callback of one of its pools, which could be waiting for itself.
    #[track_caller]
    pub fn advance(&self, by: Duration) {
        self.change(|| {
            let mut left = by;
            while !left.is_zero() {
                let step = self.run_until_idle().map_or(left, |next| next.min(left));
                self.0.time.advance(step);
                left -= step;
            }
        });
    }

    /// Sets the wall clock, forward or back, as an administrator might. Only due times that are a `SystemTime` notice.
    /// It waits as [`advance`](Self::advance) does.
    ///
    /// # Panics
    /// As `advance`.
    ///
    /// ```
    /// let clock = threadwell::ManualClock::new();
    /// let before = clock.now();
    /// clock.set_system_time(std::time::UNIX_EPOCH);
    /// assert_eq!((clock.now(), clock.system_time()), (before, std::time::UNIX_EPOCH));
    /// ```
    #[track_caller]
    pub fn set_system_time(&self, now: SystemTime) {
        self.change(|| {
            self.run_until_idle();
            self.0.time.set_system_time(now);
        });
    }

    pub(super) fn time(&self) -> Arc<ManualTime> {
        self.0.time.clone()
    }

    pub(super) fn add(&self, pool: &Scheduler) {
        let mut pools = self.0.pools.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(pool.downgrade());
    }

    #[track_caller]
    fn change(&self, change: impl FnOnce()) {
        let is_inside = with_current(|own| own.manual_time().is_some_and(|time| Arc::ptr_eq(time, &self.0.time)));
        assert!(is_inside != Some(true), "a manual clock cannot be moved from a callback of its own pool");
        blocking(|| {
            let _changing = self.0.changing.lock();
            change();
            self.run_until_idle();
        });
    }

    /// Waits until nothing is due and no awaited job is left. Returns how long it is until the next due time.
    fn run_until_idle(&self) -> Option<Duration> {
        let time = &self.0.time;
        loop {
            let begun = time.jobs_begun();
            if !spin_before_sleep(|| !time.has_jobs()) {
                time.wait_for_jobs();
            }
            let pools: Vec<_> = self.0.pools.lock().iter().filter_map(Weak::upgrade).collect();
            let next = pools.iter().filter_map(|pool| Some((pool.time_to_next_expiry()?, pool))).min_by_key(|it| it.0);
            match next {
                Some((Duration::ZERO, pool)) => pool.expire_now(),
                // A worker may have expired something itself, whose callback has yet to set its timers.
                _ if time.jobs_begun() != begun => {}
                _ => return next.map(|next| next.0),
            }
        }
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock").field("system_time", &self.system_time()).finish_non_exhaustive()
    }
}
