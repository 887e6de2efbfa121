//! The mutexes that each thread owns, so that they are abandoned when it ends.

use super::signal::{Outcome, Signal, ThreadId};
use super::waitable::Waitable;
use std::cell::RefCell;
use std::collections::BTreeMap;

crate::sys::per_thread!(static HELD: RefCell<Held>);

#[derive(Default)]
struct Held {
    /// By address.
    mutexes: BTreeMap<usize, Waitable>,
    prune_at: usize,
    /// On macOS, `ThreadId::current` has lost its value by the time that this is dropped.
    owner: Option<ThreadId>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.owner.inspect(|&owner| self.mutexes.values().for_each(|mutex| _ = mutex.unlock(owner, true)));
    }
}

pub(super) fn abandon_all() {
    drop(HELD.try_with(RefCell::take));
}

impl Waitable {
    /// Records that this thread has taken the object, if it is a mutex. A thread that is ending may have no record.
    #[inline]
    pub(super) fn record_owner(&self) {
        if self.is_mutex() {
            let _ = HELD.try_with(|held| {
                let Held { mutexes, prune_at, owner } = &mut *held.borrow_mut();
                *owner = Some(ThreadId::current());
                // Mutexes that were dropped while owned would otherwise pile up for as long as the thread lives.
                if mutexes.len() > *prune_at {
                    mutexes.retain(|_, mutex| mutex.is_shared());
                    *prune_at = 2 * mutexes.len() + 16;
                }
                mutexes.entry(self.address()).or_insert_with(|| self.clone());
            });
        }
    }

    /// Runs a callback as the owner of this mutex, which was taken for it. Abandons it if the callback keeps it.
    pub(crate) fn run_as_owner(&self, callback: impl FnOnce(Outcome)) {
        self.record_owner();
        callback(self.update(|signal| {
            let Signal::Mutex { owner, abandoned, .. } = signal else { unreachable!("only a mutex has an owner") };
            *owner = Some(ThreadId::current());
            if std::mem::take(abandoned) { Outcome::Abandoned } else { Outcome::Signalled }
        }));
        self.unlock(ThreadId::current(), true);
    }

    /// Releases one level of a mutex, or abandons them all. Returns false if `thread` is not the owner.
    pub(super) fn unlock(&self, thread: ThreadId, abandon: bool) -> bool {
        let is_free = self.update(|signal| {
            let Signal::Mutex { owner, depth, abandoned } = signal else { unreachable!("only a mutex has an owner") };
            (*owner == Some(thread)).then(|| {
                (*depth, *abandoned) = (if abandon { 0 } else { *depth - 1 }, abandon);
                owner.take_if(|_| *depth == 0).is_some()
            })
        });
        if is_free == Some(true) {
            let _ = HELD.try_with(|held| held.borrow_mut().mutexes.remove(&self.address()));
        }
        is_free.is_some()
    }
}
