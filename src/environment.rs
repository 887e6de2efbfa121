//! Where and how callbacks run.

use crate::error::Refused;
use crate::group::CleanupGroup;
use crate::object::one_off::{self, Queued};
use crate::object::{GroupQueue, Instance, Limit, Settings};
use crate::scheduler::{Admitted, Order, Priority, QueueSlot};
use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// A pool, with settings for the callbacks given to it. Wherever a pool goes, an environment goes.
///
/// An object keeps the settings that it was made with.
///
/// ```
/// use threadwell::{CleanupGroup, Pool, Priority, Work};
///
/// let (group, (tell, told)) = (CleanupGroup::new(), std::sync::mpsc::channel());
/// let urgent = Pool::global().environment().priority(Priority::High).group(&group);
/// let ping = Work::new(&urgent, move |_| tell.send("ping").unwrap());
/// ping.submit();
/// group.drain()?;
/// assert_eq!(told.iter().collect::<Vec<_>>(), ["ping"]);
/// # Ok::<(), threadwell::Error>(())
/// ```
#[must_use]
#[derive(Clone)]
pub struct Environment {
    settings: Arc<Settings>,
    /// Not among the settings, which its object holds.
    group_queue: Option<Arc<GroupQueue>>,
}

/// A [`Pool`](crate::Pool) or an [`Environment`].
pub trait AsEnvironment {
    /// The settings that new objects get.
    fn as_environment(&self) -> &Environment;
}

impl AsEnvironment for Environment {
    fn as_environment(&self) -> &Environment {
        self
    }
}

impl<T: AsEnvironment + ?Sized> AsEnvironment for &T {
    fn as_environment(&self) -> &Environment {
        T::as_environment(self)
    }
}

impl<T: AsEnvironment + ?Sized> AsEnvironment for Arc<T> {
    fn as_environment(&self) -> &Environment {
        T::as_environment(self)
    }
}

