//! Tells a blocked thread from a running one, by asking Mach.

use crate::sys::Activity;
use crate::sys::cpu_history::CpuHistory;
use std::time::Duration;

/// Watches one thread of this process.
#[derive(Debug)]
pub(crate) struct Probe {
    thread: libc::mach_port_t,
    cpu_history: CpuHistory,
}

impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        // SAFETY: the calling thread is alive. The port is only lent, so there is nothing to release.
        let thread = unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) };
        Self { thread, cpu_history: CpuHistory::default() }
    }

    pub(crate) fn activity(&mut self, are_others_blocked: bool) -> Activity {
        // SAFETY: all zeroes is valid, and is no state.
        let (mut answer, mut size): (libc::thread_basic_info, _) =
            (unsafe { std::mem::zeroed() }, libc::THREAD_BASIC_INFO_COUNT);
        // SAFETY: the size is the answer's. The port of a thread that has ended gives an error.
        unsafe { libc::thread_info(self.thread, libc::THREAD_BASIC_INFO as _, (&raw mut answer).cast(), &mut size) };
        let told = match answer.run_state {
            libc::TH_STATE_WAITING | libc::TH_STATE_UNINTERRUPTIBLE => Activity::Waiting,
            _ => Activity::Running,
        };
        let time = |time: libc::time_value_t| Duration::new(time.seconds as u64, time.microseconds as u32 * 1000);
        self.cpu_history.judge(Some(told), time(answer.user_time) + time(answer.system_time), are_others_blocked)
    }

    /// Whether the last answer came from the CPU clock alone.
    pub(crate) fn has_guessed(&self) -> bool {
        self.cpu_history.has_guessed
    }
}
