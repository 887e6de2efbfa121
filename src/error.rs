//! The crate's one error type.

use std::{fmt, io};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// ```
/// use threadwell::{Error, Pool};
///
/// let error = Pool::builder().min_threads(8).max_threads(2).build().unwrap_err();
/// assert!(matches!(error, Error::MinimumAboveMaximum { minimum: 8, maximum: 2 }));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A pool was given a maximum of no threads.
    ZeroMaximum,
    /// A pool was given a minimum above its maximum.
    MinimumAboveMaximum {
        /// The minimum asked for.
        minimum: usize,
        /// The maximum asked for.
        maximum: usize,
    },
    /// A pool was asked for more threads than any pool may have.
    TooManyThreads {
        /// The number asked for.
        asked: usize,
        /// The most that a pool may have.
        limit: usize,
    },
    /// A thread name holds a NUL character.
    NulInThreadName,
    /// The system would not create a thread.
    ThreadCreation(io::Error),
    /// There was no memory to queue a callback in.
    OutOfMemory,
    /// The pool has been shut down.
    ShutDown,
    /// The pool or object came from the parent process, through `fork`.
    Inherited,
    /// The default pool serves the whole process, so it cannot be shut down.
    DefaultPool,
    /// A callback tried to wait for itself: for its own object, group or pool.
    WouldDeadlock,
    /// A callback panicked.
    Panicked {
        /// The panic's message.
        message: String,
    },
    /// A task was cancelled, or discarded by its group or pool, before it could give a result.
    Cancelled,
    /// A task had not ended when the time was up.
    TimedOut,
    /// A pool was given a queue with room for no callback.
    ZeroQueue,
    /// The pool has as many callbacks queued as it may.
    QueueFull {
        /// The most that it may queue.
        limit: usize,
    },
    /// A scope was opened in a callback, and every thread that its pool may have is waiting for a scope.
    NoThreadForScope {
        /// The pool's maximum of threads.
        maximum: usize,
    },
    /// A future tried to wait for a mutex, which only a thread can own.
    AwaitedMutex,
    /// A semaphore was given a maximum of zero, or more units than its maximum.
    InvalidSemaphore {
        /// The units that it was to start with.
        initial: u32,
        /// The maximum asked for.
        maximum: u32,
    },
    /// A release would have taken a semaphore past its maximum.
    SemaphoreFull {
        /// The units that it has.
        available: u32,
        /// The units that were to be added.
        released: u32,
        /// The most that it may have.
        maximum: u32,
    },
    /// A thread released a mutex or left a critical section that it does not own.
    NotOwner,
    /// A wait was given an empty list of objects.
    NothingToWaitFor,
    /// A wait for all of a list of objects found one of them twice.
    DuplicateWaitable {
        /// The object's first index.
        first: usize,
        /// Its second.
        second: usize,
    },
    /// The descriptor or handle is of a kind that a pool cannot wait for, such as a kernel mutex.
    NotWaitable {
        /// What the system said.
        cause: io::Error,
    },
    /// A process does not exist, or cannot be watched.
    OpenProcess {
        /// The process's id.
        id: u32,
        /// What the system said.
        cause: io::Error,
    },
    /// A system call failed.
    Os(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroMaximum => write!(f, "a pool's maximum must be at least one thread"),
            Self::MinimumAboveMaximum { minimum, maximum } => {
                write!(f, "the minimum of {minimum} threads is above the maximum of {maximum}")
            }
            Self::TooManyThreads { asked, limit } => write!(f, "{asked} threads is past a pool's limit of {limit}"),
            Self::NulInThreadName => write!(f, "a thread name cannot hold a NUL character"),
            Self::ThreadCreation(cause) => write!(f, "cannot create a thread: {cause}"),
            Self::OutOfMemory => write!(f, "no memory to queue the callback"),
            Self::ShutDown => write!(f, "the pool has been shut down"),
            Self::Inherited => write!(f, "this pool or object belongs to the process that forked this one"),
            Self::DefaultPool => write!(f, "the default pool cannot be shut down"),
            Self::WouldDeadlock => write!(f, "a callback cannot wait for itself"),
            Self::Panicked { message } => write!(f, "a callback panicked: {message}"),
            Self::Cancelled => write!(f, "the task was cancelled"),
            Self::TimedOut => write!(f, "the task did not end in time"),
            Self::ZeroQueue => write!(f, "a pool's queue must have room for at least one callback"),
            Self::QueueFull { limit } => write!(f, "the pool's queue is at its limit of {limit} callbacks"),
            Self::NoThreadForScope { maximum } => write!(
                f,
                "no thread is left to run a scope's callbacks: the pool's maximum is {maximum}, and that many would be \
                 waiting for scopes"
            ),
            Self::AwaitedMutex => write!(f, "a future cannot wait for a mutex, which only a thread can own"),
            Self::InvalidSemaphore { maximum: 0, .. } => write!(f, "a semaphore's maximum must be at least one"),
            Self::InvalidSemaphore { initial, maximum } => {
                write!(f, "a semaphore cannot start with {initial} units when its maximum is {maximum}")
            }
            Self::SemaphoreFull { available, released, maximum } => {
                write!(f, "releasing {released} would take a semaphore from {available} past its maximum of {maximum}")
            }
            Self::NotOwner => write!(f, "this thread does not own the lock that it tried to release"),
            Self::NothingToWaitFor => write!(f, "the list of objects to wait for is empty"),
            Self::DuplicateWaitable { first, second } => {
                write!(f, "cannot wait for all: indices {first} and {second} are the same object")
            }
            Self::NotWaitable { cause } => {
                write!(f, "cannot wait on this kind of object (such as a kernel mutex): {cause}")
            }
            Self::OpenProcess { id, cause } => write!(f, "cannot watch process {id}: {cause}"),
            Self::Os(cause) => cause.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Os(cause)
    }
}

