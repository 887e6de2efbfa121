//! Join, cancel, close, groups and shutdown (IO-6 to IO-8, GROUP-8).

use crate::support::*;
use crate::with;
use std::sync::{Arc, Mutex};
use threadwell::{CleanupGroup, Error, Priority};

#[track_caller]
fn assert_closed(mut far: Socket) {
    assert_eq!(far.read(&mut [0]).unwrap(), 0);
}

/// On Windows the pair is a TCP connection, which is then reset. Wine does that only at times.
#[track_caller]
fn assert_closed_after_a_refused_write(mut far: Socket) {
    match far.read(&mut [0]) {
        Err(error) if cfg!(windows) => assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset),
        read => assert_eq!(read.unwrap(), 0),
    }
}

/// Starts a read after each callback, whatever its result.
fn relentless(environment: &impl threadwell::AsEnvironment, socket: Socket, calls: &Counter) -> Io {
    let io = Io::new(
        environment,
        socket,
        with!(calls => |io, done| {
            calls.add();
            io.read(done.buffer);
        }),
    );
    io.inspect(|io| _ = io.read(vec![0; 1])).unwrap()
}

#[test]
fn a_join_waits_for_requests_in_flight() {
    let (near, mut far) = socket_pair();
    let (io, log) = logged(near);
    io.read(vec![0; 8]);
    let joining = background(move || io.join());
    joining.assert_blocked();
    far.write_all(b"late").unwrap();
    joining.finish().unwrap();
    assert_eq!(data(&log.take()[0]), b"late");
}

#[test]
fn a_cancel_needs_no_thread_drops_every_value_and_leaves_the_object_usable() {
    let ((pool, gate), (near, mut far), dropped) = (saturated_pool(), socket_pair(), Counter::new());
    let ((socket, log), (file, file_log)) = (logged_on(&pool, near), logged_on(&pool, file_with(b"data")));
    socket.start(Request::read(vec![0; 8]).with(dropped.on_drop()));
    socket.start(Request::write("queued").with(dropped.on_drop()));
    file.start(Request::read(vec![0; 8]).at(0).with(dropped.on_drop()));
    (0..50).for_each(|_| _ = file.start(Request::write("x").at(0).with(dropped.on_drop())));
    socket.cancel().and(file.cancel()).unwrap();
    assert_eq!(dropped.get(), 53);

    gate.open();
    far.write_all(b"again").unwrap();
    socket.start(Request::read(vec![0; 8]).with(dropped.on_drop()));
    assert_eq!(data(&one(&log)), b"again");
    assert!(file_log.take().is_empty());
}

#[test]
fn a_cancel_outlasts_a_callback_that_keeps_reading() {
    let pool = pool();
    for _ in 0..200 {
        let ((near, mut far), calls) = (socket_pair(), Counter::new());
        let io = relentless(&pool, near, &calls);
        far.write_all(&[0; 50]).unwrap();
        calls.wait_for(1);
        io.cancel().unwrap();
        let count = calls.get();
        far.write_all(&[0]).unwrap();
        io.join().unwrap();
        assert_eq!(calls.get(), count);
    }
}

#[test]
fn a_drop_aborts_each_read_once_and_closes_the_descriptor() {
    let (near, far) = socket_pair();
    let (io, log) = logged(near);
    (0..5).for_each(|i| _ = io.start(Request::read(vec![0; 8]).timeout(PATIENCE * 9).with(i)));
    drop(io);
    assert_closed(far);
    let done = log.take();
    assert!(done.len() == 5 && done.iter().all(Completion::is_aborted));
}

#[test]
fn a_drop_lets_a_files_writes_finish() {
    let file = file_with(b"");
    let (io, log) = logged(file.try_clone().unwrap());
    pattern(3_000).chunks(3).for_each(|chunk| _ = io.write(chunk.to_vec()));
    drop(io);
    assert!(log.wait_for(1_000).iter().all(|done| done.result.is_ok()));
    assert_eq!(contents(&file), pattern(3_000));
}

#[test]
fn a_drop_ends_a_callback_that_always_retries() {
    let ((near, far), calls) = (socket_pair(), Counter::new());
    drop(relentless(&pool(), near, &calls));
    assert_closed(far);
    assert_eq!(calls.get(), 1);
}

