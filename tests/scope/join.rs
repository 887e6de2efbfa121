//! `join`. A closure that blocks for the other one forces a steal.

use crate::{Capture, Tally, caught, common::*, throw, with};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread;
use threadwell::{Pool, cancellation, is_worker, join};

/// Calls `leaf` for each number, with a join at every branch.
fn fan_out(numbers: std::ops::Range<usize>, leaf: &(impl Fn(usize) -> usize + Sync)) -> usize {
    if numbers.len() == 1 {
        return leaf(numbers.start);
    }
    let middle = numbers.start + numbers.len() / 2;
    let (left, right) = join(|| fan_out(numbers.start..middle, leaf), || fan_out(middle..numbers.end, leaf));
    left + right
}

/// As `join`, but `a` starts only once a thief has started `b`.
fn join_stolen<RA: Send, RB: Send>(a: impl FnOnce() -> RA + Send, b: impl FnOnce() -> RB + Send) -> (RA, RB) {
    let started = Gate::new();
    join(|| (started.pass(), a()).1, || (started.open(), b()).1)
}

fn on(pool: &Pool, code: impl FnOnce() + Send) {
    pool.join(code, || ());
}

#[test]
fn every_leaf_runs_once_from_outside_and_from_a_callback() {
    let sum = || assert_eq!(fan_out(0..200_000, &|number| number % 7), 599_994);
    sum();
    for threads in [1, 2, 8] {
        on(&pool_of(threads), sum);
        run_on(&pool_of(threads), sum);
    }
}

#[test]
fn many_outside_threads_fork_at_once() {
    let sum = || (0..50).map(|_| fan_out(0..1000, &|number| number)).sum::<usize>();
    [(); 16].map(|()| background(sum)).into_iter().for_each(|it| assert_eq!(it.finish(), 50 * 499_500));
}

#[test]
fn the_caller_runs_the_first_closure_and_a_worker_of_its_pool_steals_the_second() {
    let (pool, name) =
        (Pool::builder().thread_name("own").build().unwrap(), || thread::current().name().map(String::from));
    assert_eq!(join_stolen(|| thread::current().id(), is_worker), (thread::current().id(), true));
    on(&pool, || assert_eq!(join_stolen(|| (), name).1.unwrap(), "own"));
    assert_eq!(run_on(&pool, move || join_stolen(|| (), name).1).unwrap(), "own");
    assert_eq!(join_stolen(|| (), name).1.unwrap(), "threadwell");
}

#[test]
fn leaves_that_all_wait_for_each_other_each_get_a_thread() {
    let all = Counter::new();
    on(&Pool::new(), || assert_eq!(fan_out(0..100, &|_| (all.meet(100), 1).1), 100));
}

#[test]
fn a_closure_that_spins_for_the_other_is_not_left_alone() {
    let (pool, all) = (Pool::new(), Tally::default());
    let leaves = thread::available_parallelism().unwrap().get() + 1;
    finishes(move || {
        on(&pool, || {
            fan_out(0..leaves, &|_| {
                all.add();
                while all.get() < leaves {}
                0
            });
        })
    });
}

#[test]
fn a_fork_gets_its_turn_beside_an_endless_backlog() {
    fn churn(pool: Pool, is_over: &'static AtomicBool) {
        if !is_over.load(SeqCst) {
            pool.clone().submit(move || churn(pool, is_over));
        }
    }
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let pool = Pool::new();
    (0..1000).for_each(|_| churn(pool.clone(), &IS_OVER));
    assert_eq!(pool.join(|| join_stolen(|| 1, || 2), || 3), ((1, 2), 3));
    IS_OVER.store(true, SeqCst);
}

#[test]
fn a_waiter_helps_with_what_its_thief_has_forked() {
    // Both threads are needed, and no third can come.
    let (owner, (thief, helper)) = run_on(&pool_of(2), || {
        let id = || thread::current().id();
        join_stolen(id, || join_stolen(id, id))
    });
    assert!(helper == owner && thief != owner);
}

#[test]
fn a_waiter_runs_no_other_fork_or_callback() {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    let (pool, release, waiting) = (pool_of(2), Gate::new(), Gate::new());
    let waiter = pool.spawn(with!(release, waiting => || {
        IS_INSIDE.set(true);
        join_stolen(|| waiting.open(), || release.pass());
        IS_INSIDE.set(false);
    }));
    waiting.pass();
    let callback = pool.spawn(|| IS_INSIDE.get());
    let ((), fork_was_inside) = pool.join(grace, || IS_INSIDE.get());
    release.open();
    assert!(!fork_was_inside && !callback.join().unwrap() && waiter.join().is_ok());
}

#[test]
fn a_lock_may_be_held_across_a_join() {
    let (total, table) = (Mutex::new(0), OnceLock::new());
    on(&Pool::new(), || {
        fan_out(0..32, &|_| {
            let mut total = total.lock().unwrap();
            *total += join_stolen(|| 1, || 1).0;
            drop(total);
            *table.get_or_init(|| join_stolen(|| (), || fan_out(0..64, &|_| 1)).1)
        });
    });
    assert_eq!((total.into_inner().unwrap(), table.get()), (32, Some(&64)));
}

