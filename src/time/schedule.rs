//! How a user says when.

use std::time::{Duration, Instant, SystemTime};

/// A due time. Whatever takes one also takes a [`Duration`], an [`Instant`] or a [`SystemTime`].
///
/// A time that has passed means now. One that is centuries away means never.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// This long after the call that arms it, whatever the wall clock does.
    After(Duration),
    /// At this reading of the monotonic clock.
    At(Instant),
    /// When the wall clock reaches this time, even if it is set forward or back meanwhile.
    Wall(SystemTime),
}

impl From<Duration> for Due {
    fn from(delay: Duration) -> Self {
        Self::After(delay)
    }
}

impl From<Instant> for Due {
    fn from(instant: Instant) -> Self {
        Self::At(instant)
    }
}

impl From<SystemTime> for Due {
    fn from(time: SystemTime) -> Self {
        Self::Wall(time)
    }
}

/// When a [`Timer`](crate::Timer) fires: a due time, and optionally a period and a window.
///
/// ```
/// use std::time::Duration;
/// use threadwell::{Pool, Schedule, Timer};
///
/// let minute = Duration::from_secs(60);
/// let flush = Timer::new(Pool::global(), |_| println!("flushing"));
/// flush.set(Schedule::after(minute).every(minute).window(Duration::from_secs(5)));
/// assert!(flush.is_set());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a schedule does nothing until a timer is set to it"]
pub struct Schedule {
    pub(super) due: Due,
    pub(super) period: Duration,
    pub(super) window: Duration,
    pub(super) overlapping: bool,
}

impl Schedule {
    /// Once, at `due`.
    #[inline]
    pub fn at(due: impl Into<Due>) -> Self {
        Self { due: due.into(), period: Duration::ZERO, window: Duration::ZERO, overlapping: false }
    }

    /// Once, `delay` after the timer is set.
    #[inline]
    pub fn after(delay: Duration) -> Self {
        Self::at(delay)
    }

    /// Also at each multiple of `period` after the due time, so lateness never adds up. Zero means only once.
    ///
    /// Periods are measured on the monotonic clock, even after a wall-clock due time.
    #[inline]
    pub fn every(self, period: Duration) -> Self {
        Self { period, ..self }
    }

    /// Allows each expiry to be up to `window` late, so that the pool can serve many timers with one wake-up.
    #[inline]
    pub fn window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    /// Lets a tick start its callback while earlier ones are still queued or running, as on Windows.
    #[inline]
    pub fn overlapping(self) -> Self {
        Self { overlapping: true, ..self }
    }

    #[inline(always)]
    pub(crate) fn stamped(self) -> Stamped {
        Stamped(self, matches!(self.due, Due::After(_)).then(Instant::now))
    }
}

/// A schedule, and if it is due after a delay, the real time at which it was set.
pub(crate) struct Stamped(pub(super) Schedule, pub(super) Option<Instant>);

impl<D: Into<Due>> From<D> for Schedule {
    #[inline]
    fn from(due: D) -> Self {
        Self::at(due)
    }
}
