//! The default pool and private pools.

mod builder;
mod clock;
mod weak;

pub use builder::Builder;
pub use clock::ManualClock;
pub use weak::WeakPool;

use crate::environment::{AsEnvironment, Environment};
use crate::error::{Error, Refused};
use crate::object::{Instance, Settings, one_off};
use crate::scheduler::{Handle, Priority, Scheduler};
use crate::sys::fork::PerProcess;
use crate::time::Due;
use std::fmt;
use std::sync::{Arc, OnceLock};

static GLOBAL: PerProcess<Pool> =
    PerProcess::new(|| Pool::builder().like_main_thread().build().expect("the default settings are valid"));

/// Runs `callback` once on the [default pool](Pool::global).
///
/// ```
/// let (answer, wait) = std::sync::mpsc::channel();
/// threadwell::submit(move || answer.send(6 * 7).unwrap());
/// assert_eq!(wait.recv(), Ok(42));
/// ```
#[inline]
pub fn submit(callback: impl FnOnce() + Send + 'static) {
    Pool::global().submit(callback);
}

/// Threads that run callbacks: one running for each usable core, and more while some are blocked.
///
/// Threads start on demand and retire when idle. Clones are the same pool. Dropping the last one never blocks and
/// cancels nothing: the pool works until its last object is gone and its queue is empty.
///
/// ```
/// use std::sync::{Arc, Barrier};
///
/// // All twenty block at once, however few the cores.
/// let (pool, barrier) = (threadwell::Pool::new(), Arc::new(Barrier::new(20)));
/// let (tell, told) = std::sync::mpsc::channel();
/// for _ in 0..20 {
///     let (barrier, tell) = (barrier.clone(), tell.clone());
///     pool.submit(move || tell.send(barrier.wait()).unwrap());
/// }
/// pool.shutdown()?;
/// assert_eq!(told.try_iter().count(), 20);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[derive(Clone)]
pub struct Pool {
    /// The environment's, one pointer nearer.
    pub(crate) scheduler: Handle,
    environment: Environment,
    by_priority: OnceLock<Arc<[Environment; 3]>>,
}

impl Pool {
    fn on(scheduler: Handle) -> Self {
        let environment = Environment::new(Arc::new(Settings::new(scheduler.clone())));
        Self { environment, scheduler, by_priority: OnceLock::new() }
    }

    /// Makes a private pool with the default settings.
    pub fn new() -> Self {
        Self::builder().build().expect("the default settings are valid and start no thread")
    }

