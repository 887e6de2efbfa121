//! The global pool. A process has one, so each test runs in a process of its own.

mod common;

use common::{Flag, all_at_once, alone, alone_with, cores, fail, for_each, in_child, stolen};
use rayon_core::*;
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Fails if two users of one index overlap.
struct Scratch(Vec<AtomicBool>);

impl Scratch {
    fn new() -> Self {
        Self((0..current_num_threads()).map(|_| false.into()).collect())
    }

    fn touch(&self) -> usize {
        let index = current_thread_index().unwrap();
        assert!(!self.0[index].swap(true, SeqCst));
        thread::sleep(Duration::from_micros(200));
        assert!(self.0[index].swap(false, SeqCst));
        index
    }
}

#[test]
fn the_caller_runs_no_job() {
    alone(|| {
        let here = thread::current().id();
        let ask = || (thread::current().id() == here, current_thread_has_pending_tasks().is_some());
        assert_eq!([ask(), in_place_scope(|_| ask())], [(true, false); 2]);
        assert_eq!([join(ask, || ()).0, scope(|_| ask()), scope_fifo(|_| ask())], [(false, true); 3]);
        assert_eq!(join_context(|a| a.migrated(), |b| b.migrated()), (true, true));
        assert!(!scope(|_| join_context(|a| a.migrated(), |_| ()).0));
        assert_eq!((current_thread_index(), current_num_threads()), (None, cores()));
    });
}

#[test]
fn it_grows_for_forks_and_jobs_that_block_even_with_a_panic_handler() {
    alone(|| {
        let (tell, told) = channel();
        ThreadPoolBuilder::new().panic_handler(move |payload| tell.send(payload).unwrap()).build_global().unwrap();
        let jobs = cores() + 10;
        let barrier = Arc::new(Barrier::new(3 * jobs));
        for barrier in vec![barrier.clone(); jobs] {
            spawn(move || (barrier.wait(), fail("late")).1);
        }
        scope(|s| {
            (0..jobs).for_each(|_| s.spawn(|_| _ = barrier.wait()));
            for_each(0..jobs, &|_| _ = barrier.wait());
        });
        assert!(told.iter().take(jobs).all(|payload| payload.downcast_ref() == Some(&"late")));
    });
}

#[test]
fn it_does_not_grow_for_long_jobs_or_for_their_waiters() {
    let test = || {
        let compute = |ms| {
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(ms) {}
        };
        join(|| compute(20), || for_each(0..cores() + 2, &|_| compute(300)));
        for_each(0..200, &|n| compute(n as u64 % 3));
        assert_eq!(broadcast(|_| ()).len(), cores());
    };
    // A stall of the machine can block a thread after all.
    assert!((0..5).any(|_| in_child(&[], test).status.code() == Some(42)));
}

#[test]
fn a_waiter_leaves_no_core_idle_while_jobs_are_queued() {
    alone(|| {
        let started = AtomicUsize::new(0);
        let spin_for = |jobs| {
            while started.load(SeqCst) < jobs {
                thread::yield_now();
            }
        };
        let job = |_: &Scope<'_>| (started.fetch_add(1, SeqCst), spin_for(cores())).1;
        join(|| spin_for(1.min(cores() - 1)), || scope(|s| (0..cores()).for_each(|_| s.spawn(job))));
        assert_eq!(started.into_inner(), cores());
    });
}

#[test]
fn it_still_grows_after_a_job_of_another_pool_has_asked_for_its_index() {
    alone(|| {
        assert_eq!(common::pool(1).install(current_thread_index), Some(0));
        let (barrier, threads) = (Barrier::new(cores() + 4), Mutex::new(HashSet::new()));
        for_each(0..cores() + 4, &|_| _ = (barrier.wait(), threads.lock().unwrap().insert(thread::current().id())));
        assert_eq!(threads.into_inner().unwrap().len(), cores() + 4);
    });
}

#[test]
fn jobs_that_outnumber_the_indices_never_share_one() {
    alone(|| {
        let (scratch, jobs) = (Scratch::new(), cores() + 6);
        // All are running before the first one asks.
        let barrier = Barrier::new(jobs);
        for_each(0..jobs, &|_| {
            barrier.wait();
            let own = scratch.touch();
            for_each(0..4, &|_| _ = scratch.touch());
            scope(|s| (0..4).for_each(|_| s.spawn(|_| _ = join(|| scratch.touch(), || scratch.touch()))));
            assert_eq!(scratch.touch(), own);
        });
        assert_eq!((current_thread_index(), current_num_threads()), (None, cores()));
    });
}

