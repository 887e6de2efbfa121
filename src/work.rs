//! A callback that can be submitted any number of times.

use crate::environment::AsEnvironment;
use crate::object::{Count, Counted, Instance, Kind, Owner, Ref, handle_methods};

/// A reusable callback. Submitting it allocates nothing, however long its backlog.
///
/// Dropping the handle closes it: that never blocks, and callbacks already submitted still run.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering};
/// use threadwell::{Pool, Work};
///
/// static RUNS: AtomicU32 = AtomicU32::new(0);
/// let work = Work::new(Pool::global(), |_cx| _ = RUNS.fetch_add(1, Ordering::Relaxed));
/// for _ in 0..100 {
///     work.submit();
/// }
/// work.join()?;
/// assert_eq!(RUNS.load(Ordering::Relaxed), 100);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use = "a work object runs only when it is submitted"]
#[derive(Debug)]
pub struct Work(Owner<Submitted>);

struct Submitted;

impl Kind for Submitted {
    type Handle = Work;
    type Payload = ();
    type Backlog = Count;

    fn handle(owner: Owner<Self>) -> Work {
        Work(owner)
    }
}

impl Counted for Submitted {
    #[inline]
    fn run(_: &Ref<Self>, invoke: impl FnOnce(())) {
        invoke(());
    }
}

impl Work {
    /// Makes a work object in a pool or an environment. Nothing is queued yet.
    pub fn new(
        environment: &impl AsEnvironment,
        callback: impl Fn(&Instance<'_, Self>) + Send + Sync + 'static,
    ) -> Self {
        Self(Owner::new(environment.as_environment().settings(), Submitted, move |instance, ()| callback(instance)))
    }

    /// Queues one more run. Runs may overlap.
    ///
    /// Returns false, and queues nothing, only if the object has been closed, its group is being cancelled, or its pool
    /// has been shut down.
    #[inline]
    pub fn submit(&self) -> bool {
        self.0.any().post().is_some()
    }

    /// As [`submit`](Self::submit), but the object's callback may go on using it after the handle is dropped.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    ///
    /// let ((ran, runs), count) = (std::sync::mpsc::channel(), AtomicU32::new(0));
    /// let work = threadwell::Work::new(threadwell::Pool::global(), move |cx| {
    ///     ran.send(count.fetch_add(1, Relaxed) < 9 && cx.submit_even_if_closed()).unwrap();
    /// });
    /// work.submit();
    /// drop(work);
    /// assert_eq!(runs.iter().count(), 10);
    /// ```
    #[inline]
    pub fn submit_even_if_closed(&self) -> bool {
        self.submit() || self.0.any().post_late()
    }

    handle_methods!();
}
