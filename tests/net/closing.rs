//! GROUP-10: the graceful close, of futures and of `Io` objects.

use crate::support::*;
use crate::with;
use threadwell::io::{Address, Completion, Operation, Request};
use threadwell::{Error, Io};

#[test]
fn accepts_and_idle_connections_end() {
    let ((group, environment), (listener, address)) = (grouped(), listener());
    let server = environment.spawn_future(echo_server(listener, environment.clone()));
    let (silent, mut served) = (client_of(address), client_of(address));
    served.write_all(b"hi").unwrap();
    assert_eq!(take(&mut served, 2), b"hi");
    assert!(begin_close(&group).finish());
    assert_eq!(result_of(server).kind(), ErrorKind::ConnectionAborted);
    assert_eq!((rest(silent), rest(served)), (vec![], vec![]));

    // The group can be filled again.
    let ((stream, mut far), waits) = (pair(), Gate::new());
    environment.spawn_future(telling_of_wait(waits.clone(), echo(stream)));
    waits.pass();
    far.write_all(b"again").unwrap();
    assert_eq!(take(&mut far, 5), b"again");
}

#[test]
fn a_request_that_has_begun_is_read_handled_and_answered_in_full() {
    let ((group, environment), (mut stream, mut far), begun) = (grouped(), pair(), Gate::new());
    let handler = environment.spawn_future(with!(begun => || async move {
        stream.read_exact(&mut [0; 2]).await?;
        begun.open();
        stream.read_exact(&mut [0; 2]).await?;
        threadwell::sleep(Duration::from_millis(1)).await;
        stream.write_all(&pattern(FLOOD)).await?;
        stream.read(&mut [0]).await
    })());
    far.write_all(b"ab").unwrap();
    begun.pass();
    let close = begin_close(&group);
    close.assert_blocked();
    far.write_all(b"cd").unwrap();
    assert!(rest(far) == pattern(FLOOD));
    assert!(close.finish());
    assert_eq!(result_of(handler).unwrap_err().kind(), ErrorKind::ConnectionAborted);
}

