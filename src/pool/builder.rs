//! A private pool's settings.

use super::{ManualClock, Pool};
use crate::error::Error;
use crate::scheduler::{Config, Handle, Stall};
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Makes a private [`Pool`].
///
/// ```
/// use std::time::Duration;
///
/// let pool = threadwell::Pool::builder()
///     .min_threads(1)
///     .max_threads(64)
///     .idle_timeout(Duration::from_secs(60))
///     .on_panic(|_payload| std::process::abort())
///     .build()?;
/// assert_eq!((pool.stats().threads(), pool.max_threads()), (1, 64));
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use]
#[derive(Clone, Default)]
pub struct Builder {
    config: Config,
    max_threads: Option<usize>,
    clock: Option<ManualClock>,
}

impl Builder {
    /// Threads that start with the pool and never retire. This many callbacks can run at once even on fewer cores.
    /// Default: 0.
    pub fn min_threads(mut self, threads: usize) -> Self {
        self.config.min_threads = threads;
        self
    }

    /// The most callbacks that run at once, up to [`THREAD_LIMIT`](crate::THREAD_LIMIT). With 1, callbacks of one
    /// priority start in the order they were queued. Default: 500, or the minimum if that is higher.
    ///
    /// ```
    /// let pool = threadwell::Pool::builder().max_threads(1).build()?;
    /// let order = std::sync::Mutex::new(Vec::new());
    /// pool.scope(|s| [1, 2, 3].iter().for_each(|n| s.submit(|| order.lock().unwrap().push(*n))));
    /// assert_eq!(*order.lock().unwrap(), [1, 2, 3]);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.max_threads = Some(threads);
        self
    }

    /// The most one-off callbacks, tasks and futures that may be waiting to start. At the limit `submit` and `spawn`
    /// wait, and `try_submit` refuses. Default: no limit.
    ///
    /// A callback is never made to wait for room that only its own pool's threads could make: it goes past the limit.
    /// The callbacks of work, timers, waits and I/O are not counted.
    ///
    /// ```
    /// let pool = threadwell::Pool::builder().max_threads(4).max_queued(16).build()?;
    /// for line in 0..1000 {
    ///     pool.submit(move || _ = line);
    ///     assert!(pool.stats().queued <= 16);
    /// }
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn max_queued(mut self, callbacks: usize) -> Self {
        self.config.max_queued = Some(callbacks);
        self
    }

    /// Each thread's stack, in bytes, besides the program's thread-locals. Default, and for 0: the standard library's.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.config.stack_size = bytes;
        self
    }

    /// The name of every worker. Default: `threadwell`.
    pub fn thread_name(mut self, name: impl Into<String>) -> Self {
        self.config.thread_name = name.into();
        self
    }

    /// How long a thread above the minimum stays idle before it retires. Default: 10 seconds.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.config.idle_timeout = timeout;
        self
    }

    /// Whether to add a thread when every worker has run for a long time without finishing, in case they are spinning
    /// until a queued callback has run. Default: true.
    pub fn starvation_backstop(mut self, enabled: bool) -> Self {
        self.config.starvation_backstop = enabled;
        self
    }

    /// Whether file requests may use io_uring where the system has it. They may by default, unless the environment
    /// variable `THREADWELL_IO_URING` is `0`.
    pub fn io_uring(mut self, allowed: bool) -> Self {
        self.config.io_uring = allowed;
        self
    }

    /// Runs on each new worker, before its first callback.
    ///
    /// ```
    /// thread_local!(static READY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    /// let pool = threadwell::Pool::builder().on_thread_start(|| READY.set(true)).build()?;
    /// assert!(pool.spawn(|| READY.get()).join()?);
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.on_thread_start = Some(Arc::new(hook));
        self
    }

    /// Runs on each worker as it retires.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.config.on_thread_stop = Some(Arc::new(hook));
        self
    }

    /// Gets the payload of each panic in a callback, action, hook or destructor. The worker lives on, and the process's
    /// panic hook has printed the message already. Default: the payload is dropped.
    ///
    /// ```
    /// let (tell, told) = std::sync::mpsc::channel();
    /// let pool = threadwell::Pool::builder().on_panic(move |payload| _ = tell.send(payload)).build()?;
    /// pool.submit(|| panic!("out of paper"));
    /// assert_eq!(told.recv().unwrap().downcast_ref(), Some(&"out of paper"));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn on_panic(mut self, handler: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static) -> Self {
        self.config.on_panic = Some(Arc::new(handler));
        self
    }

    /// Is told, once, if the pool seems to be deadlocked: for five seconds jobs have waited, the pool has been at its
    /// maximum, and every worker has been blocked on a lock, a channel or the like. Default: a line on standard error.
    ///
    /// The handler runs on the thread that adds workers, so it should return soon.
    pub fn on_stall(mut self, handler: impl Fn(&Stall) + Send + Sync + 'static) -> Self {
        self.config.on_stall = Some(Arc::new(handler));
        self
    }

    /// For tests: makes the pool's timers, sleeps and timeouts follow `clock`. Default: the system's clocks.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Has the pool's threads take their affinity, priority and so on from the main thread, as the default pool's do.
    #[doc(hidden)]
    pub fn like_main_thread(mut self) -> Self {
        self.config.like_main_thread = true;
        self
    }

    /// Makes the pool.
    ///
    /// # Errors
    /// [`Error::ZeroMaximum`], [`Error::MinimumAboveMaximum`], [`Error::TooManyThreads`], [`Error::ZeroQueue`] or
    /// [`Error::NulInThreadName`] for a bad setting, and [`Error::ThreadCreation`] if the minimum cannot be started or
    /// the stack size be had.
    ///
    /// ```
    /// assert!(matches!(threadwell::Pool::builder().max_threads(0).build(), Err(threadwell::Error::ZeroMaximum)));
    /// ```
    pub fn build(mut self) -> Result<Pool, Error> {
        self.config.max_threads = self.max_threads.unwrap_or(self.config.max_threads.max(self.config.min_threads));
        self.config.manual_time = self.clock.as_ref().map(ManualClock::time);
        let scheduler = Handle::new(self.config)?;
        self.clock.inspect(|clock| clock.add(&scheduler));
        Ok(Pool::on(scheduler))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("min_threads", &self.config.min_threads)
            .field("max_threads", &self.max_threads)
            .field("thread_name", &self.config.thread_name)
            .finish_non_exhaustive()
    }
}
