//! The object that a [`Wait`](crate::Wait) is set to, and the wait's place in its queue.

use super::entry::{Deferred, Entry, Status, StatusWord};
use super::queue::Key;
use super::registration::{self, Direction, Registration};
use super::signal::ThreadId;
use super::waitable::{Waitable, Waiter};
use crate::error::Result;
use crate::object::{AnyRef, Ref};

/// Dropping this can drop a descriptor's owner, so hold no lock.
pub(crate) struct Target {
    /// For a descriptor, whose entries are queued here and not in the object.
    registration: Option<Registration>,
    object: Waitable,
    /// The latest entry's. A signaller may have removed it since.
    key: Option<Key>,
}

impl Target {
    pub(crate) fn new(object: &Waitable, wait: &AnyRef) -> Result<Self> {
        let registration = object.direction().map(|it| Registration::open(it, &wait.settings().scheduler));
        Ok(Self { registration: registration.transpose()?, object: object.clone(), key: None })
    }

    #[inline]
    pub(crate) fn object(&self) -> &Waitable {
        &self.object
    }

    /// Returns true for a Windows handle: the kernel waits on our behalf, and takes the signal before it tells us.
    pub(crate) fn is_kernel_wait(&self) -> bool {
        // An event's own memory is left to its signaller (benchmark `wait-event`, through C).
        self.registration.is_some() && self.object.direction().is_some_and(Direction::is_consumed)
    }

    /// The object, unless it is a descriptor, from which a wait takes nothing.
    pub(crate) fn signal_source(&self) -> Option<Waitable> {
        (self.registration.is_none() || self.is_kernel_wait()).then(|| self.object.clone())
    }

    /// Queues a wait that has no entry, or fires it if the object is signalled.
    pub(crate) fn insert<K: AsRef<StatusWord>>(&mut self, wait: &Ref<K>, is_reusable: bool, deferred: &mut Deferred) {
        let entry = Entry::new(wait, is_reusable && !self.is_kernel_wait());
        if let Some(registration) = &self.registration {
            self.key = Some(registration.insert(entry));
            return;
        }
        let mut state = self.object.lock();
        if state.signal.peek(ThreadId::CALLBACK).is_none() {
            entry.status().arm(0);
            self.key = Some(state.queue.push(Waiter::Callback(entry)));
        } else if entry.fire(false, deferred) {
            state.signal.take(ThreadId::CALLBACK);
        }
    }

    /// Makes the wait idle. Returns the status that it had, and its entry if that was still queued.
    pub(crate) fn remove(&mut self, status: &StatusWord) -> (Status, Option<Entry>) {
        let Some(key) = self.key.take() else { return (status.reset(), None) };
        let mut before = Status::Idle;
        let entry = self.remove_if(key, || {
            before = status.reset();
            true
        });
        (before, entry)
    }

    /// Removes an entry that was left in the queue and has not been re-armed.
    pub(crate) fn evict(&self, status: &StatusWord) -> Option<Entry> {
        self.remove_if(self.key?, || status.evict())
    }

    /// Calls `condition` under the queue's lock.
    fn remove_if(&self, key: Key, condition: impl FnOnce() -> bool) -> Option<Entry> {
        if let Some(registration) = &self.registration {
            return registration.remove_if(key, condition);
        }
        let mut state = self.object.lock();
        match condition().then(|| state.queue.remove(key))?? {
            Waiter::Callback(entry) => Some(entry),
            Waiter::Thread(..) => unreachable!("no key is issued twice"),
        }
    }

    /// Arms a wait whose entry was left in the queue, with no lock. Returns false if it has no such entry.
    #[inline]
    pub(crate) fn try_rearm<K: AsRef<StatusWord>>(wait: &Ref<K>) -> bool {
        K::as_ref(wait).try_rearm(|| registration::next_poll(wait.any().scheduler()))
    }
}
