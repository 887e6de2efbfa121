use crate::{Capture, Finally, Tally, caught, common::*, with};
use threadwell::{Error, Pool, Scope};

fn at_most(threads: usize) -> Pool {
    Pool::builder().max_threads(threads).starvation_backstop(false).build().unwrap()
}

fn fibonacci(pool: &Pool, n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let mut parts = Box::new((0, 0));
    let (a, b) = &mut *parts;
    pool.scope(|s| {
        s.submit(|| *a = fibonacci(pool, n - 1));
        s.submit(|| *b = fibonacci(pool, n - 2));
    });
    parts.0 + parts.1
}

/// Runs `code` on every thread that the pool may have, all at once.
fn on_every_thread<T: Send + 'static>(pool: &Pool, code: fn(&Pool) -> T) -> Vec<T> {
    let (threads, arrived, results) = (pool.max_threads(), Counter::new(), Log::new());
    for _ in 0..threads {
        pool.submit(with!(pool, arrived, results => || {
            arrived.meet(threads);
            results.push(code(&pool));
        }));
    }
    results.wait_for(threads)
}

#[test]
fn callbacks_submit_a_tree() {
    fn node<'scope>(s: &'scope Scope<'scope, '_>, depth: u32, nodes: &'scope Tally) {
        nodes.add();
        (0..2).filter(|_| depth > 0).for_each(|_| s.submit(move || node(s, depth - 1, nodes)));
    }
    let (pool, nodes) = (Pool::new(), Tally::default());
    pool.scope(|s| node(s, 13, &nodes));
    assert_eq!(nodes.get(), (1 << 14) - 1);
    pool.scope(|outer| outer.submit(|| pool.scope(|s| node(s, 13, &nodes))));
    assert_eq!(nodes.get(), 2 * ((1 << 14) - 1));
}

#[test]
fn recursion_needs_no_more_than_two_threads() {
    for threads in [2, 3, 500] {
        assert_eq!(finishes(move || fibonacci(&at_most(threads), 20)), 6765);
    }
}

#[test]
fn every_thread_may_open_a_scope() {
    assert_eq!(on_every_thread(&at_most(4), |pool| fibonacci(pool, 12)), [144; 4]);
}

#[test]
fn an_inner_scope_may_submit_to_an_outer_one() {
    let (pool, ran) = (at_most(2), Tally::default());
    pool.scope(|outer| {
        for _ in 0..50 {
            outer.submit(|| {
                pool.scope(|inner| {
                    inner.submit(|| outer.submit(|| ran.add()));
                    inner.submit(|| ran.add());
                    outer.submit(|| ran.add());
                })
            });
        }
    });
    assert_eq!(ran.get(), 150);
}

#[test]
fn an_owner_leaves_unscoped_callbacks_to_other_threads() {
    let (pool, scope_ended, done) = (Pool::new(), Gate::new(), Gate::new());
    pool.submit(with!(pool, done => || {
        pool.scope(|s| {
            s.submit(|| ());
            pool.submit(with!(scope_ended => || (scope_ended.pass(), done.open()).1));
        });
        scope_ended.open();
    }));
    done.pass();
}

#[test]
fn at_the_maximum_an_owner_runs_its_callbacks_whatever_it_submits_after_them() {
    let ran = on_every_thread(&at_most(3), |pool| {
        let ran = Tally::default();
        pool.scope(|s| {
            s.submit(|| ran.add());
            pool.submit(|| ());
        });
        ran.get()
    });
    assert_eq!(ran, [1; 3]);
}

#[test]
fn an_owner_reaches_its_callbacks_under_other_jobs_while_the_other_threads_are_blocked() {
    let pool = at_most(2);
    let gate = occupy(&pool, 1);
    let owner = with!(pool, gate => || {
        let ran = Tally::default();
        let other_job = || pool.submit(with!(gate => || gate.pass()));
        pool.scope(|s| {
            for _ in 0..10 {
                s.submit(|| {
                    s.submit(|| ran.add());
                    other_job();
                });
                other_job();
            }
        });
        ran.get()
    });
    assert_eq!(run_on(&pool, owner), 10);
    gate.open();
}

#[test]
fn an_owner_reaches_its_callbacks_in_the_queues_of_a_thief_that_is_blocked() {
    let pool = at_most(2);
    let owner = with!(pool => || {
        let (stolen, ran) = (Gate::new(), Counter::new());
        pool.scope(|s| {
            s.submit(|| {
                for _ in 0..10 {
                    s.submit(|| ran.add());
                    pool.submit(with!(ran => || ran.wait_for(10)));
                }
                stolen.open();
                ran.wait_for(10);
            });
            stolen.pass();
        });
        ran.get()
    });
    assert_eq!(run_on(&pool, owner), 10);
}

