//! Accepting, connecting, half-closing and datagrams, all on this machine.

use crate::support::*;
use std::net::{TcpListener, TcpStream, UdpSocket};
use threadwell::io::Address;

#[cfg(target_os = "linux")]
fn unix_name(done: &Completion) -> &std::path::Path {
    let Some(Address::Unix(address)) = &done.peer else { panic!("{:?} is no Unix address", done.peer) };
    address.as_pathname().unwrap()
}

#[test]
fn accepts_give_each_connection_and_its_peer() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (io, log) = logged(listener);
    (0..3).for_each(|_| _ = io.accept());
    for _ in 0..3 {
        let mut client = TcpStream::connect(address).unwrap();
        let done = one(&log);
        assert_eq!(done.peer.unwrap().as_ip(), client.local_addr().ok());
        TcpStream::from(done.accepted.unwrap()).write_all(b"hello").unwrap();
        assert_eq!(std::io::read_to_string(&mut client).unwrap(), "hello");
    }
}

#[test]
fn a_connect_with_a_write_and_a_shutdown_behind_it_reaches_the_listener() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    #[cfg(unix)]
    let folder = tempfile::tempdir().unwrap();
    #[cfg(unix)]
    let unix = std::os::unix::net::UnixListener::bind(folder.path().join("s")).unwrap();
    let listeners: [(Address, OwnedDescriptor); _] = [
        (tcp.local_addr().unwrap().into(), tcp.into()),
        #[cfg(unix)]
        (unix.local_addr().unwrap().into(), unix.into()),
    ];
    for (address, listener) in listeners {
        let ((client, log), (server, accepts)) = (logged(address.stream_socket().unwrap()), logged(listener));
        server.accept();
        client.connect(address);
        client.write(pattern(FLOOD));
        client.start(Request::shutdown());
        let (mut accepted, mut received) = (Socket::from(one(&accepts).accepted.unwrap()), vec![]);
        accepted.read_to_end(&mut received).unwrap();
        assert!(received == pattern(FLOOD));
        assert!(log.wait_for(3).iter().all(|done| done.result.is_ok()));

        accepted.write_all(b"still open").unwrap();
        client.read(vec![0; 64]);
        assert_eq!(data(&one(&log)), b"still open");
    }
}

#[test]
fn a_refused_connect_is_an_error() {
    // A port that is ours, and on which nobody listens. A socket could be given `far`'s, and connect to itself.
    let (near, _far) = tcp_pair();
    let address = Address::from(near.local_addr().unwrap());
    let (io, log) = logged(address.stream_socket().unwrap());
    io.connect(address);
    assert_eq!(errno(&one(&log)), code::ECONNREFUSED);
}

#[test]
fn a_refused_connect_says_so_even_with_a_read_queued() {
    let (pool, (near, _far)) = (pool(), tcp_pair());
    let address = Address::from(near.local_addr().unwrap());
    for _ in 0..if cfg!(windows) { 1 } else { 200 } {
        let (io, log) = logged_on(&pool, address.stream_socket().unwrap());
        io.start(Request::connect(address.clone()).with(0));
        io.start(Request::read(vec![0; 8]).with(1));
        assert_eq!(errno(&sorted(&log, 2)[0]), code::ECONNREFUSED);
    }
}

#[cfg(unix)]
#[test]
fn a_read_behind_a_connect_gets_the_first_words() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = Address::from(listener.local_addr().unwrap());
    let (io, log) = logged(address.stream_socket().unwrap());
    io.start(Request::connect(address).with(0));
    io.start(Request::read(vec![0; 8]).with(1));
    listener.accept().unwrap().0.write_all(b"hello").unwrap();
    assert_eq!(data(&sorted(&log, 2)[1]), b"hello");
}

#[cfg(all(target_os = "linux", not(threadwell_portable)))]
#[test]
fn connects_wait_for_room_in_a_unix_listener() {
    use std::os::{linux::net::SocketAddrExt, unix::net::UnixListener};

    let name =
        std::os::unix::net::SocketAddr::from_abstract_name(format!("threadwell-{}", std::process::id())).unwrap();
    let (listener, pool) = (UnixListener::bind_addr(&name).unwrap(), pool());
    rustix::net::listen(&listener, 0).unwrap();
    let address = Address::from(name);
    let clients = [(); 4].map(|()| logged_on(&pool, address.stream_socket().unwrap()));
    clients.iter().for_each(|(io, _)| _ = io.connect(address.clone()));
    let _accepted = finishes(move || [(); 4].map(|()| listener.accept().unwrap()));
    clients.iter().for_each(|(_, log)| _ = one(log).result.unwrap());
}

