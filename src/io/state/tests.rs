//! These need the short `STALL_LIMIT` that unit tests have.

use crate::io::Completion;
use crate::{Io, Pool};
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const LEN: usize = 32 << 20;

fn flood(pool: &Pool) -> (Io, Receiver<Completion>, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (far, (sender, completions)) = (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), mpsc::channel());
    let io = Io::new(pool, listener.accept().unwrap().0, move |_, done| sender.send(done).unwrap()).unwrap();
    io.write(vec![0; LEN]);
    (io, completions, far)
}

#[test]
fn a_shutdown_gives_up_on_a_peer_that_takes_nothing_and_resets_it() {
    let pool = Pool::new();
    let (io, completions, mut far) = flood(&pool);
    pool.shutdown().unwrap();
    assert_eq!(completions.try_recv().unwrap().result.unwrap_err().kind(), ErrorKind::TimedOut);
    drop(io);
    assert!(far.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn a_dropped_io_goes_on_writing_to_a_slow_peer_beyond_the_limit() {
    let (io, completions, mut far) = flood(&Pool::new());
    drop(io);
    let (start, mut block, mut received) = (Instant::now(), vec![0; 256 << 10], 0);
    while start.elapsed() < Duration::from_millis(1500) {
        received += far.read(&mut block).unwrap();
        std::thread::sleep(Duration::from_millis(30));
    }
    assert_eq!(received + far.read_to_end(&mut Vec::new()).unwrap(), LEN);
    assert_eq!(completions.recv().unwrap().result.unwrap(), LEN);
}

#[test]
fn a_shutdown_gives_up_on_a_callback_that_always_writes_again() {
    let (pool, listener) = (Pool::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut far = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let io = Io::new(&pool, listener.accept().unwrap().0, |cx, _| _ = cx.write(vec![0; LEN])).unwrap();
    io.read(vec![0; 8]);
    io.detach();
    pool.shutdown().unwrap();
    assert!(far.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn a_shutdown_gives_up_on_a_closed_socket_whose_peer_takes_nothing() {
    let (pool, listener) = (Pool::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut far = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut near = listener.accept().unwrap().0;
    near.set_nonblocking(true).unwrap();
    let sent: usize = std::iter::from_fn(|| near.write(&[0; 1 << 16]).ok()).sum();
    drop(Io::<()>::new(&pool, near, |_, _| ()).unwrap());
    pool.shutdown().unwrap();
    assert_eq!(far.read_to_end(&mut Vec::new()).unwrap(), sent);
}
