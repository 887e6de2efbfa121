//! The threads that are forking in a pool, so that thieves and the monitor can find their forks.
//!
//! A thread whose first fork becomes pending wakes a worker if a core is free. It does not fence, so that can miss a
//! worker which is just parking. But the monitor ticks for as long as any forker is active, and no fork escapes that:
//!
//! 1. The owner pushes a fork, and then reads `is_active`. It calls `activate` if that is false.
//! 2. `tick` clears `is_active`, calls `barrier::heavy`, and looks for a pending fork again.
//!
//! An outsider, a thread that is not one of the pool's workers, uses a core too. Thieves leave a permit unused for it.

use super::deque::{Deque, Frame, ScopeFrame, Stolen};
use crate::scheduler::Tag;
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*, fence};
use crate::sys::sync::{Mutex, barrier};
use crate::sys::{Activity, Probe};
use crossbeam_utils::CachePadded;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool as Hint, AtomicIsize, AtomicU8};
use std::time::{Duration, Instant};

/// A fork that is joined sooner than this would take longer on another core (benchmark `join-1k`).
const WORTH_STEALING: Duration = Duration::from_nanos(if cfg!(loom) { 0 } else { 3000 });
/// How long a forker stays active with no new fork. Activating one wakes the monitor.
const QUIET: Duration = Duration::from_millis(if cfg!(loom) { 0 } else { 8 });
/// An outsider whose fork has waited this long may be spinning for it, and so no longer keeps a thief away.
const OUTSIDER_LIMIT: Duration = Duration::from_millis(100);
/// Outsiders that one tick probes.
const PROBES: usize = 4;

/// The states of an outsider: not in a join, in one and using a core, in one and blocked. Only an active one stays
/// `COUNTED`, since nobody would see another block.
const AWAY: u8 = 0;
const COUNTED: u8 = 1;
const BLOCKED: u8 = 2;

/// One thread's forks in one pool.
pub(in crate::scheduler) struct Forker {
    pub(super) deque: CachePadded<Deque>,
    pub(super) is_active: AtomicBool,
    /// In a raw pool: the scopes that this thread is in and that another may be waiting for, outermost first.
    pub(super) scopes: Mutex<Vec<(ScopeFrame, Tag)>>,
    outsider: Option<(AtomicU8, Mutex<Probe>)>,
}

impl Forker {
    /// For the calling thread.
    pub(super) fn new(is_worker: bool) -> Arc<Self> {
        let outsider = (!is_worker).then(|| (AtomicU8::new(AWAY), Mutex::new(Probe::of_this_thread())));
        let (deque, is_active) = (Deque::new().into(), AtomicBool::new(false));
        let forker = Arc::new(Self { deque, is_active, scopes: Mutex::default(), outsider });
        forker.deque.pin();
        forker
    }
}

/// A forker, and since when its `serial` has been seen to stay the same.
#[derive(Clone)]
struct Seen {
    forker: Arc<Forker>,
    since: Option<(usize, Instant)>,
    has_seen_shutdown: bool,
}

impl Seen {
    /// Returns whether a fork is pending, and the time since the last sight of a change, unless this is one.
    fn look(&mut self, now: Instant) -> (bool, Option<Duration>) {
        let (serial, is_pending) = self.forker.deque.peek();
        let since = self.since.filter(|&(seen, _)| seen == serial).map(|(_, since)| since);
        self.since = Some((serial, since.unwrap_or(now)));
        (is_pending, since.map(|since| now - since))
    }
}

#[derive(Default)]
pub(in crate::scheduler) struct Forkers {
    active: Mutex<Vec<Seen>>,
    /// Changes with the list, and is odd while that is not empty.
    version: AtomicUsize,
    /// Those that are `COUNTED`. It may be off for a moment.
    outsiders: CachePadded<AtomicIsize>,
    /// The last tick found a fork that had waited since the one before.
    has_waiting: Hint,
}

impl Forkers {
    #[inline]
    pub(in crate::scheduler) fn is_any_active(&self) -> bool {
        self.version.load(Relaxed) & 1 != 0
    }

    #[inline]
    pub(in crate::scheduler) fn has_waiting(&self) -> bool {
        self.has_waiting.load(Relaxed)
    }

    #[inline]
    pub(in crate::scheduler) fn outsiders(&self) -> isize {
        self.outsiders.load(Relaxed)
    }

    /// Counts the caller as using a core during `spin`.
    pub(super) fn count_during<R>(&self, spin: impl FnOnce() -> R) -> R {
        self.outsiders.fetch_add(1, Relaxed);
        (spin(), self.outsiders.fetch_sub(1, Relaxed)).0
    }

    /// How many forkers have a fork pending.
    pub(in crate::scheduler) fn pending(&self) -> u64 {
        let count = || self.active.lock().iter().filter(|seen| seen.forker.deque.peek().1).count();
        if self.is_any_active() { count() as u64 } else { 0 }
    }

    /// The caller then makes sure that the monitor is ticking.
    pub(super) fn activate(&self, forker: Arc<Forker>) {
        let mut active = self.active.lock();
        if !forker.is_active.swap(true, Relaxed) {
            active.push(Seen { forker: forker.clone(), since: None, has_seen_shutdown: false });
            self.note_change(&active);
        }
        drop(active);
        fence(SeqCst);
        self.set_blocked(&forker, false);
    }

    fn note_change(&self, active: &[Seen]) {
        self.version.store((self.version.load(Relaxed) | 1).wrapping_add(1 + usize::from(!active.is_empty())), Relaxed);
    }

    /// For the owner, as it enters or leaves a join. Returns whether it was in one.
    #[inline]
    pub(super) fn set_present(&self, forker: &Forker, is_present: bool) -> bool {
        self.set_state(forker, if is_present { COUNTED } else { AWAY }, true) != AWAY
    }

