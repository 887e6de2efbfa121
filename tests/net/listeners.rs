//! Binding, accepting and connecting.

use crate::support::*;
use std::net::SocketAddr;
use std::sync::Arc;

#[test]
fn both_ends_know_each_others_address() {
    let (listener, address) = listener();
    run(async move {
        let (client, accepted) = zip(TcpStream::connect(address), listener.accept()).await;
        let (client, (server, peer)) = (client.unwrap(), accepted.unwrap());
        client.set_nodelay(true).unwrap();
        assert_eq!([client.local_addr().unwrap(), server.peer_addr().unwrap()], [peer; 2]);
        assert_eq!([client.peer_addr().unwrap(), server.local_addr().unwrap()], [address; 2]);
    });
}

#[test]
fn a_connect_tries_each_address_and_reports_the_last_failure() {
    // The port of an accepted connection is ours, and nothing listens there.
    let ((near, _far), (_listener, open)) = (std_pair(), listener());
    let closed = near.local_addr().unwrap();
    assert_eq!(run(TcpStream::connect(closed)).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    let both = [closed, open];
    assert_eq!(run(async move { TcpStream::connect(&both[..]).await }).unwrap().peer_addr().unwrap(), open);
    assert!(run(TcpStream::connect(&[] as &[SocketAddr])).unwrap_err().to_string().contains("no address"));
    assert_eq!(run(TcpStream::connect("no port")).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_bind_takes_the_first_address_that_is_free() {
    let (_listener, taken) = listener();
    assert_eq!(TcpListener::bind(taken).unwrap_err().kind(), ErrorKind::AddrInUse);
    let second = TcpListener::bind(&[taken, SocketAddr::new(taken.ip(), 0)][..]).unwrap();
    assert_ne!(second.local_addr().unwrap(), taken);
}

#[test]
fn several_futures_accept_at_once_and_those_that_are_dropped_lose_no_client() {
    let (pool, (listener, address)) = (Pool::new(), listener());
    let listener = Arc::new(listener);
    let accept = |_| {
        let (listener, waits) = (listener.clone(), Gate::new());
        let task = pool.spawn_future(telling_of_wait(waits.clone(), async move { listener.accept().await.unwrap().1 }));
        waits.pass();
        task
    };
    let mut tasks: Vec<_> = (0..8).map(accept).collect();
    for task in tasks.drain(..4) {
        task.cancel();
        assert!(finishes(move || task.join()).is_err());
    }
    let clients: Vec<_> = (0..4).map(|_| client_of(address)).collect();
    let mut accepted: Vec<_> = tasks.into_iter().map(result_of).collect();
    let mut expected: Vec<_> = clients.iter().map(|client| client.local_addr().unwrap()).collect();
    accepted.sort();
    expected.sort();
    assert_eq!(accepted, expected);
}