/// [`Error::Os`] gives its own error back. Any other becomes the payload of one of the nearest kind.
///
/// ```
/// let error = std::io::Error::from(threadwell::Error::TimedOut);
/// assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
/// assert!(matches!(error.downcast(), Ok(threadwell::Error::TimedOut)));
/// ```
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use {Error::*, io::ErrorKind};
        let kind = match error {
            Os(cause) => return cause,
            ThreadCreation(ref cause) | NotWaitable { ref cause } | OpenProcess { ref cause, .. } => cause.kind(),
            ZeroMaximum | MinimumAboveMaximum { .. } | TooManyThreads { .. } | NulInThreadName | ZeroQueue => {
                ErrorKind::InvalidInput
            }
            AwaitedMutex | InvalidSemaphore { .. } | NothingToWaitFor | DuplicateWaitable { .. } => {
                ErrorKind::InvalidInput
            }
            OutOfMemory => ErrorKind::OutOfMemory,
            WouldDeadlock | NoThreadForScope { .. } => ErrorKind::Deadlock,
            TimedOut => ErrorKind::TimedOut,
            QueueFull { .. } => ErrorKind::WouldBlock,
            // `Cancelled` is not `Interrupted`, which callers retry.
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// The text of a panic's payload.
pub(crate) fn panic_message(payload: &dyn std::any::Any) -> String {
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("(the payload is not text)").to_owned()
}

/// A closure that `try_submit` did not accept, and the reason.
///
/// ```
/// let pool = threadwell::Pool::new();
/// pool.shutdown()?;
/// let refused = pool.try_submit(|| println!("ran here instead")).unwrap_err();
/// assert!(matches!(refused.error, threadwell::Error::ShutDown));
/// (refused.callback)();
/// # Ok::<(), threadwell::Error>(())
/// ```
pub struct Refused<F> {
    /// The closure, which has not run.
    pub callback: F,
    /// Why it was refused.
    pub error: Error,
}

impl<F> fmt::Debug for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F> std::error::Error for Refused<F> {}

impl<F> From<Refused<F>> for Error {
    fn from(refused: Refused<F>) -> Self {
        refused.error
    }
}
