//! A pool of numbered threads, and which of them the calling thread is.

use crate::error::{Cause, ThreadPoolBuildError};
use crate::job::{self, Ancestor};
use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::{fmt, io, thread};
use threadwell::rayon_support::{KeepAlive, RawPool, RawScope};

type PanicHandler = Box<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;
type ThreadHandler = Box<dyn Fn(usize) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Settings {
    /// 0 until it has been decided.
    pub(crate) threads: usize,
    pub(crate) uses_current_thread: bool,
    pub(crate) thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_panic: Option<PanicHandler>,
    pub(crate) on_start: Option<ThreadHandler>,
    pub(crate) on_exit: Option<ThreadHandler>,
    pub(crate) grows: bool,
}

pub(crate) struct Registry {
    pub(crate) pool: RawPool,
    /// How many it starts with.
    pub(crate) threads: usize,
    /// How many it has for good. Only the global pool can be without that, and grow.
    pub(crate) final_threads: OnceLock<usize>,
    /// How many it had when the program first asked anything about them.
    pub(crate) counted: OnceLock<usize>,
    on_panic: Option<PanicHandler>,
    on_start: Option<ThreadHandler>,
    on_exit: Option<ThreadHandler>,
}

pub(crate) static GLOBAL: OnceLock<Arc<Registry>> = OnceLock::new();

