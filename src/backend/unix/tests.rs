#![allow(unsafe_code)]

use super::*;
use crate::backend::{Listener, Poll};
use crate::sys::interest::{Interest, Trigger};
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Default)]
struct Calls(AtomicUsize);

impl Listener for Calls {
    fn ready(&self, _: Interest, _: Poll) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn register(reactor: &Arc<Reactor>, socket: &UnixStream, trigger: Trigger) -> (Registration, Arc<Calls>) {
    let calls = Arc::new(Calls::default());
    // SAFETY: each test declares its sockets before their registrations.
    let mut registration = unsafe { Registration::new(reactor, socket.as_fd(), trigger, calls.clone()) };
    assert!(registration.set_interest(Interest::READABLE));
    (registration, calls)
}

/// How many calls three polls bring.
fn count(reactor: &Reactor, calls: &Calls) -> usize {
    calls.0.store(0, Relaxed);
    (0..3).for_each(|_| reactor.sleep(None, Duration::ZERO));
    calls.0.load(Relaxed)
}

fn reactor() -> Arc<Reactor> {
    Reactor::new(false, 2, &crate::sys::thread::Attributes::of_this_thread())
}

#[test]
fn an_edge_is_reported_once_and_a_level_until_it_is_muted() {
    let (reactor, (near, mut far)) = (reactor(), UnixStream::pair().unwrap());
    let (_edge, edges) = register(&reactor, &near, Trigger::Edge);
    let (mut level, levels) = register(&reactor, &near, Trigger::Level);
    far.write_all(b"x").unwrap();
    assert_eq!((count(&reactor, &edges), count(&reactor, &levels)), (1, 3));

    level.set_interest(Interest::NONE);
    assert_eq!(count(&reactor, &levels), 0);
    drop(far);
    assert!(count(&reactor, &levels) <= 1);
    level.set_interest(Interest::READABLE);
    assert_eq!(count(&reactor, &levels), 3);
}

#[test]
fn dropping_a_registration_releases_its_listener_and_disarms() {
    let (reactor, (near, mut far)) = (reactor(), UnixStream::pair().unwrap());
    let (registration, calls) = register(&reactor, &near, Trigger::Level);
    far.write_all(b"x").unwrap();
    assert!(reactor.is_armed());
    drop(registration);
    assert_eq!((reactor.is_armed(), count(&reactor, &calls), Arc::strong_count(&calls)), (false, 0, 1));
}

#[test]
fn a_listener_that_is_posted_many_times_is_called_once() {
    let (reactor, calls) = (reactor(), Arc::new(Calls::default()));
    (0..5).for_each(|_| reactor.schedule_ready(Arc::<Calls>::downgrade(&calls), reactor::When::NextPoll));
    assert_eq!(count(&reactor, &calls), 1);
}

#[test]
fn a_wake_is_kept_for_the_next_sleep_and_a_deadline_is_never_early() {
    let reactor = reactor();
    for _without_and_with_a_poller in 0..2 {
        for micros in [0, 300, 12_000] {
            (0..2).for_each(|_| reactor.wake());
            reactor.sleep(None, Duration::MAX);
            let deadline = Instant::now() + Duration::from_micros(micros);
            reactor.sleep(Some(deadline), Duration::MAX);
            assert!(Instant::now() >= deadline);
        }
        reactor.poller().unwrap();
    }
}

#[cfg(all(target_os = "linux", not(threadwell_portable)))]
#[test]
fn a_socket_that_has_moved_to_a_core_is_still_served_by_any_poll() {
    let (reactor, listener) = (reactor(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let mut far = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let near = UnixStream::from(std::os::fd::OwnedFd::from(listener.accept().unwrap().0));
    let (mut registration, calls) = register(&reactor, &near, Trigger::Edge);
    far.set_nodelay(true).and(far.write_all(b"x")).unwrap();
    assert!(registration.move_to_incoming_core());
    for limit in [Duration::MAX, Duration::MAX, Duration::ZERO] {
        calls.0.store(0, Relaxed);
        far.write_all(b"x").unwrap();
        while calls.0.load(Relaxed) == 0 {
            reactor.sleep(None, limit);
        }
    }
    drop(registration);
    assert_eq!(reactor.per_core.in_use().count(), 0);
}
