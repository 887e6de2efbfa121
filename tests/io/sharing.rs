//! Pipes, terminals and sockets, whose other users must notice nothing.

use crate::support::*;
use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use std::fs::File;
use std::os::fd::OwnedFd;

const FLAGS: OpenptFlags = OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);

fn open_slave(master: &OwnedFd) -> OwnedFd {
    rustix::fs::open(ptsname(master, []).unwrap(), FLAGS.into(), rustix::fs::Mode::empty()).unwrap()
}

/// The master and the slave, with no line editing. A read returns once it has `least` bytes.
fn raw_terminal(least: u8) -> (OwnedFd, OwnedFd) {
    let master = openpt(FLAGS).unwrap();
    unlockpt(&master).unwrap();
    let slave = open_slave(&master);
    let mut settings = tcgetattr(&slave).unwrap();
    settings.make_raw();
    settings.special_codes[SpecialCodeIndex::VMIN] = least;
    tcsetattr(&slave, OptionalActions::Now, &settings).unwrap();
    (master, slave)
}

fn named_pipe() -> (OwnedFd, OwnedFd) {
    let folder = scratch_folder();
    let path = folder.path().join("pipe");
    fs::mkfifoat(fs::CWD, &path, Mode::RWXU).unwrap();
    let reader = fs::open(&path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).unwrap();
    fs::fcntl_setfl(&reader, OFlags::empty()).unwrap();
    (reader, File::create(path).unwrap().into())
}

#[test]
fn other_users_of_a_pipe_or_a_terminal_never_see_it_non_blocking() {
    let (pipe, (master, slave), bytes) = (std::io::pipe().unwrap(), raw_terminal(1), pattern(300_000));
    for ends in [(pipe.0.into(), pipe.1.into()), named_pipe(), raw_terminal(1), (slave, master)] {
        let blocks = || [&ends.0, &ends.1].iter().all(|fd| !fs::fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK));
        let ((reader, read), (writer, written)) =
            (logged(ends.0.try_clone().unwrap()), logged(ends.1.try_clone().unwrap()));
        assert!(reader.abort(reader.read(vec![0; 8])) && one(&read).is_aborted());
        writer.write(bytes.clone());
        assert!(blocks());
        reader.start(Request::read(vec![0; bytes.len()]).fill());
        assert!(data(&one(&read)) == bytes && one(&written).result.is_ok());
        drop((reader, writer));
        assert!(blocks());
    }
}

#[test]
fn a_write_to_a_terminal_that_nobody_reads_can_be_cancelled() {
    let (master, slave) = raw_terminal(1);
    for (_reader, writer) in [raw_terminal(1), (slave, master)] {
        let (io, _log) = logged(writer);
        io.write(vec![0; FLOOD]);
        grace();
        finishes(move || io.cancel()).unwrap();
    }
}

#[test]
fn a_quiet_terminal_has_not_ended_even_if_its_reads_need_no_byte() {
    let (master, slave) = raw_terminal(0);
    let (mut master, (io, log)) = (File::from(master), logged(slave));
    io.read(vec![0; 8]);
    grace();
    master.write_all(b"x").unwrap();
    assert_eq!(data(&one(&log)), b"x");
    io.read(vec![0; 8]);
    drop(master);
    assert_eq!(one(&log).transferred, 0);
}

#[test]
fn a_terminal_keeps_its_lock() {
    let (master, slave) = raw_terminal(1);
    fs::flock(&slave, FlockOperation::LockExclusive).unwrap();
    let (io, log) = logged(slave);
    io.write("x");
    one(&log).result.unwrap();
    let rival = open_slave(&master);
    assert_eq!(fs::flock(rival, FlockOperation::NonBlockingLockExclusive), Err(rustix::io::Errno::WOULDBLOCK));
}

#[test]
fn the_wrong_end_of_a_pipe_is_an_error() {
    let (reader, writer) = named_pipe();
    let ((reader, reads), (writer, writes)) = (logged(reader), logged(writer));
    reader.write("x");
    writer.read(vec![0; 8]);
    assert_eq!([one(&reads), one(&writes)].each_ref().map(errno), [code::EBADF; 2]);
}

#[test]
fn a_copy_of_a_socket_keeps_its_linger_time() {
    let (near, _far) = tcp_pair();
    rustix::net::sockopt::set_socket_linger(&near, Some(Duration::from_secs(5))).unwrap();
    drop(logged::<()>(near.try_clone().unwrap()));
    assert_eq!(rustix::net::sockopt::socket_linger(&near), Ok(Some(Duration::from_secs(5))));
}

#[test]
fn a_listener_gets_its_mode_back_and_another_io_on_it_goes_on() {
    for was_blocking in [true, false] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(!was_blocking).unwrap();
        let ios = [(); 2].map(|()| logged(listener.try_clone().unwrap()));
        ios.iter().for_each(|(io, log)| assert!(io.abort(io.accept()) && one(log).is_aborted()));
        for (io, log) in ios {
            io.accept();
            let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            assert!(one(&log).accepted.is_some());
            io.join().unwrap();
            drop(io);
            assert_eq!(fs::fcntl_getfl(&listener).unwrap().contains(OFlags::NONBLOCK), !was_blocking);
        }
    }
}
