//! Pools that a program builds.

mod common;

use common::{Flag, fail, for_each, pool, stolen};
use rayon_core::*;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

fn panic_of<R>(code: impl FnOnce() -> R) -> &'static str {
    *catch_unwind(AssertUnwindSafe(code)).err().expect("it panics").downcast().unwrap()
}

#[test]
fn the_types_can_be_shared() {
    fn check<T: Send + Sync>() {}
    check::<(ThreadPool, ThreadBuilder, ThreadPoolBuildError, Scope<'_>, ScopeFifo<'_>)>();
}

#[test]
fn blocked_jobs_get_no_further_thread_and_each_thread_keeps_its_index() {
    let (running, seen) = (AtomicUsize::new(0), Mutex::new(HashSet::new()));
    let job = |_| {
        assert!(running.fetch_add(1, SeqCst) < 3);
        seen.lock().unwrap().insert((thread::current().id(), current_thread_index().unwrap()));
        thread::sleep(Duration::from_millis(2));
        running.fetch_sub(1, SeqCst);
    };
    pool(3).scope(|s| {
        (0..20).for_each(|n| s.spawn(move |_| job(n)));
        for_each(0..20, &job);
    });
    let seen = seen.into_inner().unwrap();
    let indices: HashSet<_> = seen.iter().map(|&(_, index)| index).collect();
    assert!(indices.len() == seen.len() && indices.iter().all(|&index| index < 3), "{seen:?}");
}

#[test]
fn every_thread_takes_part_however_few_the_cores() {
    let (pool, barrier, passed) = (pool(12), Barrier::new(12), AtomicUsize::new(0));
    let meet = |_| _ = (barrier.wait(), passed.fetch_add(1, SeqCst));
    pool.install(|| for_each(0..12, &meet));
    pool.scope(|s| (0..12).for_each(|n| s.spawn(move |_| meet(n))));
    pool.broadcast(|context| meet(context.index()));
    assert_eq!(passed.into_inner(), 36);
}

#[test]
fn only_stolen_closures_have_migrated() {
    let migrated = |context: FnContext| context.migrated();
    assert_eq!(pool(1).install(|| join_context(migrated, migrated)), (false, false));
    let has_started = Flag::default();
    let (a, b) = (|it| (has_started.wait(), migrated(it)).1, |it| (has_started.set(), migrated(it)).1);
    assert_eq!(pool(2).install(|| join_context(a, b)), (false, true));
}

#[test]
fn a_pool_tells_its_own_threads_from_others() {
    let (own, other) = (pool(1), pool(2));
    let ask =
        || (own.current_thread_index(), own.current_thread_has_pending_tasks(), own.yield_now(), own.yield_local());
    assert_eq!(own.install(ask), (Some(0), Some(false), Some(Yield::Idle), Some(Yield::Idle)));
    assert_eq!([ask(), other.install(ask)], [(None, None, None, None); 2]);
    assert_eq!((other.current_num_threads(), own.install(current_num_threads)), (2, 1));
}

#[test]
fn installs_may_lead_back_to_a_pool_whose_only_thread_waits() {
    let (first, second) = (pool(1), pool(1));
    assert_eq!(first.install(|| second.install(|| first.install(|| second.install(|| 7)))), 7);
    let barrier = Barrier::new(2);
    let cross = |from: &ThreadPool, to: &ThreadPool| from.install(|| (barrier.wait(), to.install(|| 1)).1);
    let sum = thread::scope(|s| {
        [s.spawn(|| cross(&first, &second)), s.spawn(|| cross(&second, &first))].map(|it| it.join().unwrap())
    });
    assert_eq!(sum, [1, 1]);
}

