//! Reading and writing a connection.

use crate::support::*;
use crate::with;
use std::net::Shutdown;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

#[test]
fn both_directions_carry_a_flood_at_once() {
    let (stream, far) = pair();
    let mirror = background(move || std::io::copy(&mut &far, &mut &far).unwrap());
    let (pool, (mut reader, mut writer)) = (Pool::new(), stream.into_split());
    pool.spawn_future(async move {
        writer.write_all(&pattern(FLOOD)).await.unwrap();
        writer.shutdown().await.unwrap();
    });
    let received = pool.spawn_future(async move {
        let mut bytes = vec![];
        reader.read_to_end(&mut bytes).await.map(|_| bytes)
    });
    assert!(result_of(received).unwrap() == pattern(FLOOD));
    assert_eq!(mirror.finish(), FLOOD as u64);
}

#[test]
fn reads_that_are_dropped_lose_no_bytes() {
    const LEN: usize = 100_000;
    let (mut stream, mut far) = pair();
    let writer = background(move || pattern(LEN).chunks(97).try_for_each(|chunk| far.write_all(chunk)).unwrap());
    let received = run(async move {
        let mut received = vec![];
        // Each future is polled once at most, and the next has a buffer of another size.
        for size in [300, 7, 1, 150].into_iter().cycle() {
            let mut buffer = vec![0; size];
            let read = match size {
                150 => poll_once(stream.read_exact(&mut buffer)).await.and_then(Result::ok).map(|()| size),
                _ => poll_once(stream.read(&mut buffer)).await.map(Result::unwrap),
            };
            match read {
                Some(0) => break,
                Some(count) => received.extend_from_slice(&buffer[..count]),
                None => smol::future::yield_now().await,
            }
        }
        received
    });
    writer.finish();
    assert!(received == pattern(LEN));
}

