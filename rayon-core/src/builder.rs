//! A pool's settings.

use crate::error::ThreadPoolBuildError;
use crate::global;
use crate::pool::ThreadPool;
use crate::registry::{Registry, Settings, ThreadBuilder};
use std::any::Any;
use std::{fmt, io};

/// Makes a [`ThreadPool`], or configures the global one.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).thread_name(|n| format!("resizer-{n}")).build()?;
/// assert!(pool.install(|| std::thread::current().name() == Some("resizer-0")));
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawn: S,
}

/// How a pool's threads are started. Other crates cannot name it.
pub trait ThreadSpawn {
    /// Returns nothing if they are started in the usual way.
    fn custom(&mut self) -> Option<&mut dyn FnMut(ThreadBuilder) -> io::Result<()>>;
}

#[derive(Debug, Default)]
pub struct DefaultSpawn;

#[derive(Debug)]
pub struct CustomSpawn<F>(F);

impl ThreadSpawn for DefaultSpawn {
    fn custom(&mut self) -> Option<&mut dyn FnMut(ThreadBuilder) -> io::Result<()>> {
        None
    }
}

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn custom(&mut self) -> Option<&mut dyn FnMut(ThreadBuilder) -> io::Result<()>> {
        Some(&mut self.0)
    }
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self { settings: Settings::default(), spawn: DefaultSpawn }
    }
}

impl ThreadPoolBuilder {
    /// Starts with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a pool whose threads may borrow, and calls `with_pool`. Returns once the threads have ended.
    ///
    /// Each thread calls `wrapper`, which must call [`ThreadBuilder::run`].
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        std::thread::scope(|scope| {
            let spawn = |thread: ThreadBuilder| thread.standard().spawn_scoped(scope, || wrapper(thread)).map(drop);
            self.spawn_handler(spawn).build().map(|pool| with_pool(&pool))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Makes a pool, and starts its threads.
    ///
    /// # Errors
    /// If a thread cannot be started, or the current one is to be used and belongs to a pool already.
    pub fn build(mut self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.settings.threads = global::explicit_threads(self.settings.threads).unwrap_or_else(global::cores);
        let started = Registry::start(self.settings, self.spawn.custom().unwrap_or(&mut ThreadBuilder::spawn));
        started.map(|(registry, _keep_alive)| ThreadPool { registry, _keep_alive })
    }

    /// Configures the global pool. With any setting but a panic handler, it does not grow.
    ///
    /// # Errors
    /// If the global pool has been used or configured already, and as [`build`](Self::build).
    pub fn build_global(mut self) -> Result<(), ThreadPoolBuildError> {
        global::initialize(self.settings, self.spawn.custom())
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Has `spawn` start each thread, on which it must call [`ThreadBuilder::run`].
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder { settings: self.settings, spawn: CustomSpawn(spawn) }
    }

    /// Names each thread after its index.
    pub fn thread_name<F>(mut self, closure: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.settings.thread_name = Some(Box::new(closure));
        self
    }

    /// How many threads the pool has, and so how many jobs run at once. Default, and for 0: `RAYON_NUM_THREADS`, or
    /// `RAYON_RS_NUM_CPUS`, or one for each core.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.threads = num_threads;
        self
    }

    /// Makes the calling thread the one with index 0, for good. It runs jobs only as it waits for its own or yields, and
    /// no handler is called for it.
    pub fn use_current_thread(mut self) -> Self {
        self.settings.uses_current_thread = true;
        self
    }

    /// Gets each panic that has no caller to go to. Without a handler, or if that panics too, the process aborts.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.on_panic = Some(Box::new(panic_handler));
        self
    }

    /// Each thread's stack, in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// A hint that has no effect.
    #[deprecated(note = "use `scope_fifo` and `spawn_fifo`")]
    pub fn breadth_first(self) -> Self {
        self
    }

    /// Runs on each thread, with its index, before its first job. A panic goes to the panic handler.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.on_start = Some(Box::new(start_handler));
        self
    }

    /// Runs on each thread, with its index, after its last job. A panic goes to the panic handler.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.on_exit = Some(Box::new(exit_handler));
        self
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { threads, stack_size, .. } = &self.settings;
        let mut f = f.debug_struct("ThreadPoolBuilder");
        f.field("num_threads", threads).field("stack_size", stack_size).finish_non_exhaustive()
    }
}
