//! File operations on io_uring.
//!
//! The kernel cancels a ring's requests when the thread that submitted them ends, and interrupts that thread's other
//! calls to complete them. Workers retire and run user code, so a thread that does nothing else owns the ring.
//!
//! 1. `submit` adds an operation to `queued`, and starts the thread or rings its `doorbell`.
//! 2. The thread gives the operation to the kernel, as often as it takes, and then adds it to `ended`.
//! 3. It wakes the pool's polling thread, which completes the operation in `complete_ended`.
//!
//! Whatever the ring cannot do, for whatever reason, ends with no result and goes on in a blocking call.

#![allow(unsafe_code)]

use super::calls::LONGEST_CALL;
use crate::backend::{Offloaded, Operation};
use crate::sys::hosting;
use crate::sys::sync::Mutex;
use crate::sys::thread::Attributes;
use crate::sys::uring::{Doorbell, Uring};
use slab::Slab;
use std::collections::VecDeque;
use std::io;
use std::mem::{ManuallyDrop, take};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Builder, JoinHandle};
use std::time::{Duration, Instant};

/// How long an idle ring is kept, and how long after a shortage the next is tried. A new one costs about 100 µs.
const KEEP_ALIVE: Duration = Duration::from_millis(100);
/// The most transfers in one submission. The disk starts on none until the kernel has prepared all (benchmark
/// `file-direct`).
const BATCH: usize = 8;

type Ended = (Offloaded, Option<io::Result<()>>);

pub(super) struct Ring {
    /// Ends the polling thread's sleep.
    wake: Box<dyn Fn() + Send + Sync>,
    /// Those of the pool's threads.
    attributes: Attributes,
    state: Mutex<State>,
    /// Spares a poll the lock. It changes under that lock, and a `wake` follows each rise.
    has_ended: AtomicBool,
}

#[derive(Default)]
struct State {
    allowed: bool,
    paused_until: Option<Instant>,
    queued: VecDeque<Offloaded>,
    ended: Vec<Ended>,
    is_running: bool,
    is_closing: bool,
    /// There while the thread sleeps.
    doorbell: Option<Arc<Doorbell>>,
    /// Each takes its own out as it ends, unless `join` has it by then.
    threads: Vec<JoinHandle<()>>,
}

impl Ring {
    pub fn new(attributes: &Attributes, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let allowed = std::env::var_os("THREADWELL_IO_URING").is_none_or(|value| value != "0");
        let state = Mutex::new(State { allowed, ..State::default() });
        Self { wake: Box::new(wake), attributes: attributes.clone(), state, has_ended: false.into() }
    }

    /// Returns true if a ring can be had. It is tried on a thread of its own, as closing a ring interrupts its maker.
    pub fn is_usable(&self) -> bool {
        let allowed = self.state.lock().allowed;
        let spawn = || hosting::spawn(Builder::new(), || Uring::new().is_ok());
        allowed && self.attributes.while_spawning(spawn).is_ok_and(|it| it.join().unwrap_or(false))
    }

    /// Returns the operation if the ring cannot be used just now.
    pub fn submit(self: &Arc<Self>, offloaded: Offloaded) -> Option<Offloaded> {
        let mut state = self.state.lock();
        if !state.allowed || state.paused_until.is_some_and(|end| Instant::now() < end) {
            return Some(offloaded);
        }
        if !state.is_running {
            // Under the lock, so that the thread finds its handle.
            match self.spawn() {
                Ok(thread) => state.threads.push(thread),
                Err(error) => {
                    state.pause(&error);
                    return Some(offloaded);
                }
            }
        }
        state.is_running = true;
        state.queued.push_back(offloaded);
        let doorbell = state.doorbell.take();
        drop(state);
        doorbell.inspect(|doorbell| doorbell.ring());
        None
    }

    /// Completes the operations that have ended, and returns their number.
    #[inline]
    pub fn complete_ended(&self) -> usize {
        if !self.has_ended.load(Relaxed) {
            return 0;
        }
        let mut state = self.state.lock();
        self.has_ended.store(false, Relaxed);
        let (count, mut ended) = (state.ended.len(), take(&mut state.ended));
        drop(state);
        ended.drain(..).for_each(|(offloaded, result)| offloaded.client.clone().complete(offloaded, result));
        let mut state = self.state.lock();
        if state.ended.capacity() == 0 && state.is_running {
            state.ended = ended;
        }
        count
    }

    pub fn join(&self) {
        let mut state = self.state.lock();
        state.is_closing = true;
        state.doorbell.take().inspect(|doorbell| doorbell.ring());
        let threads = take(&mut state.threads);
        drop(state);
        threads.into_iter().for_each(|thread| _ = thread.join());
    }

