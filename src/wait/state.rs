//! A wait's state, from an arming to its callback.
//!
//! 1. `arm` puts an entry in the target's queue, and arms the deadline if there is a timeout.
//! 2. The arming ends once, under the queue's lock. A signaller fires it, `on_timeout` removes it and posts a callback,
//!    or `stop` or the next arming removes it and posts nothing. All but the signaller take `arming`'s lock first.
//! 3. The lifecycle only counts callbacks, so their triggers are kept here: the latest signal as `Status::Fired`, and
//!    anything older, or a timeout, in `backlog`.
//! 4. Each callback takes the oldest trigger as it starts. One that is discarded does too, and puts the signal back.
//! 5. `clean_up` then removes the entry and the deadline, unless the callback has armed the wait again.

#![allow(unsafe_code)]

use super::Wait;
use crate::error::Result;
use crate::object::{Count, Counted, Kind, Owner, Reason, Ref};
use crate::scheduler::Scheduler;
use crate::sync::{Deferred, Entry, Outcome, Status, StatusWord, Target, Waitable};
use crate::sys::sync::{SpinGuard, SpinLock};
use crate::time::{Deadline, Expiry, Timeout};
use std::collections::VecDeque;
use std::mem::{ManuallyDrop, offset_of};
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

/// `key`: the wait has not been added to its pool's registry yet.
const UNREGISTERED: usize = usize::MAX;
/// `key`: the wait has been closed.
const CLOSED: usize = usize::MAX - 1;

/// In this order, so that what every callback touches lies next to the object's header.
#[repr(C)]
pub(super) struct WaitState {
    status: StatusWord,
    arming: SpinLock<Arming>,
    deadline: Deadline,
    /// In the pool's registry of waits, which is for the statistics and for a shutdown.
    key: AtomicUsize,
}

#[derive(Default)]
struct Arming {
    /// Kept after it has fired, for `rearm`.
    target: Option<Target>,
    timeout: Timeout,
    backlog: VecDeque<Trigger>,
}

/// Why a callback was posted.
enum Trigger {
    /// With the object that the signal was taken from, if it may have to go back.
    Signalled(Option<Waitable>),
    TimedOut,
}

impl Trigger {
    fn put_back(self) {
        if let Self::Signalled(Some(object)) = self {
            object.put_back();
        }
    }
}

impl WaitState {
    pub(super) fn new() -> Self {
        let (arming, deadline) = (SpinLock::new(Arming::default()), Deadline::new(on_timeout));
        Self { status: StatusWord::default(), arming, deadline, key: AtomicUsize::new(UNREGISTERED) }
    }

    pub(super) fn is_armed(&self) -> bool {
        self.status.get() == Status::Armed
    }

    fn take_trigger(&self) -> Trigger {
        let Arming { target, backlog, .. } = &mut *self.arming.lock();
        let oldest = backlog.pop_front();
        if backlog.is_empty() {
            backlog.shrink_to(1);
        }
        let latest = || target.as_ref().filter(|_| self.status.take_fired()).map(Target::signal_source);
        oldest.or_else(|| latest().map(Trigger::Signalled)).expect("every posted callback has a trigger")
    }
}

impl AsRef<StatusWord> for WaitState {
    #[inline]
    fn as_ref(&self) -> &StatusWord {
        &self.status
    }
}

impl Arming {
    /// Ends the arming. Returns true if it had not fired, and the entry. That may hold the last reference to the wait,
    /// so only a caller that has another may drop it under the lock.
    fn remove_entry(&mut self, wait: &WaitState) -> (bool, Option<Entry>) {
        let Some(target) = &mut self.target else { return (false, None) };
        let (status, entry) = target.remove(&wait.status);
        if status == Status::Fired {
            self.backlog.push_back(Trigger::Signalled(target.signal_source()));
        }
        (status == Status::Armed, entry)
    }
}

