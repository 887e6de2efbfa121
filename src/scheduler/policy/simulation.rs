//! Runs the policy against a model machine.

use super::{LONG_QUEUE, Policy, SHORTEST_TICK, Sample};
use std::time::Duration;

const STEP_US: f64 = 25.0;
const SLICE_STEPS: u64 = 160;
const CORES: [usize; 3] = [2, 16, 128];

/// A part of a callback. Times are in microseconds.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Compute(f64),
    Sleep(f64),
    /// A wait for a reply, which the system reports as it does a lock.
    Await(f64),
    /// Takes the one lock, until the callback ends.
    Lock,
    Barrier(usize),
    SpinBarrier(usize),
}
use Phase::*;

/// What the system tells of a blocked thread.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sight {
    /// As Linux: whether it sleeps or waits.
    Reason,
    /// As macOS and Windows: only that it is blocked.
    State,
    /// As FreeBSD: only its CPU time.
    Clock,
}
const SIGHTS: [Sight; 3] = [Sight::Reason, Sight::State, Sight::Clock];

#[derive(Clone, Copy)]
struct Machine {
    cores: usize,
    maximum: usize,
    sight: Sight,
    /// The share of each core that other processes leave.
    speed: f64,
    /// Other processes keep ours from the cores for several time slices in a row.
    is_overloaded: bool,
    /// Callbacks that compute from start to end.
    computing: usize,
    /// Each keeps one callback in the pool. The default is an endless flood.
    clients: usize,
}

fn machine(cores: usize) -> Machine {
    let (sight, clients) = (Sight::Reason, usize::MAX);
    Machine { cores, maximum: 500, sight, speed: 1.0, is_overloaded: false, computing: 0, clients }
}

fn every_machine() -> impl Iterator<Item = Machine> {
    CORES.into_iter().flat_map(|cores| SIGHTS.map(|sight| Machine { sight, ..machine(cores) }))
}

#[derive(Clone, Copy, Default)]
struct Thread {
    phase: usize,
    spent: f64,
    has_lock: bool,
}

#[derive(Debug, Default)]
struct Outcome {
    /// Threads, apart from those that are `computing`.
    peak: usize,
    last: usize,
    completed: u64,
}

impl Machine {
    fn run(self, ms: f64, callback: &[Phase]) -> Outcome {
        let mut policy = Policy::new(Duration::ZERO, true);
        let (mut threads, mut permits) = (Vec::<Thread>::new(), self.cores);
        let (mut outcome, mut next_sample, mut counted) = (Outcome::default(), SHORTEST_TICK, 0);
        let (mut running, mut is_locked, mut seed) = (0, false, 1_u32);
        let mut random = move || {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            seed >> 24
        };
        let mut is_preempted = false;
        for step in 1..=(ms * 1000.0 / STEP_US) as u64 {
            threads.resize((permits - self.computing).min(self.clients).max(threads.len()), Thread::default());
            (outcome.peak, outcome.last) = (outcome.peak.max(threads.len()), threads.len());
            if self.is_overloaded && step % SLICE_STEPS == 0 {
                is_preempted = !is_preempted || random() >= 64;
            }
            let speed = if is_preempted { 0.0 } else { self.speed };
            let share = speed * (self.cores as f64 / (running + self.computing).max(1) as f64).min(1.0);
            let (present, mut awake, mut asleep) = (threads.len(), threads.len() + self.computing, 0);
            running = 0;
            threads.retain_mut(|thread| {
                let phase = callback[thread.phase];
                thread.spent += STEP_US * if matches!(phase, Compute(_)) { share } else { 1.0 };
                let is_over = match phase {
                    Compute(us) | Sleep(us) | Await(us) => thread.spent >= us,
                    Barrier(size) | SpinBarrier(size) => present >= size,
                    Lock => !std::mem::replace(&mut is_locked, true),
                };
                if is_over {
                    // Real threads do not keep step.
                    let spent = STEP_US * (f64::from(random()) / 128.0 - 0.5);
                    *thread = Thread { phase: thread.phase + 1, spent, has_lock: thread.has_lock || phase == Lock };
                }
                if thread.phase == callback.len() {
                    is_locked &= !thread.has_lock;
                    (thread.phase, thread.has_lock) = (0, false);
                    outcome.completed += 1;
                    if awake > permits {
                        awake -= 1;
                        return false;
                    }
                }
                running += usize::from(matches!(callback[thread.phase], Compute(_) | SpinBarrier(_)));
                asleep += usize::from(matches!(callback[thread.phase], Sleep(_)) && self.sight == Sight::Reason);
                true
            });
            let (now, queued) = (Duration::from_micros(step * STEP_US as u64), self.clients - threads.len());
            if now >= next_sample && queued > 0 {
                // Threads are probed one after another, so a lock's holder is sometimes missed.
                let running = if is_preempted && step % 8 == 0 { 0 } else { running };
                let decision = policy.decide(&Sample {
                    now,
                    capacity: self.cores,
                    awake,
                    permits,
                    asleep,
                    waiting: threads.len() - running - asleep,
                    contending: 0,
                    preempted: if is_preempted { running } else { 0 },
                    completed: outcome.completed - std::mem::replace(&mut counted, outcome.completed),
                    has_long_queue: queued as u64 > LONG_QUEUE,
                    guessed: self.sight == Sight::Clock,
                    exhausted: awake >= self.maximum,
                });
                (permits, next_sample) = (decision.permits.clamp(self.cores, self.maximum), now + decision.next_sample);
            }
        }
        outcome
    }
}

