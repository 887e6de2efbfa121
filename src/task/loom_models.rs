//! A task runs once or is cancelled, and its joiner is woken with that outcome.

#![allow(unsafe_code)]

use super::state::{self, Scoping};
use super::{Task, call};
use crate::error::Error;
use crate::object::Settings;
use crate::scheduler::loom_models::model_with_workers;
use crate::scheduler::{Config, Handle};
use crate::sys::sync::loom_models::Counter;
use crate::sys::sync::{Parker, model, thread};
use std::sync::Arc;

fn spawn<T: Send + 'static>(pool: &Handle, callback: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    super::submit(&Arc::new(Settings::new(pool.clone())), None, call(callback))
}

#[test]
fn a_start_and_a_cancel_have_one_winner_which_wakes_the_joiner() {
    for discard in [false, true] {
        model(2, move || {
            let (pool, runs) = (Handle::new(Config::default()).unwrap(), Counter::default());
            pool.start_no_threads();
            let counted = runs.clone();
            let task = spawn(&pool, move || counted.increment());
            let second = task.raw().clone();
            let worker = thread::spawn(move || pool.take_job(discard));
            let canceller = thread::spawn(move || second.cancel());
            let has_run = task.join().inspect_err(|error| assert!(matches!(error, Error::Cancelled))).is_ok();
            assert_eq!(runs.get(), u32::from(has_run));
            let has_cancelled = canceller.join().unwrap();
            assert_eq!(has_run, !has_cancelled && !discard);
            worker.join().unwrap();
        });
    }
}

#[test]
fn a_worker_that_joins_a_task_races_a_thief_for_it() {
    model_with_workers(2, |pool| {
        let (theirs, runs) = (pool.clone(), Counter::default());
        let counted = runs.clone();
        let joiner = move || spawn(&theirs, move || counted.increment()).join();
        let started = Arc::new(Parker::default());
        let start = started.clone();
        let outer = spawn(pool, move || (start.unpark(), joiner()).1);
        started.park(None);
        pool.take_job(false);
        outer.join().unwrap().unwrap();
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_scoped_result_is_dropped_once_by_whichever_of_the_task_and_its_handle_ends_last() {
    struct CountsDrop(Counter);
    impl Drop for CountsDrop {
        fn drop(&mut self) {
            self.0.increment();
        }
    }
    model(3, || {
        let (settings, drops) = (Settings::new(Handle::new(Config::default()).unwrap()), Counter::default());
        let result = CountsDrop(drops.clone());
        // SAFETY: it borrows nothing.
        let (receiver, job) = unsafe { state::new_borrowing(&settings, Scoping::Workers, None, call(move || result)) };
        let stale_job = job.clone();
        let worker = thread::spawn(move || assert!(job.start(true)));
        drop(receiver);
        worker.join().unwrap();
        assert_eq!(drops.get(), 1);
        drop(stale_job);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn an_event_that_is_asked_for_as_the_task_ends_is_set() {
    model(3, || {
        let settings = Settings::new(Handle::new(Config::default()).unwrap());
        let (receiver, job) = state::new(&settings, None, call(|| 7));
        let (task, worker) = (Task::new(receiver), thread::spawn(move || job.start(true)));
        let event = task.raw().event().clone();
        assert_eq!(task.join().unwrap(), 7);
        worker.join().unwrap();
        assert!(event.wait_timeout(std::time::Duration::ZERO));
    });
}
