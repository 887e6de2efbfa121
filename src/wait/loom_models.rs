//! Arm, signal, timeout and stop: no signal is consumed without its callback, and no callback follows a stop and a
//! cancel. The wait, its object, the lifecycle and the driver are the real ones. The model's threads stand in for the
//! pool's.

use super::Wait;
use super::state::WaitState;
use crate::object::{Instance, Owner, Settings};
use crate::scheduler::{Config, Handle};
use crate::sync::{Event, Outcome, RecursiveMutex, Semaphore};
use crate::sys::sync::{model, thread};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

/// Before every pool's clock began, so the same in each run.
static PAST: LazyLock<Instant> = LazyLock::new(Instant::now);

struct Rig {
    wait: Wait,
    outcomes: Arc<Mutex<Vec<Outcome>>>,
}

impl Rig {
    fn new(then: impl Fn(&Instance<'_, Wait>) + Send + Sync + 'static) -> Arc<Self> {
        LazyLock::force(&PAST);
        let settings = Arc::new(Settings::new(Handle::new(Config::default()).unwrap()));
        settings.scheduler.start_no_threads();
        let outcomes = Arc::new(Mutex::new(Vec::new()));
        let log = outcomes.clone();
        let wait = Wait(Owner::new(&settings, WaitState::new(), move |cx, outcome| {
            log.lock().unwrap().push(outcome);
            then(cx);
        }));
        wait.0.any().keep_unscheduled();
        Arc::new(Self { wait, outcomes })
    }

    fn spawn<T: 'static>(self: &Arc<Self>, body: impl FnOnce(&Self) -> T + 'static) -> thread::JoinHandle<T> {
        let this = self.clone();
        thread::spawn(move || body(&this))
    }

    fn expire(&self) {
        self.wait.0.any().scheduler().timers().expire();
    }

    fn run_one(&self) {
        self.wait.0.any().run_one();
    }

    /// Runs the queued callbacks, and returns every outcome so far.
    fn drain(&self) -> Vec<Outcome> {
        while self.wait.0.any().queued() > 0 {
            self.run_one();
        }
        self.outcomes.lock().unwrap().clone()
    }
}

fn count(outcomes: &[Outcome], wanted: Outcome) -> u32 {
    outcomes.iter().filter(|&&outcome| outcome == wanted).count() as u32
}

fn set_later(event: &Event) -> thread::JoinHandle<()> {
    let event = event.clone();
    thread::spawn(move || event.set())
}

#[test]
fn a_signal_a_timeout_and_a_stop_have_one_winner() {
    model(2, || {
        let (rig, event) = (Rig::new(|_| ()), Event::auto_reset());
        rig.wait.set(&event, *PAST).unwrap();
        let threads = [set_later(&event), rig.spawn(Rig::expire)];
        let was_armed = rig.wait.stop();
        let queued_at_stop = rig.wait.0.any().queued();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let outcomes = rig.drain();
        assert_eq!((outcomes.len() as u64, queued_at_stop), (u64::from(!was_armed), u64::from(!was_armed)));
        assert_eq!(event.is_set(), outcomes != [Outcome::Signalled]);
    });
}

#[test]
fn an_old_timeout_does_not_end_a_new_arming() {
    model(2, || {
        let (rig, old, new) = (Rig::new(|_| ()), Event::auto_reset(), Event::auto_reset());
        rig.wait.set(&old, *PAST).unwrap();
        let threads = [set_later(&old), rig.spawn(Rig::expire)];
        let was_armed = rig.wait.set(&new, None).unwrap();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!((rig.drain().len(), rig.wait.is_set()), (usize::from(!was_armed), true));
    });
}

#[test]
fn a_callback_that_rearms_misses_no_signal() {
    model(3, || {
        let (rig, units) = (Rig::new(|cx| _ = cx.rearm()), Semaphore::new(0, 9).unwrap());
        rig.wait.set(&units, None).unwrap();
        units.release(1).unwrap();
        let worker = rig.spawn(Rig::run_one);
        (0..2).for_each(|_| _ = units.release(1).unwrap());
        worker.join().unwrap();
        assert_eq!((rig.drain().len(), units.available(), rig.wait.is_set()), (3, 0, true));
    });
}

#[test]
fn a_stop_beats_a_callback_that_rearms() {
    model(2, || {
        let (rig, event) = (Rig::new(|cx| _ = cx.rearm()), Event::auto_reset());
        rig.wait.set(&event, None).unwrap();
        event.set();
        let threads = [rig.spawn(Rig::run_one), set_later(&event)];
        rig.wait.stop();
        rig.wait.0.any().discard_queued();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!((rig.wait.0.any().queued(), rig.wait.is_set(), event.as_ref().waiters()), (0, false, 0));
    });
}

#[test]
fn a_signal_that_races_a_close_is_kept_or_gets_its_callback() {
    model(3, || {
        let (rig, event) = (Rig::new(|_| ()), Event::auto_reset());
        rig.wait.set(&event, None).unwrap();
        let signaller = set_later(&event);
        rig.wait.0.any().close();
        signaller.join().unwrap();
        assert_eq!(rig.drain().len(), usize::from(!event.is_set()));
    });
}

#[test]
fn a_queued_callback_keeps_its_outcome_when_the_wait_is_set_again() {
    model(2, || {
        let (rig, units) = (Rig::new(|_| ()), Semaphore::new(1, 9).unwrap());
        rig.wait.set(&units, None).unwrap();
        let worker = rig.spawn(Rig::run_one);
        rig.wait.set(&units, *PAST).unwrap();
        rig.expire();
        worker.join().unwrap();
        let outcomes = rig.drain();
        assert_eq!([Outcome::Signalled, Outcome::TimedOut].map(|wanted| count(&outcomes, wanted)), [1, 1]);
    });
}

#[test]
fn a_mutex_taken_for_a_callback_is_released_by_it_or_given_back() {
    model(2, || {
        let mutex = RecursiveMutex::new();
        let (theirs, guard) = (mutex.clone(), mutex.lock());
        let rig = Rig::new(move |_| theirs.release().unwrap());
        rig.wait.set(&mutex, None).unwrap();
        let worker = rig.spawn(Rig::run_one);
        let canceller = rig.spawn(|rig| {
            rig.wait.stop();
            rig.wait.0.any().discard_queued();
        });
        drop(guard);
        [worker, canceller].into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(rig.wait.0.any().queued(), 0);
        assert!(!mutex.lock_timeout(Duration::ZERO).unwrap().was_abandoned());
    });
}

#[test]
fn a_unit_reaches_a_callback_or_goes_back() {
    model(2, || {
        let (rig, units) = (Rig::new(|cx| _ = cx.rearm()), Semaphore::new(0, 9).unwrap());
        rig.wait.set(&units, None).unwrap();
        units.release(1).unwrap();
        let threads = [rig.spawn(Rig::run_one), rig.spawn(|rig| rig.wait.0.any().discard_queued())];
        units.release(1).unwrap();
        rig.wait.stop();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(rig.drain().len() as u32 + units.available(), 2);
    });
}
