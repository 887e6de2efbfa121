//! Making and reading the [`Settings`] of objects.

use super::Settings;
use super::arena::Arena;
use crate::scheduler::{Admitted, Handle, Job, Order, Priority, is_expiring_timers};
use crate::sys::sync::{Mutex, Stripes, thread_number};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// What belongs to the objects that have these very settings. A clone is empty.
#[repr(C)]
pub(super) struct Cache {
    arena: Arena,
    /// The number of the first thread to make one, or zero. Only a hint: any thread may use any copy.
    maker: AtomicUsize,
    /// For the other threads, so that each counts its objects on a line of its own.
    copies: Stripes<OnceLock<Arc<Settings>>>,
    panics: Panics,
}

/// By object: the message of the first panic that no join has reported.
type Panics = Mutex<BTreeMap<usize, String>>;

impl Cache {
    fn new(copies: Stripes<OnceLock<Arc<Settings>>>) -> Self {
        Self { arena: Arena::default(), maker: AtomicUsize::new(0), copies, panics: Mutex::default() }
    }
}

impl Clone for Cache {
    fn clone(&self) -> Self {
        Self::new(self.copies.blank())
    }
}

impl Settings {
    pub(crate) fn new(scheduler: Handle) -> Self {
        Self {
            cache: Cache::new(Stripes::new(scheduler.cores())),
            priority: Priority::Normal,
            runs_long: false,
            persistent: false,
            is_awaited: false,
            finalizer: None,
            group: None,
            limit: None,
            on_cancel: None,
            on_group_close: None,
            scheduler,
            kept_alive: Vec::new(),
        }
    }

    /// Settings that no object has, and of which no copy is kept.
    pub(crate) fn to_change(this: &mut Arc<Self>) -> &mut Self {
        let settings = Arc::make_mut(this);
        settings.cache = settings.cache.clone();
        settings
    }

    /// These settings or a copy, for an object that this thread is making.
    #[inline]
    pub(super) fn for_this_thread(self: &Arc<Self>) -> &Arc<Self> {
        let Cache { maker, copies, .. } = &self.cache;
        match maker.load(Relaxed) {
            0 => maker.store(thread_number(), Relaxed),
            maker if maker == thread_number() => {}
            _ => return copies.all()[copies.own()].get_or_init(|| Arc::new(Self::clone(self))),
        }
        self
    }

    pub(super) fn panics(&self) -> &Panics {
        &self.cache.panics
    }

    pub(super) fn arena(&self) -> &Arena {
        &self.cache.arena
    }

    /// Whether a one-off callback needs nothing from here but the pool and the priority.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        !self.needs_object() && self.limit.is_none()
    }

    /// Whether a one-off callback needs an object, to carry settings that a job cannot.
    #[inline]
    pub(crate) fn needs_object(&self) -> bool {
        self.runs_long
            || self.persistent
            || self.finalizer.is_some()
            || self.group.is_some()
            || !self.kept_alive.is_empty()
    }

    /// Whether an object's jobs must go through `route`, one for each callback.
    #[inline]
    pub(super) fn has_limit_or_manual_clock(&self) -> bool {
        self.limit.is_some() || self.scheduler.manual_time().is_some()
    }

    /// Queues an object's job under the limit, or for a manual clock to wait for if it is that clock's doing or a future's.
    #[inline]
    pub(super) fn route(&self, admitted: &Admitted<'_>, job: impl Job + 'static) {
        match &self.limit {
            Some(limit) => limit.push(admitted, self.priority, job),
            None if self.is_awaited || is_expiring_timers() => {
                self.scheduler.push_awaited(admitted, Order::Fifo(self.priority), job)
            }
            None => self.scheduler.push(admitted, Order::Fifo(self.priority), job),
        }
    }

    /// Whether one-off callbacks can share a `GroupQueue`, since nothing is called at the end of each.
    pub(crate) fn suits_a_group_queue(&self) -> bool {
        self.group.is_some()
            && self.limit.is_none()
            && self.finalizer.is_none()
            && self.on_cancel.is_none()
            && self.on_group_close.is_none()
    }

    /// Tells the scheduler, on the worker, what kind of callback is about to run.
    #[inline]
    pub(super) fn prepare_thread(&self) {
        if self.persistent {
            crate::scheduler::persist();
        }
        if self.runs_long {
            crate::scheduler::run_long();
        }
    }
}
