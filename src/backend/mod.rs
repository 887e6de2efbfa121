//! Where a pool's I/O waits for the system, and what its polling thread sleeps in.
//!
//! Every system offers the same interface. A pool has one `Reactor`, which one thread at a time may `poll` or `sleep`
//! in. It tells a [`Listener`] of the events of a `Source` or a `Watch`.
//!
//! A *stream* is any descriptor but a file. Its owner keeps the [`Op`]s in order, and has a `Source` under its lock:
//!
//! 1. `try_now` may end an operation on the spot.
//! 2. `advance` takes the first of a direction as far as it goes, and answers with a [`Progress`].
//! 3. If that is `Pending`, an event follows. If `note_event` returns true, the owner goes back to step 2.
//! 4. `cancel` takes the operation away from the system. It returns its result if it had ended, or did on a last try.
//!
//! A file's operations go through the functions of `file`:
//!
//! 1. `try_now` may end one on the spot.
//! 2. Otherwise it is [`Offloaded`]. `submit` gives it to the reactor, which later calls its [`Client`], or returns it.
//! 3. In that case a job calls `run_blocking`, as for a stream's that `NeedsThread`.
//!
//! A future lends its buffer for one poll only, so on Unix it makes its own calls, and a `Registration` tells it when.

mod buffer;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod imp;
mod op;
mod requests;

pub use buffer::Buffer;
#[cfg(unix)]
pub(crate) use imp::Registration;
pub(crate) use imp::{Reactor, Source, Watch, file};
pub use op::Operation;
pub(crate) use op::{BUDGET, Client, Direction, Offloaded, Op};
pub(crate) use requests::Stoppable;

use crate::sys::interest::Interest;
use std::io;

/// How a pool serves the file requests that have to wait for the disk. Streams are served apart from that.
///
/// ```
/// use threadwell::{Pool, io::Backend};
///
/// assert_eq!(Pool::builder().io_uring(false).build()?.io_backend(), Backend::Threads);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Uncached reads and direct writes go through io_uring.
    IoUring,
    /// On Windows, files opened with `FILE_FLAG_OVERLAPPED` go through a completion port.
    CompletionPort,
    /// The pool's threads make blocking calls.
    Threads,
}

/// Is told when a watched descriptor is ready. It runs on a polling thread, so it may neither block nor run user code.
pub(crate) trait Listener: Send + Sync {
    fn ready(&self, ready: Interest, poll: Poll);
}

/// The poll that is calling a [`Listener`].
#[derive(Clone, Copy)]
pub(crate) struct Poll {
    /// What `Reactor::poll_number` became as it began. Its events are newer than anything that read a lower number.
    pub number: u64,
    /// The bytes that each listener may move.
    pub budget: usize,
    /// That of the completion packet.
    #[cfg(windows)]
    pub tag: usize,
}

/// How far an operation has got.
pub(crate) enum Progress {
    Done(io::Result<()>),
    /// The reactor will tell. Once the lock is released, make sure that the pool polls.
    Pending,
    /// The next call may block. After `run_blocking` it means that the stream's operation goes back to `advance`.
    NeedsThread,
}

impl Reactor {
    /// Says that the completions of `count` requests have been posted.
    #[inline]
    pub fn note_delivered(&self, count: usize) {
        if self.requests.note_delivered(count) {
            self.wake();
        }
    }
}