#[test]
fn computing_adds_no_thread_on_an_idle_or_an_overloaded_machine() {
    for (cores, speed) in [(1, 1.0), (2, 1.0), (2, 0.1), (16, 0.5), (128, 1.0)] {
        assert_eq!(Machine { speed, ..machine(cores) }.run(400.0, &[Compute(5000.0)]).peak, cores);
    }
}

#[test]
fn long_computations_stay_within_twice_the_cores() {
    assert!(machine(2).run(5000.0, &[Compute(1e6)]).peak <= 4);
}

#[test]
fn sleepers_are_replaced_up_to_the_maximum() {
    for machine in every_machine() {
        let ms = if machine.sight == Sight::Clock { 400.0 } else { 5.0 };
        assert_eq!(machine.run(ms, &[Sleep(10_000.0)]).peak, 500, "{:?}", machine.sight);
    }
}

#[test]
fn a_mixed_load_fills_the_cores_with_few_threads() {
    for machine in every_machine().map(|machine| Machine { maximum: 4000, ..machine }) {
        let (outcome, cores) = (machine.run(500.0, &[Compute(200.0), Sleep(800.0)]), machine.cores);
        let (possible, needed) = (2500 * cores as u64, 5 * cores);
        let least = if machine.sight == Sight::Reason { possible * 9 / 10 } else { possible * 3 / 4 };
        assert!(
            outcome.completed > least && outcome.last <= 3 * needed,
            "{cores} cores, {:?}: {outcome:?}",
            machine.sight
        );
    }
}

#[test]
fn a_barrier_opens_quickly() {
    for machine in every_machine() {
        assert!(machine.run(if machine.sight == Sight::Clock { 55.0 } else { 5.0 }, &[Barrier(400)]).completed > 0);
    }
}

#[test]
fn callbacks_that_spin_for_queued_ones_finish() {
    assert!(machine(2).run(3000.0, &[SpinBarrier(5)]).completed > 0);
}

#[test]
fn a_flood_at_one_lock_gets_few_threads() {
    for machine in every_machine() {
        let outcome = machine.run(500.0, &[Lock, Compute(100.0)]);
        assert!(outcome.peak <= 4 * machine.cores, "{} cores, {:?}: {outcome:?}", machine.cores, machine.sight);
    }
    for held in [Compute(2000.0), Sleep(100.0), Sleep(1000.0), Sleep(8000.0)] {
        let outcome = machine(2).run(2000.0, &[Lock, held]);
        assert!(outcome.peak <= 20, "{outcome:?}");
    }
}

#[test]
fn an_overloaded_machine_gives_threads_to_barriers_and_to_waits_that_overlap_but_not_to_one_lock() {
    for cores in [2, 16] {
        let machine = Machine { is_overloaded: true, ..machine(cores) };
        let outcome = machine.run(5000.0, &[Lock, Compute(100.0)]);
        assert!(outcome.peak <= 16 * cores, "{cores} cores: {outcome:?}");
        assert!(machine.run(200.0, &[Compute(100.0), Barrier(400)]).completed > 0);
        let outcome = machine.run(3000.0, &[Compute(30.0), Await(20_000.0)]);
        assert!(outcome.last >= 100, "{cores} cores: {outcome:?}");
    }
}

#[test]
fn clients_of_one_lock_all_get_a_thread_so_that_nothing_waits_behind_them() {
    for machine in every_machine() {
        let clients = (32 * machine.cores).min(400);
        assert_eq!(Machine { clients, ..machine }.run(10.0, &[Lock, Sleep(2000.0)]).last, clients);
    }
}

#[test]
fn waits_that_overlap_earn_threads_also_beside_a_computation() {
    for machine in every_machine() {
        for (computing, us) in [(0, 300.0), (machine.cores / 2, 2000.0)] {
            let outcome = Machine { computing, ..machine }.run(100.0, &[Await(us)]);
            assert!(outcome.last >= 250, "{} cores, {:?}, {us} µs: {outcome:?}", machine.cores, machine.sight);
        }
    }
}

#[test]
fn a_stall_adds_threads_unless_the_holder_of_the_lock_is_preempted() {
    let threads_after_a_stall = |preempted| {
        let (mut policy, mut now, mut awake) = (Policy::new(Duration::ZERO, true), SHORTEST_TICK, 4);
        while now < Duration::from_millis(60) {
            let sample = Sample { now, capacity: 2, awake, permits: awake, preempted, ..Sample::default() };
            let decision = policy.decide(&Sample { waiting: awake - 1, has_long_queue: true, ..sample });
            (now, awake) = (now + decision.next_sample, decision.permits);
        }
        awake
    };
    assert_eq!(threads_after_a_stall(1), 4);
    assert!(threads_after_a_stall(0) >= 200);
}

#[test]
fn a_barrier_opens_while_long_computations_fill_every_core() {
    for cores in CORES {
        assert!(Machine { computing: cores, ..machine(cores) }.run(400.0, &[Barrier(200)]).completed > 0);
    }
}

#[test]
fn callbacks_that_sleep_before_they_compute_soon_keep_to_few_threads() {
    for ms in [2000.0, 2300.0, 2600.0, 2900.0] {
        let outcome = machine(2).run(ms, &[Sleep(1000.0), Compute(2000.0)]);
        assert!(outcome.last <= 48, "{outcome:?}");
    }
}
