//! Tells a group's futures that a graceful close has begun.

use super::members::with_current_group;
use crate::cancel::Watcher;
use std::sync::Arc;
use std::task::Waker;

/// Follows the group of whichever callback or future asks it. It holds that group's id, and the waker.
#[derive(Default)]
pub(crate) struct CloseListener(Option<(usize, Arc<WakeOnClose>)>);

struct WakeOnClose(Waker);

impl Watcher for WakeOnClose {
    fn notify(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}

impl CloseListener {
    /// Returns true if the group of the running callback is closing gracefully. If not, `waker` is woken when it does.
    #[inline]
    pub(crate) fn is_closing(&mut self, waker: &Waker) -> bool {
        let is_closing = with_current_group(|group| {
            // A close that has ended has dropped the group's weak reference, so that is read second.
            group.is_closing_gracefully() || {
                let is_listed = |(id, watcher): &(usize, Arc<WakeOnClose>)| {
                    *id == group.id() && Arc::weak_count(watcher) > 0 && watcher.0.will_wake(waker)
                };
                if !self.0.as_ref().is_some_and(is_listed) {
                    let (_, watcher) = self.0.insert((group.id(), Arc::new(WakeOnClose(waker.clone()))));
                    group.close_watchers.add(&(Arc::downgrade(watcher) as _));
                }
                group.is_closing_gracefully()
            }
        });
        self.0.take_if(|_| is_closing.is_none());
        is_closing == Some(true)
    }
}