    fn spawn(self: &Arc<Self>) -> io::Result<JoinHandle<()>> {
        let (this, mut attributes) = (self.clone(), self.attributes.clone());
        attributes.scheduling.follow_process();
        let run = move || {
            attributes.apply();
            if let Err(error) = this.run() {
                let mut state = this.state.lock();
                state.pause(&error);
                let mut ended = state.queued.drain(..).map(|offloaded| (offloaded, None)).collect();
                drop(state);
                this.hand_over(&mut ended);
            }
            this.state.lock().threads.retain(|handle| handle.thread().id() != thread::current().id());
        };
        self.attributes.while_spawning(|| hosting::spawn(Builder::new().name("threadwell-ring".into()), run))
    }

    /// The body of the thread. When it returns, the kernel has none of its operations.
    fn run(&self) -> io::Result<()> {
        let (mut uring, doorbell) = (Uring::new()?, Arc::new(Doorbell::new()?));
        // Should we unwind, the buffers that the kernel still has must not be freed.
        let mut in_kernel = ManuallyDrop::new(Slab::<Offloaded>::new());
        let (mut next, mut ended, mut failure, mut idle_since) = (Vec::new(), Vec::new(), None, None);
        loop {
            let mut state = self.state.lock();
            let free = Uring::CAPACITY.saturating_sub(in_kernel.len() + next.len()).min(state.queued.len());
            next.extend(state.queued.drain(..free));
            let is_idle = in_kernel.is_empty() && next.is_empty();
            idle_since = is_idle.then(|| idle_since.unwrap_or_else(Instant::now));
            let has_expired = idle_since.is_some_and(|since| since.elapsed() >= KEEP_ALIVE);
            if is_idle && (failure.is_some() || state.is_closing || has_expired) {
                (state.is_running, state.doorbell, state.queued) = (failure.is_some(), None, VecDeque::new());
                drop(ManuallyDrop::into_inner(in_kernel));
                return failure.map_or(Ok(()), Err);
            }
            let may_sleep = next.is_empty();
            state.doorbell = may_sleep.then(|| doorbell.clone());
            drop(state);

            if may_sleep {
                uring.wait(&doorbell, is_idle.then_some(KEEP_ALIVE));
            } else if failure.is_some() {
                ended.extend(next.drain(..).map(|op| (op, None)));
            } else {
                next.drain(..next.len().min(BATCH)).for_each(|op| push(&mut uring, &mut in_kernel, op));
                failure = uring.submit(|unsent| ended.push((in_kernel.remove(unsent), None))).err();
            }
            uring.reap(|key, result| {
                let mut offloaded = in_kernel.remove(key);
                match result.and_then(|count| offloaded.op.moved(offloaded.descriptor.kind, count)) {
                    Ok(false) => next.push(offloaded),
                    Err(error) if is_the_rings_fault(&error) => ended.push((offloaded, None)),
                    result => ended.push((offloaded, Some(result.map(drop)))),
                }
            });
            self.hand_over(&mut ended);
        }
    }

    fn hand_over(&self, ended: &mut Vec<Ended>) {
        if !ended.is_empty() {
            let mut state = self.state.lock();
            state.ended.append(ended);
            let was_told = self.has_ended.swap(true, Relaxed);
            drop(state);
            if !was_told {
                (self.wake)();
            }
        }
    }
}

impl State {
    /// Sends later operations to blocking calls: for good if io_uring is denied, and otherwise for a while.
    fn pause(&mut self, error: &io::Error) {
        self.allowed &= matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EAGAIN));
        (self.paused_until, self.is_running) = (Some(Instant::now() + KEEP_ALIVE), false);
    }
}

/// Queues the operation's next transfer.
fn push(uring: &mut Uring, in_kernel: &mut Slab<Offloaded>, op: Offloaded) {
    let key = in_kernel.insert(op);
    let Offloaded { op, descriptor, .. } = &mut in_kernel[key];
    let (fd, offset) = (descriptor.as_fd().as_raw_fd(), op.next_offset().expect("the ring is given no other"));
    let is_read = op.operation == Operation::Read;
    let bytes: *mut [u8] =
        if is_read { op.first_unfilled() } else { std::ptr::from_ref(op.first_unwritten()).cast_mut() };
    // SAFETY: the operation keeps the descriptor and the buffer, and stays untouched in `in_kernel` until its key is
    // reaped or reported as unsent. `run` keeps within the capacity.
    unsafe { uring.push(key, fd, is_read, bytes.cast(), bytes.len().min(LONGEST_CALL), offset) };
}

/// We cancel nothing, so `ECANCELED` means that the kernel could not start a worker for the request.
fn is_the_rings_fault(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ECANCELED | libc::EAGAIN | libc::EINTR | libc::EOPNOTSUPP))
}