#[test]
fn pools_may_call_each_other_in_a_ring_with_every_thread() {
    let (pools, barrier, calls) = ([pool(2), pool(1), pool(3)], Barrier::new(6), AtomicUsize::new(0));
    let call_next = |n: usize| {
        barrier.wait();
        pools[(n + 1) % 3].install(|| pools[(n + 2) % 3].install(|| calls.fetch_add(1, SeqCst)));
    };
    thread::scope(|s| {
        for (n, pool) in pools.iter().enumerate() {
            s.spawn(move || pool.install(|| for_each(0..current_num_threads(), &|_| call_next(n))));
        }
    });
    assert_eq!(calls.into_inner(), 6);
}

#[test]
fn one_thread_runs_a_scope_newest_first_and_a_fifo_scope_oldest_first() {
    let (pool, order) = (pool(1), Mutex::new(Vec::new()));
    let log = |n| order.lock().unwrap().push(n);
    pool.scope(|s| (0..3).for_each(|n| s.spawn(move |_| log(n))));
    pool.scope_fifo(|s| (3..6).for_each(|n| s.spawn_fifo(move |_| log(n))));
    assert_eq!(*order.lock().unwrap(), [2, 1, 0, 3, 4, 5]);
}

#[test]
fn one_thread_runs_fifo_jobs_oldest_first() {
    let (log, order) = channel();
    pool(1)
        .install(|| (0..100).zip(std::iter::repeat(log)).for_each(|(n, log)| spawn_fifo(move || log.send(n).unwrap())));
    assert!(order.into_iter().eq(0..100));
}

#[test]
fn a_scope_gets_the_jobs_that_inner_scopes_and_other_threads_give_it() {
    let (pool, other, count) = (pool(1), pool(1), AtomicUsize::new(0));
    pool.scope(|outer| {
        let add = || outer.spawn(|_| _ = count.fetch_add(1, SeqCst));
        scope(|inner| inner.spawn(|_| add()));
        other.install(add);
        thread::scope(|s| _ = s.spawn(add));
    });
    assert_eq!(count.into_inner(), 3);
}

#[test]
fn the_owner_of_a_scope_runs_the_forks_of_a_stolen_job() {
    let (has_started, mut helper) = (Flag::default(), None);
    let owner = pool(2).scope(|s| {
        s.spawn(|_| (has_started.set(), helper = stolen(current_thread_index)).1);
        has_started.wait();
        current_thread_index()
    });
    assert_eq!(helper, owner);
}

#[test]
fn an_in_place_scope_keeps_its_body_here_and_its_jobs_in_the_pool() {
    let (pool, mut indices) = (pool(1), [None; 2]);
    let [first, second] = &mut indices;
    let here = pool.in_place_scope(|s| (s.spawn(|_| *first = current_thread_index()), current_thread_index()).1);
    pool.in_place_scope_fifo(|s| s.spawn_fifo(|_| *second = current_thread_index()));
    assert_eq!((here, indices), (None, [Some(0); 2]));
}

#[test]
fn a_panic_reaches_the_caller_once_everything_has_run() {
    let (pool, count) = (pool(2), AtomicUsize::new(0));
    let add = || _ = count.fetch_add(1, SeqCst);
    assert_eq!(panic_of(|| pool.install(|| panic!("install"))), "install");
    assert_eq!(panic_of(|| pool.join(|| panic!("a"), || (add(), fail("b")))), "a");
    assert_eq!(
        panic_of(|| pool.scope(|s| (s.spawn(|_| add()), s.spawn(|_| panic!("job")), s.spawn(|_| add())))),
        "job"
    );
    assert_eq!(panic_of(|| pool.scope_fifo(|s| (s.spawn_fifo(|_| add()), fail("body")))), "body");
    assert_eq!(panic_of(|| pool.broadcast(|_| (add(), fail("each")))), "each");
    assert_eq!(count.into_inner(), 6);
}

