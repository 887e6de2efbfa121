//! Which workers are awake, and why no wake-up is lost.
//!
//! A worker is *awake* while it holds a permit, and a *searcher* while it is awake with no job. A queued job is always
//! somebody's responsibility: a searcher's, the ticking monitor's, or that of a thread which is about to call `notify`.
//!
//! 1. A submitter pushes its job, fences, and reads `word`. Unless that shows a searcher, or a ticking monitor and no
//!    free permit, it calls `Scheduler::notify`.
//! 2. A thread that stops being responsible changes `word`, fences, and reads the queues. It calls `notify` if it sees
//!    a job, or for a searcher that is taking one, a second job.
//!
//! One fence comes first, so one of the two sees the other. Step 2 follows `end_search`, `park`, `time_out`,
//! `release_permit`, `spawn_failed` and `end_ticking`.
//!
//! While jobs stream through by the thousand, the monitor sets `UNFENCED`, and submitters leave out their fence. A
//! wake-up that this misses waits for the next tick. Before the ticking ends, `barrier::heavy` stands in for those fences.
//!
//! The counts behind the flags are under a mutex, which nothing takes while the pool is busy.

use super::queue::{Class, RunQueue};
use crate::sys::sync::atomic::{AtomicU64, Ordering::*, fence};
use crate::sys::sync::{Mutex, MutexGuard, Parker, SpinLock, barrier};
use crossbeam_utils::CachePadded;
use std::sync::Arc;

/// One searcher that is looking, or has been woken to look.
const SEARCHER: u64 = 1;
/// One searcher that is backing off from a contended queue, and will look again shortly.
const BACKING_OFF: u64 = 1 << 16;
const SEARCHERS: u64 = BACKING_OFF - 1;
const ALL_SEARCHERS: u64 = (1 << 32) - 1;
/// A permit is free, and there is a thread to give it to.
const CAN_WAKE: u64 = 1 << 32;
/// More threads are awake, or alive, than should be.
const SURPLUS: u64 = 1 << 33;
/// Callbacks have been blocking, and a parked worker could be woken for each new job.
const EAGER: u64 = 1 << 34;
/// The pool has as many threads as it may.
const AT_MAXIMUM: u64 = 1 << 35;
/// The monitor is ticking.
const TICKING: u64 = 1 << 36;
/// Submitters need no fence. Set only while `TICKING` is.
const UNFENCED: u64 = 1 << 37;
/// From this bit up: the permits less the workers that are awake, with a sign.
const FREE_PERMITS: u32 = 40;

/// What a queued job still needs.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    Worker,
    Monitor,
}

/// What a worker is woken or started for.
#[derive(Clone)]
pub(super) enum Command {
    Search,
    /// Run this starved queue's jobs and no others. The worker is awake beyond the permits.
    RunStarved(Arc<RunQueue>),
    Retire,
}

#[derive(Default)]
pub(super) struct ParkSlot {
    pub(super) command: SpinLock<Option<Command>>,
    pub(super) parker: Parker,
}

/// What to do once the lock is released, so that a thread takes up its command.
#[must_use]
pub(super) enum Wakeup {
    Unpark(Arc<ParkSlot>),
    /// It is parked inside the driver.
    Driver,
    /// It has been counted, but is yet to be created.
    Spawn(Command),
}

#[derive(Default)]
pub(super) struct Counts {
    pub(super) cores: usize,
    pub(super) min: usize,
    pub(super) max: usize,
    /// Workers that have not been told to retire.
    pub(super) threads: usize,
    pub(super) awake: usize,
    /// How many may be awake. Never below the capacity, and above it while the monitor has found some blocked.
    pub(super) permits: usize,
    /// The last attempt to create a thread failed, so only the monitor tries again.
    pub(super) spawn_failed: bool,
    /// The threads are the owner's, so none can be created.
    pub(super) is_fixed: bool,
    /// No further job starts while this many workers are not parked.
    pub(super) max_busy: Option<usize>,
    /// Nobody can submit any more, so a worker with nothing to do retires.
    pub(super) stopping: bool,
    /// For each class, the workers under `Command::RunStarved`.
    pub(super) starved_runs: [usize; Class::ALL.len()],
    /// Woken newest first, so that spare threads time out.
    parked: Vec<Arc<ParkSlot>>,
    /// Woken last, so that timers and I/O stay polled.
    in_driver: Option<Arc<ParkSlot>>,
}

