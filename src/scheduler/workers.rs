//! What a pool's workers are doing, found out at a cost that does not grow with their number.

use super::policy::Sample;
use super::short_blocks::{Load, Reporter};
use crate::sys::sync::Mutex;
use crate::sys::{Activity, Probe};
use crossbeam_utils::CachePadded;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Workers probed for one sample; the rest are estimated from them. A probe takes about 5 µs.
const PROBES: usize = 6;
/// Workers known to be blocked that are probed again, in case they have woken within their callback.
const RECHECKS: usize = 2;
/// The same when callbacks have stopped completing: one of these may have been handed a lock, and have no core yet.
const RECHECKS_IN_A_STALL: usize = 64;

/// What other threads can see of one worker. It writes the atomics itself.
pub(super) struct WorkerStats {
    callbacks: CachePadded<AtomicU64>,
    pub(super) is_in_job: AtomicBool,
    pub(super) has_permit: AtomicBool,
    /// It is under `Command::RunStarved`.
    pub(super) runs_starved_queue: AtomicBool,
    /// It sleeps, but is not to be replaced.
    pub(super) counts_as_running: AtomicBool,
    seen: Mutex<Seen>,
}

/// The monitor's notes.
struct Seen {
    probe: Probe,
    callbacks: u64,
    /// Holds until the worker finishes a callback.
    activity: Activity,
    /// What the worker has last reported.
    do_callbacks_block: Option<bool>,
}

impl WorkerStats {
    pub(super) fn report(&self, reporter: &mut Reporter) {
        if let report @ Some(_) = reporter.report(self.callbacks.load(Relaxed)) {
            self.seen.lock().do_callbacks_block = report;
        }
    }