#[test]
fn its_own_callback_may_drop_it_but_not_wait_for_it() {
    let ((near, far), slot, log) = (socket_pair(), Arc::new(Mutex::new(None::<Io>)), Log::new());
    let io = Io::new(
        &pool(),
        near,
        with!(slot, log => |io, done| {
            let Some(handle) = slot.lock().unwrap().take() else { return log.push(done.is_aborted()) };
            log.push(matches!((io.join(), io.cancel()), (Err(Error::WouldDeadlock), Err(Error::WouldDeadlock))));
            drop(handle);
            io.write("too late");
        }),
    );
    slot.lock().unwrap().insert(io.unwrap()).start(Request::shutdown());
    assert_eq!(log.wait_for(2), [true, true]);
    assert_closed_after_a_refused_write(far);
}

#[test]
fn a_detached_object_lives_until_its_last_request_and_then_lets_everything_go() {
    let ((near, mut far), log, dropped) = (socket_pair(), Log::new(), Counter::new());
    let capture = dropped.on_drop();
    let io = Io::new(
        &pool(),
        near,
        with!(log => |_, done| {
            capture.capture();
            log.push(done);
        }),
    )
    .unwrap();
    io.read(vec![0; 8]);
    io.detach();
    grace();
    far.write_all(b"alive").unwrap();
    assert_eq!(data(&one(&log)), b"alive");
    dropped.wait_for(1);
    assert_closed(far);
}

#[test]
fn a_panic_reaches_the_join_and_the_next_request_is_served() {
    let (pool, calls) = (Pool::builder().on_panic(drop).build().unwrap(), Counter::new());
    let io = Io::new(&pool, file_with(b"x"), with!(calls => |_, _| assert!(calls.next() > 0, "first"))).unwrap();
    io.read_at(vec![0], 0);
    assert!(matches!(io.join(), Err(Error::Panicked { message }) if message == "first"));
    io.read_at(vec![0], 0);
    assert_eq!((io.join().is_ok(), calls.get()), (true, 2));
}

/// INST-7 and INST-9.
#[test]
fn on_return_actions_precede_the_join_and_a_disassociated_callback_is_not_waited_for() {
    let (gate, log) = (Gate::new(), Log::new());
    let io = Io::new(
        &pool(),
        file_with(b"x"),
        with!(gate, log => |cx, done| {
            if done.value {
                cx.disassociate();
                cx.join().unwrap();
                gate.pass();
            }
            cx.defer(with!(log => || log.push(done.value)));
        }),
    )
    .unwrap();
    for disassociates in [true, false] {
        io.start(Request::read(vec![0]).at(0).with(disassociates));
    }
    io.join().unwrap();
    assert_eq!(log.take(), [false]);
    drop(io);
    gate.open();
    assert!(one(&log));
}

#[test]
fn a_callback_that_blocks_does_not_strand_the_request_that_it_started() {
    let met = Counter::new();
    let io = Io::new(
        &pool(),
        file_with(b"x"),
        with!(met => |io, done| {
            if done.value > 1 {
                io.start(Request::read(vec![0]).at(0).with(done.value - 1));
            }
            met.meet(8);
        }),
    )
    .unwrap();
    io.start(Request::read(vec![0]).at(0).with(8));
    io.join().unwrap();
    assert_eq!(met.get(), 8);
}

/// ENV-4 and POOL-8.
#[test]
fn callbacks_keep_their_priority_and_in_a_serial_pool_their_order() {
    let ((pool, gate), log) = (saturated_pool(), Log::new());
    let bind = |priority| {
        let environment = pool.environment().priority(priority);
        Io::new(&environment, file_with(b"x"), with!(log => |_, done| log.push(done.value))).unwrap()
    };
    let (low, high) = (bind(Priority::Low), bind(Priority::High));
    for (io, value) in [(&low, 3), (&low, 4), (&high, 1), (&low, 5), (&high, 2)] {
        io.start(Request::readable().with(value));
    }
    gate.open();
    assert_eq!(log.wait_for(5), [1, 2, 3, 4, 5]);
}

#[test]
fn a_draining_group_waits_for_io_in_flight() {
    let ((near, mut far), group) = (socket_pair(), CleanupGroup::new());
    let (io, log) = logged_on(&pool().environment().group(&group), near);
    io.read(vec![0; 8]);
    io.detach();
    let draining = background(move || group.drain());
    draining.assert_blocked();
    far.write_all(b"late").unwrap();
    draining.finish().unwrap();
    assert_eq!(data(&log.take()[0]), b"late");
    assert_closed(far);
}

