//! Keeps a periodic timer to one callback at a time, and counts the ticks that it therefore misses.
//!
//! One word holds the count and a phase:
//!
//! 1. `arrive` takes the phase from `IDLE` to `QUEUED`, and the caller posts a callback.
//! 2. `start` takes it to `RUNNING`, and a tick that arrives now takes it to `PENDING`.
//! 3. `end` takes `RUNNING` to `IDLE`. It takes `PENDING` to `QUEUED`, and the caller posts again.
//! 4. A tick that finds `QUEUED` or `PENDING` is counted as missed.
//!
//! Every change is AcqRel, so each callback sees what the one before it did.

use crate::sys::sync::atomic::AtomicU32;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire};

const IDLE: u32 = 0;
const QUEUED: u32 = 1;
const RUNNING: u32 = 2;
const PENDING: u32 = 3;
const PHASE: u32 = 3;
/// One missed tick. The count stops at a billion.
const MISSED: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Ticks<'a>(pub &'a AtomicU32);

/// What a callback learns as it starts.
pub(super) struct Start {
    pub missed: u64,
    /// It is the one callback that may run, and must call `end`.
    pub is_exclusive: bool,
}

impl Ticks<'_> {
    /// Takes in `ticks` that came at once. Returns true if the caller must post a callback.
    #[inline]
    pub fn arrive(self, ticks: u64, is_exclusive: bool) -> bool {
        let before = self.change(|phase, missed| match phase {
            _ if !is_exclusive => (phase, missed.saturating_add(ticks - 1)),
            IDLE => (QUEUED, missed.saturating_add(ticks - 1)),
            RUNNING => (PENDING, missed.saturating_add(ticks - 1)),
            _ => (phase, missed.saturating_add(ticks)),
        });
        !is_exclusive || before & PHASE == IDLE
    }

    /// Callbacks are alike, so whichever starts first stands for the queued tick.
    #[inline]
    pub fn start(self) -> Start {
        let before = self.change(|phase, _| (if phase == QUEUED { RUNNING } else { phase }, 0));
        Start { missed: (before / MISSED).into(), is_exclusive: before & PHASE == QUEUED }
    }

    /// Returns true if the caller must post a callback, for a pending tick.
    pub fn end(self) -> bool {
        self.change(|phase, missed| (if phase == PENDING { QUEUED } else { IDLE }, missed)) & PHASE == PENDING
    }

    /// Drops the pending tick and the count.
    #[inline]
    pub fn forget(self) {
        if self.0.load(Acquire) != IDLE {
            self.change(|phase, _| (if phase == PENDING { RUNNING } else { phase }, 0));
        }
    }

    /// The queued callbacks will not run.
    pub fn discard(self) {
        self.change(|phase, missed| (if phase == QUEUED { IDLE } else { phase }, missed));
    }

    /// Returns the word before. A one-shot changes nothing, and so pays for a load only.
    #[inline]
    fn change(self, next: impl Fn(u32, u64) -> (u32, u64)) -> u32 {
        let next = |word: u32| {
            let (phase, missed) = next(word & PHASE, (word / MISSED).into());
            Some(phase + missed.min((u32::MAX / MISSED).into()) as u32 * MISSED).filter(|&next| next != word)
        };
        self.0.fetch_update(AcqRel, Acquire, next).unwrap_or_else(|word| word)
    }
}

#[cfg(all(test, loom))]
mod loom_models {
    use super::*;
    use loom::cell::UnsafeCell;
    use std::sync::Arc;

    /// Runs a posted callback and those that follow from it. The cell counts the ticks that they stood for.
    fn run(word: &AtomicU32, told: &UnsafeCell<u64>) {
        loop {
            let start = Ticks(word).start();
            assert!(start.is_exclusive);
            // SAFETY: loom reports an overlap.
            told.with_mut(|told| unsafe { *told += 1 + start.missed });
            if !Ticks(word).end() {
                return;
            }
        }
    }

    #[test]
    fn every_tick_is_run_or_counted_and_none_overlaps() {
        loom::model(|| {
            #[expect(clippy::arc_with_non_send_sync, reason = "loom's threads share one real thread")]
            let shared = Arc::new((AtomicU32::new(0), UnsafeCell::new(0)));
            let post = |_| {
                let shared = shared.clone();
                loom::thread::spawn(move || run(&shared.0, &shared.1))
            };
            let workers: Vec<_> = (0..3).filter(|_| Ticks(&shared.0).arrive(1, true)).map(post).collect();
            workers.into_iter().for_each(|worker| worker.join().unwrap());
            // SAFETY: the workers have ended.
            assert_eq!(shared.1.with(|told| unsafe { *told }), 3);
        });
    }
}
