//! What can cancel the running callback, and waking those who wait for that.
//!
//! Each thing that can be cancelled (a task, an object, a scope, a pool) is a [`CancelSource`]. A callback runs [`under`] its
//! source, which adds a link to a chain on the stack. A scope or a fork hands that chain to other threads as a
//! [`CancelContext`], so a cancel has nothing to pass down: `is_cancelled` looks up.
//!
//! No wake-up is lost. A watcher calls `Watchers::add` and then `is_cancelled`. A canceller makes `is_cancelled` true
//! and then calls `Watchers::notify`. Both swap one flag, so whichever comes second sees what the other did before.

#![allow(unsafe_code)]

use crate::sys::sync::atomic::{AtomicBool, Ordering::*};
use crate::sys::sync::{Mutex, thread_cell};
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub(crate) trait CancelSource: Sync {
    fn is_cancelled(&self) -> bool;
    /// Has `watcher` notified of the next cancel.
    fn watch(&self, watcher: &Weak<dyn Watcher>);

    /// Whose callback this is, if it is an object's or a group's and `is_wanted`.
    fn find_callback(&self, _is_wanted: &dyn Fn(Callback) -> bool) -> Option<Callback> {
        None
    }
}

pub(crate) trait Watcher: Send + Sync {
    /// Called on the cancelling thread, with no lock held.
    fn notify(self: Arc<Self>);
}

/// The ids of a running callback's object and group. Each is zero if it has none.
#[derive(Clone, Copy)]
pub(crate) struct Callback {
    pub object: usize,
    pub group: usize,
    pub is_disassociated: bool,
}

struct ChainLink<'a> {
    source: &'a dyn CancelSource,
    parent: CancelContext,
}

/// Everything that can cancel a running callback.
#[derive(Clone, Copy)]
pub(crate) struct CancelContext(*const ChainLink<'static>);

// SAFETY: it stands for a shared reference to links, whose sources are `Sync`.
unsafe impl Send for CancelContext {}
// SAFETY: as above.
unsafe impl Sync for CancelContext {}

thread_cell!(static CURRENT: CancelContext = CancelContext::NONE);
thread_cell!(
    /// On a worker, the link of its pool.
    static ROOT: CancelContext = CancelContext::NONE
);

impl CancelContext {
    pub(crate) const NONE: Self = Self(std::ptr::null());

    /// That of the code which is running on this thread. It is valid until the caller returns.
    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// Runs `code` under this context, in place of the thread's own.
    ///
    /// # Safety
    /// The function that called `current` for it does not return or unwind before this does.
    #[inline(always)]
    pub(crate) unsafe fn run<R>(self, code: impl FnOnce() -> R) -> R {
        struct Restore(CancelContext);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        code()
    }

    /// Whether the code that has this context was started, however indirectly, `under` this source.
    ///
    /// # Safety
    /// As `run`.
    pub(crate) unsafe fn includes(self, source: &dyn CancelSource) -> bool {
        Chain(self).sources().any(|other| std::ptr::addr_eq(other, source))
    }

    /// Runs `code` under this context as well as the thread's own.
    ///
    /// # Safety
    /// As `run`.
    pub(crate) unsafe fn add_to_current<R>(self, code: impl FnOnce() -> R) -> R {
        under(&Chain(self), code)
    }
}

/// A context that is valid for as long as this is used.
struct Chain(CancelContext);

impl Chain {
    fn sources(&self) -> impl Iterator<Item = &dyn CancelSource> {
        // SAFETY: a link outlives those that name it as their parent.
        let link = |context: CancelContext| unsafe { context.0.as_ref() };
        std::iter::successors(link(self.0), move |child| link(child.parent)).map(|link| link.source)
    }
}

impl CancelSource for Chain {
    fn is_cancelled(&self) -> bool {
        self.sources().any(CancelSource::is_cancelled)
    }

    fn watch(&self, watcher: &Weak<dyn Watcher>) {
        self.sources().for_each(|source| source.watch(watcher));
    }

    fn find_callback(&self, is_wanted: &dyn Fn(Callback) -> bool) -> Option<Callback> {
        self.sources().find_map(|source| source.find_callback(is_wanted))
    }
}

/// The innermost of the callbacks that cannot end before the calling code does. A scope or a fork inherits them.
#[inline]
pub(crate) fn find_callback(is_wanted: impl Fn(Callback) -> bool) -> Option<Callback> {
    Chain(CURRENT.get()).find_callback(&is_wanted)
}

/// Runs `code`, which `source` can cancel too.
#[inline(always)]
pub(crate) fn under<R>(source: &dyn CancelSource, code: impl FnOnce() -> R) -> R {
    let link = ChainLink { source, parent: CURRENT.get() };
    // SAFETY: the link outlives the call.
    unsafe { CancelContext(std::ptr::from_ref(&link).cast()).run(code) }
}

/// Runs a worker of `pool`.
pub(crate) fn as_worker(pool: &dyn CancelSource, work: impl FnOnce()) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            ROOT.set(CancelContext::NONE);
        }
    }
    under(pool, || {
        let _leave = Leave;
        ROOT.set(CURRENT.get());
        work();
    });
}

