//! How a user says when to give up.

use super::schedule::Due;
use std::time::{Duration, Instant, SystemTime};

/// When a wait gives up. Whatever takes one also takes `None`, a [`Duration`], an [`Instant`], a
/// [`SystemTime`] or a [`Due`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timeout(pub(crate) Option<Due>);

impl Timeout {
    /// No timeout.
    pub const NEVER: Self = Self(None);

    /// How long it is from now, in real time.
    #[inline]
    pub(crate) fn delay(self) -> Option<Duration> {
        self.0.map(|due| match due {
            Due::After(delay) => delay,
            Due::At(instant) => instant.saturating_duration_since(Instant::now()),
            Due::Wall(time) => time.duration_since(SystemTime::now()).unwrap_or_default(),
        })
    }
}

impl From<Option<Duration>> for Timeout {
    fn from(delay: Option<Duration>) -> Self {
        Self(delay.map(Due::After))
    }
}

macro_rules! from_due {
    ($($time:ty),*) => {$(
        impl From<$time> for Timeout {
            fn from(due: $time) -> Self {
                Self(Some(due.into()))
            }
        }
    )*};
}

from_due!(Due, Duration, Instant, SystemTime);