#[test]
fn a_read_exact_that_meets_the_end_keeps_what_it_has() {
    let (mut stream, mut far) = pair();
    far.write_all(b"abc").and(far.shutdown(Shutdown::Write)).unwrap();
    run(async move {
        assert_eq!(stream.read_exact(&mut [0; 4]).await.unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert_eq!(stream.read(&mut []).await.unwrap(), 0);
        let mut kept = vec![];
        stream.read_to_end(&mut kept).await.unwrap();
        assert_eq!(kept, b"abc");
    });
}

/// Has `send` act while the read's pool is too busy to poll, so that one event tells of all of it.
fn received_after(send: impl FnOnce(&mut std::net::TcpStream)) -> Vec<u8> {
    let (pool, (mut stream, mut far), waits) = (serial_pool(), pair(), Gate::new());
    let task = pool.spawn_future(telling_of_wait(waits.clone(), async move {
        let mut bytes = vec![];
        stream.read_to_end(&mut bytes).await.map(|_| bytes)
    }));
    waits.pass();
    let gate = saturate(&pool);
    send(&mut far);
    grace();
    gate.open();
    result_of(task).unwrap()
}

#[test]
fn an_end_that_comes_with_the_last_bytes_is_not_overlooked() {
    assert_eq!(received_after(|far| far.write_all(b"last").and(far.shutdown(Shutdown::Write)).unwrap()), b"last");
}

#[cfg(target_os = "linux")]
#[test]
fn data_behind_an_urgent_byte_is_not_overlooked() {
    let (pool, (mut stream, mut far), waits) = (serial_pool(), pair(), Gate::new());
    let task = pool.spawn_future(telling_of_wait(waits.clone(), async move { stream.read_exact(&mut [0; 6]).await }));
    waits.pass();
    let gate = saturate(&pool);
    far.write_all(b"abc").unwrap();
    rustix::net::send(&far, b"!", rustix::net::SendFlags::OOB).unwrap();
    far.write_all(b"def").unwrap();
    grace();
    gate.open();
    result_of(task).unwrap();
}

#[test]
fn a_stream_that_is_always_ready_lets_other_futures_run() {
    let (pool, (mut stream, mut far)) = (serial_pool(), pair());
    far.write_all(&[0; 10_000]).unwrap();
    let (gate, order) = (saturate(&pool), Log::new());
    pool.spawn_future(with!(order => || async move {
        for _ in 0..10_000 {
            stream.read(&mut [0]).await.unwrap();
        }
        order.push("reader");
    })());
    pool.submit(with!(order => || order.push("other")));
    gate.open();
    assert_eq!(order.wait_for(2), ["other", "reader"]);
}

#[test]
fn closing_after_a_write_that_was_cut_short_resets_the_connection() {
    let (mut stream, mut far) = pair();
    run(async move { assert!(poll_once(stream.write_all(&pattern(4 * FLOOD))).await.is_none()) });
    assert_eq!(far.read_to_end(&mut vec![]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[cfg(unix)]
#[test]
fn dropping_a_stream_whose_write_is_waiting_resets_the_connection() {
    let ((mut stream, mut far), block) = (pair(), pattern(1 << 20));
    run(async move { while poll_once(stream.write(&block)).await.is_some() {} });
    assert_eq!(far.read_to_end(&mut vec![]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[cfg(all(target_os = "linux", not(threadwell_portable)))]
#[test]
fn input_before_or_after_a_drop_loses_no_output() {
    let (mut near, mut far) = std_pair();
    near.set_nonblocking(true).and(far.write_all(b"ab")).unwrap();
    let sent: usize = std::iter::from_fn(|| near.write(&[0; 1 << 16]).ok()).sum();
    let (pool, mut stream) = (Pool::new(), TcpStream::from_std(near).unwrap());
    result_of(pool.spawn_future(async move { stream.read_exact(&mut [0]).await })).unwrap();
    far.write_all(b"c").unwrap();
    let shutdown = background(move || pool.shutdown());
    shutdown.assert_blocked();
    assert_eq!(rest(far).len(), sent);
    shutdown.finish().unwrap();
}

#[test]
fn writing_to_a_peer_that_has_gone_is_an_error() {
    let (mut stream, far) = pair();
    drop(far);
    let error = run(async move { stream.write_all(&pattern(FLOOD)).await }).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted));
}

#[test]
fn a_vectored_write_takes_its_slices_in_order() {
    let (mut stream, far) = pair();
    let slices = ["", "ab", "", "c"].map(|text| std::io::IoSlice::new(text.as_bytes()));
    assert_eq!(run(async move { stream.write_vectored(&slices).await }).unwrap(), 3);
    assert_eq!(rest(far), b"abc");
}

#[test]
fn other_executors_can_await_a_stream() {
    let executors: [fn(TcpStream); 2] = [
        |stream| smol::block_on(echo(stream)).unwrap(),
        |stream| tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(echo(stream)).unwrap(),
    ];
    for execute in executors {
        let (stream, mut far) = pair();
        let server = background(move || execute(stream));
        for byte in 0..100 {
            far.write_all(&[byte]).unwrap();
            assert_eq!(take(&mut far, 1), [byte]);
        }
        drop(far);
        server.finish();
    }
}

#[test]
fn a_foreign_waker_that_blocks_holds_up_no_other_stream() {
    struct Slow(Gate, Gate);
    impl Wake for Slow {
        fn wake(self: Arc<Self>) {
            self.0.open();
            self.1.pass();
        }
    }
    let (slow, (mut stream, mut far)) = (Arc::new(Slow(Gate::new(), Gate::new())), pair());
    let waker = Waker::from(slow.clone());
    assert!(std::pin::pin!(stream.read(&mut [0])).poll(&mut Context::from_waker(&waker)).is_pending());
    far.write_all(b"x").unwrap();
    slow.0.pass();

    let (other, mut far) = pair();
    threadwell::spawn_future(echo(other));
    for byte in 0..10 {
        far.write_all(&[byte]).unwrap();
        assert_eq!(take(&mut far, 1), [byte]);
    }
    slow.1.open();
}

#[test]
fn a_shutdown_drops_a_future_that_waits_and_so_closes_its_stream() {
    let (pool, (stream, far), waits) = (Pool::new(), pair(), Gate::new());
    let task = pool.spawn_future(telling_of_wait(waits.clone(), echo(stream)));
    waits.pass();
    finishes(move || pool.shutdown()).unwrap();
    assert!(task.is_finished());
    assert_eq!(rest(far), b"");
}

#[test]
fn a_wait_elsewhere_fails_when_the_streams_pool_is_shut_down() {
    let (pool, (mut stream, _far), waits) = (Pool::new(), pair(), Gate::new());
    let mut stream = result_of(pool.spawn_future(async move { (poll_once(stream.read(&mut [0])).await, stream).1 }));
    let read = with!(waits => || smol::block_on(telling_of_wait(waits, stream.read(&mut [0]))));
    let read = background(read);
    waits.pass();
    pool.shutdown().unwrap();
    assert_eq!(read.finish().unwrap_err().to_string(), "the pool has been shut down");
}
