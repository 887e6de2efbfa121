//! The callbacks of a scope that go through their environment, where the scope cannot find their jobs.
//!
//! An owner that could run them needs a list, or it could wait for a thread, or a place under a limit, that it holds
//! itself. So does a cancel under a limit, or the scope would wait for places that it no longer needs.

use crate::cancel::{CancelSource, Flag, Watcher};
use crate::sys::sync::Mutex;
use crate::task::state::RawTask;
use std::collections::VecDeque;
use std::sync::Arc;

pub(super) struct Unstarted {
    tasks: Mutex<VecDeque<RawTask>>,
    owner_may_run: bool,
}

impl Unstarted {
    /// `cancel` is the scope's, and does not move afterwards.
    pub(super) fn new(owner_may_run: bool, cancel: &Flag) -> Arc<Self> {
        let unstarted = Arc::new(Self { tasks: Mutex::default(), owner_may_run });
        cancel.watch(&(Arc::downgrade(&unstarted) as _));
        unstarted
    }

    pub(super) fn add(&self, task: &RawTask, cancel: &Flag) {
        let mut tasks = self.tasks.lock();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.has_started());
            let more = tasks.len();
            tasks.reserve(more);
        }
        tasks.push_back(task.clone());
        drop(tasks);
        // After the lock, which a cancel takes once it has set the flag.
        if cancel.is_cancelled() {
            task.cancel();
        }
    }

    pub(super) fn has_any_to_run(&self) -> bool {
        self.owner_may_run && !self.tasks.lock().is_empty()
    }

    /// Runs them on the owner's thread if it may, unless others have started them.
    pub(super) fn run(&self) {
        if self.owner_may_run {
            self.take_each().for_each(|task| task.try_run_inline());
        }
    }

    /// Oldest first. The rest stay listed meanwhile, for a cancel to find.
    fn take_each(&self) -> impl Iterator<Item = RawTask> {
        std::iter::from_fn(|| self.tasks.lock().pop_front())
    }
}

impl Watcher for Unstarted {
    fn notify(self: Arc<Self>) {
        self.take_each().for_each(|task| _ = task.cancel());
    }
}
