//! Tells a blocked thread from a running one.

use super::handle::{check, check_status, own};
use crate::sys::Activity;
use crate::sys::cpu_history::CpuHistory;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::time::Duration;
use windows_sys::Wdk::System::Threading::NtQueryInformationThread;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Threading::{GetCurrentThreadId, GetThreadTimes, OpenThread, THREAD_QUERY_INFORMATION};

/// The class of information that gives a [`ThreadInformation`], from Windows 10 on.
const SYSTEM_THREAD_INFORMATION: i32 = 40;
const STATE_RUNNING: u32 = 2;
const STATE_WAITING: u32 = 5;
/// The reasons for waiting that mean I/O, paging or a sleep: `Executive` to `DelayExecution`, and their `Wr` twins.
const ASLEEP: [std::ops::RangeInclusive<u32>; 2] = [0..=4, 7..=11];

/// `SYSTEM_THREAD_INFORMATION`.
#[repr(C)]
#[derive(Default)]
struct ThreadInformation {
    times: [i64; 3],
    wait_time: u32,
    start_and_ids: [usize; 3],
    priorities: [i32; 2],
    context_switches: u32,
    state: u32,
    wait_reason: u32,
}

/// Watches one thread of this process.
#[derive(Debug)]
pub(crate) struct Probe {
    thread: Option<OwnedHandle>,
    cpu_history: CpuHistory,
}

impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        // SAFETY: it takes no pointer.
        let thread = unsafe { own(OpenThread(THREAD_QUERY_INFORMATION, 0, GetCurrentThreadId())) };
        Self { thread: thread.ok(), cpu_history: CpuHistory::default() }
    }

    /// A thread that cannot be asked seems to stand still, which errs towards more threads and not towards a deadlock.
    pub(crate) fn activity(&mut self, are_others_blocked: bool) -> Activity {
        let thread = self.thread.as_ref().map(AsRawHandle::as_raw_handle);
        thread.and_then(ask_scheduler).unwrap_or_else(|| {
            self.cpu_history.judge(None, thread.and_then(cpu_time).unwrap_or_default(), are_others_blocked)
        })
    }

    /// Whether the last answer came from the CPU clock alone.
    pub(crate) fn has_guessed(&self) -> bool {
        self.cpu_history.has_guessed
    }
}

fn ask_scheduler(thread: HANDLE) -> Option<Activity> {
    let mut answer = ThreadInformation::default();
    let (start, size) = ((&raw mut answer).cast(), size_of::<ThreadInformation>() as u32);
    // SAFETY: the size is the buffer's, and the last pointer is optional.
    check_status(unsafe { NtQueryInformationThread(thread, SYSTEM_THREAD_INFORMATION, start, size, null_mut()) })
        .ok()?;
    Some(match answer.state {
        STATE_WAITING if ASLEEP.iter().any(|reasons| reasons.contains(&answer.wait_reason)) => Activity::Asleep,
        STATE_WAITING => Activity::Waiting,
        STATE_RUNNING => Activity::Running,
        _ => Activity::Preempted,
    })
}

fn cpu_time(thread: HANDLE) -> Option<Duration> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the four times are ours to write.
    check(unsafe { GetThreadTimes(thread, &mut created, &mut ended, &mut kernel, &mut user) }).ok()?;
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Some(Duration::from_nanos((ticks(kernel) + ticks(user)) * 100))
}
