use crate::{common::*, outcome, with};
use smol::future::{block_on, poll_once, yield_now};
use std::time::{Duration, Instant, SystemTime};
use threadwell::{Error, Event, Outcome, Pool, RecursiveMutex, Semaphore, sleep};

const HOUR: Duration = Duration::from_secs(3600);

fn serial() -> Pool {
    Pool::builder().max_threads(1).build().unwrap()
}

#[test]
fn sleeps_hold_no_thread_and_are_never_early() {
    let (pool, delay) = (serial(), Duration::from_millis(20));
    let nap = move || async move {
        let start = Instant::now();
        sleep(delay).await;
        start.elapsed()
    };
    // One after another, they would outlast the test's patience.
    let tasks: Vec<_> = (0..2000).map(|_| pool.spawn_future(nap())).collect();
    assert!(finishes(move || tasks.into_iter().all(|task| task.join().unwrap() >= delay)));
}

#[test]
fn a_sleep_is_a_timer_of_the_pool_that_polls_it() {
    let ((pool, clock), tomorrow) = (manual_pool(), SystemTime::now() + 24 * HOUR);
    let (task, endless) = (pool.spawn_future(sleep(tomorrow)), pool.spawn_future(sleep(Duration::MAX)));
    eventually("both are armed", || pool.stats().timers_armed == 2);
    clock.set_system_time(tomorrow);
    outcome(task).unwrap();
    endless.cancel();
    assert!(matches!(outcome(endless), Err(Error::Cancelled)));
    assert_eq!(pool.stats().timers_armed, 0);
}

#[test]
fn a_future_keeps_a_dropped_pool_at_work() {
    let task = Pool::new().spawn_future(async {
        for _ in 0..5 {
            sleep(Duration::from_millis(1)).await;
        }
        7
    });
    assert_eq!(outcome(task).unwrap(), 7);
}

#[test]
fn futures_may_block_on_each_other() {
    let (pool, barrier) = (Pool::new(), Counter::new());
    let meet = |barrier: Counter| async move { (yield_now().await, barrier.meet(40)) };
    let tasks: Vec<_> = (0..40).map(|_| pool.spawn_future(meet(barrier.clone()))).collect();
    assert!(tasks.into_iter().all(|task| outcome(task).is_ok()));
}

#[test]
fn a_future_that_keeps_yielding_starves_no_other() {
    let pool = Pool::builder().max_threads(2).build().unwrap();
    let spin = || async {
        loop {
            yield_now().await;
        }
    };
    let spinners: Vec<threadwell::Task<()>> = (0..4).map(|_| pool.spawn_future(spin())).collect();
    outcome(pool.spawn_future(sleep(Duration::from_millis(1)))).unwrap();
    spinners.iter().for_each(|task| _ = task.cancel());
    assert!(spinners.into_iter().all(|task| matches!(outcome(task), Err(Error::Cancelled))));
}

#[test]
fn two_futures_take_turns_through_events_on_one_thread() {
    let (pool, ping, pong) = (serial(), Event::auto_reset(), Event::auto_reset());
    let player = |mine: Event, theirs: Event| async move {
        for _ in 0..2000 {
            mine.wait_async().await;
            theirs.set();
        }
    };
    let tasks = [player(ping.clone(), pong.clone()), player(pong, ping.clone())].map(|game| pool.spawn_future(game));
    ping.set();
    assert!(tasks.into_iter().all(|task| outcome(task).is_ok()));
}

#[test]
fn a_wait_that_is_dropped_puts_its_signal_back() {
    let (event, semaphore) = (Event::auto_reset(), Semaphore::new(0, 5).unwrap());
    let mut waits = [event.as_ref(), semaphore.as_ref()].map(|object| Box::pin(object.wait_async(None)));
    assert!(waits.iter_mut().all(|wait| block_on(poll_once(wait)).is_none()));
    event.set();
    semaphore.release(1).unwrap();
    assert!(!event.is_set() && semaphore.available() == 0);
    drop(waits);
    eventually("both are back", || event.is_set() && semaphore.available() == 1);
    block_on(semaphore.acquire_async());
    assert_eq!(semaphore.available(), 0);
}

#[test]
fn a_wait_times_out_and_a_mutex_is_refused() {
    let waited = block_on(Event::auto_reset().as_ref().wait_async(Duration::from_millis(1)));
    assert_eq!(waited.unwrap(), Outcome::TimedOut);
    assert!(matches!(block_on(RecursiveMutex::new().as_ref().wait_async(None)), Err(Error::AwaitedMutex)));
}

#[cfg(unix)]
#[test]
fn a_descriptor_can_be_awaited() {
    use std::io::Write;
    let (pool, (reader, mut writer)) = (Pool::new(), std::io::pipe().unwrap());
    let task = pool.spawn_future(async { threadwell::Watched::new(reader).readable().wait_async(None).await });
    eventually("it waits", || pool.stats().waits_armed == 1);
    writer.write_all(b"x").unwrap();
    assert_eq!(outcome(task).unwrap().unwrap(), Outcome::Signalled);
}

#[test]
fn a_cancel_that_races_the_first_suspension_is_not_missed() {
    let pool = Pool::new();
    for round in 0..3000 {
        let task = pool.spawn_future(std::future::pending::<()>());
        (0..round % 300).for_each(|_| std::hint::spin_loop());
        task.cancel();
        assert!(matches!(outcome(task), Err(Error::Cancelled)));
    }
}

#[test]
fn a_cancelled_future_is_dropped_before_its_join_returns() {
    let (pool, dropped) = (Pool::new(), Counter::new());
    let capture = dropped.on_drop();
    let task = pool.spawn_future(async move { (sleep(HOUR).await, capture.capture()) });
    eventually("it sleeps", || pool.stats().timers_armed == 1);
    assert!(!task.cancel());
    assert!(matches!(outcome(task), Err(Error::Cancelled)));
    assert_eq!(dropped.get(), 1);
}

