//! Starting and joining a pool's threads.

use crate::error::Error;
use crate::sys::sync::{Mutex, parking, thread, thread_cell};
use crate::sys::thread::{Attributes, has_address_space_for, stack_size_with_tls};
use std::cell::Cell;
use std::io::{self, ErrorKind::OutOfMemory};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

type JoinHandle = thread::JoinHandle<()>;

thread_cell!(
    /// The id of the pool that started this thread. It stays while the thread's locals are destroyed.
    static STARTED_BY: u64 = 0
);

pub(super) struct Threads {
    pool: u64,
    pub(super) attributes: Mutex<Attributes>,
    /// A worker's, or 0 for the standard library's.
    pub(super) stack_size: AtomicUsize,
    state: Mutex<State>,
    /// Held during a join, so that a second shutdown waits too.
    joining: Mutex<()>,
    /// How many of the next spawns fail.
    #[cfg(loom)]
    pub(super) refusals: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Threads whose body has not returned, and how many of them have not begun it.
    live: usize,
    starting: usize,
    /// Those that have only their thread-locals left to destroy. Unless `is_awaited`, each then detaches itself.
    ended: Vec<JoinHandle>,
    is_awaited: bool,
}

impl Threads {
    pub(super) fn new(pool: u64, attributes: Attributes, stack_size: usize) -> Arc<Self> {
        Arc::new(Self {
            pool,
            attributes: Mutex::new(attributes),
            stack_size: AtomicUsize::new(stack_size),
            state: Mutex::default(),
            joining: Mutex::default(),
            #[cfg(loom)]
            refusals: AtomicUsize::new(0),
        })
    }

    /// Returns true on a thread that `join` would wait for.
    pub(super) fn includes_this_thread(&self) -> bool {
        STARTED_BY.get() == self.pool
    }

    /// `body` is told false if the thread has a lower priority than it should, which it had from its creator.
    pub(super) fn spawn(
        self: &Arc<Self>,
        name: &str,
        stack_size: usize,
        body: impl FnOnce(bool) + Send + 'static,
    ) -> Result<(), Error> {
        let mut state = self.state.lock();
        let (running, starting) = (state.live, state.starting);
        (state.live, state.starting) = (running + 1, starting + 1);
        drop(state);
        let stack_size = full_stack_size(stack_size);
        let spawned = match crate::sys::has_memory() && has_address_space_for(stack_size, starting, running) {
            true => self.start(name, stack_size, body),
            false => Err(OutOfMemory.into()),
        };
        spawned.map_err(Error::ThreadCreation).inspect_err(|_| {
            self.state.lock().starting -= 1;
            self.end(None);
        })
    }

    fn start(
        self: &Arc<Self>,
        name: &str,
        stack_size: usize,
        body: impl FnOnce(bool) + Send + 'static,
    ) -> io::Result<()> {
        let attributes = {
            let mut attributes = self.attributes.lock();
            attributes.scheduling.follow_process();
            attributes.clone()
        };
        let (this, handle) = (self.clone(), Arc::new(Mutex::new(None)));
        let (own_attributes, own_handle) = (attributes.clone(), handle.clone());
        let body = move || {
            STARTED_BY.set(this.pool);
            let has_os_priority = own_attributes.apply();
            this.state.lock().starting -= 1;
            // Before the body, so that it is destroyed after the body's thread-locals.
            if !cfg!(loom) {
                Detach { threads: Arc::downgrade(&this), id: thread::current().id(), is_last_round: false }.register();
            }
            body(has_os_priority);
            let handle = own_handle.lock().take();
            this.end(handle);
        };
        let builder = thread::Builder::new().name(name.into());
        // Locked until it is there, in case the thread ends at once.
        let mut handle = handle.lock();
        #[cfg(not(loom))]
        let spawned = attributes.while_spawning(|| crate::sys::hosting::spawn(builder.stack_size(stack_size), body));
        #[cfg(loom)]
        let spawned = match self.refusals.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
            Ok(_) => attributes.while_spawning(|| Err(OutOfMemory.into())),
            Err(_) => builder.stack_size(stack_size.min(1 << 16)).spawn(body),
        };
        spawned.map(|spawned| *handle = Some(spawned))
    }

    fn end(&self, handle: Option<JoinHandle>) {
        let mut state = self.state.lock();
        state.ended.extend(handle);
        state.live -= 1;
        let wakes = state.live == 0 && state.is_awaited;
        drop(state);
        if wakes {
            parking::unpark_all(self.key());
        }
    }

    /// Waits until every thread has ended, its thread-locals' destructors included. Returns false at `deadline`.
    pub(super) fn join(&self, deadline: Option<Instant>) -> bool {
        let any_live = || {
            let mut state = self.state.lock();
            state.is_awaited = true;
            state.live > 0
        };
        parking::park_if(self.key(), any_live, deadline);
        let _joining = self.joining.lock();
        let has_ended = self.state.lock().live == 0;
        if has_ended {
            let ended = std::mem::take(&mut self.state.lock().ended);
            ended.into_iter().for_each(|thread| _ = thread.join());
        }
        has_ended
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// Detaches its thread once the other thread-locals are gone, so that it keeps no stack while nobody joins it.
struct Detach {
    threads: Weak<Threads>,
    id: thread::ThreadId,
    /// Unix destroys the values of its keys in rounds, and the program's may follow ours in the first.
    is_last_round: bool,
}

crate::sys::per_thread!(static DETACH: Cell<Option<Detach>>);

impl Detach {
    fn register(self) {
        _ = DETACH.try_with(|detach| detach.set(Some(self)));
    }
}

impl Drop for Detach {
    fn drop(&mut self) {
        if !self.is_last_round {
            Self { threads: std::mem::take(&mut self.threads), id: self.id, is_last_round: true }.register();
        } else if let Some(threads) = self.threads.upgrade() {
            let State { ended, is_awaited, .. } = &mut *threads.state.lock();
            ended.retain(|thread| *is_awaited || thread.thread().id() != self.id);
        }
    }
}

/// The stack that a thread gets when it is given 0 or this size.
pub(super) fn usable_stack_size(bytes: usize) -> usize {
    // Not a `LazyLock`, which a fork could find half done.
    static STANDARD: AtomicUsize = AtomicUsize::new(0);
    if STANDARD.load(Relaxed) == 0 {
        let asked = std::env::var("RUST_MIN_STACK").ok().and_then(|text| text.parse().ok());
        STANDARD.store(asked.unwrap_or(2 << 20), Relaxed);
    }
    if bytes == 0 { STANDARD.load(Relaxed) } else { bytes }
}

fn full_stack_size(bytes: usize) -> usize {
    /// For the frames below the callback.
    const OWN_FRAMES: usize = 32 << 10;
    // Rounding a size near `usize::MAX` up to whole pages would wrap.
    stack_size_with_tls(usable_stack_size(bytes).saturating_add(OWN_FRAMES)).min(isize::MAX as usize)
}

/// Tries an unusual size now. Found out later, it would leave the pool with no thread for its callbacks.
pub(super) fn check_stack_size(bytes: usize) -> Result<(), Error> {
    const ALWAYS_TO_BE_HAD: usize = 64 << 20;
    if bytes > ALWAYS_TO_BE_HAD {
        let builder = std::thread::Builder::new().stack_size(full_stack_size(bytes));
        _ = crate::sys::hosting::spawn(builder, || ()).map_err(Error::ThreadCreation)?.join();
    }
    Ok(())
}
