//! Guesses what a thread is doing from its CPU time, where the system will not say.
//!
//! A thread that computes advances by whole time slices, or not at all while it is preempted. One that keeps taking
//! short sleeps advances a little at every look. One that is blocked stands still. Callbacks that block briefly and
//! then end show as none of these: `scheduler::short_blocks` finds those.

use super::Activity;
use std::time::{Duration, Instant};

/// A preempted thread's clock stops too, and some clocks step only every 16 ms.
const LONGER_THAN_A_PREEMPTION: Duration = Duration::from_millis(20);
/// The same for a thread that was last seen computing, which on a crowded machine waits long for its next slice.
const LONGER_THAN_A_QUEUE: Duration = Duration::from_millis(100);
const TIME_SLICE: Duration = Duration::from_millis(1);
/// So many small advances in a row are not the chance ends of time slices.
const NAPS: u8 = 4;

#[derive(Debug, Default)]
pub(super) struct CpuHistory {
    /// When the CPU time was last seen to change, and to what.
    changed: Option<(Instant, Duration)>,
    was_computing: bool,
    naps: u8,
    /// At the last look the system told nothing.
    pub(super) has_guessed: bool,
}

impl CpuHistory {
    /// `told` is what the system says, if anything. It may not tell running from preempted.
    pub(super) fn judge(&mut self, told: Option<Activity>, cpu_time: Duration, are_others_blocked: bool) -> Activity {
        match self.judge_at(Instant::now(), told, cpu_time, crowding) {
            // Where callbacks are known to block, there is no need to wait and see.
            Activity::Preempted if told.is_none() && are_others_blocked && !self.was_computing => Activity::Waiting,
            activity => activity,
        }
    }

    fn judge_at(
        &mut self,
        now: Instant,
        told: Option<Activity>,
        cpu_time: Duration,
        crowding: fn() -> f64,
    ) -> Activity {
        self.has_guessed = told.is_none();
        let since = self.changed.map(|(at, seen)| (now - at, cpu_time.saturating_sub(seen)));
        let stopped_for = since.filter(|(_, used)| used.is_zero()).map(|(passed, _)| passed);
        if stopped_for.is_none() {
            let is_nap = since.is_some_and(|(passed, used)| used < TIME_SLICE.min(passed / 3));
            self.naps = if is_nap { NAPS.min(self.naps + 1) } else { 0 };
            self.was_computing = since.is_some_and(|(_, used)| used >= TIME_SLICE);
            self.changed = Some((now, cpu_time));
        }
        let patience = if self.was_computing { LONGER_THAN_A_QUEUE } else { LONGER_THAN_A_PREEMPTION };
        match (told, stopped_for) {
            (None, Some(time)) if time >= patience && time >= patience.mul_f64(crowding()) => Activity::Waiting,
            // Or it takes turns at a lock, so it must not count as asleep, which would be replaced without a trial.
            // And once its clock stops, it may be the lock's holder and merely preempted.
            (None, None) if self.naps == NAPS => Activity::Waiting,
            (Some(Activity::Waiting), None) if since.is_some_and(|(passed, used)| used > passed / 20) => {
                Activity::Contending
            }
            (None | Some(Activity::Running), Some(_)) => Activity::Preempted,
            (activity, _) => activity.unwrap_or(Activity::Running),
        }
    }
}

/// How many threads queue for each core, which is how many times longer a preemption lasts.
#[cfg(all(unix, not(target_os = "android")))]
fn crowding() -> f64 {
    let mut load = 0.0;
    // SAFETY: one sample is asked for, and `load` is ours to write.
    unsafe { libc::getloadavg(&mut load, 1) };
    load / super::usable_cores() as f64
}

/// Windows keeps no load average, and tells a thread's state anyway.
#[cfg(any(windows, target_os = "android"))]
fn crowding() -> f64 {
    1.0
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// The verdict after looks 4 ms apart, between which the thread used these many microseconds.
    fn verdict(uses: &[&[u64]]) -> Activity {
        let (mut cpu_history, mut now, mut cpu_time) = (CpuHistory::default(), Instant::now(), Duration::ZERO);
        let look = |used: u64| {
            (now, cpu_time) = (now + Duration::from_millis(4), cpu_time + Duration::from_micros(used));
            cpu_history.judge_at(now, None, cpu_time, || 1.0)
        };
        uses.concat().into_iter().map(look).fold(Activity::Running, |_, latest| latest)
    }

    #[test]
    fn the_clock_tells_computing_from_napping_and_from_being_blocked() {
        assert_eq!(verdict(&[&[3000, 200, 0, 3000, 100, 300]]), Activity::Running);
        assert_eq!(verdict(&[&[200; 5]]), Activity::Waiting);
        assert_eq!(verdict(&[&[200; 5], &[0]]), Activity::Preempted);
        assert_eq!(verdict(&[&[50], &[0; 5]]), Activity::Waiting);
        assert_eq!(verdict(&[&[3000; 2], &[0; 20]]), Activity::Preempted);
        assert_eq!(verdict(&[&[3000; 2], &[0; 25]]), Activity::Waiting);
    }
}
