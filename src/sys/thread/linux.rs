//! On Linux, affinity, priority and timer slack belong to each thread.

use rustix::process::{self, Pid, Resource};
use rustix::thread::{self, CpuSet};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each part is missing if a sandbox hides it.
#[derive(Clone)]
pub(crate) struct Scheduling {
    affinity: Option<CpuSet>,
    /// The main thread's affinity when it was last read.
    process_affinity: Option<CpuSet>,
    is_main_threads: bool,
    priority: Priority,
    timer_slack: Option<NonZeroU64>,
}

#[derive(Clone, Copy, PartialEq)]
struct Priority {
    nice: Option<i32>,
    /// The scheduling policy, and the real-time priority within it.
    policy: (libc::c_int, libc::c_int),
}

fn affinity_of(thread: Option<Pid>) -> Option<CpuSet> {
    thread::sched_getaffinity(thread).ok()
}

fn is_main_thread() -> bool {
    thread::gettid() == process::getpid()
}

impl Priority {
    fn of(thread: Option<Pid>) -> Self {
        let (id, mut level): (_, libc::c_int) = (Pid::as_raw(thread), 0);
        // SAFETY: the kernel's `sched_param` is one int. musl's wrappers of these calls always fail.
        let policy = unsafe {
            let policy = libc::syscall(libc::SYS_sched_getscheduler, id) as libc::c_int;
            if policy != libc::SCHED_OTHER {
                libc::syscall(libc::SYS_sched_getparam, id, &raw mut level);
            }
            policy
        };
        Self { nice: process::getpriority_process(thread).ok(), policy: (policy, level) }
    }

    /// Returns false if the thread lacks the privilege.
    fn apply(self) -> bool {
        let current = Self::of(None);
        let (policy, level) = self.policy;
        // SAFETY: as in `of`.
        let set_policy = || unsafe { libc::syscall(libc::SYS_sched_setscheduler, 0, policy, &raw const level) == 0 };
        let nice = self.nice.filter(|_| self.nice != current.nice);
        (self.policy == current.policy || set_policy())
            & nice.is_none_or(|nice| process::setpriority_process(None, nice).is_ok())
    }
}

impl Scheduling {
    pub(super) fn of_this_thread() -> Self {
        Self {
            affinity: affinity_of(None),
            process_affinity: affinity_of(Some(process::getpid())),
            is_main_threads: false,
            priority: Priority::of(None),
            timer_slack: thread::current_timer_slack().ok().and_then(NonZeroU64::new),
        }
    }

    pub(super) fn of_main_thread() -> Self {
        /// Another thread's can be read only with a privilege.
        const USUAL_SLACK: u64 = 50_000;
        if is_main_thread() {
            return Self { is_main_threads: true, ..Self::of_this_thread() };
        }
        let main = Some(process::getpid());
        let slack = std::fs::read_to_string("/proc/self/timerslack_ns").ok().and_then(|text| text.trim().parse().ok());
        let (affinity, timer_slack) = (affinity_of(main), NonZeroU64::new(slack.unwrap_or(USUAL_SLACK)));
        Self { affinity, process_affinity: affinity, is_main_threads: true, priority: Priority::of(main), timer_slack }
    }

    pub(super) fn apply(&self) -> bool {
        if let Some(affinity) = self.affinity.filter(|&wanted| affinity_of(None) != Some(wanted)) {
            _ = thread::sched_setaffinity(None, &affinity);
        }
        let has_os_priority = self.priority.apply();
        _ = thread::set_current_timer_slack(self.timer_slack);
        has_os_priority
    }

    /// How many cores such threads can keep busy.
    pub(crate) fn cores(&self) -> usize {
        let usable = crate::sys::usable_cores();
        match (self.affinity, affinity_of(None)) {
            // The caller's own affinity was the limit, and not the quota.
            (Some(wanted), Some(own)) if usable == own.count() as usize => wanted.count() as usize,
            (Some(wanted), _) => usable.min(wanted.count() as usize),
            (None, _) => usable,
        }
    }

    /// Takes over the main thread's affinity if the whole process has been moved, as by `taskset -a` or a cpuset. A
    /// main thread that pins only itself changes nothing.
    pub(crate) fn follow_process(&mut self) {
        let main = affinity_of(Some(process::getpid()));
        if std::mem::replace(&mut self.process_affinity, main) != main && every_thread_has(main, self.is_main_threads) {
            self.affinity = main;
        }
    }
}

