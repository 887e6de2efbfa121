//! A pool's two clocks, in nanoseconds that saturate instead of wrapping. Nothing else in `time` reads the system's.

use super::manual::ManualTime;
use super::schedule::{Due, Stamped};
use super::wheel::Span;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// The time that never comes. No time is greater, which leaves the top bit free.
pub(super) const NEVER: u64 = (1 << 63) - 3;
/// In microseconds, 35 minutes. It also leaves the top bit free.
const MAX_SLACK: u32 = u32::MAX / 2;

/// The monotonic reading when the clock was made. It leaves 36 years below, so a periodic timer that started in the
/// past still ticks at whole periods from its start.
pub(super) const START: u64 = 1 << 60;

/// Which clock a time is on. It indexes arrays of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Monotonic,
    Wall,
}

/// A reading of each clock, by [`Base`].
pub(super) type Times = [u64; 2];

/// A schedule in the clock's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub base: Base,
    pub due: u64,
    pub period: u64,
    pub slack_us: u32,
    pub overlapping: bool,
}

impl Timing {
    /// Returns true for a one-shot on the monotonic clock with no window.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.base == Base::Monotonic && self.period == 0 && self.slack_us == 0
    }
}

#[inline]
pub(super) fn span(due: u64, slack_us: u32) -> Span {
    Span { due, latest: later(due, u64::from(slack_us) * 1000) }
}

pub(super) struct Clock {
    origin: Instant,
    manual: Option<Arc<ManualTime>>,
}

impl Clock {
    pub fn new(manual: Option<Arc<ManualTime>>) -> Self {
        Self { origin: manual.as_ref().map_or_else(Instant::now, |manual| manual.origin), manual }
    }

    #[inline]
    pub fn is_manual(&self) -> bool {
        self.manual.is_some()
    }

    #[inline]
    pub fn monotonic(&self) -> u64 {
        self.reading_at(self.manual.as_ref().map_or_else(Instant::now, |manual| manual.now()))
    }

    pub fn wall(&self) -> u64 {
        since_epoch(self.manual.as_ref().map_or_else(SystemTime::now, |manual| manual.system_time())).min(NEVER - 1)
    }

    /// The instant of a monotonic reading, if it ever comes.
    pub fn instant(&self, reading: u64) -> Option<Instant> {
        self.origin.checked_add(Duration::from_nanos(reading.saturating_sub(START))).filter(|_| reading < NEVER)
    }

    #[inline(always)]
    pub fn timing(&self, Stamped(schedule, now): Stamped) -> Timing {
        let now = || now.filter(|_| !self.is_manual()).map_or_else(|| self.monotonic(), |now| self.reading_at(now));
        let (base, due) = match schedule.due {
            Due::After(delay) => (Base::Monotonic, later(now(), nanos(delay))),
            Due::At(instant) => (Base::Monotonic, self.reading_at(instant)),
            Due::Wall(time) => (Base::Wall, since_epoch(time)),
        };
        let (period, overlapping) = (nanos(schedule.period), schedule.overlapping);
        // A longer window would swallow ticks.
        let window = if period == 0 { schedule.window } else { schedule.window.min(schedule.period) };
        Timing { base, due, period, slack_us: if self.is_manual() { 0 } else { slack_us(window) }, overlapping }
    }

    #[inline]
    fn reading_at(&self, instant: Instant) -> u64 {
        match instant.checked_duration_since(self.origin) {
            Some(since) => later(START, nanos(since)),
            None => START.saturating_sub(nanos(self.origin - instant)),
        }
    }
}

/// The part of a window that we may sleep through. The rest is left for waking up and starting the callback.
#[inline]
fn slack_us(window: Duration) -> u32 {
    let micros = nanos(window) / 1000;
    (micros - micros / 16).min(MAX_SLACK.into()) as u32
}

#[inline]
pub(super) fn later(time: u64, by: u64) -> u64 {
    time.saturating_add(by).min(NEVER)
}

#[inline]
fn nanos(duration: Duration) -> u64 {
    later(duration.as_secs().saturating_mul(1_000_000_000), duration.subsec_nanos().into())
}

fn since_epoch(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, nanos)
}
