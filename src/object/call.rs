//! Running one callback, and then its on-return actions.

#![allow(unsafe_code)]

use super::instance::{Action, Running};
use super::{AnyRef, Instance, Members, Settings};
use crate::cancel::{self, Callback, CancelSource, Watcher};
use crate::scheduler::Scheduler;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The object whose callback is running.
pub(super) fn current_object() -> Option<AnyRef> {
    // SAFETY: whoever runs a callback keeps its object.
    cancel::find_callback(|it| it.object != 0).map(|it| AnyRef::clone(&*unsafe { AnyRef::from_id(it.object) }))
}

/// What a callback's scopes and forks inherit. It is cancelled with its object, or once it has disassociated, with its
/// group.
#[derive(Default)]
struct Membership<'a> {
    object: Option<&'a AnyRef>,
    group: Option<&'a Members>,
    is_disassociated: AtomicBool,
}

impl Membership<'_> {
    fn associated(&self) -> Option<&AnyRef> {
        self.object.filter(|_| !self.is_disassociated.load(Relaxed))
    }
}

impl CancelSource for Membership<'_> {
    fn is_cancelled(&self) -> bool {
        match self.associated() {
            Some(object) => object.is_cancelling(),
            None => self.group.is_some_and(Members::is_cancelling),
        }
    }

    fn watch(&self, watcher: &Weak<dyn Watcher>) {
        self.associated().inspect(|object| object.header().watchers.add(watcher));
        self.group.inspect(|group| group.watchers.add(watcher));
    }

    fn find_callback(&self, is_wanted: &dyn Fn(Callback) -> bool) -> Option<Callback> {
        let (object, group) = (self.object.map_or(0, AnyRef::id), self.group.map_or(0, Members::id));
        Some(Callback { object, group, is_disassociated: self.is_disassociated.load(Relaxed) })
            .filter(|&it| is_wanted(it))
    }
}

/// The state behind an [`Instance`].
#[derive(Default)]
pub(crate) struct Call<'a> {
    membership: Membership<'a>,
    scheduler: Option<&'a Scheduler>,
    release: Option<&'a dyn Fn()>,
    actions: RefCell<Vec<Action>>,
}

impl<'a> Call<'a> {
    /// A finalizer has no object.
    #[inline]
    pub(super) fn new(settings: &'a Settings, object: Option<&'a AnyRef>) -> Self {
        let membership = Membership { object, group: settings.group.as_deref(), ..Membership::default() };
        Self { membership, scheduler: Some(&settings.scheduler), ..Self::default() }
    }

    /// For a callback that is about to run on this worker. `release` stops it from keeping the object busy.
    #[inline]
    pub(super) fn of_callback(object: &'a AnyRef, release: &'a dyn Fn()) -> Self {
        object.settings().prepare_thread();
        Self { release: Some(release), ..Self::new(object.settings(), Some(object)) }
    }

    /// Runs `code` as a callback of the object and its group.
    #[inline(always)]
    pub(super) fn enter<R>(&self, code: impl FnOnce() -> R) -> R {
        cancel::under(&self.membership, code)
    }

    #[inline]
    pub(super) fn is_associated(&self) -> bool {
        !self.membership.is_disassociated.load(Relaxed)
    }

    /// Runs a callback and then its actions. Never unwinds.
    #[inline]
    pub(crate) fn invoke<H>(&self, handle: &H, callback: impl FnOnce(&Instance<'_, H>)) {
        self.catch_panic(|| callback(&Instance { handle, call: self }));
        if !self.actions.borrow().is_empty() {
            self.perform_actions();
        }
    }

    #[cold]
    fn perform_actions(&self) {
        let mut actions = self.actions.take();
        actions.sort_by_key(|action| action.0);
        let mut failed = false;
        for (_, action) in actions {
            self.catch_panic(|| if failed { drop(action) } else { failed = action().is_err() });
        }
    }

    #[inline]
    fn catch_panic(&self, code: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(code)) {
            self.membership.associated().inspect(|object| object.note_panic(&payload));
            self.membership.group.inspect(|group| group.note_panic(&crate::error::panic_message(&*payload)));
            match self.scheduler {
                Some(scheduler) => scheduler.report_panic(payload),
                None => crate::scheduler::report_panic(payload),
            }
        }
    }
}

impl Running for Call<'_> {
    fn add(&self, action: Action) -> bool {
        let is_first = action.0.is_none() || self.actions.borrow().iter().all(|other| other.0 != action.0);
        if is_first {
            self.actions.borrow_mut().push(action);
        }
        is_first
    }

    fn disassociate(&self) {
        if let Some((object, release)) = self.membership.object.zip(self.release)
            && !self.membership.is_disassociated.swap(true, Relaxed)
        {
            object.header().closure_users.fetch_add(1, Relaxed);
            release();
        }
    }
}