#[test]
fn a_shutdown_cancels_suspended_futures() {
    let (pool, dropped) = (Pool::new(), Counter::new());
    let [first, second] = [dropped.on_drop(), dropped.on_drop()];
    let sleeper = pool.spawn_future(async move { (sleep(HOUR).await, first.capture()) });
    drop(pool.spawn_future(async move { (std::future::pending::<()>().await, second.capture()) }));
    pool.shutdown().unwrap();
    assert_eq!(dropped.get(), 2);
    assert!(matches!(outcome(sleeper), Err(Error::Cancelled)));
}

#[test]
fn panics_in_polls_destructors_and_unwanted_results_are_caught() {
    let handled = Counter::new();
    let pool = Pool::builder().on_panic(with!(handled => |_| handled.add())).build().unwrap();
    let polled = outcome(pool.spawn_future(async {
        yield_now().await;
        panic!("poll")
    }));
    assert!(matches!(polled, Err(Error::Panicked { message }) if message == "poll"));

    let bomb = OnDrop::new(|| panic!("destructor"));
    let task = pool.spawn_future(async move { (sleep(HOUR).await, bomb.capture()) });
    eventually("it sleeps", || pool.stats().timers_armed == 1);
    task.cancel();
    assert!(matches!(outcome(task), Err(Error::Cancelled)));

    let go = Event::auto_reset();
    let theirs = go.clone();
    drop(pool.spawn_future(async move { (theirs.wait_async().await, OnDrop::new(|| panic!("result"))) }));
    go.set();
    handled.wait_for(3);
}

#[test]
fn a_shutdown_frees_a_callback_that_joins_a_suspended_future() {
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        let (pool, joining) = (Pool::new(), Counter::new());
        let sleeper = pool.spawn_future(sleep(HOUR));
        eventually("it sleeps", || pool.stats().timers_armed == 1);
        let joiner = pool.spawn(with!(joining => || {
            joining.add();
            sleeper.join()
        }));
        joining.wait_for(1);
        finishes(move || shut_down(&pool)).unwrap();
        assert!(matches!(outcome(joiner), Ok(Err(Error::Cancelled))));
    }
}

#[test]
fn a_shutdown_lets_a_future_outwait_a_blocked_task() {
    let (pool, gate, awaiting) = (Pool::new(), Gate::new(), Counter::new());
    let blocked = pool.spawn(with!(gate => || gate.pass()));
    let future = pool.spawn_future(with!(awaiting => || async move { (awaiting.add(), blocked.await).1 })());
    awaiting.wait_for(1);
    let shutdown = background(move || pool.shutdown());
    (0..10).for_each(|_| shutdown.assert_blocked());
    gate.open();
    shutdown.finish().unwrap();
    assert!(matches!(outcome(future), Ok(Ok(()))));
}

#[test]
fn a_shutdown_drops_a_long_chain_of_futures_without_recursion() {
    // An overflow of the stack would end the process.
    in_own_process(|| {
        let (pool, polled, drops) = (serial(), Counter::new(), Counter::new());
        let mut last = pool.spawn_future(sleep(HOUR));
        for _ in 0..20_000 {
            let (polled, capture) = (polled.clone(), drops.on_drop());
            last = pool.spawn_future(async move {
                polled.add();
                _ = last.await;
                capture.capture();
            });
        }
        polled.wait_for(20_000);
        finishes(move || pool.shutdown()).unwrap();
        assert_eq!(drops.get(), 20_000);
    });
}

#[test]
fn a_shutdown_never_drops_a_future_inside_wake() {
    thread_local!(static IS_WAKING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    for shut_down in [Pool::shutdown, Pool::shutdown_now] {
        let (pool, polled, drops) = (serial(), Counter::new(), Log::new());
        let wakers = Log::<std::task::Waker>::new();
        // As the ends of a channel do, perhaps under its lock, each wakes the others as it is dropped.
        for _ in 0..3 {
            let capture = OnDrop::new(with!(wakers, drops => || {
                drops.push(IS_WAKING.replace(true));
                wakers.take().into_iter().for_each(std::task::Waker::wake);
                IS_WAKING.set(false);
            }));
            drop(pool.spawn_future(std::future::poll_fn(with!(wakers, polled => |cx| {
                capture.capture();
                wakers.push(cx.waker().clone());
                polled.add();
                std::task::Poll::<()>::Pending
            }))));
        }
        polled.wait_for(3);
        finishes(move || shut_down(&pool)).unwrap();
        assert_eq!(drops.take(), [false; 3]);
    }
}

#[test]
fn a_shutdown_drops_a_suspended_future_that_owns_what_a_callback_waits_for() {
    let (pool, (sender, receiver)) = (threadwell::Pool::new(), std::sync::mpsc::channel::<()>());
    let future = pool.spawn_future(async move { (std::future::pending::<()>().await, drop(sender)) });
    let consumer = pool.spawn(move || receiver.iter().count());
    finishes(move || pool.shutdown().unwrap());
    assert!(matches!((future.join(), consumer.join()), (Err(threadwell::Error::Cancelled), Ok(0))));
}

#[test]
fn a_future_that_a_cancel_does_not_keep_from_starting_is_polled() {
    let pool = Pool::new();
    for turn in 0..20_000 {
        let task = pool.spawn_future(async {});
        (0..turn % 32).for_each(|_| std::hint::spin_loop());
        let was_kept_from_starting = task.cancel();
        assert_eq!(task.join().is_err(), was_kept_from_starting, "in turn {turn}");
    }
}
