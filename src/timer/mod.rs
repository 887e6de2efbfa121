//! A callback that runs at a time, once or periodically.

mod state;
mod ticks;

use crate::environment::{AsEnvironment, Environment};
use crate::object::{Instance, Owner, handle_methods, one_off};
use crate::sys::sync::Mutex;
use crate::time::{Due, Schedule};
use state::TimerState;

/// A callback that runs when a due time comes, and never before.
///
/// Dropping the handle closes it: that stops it and never blocks, and callbacks already queued still run.
///
/// ```
/// use std::time::Duration;
/// use threadwell::{Pool, Schedule, Timer};
///
/// let (tick, ticks) = std::sync::mpsc::channel();
/// let timer = Timer::new(Pool::global(), move |_cx| _ = tick.send(()));
/// let period = Duration::from_millis(2);
/// timer.set(Schedule::after(period).every(period));
/// assert_eq!(ticks.iter().take(3).count(), 3);
///
/// // After these two, no callback is running or will start.
/// timer.stop();
/// timer.cancel()?;
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use = "dropping a timer stops it; `detach` lets it run on"]
#[derive(Debug)]
pub struct Timer(Owner<TimerState>);

impl Timer {
    /// Makes a timer in a pool or an environment. It is not set yet.
    #[inline]
    pub fn new(
        environment: &impl AsEnvironment,
        callback: impl Fn(&Instance<'_, Self>) + Send + Sync + 'static,
    ) -> Self {
        Self(Owner::new(environment.as_environment().settings(), TimerState::new::<false>(), move |instance, ()| {
            callback(instance)
        }))
    }

    /// Like [`new`](Self::new), for a callback that changes its own state. It never overlaps itself: every expiry is
    /// treated as a tick of a schedule that is not [`overlapping`](Schedule::overlapping).
    ///
    /// ```
    /// use std::time::Duration;
    /// use threadwell::{Pool, Timer};
    ///
    /// let (mut left, (tell, told)) = (3, std::sync::mpsc::channel());
    /// let countdown = Timer::new_mut(Pool::global(), move |cx| {
    ///     left -= 1;
    ///     (left > 0).then(|| cx.set(Duration::ZERO));
    ///     tell.send(left).unwrap();
    /// });
    /// countdown.armed(Duration::ZERO).detach();
    /// assert!(told.iter().eq([2, 1, 0]));
    /// ```
    pub fn new_mut(
        environment: &impl AsEnvironment,
        callback: impl FnMut(&Instance<'_, Self>) + Send + 'static,
    ) -> Self {
        // The ticks keep the callbacks apart, so nobody waits for this lock.
        let (settings, callback) = (environment.as_environment().settings(), Mutex::new(callback));
        Self(Owner::new(settings, TimerState::new::<true>(), move |instance, ()| callback.lock()(instance)))
    }

    /// [`set`](Self::set), for a new timer. `Timer::new(..).set(..)` would drop the timer at once, and so stop it. Here
    /// the compiler warns unless the result is kept or detached.
    ///
    /// ```compile_fail
    /// #![deny(unused_must_use)]
    /// threadwell::Timer::new(threadwell::Pool::global(), |_| ()).armed(std::time::Duration::from_secs(600));
    /// ```
    pub fn armed(self, schedule: impl Into<Schedule>) -> Self {
        self.set(schedule);
        self
    }

    /// Replaces the due time, period and window. It takes a [`Schedule`], or just a `Duration`, an `Instant` or a
    /// `SystemTime`. Returns true if the timer was armed and had not yet fired, or is periodic.
    ///
    /// It does nothing once the timer is closed, its group is being released, or its pool has begun to shut down.
    ///
    /// ```
    /// use std::time::{Duration, SystemTime};
    /// use threadwell::{Pool, Timer};
    ///
    /// let idle = Timer::new(Pool::global(), |_| println!("hanging up"));
    /// assert!(!idle.set(Duration::from_secs(600)));
    /// assert!(idle.set(SystemTime::now() + Duration::from_secs(3600)));
    /// assert!(idle.stop() && !idle.stop());
    /// ```
    #[inline]
    pub fn set(&self, schedule: impl Into<Schedule>) -> bool {
        self.0.prefetch();
        // Before the timer is read, so that its cache miss overlaps a look at the clock (benchmark `timer-churn`).
        let schedule = schedule.into().stamped();
        self.0.set(schedule)
    }

    /// Ends future expiries, and returns true if one was still to come. It waits for no callback, and one that is
    /// queued already still runs: see [`cancel`](Self::cancel).
    #[inline]
    pub fn stop(&self) -> bool {
        self.0.stop()
    }

    /// Returns true if it has been set and not stopped since. A one-shot that has fired still counts as set.
    pub fn is_set(&self) -> bool {
        self.0.deadline.is_set()
    }

    handle_methods!();
}

impl Environment {
    /// As [`Pool::submit_after`](crate::Pool::submit_after), with these settings. A group that is released before the
    /// time drops the callback.
    ///
    /// # Panics
    /// If the pool has been shut down.
    #[track_caller]
    pub fn submit_after(&self, due: impl Into<Due>, callback: impl FnOnce() + Send + 'static) {
        if self.settings().scheduler.refuses() {
            one_off::refuse();
        }
        let callback = Mutex::new(Some(callback));
        let timer = Timer::new(self, move |timer| {
            // Or its group would keep it.
            timer.0.any().close();
            let callback = callback.lock().take();
            callback.expect("it is set once")();
        });
        timer.armed(due.into()).detach();
    }
}

impl Instance<'_, Timer> {
    /// How many ticks have gone without a callback since the last one started. It counts up to a billion.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    /// use threadwell::{Pool, Schedule, Timer};
    ///
    /// let (tell, missed) = std::sync::mpsc::channel();
    /// let timer = Timer::new(Pool::global(), move |cx| _ = tell.send(cx.missed()));
    /// let period = Duration::from_millis(10);
    /// timer.set(Schedule::at(Instant::now() - 3 * period).every(period));
    /// assert!(missed.recv().unwrap() >= 3);
    /// ```
    pub fn missed(&self) -> u64 {
        state::MISSED.get()
    }
}
