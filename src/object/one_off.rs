//! Callbacks that run once. One is a plain job, unless its environment has a say in how it runs or ends.

use super::call::Call;
use super::{AnyRef, Count, Counted, Instance, Kind, Owner, Ref, Settings};
use crate::error::{Error, Refused};
use crate::scheduler::{Order, Priority, QueueSlot, Scheduler};
use crate::sys::sync::SpinLock;
use crate::trace::carry;
use std::sync::Arc;

/// The closure is the payload, so a discard drops it at once: a running callback may be waiting for that.
struct OneOff<F>(SpinLock<Option<F>>);

impl<F> OneOff<F> {
    fn take(&self) -> Option<F> {
        self.0.lock().take()
    }
}

impl<F: Send + 'static> Kind for OneOff<F> {
    type Handle = ();
    type Payload = F;
    type Backlog = Count;

    fn handle(owner: Owner<Self>) {
        // It is only lent.
        std::mem::forget(owner);
    }

    fn discard(object: &Ref<Self>, _count: u64) {
        drop(object.take());
    }
}

impl<F: Send + 'static> Counted for OneOff<F> {
    fn run(object: &Ref<Self>, invoke: impl FnOnce(F)) {
        // Once it has started, it is no longer its group's to cancel.
        object.any().close();
        invoke(object.take().expect("it is posted once"));
    }
}

/// A one-off object that has been counted and queued.
#[must_use]
pub(crate) struct Queued {
    object: AnyRef,
    is_cancelled: bool,
}

impl Queued {
    /// The caller holds a guard from `admit`.
    pub(crate) fn new(settings: &Arc<Settings>, callback: impl FnOnce(&Instance<'_>) + Send + 'static) -> Self {
        let object = Ref::new(settings, OneOff(SpinLock::new(Some(callback))), |cx, callback| callback(cx)).into_any();
        // Owed before it joins, or a draining group could find it idle and close it. Queued only afterwards.
        let _posted = object.post();
        Self { is_cancelled: settings.group.as_ref().is_some_and(|group| group.join(&object)), object }
    }

    /// Call it without that guard, since it may drop the closure.
    pub(crate) fn finish(self) -> AnyRef {
        if self.is_cancelled {
            // The group goes on to close it, and to call its cancel callback.
            self.object.discard(false);
        }
        self.object
    }
}

/// Gives a closure an instance of its own.
#[inline]
pub(crate) fn with_instance(callback: impl FnOnce(&Instance<'_>) + Send + 'static) -> impl FnOnce() + Send + 'static {
    move || Call::default().invoke(&(), callback)
}

/// For a caller that has no other way to learn that the callback will not run.
#[cold]
#[track_caller]
pub(crate) fn refuse() -> ! {
    panic!("cannot submit a callback: {}", Error::ShutDown)
}

/// Makes a job give its slot back as it starts.
#[inline]
pub(crate) fn holding(slot: Option<QueueSlot>, job: impl FnOnce() + Send + 'static) -> impl FnOnce() + Send + 'static {
    move || {
        drop(slot);
        job();
    }
}

/// Queues a plain job, once there is room for it.
#[inline]
#[track_caller]
pub(crate) fn submit(scheduler: &Scheduler, priority: Priority, job: impl FnOnce() + Send + 'static) {
    let is_queued = match scheduler.is_bounded() {
        false => scheduler.submit(Order::Any(priority), carry(job)).is_ok(),
        true => submit_within_bound(scheduler, priority, carry(job)),
    };
    if !is_queued {
        refuse();
    }
}

#[cold]
fn submit_within_bound(scheduler: &Scheduler, priority: Priority, job: impl FnOnce() + Send + 'static) -> bool {
    scheduler.submit(Order::Any(priority), holding(scheduler.acquire_slot(), job)).is_ok()
}

/// Queues `adapt(callback)` as a plain job, or hands `callback` back.
#[inline]
pub(crate) fn try_submit<F, J: FnOnce() + Send + 'static>(
    scheduler: &Scheduler,
    priority: Priority,
    callback: F,
    adapt: impl FnOnce(F) -> J,
) -> Result<(), Refused<F>> {
    let adapt = |callback| carry(adapt(callback));
    match scheduler.try_acquire_slot() {
        Ok(None) => try_push(scheduler, priority, callback, adapt),
        Ok(slot) => try_push(scheduler, priority, callback, |callback| holding(slot, adapt(callback))),
        Err(error) => Err(Refused { callback, error }),
    }
}

#[inline]
fn try_push<F, J: FnOnce() + Send + 'static>(
    scheduler: &Scheduler,
    priority: Priority,
    callback: F,
    adapt: impl FnOnce(F) -> J,
) -> Result<(), Refused<F>> {
    match scheduler.try_admit::<J>(Order::Any(priority)) {
        Ok(admitted) => {
            scheduler.push(&admitted, Order::Any(priority), adapt(callback));
            Ok(())
        }
        Err(error) => Err(Refused { callback, error }),
    }
}
