//! How a thread sleeps while it waits for objects.

use super::waitable::Waitable;
use crate::error::Result;
use crate::scheduler::blocking;
use crate::sys::readiness::{self, Bell};
use crate::sys::sync::{Parker, spin_before_sleep};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A parker that can also sleep in the kernel, until a descriptor is ready.
pub(super) struct WaitParker {
    parker: Parker,
    pub(super) polls_descriptors: bool,
    /// Ends a sleep in the kernel. It is needed only if some objects are descriptors and some are not.
    notifier: Option<Bell>,
}

impl WaitParker {
    pub(super) fn new(objects: &[&Waitable], may_sleep: bool) -> Result<Self> {
        let descriptors = objects.iter().filter(|object| may_sleep && object.direction().is_some()).count();
        Ok(Self {
            parker: Parker::default(),
            polls_descriptors: descriptors > 0,
            notifier: (1..objects.len()).contains(&descriptors).then(Bell::new).transpose()?,
        })
    }

    /// Sleeps until it is woken, `deadline` passes, or a descriptor among `objects` is ready. It may return early.
    /// A wait for a lock is left to the growth policy, since a replacement would probably wait for the same lock.
    pub(super) fn park<'a>(
        &'a self,
        objects: impl Iterator<Item = &'a Waitable>,
        deadline: Option<Instant>,
        is_lock: bool,
    ) -> Result<()> {
        if self.polls_descriptors {
            let descriptors = objects.filter_map(Waitable::direction).map(|direction| direction.object_and_interest());
            let timeout = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            blocking(|| readiness::sleep(descriptors, self.notifier.as_ref(), timeout))?;
            self.parker.try_park();
        } else if !spin_before_sleep(|| self.parker.try_park()) {
            let sleep = || _ = self.parker.park(deadline);
            if is_lock { sleep() } else { blocking(sleep) }
        }
        Ok(())
    }
}

impl std::task::Wake for WaitParker {
    fn wake(self: Arc<Self>) {
        if self.parker.unpark() {
            self.notifier.iter().for_each(Bell::ring);
        }
    }
}
