//! GROUP-1 to GROUP-9. Timers, waits and I/O as members (GROUP-4, GROUP-8) are tested with their kind.

use crate::*;
use std::sync::mpsc;
use std::thread;

/// A group, an environment that names it, and the count of its cancel callback.
fn grouped(pool: &Pool) -> (CleanupGroup, Environment, Counter) {
    let (group, cancelled) = (CleanupGroup::new(), Counter::new());
    let environment = pool.environment().group(&group).on_cancel(with!(cancelled => |_| cancelled.add()));
    (group, environment, cancelled)
}

/// Returns once a cancel on another thread has reached `member`.
fn await_cancel_of(member: &Work) {
    eventually("the cancel has begun", || !member.submit());
}

#[test]
fn group_1_a_release_closes_the_members_and_nothing_else() {
    on_narrow_and_wide(|pool| {
        let (gate, (group, environment, _), (_other_group, other, _)) =
            (saturate(&pool), grouped(&pool), grouped(&pool));
        assert!(group.is_empty());
        let [member, stranger, ungrouped] = [&environment, &other, &pool.environment()].map(counting);
        environment.submit(|| ());
        assert_eq!(group.len(), 2);

        [&member, &stranger, &ungrouped].iter().for_each(|(work, _)| submit_times(work, 1));
        group.cancel().unwrap();
        assert_eq!([&member, &stranger, &ungrouped].map(|(work, _)| work.submit()), [false, true, true]);
        gate.open();
        pool.shutdown().unwrap();
        assert_eq!([member, stranger, ungrouped].map(|(_, runs)| runs.get()), [0, 2, 2]);
    });
}

#[test]
fn group_1_members_may_be_in_several_pools_and_leave_when_done() {
    let (group, runs) = (CleanupGroup::new(), Counter::new());
    for pool in [serial_pool(), Pool::new(), Pool::global().clone()] {
        (0..100).for_each(|_| pool.environment().group(&group).submit(with!(runs => || runs.add())));
    }
    eventually("the group is empty", || group.is_empty());
    assert_eq!(runs.get(), 300);
}

#[test]
fn group_2_drain_awaits_everything_and_cancels_nothing() {
    on_narrow_and_wide(|pool| {
        let ((group, environment, cancelled), closed, one_offs) = (grouped(&pool), Counter::new(), Counter::new());
        let environment = environment.on_group_close(with!(closed => || closed.add()));
        let ((work, gate, started), _idle) = (running(&environment), counting(&environment));
        submit_times(&work, 9);
        (0..5).for_each(|_| environment.submit(with!(one_offs => || one_offs.add())));
        let drain = background(move || group.drain());
        drain.assert_blocked();
        gate.open();
        drain.finish().unwrap();
        assert_eq!((started.get(), one_offs.get(), cancelled.get(), closed.get()), (10, 5, 0, 2));
        assert!(!work.submit());
    });
}

#[test]
fn group_2_drain_awaits_what_members_submit_meanwhile() {
    fn tree(environment: Environment, depth: usize, leaves: Counter) {
        if depth == 0 {
            return leaves.add();
        }
        (0..2).for_each(|_| environment.submit(with!(environment, leaves => || tree(environment, depth - 1, leaves))));
    }
    in_each_kind_of_group(|_, group, environment| {
        let leaves = Counter::new();
        let (earlier, relayed) = counting(&environment);
        let later = Work::new(&environment, move |_| submit_times(&earlier, 1));
        submit_times(&later, 500);
        tree(environment, 10, leaves.clone());
        group.drain().unwrap();
        assert_eq!((leaves.get(), relayed.get()), (1024, 500));
    });
}

#[test]
fn group_3_cancel_needs_no_thread_and_drops_the_closures() {
    in_each_kind_of_group(|pool, group, environment| {
        let (gate, drops) = (saturate(&pool), Counter::new());
        let (work, runs) = counting(&environment);
        submit_times(&work, 100);
        for _ in 0..10 {
            let capture = drops.on_drop();
            environment.submit(with!(runs => || {
                capture.capture();
                runs.add();
            }));
        }
        assert_eq!(group.len(), 11);
        group.cancel().unwrap();
        assert_eq!((drops.get(), group.len()), (10, 0));
        gate.open();
        pool.shutdown().unwrap();
        assert_eq!(runs.get(), 0);
    });
}