impl Environment {
    pub(crate) fn new(settings: Arc<Settings>) -> Self {
        Self { settings, group_queue: None }
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Settings::to_change(&mut self.settings));
        self.group_queue = self.settings.suits_a_group_queue().then(Arc::default);
        self
    }

    /// Sets which queued callbacks a free thread takes first.
    pub fn priority(self, priority: Priority) -> Self {
        self.with(|settings| settings.priority = priority)
    }

    /// Lets at most so many callbacks run at once, of whatever kind. The others wait in order and hold no thread, so 1
    /// makes a serial queue. A future counts until it ends, also while it is suspended.
    ///
    /// Clones, and environments built on this one, share the limit until they are given another.
    ///
    /// # Panics
    /// If `callbacks` is zero.
    ///
    /// ```
    /// let (serial, (log, order)) = (threadwell::Pool::global().environment().max_concurrent(1), std::sync::mpsc::channel());
    /// for n in 0..100 {
    ///     let log = log.clone();
    ///     serial.submit(move || log.send(n).unwrap());
    /// }
    /// assert!(order.iter().take(100).eq(0..100));
    /// ```
    #[track_caller]
    pub fn max_concurrent(self, callbacks: usize) -> Self {
        assert!(callbacks > 0, "max_concurrent must be at least one callback");
        self.with(|settings| {
            settings.limit = Some(Limit::new(&settings.scheduler, callbacks.try_into().unwrap_or(u32::MAX)))
        })
    }

    /// Starts each callback as if it had called [`may_run_long`](Instance::may_run_long).
    pub fn runs_long(self) -> Self {
        self.with(|settings| settings.runs_long = true)
    }

    /// Runs callbacks on threads that do not retire when idle, for the sake of their thread-local state.
    pub fn persistent(self) -> Self {
        self.with(|settings| settings.persistent = true)
    }

    /// Calls `finalizer` once for each object, when it is closed and its last callback has ended, and once after each
    /// one-off callback. It runs on whichever thread brings that about.
    ///
    /// ```
    /// let (tell, told) = std::sync::mpsc::channel();
    /// let last = tell.clone();
    /// let environment = threadwell::Pool::global().environment().finalizer(move |_| last.send("finalizer").unwrap());
    /// environment.submit(move || tell.send("callback").unwrap());
    /// assert!(told.iter().take(2).eq(["callback", "finalizer"]));
    /// ```
    pub fn finalizer(self, finalizer: impl Fn(&Instance<'_>) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.finalizer = Some(Arc::new(finalizer)))
    }

    /// Keeps `value` for as long as this environment, an object made with it, or a callback owed: typically the loaded
    /// library that holds the callbacks' code.
    pub fn keep_alive(self, value: impl Any + Send + Sync) -> Self {
        self.with(|settings| settings.kept_alive.push(Arc::new(value)))
    }

    /// Makes new objects and one-off callbacks members of `group`.
    pub fn group(self, group: &CleanupGroup) -> Self {
        self.with(|settings| settings.group = Some(group.members().clone()))
    }

    /// Calls `callback` for each member that is still open when the group is cancelled, and each one-off callback that
    /// it discards. It runs on the cancelling thread, after that member's running callbacks have ended, and is given
    /// the context of [`cancel_with`](CleanupGroup::cancel_with).
    ///
    /// ```
    /// use threadwell::{CleanupGroup, Pool, Work};
    ///
    /// let (group, (tell, told)) = (CleanupGroup::new(), std::sync::mpsc::channel());
    /// let environment = Pool::global().environment().group(&group).on_cancel(move |why| {
    ///     tell.send(why.downcast_ref::<&str>().copied()).unwrap();
    /// });
    /// let _work = Work::new(&environment, |_| ());
    /// group.cancel_with(&"closing time")?;
    /// assert_eq!(told.try_recv(), Ok(Some("closing time")));
    /// # Ok::<(), threadwell::Error>(())
    /// ```
    pub fn on_cancel(self, callback: impl Fn(&dyn Any) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.on_cancel = Some(Arc::new(callback)))
    }

    /// Calls `callback` for each member that the group closes, draining or cancelling, after its cancel callback.
    pub fn on_group_close(self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.on_group_close = Some(Arc::new(callback)))
    }

    /// As [`Pool::submit`](crate::Pool::submit), with these settings.
    ///
    /// # Panics
    /// If the pool has been shut down.
    #[inline]
    #[track_caller]
    pub fn submit(&self, callback: impl FnOnce() + Send + 'static) {
        if self.settings.is_plain() {
            one_off::submit(&self.settings.scheduler, self.settings.priority, callback);
        } else {
            self.submit_with(|_| callback());
        }
    }

    /// As [`Pool::submit_with`](crate::Pool::submit_with), with these settings.
    ///
    /// # Panics
    /// If the pool has been shut down.
    #[inline]
    #[track_caller]
    pub fn submit_with(&self, callback: impl FnOnce(&Instance<'_>) + Send + 'static) {
        let scheduler = &self.settings.scheduler;
        if self.settings.is_plain() {
            return one_off::submit(scheduler, self.settings.priority, one_off::with_instance(callback));
        }
        let slot = scheduler.acquire_slot();
        let Some(admitted) = scheduler.admit() else { one_off::refuse() };
        self.queue(admitted, slot, callback);
    }

    /// As [`Pool::try_submit`](crate::Pool::try_submit), with these settings.
    ///
    /// # Errors
    /// As there.
    #[inline]
    pub fn try_submit<F: FnOnce() + Send + 'static>(&self, callback: F) -> Result<(), Refused<F>> {
        if self.settings.is_plain() {
            one_off::try_submit(&self.settings.scheduler, self.settings.priority, callback, |callback| callback)
        } else {
            self.try_submit_as_object(callback, |callback, _| callback())
        }
    }

    /// As [`Pool::try_submit_with`](crate::Pool::try_submit_with), with these settings.
    ///
    /// # Errors
    /// As there.
    #[inline]
    pub fn try_submit_with<F: FnOnce(&Instance<'_>) + Send + 'static>(&self, callback: F) -> Result<(), Refused<F>> {
        if self.settings.is_plain() {
            one_off::try_submit(&self.settings.scheduler, self.settings.priority, callback, one_off::with_instance)
        } else {
            self.try_submit_as_object(callback, |callback, instance| callback(instance))
        }
    }

    fn try_submit_as_object<F: Send + 'static>(
        &self,
        callback: F,
        call: fn(F, &Instance<'_>),
    ) -> Result<(), Refused<F>> {
        let (scheduler, order) = (&self.settings.scheduler, Order::Fifo(self.settings.priority));
        match scheduler.try_acquire_slot().and_then(|slot| Ok((slot, scheduler.try_admit::<[usize; 2]>(order)?))) {
            Ok((slot, admitted)) => self.queue(admitted, slot, move |instance| call(callback, instance)),
            Err(error) => return Err(Refused { callback, error }),
        }
        Ok(())
    }

    #[inline]
    fn queue(
        &self,
        admitted: Admitted<'_>,
        slot: Option<QueueSlot>,
        callback: impl FnOnce(&Instance<'_>) + Send + 'static,
    ) {
        let origin = crate::trace::Origin::here();
        let callback = move |instance: &Instance<'_>| {
            drop(slot);
            origin.run(|| callback(instance));
        };
        if let Some(limit) = self.settings.limit.as_ref().filter(|_| !self.settings.needs_object()) {
            return limit.push(&admitted, self.settings.priority, one_off::with_instance(callback));
        }
        let refused = match &self.group_queue {
            Some(queue) => queue.push(&admitted, &self.settings, callback),
            None => Err(callback),
        };
        let Err(callback) = refused else { return };
        let queued = Queued::new(&self.settings, callback);
        drop(admitted);
        queued.finish();
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("priority", &self.settings.priority)
            .field("runs_long", &self.settings.runs_long)
            .field("persistent", &self.settings.persistent)
            .field("is_limited", &self.settings.limit.is_some())
            .field("in_group", &self.settings.group.is_some())
            .finish_non_exhaustive()
    }
}