#[test]
fn a_serial_pool_refuses_a_scope_from_its_own_callback() {
    let pool = at_most(1);
    let outcome = on_every_thread(&pool, |pool| pool.try_scope(|_| unreachable!()));
    assert!(matches!(outcome[..], [Err::<(), _>(Error::NoThreadForScope { maximum: 1 })]));
    let message = on_every_thread(&pool, |pool| caught(|| pool.scope(|_| ())));
    assert!(message[0].contains("the pool's maximum is 1"), "{message:?}");
}

#[test]
fn objects_that_no_thread_can_serve_are_an_error_not_a_deadlock() {
    let outcomes = on_every_thread(&at_most(3), |pool| {
        let (ran, dropped) = (Tally::default(), Tally::default());
        let (ran, capture) = (&ran, Capture(&dropped));
        let outcome = pool.try_scope(|s| s.work(move |_| (capture.capture(), ran.add()).1).submit());
        (outcome, ran.get(), dropped.get())
    });
    let failed =
        outcomes.iter().filter(|end| matches!(end, (Err(Error::NoThreadForScope { maximum: 3 }), 0, 1))).count();
    let served = outcomes.iter().filter(|end| matches!(end, (Ok(true), 1, 1))).count();
    assert!(failed >= 1 && failed + served == 3, "{outcomes:?}");
}

#[test]
fn what_a_destructor_submits_and_no_thread_can_serve_is_an_error_too() {
    static DROPPING: std::sync::Barrier = std::sync::Barrier::new(2);
    let outcomes = on_every_thread(&at_most(2), |pool| {
        let younger = std::sync::OnceLock::<threadwell::Work>::new();
        pool.try_scope(|s| {
            let finally = Finally(|| _ = (DROPPING.wait(), younger.get().unwrap().submit()));
            s.work(move |_| _ = &finally).detach();
            younger.set(s.work(|_| ())).unwrap();
        })
    });
    assert!(outcomes.iter().any(|end| matches!(end, Err(Error::NoThreadForScope { maximum: 2 }))), "{outcomes:?}");
}

#[test]
fn at_the_maximum_an_owner_runs_what_an_outside_thread_submitted() {
    let outcomes = on_every_thread(&at_most(2), |pool| {
        let ran = Tally::default();
        pool.scope(|s| std::thread::scope(|threads| _ = threads.spawn(|| s.submit(|| ran.add()))));
        ran.get()
    });
    assert_eq!(outcomes, [1; 2]);
}

#[test]
fn a_busy_pool_at_its_maximum_is_no_error() {
    let (pool, gate, started) = (at_most(2), Gate::new(), Gate::new());
    pool.submit(with!(gate, started => || (started.open(), gate.pass()).1));
    started.pass();
    let scope = background(move || pool.spawn(with!(pool => || pool.try_scope(|s| s.work(|_| ()).submit()))).join());
    scope.assert_blocked();
    gate.open();
    assert!(matches!(scope.finish(), Ok(Ok(true))));
}

#[test]
fn a_recursion_may_be_deeper_than_one_stack() {
    fn submitted(pool: &Pool, levels: usize) -> usize {
        let mut depth = 0;
        pool.scope(|s| (levels > 0).then(|| s.submit(|| depth = submitted(pool, levels - 1) + 1)));
        depth
    }
    fn spawned(pool: &Pool, levels: usize) -> usize {
        if levels == 0 { 0 } else { pool.scope(|s| s.spawn(|| spawned(pool, levels - 1)).join().unwrap() + 1) }
    }
    for recursion in [submitted, spawned] {
        let pool = Pool::builder().stack_size(512 << 10).build().unwrap();
        assert_eq!(finishes(move || recursion(&pool, 3000)), 3000);
    }
}

#[test]
fn an_owner_that_is_deep_in_its_stack_runs_its_callbacks_if_nobody_else_can() {
    fn descend(pool: &Pool, levels: usize) -> u32 {
        // Too large for AddressSanitizer to move off the stack.
        let frame = [0_u8; 100 << 10];
        let below = if levels == 1 {
            fibonacci(pool, 5) + pool.scope(|s| s.spawn(|| 1).join().unwrap())
        } else {
            descend(pool, levels - 1)
        };
        below + u32::from(std::hint::black_box(&frame)[0])
    }
    let pool = Pool::builder().max_threads(2).stack_size(1 << 20).build().unwrap();
    let gate = occupy(&pool, 1);
    assert_eq!(run_on(&pool, with!(pool => || descend(&pool, 6))), 6);
    gate.open();
}