#[test]
fn datagrams_keep_their_bounds_and_name_their_sender() {
    let [here, there] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let (from, to) = (here.local_addr().unwrap(), there.local_addr().unwrap());
    let ((sender, sent), (receiver, received)) = (logged(here), logged(there));
    let cases = [("whole", "whole", false), ("", "", false), ("far too long", "far too ", true)];
    for (message, expected, truncated) in cases {
        receiver.recv_from(vec![0; 8]);
        sender.send_to(message, to);
        assert_eq!(one(&sent).result.unwrap(), message.len());
        let done = one(&received);
        assert_eq!((data(&done), done.truncated), (expected.as_bytes(), truncated));
        assert_eq!(done.peer.unwrap().as_ip(), Some(from));
    }
    sender.start(Request::write_vectored(vec!["one ".into(), "go".into()]).to(to));
    receiver.read(vec![0; 8]);
    assert_eq!((one(&sent).result.unwrap(), data(&one(&received))), (6, &b"one go"[..]));

    sender.send_to(vec![0; 70_000], to);
    assert_eq!(errno(&one(&sent)), code::EMSGSIZE);
}

#[cfg(target_os = "linux")]
#[test]
fn a_unix_datagram_waits_for_room_that_another_sender_used_up() {
    use std::os::unix::net::UnixDatagram;

    let folder = tempfile::tempdir().unwrap();
    let [here, there] = ["here", "there"].map(|name| UnixDatagram::bind(folder.path().join(name)).unwrap());
    let (to, stranger) = (there.local_addr().unwrap(), UnixDatagram::unbound().unwrap());
    stranger.set_nonblocking(true).unwrap();
    let backlog = (0..).take_while(|_| stranger.send_to_addr(b"x", &to).is_ok()).count();

    let (sender, sent) = logged(here);
    sender.send_to("mine", to);
    grace();
    (0..backlog).for_each(|_| _ = there.recv(&mut [0]).unwrap());
    assert_eq!(one(&sent).result.unwrap(), 4);
    let (receiver, received) = logged(there);
    receiver.recv_from(vec![0; 8]);
    let done = one(&received);
    assert_eq!((data(&done), unix_name(&done)), (&b"mine"[..], &*folder.path().join("here")));
}

#[test]
fn a_peek_leaves_the_data() {
    let (near, mut far) = tcp_pair();
    let (io, log) = logged(near);
    io.start(Request::read(vec![0; 8]).peek());
    far.write_all(b"twice").unwrap();
    assert_eq!(data(&one(&log)), b"twice");
    io.read(vec![0; 8]);
    assert_eq!(data(&one(&log)), b"twice");
}

#[test]
fn data_behind_an_urgent_byte_is_not_overlooked() {
    let (near, mut far) = tcp_pair();
    let (io, log) = logged(near);
    io.start(Request::readable());
    far.write_all(b"before").unwrap();
    one(&log);
    send_urgent_byte(&far);
    far.write_all(b"after").unwrap();
    grace();
    let mut received = Vec::<u8>::new();
    while received.len() < 11 {
        io.read(vec![0; 64]);
        received.extend(data(&one(&log)));
    }
    assert_eq!(received, b"beforeafter");
}

#[test]
fn a_read_that_a_poll_s_budget_cuts_short_does_not_pass_for_the_last() {
    const SENT: usize = 24_000;
    // Each small read uses up some of the budget, so one of these counts leaves the first large read too little.
    for small in [250, 252, 254, 255] {
        let (near, mut far) = tcp_pair();
        let (io, log) = logged(near);
        (0..small).for_each(|_| _ = io.read(vec![0; 1]));
        (0..2).for_each(|_| _ = io.read(vec![0; 64 << 10]));
        far.write_all(&[7; SENT]).unwrap();
        let mut received = 0;
        while received < SENT {
            received += log.wait_for(1).iter().map(|done| done.transferred).sum::<usize>();
            io.read(vec![0; 64 << 10]);
        }
        assert_eq!(received, SENT);
    }
}
