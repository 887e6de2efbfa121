//! Finds out that a worker's short jobs keep blocking, as they do when workers take turns at one lock. The others may then
//! be faster without it (benchmark `convoy`).

use super::Scheduler;
use crate::sys::usage::times_blocked;
use std::time::{Duration, Instant};

/// Jobs in one measurement.
pub(super) const JOBS: u32 = 256;
/// So many blocks during one are not chance.
const BLOCKS: u64 = 3;
/// The mean time of a job, in nanoseconds. Shorter ones cannot have blocked often, and longer ones are left to the policy.
const SHORT_JOB: std::ops::Range<u128> = 400..30_000;

/// One worker's.
#[derive(Default)]
pub(super) struct Detector {
    start: Option<Instant>,
    /// The worker's blocks and the pool's callbacks at `start`, if the jobs before it were short.
    counts: Option<(u64, u64)>,
}

impl Detector {
    /// Call it every `JOBS` jobs. In a convoy it returns the time between two callbacks of the pool.
    pub(super) fn measure(&mut self, scheduler: &Scheduler) -> Option<Duration> {
        let now = Instant::now();
        let passed = now - self.start.replace(now)?;
        let are_short = SHORT_JOB.contains(&(passed / JOBS).as_nanos());
        let counts = are_short.then(|| (times_blocked(), scheduler.workers.completed()));
        let ((blocks_before, before), (blocks, completed)) = std::mem::replace(&mut self.counts, counts).zip(counts)?;
        (blocks - blocks_before >= BLOCKS).then(|| passed.div_f64((completed - before).max(1) as f64))
    }
}