    /// Starts on a private pool.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The default pool, which the whole process shares. A forked child has a new one.
    #[inline]
    pub fn global() -> &'static Self {
        &GLOBAL
    }

    /// This pool with default settings, to build on.
    pub fn environment(&self) -> Environment {
        self.environment.clone()
    }

    /// This pool at one priority, with no environment to build or keep.
    ///
    /// ```
    /// use threadwell::{Pool, Priority};
    ///
    /// assert_eq!(Pool::global().at(Priority::High).spawn(|| "urgent").join()?, "urgent");
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    #[inline]
    pub fn at(&self, priority: Priority) -> &Environment {
        if priority == Priority::Normal {
            return &self.environment;
        }
        let make =
            || Arc::new([Priority::High, Priority::Normal, Priority::Low].map(|p| self.environment().priority(p)));
        &self.by_priority.get_or_init(make)[priority as usize]
    }

    /// Runs `callback` once. A closure of up to 1 KiB is queued without allocating.
    ///
    /// It waits only for room in a [bounded](Builder::max_queued) queue, for memory, or in a pool with no thread until
    /// it can create one. [`try_submit`](Self::try_submit) reports those instead.
    ///
    /// # Panics
    /// If the pool has been shut down.
    #[inline]
    #[track_caller]
    pub fn submit(&self, callback: impl FnOnce() + Send + 'static) {
        one_off::submit(&self.scheduler, Priority::Normal, callback);
    }

    /// Like [`submit`](Self::submit), for a callback that wants its [`Instance`].
    ///
    /// # Panics
    /// If the pool has been shut down.
    #[inline]
    #[track_caller]
    pub fn submit_with(&self, callback: impl FnOnce(&Instance<'_>) + Send + 'static) {
        self.submit(one_off::with_instance(callback));
    }

    /// Runs `callback` once, after a `Duration` or at an `Instant` or a `SystemTime`. It is a [`Timer`](crate::Timer)
    /// with no handle, so a shutdown before that time drops the callback.
    ///
    /// # Panics
    /// If the pool has been shut down.
    ///
    /// ```
    /// let (ring, rung) = std::sync::mpsc::channel();
    /// threadwell::Pool::global().submit_after(std::time::Duration::from_millis(1), move || ring.send("now").unwrap());
    /// assert!(rung.iter().eq(["now"]));
    /// ```
    #[track_caller]
    pub fn submit_after(&self, due: impl Into<Due>, callback: impl FnOnce() + Send + 'static) {
        self.environment.submit_after(due, callback);
    }

    /// Like [`submit`](Self::submit), but hands the closure back if it cannot be queued.
    ///
    /// # Errors
    /// [`Error::ShutDown`], [`Error::QueueFull`], [`Error::OutOfMemory`], or [`Error::ThreadCreation`] if the pool has
    /// no thread and cannot create one.
    #[inline]
    pub fn try_submit<F: FnOnce() + Send + 'static>(&self, callback: F) -> Result<(), Refused<F>> {
        one_off::try_submit(&self.scheduler, Priority::Normal, callback, |callback| callback)
    }

    /// Like [`try_submit`](Self::try_submit), for a callback that wants its [`Instance`].
    ///
    /// # Errors
    /// As `try_submit`.
    #[inline]
    pub fn try_submit_with<F: FnOnce(&Instance<'_>) + Send + 'static>(&self, callback: F) -> Result<(), Refused<F>> {
        one_off::try_submit(&self.scheduler, Priority::Normal, callback, one_off::with_instance)
    }

    /// How many threads never retire.
    pub fn min_threads(&self) -> usize {
        self.scheduler.limits().0
    }

    /// The most callbacks that run at once.
    pub fn max_threads(&self) -> usize {
        self.scheduler.limits().1
    }

    /// Changes the minimum and starts that many threads. A lower maximum is raised to it.
    ///
    /// # Errors
    /// [`Error::TooManyThreads`] or [`Error::ThreadCreation`]. The limits are then as they were.
    ///
    /// ```
    /// let pool = threadwell::Pool::new();
    /// pool.set_min_threads(4)?;
    /// pool.set_max_threads(2)?;
    /// assert_eq!((pool.min_threads(), pool.max_threads()), (2, 2));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn set_min_threads(&self, threads: usize) -> Result<(), Error> {
        self.scheduler.set_min_threads(threads)
    }

    /// Changes the maximum. A higher minimum is lowered to it. Callbacks that are running go on.
    ///
    /// # Errors
    /// [`Error::ZeroMaximum`] or [`Error::TooManyThreads`].
    pub fn set_max_threads(&self, threads: usize) -> Result<(), Error> {
        self.scheduler.set_max_threads(threads)
    }

    /// Changes the stack size of threads started from now on. 0 is the standard library's default.
    ///
    /// # Errors
    /// [`Error::ThreadCreation`] if the system will not give a thread such a stack. The size is then as it was.
    pub fn set_stack_size(&self, bytes: usize) -> Result<(), Error> {
        self.scheduler.set_stack_size(bytes)
    }

    /// Refuses callbacks from outside, disarms timers and waits, and aborts pending reads. It then runs the queued
    /// callbacks and whatever they submit, lets accepted writes finish, and joins every thread. Nothing runs after it.
    ///
    /// # Errors
    /// [`Error::WouldDeadlock`] from one of its own callbacks, and [`Error::DefaultPool`].
    pub fn shutdown(&self) -> Result<(), Error> {
        self.shut_down(false)
    }

    /// Like [`shutdown`](Self::shutdown), but queued callbacks are dropped instead of run, and pending writes aborted.
    ///
    /// # Errors
    /// As `shutdown`.
    pub fn shutdown_now(&self) -> Result<(), Error> {
        self.shut_down(true)
    }

    /// How this pool serves the file requests that have to wait for the disk. It finds out by trying.
    pub fn io_backend(&self) -> crate::io::Backend {
        self.scheduler.generation.assert_own();
        self.scheduler.backend().kind()
    }

    #[inline]
    pub(crate) fn is_global(scheduler: &Scheduler) -> bool {
        GLOBAL.get().is_some_and(|global| global.scheduler.id() == scheduler.id())
    }

    fn shut_down(&self, discard: bool) -> Result<(), Error> {
        if Self::is_global(&self.scheduler) {
            return Err(Error::DefaultPool);
        }
        crate::scheduler::shut_down(&self.scheduler, discard, || crate::wait::disarm_all(&self.scheduler))
    }
}

impl Default for Pool {
    fn default() -> Self {
        Self::new()
    }
}

impl AsEnvironment for Pool {
    #[inline]
    fn as_environment(&self) -> &Environment {
        &self.environment
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (min, max) = self.scheduler.limits();
        f.debug_struct("Pool").field("min_threads", &min).field("max_threads", &max).finish_non_exhaustive()
    }
}
