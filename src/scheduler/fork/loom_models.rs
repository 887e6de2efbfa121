//! A fork runs exactly once, its result reaches its owner, and a waiter runs nothing but its descendants.

use super::forkers::{Steal, Victims};
use super::join::join;
use crate::scheduler::loom_models::{Flag, model_with_workers};
use crate::scheduler::{Config, Handle, Scheduler};
use crate::sys::sync::loom_models::Counter;
use crate::sys::sync::{model, thread, thread_cell};
use std::sync::Arc;
use std::time::Instant;

fn fork<RA, RB: Send>(pool: &Scheduler, a: impl FnOnce() -> RA, b: impl FnOnce() -> RB + Send) -> (RA, RB) {
    pool.forking(|| join(|| unreachable!("it is inside a pool"), a, |_| b()))
}

/// A pool whose thieves are the model's own threads.
fn pool() -> Handle {
    let pool = Handle::new(Config::default()).unwrap();
    pool.start_no_threads();
    pool
}

fn thief(pool: &Handle, attempts: usize) -> thread::JoinHandle<()> {
    let pool = pool.clone();
    thread::spawn(move || {
        for _ in 0..attempts {
            if let Steal::Fork(stolen) = pool.steal_fork(&mut Victims::default()) {
                pool.run_fork(stolen);
            }
        }
    })
}

#[test]
fn nested_forks_each_run_once_beside_a_thief() {
    model(3, || {
        let (pool, runs) = (pool(), [(); 2].map(|()| Counter::default()));
        let thief = thief(&pool, 2);
        let results = fork(&pool, || fork(&pool, || 1, || (runs[0].increment(), 2).1), || (runs[1].increment(), 3).1);
        assert_eq!((results, runs[0].get(), runs[1].get()), (((1, 2), 3), 1, 1));
        thief.join().unwrap();
    });
}

#[test]
fn a_fork_runs_once_beside_two_thieves() {
    model(2, || {
        let (pool, runs) = (pool(), Counter::default());
        let thieves = [thief(&pool, 1), thief(&pool, 1)];
        fork(&pool, || (), || runs.increment());
        assert_eq!(runs.get(), 1);
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
    });
}

#[test]
fn a_waiter_runs_descendants_and_never_what_its_thief_forks_next() {
    thread_cell!(static IS_WAITER: bool = false);
    model(2, || {
        let (pool, runs) = (pool(), Counter::default());
        pool.set_cores(2);
        let other = pool.clone();
        let thief = thread::spawn(move || {
            if let Steal::Fork(stolen) = other.steal_fork(&mut Victims::default()) {
                other.run_fork(stolen);
            }
            fork(&other, || (), || assert!(!IS_WAITER.get()));
        });
        IS_WAITER.set(true);
        fork(&pool, || (), || fork(&pool, || (), || runs.increment()));
        assert_eq!(runs.get(), 1);
        thief.join().unwrap();
    });
}

#[test]
fn a_pending_fork_stays_listed_whenever_the_monitor_ticks() {
    model(3, || {
        let pool = pool();
        fork(&pool, || (), || ());
        pool.forkers.tick(Instant::now(), false);
        // An earlier tick finds the outsider away, so it may be about to take it off the list.
        let other = pool.clone();
        let monitor = thread::spawn(move || other.forkers.tick(Instant::now(), false));
        fork(&pool, || (monitor.join().unwrap(), assert_eq!(pool.forkers.pending(), 1)), || ());
    });
}

#[test]
fn a_real_worker_runs_the_fork_that_its_owner_is_blocked_for() {
    model_with_workers(2, |pool| {
        pool.set_cores(2);
        let (ran, runs) = (Flag::default(), Arc::new(Counter::default()));
        let set = ran.setter();
        fork(pool, || ran.wait(), || (runs.increment(), set()));
        assert_eq!(runs.get(), 1);
    });
}
