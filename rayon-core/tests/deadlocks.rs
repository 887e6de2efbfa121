//! Programs that are right when run serially, and hang or panic on rayon's own core, as `.ci/rayon stock` shows.

mod common;

use common::{Flag, for_each, pool};
use rayon_core::{Scope, ThreadPool, join, scope};
use std::cell::RefCell;
use std::sync::{Barrier, Mutex, OnceLock, RwLock};

/// On the global pool, and on one that cannot grow.
fn on_both_pools(test: fn()) {
    test();
    pool(2).install(test);
}

/// Waits for a stolen closure while `other`, which has nothing to do with it, is waiting for a thread.
fn join_beside<'scope>(s: &Scope<'scope>, other: impl FnOnce() + Send + 'scope) {
    let (is_stolen, has_started) = (Flag::default(), std::sync::Arc::new(Flag::default()));
    let tell = has_started.clone();
    let spawn_other = || (is_stolen.wait(), s.spawn(move |_| (tell.set(), other()).1));
    join(spawn_other, || (is_stolen.set(), has_started.wait_a_moment()));
}

#[test]
fn a_mutex_is_held_across_a_join() {
    on_both_pools(|| {
        let log = Mutex::new(Vec::new());
        scope(|s| {
            let mut held = log.lock().unwrap();
            join_beside(s, || log.lock().unwrap().push("other"));
            held.push("holder");
        });
        assert_eq!(*log.lock().unwrap(), ["holder", "other"]);
    });
}

#[test]
fn a_read_guard_is_held_across_a_join_while_a_writer_waits() {
    on_both_pools(|| {
        let value = RwLock::new(1);
        std::thread::scope(|threads| {
            scope(|s| {
                let held = value.read().unwrap();
                threads.spawn(|| *value.write().unwrap() = 2);
                while value.try_read().is_ok() {
                    std::thread::yield_now();
                }
                join_beside(s, || assert!(*value.read().unwrap() > 0));
                assert_eq!(*held, 1);
            });
        });
        assert_eq!(*value.read().unwrap(), 2);
    });
}

#[test]
fn a_once_lock_is_initialized_with_a_join() {
    on_both_pools(|| {
        let value = OnceLock::new();
        scope(|s| value.get_or_init(|| (join_beside(s, || assert_eq!(*value.get_or_init(|| 2), 1)), 1).1));
        assert_eq!(value.get(), Some(&1));
    });
}

#[test]
fn a_mutex_is_held_across_a_scope_in_another_pool() {
    let (driver, log, has_started) = (pool(1), Mutex::new(Vec::new()), Flag::default());
    pool(1).scope(|s| {
        let mut held = log.lock().unwrap();
        s.spawn(|_| (has_started.set(), log.lock().unwrap().push("other")).1);
        driver.scope(|s| s.spawn(|_| has_started.wait_a_moment()));
        held.push("holder");
    });
    assert_eq!(*log.lock().unwrap(), ["holder", "other"]);
}

#[test]
fn more_jobs_wait_for_each_other_than_there_are_cores() {
    let jobs = rayon_core::current_num_threads() + 8;
    let (barrier, leaders) = (Barrier::new(jobs), Mutex::new(0));
    for_each(0..jobs, &|_| {
        let is_leader = barrier.wait().is_leader();
        *leaders.lock().unwrap() += usize::from(is_leader);
    });
    assert_eq!(*leaders.lock().unwrap(), 1);
}

#[test]
fn a_thread_local_ref_cell_is_borrowed_across_a_scope_in_another_pool() {
    thread_local!(static SCRATCH: RefCell<u32> = const { RefCell::new(0) });
    let (other, has_started) = (pool(1), Flag::default());
    pool(1).scope(|s| {
        SCRATCH.with_borrow_mut(|held| {
            s.spawn(|_| (has_started.set(), SCRATCH.set(2)).1);
            other.scope(|_| has_started.wait_a_moment());
            assert_eq!(*held, 0);
        });
    });
}

/// The only thread of `own` holds a lock during `call`, while a thread of `caller` installs a job that wants it.
fn hold_across(own: &ThreadPool, caller: &ThreadPool, call: impl FnOnce(&Flag) + Send) {
    let (log, is_held, has_started) = (Mutex::new(Vec::new()), Flag::default(), Flag::default());
    std::thread::scope(|s| {
        let other = || (has_started.set(), log.lock().unwrap().push("other"));
        let is_held = &is_held;
        s.spawn(move || caller.install(|| (is_held.wait(), own.install(other))));
        own.install(|| {
            let mut held = log.lock().unwrap();
            is_held.set();
            call(&has_started);
            held.push("holder");
        });
    });
    assert_eq!(*log.lock().unwrap(), ["holder", "other"]);
}

#[test]
fn a_mutex_is_held_across_a_call_into_another_pool_while_a_third_calls_in() {
    let (own, called, third) = (pool(1), pool(1), pool(1));
    hold_across(&own, &third, |has_started| called.install(|| has_started.wait_a_moment()));
}

#[test]
fn a_mutex_is_held_across_a_call_into_a_pool_whose_other_thread_calls_in() {
    let (own, called) = (pool(1), pool(2));
    hold_across(&own, &called, |has_started| called.install(|| has_started.wait_a_moment()));
}

#[test]
fn a_mutex_is_held_across_a_call_into_a_pool_whose_other_thread_is_yet_to_start() {
    let start_late = |thread: rayon_core::ThreadBuilder| {
        std::thread::spawn(move || {
            (thread.index() == 1).then(|| Flag::default().wait_a_moment());
            thread.run();
        });
        Ok(())
    };
    let (own, called) =
        (pool(1), rayon_core::ThreadPoolBuilder::new().num_threads(2).spawn_handler(start_late).build().unwrap());
    let (is_busy, has_started, log) = (Flag::default(), Flag::default(), Mutex::new(Vec::new()));
    let other = || (has_started.set(), log.lock().unwrap().push("other"));
    std::thread::scope(|s| {
        own.install(|| {
            let mut held = log.lock().unwrap();
            s.spawn(|| called.install(|| (is_busy.set(), own.install(other))));
            is_busy.wait();
            called.install(|| has_started.wait_a_moment());
            held.push("holder");
        });
    });
    assert_eq!(*log.lock().unwrap(), ["holder", "other"]);
}

#[test]
fn a_mutex_is_held_across_a_call_that_calls_back_behind_an_unrelated_one() {
    let (own, called, third) = (pool(1), pool(2), pool(1));
    let call_back = || assert_eq!(common::stolen(|| own.install(|| 7)), 7);
    hold_across(&own, &third, |has_started| called.install(|| (has_started.wait_a_moment(), call_back()).1));
}

#[test]
fn a_thread_local_ref_cell_is_borrowed_across_a_join() {
    thread_local!(static SCRATCH: RefCell<u32> = const { RefCell::new(0) });
    on_both_pools(|| {
        scope(|s| {
            SCRATCH.with_borrow_mut(|held| {
                *held = 1;
                join_beside(s, || SCRATCH.with_borrow_mut(|other| *other = 2));
                assert_eq!(*held, 1);
            });
        });
    });
}
