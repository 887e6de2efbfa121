//! Hill climbing: measure throughput, change the number of threads, and measure again.
//!
//! A step that pays is repeated, and a larger one follows if it paid in full. One that does not is undone, and a rest
//! follows. If more threads brought nothing at all, the next step is down.

use super::{LONGEST_TICK, Sample};
use std::time::Duration;

/// A measurement lasts until each thread has completed this many callbacks, and at least as long as `LONGEST_TICK`.
const CALLBACKS_PER_THREAD: u64 = 4;
/// Preemption makes callbacks complete in bursts. A measurement also lasts this many of the pauses between them.
const PAUSES: u32 = 16;
/// The rest after a failed step, in measurements. It doubles each time, until more threads pay.
const FIRST_REST: u32 = 4;
const LONGEST_REST: u32 = 256;

#[derive(Debug)]
pub(super) struct Trial {
    window: Window,
    baseline: Option<Baseline>,
    goes_down: bool,
    rest: u32,
}

/// How things stood before the step that is on trial.
#[derive(Clone, Copy, Debug)]
struct Baseline {
    permits: usize,
    rate: f64,
}

impl Baseline {
    /// Useful threads raise throughput in proportion. A quarter of that is asked for, to stay clear of the noise.
    fn rate_needed(self, threads: usize) -> f64 {
        self.rate * if threads > self.permits { 0.75 + threads as f64 / self.permits as f64 / 4.0 } else { 0.9 }
    }
}

#[derive(Debug, Default)]
struct Window {
    start: Duration,
    completed: u64,
    samples: usize,
    /// Summed over the samples.
    busy_cores: usize,
}

impl Trial {
    pub(super) fn new(now: Duration) -> Self {
        Self { window: Window { start: now, ..Window::default() }, baseline: None, goes_down: false, rest: FIRST_REST }
    }

    /// Forgets the measurement and the step on trial. A rest goes on.
    pub(super) fn restart(&mut self, from: Duration) {
        (self.window, self.baseline) = (Window { start: from.max(self.window.start), ..Window::default() }, None);
    }

    /// Returns the new number of permits, if it is time to change it.
    pub(super) fn advance(&mut self, sample: &Sample, pause: Duration) -> Option<usize> {
        let window = &mut self.window;
        if sample.now <= window.start {
            return None;
        }
        window.completed += sample.completed;
        window.samples += 1;
        window.busy_cores += sample.running().min(sample.capacity);
        let length = sample.now - window.start;
        if length < LONGEST_TICK.max(PAUSES * pause) || window.completed < CALLBACKS_PER_THREAD * sample.awake as u64 {
            return None;
        }
        let rate = window.completed as f64 / length.as_secs_f64();
        let room = (window.samples * sample.capacity) as f64 / window.busy_cores as f64;
        if let Some(before) = self.baseline.filter(|before| rate < before.rate_needed(sample.awake)) {
            self.restart(sample.now + length * self.rest);
            self.goes_down = !self.goes_down && rate < before.rate * 1.03;
            self.rest = (self.rest * 2).min(LONGEST_REST);
            return Some(before.permits);
        }
        let has_paid_in_full = self.baseline.is_some_and(|before| {
            before.permits < sample.awake && rate / sample.awake as f64 > 0.75 * before.rate / before.permits as f64
        });
        if self.baseline.is_some() && !self.goes_down {
            self.rest = FIRST_REST;
        }
        self.restart(sample.now);
        self.goes_down &= sample.awake > sample.capacity;
        let permits = if room < 1.1 || sample.awake > sample.permits {
            return None;
        } else if self.goes_down {
            sample.capacity.max(sample.awake / 2)
        } else if sample.exhausted {
            return None;
        } else {
            let factor = room.clamp(1.25, 2.0) * if has_paid_in_full && room >= 1.9 { 2.0 } else { 1.0 };
            (sample.awake as f64 * factor).ceil() as usize
        };
        self.baseline = Some(Baseline { permits: sample.awake, rate });
        Some(permits)
    }
}