#[test]
fn group_3_every_member_is_cancelled_before_any_is_awaited() {
    let pool = serial_pool();
    let (group, environment, _) = grouped(&pool);
    let ((_first, gate, _), (second, runs)) = (running(&environment), counting(&environment));
    let cancel = background(move || group.cancel());
    await_cancel_of(&second);
    second.join().unwrap();
    cancel.assert_blocked();
    gate.open();
    cancel.finish().unwrap();
    assert_eq!(runs.get(), 0);
}

#[test]
fn group_3_a_running_member_may_be_waiting_for_a_discarded_closure_to_be_dropped() {
    in_each_kind_of_group(|pool, group, environment| {
        let (others, started, (sender, receiver)) =
            (occupy(&pool, pool.max_threads() - 1), Counter::new(), mpsc::channel());
        environment.submit(with!(started => || {
            started.add();
            receiver.recv().ok();
        }));
        started.wait_for(1);
        environment.submit(move || sender.send(()).unwrap());
        group.cancel().unwrap();
        others.open();
    });
}

#[test]
fn group_3_what_is_submitted_during_the_cancel_is_dropped_at_once() {
    in_each_kind_of_group(|_, group, environment| {
        let ((probe, _), log) = (counting(&environment), Log::new());
        environment.submit(with!(environment, log => || {
            log.push("started");
            await_cancel_of(&probe);
            let (sender, receiver) = mpsc::channel();
            environment.submit(move || sender.send("ran").unwrap());
            log.push(receiver.recv().unwrap_or("dropped"));
        }));
        log.wait_for(1);
        group.cancel().unwrap();
        assert_eq!(log.take(), ["dropped"]);
    });
}

#[test]
fn group_3_cancel_ends_members_that_submit_for_ever() {
    fn again(environment: Environment) {
        environment.submit(with!(environment => || again(environment)));
    }
    in_each_kind_of_group(|pool, group, environment| {
        let runs = Counter::new();
        let work = Work::new(&environment, with!(runs => |cx| _ = (runs.add(), cx.submit())));
        work.submit();
        again(environment);
        runs.wait_for(100);
        group.cancel().unwrap();
        pool.shutdown().unwrap();
    });
}

#[test]
fn group_5_the_cancel_callback_runs_for_open_members_and_discarded_one_offs() {
    let (pool, log, group, gate) = (serial_pool(), Log::new(), CleanupGroup::new(), Gate::new());
    let named = |name| pool.environment().group(&group).on_cancel(with!(log => |_| log.push(name)));
    named("finished one-off").submit(|| ());
    let [_never, done, backlogged] = ["never submitted", "done", "backlogged"].map(|name| counting(&named(name)).0);
    done.submit();
    done.join().unwrap();
    Work::new(&named("detached"), |_| ()).detach();
    named("started one-off").submit(with!(log, gate => || {
        log.push("started");
        gate.pass();
    }));
    log.wait_for(1);
    submit_times(&backlogged, 100);
    (0..2).for_each(|_| named("queued one-off").submit(|| ()));

    let cancel = background(with!(group => || group.cancel()));
    await_cancel_of(&backlogged);
    backlogged.join().unwrap();
    cancel.assert_blocked();
    gate.open();
    cancel.finish().unwrap();
    let mut called = log.take();
    called.sort();
    assert_eq!(called, ["backlogged", "detached", "done", "never submitted", "queued one-off", "queued one-off"]);
}

#[test]
fn group_6_it_runs_on_the_cancelling_thread_with_the_context_after_the_member_s_callbacks() {
    let (group, log) = (CleanupGroup::new(), Log::new());
    let without = Pool::new().environment().group(&group);
    let note =
        with!(log => |context: &dyn std::any::Any| log.push((thread::current().id(), context.downcast_ref().copied())));
    let ((_member, gate, _), _silent) = (running(&without.clone().on_cancel(note)), counting(&without));
    let cancel = background(move || group.cancel_with(&7_u32).map(|()| thread::current().id()));
    cancel.assert_blocked();
    assert_eq!(log.take(), []);
    gate.open();
    let canceller = cancel.finish().unwrap();
    assert_eq!(log.take(), [(canceller, Some(7_u32))]);
}

