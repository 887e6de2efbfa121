//! Tells a blocked thread from a running one, by its CPU clock.

use crate::sys::Activity;
use crate::sys::cpu_history::CpuHistory;
use std::time::Duration;

/// Watches one thread of this process.
#[derive(Debug)]
pub(crate) struct Probe {
    clock: Option<libc::clockid_t>,
    cpu_history: CpuHistory,
}

impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is ours to write.
        let failed = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self { clock: (failed == 0).then_some(clock), cpu_history: CpuHistory::default() }
    }

    #[cfg_attr(
        all(target_os = "linux", not(threadwell_portable)),
        expect(dead_code, reason = "Linux has more to go by")
    )]
    pub(crate) fn activity(&mut self, are_others_blocked: bool) -> Activity {
        self.judge(None, are_others_blocked)
    }

    /// Whether the last answer came from the CPU clock alone.
    pub(crate) fn has_guessed(&self) -> bool {
        self.cpu_history.has_guessed
    }

    /// Adds what the clock shows to what the system has `told`.
    pub(in crate::sys) fn judge(&mut self, told: Option<Activity>, are_others_blocked: bool) -> Activity {
        // SAFETY: all zeroes is a valid time.
        let mut time: libc::timespec = unsafe { std::mem::zeroed() };
        // SAFETY: `time` is ours to write. The clock of a thread that has ended gives an error.
        self.clock.inspect(|&clock| _ = unsafe { libc::clock_gettime(clock, &mut time) });
        self.cpu_history.judge(told, Duration::new(time.tv_sec as u64, time.tv_nsec as u32), are_others_blocked)
    }
}
