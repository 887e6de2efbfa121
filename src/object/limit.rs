//! `max_concurrent`: an object whose payloads are the jobs of an environment, which it lets through a few at a time.

use super::group_queue::Closure;
use super::queue::{self, HasQueue, PayloadQueue, Queue};
use super::{Kind, Owner, Ref, Settings};
use crate::cancel::{CancelSource, Watcher};
use crate::scheduler::{Admitted, Handle, Job, Priority, report_panic};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

thread_local! {
    /// The id of the limit under which this thread is running a callback.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

pub(crate) struct Limit(Owner<Jobs>);

struct Jobs(PayloadQueue<(Priority, Closure)>);

impl Kind for Jobs {
    type Handle = usize;
    type Payload = (Priority, Closure);
    type Backlog = Queue;

    fn handle(owner: Owner<Self>) -> usize {
        // It is only lent.
        std::mem::ManuallyDrop::new(owner).any().id()
    }
}

impl HasQueue for Jobs {
    const BATCHES: bool = true;
    const IS_AWAITED: bool = true;

    #[inline]
    fn queue(&self) -> &PayloadQueue<Self::Payload> {
        &self.0
    }

    #[inline]
    fn priority(payload: &Self::Payload) -> Option<Priority> {
        Some(payload.0)
    }
}

impl Limit {
    pub(crate) fn new(scheduler: &Handle, callbacks: u32) -> Arc<Self> {
        scheduler.generation.assert_own();
        let (settings, jobs) = (Arc::new(Settings::new(scheduler.clone())), Jobs(PayloadQueue::limited(callbacks)));
        let object = Ref::new(&settings, jobs, |cx, (_, job): (_, Closure)| {
            _ = holding(**cx, || catch_unwind(AssertUnwindSafe(|| job.call(&cx.plain()))).map_err(report_panic));
        });
        let limit = Arc::new(Self(Owner::from_ref(object)));
        CancelSource::watch(&**scheduler, &(Arc::downgrade(&limit) as _));
        limit
    }

    /// Never zero.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        self.0.any().id()
    }

    /// Returns true if this thread is in a callback that counts against the limit with this id.
    pub(crate) fn is_held(id: usize) -> bool {
        HELD.get() == id
    }

    /// It runs no user code.
    #[inline]
    pub(crate) fn push(&self, admitted: &Admitted<'_>, priority: Priority, job: impl Job + 'static) {
        let mut runner = None;
        let offered = queue::offer(&self.0, job, &mut runner, |jobs, job| {
            jobs.push_back((priority, Closure::EMPTY));
            jobs.back_mut().expect("it was just pushed").1.fill(move |_| job.run());
        });
        assert!(offered.is_ok(), "it is open, and never cancelled");
        if let Some(runner) = runner {
            runner.submit(admitted);
        }
    }

    /// Counts one more callback as running, for a caller that is running under the limit.
    pub(super) fn add_running(&self) {
        queue::add_running(&self.0);
    }

    pub(super) fn remove_running(&self) {
        queue::remove_running(&self.0);
    }
}

/// `shutdown_now` drops the jobs that wait here too, since a running callback may be waiting for that.
impl Watcher for Limit {
    fn notify(self: Arc<Self>) {
        queue::discard(&self.0);
    }
}

/// Runs `code`, which must not unwind, as a callback that counts against the limit with this id.
#[inline]
pub(super) fn holding<R>(id: usize, code: impl FnOnce() -> R) -> R {
    let outer = HELD.replace(id);
    let result = code();
    HELD.set(outer);
    result
}
