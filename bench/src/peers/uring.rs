//! Raw io_uring: a ring per core, callbacks inline, no work stealing. What compio or glommio do, less their runtime.

use crate::Table;
use crate::workloads::io::{self, Connection, MESSAGE, Reader};
use crate::workloads::waits::FdWaits;
use io_uring::{IoUring, cqueue, opcode, squeue, types::Fixed};
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};

pub fn register(t: &mut Table) {
for workload in io::FILES { t.add(workload, "floor:io-uring", || io::file_io(|file, readers| io::per_core(readers, move |share| read(file, share))));
}
for workload in io::ECHOES { t.add(workload, "floor:io-uring", || io::echo(|connections| io::per_core(connections, echo))); }
    t.fd_waits::<Multishot>("floor:io-uring-multishot");
}

pub struct Ring(IoUring, Vec<cqueue::Entry>);

impl Ring {
    /// `fds[i]` becomes `Fixed(i)`.
    pub fn new(fds: &[RawFd]) -> Self {
        let mut builder = IoUring::builder();
        let completions = (2 * fds.len() as u32).max(512);
        let ring = builder.setup_single_issuer().setup_defer_taskrun().setup_cqsize(completions).build(256).unwrap();
        ring.submitter().register_files(fds).unwrap();
        Self(ring, vec![])
    }

    /// # Safety
    /// The entry's buffer must live until it completes.
    pub unsafe fn push(&mut self, entry: squeue::Entry, tag: usize) {
        let entry = entry.user_data(tag as u64);
        // SAFETY: the caller keeps the buffer alive.
        while unsafe { self.0.submission().push(&entry) }.is_err() {
            self.0.submit().unwrap();
        }
    }

    /// Submits, waits for a completion and hands over all there are.
    pub fn turn(&mut self, mut completed: impl FnMut(&mut Self, usize, &cqueue::Entry)) {
        self.0.submit_and_wait(1).unwrap();
        let mut batch = std::mem::take(&mut self.1);
        batch.extend(self.0.completion());
        batch.drain(..).for_each(|entry| completed(self, entry.user_data() as usize, &entry));
        self.1 = batch;
    }
}

#[expect(clippy::vec_box, reason = "every contender is handed the same readers")]
fn read(file: &File, mut readers: Vec<Box<Reader>>) {
    let entry = |r: &mut Reader| match r.cursor.access.writes { false => opcode::Read::new(Fixed(0), r.buf.as_mut_ptr(), r.buf.len() as u32).offset(r.offset()).build(), true => opcode::Write::new(Fixed(0), r.buf.as_ptr(), r.buf.len() as u32).offset(r.offset()).build(), };
    let mut ring = Ring::new(&[file.as_raw_fd()]);
    // SAFETY: the readers are boxed and never dropped.
    readers.iter_mut().enumerate().for_each(|(i, reader)| unsafe { ring.push(entry(reader), i) });
    loop {
        ring.turn(|ring, i, done| {
            assert_eq!(done.result(), readers[i].buf.len() as i32);
            if readers[i].completed() {
                // SAFETY: the readers are boxed and never dropped.
                unsafe { ring.push(entry(&mut readers[i]), i) }
            }
        });
    }
}

fn echo(connections: Vec<Connection>) {
    const POLL_FIRST: u16 = 1; // IORING_RECVSEND_POLL_FIRST: the reply cannot be there yet
    const SEND: usize = usize::MAX;
    let mut ends: Vec<_> = connections.into_iter().flatten().collect();
    let mut ring = Ring::new(&ends.iter().map(|(socket, _)| socket.as_raw_fd()).collect::<Vec<_>>());
    let recv = |i: usize, buf| opcode::Recv::new(Fixed(i as u32), buf, MESSAGE as u32).ioprio(POLL_FIRST).build();
    // SAFETY: `ends` is never moved or dropped.
    ends.iter_mut().enumerate().for_each(|(i, (_, end))| unsafe { ring.push(recv(i, end.buf.as_mut_ptr()), i) });
    loop {
        ring.turn(|ring, i, done| {
            assert!(i != SEND && done.result() == MESSAGE as i32);
            let end = &mut ends[i].1;
            if end.received() {
                let send = opcode::Send::new(Fixed(i as u32), end.buf.as_ptr(), MESSAGE as u32).build();
                // SAFETY: as below; no reply can overwrite the buffer before it is sent.
                unsafe { ring.push(send.flags(squeue::Flags::SKIP_SUCCESS), SEND) };
                // SAFETY: `ends` is never moved or dropped.
                unsafe { ring.push(recv(i, end.buf.as_mut_ptr()), i) };
            }
        });
    }
}

/// One thread, leaving a core to the signaller.
struct Multishot;

impl FdWaits for Multishot {
    fn watch(fds: &'static [RawFd], f: fn(u64)) {
        std::thread::spawn(move || {
            let poll = |i: usize| opcode::PollAdd::new(Fixed(i as u32), libc::POLLIN as u32).multi(true).build();
            let mut ring = Ring::new(fds);
            // SAFETY: a poll has no buffer.
            (0..fds.len()).for_each(|i| unsafe { ring.push(poll(i), i) });
            loop {
                ring.turn(|ring, i, done| {
                    f(i as u64);
                    if !cqueue::more(done.flags()) {
                        // SAFETY: a poll has no buffer.
                        unsafe { ring.push(poll(i), i) }
                    }
                });
            }
        });
    }
}