impl Ref<WaitState> {
    /// Returns true if it replaced an arming that had not fired.
    pub(super) fn set(&self, object: &Waitable, timeout: Timeout) -> Result<bool> {
        // The new target, and then the old. It is declared first, so that it is dropped after the unlock.
        let mut other = None;
        let mut arming = self.arming.lock();
        // A kernel wait in progress may have taken a signal already, which must not pass for the new arming's.
        let fits = |target: &Target| target.object() == object && !(target.is_kernel_wait() && self.is_armed());
        if !arming.target.as_ref().is_some_and(fits) {
            drop(arming);
            other = Some(Target::new(object, self.any())?);
            arming = self.arming.lock();
        } else if timeout == Timeout::NEVER && self.try_rearm() {
            return Ok(false);
        }
        let (was_armed, _) = arming.remove_entry(self);
        if self.any().may_arm() {
            if other.is_some() {
                std::mem::swap(&mut arming.target, &mut other);
            }
            arming.timeout = timeout;
            self.arm(arming);
        }
        Ok(was_armed)
    }

    /// Returns true if it armed the wait.
    #[inline]
    pub(super) fn rearm(&self) -> bool {
        self.try_rearm() || self.rearm_locked()
    }

    #[inline]
    fn try_rearm(&self) -> bool {
        self.any().may_arm() && Target::try_rearm(self)
    }

    fn rearm_locked(&self) -> bool {
        let mut arming = self.arming.lock();
        let may_arm = arming.target.is_some() && self.any().may_arm();
        if may_arm {
            arming.remove_entry(self);
            self.arm(arming);
        }
        may_arm
    }

    /// Arms a wait that has a target and no entry, and unlocks. The caller has seen `may_arm` under this lock, so a
    /// close or a shutdown, which makes that false and then takes the lock, finds the wait armed.
    fn arm(&self, mut arming: SpinGuard<'_, Arming>) {
        let Arming { target: Some(target), timeout, backlog } = &mut *arming else { unreachable!("it has a target") };
        // A reusable entry's callback takes no lock, so it can see neither the backlog nor the target.
        let is_reusable = *timeout == Timeout::NEVER && backlog.is_empty() && !target.object().is_mutex();
        let mut deferred = Deferred::default();
        target.insert(self, is_reusable, &mut deferred);
        // SAFETY: the deadline is within the wait, which has one pool and disarms and awaits it as it closes.
        let wake_poller = timeout.0.filter(|_| self.is_armed()).map(|due| unsafe {
            self.any().scheduler().timers().arm(self.as_ptr().byte_add(offset_of!(WaitState, deadline)).cast(), due)
        });
        if wake_poller.is_none() {
            self.disarm_deadline();
        }
        // Either of the others may start a thread as it is dropped.
        drop(arming);
    }

    /// Returns true if the wait was armed.
    pub(super) fn stop(&self) -> bool {
        let mut arming = self.arming.lock();
        let ((was_armed, _), _target) = (arming.remove_entry(self), arming.target.take());
        self.disarm_deadline();
        drop(arming);
        was_armed
    }

    /// Stops the wait, and puts back the signals of its queued callbacks, which will see a timeout instead.
    pub(super) fn stop_and_put_back(&self) {
        self.stop();
        let time_out = |trigger: &mut Trigger| std::mem::replace(trigger, Trigger::TimedOut);
        let triggers: Vec<_> = self.arming.lock().backlog.iter_mut().map(time_out).collect();
        triggers.into_iter().for_each(Trigger::put_back);
    }

    #[inline]
    fn clean_up(&self) {
        if self.status.get() == Status::Idle {
            let arming = self.arming.lock();
            drop(arming.target.as_ref().and_then(|target| target.evict(&self.status)));
            if !self.is_armed() {
                self.disarm_deadline();
            }
        }
    }

    /// Call it under `arming`'s lock.
    fn disarm_deadline(&self) {
        if self.deadline.is_set() {
            self.any().scheduler().timers().disarm(&self.deadline);
        }
    }

