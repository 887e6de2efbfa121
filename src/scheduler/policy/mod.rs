//! How many threads should be awake while jobs wait. It is pure: the time and the observations are passed in.
//!
//! The aim is one *running* thread for each core. While blocked workers leave a core idle, threads are added if
//!
//! 1. the backlog is short, so that more threads end the waiting altogether, whatever they block on;
//! 2. nothing completes, as at a barrier that only more threads can open;
//! 3. the system says that the workers sleep or wait for input, which holds nobody else up; or
//! 4. a `trial` shows that throughput rises.
//!
//! That leaves out a flood of jobs that queue for one lock, where more threads would only cost CPU time.

#[cfg(all(test, not(loom)))]
mod simulation;
mod trial;

use std::time::Duration;
use trial::Trial;

/// Between samples while threads are being added (benchmark `chain`, `blocking`). It then doubles.
pub(super) const SHORTEST_TICK: Duration = Duration::from_micros(50);
/// A sample costs about 30 µs.
const LONGEST_TICK: Duration = Duration::from_millis(4);
/// A queue that is longer than this is a flood, and so is what is left of it for a while.
pub(super) const LONG_QUEUE: u64 = 512;
const FLOOD_LASTS: Duration = Duration::from_secs(1);
/// So many running threads for each core show that callbacks blocked only before they computed.
const OVERSHOOT: usize = 8;
/// If jobs complete faster than threads can be made, a new thread shortens nobody's wait.
const THREAD_COST: Duration = Duration::from_micros(50);
/// How long a thread that is running or asleep may hold a lock before those waiting count as stalled.
const LOCK_HOLD: Duration = Duration::from_millis(5);
/// However slow callbacks have been, this long without one completing is a stall.
const LONGEST_PATIENCE: Duration = Duration::from_millis(50);
/// How long a machine counts as overloaded after preemption has held up every callback.
const PAUSE_KEEPS: Duration = Duration::from_secs(1);
/// How long all threads may run with nothing completing before one is added, in case they spin on queued work. Past two
/// threads a core it is eight times that, and doubles each time, so that long computations do not pile up.
const BACKSTOP: Duration = Duration::from_millis(250);

/// The pool at one moment. Jobs are waiting, and every permit is in use.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub(super) now: Duration,
    /// How many threads should be running.
    pub(super) capacity: usize,
    /// Threads that hold a permit.
    pub(super) awake: usize,
    /// How many may. Fewer than `awake` while some have yet to finish their callbacks and park.
    pub(super) permits: usize,
    /// Of those awake, the ones that sleep or wait for input.
    pub(super) asleep: usize,
    /// Of those awake, the ones blocked on a lock, or on something unknown.
    pub(super) waiting: usize,
    /// Of those waiting, the ones that run much of the time, as threads do that take short turns at a lock.
    pub(super) contending: usize,
    /// Of those running, the ones that have had no core since the last sample.
    pub(super) preempted: usize,
    /// Callbacks completed since the last sample.
    pub(super) completed: u64,
    /// Some queue is longer than `LONG_QUEUE`.
    pub(super) has_long_queue: bool,
    /// The system does not tell who is blocked, so threads that take turns at a lock may all seem to be.
    pub(super) guessed: bool,
    /// No thread can be added.
    pub(super) exhausted: bool,
}

impl Sample {
    pub(super) fn running(&self) -> usize {
        self.awake.saturating_sub(self.asleep + self.waiting)
    }
}

#[derive(Debug)]
pub(super) struct Decision {
    /// How many threads may be awake.
    pub(super) permits: usize,
    pub(super) next_sample: Duration,
}

/// Lives for as long as jobs keep waiting, and across short gaps in a flood.
#[derive(Debug)]
pub(super) struct Policy {
    has_backstop: bool,
    /// Threads added at the last sample.
    step: usize,
    tick: Duration,
    phase: f64,
    last_sample: Duration,
    last_completion: Duration,
    last_growth: Duration,
    /// How long every core has been seen busy. A sample is an estimate, so none counts for more than a tick.
    busy_for: Duration,
    flooded_until: Duration,
    /// How long a lock's holder has had to finish, since the last completion or growth.
    held_for: Duration,
    /// The longest time between completions of late.
    gap: Duration,
    /// The same, of the times in which a worker was preempted. It fades over `PAUSE_KEEPS`.
    pause: Duration,
    last_preemption: Duration,
    /// Recent time and completions, of which older ones count less.
    pace: (Duration, f64),
    backstop_factor: u32,
    /// Running threads that the backstop has allowed beyond the capacity. One that blocks is replaced, as any other.
    extra: usize,
    /// A ramp has overshot, so threads are now added only for the cores that are idle.
    is_cautious: bool,
    trial: Trial,
}

impl Policy {
    pub(super) fn new(now: Duration, has_backstop: bool) -> Self {
        Self {
            has_backstop,
            step: 0,
            tick: 8 * SHORTEST_TICK,
            phase: 0.0,
            last_sample: now,
            last_completion: now,
            last_growth: now,
            busy_for: Duration::ZERO,
            flooded_until: Duration::ZERO,
            held_for: Duration::ZERO,
            gap: Duration::ZERO,
            pause: Duration::ZERO,
            last_preemption: now,
            pace: (Duration::ZERO, 0.0),
            backstop_factor: 8,
            extra: 0,
            is_cautious: false,
            trial: Trial::new(now),
        }
    }