impl Counts {
    /// How many workers should be running.
    pub(super) fn capacity(&self) -> usize {
        self.cores.max(self.min).min(self.max)
    }

    pub(super) fn parked(&self) -> usize {
        self.parked.len() + usize::from(self.in_driver.is_some())
    }

    pub(super) fn has_spare_thread(&self) -> bool {
        let can_spawn = self.threads < self.max && !self.is_fixed && (!self.spawn_failed || self.threads == 0);
        (self.parked() > 0 || can_spawn) && self.max_busy.is_none_or(|most| self.threads - self.parked() < most)
    }

    /// Permits granted for blocked workers lapse as those leave. While some remain, a few are kept in hand, since the
    /// next callbacks are likely to block too (benchmark `latency-blocked`).
    fn return_permit(&mut self) {
        self.awake -= 1;
        self.permits = self.permits.min(self.awake + self.capacity() + self.awake.min(3 * self.capacity()));
    }

    /// Counts a parked or new worker as awake.
    fn wake(&mut self, command: Command) -> Wakeup {
        self.awake += 1;
        let (slot, in_driver) = match self.parked.pop() {
            Some(slot) => (Some(slot), false),
            None => (self.in_driver.take(), true),
        };
        let Some(slot) = slot else {
            self.threads += 1;
            return Wakeup::Spawn(command);
        };
        *slot.command.lock() = Some(command);
        if in_driver { Wakeup::Driver } else { Wakeup::Unpark(slot) }
    }

    /// Returns false if somebody has given it a command first.
    fn remove(&mut self, slot: &Arc<ParkSlot>) -> bool {
        self.in_driver.take_if(|other| Arc::ptr_eq(other, slot)).is_some()
            || self.parked.iter().position(|other| Arc::ptr_eq(other, slot)).map(|at| self.parked.remove(at)).is_some()
    }

    fn flags(&self) -> u64 {
        let can_wake = self.awake < self.permits && self.has_spare_thread();
        let are_too_many_busy = self.max_busy.is_some_and(|most| self.threads - self.parked() > most);
        let surplus = self.awake > self.permits || self.threads > self.max || are_too_many_busy;
        let eager = can_wake && self.permits > self.capacity() && !self.parked.is_empty();
        let flag = |is_set: bool, flag: u64| u64::from(is_set) * flag;
        flag(can_wake, CAN_WAKE)
            | flag(surplus, SURPLUS)
            | flag(eager, EAGER)
            | flag(self.threads >= self.max || self.is_fixed, AT_MAXIMUM)
            | (self.permits as u64).wrapping_sub(self.awake as u64) << FREE_PERMITS
    }
}

pub(super) struct Idle {
    word: CachePadded<AtomicU64>,
    counts: Mutex<Counts>,
}

impl Idle {
    pub(super) fn new(cores: usize, min: usize, max: usize) -> Self {
        let mut counts = Counts { cores, min, max, ..Counts::default() };
        counts.permits = counts.capacity();
        Self { word: CachePadded::new(AtomicU64::new(counts.flags())), counts: Mutex::new(counts) }
    }

    /// Call it after a fence that follows the job.
    #[inline]
    pub(super) fn need(&self) -> Need {
        let word = self.word.load(Relaxed);
        if word & ALL_SEARCHERS != 0 || word & (CAN_WAKE | TICKING) == TICKING {
            Need::Nothing
        } else if word & CAN_WAKE != 0 {
            Need::Worker
        } else {
            Need::Monitor
        }
    }

    /// The fence of step 1.
    #[inline]
    pub(super) fn fence_after_push(&self) {
        std::sync::atomic::compiler_fence(SeqCst);
        // Pairs with the Release in `set_unfenced`, which follows the last sweep.
        if self.word.load(Acquire) & UNFENCED == 0 {
            fence(SeqCst);
        }
    }

    /// For the monitor.
    pub(super) fn set_unfenced(&self, is_unfenced: bool) {
        if is_unfenced {
            self.word.fetch_or(UNFENCED, Release);
        } else {
            self.word.fetch_and(!UNFENCED, Relaxed);
            barrier::heavy();
        }
    }

    /// Returns true if a submitter has more to do. Call it as `need`.
    #[inline]
    pub(super) fn submitter_must_notify(&self) -> bool {
        let word = self.word.load(Relaxed);
        word & EAGER != 0 || word & ALL_SEARCHERS == 0 && word & (CAN_WAKE | TICKING) != TICKING
    }