#[test]
fn group_7_a_closed_member_gets_no_cancel_callback_but_is_still_discarded_or_awaited() {
    on_narrow_and_wide(|pool| {
        let (gate, (group, environment, cancelled)) = (saturate(&pool), grouped(&pool));
        let closed_with_backlog = || {
            let (work, runs) = counting(&environment);
            submit_times(&work, 5);
            runs
        };
        let discarded = closed_with_backlog();
        group.cancel().unwrap();
        let awaited = closed_with_backlog();
        let drain = background(move || group.drain());
        drain.assert_blocked();
        gate.open();
        drain.finish().unwrap();
        assert_eq!((discarded.get(), awaited.get(), cancelled.get()), (0, 5, 0));
    });
}

#[test]
fn group_7_a_member_may_close_itself_during_the_release() {
    let (slot, started) = (Slot::default(), Counter::new());
    let (group, environment, cancelled) = grouped(&serial_pool());
    let work = Work::new(
        &environment,
        with!(slot, started => |cx| {
            started.add();
            await_cancel_of(cx);
            drop(take(&slot));
        }),
    );
    submit_from_slot(&slot, work);
    started.wait_for(1);
    finishes(move || group.cancel()).unwrap();
    assert_eq!((take(&slot).is_none(), cancelled.get()), (true, 0));
}

#[test]
fn group_9_a_group_can_be_refilled() {
    on_narrow_and_wide(|pool| {
        let (group, environment, cancelled) = grouped(&pool);
        for round in 1..=20 {
            let (work, runs) = counting(&environment);
            submit_times(&work, 10);
            group.drain().unwrap();
            let _idle = counting(&environment);
            group.cancel().unwrap();
            group.cancel().unwrap();
            assert_eq!((runs.get(), cancelled.get(), group.len()), (10, round, 0));
        }
    });
}

#[test]
fn dropping_a_group_cancels_nothing_and_leaks_nothing() {
    on_narrow_and_wide(|pool| {
        let (gate, (group, environment, cancelled), freed) = (saturate(&pool), grouped(&pool), Counter::new());
        let environment = environment.keep_alive(freed.on_drop());
        let (work, runs) = counting(&environment);
        Work::new(&environment, |_| ()).detach();
        work.submit();
        drop(group);
        work.submit();
        environment.submit(with!(runs => || runs.add()));
        drop((work, environment));
        gate.open();
        freed.wait_for(1);
        assert_eq!((runs.get(), cancelled.get()), (3, 0));
    });
}

#[test]
fn one_offs_in_a_group_overlap_take_actions_and_survive_a_panic() {
    in_each_kind_of_group(|pool, group, environment| {
        for _ in 0..2 {
            environment.submit(|| std::panic::resume_unwind(Box::new(())));
            let left = submit_party(&environment, pool.max_threads());
            environment.submit_with(with!(left => |cx| {
                cx.disassociate();
                cx.defer(move || {
                    grace();
                    left.add();
                });
            }));
            group.drain().unwrap();
            assert_eq!(left.get(), pool.max_threads() + 1);
        }
    });
}

#[test]
fn members_are_cancelled_in_the_order_of_joining_after_most_others_have_left() {
    let (pool, group, (tell, told)) = (Pool::new(), CleanupGroup::new(), mpsc::channel());
    let member = |number: u32| {
        let tell = tell.clone();
        let environment = pool.environment().group(&group).on_cancel(move |_| tell.send(number).unwrap());
        (number, Work::new(&environment, |_| ()))
    };
    let mut works: Vec<_> = (0..1000).map(member).collect();
    works.retain(|(number, _)| number % 10 == 0);
    works.retain(|(number, _)| number % 100 == 0);
    assert_eq!(group.len(), 10);
    group.cancel().unwrap();
    assert!(told.try_iter().eq((0..1000).step_by(100)) && group.is_empty());
}