#[test]
fn a_handlers_own_connection_is_left_to_get_its_reply() {
    let ((group, environment), database) = (grouped(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let connect = TcpStream::connect(database.local_addr().unwrap());
    let handler = environment.spawn_future(async {
        let mut connection = connect.await?;
        connection.write_all(b"?").await?;
        connection.read(&mut [0; 8]).await
    });
    let mut connection = database.accept().unwrap().0;
    take(&mut connection, 1);
    let close = begin_close(&group);
    close.assert_blocked();
    connection.write_all(b"42").unwrap();
    assert!(close.finish());
    assert_eq!(result_of(handler).unwrap(), 2);
}

#[test]
fn a_split_stream_is_never_idle_so_a_pause_in_its_reply_loses_nothing() {
    let ((group, environment), (stream, mut far), waits) = (grouped(), pair(), Gate::new());
    let (mut reader, mut writer) = stream.into_split();
    let read = environment.spawn_future(telling_of_wait(waits.clone(), async move {
        writer.write_all(b"first part").await?;
        reader.read(&mut [0; 8]).await
    }));
    waits.pass();
    let close = begin_close(&group);
    close.assert_blocked();
    far.write_all(b"?").unwrap();
    assert!(close.finish());
    assert_eq!(result_of(read).unwrap(), 1);
}

#[test]
fn an_idle_read_fails_instead_of_passing_for_the_end_of_input() {
    let ((group, environment), (mut stream, _far)) = (grouped(), pair());
    let upload = environment.spawn_future(async move {
        stream.write_all(b"go ahead").await?;
        stream.read_to_end(&mut vec![]).await
    });
    assert!(begin_close(&group).finish());
    assert_eq!(result_of(upload).unwrap_err().to_string(), "the cleanup group is closing");
}

#[test]
fn a_protocol_can_take_the_close_into_its_own_hands() {
    let ((group, environment), (mut stream, mut far)) = (grouped(), pair());
    let handler = environment.spawn_future(async move {
        stream.closing().await;
        stream.write_all(b"bye").await?;
        stream.read(&mut [0; 8]).await
    });
    let close = begin_close(&group);
    assert_eq!(take(&mut far, 3), b"bye");
    close.assert_blocked();
    far.write_all(b"ok").unwrap();
    assert!(close.finish());
    assert_eq!(result_of(handler).unwrap(), 2);
}

#[test]
fn other_groups_are_left_alone() {
    let ((_group, environment), (stream, mut far), waits) = (grouped(), pair(), Gate::new());
    environment.spawn_future(telling_of_wait(waits.clone(), echo(stream)));
    waits.pass();
    assert!(begin_close(&CleanupGroup::new()).finish());
    far.write_all(b"hi").unwrap();
    assert_eq!(take(&mut far, 2), b"hi");
}

#[test]
fn what_is_left_at_the_deadline_is_cancelled() {
    let ((group, environment), (mut stream, _deaf), (socket, _also_deaf)) = (grouped(), pair(), std_pair());
    let writer = environment.spawn_future(async move { stream.write_all(&pattern(4 * FLOOD)).await });
    let io = Io::new(&environment, socket, |_, _| panic!("the callback is discarded")).unwrap();
    io.write(pattern(4 * FLOOD));
    environment.submit(|| eventually("it is cancelled", threadwell::is_cancelled));
    assert!(!finishes(with!(group => || group.close_gracefully(Duration::from_millis(20)))).unwrap());
    assert!(group.is_empty() && matches!(writer.join(), Err(Error::Cancelled)));
}

#[test]
fn a_close_that_another_thread_cuts_short_says_so() {
    let ((group, environment), (listener, _)) = (grouped(), listener());
    environment.spawn_future(std::future::pending::<()>());
    let acceptor = environment.spawn_future(async move { listener.accept().await.is_err() });
    let close = begin_close(&group);
    assert!(result_of(acceptor), "the close has begun");
    group.cancel().unwrap();
    assert!(!close.finish());
}

#[test]
fn a_loop_that_ignores_the_end_of_its_accepts_is_cancelled_at_the_deadline() {
    let ((group, environment), (listener, _)) = (grouped(), listener());
    environment.spawn_future(async move { while listener.accept().await.is_err() {} });
    assert!(!finishes(move || group.close_gracefully(Duration::from_millis(50))).unwrap());
}

#[test]
fn a_member_cannot_close_its_own_group() {
    let (group, environment) = grouped();
    let closed = result_of(environment.spawn(move || group.close_gracefully(Duration::ZERO)));
    assert!(matches!(closed, Err(Error::WouldDeadlock)));
}

fn logged(environment: &Environment, socket: impl Into<threadwell::io::OwnedDescriptor>) -> (Io, Log<Completion>) {
    let log = Log::new();
    (Io::new(environment, socket, with!(log => |_, done| log.push(done))).unwrap(), log)
}

#[test]
fn an_io_that_always_accepts_again_comes_to_an_end() {
    let ((group, environment), aborts) = (grouped(), Log::new());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let again = with!(aborts => |cx: &threadwell::Instance<'_, Io>, done: Completion| {
        aborts.push(done.is_aborted());
        cx.accept();
    });
    let acceptor = Io::new(&environment, listener, again).unwrap();
    acceptor.accept();
    assert!(begin_close(&group).finish());
    assert_eq!(aborts.wait_for(1), [true]);
}

#[test]
fn an_ios_idle_read_is_aborted_and_it_may_still_say_goodbye() {
    let ((group, environment), (socket, far)) = (grouped(), std_pair());
    let io = Io::new(&environment, socket, |cx, done| _ = done.is_aborted().then(|| cx.write(pattern(FLOOD)))).unwrap();
    io.read(vec![0; 8]);
    io.detach();
    let close = begin_close(&group);
    assert!(rest(far) == pattern(FLOOD));
    assert!(close.finish());
}

#[test]
fn an_ios_read_goes_on_until_the_reply_has_been_started() {
    let ((group, environment), (socket, mut far)) = (grouped(), std_pair());
    let (io, log) = logged(&environment, socket);
    io.read(vec![0; 8]);
    far.write_all(b"?").unwrap();
    log.wait_for(1);
    io.read(vec![0; 8]);
    let close = begin_close(&group);
    close.assert_blocked();
    io.write("!");
    assert!(close.finish());
    let ends: Vec<_> = log.wait_for(2).iter().map(|done| (done.operation, done.is_aborted())).collect();
    assert!(ends.contains(&(Operation::Read, true)) && ends.contains(&(Operation::Write, false)));
    assert_eq!(take(&mut far, 1), b"!");
}

#[test]
fn an_ios_read_that_is_partly_filled_goes_on() {
    let ((group, environment), (socket, mut far)) = (grouped(), std_pair());
    let (io, log) = logged(&environment, socket);
    io.start(Request::read(vec![0; 4]).fill());
    far.write_all(b"ab").unwrap();
    let close = begin_close(&group);
    close.assert_blocked();
    far.write_all(b"cd").unwrap();
    assert!(close.finish());
    assert_eq!(log.wait_for(1)[0].transferred, 4);
}

#[test]
fn an_io_that_has_connected_is_left_to_get_its_reply() {
    let ((group, environment), database) = (grouped(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = Address::from(database.local_addr().unwrap());
    let (io, log) = logged(&environment, address.stream_socket().unwrap());
    io.start(Request::connect(address));
    log.wait_for(1);
    io.read(vec![0; 8]);
    let close = begin_close(&group);
    close.assert_blocked();
    database.accept().unwrap().0.write_all(b"42").unwrap();
    assert!(close.finish());
    assert_eq!(log.wait_for(1)[0].transferred, 2);
}
