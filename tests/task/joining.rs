use crate::{common::*, outcome, plugged, with};
use std::time::Duration;
use threadwell::{Error, Pool, Task};

#[test]
fn each_handle_gets_its_own_result() {
    let tasks: Vec<_> = (0..20_000).map(|n| threadwell::spawn(move || Box::new(n))).collect();
    assert!(tasks.into_iter().map(|task| *task.join().unwrap()).eq(0..20_000));
}

#[test]
fn a_join_that_times_out_can_be_repeated() {
    let gate = Gate::new();
    let mut task = threadwell::spawn(with!(gate => || (gate.pass(), 7).1));
    for timeout in [Duration::ZERO, Duration::from_millis(5)] {
        let start = std::time::Instant::now();
        assert!(matches!(task.join_timeout(timeout), Err(Error::TimedOut)));
        assert!(start.elapsed() >= timeout && !task.is_finished());
    }
    gate.open();
    assert_eq!(finishes(move || task.join_timeout(Duration::MAX)).unwrap(), 7);
}

#[test]
fn a_panic_reaches_the_join_and_the_handler() {
    let handled = Counter::new();
    let pool = Pool::builder().on_panic(with!(handled => |_| handled.add())).build().unwrap();
    let error = outcome(pool.spawn(|| panic!("task {}", 7))).unwrap_err();
    assert!(matches!(&error, Error::Panicked { message } if message == "task 7"), "{error:?}");
    assert_eq!(handled.get(), 1);
}

#[test]
fn a_task_outlives_its_handle_and_its_result_is_dropped() {
    let ((pool, gate), dropped) = (plugged(Pool::builder()), Counter::new());
    drop(pool.spawn(with!(dropped => || dropped.on_drop())));
    let kept = pool.spawn(with!(dropped => || dropped.on_drop()));
    gate.open();
    pool.shutdown().unwrap();
    assert_eq!(dropped.get(), 1);
    drop(kept);
    assert_eq!(dropped.get(), 2);
}

#[test]
fn tasks_may_join_each_other_deeply() {
    fn chain(depth: u32) -> u32 {
        if depth == 0 { 0 } else { threadwell::spawn(move || chain(depth - 1)).join().unwrap() + 1 }
    }
    assert_eq!(finishes(|| chain(50)), 50);
}

#[test]
fn joining_oneself_is_an_error() {
    let ((send, receive), seen) = (std::sync::mpsc::channel::<Task<()>>(), Log::new());
    send.send(threadwell::spawn(with!(seen => || seen.push(receive.recv().unwrap().join())))).unwrap();
    assert!(matches!(seen.wait_for(1)[..], [Err(Error::WouldDeadlock)]));
}

#[test]
fn joining_a_task_from_its_own_scope_on_another_thread_is_an_error() {
    let ((send, receive), seen) = (std::sync::mpsc::channel::<Task<()>>(), Log::new());
    let task = threadwell::spawn(with!(seen => || {
        let (itself, (tell, told)) = (receive.recv().unwrap(), std::sync::mpsc::channel());
        threadwell::scope(|s| {
            s.submit(move || tell.send(itself.join()).unwrap());
            // This thread stays in the body, so another runs the callback.
            seen.push(told.recv().unwrap());
        });
    }));
    send.send(task).unwrap();
    assert!(matches!(seen.wait_for(1)[..], [Err(Error::WouldDeadlock)]));
}

#[test]
fn a_pool_that_has_been_shut_down_cancels() {
    let pool = Pool::new();
    pool.shutdown().unwrap();
    assert!(matches!(outcome(pool.spawn(|| ())), Err(Error::Cancelled)));
    assert!(matches!(outcome(pool.spawn_future(async {})), Err(Error::Cancelled)));
}