#[test]
fn when_every_index_is_held_a_stolen_closure_borrows_its_waiters() {
    alone(|| {
        let step = Barrier::new(current_num_threads());
        // The outer waiter is the one thread that is left to steal the inner closure.
        let hold_and_fork = || {
            step.wait();
            let own = current_thread_index();
            step.wait();
            assert_eq!(stolen(current_thread_index), own);
            let (has_started, mut borrowed) = (Flag::default(), None);
            let panics = || (has_started.wait(), fail("a"));
            let both = || join(panics, || (has_started.set(), borrowed = current_thread_index()));
            assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(both)).is_err());
            assert_eq!(borrowed, own);
            step.wait();
        };
        all_at_once(cores(), |_| stolen(hold_and_fork));
    });
}

/// Has `cores` jobs hold every index until `release` returns, while one more asks for one. Returns that.
fn ask_while_all_are_held(release: impl Fn(&Flag) + Sync) -> thread::Result<Option<usize>> {
    let (have_asked, is_done, answer) = (Barrier::new(current_num_threads() + 1), Flag::default(), Mutex::new(None));
    all_at_once(cores() + 1, |n| {
        if n == 0 {
            have_asked.wait();
            *answer.lock().unwrap() = Some(std::panic::catch_unwind(current_thread_index));
            is_done.set();
        } else {
            assert!(current_thread_index() < Some(cores()));
            have_asked.wait();
            release(&is_done);
        }
    });
    answer.into_inner().unwrap().unwrap()
}

#[test]
fn a_deadlock_over_indices_gets_another() {
    alone(|| {
        assert_eq!(ask_while_all_are_held(Flag::wait).unwrap(), Some(cores()));
        assert_eq!(current_num_threads(), cores() + 1);
    });
}

#[test]
fn an_index_stays_within_a_count_that_the_program_has_read_while_the_holders_are_blocked() {
    alone(|| {
        let count = current_num_threads();
        let index = ask_while_all_are_held(|is_done| (0..15).for_each(|_| is_done.wait_a_moment()));
        assert!(index.unwrap().unwrap() < count && current_num_threads() == count);
    });
}

#[test]
fn after_a_job_has_asked_no_more_jobs_start_than_there_are_indices() {
    alone(|| {
        let (scratch, running, log) = (Scratch::new(), AtomicUsize::new(0), Mutex::new(Vec::new()));
        all_at_once(cores() + 6, |_| ());
        scope(|_| scratch.touch());
        for_each(0..100, &|_| {
            assert!(running.fetch_add(1, SeqCst) < cores());
            thread::sleep(Duration::from_millis(1));
            log.lock().unwrap().push(scratch.touch());
            running.fetch_sub(1, SeqCst);
        });
        all_at_once(cores(), |_| _ = scratch.touch());
        assert_eq!(log.into_inner().unwrap().len(), 100);
    });
}

#[test]
fn in_a_pool_that_has_not_grown_each_thread_keeps_its_index() {
    alone(|| {
        let threads = broadcast(|context| (thread::current().id(), context.index()));
        assert!(threads.iter().map(|&(_, index)| index).eq(0..cores()));
        for_each(0..100, &|_| {
            thread::sleep(Duration::from_millis(1));
            assert!(threads.contains(&(thread::current().id(), current_thread_index().unwrap())));
        });
    });
}

#[test]
fn a_pool_that_has_grown_before_it_is_counted_keeps_an_index_for_each_thread() {
    for way in ["count", "index", "broadcast"] {
        alone_with(&[("WAY", way)], || {
            all_at_once(cores() + 3, |_| ());
            match &*std::env::var("WAY").unwrap() {
                "count" => _ = (current_num_threads(), scope(|_| current_thread_index())),
                "index" => _ = scope(|_| current_thread_index()),
                _ => _ = broadcast(|_| ()),
            }
            let seen = Mutex::new(HashSet::new());
            for_each(0..400, &|_| {
                thread::sleep(Duration::from_millis(1));
                seen.lock().unwrap().insert(thread::current().id());
            });
            let threads = broadcast(|context| (thread::current().id(), context.index(), current_thread_index()));
            assert!((cores() + 3..cores() + 20).contains(&threads.len()), "{} threads", threads.len());
            assert_eq!(threads.len(), current_num_threads());
            assert!(threads.iter().enumerate().all(|(at, &(_, first, second))| (first, second) == (at, Some(at))));
            assert!(seen.into_inner().unwrap().iter().all(|id| threads.iter().any(|thread| thread.0 == *id)));
            for_each(0..100, &|_| assert_eq!(threads[current_thread_index().unwrap()].0, thread::current().id()));
        });
    }
}