    pub(super) fn set_blocked(&self, forker: &Forker, is_blocked: bool) {
        self.set_state(forker, if is_blocked { BLOCKED } else { COUNTED }, false);
    }

    #[inline]
    fn set_state(&self, forker: &Forker, next: u8, even_if_away: bool) -> u8 {
        let Some((state, _)) = &forker.outsider else { return AWAY };
        let change = |state| (even_if_away || state != AWAY).then_some(next);
        // Whichever of the owner and `remove_quiet` comes second here sees what the other has done.
        let Ok(before) = state.fetch_update(AcqRel, Relaxed, change) else { return AWAY };
        if (before == COUNTED) != (next == COUNTED) {
            self.outsiders.fetch_add(if next == COUNTED { 1 } else { -1 }, Relaxed);
        }
        if next == COUNTED && !forker.is_active.load(Relaxed) {
            self.set_blocked(forker, true);
        }
        before
    }

    /// For the monitor. Returns how many forkers have had a fork pending since the last tick.
    pub(in crate::scheduler) fn tick(&self, now: Instant, is_shut: bool) -> u64 {
        let (mut active, mut waiting, mut has_quiet, mut outsiders) = (self.active.lock(), 0, false, Vec::new());
        let listed = active.len();
        active.retain_mut(|seen| {
            let (is_pending, age) = seen.look(now);
            let state = seen.forker.outsider.as_ref().map(|(state, _)| state.load(Relaxed));
            // A shutdown waits only for the forks that an outsider had made by then. It runs the later ones itself.
            if std::mem::replace(&mut seen.has_seen_shutdown, is_shut)
                && state.is_some()
                && !(is_pending && age.is_some())
            {
                self.set_active(&seen.forker, false);
                return false;
            }
            waiting += u64::from(is_pending && age.is_some());
            if !is_pending && state != Some(COUNTED) && (is_shut || age.is_some_and(|age| age >= QUIET)) {
                seen.forker.is_active.store(false, Relaxed);
                has_quiet = true;
            } else if state.is_some_and(|state| state != AWAY) && age.is_some() {
                outsiders.push((seen.forker.clone(), is_pending && age >= Some(OUTSIDER_LIMIT)));
            } else if state == Some(BLOCKED) {
                self.set_blocked(&seen.forker, false);
            }
            true
        });
        if active.len() < listed {
            self.note_change(&active);
        }
        // So that each outsider has its turn to be probed.
        let turn = PROBES.min(active.len());
        active.rotate_left(turn);
        drop(active);
        if has_quiet {
            self.remove_quiet();
        }
        for (outsider, is_overdue) in outsiders.iter().take(PROBES) {
            let activity = outsider.outsider.as_ref().map(|(_, probe)| probe.lock().activity(false));
            self.set_blocked(outsider, *is_overdue || matches!(activity, Some(Activity::Asleep | Activity::Waiting)));
        }
        self.has_waiting.store(waiting > 0, Relaxed);
        waiting
    }

    /// The rest of step 2.
    fn remove_quiet(&self) {
        fence(SeqCst);
        // Until then every owner fences.
        if barrier::is_ready() {
            barrier::heavy();
        }
        let mut active = self.active.lock();
        // An owner that has seen the flag cleared has listed itself a second time.
        active.sort_by_key(|seen| Arc::as_ptr(&seen.forker));
        active.dedup_by_key(|seen| Arc::as_ptr(&seen.forker));
        active.retain(|Seen { forker, .. }| {
            let stays = forker.is_active.load(Relaxed) || forker.deque.peek().1;
            self.set_active(forker, stays);
            stays
        });
        self.note_change(&active);
    }

    fn set_active(&self, forker: &Forker, is_active: bool) {
        forker.is_active.store(is_active, Relaxed);
        if !is_active {
            self.set_blocked(forker, true);
        }
    }
}

/// What came of a look at the other threads' forks.
pub(in crate::scheduler) enum Steal {
    Fork(Stolen),
    /// Some thread is forking, but has nothing to steal just now.
    Retry,
    Empty,
}

/// One thief's copy of the list.
#[derive(Default)]
pub(in crate::scheduler) struct Victims {
    version: usize,
    list: Vec<Seen>,
    next: usize,
}

impl Victims {
    /// Steals a fork that has been pending for long enough, starting with another forker each time.
    pub(super) fn steal(&mut self, forkers: &Forkers, only_under: Option<*mut Frame>) -> Steal {
        self.steal_unless(forkers, only_under, |_| false)
    }

    /// See `Deque::steal_unless`.
    pub(super) fn steal_unless(
        &mut self,
        forkers: &Forkers,
        only_under: Option<*mut Frame>,
        mut declines: impl FnMut(&Forker) -> bool,
    ) -> Steal {
        if forkers.version.load(Relaxed) != self.version {
            let active = forkers.active.lock();
            self.list.clone_from(&active);
            self.version = forkers.version.load(Relaxed);
        }
        let (now, count, mut outcome) = (Instant::now(), self.list.len(), Steal::Empty);
        self.next = self.next.wrapping_add(1);
        for at in 0..count {
            let seen = &mut self.list[self.next.wrapping_add(at) % count];
            let (is_pending, age) = seen.look(now);
            if is_pending
                && (cfg!(loom) || age.is_some_and(|age| age >= WORTH_STEALING))
                && let Some(stolen) = seen.forker.deque.steal_unless(only_under, || declines(&seen.forker))
            {
                return Steal::Fork(stolen);
            } else if is_pending || age.is_none() && !cfg!(loom) {
                outcome = Steal::Retry;
            }
        }
        outcome
    }
}
