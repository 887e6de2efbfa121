//! Joining an object, cancelling it, closing it, and finalizing it.

#![allow(unsafe_code)]

use super::call::Call;
use super::state::{Snapshot, has_passed};
use super::{AnyRef, Reason};
use crate::cancel::find_callback;
use crate::error::Error;
use crate::scheduler::{PanicPayload, blocking, is_polling};
use crate::sys::sync::{parking, spin_before_sleep};
use std::sync::atomic::Ordering::*;
use std::time::Instant;

/// Finalizes an object when it is dropped.
struct FinalizeOnDrop(AnyRef);

impl Drop for FinalizeOnDrop {
    fn drop(&mut self) {
        self.0.finalize();
    }
}

impl AnyRef {
    /// Returns false once the object is closed, or its group or pool is on the way there.
    #[inline]
    pub(crate) fn may_arm(&self) -> bool {
        self.header().state.load().may_arm() && !self.scheduler().is_shut()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.header().state.load().is_closed()
    }

    #[inline]
    pub(crate) fn is_closing_gracefully(&self) -> bool {
        self.settings().group.as_ref().is_some_and(|group| group.is_closing_gracefully())
    }

    /// By its own `cancel`, or by its group's.
    #[inline]
    pub(crate) fn is_cancelling(&self) -> bool {
        self.header().state.load().is_cancelling()
    }

    /// Returns true in one of its callbacks, disassociated or not.
    pub(crate) fn is_running_here(&self) -> bool {
        find_callback(|it| it.object == self.id()).is_some()
    }

    pub(super) fn is_disassociated_here(&self) -> bool {
        find_callback(|it| it.object == self.id() && it.is_disassociated).is_some()
    }

    /// Fails in a callback that a join would wait for.
    fn check_caller(&self) -> Result<(), Error> {
        find_callback(|it| it.object == self.id() && !it.is_disassociated).map_or(Ok(()), |_| Err(Error::WouldDeadlock))
    }

    /// Counted callbacks that have not started.
    pub(crate) fn queued(&self) -> u64 {
        self.header().state.load().queued()
    }

    /// Keeps the object busy until `release`, so that joins wait and it is not finalized. Returns false if it is.
    #[inline]
    pub(crate) fn hold(&self) -> bool {
        self.header().state.hold()
    }

    /// Ends a hold or a callback. It may drop the closure, so hold no lock.
    #[inline]
    pub(crate) fn release(&self) {
        if self.header().state.finish() {
            self.drop_closure_user();
        }
    }

    /// A callback that had disassociated has returned.
    pub(super) fn end_disassociated(&self) {
        self.drop_closure_user();
        if self.settings().group.is_some() {
            parking::unpark_all(self.header().state.key());
        }
    }

    fn drop_closure_user(&self) {
        // Each user's callback happens before the last one drops the closure. The only user needs no atomic step.
        let users = &self.header().closure_users;
        if users.load(Acquire) != 1 && users.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        users.store(0, Release);
        if is_polling() { self.clone().leave_to_worker(FinalizeOnDrop) } else { self.finalize() }
    }

    /// Destructors are user code, which a polling thread does not run.
    #[cold]
    pub(super) fn leave_to_worker<T: Send + 'static>(self, wrap: impl FnOnce(Self) -> T) {
        // Not the settings themselves, whose last holder drops the user's values.
        let (scheduler, priority) = (self.settings().scheduler.clone(), self.settings().priority);
        scheduler.drop_on_worker(priority, wrap(self));
    }

    fn finalize(&self) {
        let (settings, scheduler) = (self.settings(), self.scheduler());
        (self.header().vtable().drop_payloads)(self);
        let call = Call::new(settings, None);
        call.enter(|| {
            if let Some(finalizer) = &settings.finalizer {
                call.invoke(&(), |instance| finalizer(instance));
            }
            // SAFETY: `closure_users` reaches zero once, when no callback is running or can start.
            scheduler.catch_panic(|| unsafe { (self.header().vtable().drop_closure)(self) });
        });
        self.take_panic();
        if let Some(group) = &settings.group {
            group.leave(self);
        }
    }

    /// Runs user code that cannot wait for the object or its group, any more than a callback can.
    pub(super) fn as_callback(&self, code: impl FnOnce()) {
        Call::new(self.settings(), Some(self)).enter(|| self.scheduler().catch_panic(code));
    }

    /// Forgets the callbacks that are owed.
    pub(super) fn discard(&self, unschedules: bool) {
        // So that nobody finds the object idle before its payloads are gone.
        let is_held = self.hold();
        (self.header().vtable().drop_payloads)(self);
        let count = self.header().state.discard(unschedules);
        if count > 0 {
            self.as_callback(|| (self.header().vtable().discard)(self, count));
        }
        if is_held {
            self.release();
        }
    }

    /// Discards whatever is owed or in flight.
    pub(super) fn discard_all(&self) {
        (self.header().vtable().begin_cancel)(self);
        self.discard(false);
    }

    /// Disarms, and lets queued callbacks run. It never blocks. Returns false if it was closed already.
    pub(crate) fn close(&self) -> bool {
        let (was_open, finalizes) = self.header().state.close();
        if was_open {
            (self.header().vtable().disarm)(self, Reason::Close);
        }
        if finalizes {
            self.drop_closure_user();
        }
        was_open
    }

    pub(super) fn wait_until(&self, deadline: Option<Instant>, is_done: impl Fn(Snapshot) -> bool) {
        let state = &self.header().state;
        if !spin_before_sleep(|| is_done(state.load())) {
            blocking(|| state.wait_until(is_done, deadline));
        }
    }

    /// For a member of a group.
    pub(super) fn wait_for_disassociated(&self, deadline: Option<Instant>) {
        let has_any = || !self.is_closed() && self.header().closure_users.load(Acquire) > 1;
        while has_any() && !has_passed(deadline) {
            blocking(|| parking::park_if(self.header().state.key(), has_any, deadline));
        }
    }

    /// Waits until no callback is queued or running, and nothing is in flight.
    pub(crate) fn join(&self) -> Result<(), Error> {
        self.check_caller()?;
        self.wait_until(None, Snapshot::is_idle);
        self.report_panic()
    }

    /// Waits for the callbacks that are running, and discards all others, those posted meanwhile included.
    pub(crate) fn cancel(&self) -> Result<(), Error> {
        self.check_caller()?;
        let state = &self.header().state;
        state.begin_cancel(|is_done| self.wait_until(None, is_done));
        // First, since a running callback may be waiting for a payload to be dropped.
        self.discard_all();
        if state.load().is_busy() {
            self.header().watchers.notify();
        }
        self.wait_until(None, |state| !state.is_busy());
        self.discard(false);
        if state.end_cancel() {
            self.reschedule();
        }
        self.report_panic()
    }

    pub(super) fn note_panic(&self, payload: &PanicPayload) {
        let message = crate::error::panic_message(&**payload);
        let mut panics = self.settings().panics().lock();
        panics.entry(self.id()).or_insert(message);
        self.header().state.set_panicked();
    }

    #[inline]
    fn take_panic(&self) -> Option<String> {
        self.header().state.take_panicked().then(|| self.settings().panics().lock().remove(&self.id())).flatten()
    }

    fn report_panic(&self) -> Result<(), Error> {
        self.take_panic().map_or(Ok(()), |message| Err(Error::Panicked { message }))
    }
}