    pub(super) fn decide(&mut self, sample: &Sample) -> Decision {
        if sample.completed > 0 && sample.running() >= sample.capacity + self.extra {
            self.extra = 0;
        }
        let sample = &Sample { capacity: sample.capacity + self.extra, ..*sample };
        self.record(sample);
        let wanted = match self.threads_needed(sample) {
            0 => self.trial.advance(sample, self.pause).unwrap_or_else(|| self.without_excess(sample)),
            step => {
                self.trial.restart(sample.now);
                sample.awake + step
            }
        };
        let permits = if sample.exhausted { wanted.min(sample.awake) } else { wanted };
        self.step = permits.saturating_sub(sample.awake);
        if self.step > 0 {
            (self.last_growth, self.held_for, self.tick) = (sample.now, Duration::ZERO, SHORTEST_TICK);
        } else {
            self.tick = (self.tick * 2).min(LONGEST_TICK * if sample.exhausted { 8 } else { 1 });
        }
        // Uneven, or callbacks that keep step with the ticks would always be seen in the same phase.
        self.phase = (self.phase + 0.618).fract();
        Decision { permits, next_sample: self.tick.mul_f64(1.0 - self.phase / 4.0) }
    }

    /// As of the last sample.
    pub(super) fn is_flooded(&self) -> bool {
        self.last_sample < self.flooded_until
    }

    fn record(&mut self, sample: &Sample) {
        let passed = sample.now - std::mem::replace(&mut self.last_sample, sample.now);
        let kept = 1.0 - passed.div_duration_f64(LONGEST_PATIENCE).min(1.0);
        self.pace = (self.pace.0.mul_f64(kept) + passed, self.pace.1 * kept + sample.completed as f64);
        let has_idle_core = sample.running() < sample.capacity;
        self.busy_for = if has_idle_core { Duration::ZERO } else { self.busy_for + passed.min(LONGEST_TICK) };
        if sample.running() > OVERSHOOT * sample.capacity && self.busy_for >= 4 * LONGEST_TICK {
            self.is_cautious = true;
        }
        if sample.has_long_queue {
            self.flooded_until = sample.now + FLOOD_LASTS;
        }
        self.pause = self.pause.mul_f64(1.0 - passed.div_duration_f64(PAUSE_KEEPS).min(1.0));
        if sample.completed > 0 {
            // What ended only after threads were added was a stall.
            if self.last_preemption > self.last_completion && self.last_growth <= self.last_completion {
                self.pause = self.pause.max(self.last_preemption - self.last_completion).min(LONGEST_PATIENCE);
            }
            let gap = (sample.now - self.last_completion).div_f64(sample.completed as f64);
            self.gap = gap.max(self.gap * 3 / 4);
            (self.last_completion, self.held_for, self.backstop_factor) = (sample.now, Duration::ZERO, 8);
        } else if sample.preempted == 0 {
            // A holder that is kept from its core is not stalled, and more threads would only delay it further.
            self.held_for += passed.min(LONGEST_TICK);
        } else {
            self.last_preemption = sample.now;
        }
    }

    /// Rules 1 to 3, and the backstop.
    fn threads_needed(&mut self, sample: &Sample) -> usize {
        let missing = sample.capacity.saturating_sub(sample.running());
        if missing == 0 {
            return self.is_backstop_due(sample).into();
        }
        // Faster and faster while the replacements block too.
        let ramp = missing.max(self.step * if sample.running() == 0 { 8 } else { 2 }).min(7 * sample.awake.max(1));
        let is_slow = self.pace.0 >= THREAD_COST.mul_f64(self.pace.1);
        let can_drain = !self.is_flooded() && is_slow && sample.preempted == 0;
        let patience = if sample.guessed { LONGEST_PATIENCE } else { (3 * self.gap).min(LONGEST_PATIENCE) };
        // Threads are probed one after another, so a sample can miss a lock's holder. Short jobs pass it on often.
        let is_fast_flood = self.is_flooded() && !is_slow;
        let hold =
            if sample.waiting < sample.awake || is_fast_flood { LOCK_HOLD } else { Duration::ZERO }.max(self.pause);
        let has_stalled =
            sample.completed == 0 && sample.now - self.last_completion >= patience && self.held_for >= hold;
        match () {
            () if has_stalled => ramp.max(sample.awake),
            () if !can_drain && sample.asleep <= sample.waiting => 0,
            () if self.is_cautious => missing,
            () => ramp,
        }
    }

    fn is_backstop_due(&mut self, sample: &Sample) -> bool {
        let is_crowded = sample.running() >= 2 * (sample.capacity - self.extra);
        let patience = BACKSTOP * if is_crowded { self.backstop_factor } else { 1 };
        let is_due = self.has_backstop && sample.now - self.last_completion.max(self.last_growth) >= patience;
        self.backstop_factor <<= u32::from(is_due && is_crowded);
        self.extra += usize::from(is_due);
        is_due
    }

    /// Callbacks that block now and then crowd the cores by chance, so only a lasting excess is shed, by halves.
    fn without_excess(&self, sample: &Sample) -> usize {
        let tolerated = if sample.running() == sample.awake { sample.capacity } else { 2 * sample.capacity };
        let is_lasting = self.busy_for > 3 * LONGEST_TICK;
        let excess = if is_lasting { sample.running().saturating_sub(tolerated) } else { 0 };
        sample.permits.min(sample.awake - excess.div_ceil(2))
    }
}
