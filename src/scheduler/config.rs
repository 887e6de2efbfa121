//! What a pool is told when it is made.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

/// The most threads that one pool may have.
///
/// ```
/// assert!(threadwell::Pool::builder().max_threads(threadwell::THREAD_LIMIT + 1).build().is_err());
/// ```
pub const THREAD_LIMIT: usize = 32_767;

/// Which queued callbacks a free thread takes first. A running callback is never interrupted.
///
/// ```
/// use threadwell::{Pool, Priority};
///
/// let (pool, (log, order)) = (Pool::builder().max_threads(1).build()?, std::sync::mpsc::channel());
/// let inner = pool.clone();
/// pool.submit(move || {
///     for priority in [Priority::Low, Priority::High] {
///         let log = log.clone();
///         inner.at(priority).submit(move || log.send(priority).unwrap());
///     }
/// });
/// assert_eq!(Vec::from_iter(order), [Priority::High, Priority::Low]);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Before all others.
    High,
    /// The default.
    #[default]
    Normal,
    /// Only when nothing else is queued.
    Low,
}

/// A pool that seems to be deadlocked at its maximum. See [`Builder::on_stall`](crate::Builder::on_stall).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stall {
    /// The name of the pool's threads.
    pub pool: String,
    /// How many it has, all of them blocked.
    pub threads: usize,
    /// The jobs that are waiting for one.
    pub queued: u64,
}

impl std::fmt::Display for Stall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { pool, threads, queued } = self;
        write!(
            f,
            "the pool \"{pool}\" is at its maximum of {threads} threads, all blocked for 5 s, with {queued} jobs queued. \
             If the callbacks are waiting for those jobs, raise max_threads (in C, SetThreadpoolThreadMaximum)."
        )
    }
}

pub(crate) type PanicPayload = Box<dyn Any + Send>;
type StallHandler = Arc<dyn Fn(&Stall) + Send + Sync>;
type Hook = Option<Arc<dyn Fn() + Send + Sync>>;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) min_threads: usize,
    pub(crate) max_threads: usize,
    pub(crate) max_queued: Option<usize>,
    /// 0 for the standard library's.
    pub(crate) stack_size: usize,
    pub(crate) thread_name: String,
    pub(crate) idle_timeout: Duration,
    pub(crate) starvation_backstop: bool,
    pub(crate) io_uring: bool,
    /// Its threads take their attributes from the main thread, not from the one that builds it.
    pub(crate) like_main_thread: bool,
    pub(crate) manual_time: Option<Arc<crate::time::ManualTime>>,
    pub(crate) on_stall: Option<StallHandler>,
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) on_panic: Option<Arc<dyn Fn(PanicPayload) + Send + Sync>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            min_threads: 0,
            max_threads: 500,
            max_queued: None,
            stack_size: 0,
            thread_name: "threadwell".into(),
            idle_timeout: Duration::from_secs(10),
            starvation_backstop: true,
            io_uring: true,
            like_main_thread: false,
            manual_time: None,
            on_stall: None,
            on_thread_start: None,
            on_thread_stop: None,
            on_panic: None,
        }
    }
}
