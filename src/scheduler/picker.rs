//! Which job a worker takes next, and where it steals.
//!
//! Priorities are strict. Within the normal one a worker takes, in this order:
//!
//! 1. from its own *stack*, which is its `Class::Stack` queue, newest first;
//! 2. from another worker's stack, since those jobs are often what a blocked callback is waiting for;
//! 3. from its own queues and those of outside threads;
//! 4. from another worker's queue.
//!
//! That alone would starve the later ones, so one pick in so many, called a *turn*, uses another order: see the constants.

#![allow(unsafe_code)]

use super::active::{ActiveQueues, shrink};
use super::local::Local;
use super::queue::{Class, RunQueue, Take, Taken};
use crate::sys::sync::Adaptive;
use std::sync::Arc;

/// One job in this many skips step 2.
const STEAL_BREAK: u32 = 4;
/// One in this many starts at step 3, with the next queue.
pub(super) const QUEUE_TURN: u32 = 32;
/// Jobs between comparisons with another worker's queue (benchmark `file-io`).
const BALANCE_TURN: u32 = 256;
/// One in this many, and the first after each of the monitor's ticks, is the oldest of the next queue of any kind. When
/// jobs submit jobs recursively, taking the oldest starts a new subtree early, so more are queued (benchmark `fanout`).
const FULL_TURN: u32 = 1024;
/// This many jobs may build up before `pushed` is read again, which costs the submitter a cache miss (benchmark `submit`).
const GOOD_BATCH: u64 = 128;