#[test]
fn a_panic_with_no_caller_goes_to_the_handler() {
    let (tell, told) = channel();
    let builder =
        ThreadPoolBuilder::new().num_threads(1).start_handler(|_| panic!("start")).exit_handler(|_| panic!("exit"));
    let pool =
        builder.panic_handler(move |payload| tell.send(*payload.downcast::<&str>().unwrap()).unwrap()).build().unwrap();
    pool.spawn_broadcast(|_| panic!("broadcast"));
    pool.spawn(|| panic!("spawn"));
    drop(pool);
    let mut panics: Vec<_> = told.iter().take(4).collect();
    panics[1..3].sort_unstable();
    assert_eq!(panics, ["start", "broadcast", "spawn", "exit"]);
}

#[test]
fn a_dropped_pool_keeps_all_its_threads_until_its_jobs_have_ended() {
    let ((tell, told), is_dropped) = (channel(), Arc::new(Flag::default()));
    let (exited, wait) = (tell.clone(), is_dropped.clone());
    let pool =
        ThreadPoolBuilder::new().num_threads(2).exit_handler(move |_| exited.send("exit").unwrap()).build().unwrap();
    pool.spawn(move || (wait.wait(), stolen(|| spawn(move || tell.send("job").unwrap()))).1);
    drop(pool);
    is_dropped.set();
    assert_eq!(Vec::from_iter(told), ["job", "exit", "exit"]);
}

#[test]
fn a_broadcast_reaches_threads_that_are_parked_or_waiting() {
    let (pool, other) = (pool(3), pool(1));
    let check = || {
        assert_eq!(
            pool.broadcast(|it| (it.index(), current_thread_index(), it.num_threads())),
            [0, 1, 2].map(|n| (n, Some(n), 3))
        )
    };
    (0..200).for_each(|_| check());
    pool.install(|| stolen(|| stolen(check)));
    pool.install(|| other.install(check));
    pool.scope(|s| s.spawn_broadcast(|s, _| s.spawn(|_| check())));
    pool.scope_fifo(|s| s.spawn_broadcast(|_, _| check()));
}

#[test]
fn a_yield_runs_one_job_or_fork() {
    let (pool, count) = (pool(1), Arc::new(AtomicUsize::new(0)));
    let add = || {
        let count = count.clone();
        move || _ = count.fetch_add(1, SeqCst)
    };
    let step = |yields: fn() -> Option<Yield>| (current_thread_has_pending_tasks(), yields(), count.load(SeqCst));
    pool.install(|| {
        spawn(add());
        spawn_fifo(add());
        assert_eq!([step(yield_local), step(yield_now)], [1, 2].map(|n| (Some(true), Some(Yield::Executed), n)));
        assert_eq!(join(|| step(yield_local), add()).0, (Some(true), Some(Yield::Executed), 3));
        thread::scope(|s| _ = s.spawn(|| pool.spawn(add())));
        assert_eq!(step(yield_local), (Some(false), Some(Yield::Idle), 3));
        assert_eq!(step(yield_now), (Some(false), Some(Yield::Executed), 4));
    });
}

#[test]
fn the_current_thread_can_be_a_pool_by_itself() {
    let test = || {
        let pool = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
        let ((tell, told), here) = (channel(), thread::current().id());
        pool.spawn(move || tell.send(thread::current().id()).unwrap());
        assert_eq!((yield_now(), told.try_recv()), (Some(Yield::Executed), Ok(here)));
        let mut ran_on = None;
        scope(|s| s.spawn(|_| ran_on = Some(thread::current().id())));
        assert_eq!((ran_on, broadcast(|_| thread::current().id())), (Some(here), vec![here]));
        assert_eq!(join(current_thread_index, current_num_threads), (Some(0), 1));
        assert!(ThreadPoolBuilder::new().use_current_thread().build().is_err());
    };
    thread::spawn(test).join().unwrap();
}

#[test]
fn the_current_thread_shares_its_forks() {
    let test = || {
        let _pool = ThreadPoolBuilder::new().num_threads(2).use_current_thread().build().unwrap();
        assert_eq!(stolen(|| (current_thread_index(), stolen(current_thread_index))), (Some(1), Some(0)));
    };
    thread::spawn(test).join().unwrap();
}