/// Runs another callback within the current one, whose cancellation is none of its business.
#[inline]
pub(crate) fn apart<R>(code: impl FnOnce() -> R) -> R {
    // SAFETY: it is set only while `as_worker` is further up this thread's stack.
    unsafe { ROOT.get().run(code) }
}

/// A context that came from another pool's worker lacks this thread's pool.
fn chains() -> [Chain; 2] {
    [Chain(CURRENT.get()), Chain(ROOT.get())]
}

pub(crate) fn is_cancelled() -> bool {
    chains().iter().any(Chain::is_cancelled)
}

/// Returns true if the running code is `under` this source, whose callback therefore cannot end before it does.
pub(crate) fn is_under(source: &Flag) -> bool {
    // SAFETY: it is the caller's own.
    unsafe { CancelContext::current().includes(source) }
}

/// Notifies `watcher`, perhaps more than once, when `is_cancelled` becomes true for the running callback.
pub(crate) fn watch(watcher: Arc<dyn Watcher>) {
    chains().iter().for_each(|chain| chain.watch(&Arc::downgrade(&watcher)));
    if is_cancelled() {
        watcher.notify();
    }
}

type Table = Mutex<BTreeMap<usize, Vec<Weak<dyn Watcher>>>>;

#[cfg(not(loom))]
static TABLE: crate::sys::fork::PerProcess<Table> = crate::sys::fork::PerProcess::new(Table::default);
#[cfg(loom)]
loom::lazy_static!(static ref TABLE: Table = Table::default(););

/// Those who wait for one source. Few sources have any, so this is one byte and the list is kept by its address: do not
/// move it after an `add`.
#[derive(Default)]
pub(crate) struct Watchers {
    has_any: AtomicBool,
}

impl Watchers {
    pub(crate) fn add(&self, watcher: &Weak<dyn Watcher>) {
        let mut table = TABLE.lock();
        let list = table.entry(self.key()).or_default();
        if list.len() == list.capacity() {
            list.retain(|watcher| watcher.strong_count() > 0);
            list.reserve(list.len());
        }
        list.push(watcher.clone());
        self.has_any.swap(true, AcqRel);
    }

    #[inline]
    pub(crate) fn notify(&self) {
        if self.has_any.swap(false, AcqRel) {
            self.take().iter().filter_map(Weak::upgrade).for_each(Watcher::notify);
        }
    }

    /// For a source that nobody can watch any more.
    #[inline]
    pub(crate) fn clear(&self) {
        if self.has_any.load(Relaxed) {
            self.take();
        }
    }

    #[cold]
    fn take(&self) -> Vec<Weak<dyn Watcher>> {
        TABLE.lock().remove(&self.key()).unwrap_or_default()
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Drop for Watchers {
    #[inline]
    fn drop(&mut self) {
        self.clear();
    }
}

/// A source that stays cancelled.
#[derive(Default)]
pub(crate) struct Flag {
    is_set: AtomicBool,
    watchers: Watchers,
}

impl Flag {
    pub(crate) fn set(&self) {
        // Whoever sees the cancel sees what led to it.
        self.is_set.store(true, Release);
        self.watchers.notify();
    }
}

/// Passes a cancel on to callbacks that may outlive the one that watches, and so cannot borrow its context.
impl Watcher for Flag {
    fn notify(self: Arc<Self>) {
        self.set();
    }
}

impl CancelSource for Flag {
    #[inline]
    fn is_cancelled(&self) -> bool {
        self.is_set.load(Acquire)
    }

    fn watch(&self, watcher: &Weak<dyn Watcher>) {
        self.watchers.add(watcher);
    }
}

#[cfg(all(test, loom))]
mod loom_models {
    use super::*;
    use crate::sys::sync::{model, thread};

    impl Watcher for AtomicBool {
        fn notify(self: Arc<Self>) {
            self.store(true, Relaxed);
        }
    }

    #[test]
    fn every_watcher_that_races_a_cancel_is_notified() {
        model(3, || {
            let (flag, told) = (Arc::new(Flag::default()), [(); 2].map(|()| Arc::new(AtomicBool::new(false))));
            let watchers = told.clone().map(|told| {
                let flag = flag.clone();
                thread::spawn(move || under(&*flag, || watch(told)))
            });
            flag.set();
            watchers.into_iter().for_each(|watcher| watcher.join().unwrap());
            assert!(told.iter().all(|told| told.load(Relaxed)));
        });
    }
}