thread_local!(static MEMBER: Cell<Option<(&'static Registry, usize)>> = const { Cell::new(None) });

/// The calling thread's pool and number. Keep the reference only until the caller returns.
#[inline]
pub(crate) fn member() -> Option<(&'static Registry, usize)> {
    MEMBER.get()
}

fn set_member(member: Option<(&'static Registry, usize)>) {
    MEMBER.set(member);
    job::set_in_pool(member.is_some());
}

/// A thread that is no member yet is one that the global pool has added.
fn start_thread(number: usize) {
    match member() {
        Some((own, _)) => own.call(own.on_start.as_ref(), number),
        None => set_member(Some((GLOBAL.wait(), number))),
    }
}

impl Registry {
    pub(crate) fn start(
        settings: Settings,
        mut spawn: impl FnMut(ThreadBuilder) -> io::Result<()>,
    ) -> Result<(Arc<Self>, KeepAlive), ThreadPoolBuildError> {
        let Settings { threads, uses_current_thread, mut thread_name, stack_size, .. } = settings;
        let Settings { on_panic, on_start, on_exit, grows, .. } = settings;
        if uses_current_thread && (member().is_some() || threadwell::ffi::is_worker()) {
            return Err(ThreadPoolBuildError(Cause::ThreadInPool));
        }
        let (pool, keep_alive) = RawPool::new(threads, grows, start_thread).expect("the number is within the limits");
        let final_threads = if grows { OnceLock::new() } else { threads.into() };
        let registry = Arc::new(Self {
            pool,
            threads,
            counted: final_threads.clone(),
            final_threads,
            on_panic,
            on_start,
            on_exit,
        });
        for index in usize::from(uses_current_thread)..threads {
            let name = thread_name.as_mut().map(|name| name(index));
            spawn(ThreadBuilder { registry: registry.clone(), index, name, stack_size })
                .map_err(|error| ThreadPoolBuildError(Cause::Spawn(error)))?;
        }
        if uses_current_thread {
            set_member(Some((Box::leak(Box::new(registry.clone())), 0)));
            registry.pool.adopt(0);
        }
        Ok((registry, keep_alive))
    }

    fn call(&self, handler: Option<&ThreadHandler>, index: usize) {
        handler.inspect(|handler| self.guard(|| handler(index)));
    }

    /// Returns how many threads it has from now on.
    #[inline]
    pub(crate) fn stop_growing(&self) -> usize {
        *self.final_threads.get_or_init(|| {
            let threads = self.pool.stop_growing();
            if let Some(&counted) = Some(self.counted.get_or_init(|| threads)).filter(|counted| **counted < threads) {
                self.pool.limit_busy_threads(counted);
            }
            threads
        })
    }

    /// The count that the program has read, if the pool has ended up with more threads. Its jobs then share `indices`.
    #[inline]
    pub(crate) fn outgrown_count(&self) -> Option<usize> {
        self.counted.get().copied().filter(|counted| self.final_threads.get() > Some(counted))
    }

    #[inline]
    pub(crate) fn is_current(&self) -> bool {
        member().is_some_and(|(own, _)| std::ptr::eq(own, self))
    }

    #[inline]
    pub(crate) fn install<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        if self.is_current() { op() } else { self.inject(op) }
    }

    #[inline(never)]
    fn inject<R: Send>(&self, op: impl FnOnce() -> R + Send) -> R {
        let (mut op, mut result) = (Some(op), None);
        self.inject_erased(&mut || result = op.take().map(|op| op()));
        result.expect("the job has run without a panic")
    }

    /// Not generic, since every join of a program can come here.
    fn inject_erased(&self, op: &mut (dyn FnMut() + Send)) {
        let caller = Ancestor::here();
        caller.begin_wait();
        // SAFETY: the scope does not leave this frame and is run once, and the job borrows only from this frame.
        unsafe {
            let scope = RawScope::new(&self.pool);
            scope.run(|| scope.submit(|| job::run(caller.for_descendants(), op)));
        }
    }

    /// Makes `op` a job that nobody waits for. The pool keeps its threads until that has ended.
    pub(crate) fn detached<F: FnOnce() + Send>(&self, op: F) -> impl FnOnce() + Send + use<F> {
        let keep_alive = self.pool.keep_alive();
        move || {
            job::run(None, || member().expect("it runs in the pool").0.guard(op));
            drop(keep_alive);
        }
    }

    /// Runs code whose panic has no caller to go to. It aborts unless there is a handler, and that returns.
    fn guard(&self, code: impl FnOnce()) {
        let Err(payload) = catch_unwind(AssertUnwindSafe(code)) else { return };
        let outcome = self.on_panic.as_ref().map(|handler| catch_unwind(AssertUnwindSafe(|| handler(payload))));
        if !matches!(outcome, Some(Ok(()))) {
            eprintln!("rayon: aborting, since a spawned job or a handler panicked and no panic_handler dealt with it");
            std::process::abort();
        }
    }

    /// Has each thread run the job that `wrap` makes of a call of `op`. A later thread would miss it, so none is added.
    pub(crate) fn broadcast<'a>(
        &self,
        op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'a,
        wrap: impl Fn(Box<dyn FnOnce() + Send + 'a>) -> Box<dyn FnOnce() + Send>,
    ) {
        let (op, threads) = (Arc::new(op), self.stop_growing());
        self.pool.post_to_each(|index| {
            let op = op.clone();
            wrap(Box::new(move || op(BroadcastContext { index, threads, thread_bound: PhantomData })))
        });
    }
}

/// One of a pool's threads, for a [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler) to start.
pub struct ThreadBuilder {
    registry: Arc<Registry>,
    index: usize,
    name: Option<String>,
    stack_size: Option<usize>,
}

impl ThreadBuilder {
    /// Its index in the pool.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What [`thread_name`](crate::ThreadPoolBuilder::thread_name) calls it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The builder's [`stack_size`](crate::ThreadPoolBuilder::stack_size).
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Runs the pool's jobs on the calling thread, until the pool has been dropped and its jobs have ended.
    ///
    /// # Panics
    /// If the thread belongs to a pool already.
    pub fn run(self) {
        struct Leave(Option<(&'static Registry, usize)>);
        impl Drop for Leave {
            fn drop(&mut self) {
                set_member(self.0);
            }
        }
        // SAFETY: `_leave` takes it out before `self` is dropped.
        let registry = unsafe { &*Arc::as_ptr(&self.registry) };
        let _leave = Leave(member());
        set_member(Some((registry, self.index)));
        registry.pool.work(self.index, self.stack_size);
        registry.pool.forking(|| registry.call(registry.on_exit.as_ref(), self.index));
    }

    /// A standard builder with its name and stack size.
    pub(crate) fn standard(&self) -> thread::Builder {
        let builder = self.name.iter().fold(thread::Builder::new(), |builder, name| builder.name(name.clone()));
        self.stack_size.into_iter().fold(builder, thread::Builder::stack_size)
    }

    pub(crate) fn spawn(self) -> io::Result<()> {
        self.standard().spawn(|| self.run()).map(drop)
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, name, stack_size, .. } = self;
        let mut f = f.debug_struct("ThreadBuilder");
        f.field("index", index).field("name", name).field("stack_size", stack_size).finish_non_exhaustive()
    }
}

/// Tells a [`broadcast`](crate::broadcast)'s closure where it is running.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    threads: usize,
    thread_bound: PhantomData<(&'a (), *mut ())>,
}

impl BroadcastContext<'_> {
    /// This thread's place among those that run the closure. Unless the pool has outgrown its count, that is its
    /// [`current_thread_index`](crate::current_thread_index).
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads run the closure. In a pool that has outgrown its count, that is above
    /// [`current_num_threads`](crate::current_num_threads).
    pub fn num_threads(&self) -> usize {
        self.threads
    }
}