    /// Below zero while there is a surplus.
    #[inline]
    pub(super) fn free_permits(&self) -> isize {
        (self.word.load(Relaxed) as i64 >> FREE_PERMITS) as isize
    }

    /// The free permits, if no worker is searching and one could be woken.
    #[inline]
    pub(super) fn unsought_permits(&self) -> Option<isize> {
        (self.need() == Need::Worker).then(|| self.free_permits())
    }

    #[inline]
    fn has(&self, flags: u64) -> bool {
        self.word.load(Relaxed) & flags != 0
    }

    #[inline]
    pub(super) fn is_eager(&self) -> bool {
        self.has(EAGER)
    }

    pub(super) fn is_at_maximum(&self) -> bool {
        self.has(AT_MAXIMUM)
    }

    pub(super) fn has_searcher(&self) -> bool {
        self.has(ALL_SEARCHERS)
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.has(SURPLUS)
    }

    /// Returns true if another worker is awake, and none is backing off.
    pub(super) fn may_stand_by(&self) -> bool {
        !self.has_surplus() && !self.is_any_backing_off() && self.counts().awake > 1
    }

    pub(super) fn is_any_backing_off(&self) -> bool {
        self.has(ALL_SEARCHERS & !SEARCHERS)
    }

    /// Those that are backing off are not counted.
    pub(super) fn searchers(&self) -> usize {
        (self.word.load(Relaxed) & SEARCHERS) as usize
    }