    #[inline]
    pub(super) fn count_callback(&self) {
        self.callbacks.store(self.callbacks.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn callbacks(&self) -> u64 {
        self.callbacks.load(Relaxed)
    }

    fn is_blocked(&self) -> bool {
        matches!(self.seen.lock().probe.activity(false), Activity::Asleep | Activity::Waiting | Activity::Contending)
    }

    fn probe(&self, are_others_blocked: bool) -> Activity {
        let mut seen = self.seen.lock();
        seen.activity = seen.probe.activity(are_others_blocked);
        seen.activity
    }
}

/// Where a sample sorts the workers. The monitor keeps it, so that a busy pool allocates nothing.
#[derive(Default)]
pub(super) struct Sampler {
    round: usize,
    unknown: Vec<Arc<WorkerStats>>,
    blocked: Vec<(Arc<WorkerStats>, Activity)>,
    probed: Vec<Activity>,
    load: Load,
}

#[derive(Default)]
pub(super) struct Workers {
    /// And the callbacks of those that have retired.
    all: Mutex<(Vec<Arc<WorkerStats>>, u64)>,
    /// Those in the start hook, which will each take a job afterwards.
    pub(super) starting: AtomicUsize,
    /// Those that are blocked in joining a task.
    pub(super) joining: AtomicUsize,
    /// The last sample was guessed, so workers are to `report`.
    pub(super) wants_reports: AtomicBool,
}

impl Workers {
    pub(super) fn add_this_thread(&self) -> Arc<WorkerStats> {
        let stats = Arc::new(WorkerStats {
            callbacks: CachePadded::default(),
            is_in_job: AtomicBool::new(false),
            has_permit: AtomicBool::new(true),
            runs_starved_queue: AtomicBool::new(false),
            counts_as_running: AtomicBool::new(false),
            seen: Mutex::new(Seen {
                probe: Probe::of_this_thread(),
                callbacks: 0,
                activity: Activity::Running,
                do_callbacks_block: None,
            }),
        });
        self.all.lock().0.push(stats.clone());
        stats
    }

    pub(super) fn remove(&self, stats: &Arc<WorkerStats>) {
        let mut all = self.all.lock();
        all.0.retain(|other| !Arc::ptr_eq(other, stats));
        all.1 += stats.callbacks.load(Relaxed);
    }

    pub(super) fn in_jobs(&self) -> usize {
        self.all.lock().0.iter().filter(|stats| stats.is_in_job.load(Relaxed)).count()
    }

    pub(super) fn completed(&self) -> u64 {
        let all = self.all.lock();
        all.1 + all.0.iter().map(|stats| stats.callbacks.load(Relaxed)).sum::<u64>()
    }

    /// Probes each worker that `is_wanted`.
    pub(super) fn count_blocked(&self, is_wanted: impl Fn(&WorkerStats) -> bool) -> usize {
        let wanted: Vec<_> = self.all.lock().0.iter().filter(|stats| is_wanted(stats)).cloned().collect();
        wanted.iter().filter(|stats| stats.is_blocked()).count()
    }

    /// Fills in `asleep`, `waiting`, `preempted`, `guessed` and `completed`.
    pub(super) fn sample(&self, sample: &mut Sample, sampler: &mut Sampler) {
        let (Sampler { round, unknown, blocked, probed, load }, mut has_completed, mut votes) = (sampler, false, 0);
        *round += 1;
        unknown.clear();
        blocked.clear();
        probed.clear();
        for stats in &self.all.lock().0 {
            let (mut seen, callbacks) = (stats.seen.lock(), stats.callbacks.load(Relaxed));
            let has_permit = stats.has_permit.load(Relaxed);
            sample.guessed |= seen.probe.has_guessed();
            has_completed |= callbacks > 0;
            votes += seen.do_callbacks_block.filter(|_| has_permit).map_or(0, |blocks| if blocks { 1 } else { -1 });
            if callbacks != seen.callbacks || !has_permit {
                sample.completed += callbacks - std::mem::replace(&mut seen.callbacks, callbacks);
                seen.activity = Activity::Running;
            }
            match seen.activity {
                _ if !has_permit || stats.counts_as_running.load(Relaxed) => {}
                Activity::Running | Activity::Preempted | Activity::Contending => unknown.push(stats.clone()),
                activity => blocked.push((stats.clone(), activity)),
            }
        }
        let mostly_locks = 2 * blocked.iter().filter(|known| known.1 == Activity::Waiting).count() >= blocked.len();
        let is_stalled = has_completed && sample.completed == 0 && mostly_locks && !sample.exhausted;
        let are_others_blocked = blocked.len() >= sample.capacity;
        for at in spread(blocked.len(), if is_stalled { RECHECKS_IN_A_STALL } else { RECHECKS }, *round) {
            blocked[at].1 = blocked[at].0.probe(are_others_blocked);
        }
        probed.extend(spread(unknown.len(), PROBES, *round).map(|at| unknown[at].probe(are_others_blocked)));
        let count = |activity| {
            let found = probed.iter().filter(|&&seen| seen == activity).count();
            blocked.iter().filter(|known| known.1 == activity).count() + found * unknown.len() / probed.len().max(1)
        };
        sample.contending = count(Activity::Contending);
        (sample.asleep, sample.waiting) = (count(Activity::Asleep), count(Activity::Waiting) + sample.contending);
        sample.preempted = count(Activity::Preempted);
        self.wants_reports.store(sample.guessed, Relaxed);
        if sample.guessed
            && let Some(busy) = load.busy_cores(sample.now, sample.completed)
            && votes > 0
        {
            (sample.asleep, sample.waiting, sample.preempted) = (0, sample.awake.saturating_sub(busy), 0);
            sample.contending = 0;
        }
    }
}

/// Up to `wanted` evenly spaced indices below `len`, shifted by one each round.
fn spread(len: usize, wanted: usize, round: usize) -> impl Iterator<Item = usize> {
    let wanted = wanted.min(len);
    (0..wanted).map(move |nth| (round % len + nth * len / wanted) % len)
}