pub(super) enum Pick<'a> {
    Job(Taken<'a>),
    Nothing,
    /// This queue has jobs, but another worker is at it.
    Contended(&'a RunQueue),
}

/// The groups into which a worker sorts the active queues.
const HIGH: usize = 0;
const PREFERRED: usize = 1;
const STACKS: usize = 2;
const OTHERS: usize = 3;
const LOW: usize = 4;

#[derive(Default)]
struct View {
    queues: Vec<Arc<RunQueue>>,
    /// Where each group starts, and the last ends.
    starts: [usize; LOW + 2],
}

impl View {
    #[inline]
    fn groups(&self, first: usize, last: usize) -> &[Arc<RunQueue>] {
        &self.queues[self.starts[first]..self.starts[last + 1]]
    }

    #[inline]
    fn has(&self, group: usize) -> bool {
        self.starts[group] != self.starts[group + 1]
    }
}

#[derive(Default)]
pub(super) struct Picker {
    view: View,
    /// The value of `ActiveQueues::epoch` when `view` was copied.
    pub(super) epoch: Option<u64>,
    jobs: u32,
    high: Cursor,
    preferred: Cursor,
    stacks: Cursor,
    normal: Cursor,
    low: Cursor,
    balancer: Balancer,
    /// Step 2 has found nothing, and is left out until the next turn.
    are_stacks_empty: bool,
    /// The stack's `pushed` count just after the last job was taken from it.
    pushed_after_last_take: Option<u64>,
}

impl Picker {
    pub(super) fn refresh(&mut self, active: &ActiveQueues, local: &Local) {
        let View { queues, starts } = &mut self.view;
        self.epoch = Some(active.epoch());
        active.copy_into(queues);
        let group_of = |queue: &Arc<RunQueue>| match queue.class {
            Class::High => HIGH,
            Class::Low => LOW,
            Class::Stack => STACKS,
            class if !queue.is_of_worker || local.producer(class).owns(queue) => PREFERRED,
            _ => OTHERS,
        };
        queues.sort_by_key(group_of);
        *starts = std::array::from_fn(|group| queues.partition_point(|queue| group_of(queue) < group));
        self.are_stacks_empty = false;
        if self.jobs == 0 {
            // Vary the first queue, so that workers which block after one job do not all start on the same one.
            self.preferred.at = self.epoch.unwrap_or(0) as usize % self.view.groups(PREFERRED, PREFERRED).len().max(1);
        } else {
            self.jobs = FULL_TURN - 1;
        }
    }

    /// Lets go of the queues, whose threads may end while the worker is parked.
    pub(super) fn clear(&mut self) {
        self.view.queues.clear();
        shrink(&mut self.view.queues);
        (self.view.starts, self.epoch, self.jobs, self.balancer) = ([0; _], None, 0, Balancer::default());
    }

    /// For each priority, whether a higher one has an active queue.
    pub(super) fn outranked(&self) -> [bool; 3] {
        [false, self.view.has(HIGH), !self.view.groups(HIGH, OTHERS).is_empty()]
    }

    /// Returns true if so many jobs are queued.
    #[inline]
    pub(super) fn sees(&self, at_least: u64) -> bool {
        let mut total = 0;
        self.view.queues.iter().any(|queue| {
            total += queue.len();
            total >= at_least
        })
    }

    /// How many queues hold a job.
    pub(super) fn busy_queues(&self) -> usize {
        self.view.queues.iter().filter(|queue| queue.len() > 0).count()
    }

    /// How many jobs have left the queues by the front.
    pub(super) fn taken(&self) -> u64 {
        self.view.queues.iter().map(|queue| queue.taken()).sum()
    }

    #[inline]
    pub(super) fn is_turn_next(&self) -> bool {
        self.jobs.wrapping_add(1).is_multiple_of(QUEUE_TURN)
    }

    /// # Safety
    /// Nothing is submitted from this thread until the job has been run or dropped.
    #[inline(always)]
    pub(super) unsafe fn pick<'a>(&'a mut self, local: &'a Local) -> Pick<'a> {
        self.jobs = self.jobs.wrapping_add(1);
        let (view, stack, is_turn) = (&self.view, local.producer(Class::Stack), self.jobs.is_multiple_of(QUEUE_TURN));
        let is_chain = self.pushed_after_last_take.take().is_some_and(|left| stack.pushed() == left + 1);

        if view.has(HIGH) {
            match self.high.take(view.groups(HIGH, HIGH), is_turn) {
                Pick::Nothing => {}
                found => return found,
            }
        }
        if is_turn {
            self.are_stacks_empty = false;
            if self.jobs.is_multiple_of(BALANCE_TURN) {
                self.balancer.compare(view.groups(OTHERS, OTHERS), local);
            }
            let found = match self.jobs.is_multiple_of(FULL_TURN) {
                true => self.normal.take(view.groups(PREFERRED, OTHERS), true),
                false => self.preferred.take(view.groups(PREFERRED, PREFERRED), true),
            };
            if let Pick::Job(_) = found {
                return found;
            }
        }
        if self.balancer.owed > 0
            && self.jobs.is_multiple_of(2)
            && let Take::Job(job) = self.balancer.steal()
        {
            return Pick::Job(job);
        }
        if let Some(queue) = stack.queue() {
            // A callback that submits just one other would otherwise keep the rest of the stack waiting for ever.
            // SAFETY: the caller's promise.
            match if is_chain { queue.take_oldest() } else { unsafe { stack.take_newest(None) } } {
                Take::Job(job) => {
                    self.pushed_after_last_take = Some(stack.pushed());
                    return Pick::Job(job);
                }
                Take::Contended => return Pick::Contended(queue),
                Take::Empty => {}
            }
        }
        if view.has(STACKS) && !self.are_stacks_empty && !self.jobs.is_multiple_of(STEAL_BREAK) {
            match self.stacks.take(view.groups(STACKS, STACKS), false) {
                found @ Pick::Job(_) => return found,
                _ => self.are_stacks_empty = true,
            }
        }
        if let found @ Pick::Job(_) = self.preferred.take(view.groups(PREFERRED, PREFERRED), false) {
            return found;
        }
        match self.normal.take(view.groups(PREFERRED, OTHERS), false) {
            Pick::Nothing => self.low.take(view.groups(LOW, LOW), is_turn),
            found => found,
        }
    }
}

/// Steals from a worker whose queue is longer than ours, or that has blocked. Callbacks that each queue their successor
/// never let a worker run dry, so without this those in the other queue would get fewer turns (benchmark `file-io`,
/// `echo-5k`).
#[derive(Default)]
struct Balancer {
    /// The queue that is being compared or stolen from, and how many jobs had been taken from it at the last comparison.
    victim: Option<(Arc<RunQueue>, u64)>,
    next: usize,
    /// Jobs still to steal from it.
    owed: u64,
}

impl Balancer {
    /// A queue that gives up fewer jobs between two comparisons has nobody working on it.
    const STALLED: u64 = 4;

    #[cold]
    fn compare(&mut self, others: &[Arc<RunQueue>], local: &Local) {
        if let Some((queue, taken)) = self.victim.as_mut().filter(|_| self.owed == 0) {
            let (len, own) = (queue.len(), local.producer(queue.class).len());
            let is_stalled = queue.taken() - std::mem::replace(taken, 0) < Self::STALLED;
            self.owed = if is_stalled { len } else { u64::from(own > 0 && len > own + own / 4 + 1) };
        }
        if self.owed == 0 {
            self.next = (self.next + 1) % others.len().max(1);
            self.victim = others.get(self.next).map(|queue| (queue.clone(), queue.taken()));
        }
    }

    #[inline]
    fn steal(&mut self) -> Take<'_> {
        let take = self.victim.as_ref().map_or(Take::Empty, |(queue, _)| queue.take_oldest());
        self.owed = if matches!(take, Take::Job(_)) { self.owed - 1 } else { 0 };
        take
    }
}

/// A place in a list of queues, which stays with the one that last gave a job.
#[derive(Default)]
struct Cursor {
    at: usize,
    /// Jobs taken since the producer's count was last read.
    batch: u64,
    pauses: Adaptive,
}

impl Cursor {
    // A job returned through memory stalls on store forwarding, which doubles its cost (benchmark `submit`).
    #[inline(always)]
    fn take<'a>(&mut self, queues: &'a [Arc<RunQueue>], move_on: bool) -> Pick<'a> {
        self.at += usize::from(move_on);
        let mut pick = Pick::Nothing;
        for _ in 0..queues.len() {
            if self.at >= queues.len() {
                self.at = 0;
            }
            let queue = &queues[self.at];
            // Each read of the producer's count takes its cache line, which slows a thread that submits without a break.
            if self.batch > 0
                && queue.known_len() == 0
                && (2..2 * GOOD_BATCH).contains(&std::mem::take(&mut self.batch))
                && !queue.is_of_worker
            {
                self.pauses.let_batch_build_up(GOOD_BATCH, || queue.len());
            }
            match queue.take_oldest() {
                Take::Job(job) => {
                    self.batch += 1;
                    return Pick::Job(job);
                }
                Take::Contended => pick = Pick::Contended(queue),
                Take::Empty => {}
            }
            self.at += 1;
        }
        pick
    }
}