    /// For reading. Changes go through `update`.
    pub(super) fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock()
    }

    /// Changes the counts, adds the searchers that `change` returns, publishes the flags, and fences.
    fn update<R>(&self, change: impl FnOnce(&mut Counts) -> (i64, R)) -> R {
        let mut counts = self.counts.lock();
        let (searchers, result) = change(&mut counts);
        counts.permits = counts.permits.max(counts.capacity());
        let next = |word: u64| {
            Some((word & (ALL_SEARCHERS | TICKING | UNFENCED) | counts.flags()).wrapping_add_signed(searchers))
        };
        _ = self.word.fetch_update(Relaxed, Relaxed, next);
        drop(counts);
        fence(SeqCst);
        result
    }

    /// Changes the limits or the permits. Parked workers that are now too many are told to retire.
    pub(super) fn adjust(&self, change: impl FnOnce(&mut Counts)) -> Vec<Wakeup> {
        self.update(|counts| {
            let min = counts.min;
            change(counts);
            // Those kept for the old minimum sleep without a timeout.
            let kept = if counts.min < min { &counts.parked[..] } else { &[] };
            let mut wakeups: Vec<_> = kept.iter().cloned().map(Wakeup::Unpark).collect();
            while (counts.stopping || counts.threads > counts.max) && counts.parked() > 0 {
                wakeups.push(counts.wake(Command::Retire));
                counts.awake -= 1;
                counts.threads -= 1;
            }
            (0, wakeups)
        })
    }

    /// Gives a permit to a parked or new worker, as a searcher, if fewer than `wanted` are searching.
    pub(super) fn wake_searcher(&self, wanted: u64) -> Option<Wakeup> {
        self.update(|counts| {
            let word = self.word.load(Relaxed);
            let searchers = (word & SEARCHERS) + (word & ALL_SEARCHERS) / BACKING_OFF;
            if word & CAN_WAKE == 0 || searchers >= wanted {
                (0, None)
            } else {
                (1, Some(counts.wake(Command::Search)))
            }
        })
    }

    /// Makes one worker a searcher, if it is parked.
    pub(super) fn wake_this(&self, slot: &Arc<ParkSlot>) -> Option<Wakeup> {
        self.update(|counts| {
            let in_driver = counts.in_driver.as_ref().is_some_and(|other| Arc::ptr_eq(other, slot));
            if !counts.remove(slot) {
                return (0, None);
            }
            counts.awake += 1;
            *slot.command.lock() = Some(Command::Search);
            (1, Some(if in_driver { Wakeup::Driver } else { Wakeup::Unpark(slot.clone()) }))
        })
    }

    /// Wakes a worker beyond the permits. It calls `end_starved_run` when it is done.
    pub(super) fn wake_for_starved(&self, queue: Arc<RunQueue>) -> Option<Wakeup> {
        self.update(|counts| {
            let wake = counts.has_spare_thread().then(|| {
                counts.starved_runs[queue.class as usize] += 1;
                counts.wake(Command::RunStarved(queue))
            });
            (0, wake)
        })
    }

    pub(super) fn end_starved_run(&self, class: Class) {
        self.counts.lock().starved_runs[class as usize] -= 1;
    }

    /// Counts a new worker, as a searcher, if there are fewer than `wanted`. Returns true if it did.
    pub(super) fn add_worker(&self, wanted: impl FnOnce(&Counts) -> usize) -> bool {
        self.update(|counts| {
            let is_short = counts.threads < wanted(counts);
            counts.threads += usize::from(is_short);
            counts.awake += usize::from(is_short);
            (is_short.into(), is_short)
        })
    }

    /// Takes back a worker that was counted but could not be created.
    pub(super) fn spawn_failed(&self, command: &Command) {
        self.update(|counts| {
            counts.threads -= 1;
            counts.spawn_failed = true;
            counts.return_permit();
            let Command::RunStarved(queue) = command else { return (-1, ()) };
            counts.starved_runs[queue.class as usize] -= 1;
            (0, ())
        });
    }

    /// Returns false if another worker is searching already.
    #[inline]
    pub(super) fn begin_search(&self) -> bool {
        self.word.fetch_update(Relaxed, Relaxed, |word| (word & SEARCHERS == 0).then_some(word + SEARCHER)).is_ok()
    }

    #[inline]
    pub(super) fn end_search(&self) {
        self.word.fetch_sub(SEARCHER, Relaxed);
        fence(SeqCst);
    }

    /// Counts the caller as a searcher during `sleep`, and leaves it one.
    pub(super) fn back_off(&self, is_searcher: bool, sleep: impl FnOnce()) {
        self.word.fetch_add(BACKING_OFF - u64::from(is_searcher) * SEARCHER, Relaxed);
        sleep();
        self.word.fetch_sub(BACKING_OFF - SEARCHER, Relaxed);
    }

    /// Gives up the permit, and lists the worker as parked. Returns false if it is to retire instead.
    pub(super) fn park(&self, slot: &Arc<ParkSlot>, is_searcher: bool, in_driver: bool) -> bool {
        self.update(|counts| {
            counts.return_permit();
            // A stopping pool's driver is armed only for requests that it still owes a callback.
            let stays = (!counts.stopping || in_driver) && counts.threads <= counts.max;
            match (stays, in_driver) {
                (false, _) => counts.threads -= 1,
                (true, false) => counts.parked.push(slot.clone()),
                (true, true) => counts.in_driver = Some(slot.clone()),
            }
            (-i64::from(is_searcher), stays)
        })
    }

    /// The worker in the driver leaves it: as a searcher if it `has_jobs` and a permit is free, or else to stay parked.
    pub(super) fn leave_driver(&self, slot: &Arc<ParkSlot>, has_jobs: bool) -> Option<Command> {
        self.update(|counts| {
            if !counts.remove(slot) {
                (0, slot.command.lock().take())
            } else if has_jobs && counts.awake < counts.permits {
                counts.awake += 1;
                (1, Some(Command::Search))
            } else if counts.stopping {
                counts.threads -= 1;
                (0, Some(Command::Retire))
            } else {
                counts.parked.push(slot.clone());
                (0, None)
            }
        })
    }

    /// A parked worker has been idle for long enough. Returns true if it retires, not being needed for the minimum.
    pub(super) fn time_out(&self, slot: &Arc<ParkSlot>) -> bool {
        self.update(|counts| {
            let retires = counts.threads > counts.min && counts.remove(slot);
            counts.threads -= usize::from(retires);
            counts.spawn_failed &= !retires;
            (0, retires)
        })
    }

    /// A callback is about to block.
    pub(super) fn release_permit(&self) {
        self.update(|counts| (0, counts.return_permit()));
    }

    /// The callback goes on at once, permit or no. Returns true if there is now a surplus.
    pub(super) fn reclaim_permit(&self) -> bool {
        self.update(|counts| {
            counts.awake += 1;
            (0, counts.awake > counts.permits)
        })
    }

    /// Returns true for the one caller that must set the monitor ticking.
    #[inline]
    pub(super) fn begin_ticking(&self) -> bool {
        !self.has(TICKING) && self.word.fetch_or(TICKING, Relaxed) & TICKING == 0
    }

    pub(super) fn end_ticking(&self) {
        self.word.fetch_and(!TICKING, Relaxed);
        fence(SeqCst);
    }
}
