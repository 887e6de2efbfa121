//! What a job can ask about its thread, and of it.

use crate::registry::member;
use crate::{global, indices, job};
use std::panic::Location;

/// Whether the caller is in one of these files of rayon's `src/iter`. It is decided when the program is compiled.
///
/// If rayon renames one, its call counts as the program's own, which is safe.
#[inline(always)]
#[track_caller]
fn is_caller_in(on_unix: &str, on_windows: &str) -> bool {
    let file = Location::caller().file();
    file.ends_with(on_unix) || file.ends_with(on_windows)
}

#[inline(always)]
#[track_caller]
fn is_caller_par_bridge() -> bool {
    is_caller_in("src/iter/par_bridge.rs", r"src\iter\par_bridge.rs")
}

/// How many threads the current pool has, or outside any, the global one.
///
/// For a pool that grows, it keeps to the first answer, since programs size their scratch space by that.
#[inline(always)]
#[track_caller]
pub fn current_num_threads() -> usize {
    #[inline(never)]
    fn count(is_hint: bool) -> usize {
        let pool = global::current();
        match pool.outgrown_count() {
            _ if is_hint => pool.threads,
            Some(counted) => indices::count(counted),
            None => *pool.counted.get_or_init(|| pool.pool.threads()),
        }
    }
    // These two only split by it.
    let is_hint = is_caller_in("src/iter/plumbing/mod.rs", r"src\iter\plumbing\mod.rs") || is_caller_par_bridge();
    member().filter(|_| is_hint).map_or_else(|| count(is_hint), |(own, _)| own.threads)
}

/// In a job, a number below [`current_num_threads`] that no other running job of the pool has. Outside one, `None`.
///
/// Once a job of the global pool has asked, that pool no longer grows.
///
/// ```
/// use rayon_core::{current_num_threads, current_thread_index};
///
/// assert_eq!(current_thread_index(), None);
/// assert!(rayon_core::scope(|_| current_thread_index().unwrap() < current_num_threads()));
/// ```
#[inline]
#[track_caller]
pub fn current_thread_index() -> Option<usize> {
    let (pool, number) = member()?;
    if pool.final_threads.get() == Some(&pool.threads) {
        Some(number)
    } else if is_caller_par_bridge() {
        // It asks only so as not to run within itself, and needs no index if that cannot happen.
        job::forbid_unrelated_forks();
        None
    } else {
        pool.stop_growing();
        pool.outgrown_count().map_or(Some(number), job::index)
    }
}

/// In a job, whether work that this thread has spawned or forked is still to be started. Outside one, `None`.
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    member().map(|(own, _)| own.pool.has_own_work())
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// A job has been run.
    Executed,
    /// None was waiting.
    Idle,
}

/// In a job, runs one other that is waiting in its pool. Outside one, returns `None`.
///
/// That may be any job, so hold no lock that it could want.
pub fn yield_now() -> Option<Yield> {
    run_one(true)
}

/// As [`yield_now`], but takes only work that this thread has spawned or forked.
pub fn yield_local() -> Option<Yield> {
    run_one(false)
}

fn run_one(may_steal: bool) -> Option<Yield> {
    let has_run = member()?.0.pool.run_one(may_steal, job::may_run_unrelated_forks());
    Some(if has_run { Yield::Executed } else { Yield::Idle })
}
