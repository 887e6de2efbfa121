//! Noticing that every thread which a pool may have is waiting for a scope, so that no object's callback can run.

#![allow(unsafe_code)]

use super::Scope;
use crate::error::Error;
use crate::scheduler::Scheduler;
use crate::sys::fork::PerProcess;
use crate::sys::sync::Mutex;

/// Each scope that a worker is waiting for, and whether it waits for the objects and no longer for the latch.
static WAITERS: PerProcess<Mutex<slab::Slab<(&Scope<'static, 'static>, bool)>>> = PerProcess::new(Mutex::default);

/// A worker that is waiting for a scope of its own pool.
pub(super) struct Waiter<'a> {
    key: usize,
    scheduler: &'a Scheduler,
}

impl<'a> Waiter<'a> {
    pub(super) fn add(scope: &'a Scope<'_, '_>, is_draining: bool) -> Self {
        // SAFETY: it is used only under the lock, and the waiter, which is never forgotten, takes it out before its
        // borrow ends.
        let erased = unsafe { &*std::ptr::from_ref(scope).cast() };
        Self { key: WAITERS.lock().insert((erased, is_draining)), scheduler: scope.scheduler() }
    }

    /// If every worker is a blocked waiter, fails one scope whose objects have callbacks queued, and discards those.
    /// Returns true if it did.
    pub(super) fn break_deadlock(&self) -> bool {
        let (maximum, waiters) = (self.scheduler.most_threads(), WAITERS.lock());
        let scopes = || waiters.iter().map(|(_, it)| *it).filter(|it| it.0.scheduler().id() == self.scheduler.id());
        let is_blocked = |(scope, is_draining): &(&Scope<'_, '_>, bool)| match is_draining {
            true => scope.objects.get().is_some_and(|objects| objects.group.members().is_busy()),
            false => !scope.latch.is_clear(),
        };
        if waiters.len() < maximum || scopes().filter(is_blocked).count() < maximum {
            return false;
        }
        let victim = scopes().find_map(|(scope, _)| {
            let members = Some(scope.objects.get()?.group.members()).filter(|members| members.has_queued())?;
            scope.latch.note_error(Error::NoThreadForScope { maximum });
            Some(members.clone())
        });
        drop(waiters);
        victim.inspect(|members| members.give_up_queued()).is_some()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        WAITERS.lock().remove(self.key);
    }
}