#[test]
fn both_closures_end_before_a_panic_goes_on_and_the_first_one_s_wins() {
    type Join = fn(&mut (dyn FnMut() + Send), &mut (dyn FnMut() + Send));
    let ways: [Join; 2] = [|a, b| _ = join(a, b), |a, b| _ = join_stolen(a, b)];
    for (way, a_panics, b_panics) in
        ways.into_iter().flat_map(|way| [(way, true, false), (way, false, true), (way, true, true)])
    {
        let ended = Tally::default();
        let side = |panics: bool, text| (drop(Capture(&ended)), panics.then(|| throw(text))).0;
        let text = caught(|| way(&mut || side(a_panics, "a"), &mut || side(b_panics, "b")));
        assert_eq!((text.as_str(), ended.get()), (if a_panics { "a" } else { "b" }, 2));
    }
}

#[test]
fn the_result_of_the_closure_that_did_not_panic_is_dropped_once() {
    let dropped = Tally::default();
    caught(|| join_stolen(|| throw("a"), || Capture(&dropped)));
    caught(|| join_stolen(|| Capture(&dropped), || throw("b")));
    caught(|| join(|| throw("a"), || Capture(&dropped)));
    caught(|| join(|| Capture(&dropped), || throw("b")));
    assert_eq!(dropped.get(), 4);
}

#[test]
fn a_stolen_fork_is_told_of_its_task_s_cancel() {
    let (started, told) = (Gate::new(), Log::new());
    let task = threadwell::spawn(with!(started, told => || {
        join_stolen(|| started.open(), || told.push(cancellation().wait_timeout(PATIENCE)))
    }));
    started.pass();
    task.cancel();
    assert_eq!(told.wait_for(1), [true]);
}

#[test]
fn a_shutdown_does_not_wait_for_an_outsider_which_then_runs_its_own_forks() {
    let (pool, forked, resume) = (Pool::new(), Gate::new(), Gate::new());
    let outsider = background(with!(pool, forked, resume => || {
        pool.join(|| (join_stolen(|| (), || ()), forked.open(), resume.pass(), fan_out(0..1000, &|_| usize::from(is_worker()))).3, || ()).0
    }));
    forked.pass();
    finishes(move || pool.shutdown().unwrap());
    resume.open();
    assert_eq!(outsider.finish(), 0);
}

#[test]
fn a_shutdown_lets_a_thief_run_the_fork_that_an_outsider_is_waiting_for() {
    let (pool, forked) = (pool_of(1), Gate::new());
    let busy = saturate(&pool);
    let outsider = background(with!(pool, forked => || {
        let ran = Gate::new();
        pool.join(|| (forked.open(), ran.pass(), 1).2, || (ran.open(), 2).1)
    }));
    forked.pass();
    let shutdown = background(move || pool.shutdown());
    shutdown.assert_blocked();
    busy.open();
    assert_eq!((outsider.finish(), shutdown.finish().is_ok()), ((1, 2), true));
}

#[test]
fn outsiders_that_block_after_their_forks_were_stolen_keep_no_thief_away() {
    let (pool, blocked, release) =
        (Pool::builder().starvation_backstop(false).build().unwrap(), Counter::new(), Gate::new());
    let cores = thread::available_parallelism().unwrap().get();
    let outsider = || {
        background(with!(pool, blocked, release => || {
            on(&pool, || (join_stolen(|| (), grace), blocked.add(), release.pass()).2)
        }))
    };
    let outsiders = Vec::from_iter((0..cores).map(|_| outsider()));
    blocked.wait_for(cores);
    assert_eq!(pool.join(|| join_stolen(|| 1, || 2), || ()).0, (1, 2));
    release.open();
    outsiders.into_iter().for_each(Background::finish);
}

#[test]
fn a_long_list_is_walked_on_either_side() {
    fn depth(left: usize, in_first: bool) -> usize {
        let rest = |is_mine: bool| if is_mine && left > 0 { depth(left - 1, in_first) } else { 0 };
        let (a, b) = join(|| rest(in_first), || rest(!in_first));
        a + b + 1
    }
    assert_eq!(run_on(&Pool::new(), || [depth(1000, true), depth(1000, false)]), [1001; 2]);
}

#[test]
fn a_stolen_fork_cannot_wait_for_the_object_or_the_group_of_its_callback() {
    let (pool, group, (tell, told)) = (Pool::new(), threadwell::CleanupGroup::new(), std::sync::mpsc::channel());
    let theirs = group.clone();
    let work = threadwell::Work::new(&pool.environment().group(&group), move |cx| {
        let work: &threadwell::Work = cx;
        tell.send(join_stolen(|| (), || [work.join(), work.cancel(), theirs.drain()]).1).unwrap();
    });
    work.submit();
    assert!(told.recv().unwrap().iter().all(|result| matches!(result, Err(threadwell::Error::WouldDeadlock))));
    group.drain().unwrap();
}