    /// Adds a new wait to its pool's registry. Its group may be closing it: whichever comes second removes it.
    pub(super) fn register(&self) {
        let waits = &self.any().scheduler().waits;
        let key = waits.add(self.as_ptr().expose_provenance().get());
        if self.key.swap(key, AcqRel) == CLOSED {
            waits.remove(key);
        }
    }
}

/// # Safety
/// The deadline is a wait's.
unsafe fn on_timeout(expiry: Expiry<'_>) {
    // SAFETY: `arm` derived the pointer from the wait's, which is not freed until `expiry` has been dropped.
    let wait = ManuallyDrop::new(unsafe {
        Ref::<WaitState>::from_raw(expiry.deadline().byte_sub(offset_of!(WaitState, deadline)).cast())
    });
    let mut arming = wait.arming.lock();
    let (was_armed, entry) = if expiry.is_current() { arming.remove_entry(&wait) } else { (false, None) };
    let posted = was_armed.then(|| wait.any().post()).flatten();
    if posted.is_some() {
        // A descriptor may be ready although no poll has reported it yet.
        let ready = arming.target.as_ref().filter(|target| target.object().take_descriptor());
        let trigger = ready.map_or(Trigger::TimedOut, |target| Trigger::Signalled(target.signal_source()));
        arming.backlog.push_back(trigger);
    }
    // The entry goes last, since dropping it may close the wait, which waits for `expiry`.
    drop((arming, posted, expiry, entry));
}

impl Counted for WaitState {
    #[inline]
    fn run(wait: &Ref<Self>, invoke: impl FnOnce(Outcome)) {
        match if wait.status.take_fired_in_queue() { Trigger::Signalled(None) } else { wait.take_trigger() } {
            Trigger::Signalled(Some(object)) if object.is_mutex() => object.run_as_owner(invoke),
            Trigger::Signalled(_) => invoke(Outcome::Signalled),
            Trigger::TimedOut => invoke(Outcome::TimedOut),
        }
        wait.clean_up();
    }
}

impl Kind for WaitState {
    type Handle = Wait;
    type Payload = Outcome;
    type Backlog = Count;

    fn handle(owner: Owner<Self>) -> Wait {
        Wait(owner)
    }

    fn discard(wait: &Ref<Self>, count: u64) {
        (0..count).for_each(|_| wait.take_trigger().put_back());
        wait.clean_up();
    }

    fn disarm(wait: &Ref<Self>, reason: Reason) {
        let scheduler = wait.any().scheduler();
        if reason == Reason::Close
            && let key @ ..CLOSED = wait.key.swap(CLOSED, AcqRel)
        {
            scheduler.waits.remove(key);
        }
        // Guarded, because it can drop a descriptor's owner.
        scheduler.catch_panic(|| _ = wait.stop());
        wait.deadline.wait_for_hook();
    }
}

/// `visit` must not clone the reference: the wait may be losing its last.
fn for_each_wait<R>(pool: &Scheduler, visit: impl Fn(&Ref<WaitState>) -> Option<R>) -> Vec<R> {
    pool.waits.collect(|&address| {
        let wait = NonNull::new(with_exposed_provenance_mut(address))?;
        // SAFETY: a wait is removed from the registry before it is freed, and the removal waits for this visit.
        visit(&ManuallyDrop::new(unsafe { Ref::from_raw(wait) }))
    })
}

pub(crate) fn count_armed(pool: &Scheduler) -> usize {
    for_each_wait(pool, |wait| wait.is_armed().then_some(())).len()
}

/// Disarms the waits of a pool that has begun to shut down, which frees those that are detached.
pub(crate) fn disarm_all(pool: &Scheduler) {
    drop(for_each_wait(pool, |wait| {
        let mut arming = wait.arming.lock();
        wait.disarm_deadline();
        arming.remove_entry(wait).1
    }));
}