#[test]
fn a_thread_that_cannot_start_is_an_error_and_ends_the_others() {
    let mut threads = Vec::new();
    let spawn = |it: ThreadBuilder| {
        assert_eq!((it.name(), it.stack_size()), (Some(&*format!("n{}", it.index())), Some(1 << 20)));
        if it.index() == 2 {
            return Err(std::io::Error::other("no more"));
        }
        threads.push(thread::spawn(|| it.run()));
        Ok(())
    };
    let builder = ThreadPoolBuilder::new().num_threads(4).stack_size(1 << 20).thread_name(|n| format!("n{n}"));
    assert_eq!(builder.spawn_handler(spawn).build().unwrap_err().to_string(), "no more");
    assert_eq!(threads.into_iter().map(|thread| thread.join().unwrap()).count(), 2);
}

#[test]
fn a_pool_works_while_some_of_its_threads_have_not_started() {
    let mut late = Vec::new();
    let spawn = |it: ThreadBuilder| {
        if it.index() == 1 {
            drop(thread::spawn(|| it.run()))
        } else {
            late.push(it)
        }
        Ok(())
    };
    let pool = ThreadPoolBuilder::new().num_threads(3).spawn_handler(spawn).build().unwrap();
    (0..100).for_each(|_| assert_eq!(pool.install(current_thread_index), Some(1)));
    late.into_iter().for_each(|it| drop(thread::spawn(|| it.run())));
    assert_eq!(pool.broadcast(|context| context.index()), [0, 1, 2]);
}

#[test]
#[allow(deprecated)]
fn the_older_builder_works() {
    let pool =
        ThreadPool::new(Configuration::new().num_threads(5).breadth_first().thread_name(|_| "old".into())).unwrap();
    assert_eq!(pool.install(|| (current_num_threads(), thread::current().name() == Some("old"))), (5, true));
}

/// Spawns producers, and then has `consumers` closures wait for their items, as `par_bridge` does.
fn pipeline(s: &Scope<'_>, consumers: usize) {
    let ((send, items), count) = (channel(), AtomicUsize::new(0));
    for send in vec![send; 6] {
        // Slow enough for the monitor to see the forks wait.
        s.spawn(move |_| (0..3).for_each(|n| (thread::sleep(Duration::from_millis(1)), send.send(n).unwrap()).1));
    }
    let items = Mutex::new(items);
    for_each(0..consumers, &|_| _ = count.fetch_add(items.lock().unwrap().iter().count(), SeqCst));
    assert_eq!(count.into_inner(), 18);
}

#[test]
fn an_idle_thread_takes_older_jobs_before_forks_that_wait_for_them() {
    for threads in [2, 4] {
        let pool = pool(threads);
        (0..10).for_each(|_| pool.scope(|s| pipeline(s, threads)));
    }
}

#[test]
fn the_waiter_of_a_join_takes_older_jobs_before_forks_that_wait_for_them() {
    pool(2).install(|| stolen(|| scope(|s| pipeline(s, 2))));
}

#[test]
fn the_owner_of_a_scope_takes_older_jobs_before_forks_that_wait_for_them() {
    let in_stolen_job = |job: fn(&Scope<'_>)| {
        let has_started = Flag::default();
        pool(2).scope(|s| (s.spawn(|s| (has_started.set(), job(s)).1), has_started.wait()));
    };
    in_stolen_job(|same| pipeline(same, 2));
    in_stolen_job(|_| scope(|inner| pipeline(inner, 2)));
}

#[test]
fn a_waiter_leaves_the_jobs_of_a_scope_that_it_does_not_wait_for() {
    let is_waiting = Mutex::new(());
    pool(2).scope(|outer| {
        let _held = is_waiting.lock().unwrap();
        stolen(|| scope(|_| (outer.spawn(|_| drop(is_waiting.lock())), stolen(|| ()))));
    });
    assert!(is_waiting.try_lock().is_ok());
}