#[test]
fn jobs_that_wait_for_each_other_may_all_have_an_index() {
    alone(|| {
        let (before, after) = (Barrier::new(cores() + 4), Barrier::new(cores() + 4));
        for_each(0..cores() + 4, &|_| {
            before.wait();
            assert!(current_thread_index().unwrap() < current_num_threads());
            after.wait();
        });
    });
}

#[test]
fn later_jobs_find_the_thread_locals_that_a_broadcast_has_set() {
    thread_local!(static IS_READY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    alone(|| {
        all_at_once(cores() + 2, |_| ());
        broadcast(|_| IS_READY.set(true));
        for_each(0..100, &|_| (thread::sleep(Duration::from_millis(1)), assert!(IS_READY.get())).1);
        scope(|s| s.spawn(|_| assert!(IS_READY.get())));
        in_place_scope(|s| s.spawn(|_| assert!(IS_READY.get())));
        let (tell, told) = channel();
        spawn(move || tell.send(IS_READY.get()).unwrap());
        assert_eq!(told.recv(), Ok(true));
    });
}

thread_local!(static COUNT: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

#[test]
fn the_first_broadcast_gathers_the_thread_locals_of_every_earlier_job() {
    alone(|| {
        let add = || COUNT.set(COUNT.get() + 1);
        for_each(0..100, &|_| add());
        thread::spawn(move || for_each(0..100, &|_| add())).join().unwrap();
        in_place_scope(|s| (0..100).for_each(|_| s.spawn(|_| add())));
        all_at_once(cores() + 10, |_| add());
        // Longer than a thread of any other pool stays idle.
        thread::sleep(Duration::from_millis(10_500));
        let calls = broadcast(|context| (context.index(), context.num_threads(), COUNT.take()));
        assert!(calls.iter().enumerate().all(|(at, call)| (call.0, call.1) == (at, calls.len())));
        assert_eq!(calls.iter().map(|call| call.2).sum::<usize>(), 300 + cores() + 10);
    });
}

#[test]
fn the_rest_of_a_scope_finds_what_the_first_broadcast_has_set_within_it() {
    alone(|| {
        scope(|_| {
            all_at_once(cores() + 2, |_| ());
            broadcast(|_| COUNT.set(7));
            for_each(0..100, &|_| assert_eq!(COUNT.get(), 7));
        });
    });
}

#[test]
fn every_thread_of_a_pool_that_has_grown_runs_its_share_at_once() {
    alone(|| {
        all_at_once(cores() + 6, |_| ());
        let threads = broadcast(|_| ()).len();
        let (barrier, leaders) = (Barrier::new(threads), AtomicUsize::new(0));
        (0..50).for_each(|_| _ = broadcast(|_| leaders.fetch_add(barrier.wait().is_leader().into(), SeqCst)));
        assert!(threads >= cores() + 6 && leaders.into_inner() == 50);
    });
}

#[test]
fn jobs_that_hold_indices_broadcast_at_once_and_no_share_has_one_that_is_in_use() {
    alone(|| {
        let scratch = Scratch::new();
        all_at_once(cores() + 4, |_| {
            for _ in 0..5 {
                let own = scratch.touch();
                broadcast(|_| scratch.touch());
                scope(|s| s.spawn_broadcast(|_, _| _ = scratch.touch()));
                assert_eq!(scratch.touch(), own);
            }
        });
    });
}

#[test]
fn the_environment_fixes_the_number_of_threads() {
    alone_with(&[("RAYON_NUM_THREADS", "3"), ("RAYON_RS_NUM_CPUS", "5")], || {
        let seen = Mutex::new(HashSet::new());
        for_each(0..40, &|_| {
            _ = (thread::sleep(Duration::from_millis(2)), seen.lock().unwrap().insert(thread::current().id()))
        });
        let seen = seen.into_inner().unwrap();
        assert!(seen.len() <= 3 && !seen.contains(&thread::current().id()));
        assert_eq!((current_num_threads(), common::pool(0).current_num_threads()), (3, 3));
        assert!(ThreadPoolBuilder::new().build_global().is_err());
    });
}

#[test]
fn the_older_variable_counts_too() {
    alone_with(&[("RAYON_NUM_THREADS", "many"), ("RAYON_RS_NUM_CPUS", "5")], || assert_eq!(current_num_threads(), 5));
}

#[test]
fn a_panic_with_no_caller_and_no_handler_aborts() {
    let output = in_child(&[], || {
        spawn(|| panic!("unheard"));
        Flag::default().wait();
    });
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("aborting"));
}
