//! The monitor's choice of whether submitters fence. See `idle` for why no job is lost.

use super::Scheduler;
use crate::sys::sync::barrier;
use std::time::{Duration, Instant};

/// Jobs that complete this close together are small enough for the fence to count (benchmark `submit`, `fanout`).
const LONGEST_INTERVAL: Duration = Duration::from_nanos(100);

#[derive(Default)]
pub(super) struct FenceElision {
    /// The time of the last tick, and the count of callbacks then.
    last: Option<(Instant, u64)>,
    /// The ticking must go on while this is true.
    pub(super) is_on: bool,
}

impl FenceElision {
    /// For each tick. Without `may_go_on` it pauses for this one, so that the queues can be swept.
    pub(super) fn follow(&mut self, scheduler: &Scheduler, may_go_on: bool) {
        let (now, completed) = (Instant::now(), scheduler.workers.completed());
        let is_fast = |(then, before): (Instant, u64)| {
            (now - then).div_duration_f64(LONGEST_INTERVAL) < (completed - before) as f64
        };
        let is_on = self.last.replace((now, completed)).is_some_and(is_fast)
            && may_go_on
            && (scheduler.prepare_barrier(), barrier::is_ready()).1;
        match (std::mem::replace(&mut self.is_on, is_on), is_on) {
            (false, true) => {
                scheduler.queues.set_pinned(true);
                scheduler.idle.set_unfenced(true);
            }
            (true, false) => {
                scheduler.idle.set_unfenced(false);
                scheduler.queues.set_pinned(false);
                scheduler.queues.sweep();
            }
            _ => {}
        }
    }
}