#[test]
fn a_cancelling_group_discards_and_closes() {
    let ((near, far), group, calls, cancels) = (socket_pair(), CleanupGroup::new(), Counter::new(), Counter::new());
    let io =
        relentless(&pool().environment().group(&group).on_cancel(with!(cancels => |_| cancels.add())), near, &calls);
    group.cancel().unwrap();
    io.write("too late");
    io.join().unwrap();
    assert_eq!((calls.get(), cancels.get()), (0, 1));
    drop(io);
    assert_closed_after_a_refused_write(far);
}

#[test]
fn a_shutdown_aborts_what_waits_on_streams_and_finishes_files() {
    let (pool, (near, far), file, calls) = (pool(), socket_pair(), file_with(b""), Counter::new());
    relentless(&pool, near, &calls).detach();
    let (io, log) = logged_on(&pool, file.try_clone().unwrap());
    pattern(3_000).chunks(3).for_each(|chunk| _ = io.write(chunk.to_vec()));
    finishes(move || pool.shutdown()).unwrap();
    assert_eq!((calls.get(), log.take().len(), contents(&file)), (1, 1_000, pattern(3_000)));
    assert_closed(far);
    io.write("too late");
    finishes(move || io.join()).unwrap();
    assert_eq!(contents(&file), pattern(3_000));
}

#[test]
fn a_shutdown_waits_for_a_first_file_request_that_a_draining_callback_starts() {
    let (pool, file) = (pool(), file_with(b""));
    let (io, log) = logged_on(&pool, file.try_clone().unwrap());
    let has_begun = Gate::new();
    pool.submit(with!(has_begun => || {
        has_begun.pass();
        io.write_at("last words", 0);
    }));
    let shutdown = background(with!(pool => || pool.shutdown()));
    eventually("the shutdown begins", || pool.try_submit(|| ()).is_err());
    has_begun.open();
    shutdown.finish().unwrap();
    assert_eq!((log.take().len(), contents(&file)), (1, b"last words".to_vec()));
}

#[test]
fn io_goes_on_while_another_pool_is_saturated() {
    let ((busy, gate), (near, mut far)) = (saturated_pool(), socket_pair());
    let (stuck, _) = logged_on(&busy, file_with(b"x"));
    stuck.read_at(vec![0], 0);
    let (io, log) = logged(near);
    io.read(vec![0; 8]);
    far.write_all(b"on time").unwrap();
    assert_eq!(data(&one(&log)), b"on time");
    gate.open();
}

#[test]
fn a_request_outlives_the_thread_that_started_it() {
    let (bytes, (near, mut far)) = (pattern(4 << 20), socket_pair());
    let file = file_with(&bytes);
    evict(&file);
    let ((socket, socket_log), (file, file_log)) = (logged(near), logged(file));
    std::thread::scope(|scope| {
        scope.spawn(|| socket.read(vec![0; 8])).join().unwrap();
        for i in 0..16 {
            let file = &file;
            scope.spawn(move || file.start(Request::read(vec![0; 1 << 18]).at(i << 18).with(i)));
        }
    });
    far.write_all(b"orphan").unwrap();
    assert_eq!(data(&one(&socket_log)), b"orphan");
    assert!(sorted(&file_log, 16).iter().map(data).eq(bytes.chunks(1 << 18)));
}

#[test]
fn drops_and_cancels_may_race_with_data_and_each_value_is_dropped_once() {
    let (pool, dropped, file) = (pool(), Counter::new(), file_with(&[0; 64]));
    for round in 0..1_500 {
        let (near, mut far) = socket_pair();
        let fd: OwnedDescriptor = if round % 3 == 0 { file.try_clone().unwrap().into() } else { near.into() };
        let io = Io::new(&pool, fd, |_, _| ()).unwrap();
        for request in
            [Request::read(vec![0]), Request::read(vec![0]).timeout(Duration::from_micros(20)), Request::write("x")]
        {
            io.start(request.with(dropped.on_drop()));
        }
        pool.submit(move || drop(far.write(b"x")));
        if round % 2 == 0 {
            io.cancel().unwrap();
        }
    }
    dropped.wait_for(4_500);
}