/// A process with one thread may have been moved, or may have pinned that thread: then the answer is `if_alone`.
fn every_thread_has(affinity: Option<CpuSet>, if_alone: bool) -> bool {
    let thread_of = |entry: std::fs::DirEntry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(thread_of);
    let sets: Vec<_> = threads.filter_map(|id| affinity_of(Some(id))).collect();
    (sets.len() > 1 || if_alone) && sets.iter().all(|&set| Some(set) == affinity)
}

/// Bit `n - 1` stands for signal `n`. Returns nothing on the main thread itself, or while its true mask is hidden.
pub(super) fn signals_blocked_by_main_thread() -> Option<u64> {
    /// Only the C library can block signal 32, which it does for a moment, with all the others, to start a thread.
    const RESERVED: u64 = 1 << 31;
    if is_main_thread() {
        return None;
    }
    for _ in 0..100 {
        let was_hidden = main_thread_waits_for_signals();
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let blocked =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigBlk:")?.trim(), 16).ok())?;
        if was_hidden || main_thread_waits_for_signals() {
            return None;
        } else if blocked & RESERVED == 0 {
            return Some(blocked);
        }
        std::thread::sleep(std::time::Duration::from_micros(100));
    }
    None
}

/// Whether it is in a call such as `sigwait`, during which the kernel shows the awaited signals as not blocked.
fn main_thread_waits_for_signals() -> bool {
    // The call's number, then its arguments.
    let call = std::fs::read_to_string("/proc/self/syscall").unwrap_or_default();
    let words: Vec<_> = call.split(' ').collect();
    let has_mask_at = |argument: usize| words.get(argument).is_some_and(|&pointer| pointer != "0x0");
    match words[0].parse() {
        Ok(libc::SYS_rt_sigtimedwait | libc::SYS_rt_sigsuspend) => true,
        Ok(libc::SYS_ppoll) => has_mask_at(4),
        Ok(libc::SYS_epoll_pwait) => has_mask_at(5),
        Ok(libc::SYS_pselect6) => has_mask_at(6),
        _ => false,
    }
}

/// The size to ask for, so that a thread has `bytes` of stack besides the program's thread-locals, which glibc takes
/// out of it.
pub fn stack_size_with_tls(bytes: usize) -> usize {
    /// Those of libraries loaded later lie elsewhere, so it is counted once.
    static TLS: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn add(module: *mut libc::dl_phdr_info, _: usize, total: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader describes a loaded module, and passes our `total` on.
        unsafe {
            let headers = (0..(*module).dlpi_phnum.into()).map(|at| &*(*module).dlpi_phdr.add(at));
            let tls = headers.filter(|header| header.p_type == libc::PT_TLS);
            *total.cast::<usize>() += tls.map(|header| (header.p_memsz + header.p_align) as usize).sum::<usize>();
        }
        0
    }
    if TLS.load(Relaxed) == 0 {
        // The thread's control block and the loader's spare room.
        let mut total: usize = 8 << 10;
        // SAFETY: `add` takes the pointer for a `usize`.
        crate::sys::hosting::without_fork(|| unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut total).cast()) });
        TLS.store(total, Relaxed);
    }
    bytes.saturating_add(TLS.load(Relaxed))
}

/// Whether one more thread would leave the program room under its limit on address space: as much as the stacks of
/// those `running` take, and some more. `starting` of them have yet to allocate anything.
pub(crate) fn has_address_space_for(stack: usize, starting: usize, running: usize) -> bool {
    /// What glibc reserves at a thread's first allocation, if it can.
    const ARENA: u64 = 64 << 20;
    /// For the standard library, which aborts if a new thread cannot have a signal stack.
    const LEAST: u64 = 1 << 20;
    const RESERVE: u64 = 16 << 20;
    let Some(limit) = process::getrlimit(Resource::As).current else { return true };
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let Some(Ok(pages)) = statm.split(' ').next().map(str::parse::<u64>) else { return true };
    let (stack, used) = (stack as u64, pages * rustix::param::page_size() as u64);
    let free = limit.saturating_sub(used).saturating_sub(stack);
    // Without two threads the pool could neither work nor try again.
    if running < 2 {
        return free >= LEAST;
    }
    free - ARENA * (free / ARENA).min(starting as u64 + 1) >= RESERVE + stack * running as u64
}
